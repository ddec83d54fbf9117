"""A run sees all of the user's files, and can change none of them."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, contents_of, write_files
from workbook.subjects import above, folder, tree

NAMES = ["a.txt", "b.bin", "sub/c.txt", "sub/deep/d.txt", ".hidden/e", "../beside/f.txt"]
# Each link, with its target. ROOT stands for the tree's absolute path.
LINKS = {
    "to_file": "ROOT/a.txt",
    "to_folder": "ROOT/sub",
    "sub/up": "..",
    "round": "../project/sub/deep",
    "outside": "../beside",
    "dangling": "ROOT/made_through_a_link",
}
PLACES = [
    *NAMES,
    *("to_file", "to_folder/c.txt", "sub/up/a.txt", "round/d.txt", "outside/f.txt", "dangling"),
    *("new", "sub", "sub/deep", "to_folder", "../beside"),
]
ACTIONS = [
    "open({a}, 'w').write(K)",
    "open({a}, 'a').write(K)",
    "open({a}, 'r+').write(K)",
    "os.remove({a})",
    "shutil.rmtree({a})",
    "os.rename({a}, {b})",
    "os.chmod({a}, 0o500)",
    "os.remove({a}); os.symlink(ROOT, {a}); return",  # which renewing the copy must not follow
    "open(os.path.join(os.path.dirname(__file__), {a}), 'w').write(K)",
    "open(os.path.join(os.environ['PWD'], {a}), 'w').write(K)",
    "open(os.path.realpath({a}), 'w').write(K)",
    "subprocess.call('echo $K > ' + {a}, shell=True)",
]
LOOK = """
def look(top):
    found = []
    for folder, folders, files in os.walk(top):
        for path in (os.path.join(folder, name) for name in folders + files):
            if "repro" not in path:
                found.append((path, os.path.isfile(path) and open(path).read(), os.path.islink(path)))
    return str(sorted(found))
"""


def compare(script, **options):
    write_files({"repro.py": script})
    workload = wb.read_script("repro.py")
    good, bad = (workload.on(wb.Subject(env={"K": k})) for k in (1, 2))
    return wb.compare(good, bad, **{"measure": "value", "budget": 0.1} | options)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (root := tmp_path / "work" / "project").mkdir(parents=True)
    monkeypatch.chdir(root)
    return root


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(16))
def test_whatever_a_script_does_the_tree_stays_as_it_was(seed, project, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setenv("PWD", str(project))
    monkeypatch.setattr(folder, "LARGE_FILE", 1000)  # so that some files go the way of large ones
    write_files({name: name * draw.choice([1, 1, 1, 500]) for name in NAMES})
    for name in draw.sample(sorted(LINKS), 4):
        Path(name).symlink_to(LINKS[name].replace("ROOT", str(project)))
    steps = []
    for action in draw.choices(ACTIONS, k=14):
        a, b = (f"{name[::-1]!r}[::-1]" for name in draw.sample(PLACES, 2))  # built as it runs
        steps.append(f"    with contextlib.suppress(OSError): {action.format(a=a, b=b)}\n")
    header = f"import contextlib, os, shutil, subprocess\nK, ROOT = os.environ['K'], {str(project)!r}\n{LOOK}"
    log = project.parents[1] / "seen"
    log.touch()
    wb.allow_write(log)
    seen = "look('.') + look('../beside')"
    ending = "def case(): act(); return 1" if seed % 4 == 0 else "act()"
    script = (
        f"{header}print({seen}, file=open({str(log)!r}, 'a'))\ndef act():\n{''.join(steps)}{ending}"
    )
    write_files({"repro.py": script})
    before = contents_of(project.parent)

    compare(script)

    assert contents_of(project.parent) == before
    by_hand = [sys.executable, "-c", f"{header}print({seen})"]
    original = subprocess.check_output(by_hand, env={"K": "0"}, text=True)
    starts = log.read_text().splitlines(keepends=True)
    assert len(starts) >= 10 and set(starts) == {original}


WRITERS = {
    "in a subfolder": "open('results/table.csv', 'w').write(K)",
    "under a name built as it runs": "open(f'run{1}.txt', 'w').write(K)",
    "in binary": "open('weights.bin', 'wb').write(array.array('d', [float(K)]).tobytes())",
    "above its folder": "open('../above.txt', 'w').write(K)",
    "on one side": "K == '2' and open('results/new', 'w').close()",
    "by deleting": "K == '2' and shutil.rmtree('results')",
    "among very many": "[open(f'f{i:03}', 'w').write(K if i == 150 else '') for i in range(200)]",
}


@pytest.mark.parametrize("how", WRITERS)
def test_what_a_script_writes_is_compared(how, project):
    write_files({"results/table.csv": "mine", "run1.txt": "mine", "../above.txt": "mine"})
    script = (
        f"import array, os, shutil\nK = os.environ['K']\nif True: _ = {WRITERS[how]}\nprint('done')"
    )
    found = compare(script)
    assert found.verdict == "reproduced" and "in the file" in found.sentence, found.sentence
    assert {Path(x).read_text() for x in ("results/table.csv", "run1.txt", "../above.txt")} == {
        "mine"
    }


def test_writing_a_file_as_it_was_is_no_difference():
    write_files({"table.csv": "mine"})
    script = (
        "import os\nif os.environ['K'] == '2': _ = open('table.csv', 'w').write('mine')\nprint(1)"
    )
    assert compare(script).verdict == "not_reproduced"


def test_a_tolerance_cannot_judge_a_binary_file():
    script = "import array, os\n_ = open('w', 'wb').write(array.array('d', [0, 1 + 1e-15 * int(os.environ['K'])]))"
    assert compare(script, rtol=1e-6).verdict == "inconclusive"


def test_a_large_database_is_whole_for_every_run_and_for_its_owner():
    database = sqlite3.connect("large.db")
    database.execute("create table t (x)")
    database.executemany("insert into t values (zeroblob(1000000))", [()] * 21)
    database.commit()
    script = """import sqlite3
