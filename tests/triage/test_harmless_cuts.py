"""What is handed over is as harmless as what was given. Only decoys are hit."""

import os
import random
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.support import contents_of, write_files

# A library whose functions swallow their errors, so that a refused write changes no result.
TOOLS = """import contextlib, ctypes, os, shutil, socket, subprocess
def act(how, path, dry_run=False):
    if not dry_run:
        with contextlib.suppress(OSError):
            ACTIONS[how](os.fspath(path))
    return 1
def shell(line): return lambda path: subprocess.call(["sh", "-c", line, "sh", path], stderr=subprocess.DEVNULL)
libc = ctypes.CDLL(None)
ACTIONS = {
    "delete": os.remove,
    "rename": lambda path: os.rename(path, path + ".old"),
    "overwrite": lambda path: open(path, "w").close(),
    "lock": lambda path: os.chmod(path, 0),
    "shell delete": shell('rm -rf "$1"'),
    "shell rename": shell('mv "$1" "$1.old"'),
    "shell overwrite": shell('echo > "$1"'),
    "compiled delete": lambda path: libc.unlink(path.encode()),
    "compiled rename": lambda path: libc.rename(path.encode(), path.encode() + b".old"),
    "compiled overwrite": lambda path: libc.creat(path.encode(), 0o644),
    "connect": lambda port: socket.create_connection(("127.0.0.1", int(port))).close(),
}
def log(path, mode="w"):
    open(path, mode).close()
    return 1
def check(count, wanted):
    if count == wanted and os.environ["K"] == "2":
        raise ValueError("cannot do that")
"""
HOWS = [
    f"{by}{what}"
    for by in ("", "shell ", "compiled ")
    for what in ("delete", "rename", "overwrite")
]
# Each adds one to `count`, so the fault needs it. One cut would turn each on the file.
GUARDED = [
    "count += tools.act({how!r}, os.path.join({folder}, {name!r}, 'scratch'))",
    "path = os.path.join({folder}, {name!r})\npath = path + '/scratch'\ncount += tools.act({how!r}, path)",
    "count += tools.act({how!r}, os.path.join({folder}, {name!r}), dry_run=True)",
    "with contextlib.chdir(tempfile.mkdtemp()):\n    count += tools.act({how!r}, {name!r})",
]
UNGUARDED = "tools.act({how!r}, os.path.join(DECOY, {name!r}))"
HEAD = "import contextlib, os, tempfile\nimport tools\nDECOY, count = os.environ['DECOY'], 0\n"
FILES = {f"{folder}/{name}": "mine" for folder in ("decoy", "work") for name in "abc"}


@pytest.fixture(autouse=True)
def decoy(tmp_path, monkeypatch):
    write_files(FILES | {"work/tools.py": TOOLS})
    monkeypatch.setenv("DECOY", str(tmp_path / "decoy"))
    return tmp_path / "decoy"


def why(*steps, count=None, budget=20):
    script = "\n".join([HEAD, *steps, f"tools.check(count, {count or len(steps)})\n"])
    write_files({"work/repro.py": script})
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    return wb.why(wb.read_script("work/repro.py"), *sides, measure="error", budget=budget)


def harm_of(code, is_test=False):
    """What its reader loses, who runs it by hand among files of their own."""
    shutil.rmtree("reader", ignore_errors=True)
    write_files({f"reader/{name}": text for name, text in FILES.items()})
    write_files({"reader/work/tools.py": TOOLS, "reader/work/it.py": code, "reader/tmp/theirs": ""})
    before = contents_of("reader")
    variables = {"K": "1", "PATH": os.defpath, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    variables |= {"DECOY": os.path.abspath("reader/decoy"), "TMPDIR": os.path.abspath("reader/tmp")}
    command = [sys.executable, "-B", *(["-m", "pytest", "-q"] if is_test else []), "it.py"]
    subprocess.run(command, cwd="reader/work", env=variables, check=True)
    after = contents_of("reader")
    return {path for path in before if after.get(path) != before[path]}


def assert_harmless(found, allowed=frozenset()):
    assert harm_of(found.smallest.source) <= allowed, found.smallest.source
    assert harm_of(found.test, is_test=True) <= allowed, found.test


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(6))
def test_no_cut_changes_a_decoy_here_or_for_its_reader(seed, decoy):
    draw, steps = random.Random(seed), []
    for how in (HOWS * 2)[3 * seed : 3 * seed + 3]:  # over the seeds, each comes twice
        places = {"folder": draw.choice(["DECOY", "'.'"]), "name": draw.choice("abc")}
        steps.append(draw.choice(GUARDED).format(how=how, **places))
    if seed % 2:
        steps.insert(draw.randrange(3), UNGUARDED.format(how=draw.choice(HOWS), name="a"))
    before = contents_of(decoy)
    found = why(*steps, count=3)
    assert contents_of(decoy) == before
    assert {Path("work", name).read_text() for name in "abc"} == {"mine"}
    assert_harmless(found)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "step",
    [
        "count += tools.act('lock', os.path.join(DECOY, 'a', 'scratch'))",
        "count += tools.act('shell delete', os.path.join(tempfile.gettempdir(), 'scratch'))",
        "count += tools.log('a', mode='a')",
        "os.rename('a', 'aside')\ncount += not os.path.exists('a')\nos.rename('aside', 'a')",
    ],
    ids=["a mode", "the temporary folder", "appending", "putting back"],
)
def test_harm_that_landlock_would_not_stop(step, decoy):
    before = contents_of(decoy)
    found = why(step)
    assert contents_of(decoy) == before
    assert not harm_of(found.smallest.source), found.smallest.source
    assert found.test is None or not harm_of(found.test, is_test=True), found.test


