"""Generated workloads, judged by workbook and by running both sides by hand."""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import textwrap
import time
from collections import Counter
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import nbformat
from uv import find_uv_bin

import workbook as wb
from benchmarks.common import Rows, trials
from tests.repositories import Repo
from tests.support import publish_wheels, write_files

SCRIPTS, BUDGET = 500, 4
BARE_RUNS = 8  # in fewer, an item of a shuffled set can keep its place by chance
PLAIN_SECONDS, PLAIN_MIB = 0.1, 50  # more than this, in every run, a person would notice
VERSIONS = {"good": "1.4.2", "bad": "1.5.0"}
LIBRARY = f"""
import os
SIDE = os.environ["SIDE"]
BAD = SIDE == "bad"
__version__ = {VERSIONS}[SIDE]
def pick(good, bad):
    return bad if BAD else good
"""
# A small process starts the script, since a child of ours would be charged with our own memory.
MEASURED = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""
CELL_BY_CELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config
shell = InteractiveShell.instance(config=Config({"HistoryManager": {"enabled": False}}))
cells = json.load(open("repro.ipynb"))["cells"]
sys.exit(not all(shell.run_cell("".join(cell["source"])).success for cell in cells))
"""
PYTEST = ["-m", "pytest", "-qq", "-rA", "--tb=no", "--disable-warnings", "-pno:cacheprovider"]
PROJECT = '[project]\nname = "job"\nversion = "1"\ndependencies = ["lib"]\n'
FORMS = ("script", "notebook", "suite", "command", "locked project")
HEAD = """
import concurrent.futures, datetime, json, logging, os, pathlib, random, subprocess, sys
import tempfile, threading, time, timeit, uuid, warnings
import lib
"""
HARMLESS = [
    "start = time.perf_counter()\nsum(range(20_000))\nprint('took', time.perf_counter() - start)",
    "began = time.time()\nprint(f'{sum(range(9))} in {time.time() - began:.6f}s')",
    "tick = time.monotonic()\nprint('seconds:', round(time.monotonic() - tick, 1))",
    "then = datetime.datetime.now()\nprint(then, datetime.datetime.now() - then)",
    "print(min(timeit.repeat('sum(range(99))', number=20, repeat=2)))",
    "print(random.random(), random.sample(range(100), 3))",
    "print(uuid.uuid4(), os.getpid(), object())",
    "print(set('abcdef'))",
    "print('lib', lib.__version__, sys.version)",
    "print(f'running {lib.__version__} from {lib.__file__}')",
    "print(os.getcwd())\nwith tempfile.TemporaryDirectory() as folder:\n    print(folder)",
    "pathlib.Path(f'out-{lib.__version__}.txt').write_text('42')",
    "os.makedirs('a/b')\npathlib.Path('a/b/m.json').write_text(json.dumps({'at': time.time()}))",
    "pathlib.Path('table.csv').write_text(f'n,clock\\n3,{time.perf_counter()}\\n')",
    "worker = threading.Thread(target=print, args=['hello'])\nworker.start()\nworker.join()",
    "with concurrent.futures.ThreadPoolExecutor() as pool:\n    print(*pool.map(abs, [-1, 2]))",
    "subprocess.run(['echo', 'child'], check=True)",
    "if lib.BAD:\n    subprocess.call(['true'])",
    "logging.basicConfig(format='%(asctime)s %(message)s')\nlogging.warning('step')",
    "try:\n    1 / 0\nexcept ZeroDivisionError:\n    logging.exception('handled')",
    "warnings.warn('old', FutureWarning)",
    "print((datetime.date.today() - datetime.date(2020, 1, 1)).days, 'days old')",
]
FROM_THE_CLOCK = [
    "print((datetime.date.today() - datetime.date(2020, 1, lib.pick(1, 2))).days, 'days old')",
    "print(datetime.date.today() + datetime.timedelta(1), lib.pick('09:00', '21:00'))",
    "print(datetime.date.today() - datetime.timedelta(lib.pick(462, 463)))",
]
# What pytest's own report shows. Each is at the top level of a file of tests.
IN_SUITES = [
    "def test_planted():\n    assert not lib.BAD",
    "def test_planted():\n    lib.BAD and pytest.skip()",
    "@pytest.mark.parametrize('x', [lib.pick(1, 2)])\ndef test_planted(x):\n    assert x == 1",
    "assert not lib.BAD",
]
PLANTED = [
    *FROM_THE_CLOCK,
    "print('score', lib.pick(0.91, 0.52))",
    "clock = time.time()\nprint(f'{lib.pick(0.91, 0.52)} after {time.time() - clock:.5f} s')",
    "print(f'period {lib.pick(2.01, 2.84)} s')",
    "print(lib.pick('10:30', '11:30'))",
    "print(lib.pick('New York', 'NewYork'))",
    "print(lib.pick('a:\\n  b: 1', 'a:\\n    b: 1'))",
    "print(lib.pick({'a': 1, 'b': 2}, {'b': 2, 'a': 1}))",
    "print(lib.__version__, os.getpid(), lib.pick(3, 4))",
    "os.makedirs('r/s')\npathlib.Path('r/s/w.bin').write_bytes(bytes([0, lib.pick(1, 2)]))",
    "pathlib.Path('x.json').write_text(json.dumps({'acc': lib.pick(0.7, 0.6)}))",
    "pathlib.Path('x.csv').write_text(lib.pick('zip\\n00501\\n', 'zip\\n501.0\\n'))",
    "if lib.BAD:\n    os.remove('data.txt')",
    "subprocess.run(['echo', lib.pick('yes', 'no')])",
    "assert not lib.BAD",
    "if lib.BAD:\n    sys.exit(3)",
    "time.sleep(lib.pick(0.01, 0.2))",
    "len(b'x' * lib.pick(1, 100_000_000)) < 0",
]


class Seen(NamedTuple):
    """What a person sees of one run."""

    facts: frozenset[object]  # its status, each word that it printed with its place, and each file
    report: frozenset[object]  # the same without the files
    seconds: float
    mib: float


def pieces(seed: int, planted: list[str] = PLANTED) -> tuple[list[str], bool]:
    """A workload's parts, and whether a difference was planted among them."""
    chance = random.Random(seed)
    parts = chance.sample(HARMLESS, chance.randint(1, 4))
    is_planted = bool(seed % 2)
    if is_planted:
        parts.insert(chance.randint(0, len(parts)), chance.choice(planted))
    return parts, is_planted