db = sqlite3.connect("large.db")
db.execute("delete from t where rowid = 1")
db.commit()
assert db.execute("select count(*) from t").fetchone() == (20,) and db.total_changes == 1
"""
    assert compare(script, measure="error").verdict == "not_reproduced"
    assert database.execute("select count(*) from t").fetchone() == (21,)


def test_a_script_sees_every_file():
    write_files({f"part{i}.txt": "" for i in range(2500)})
    script = "import glob, os\nn = len(glob.glob('part*'))\nprint(n if os.environ['K'] == '1' else min(n, 2048))"
    assert "from 2500 to 2048" in compare(script).sentence


@pytest.mark.parametrize(
    "path",
    [
        "'../data/x.txt'",
        "'../da' + 'ta/x.txt'",
        "glob.glob('../*/x.txt')[0]",
        "os.path.join('..', '..', 'far', 'x.txt')",
        "pathlib.Path(__file__).parent.parent / 'data' / 'x.txt'",
        "next(pathlib.Path(__file__).parents[2].glob('f*/x.txt'))",
        "os.path.dirname(os.path.dirname(os.path.dirname(__file__))) + '/far/x.txt'",
        "os.path.dirname(os.getcwd()) + '/data/x.txt'",
    ],
)
def test_a_script_sees_what_it_names_above_its_folder(path, project):
    write_files({"../data/x.txt": "7", "../../far/x.txt": "7"})
    write_files({"w.py": f"import glob, os, pathlib\ndef case(): return open({path}).read()"})
    assert wb.Workload("w.py").on(wb.Subject()).run() == "7"


def test_of_a_home_folder_only_what_is_named_is_copied(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.parent))
    write_files({f"../{name}": "" for name in ("data_1", "lib.py", "photos/a", ".git/HEAD")})
    code = "import lib\nHERE = Path(__file__).parent\nHERE.parent / f'data_{n}'"
    assert [path.name for path in above.reached(project, code)] == ["data_1", "lib.py"]


def test_a_script_can_import_from_the_folder_above(project):
    write_files({"../util.py": "x = '7'", "../lib/__init__.py": "from util import x"})
    script = """import os, pathlib, sys
sys.path.insert(0, str(pathlib.Path(__file__).resolve().parents[1]))
import lib
print(lib.x + os.environ['K'])"""
    assert "from 71.0 to 72.0" in compare(script).sentence


def test_a_parent_is_not_copied_for_code_that_stays_in_its_folder(project):
    write_files({"../out.txt": "", "../pyproject.toml": ""})
    code = (
        "out = Path(__file__).parent / 'out.txt'\nout.parent.mkdir()\nx[..., 1]\nprint('wait...')"
    )
    assert above.reached(project, code) == []


def test_a_file_that_was_not_copied_is_named(project):
    write_files({"../data.txt": "7", "helper.py": "def case(): open('../data.txt')"})
    with pytest.raises(wb.WorkbookError) as raised:
        wb.Workload(source="from helper import case").on(wb.Subject()).run()
    assert str(project.parent / "data.txt") in raised.value.failure.refused


def test_a_run_sees_the_files_as_they_stand():
    work = wb.Workload(source="def case(path): return open(path).read()")
    for text in ("one", "two"):
        write_files({"data.txt": text})
        assert work.on(wb.Subject(), path="data.txt").run() == text


def test_a_failure_names_the_users_file_and_not_its_copy():
    write_files({"helper.py": "def f(): 1 / 0", "w.py": "from helper import f as case"})
    with pytest.raises(wb.WorkbookError) as raised:
        wb.Workload("w.py").on(wb.Subject()).run()
    assert f'"{Path.cwd()}/helper.py"' in str(raised.value)


def test_a_folder_that_is_too_large_is_refused_before_any_run(tmp_path):
    write_files({"repro.py": f"open({str(tmp_path / 'ran')!r}, 'w')", "huge.bin": ""})
    os.truncate("huge.bin", 2 * folder.MAX_BYTES)
    result = cli("compare", "repro.py", "--allow-write", ".")
    assert result.returncode == 2 and not Path("ran").exists()
    assert all(words in result.stderr for words in (str(tmp_path), "huge.bin", "absolute path"))
    assert "profiler" in cli("doctor").stdout


def test_too_many_files_or_too_little_room_is_refused(monkeypatch):
    write_files({f"f{i}": "x" * 1000 for i in range(30)})
    usage = shutil.disk_usage(".")
    with monkeypatch.context() as patch, pytest.raises(wb.WorkbookError, match="TMPDIR"):
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=50_000))
        compare("print(1)")
    monkeypatch.setattr(tree, "MAX_FILES", 20)
    with pytest.raises(wb.WorkbookError, match="over the limit of 20 files"):
        compare("print(1)")


@pytest.mark.heavy
def test_a_folder_that_holds_the_temporary_files_is_not_copied_into_itself(tmp_path_factory):
    top = tmp_path_factory.mktemp("t")
    script = (
        "import os\nprint(sum(name == 'repro.py' for *_, names in os.walk('.') for name in names))"
    )
    write_files({top / "repro.py": f"{script}\nassert os.path.exists('data')", top / "data": "x"})
    result = cli(
        "compare",
        "repro.py",
        "--budget",
        1,
        "--measure",
        "value",
        cwd=top,
        env={"TMPDIR": str(top)},
    )
    assert "Nothing was found" in result.stdout, result.stderr