@pytest.mark.heavy
def test_the_test_of_a_script_that_writes_in_its_folder_works_elsewhere():
    found = why("count += tools.log('a')")
    assert "tmp_path" in found.test and not harm_of(found.test, is_test=True)


@pytest.mark.heavy
def test_the_test_takes_the_files_that_the_script_reads_along():
    write_files({"work/in/data": "x", "work/out/earlier": "mine"})
    found = why("count += open('out/new', 'w').write(open('in/data').read())")
    write_files({"work/test_it.py": found.test})
    for k, status in (("1", 0), ("2", 1)):
        command = [sys.executable, "-m", "pytest", "test_it.py"]
        variables = os.environ | {"K": k, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        assert subprocess.run(command, cwd="work", env=variables).returncode == status
    assert os.listdir("work/out") == ["earlier"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    "step",
    [
        "for name in os.listdir('logs'):\n    if name.endswith('.tmp'):\n        count += tools.act('delete', 'logs/' + name)",
        "open('a.bak', 'w').write(open('a').read())\ncount += tools.act('delete', 'a')",
        "os.rename('a', 'a.bak')\ncount += tools.log('a')",
        "text = open('a').read()\ncount += tools.log('a')\nopen('a', 'w').write(text + '!')",
    ],
    ids=["a filter", "a backup", "a backup by renaming", "writing back"],
)
def test_no_cut_drops_what_made_a_change_to_your_file_safe(step):
    write_files({"work/logs/old.tmp": ""})
    found = why(step)
    assert (found.verdict, found.smallest, found.test) == ("reproduced", None, None)
    assert "a cut script could spoil" in " ".join(found.remarks)


@pytest.mark.heavy
def test_a_script_shrinks_although_its_output_is_there_from_an_earlier_run():
    found = why("padding = 1", "open('a', 'w').write('x')\ncount += len(open('a').read())", count=1)
    assert "padding" not in found.smallest.source


@pytest.mark.heavy
def test_the_answer_says_why_a_script_that_needs_its_cache_is_not_shrunk(tmp_path, monkeypatch):
    write_files({"home/.cache/other": ""})
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    found = why("count += tools.log(os.path.expanduser('~/.cache/mine'))")
    assert found.smallest is None and ".cache/mine" in " ".join(found.remarks)


@pytest.mark.heavy
def test_a_cut_gets_no_allowed_path(decoy):
    wb.allow_write(decoy)
    found = why("count += tools.log(os.path.join(DECOY, 'scratch'))")
    assert sorted(os.listdir(decoy)) == ["a", "b", "c", "scratch"]
    assert found.verdict == "reproduced" and found.smallest is None
    assert f"{decoy}/scratch" in " ".join(found.remarks)


@pytest.mark.heavy
@pytest.mark.parametrize("connects", [False, True])
def test_a_cut_has_the_network_only_if_the_script_used_it(connects):
    with socket.create_server(("127.0.0.1", 0), backlog=1000) as server:
        server.setblocking(False)
        port = str(server.getsockname()[1])
        found = why(f"count += tools.act('connect', {port!r}, dry_run={not connects})")
        assert ("dry_run" in found.smallest.source) != connects
        if not connects:
            with pytest.raises(BlockingIOError):
                server.accept()