def verdicts(form: str, parts: list[str]) -> tuple[bool, str, str]:
    """Whether the bare runs plainly differ, and workbook's verdict and sentence."""
    with tempfile.TemporaryDirectory() as top, chdir(top), patch.dict(os.environ):
        os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        project = Repo("project")
        with chdir(project.folder):
            workload, by_hand = _write(form, parts)
            sides = [wb.Subject(env={"SIDE": side}, label=side) for side in VERSIONS]
            commits = dict.fromkeys(VERSIONS, "")
            if form == "command":  # whose modules workbook cannot ask for their versions
                _publish(Path(top))
                pins = (f"lib=={version}" for version in VERSIONS.values())
                sides = wb.matched_subjects(*pins, workload=workload)
                Path(top, "lib.py").write_text(LIBRARY)
                os.environ["PYTHONPATH"] = top  # which only the runs by hand inherit
            elif form == "locked project":
                _publish(Path(top))
                commits = _lock(project)
                good, bad = (f".@{commit}" for commit in commits.values())
                sides = wb.matched_subjects(good, bad, workload=workload)
            found = wb.compare(*map(workload.on, sides), budget=BUDGET)
        seen = []
        for side, commit in commits.items():
            python = _synced(project, commit, Path(top, side)) if commit else sys.executable
            command = [python if word == "python" else word for word in by_hand]
            seen.append([_bare_run(project.folder, command, side) for _ in range(BARE_RUNS)])
    if form == "suite":  # whose cost, and whose files, nobody looks at
        seen = [[run._replace(facts=run.report, seconds=0, mib=0) for run in side] for side in seen]
    return _plainly_differ(*seen), found.verdict, found.sentence


def contradicts(differ: bool, verdict: str) -> bool:
    return verdict == ("not_reproduced" if differ else "reproduced")


def _write(form: str, parts: list[str]) -> tuple[wb.Workload, list[str]]:
    """Returns it as workbook takes it, and the command that runs it by hand."""
    write_files({"lib.py": LIBRARY, "data.txt": "mine"})
    if form == "notebook":
        cells = list(map(nbformat.v4.new_code_cell, [HEAD, *parts]))
        nbformat.write(nbformat.v4.new_notebook(cells=cells), "repro.ipynb")
        return wb.read_script("repro.ipynb"), ["python", "-c", CELL_BY_CELL]
    if form == "suite":
        tests = [
            part if part in IN_SUITES else f"def test_{n}():\n{textwrap.indent(part, '    ')}"
            for n, part in enumerate(parts)
        ]
        Path("test_it.py").write_text("\n".join([HEAD, "import pytest", *tests]))
        return wb.read_command("python -m pytest"), ["python", *PYTEST, "--show-capture=no"]
    Path("repro.py").write_text("\n".join([HEAD, *parts, ""]))
    if form == "script":
        return wb.read_script("repro.py"), ["python", "repro.py"]
    command = "python repro.py" if form == "locked project" else "sh -c 'python repro.py'"
    return wb.read_command(command), ["python", "repro.py"]


def _publish(top: Path) -> None:
    """The library as two releases, in place of the file beside the workload."""
    os.remove("lib.py")
    sources = {
        version: LIBRARY.replace('os.environ["SIDE"]', repr(side))
        for side, version in VERSIONS.items()
    }
    os.environ["UV_DEFAULT_INDEX"] = publish_wheels(top / "index", "lib", sources)
    os.environ |= {"WORKBOOK_CACHE": str(top / "cache"), "UV_CACHE_DIR": str(top / "uv")}


def _lock(project: Repo) -> dict[str, str]:
    """Two commits that differ only in the release of the library that their lock has."""
    Path("pyproject.toml").write_text(PROJECT)
    commits = {}
    for side, version in VERSIONS.items():
        _uv("lock", f"--upgrade-package=lib=={version}", cwd=project.folder)
        commits[side] = project.commit()
    return commits


def _synced(project: Repo, commit: str, venv: Path) -> str:
    project.git("checkout", commit)
    with patch.dict(os.environ, UV_PROJECT_ENVIRONMENT=str(venv)):
        _uv("sync", "--locked", cwd=project.folder)
    return str(venv / "bin" / "python")


def _uv(*words: str, cwd: Path) -> None:
    subprocess.run([find_uv_bin(), "-q", *words, "--python", sys.executable], cwd=cwd, check=True)


def _bare_run(project: Path, command: list[str], side: str) -> Seen:
    with tempfile.TemporaryDirectory() as name, tempfile.TemporaryFile("w+") as out:
        folder = Path(name, "project")
        shutil.copytree(project, folder, ignore=shutil.ignore_patterns(".git", "uv.lock"))
        variables = os.environ | {"SIDE": side, "PYTHONDONTWRITEBYTECODE": "1"}
        measured, began = [sys.executable, "-c", MEASURED, *command], time.monotonic()
        result = subprocess.run(
            measured, cwd=folder, env=variables, stdout=out, stderr=subprocess.PIPE
        )
        seconds = time.monotonic() - began
        status, kib = map(int, result.stderr.split()[-2:])
        out.seek(0)
        text = out.read().replace(str(Path(command[0]).parents[1]), "")
        report: set[object] = {status}
        for number, line in enumerate(text.replace(VERSIONS[side], "").split("\n")):
            report.update((number, *word) for word in enumerate(line.split(" ")))
        facts = set(report)
        for path in filter(Path.is_file, folder.rglob("*")):
            name = str(path.relative_to(folder)).replace(VERSIONS[side], "")
            facts.add((name, path.read_bytes()))
        return Seen(frozenset(facts), frozenset(report), seconds, kib / 1024)


def _plainly_differ(good: list[Seen], bad: list[Seen]) -> bool:
    def steady(side: list[Seen]) -> frozenset[object]:
        return frozenset.intersection(*(run.facts for run in side))

    def ever(side: list[Seen]) -> frozenset[object]:
        return frozenset.union(*(run.facts for run in side))

    if steady(good) - ever(bad) or steady(bad) - ever(good):
        return True
    is_slower = min(run.seconds for run in bad) > max(run.seconds for run in good) + PLAIN_SECONDS
    return is_slower or min(run.mib for run in bad) > max(run.mib for run in good) + PLAIN_MIB


def run(scale: float) -> Rows:
    for number, form in enumerate(FORMS):
        counts = {True: Counter[str](), False: Counter[str]()}
        each = trials(SCRIPTS // len(FORMS), scale)
        for seed in range(number * each, (number + 1) * each):
            parts, is_planted = pieces(seed, IN_SUITES if form == "suite" else PLANTED)
            differ, verdict, sentence = verdicts(form, parts)
            counts[is_planted][verdict] += 1
            counts[is_planted]["contradictions"] += contradicts(differ, verdict)
            if contradicts(differ, verdict) or verdict == "inconclusive":
                print(f"Seed {seed}, as a {form}, is {verdict}: {sentence}", flush=True)
        for is_planted, count in counts.items():
            names = ("reproduced", "inconclusive", "not_reproduced", "contradictions")
            yield {"form": form, "planted": is_planted, **{name: count[name] for name in names}}
