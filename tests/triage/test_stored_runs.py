"""The same command again goes on from its stored runs, unless they may no longer hold."""

import json
import os
import socket
import stat
import subprocess
import sys
import time
from datetime import date, datetime, timedelta
from pathlib import Path

import pytest

import workbook as wb
from tests.support import INTERRUPTING, cli, write_files
from workbook.environments import store
from workbook.measure.runs import Pair, SetUp
from workbook.measure.sides import Sides
from workbook.measure.values.masks import Masks
from workbook.subjects import launch, stored
from workbook.subjects.hangs import HangLimit
from workbook.subjects.run import Run

# It tells of each run that it is asked for, and of each that it really makes.
COUNTING = """
import sys
from workbook.subjects import launch, stored
def name(*arguments, real=stored.Store._next_name):
    sys.stderr.write("<a run was asked for>")
    return real(*arguments)
stored.Store._next_name = name
def make(case, *others, real=launch._make):
    made = real(case, *others)
    sys.stderr.write("<a run was made>")
    return made
launch._make = make
"""
SIDES = ["--good-env", "N=1", "--bad-env", "N=2"]


@pytest.fixture(autouse=True)
def own_cache(index, monkeypatch):
    monkeypatch.delenv("WORKBOOK_FORCE")
    Path("work").mkdir()
    monkeypatch.chdir("work")


def counted(*words, interrupt="no such progress"):
    """Its answer, how many runs it made, and how many it took from the store."""
    program = [sys.executable, "-c", COUNTING + INTERRUPTING, interrupt, *words, "--json"]
    ran = subprocess.run(program, capture_output=True, text=True, timeout=900)
    assert ran.stdout, ran.stderr
    made = ran.stderr.count("<a run was made>")
    return json.loads(ran.stdout), made, ran.stderr.count("<a run was asked for>") - made


def command(*words):
    return counted(*words)[:2]


def says_so(answer):
    return sum("--force" in remark for remark in answer["remarks"]) == 1


def runs_of(times=1, timeout=60):
    """The runs of one command, each as its process and what it printed."""
    with stored.for_command("a command", [], force=False):
        case = wb.read_script(Path("repro.py").absolute()).on(wb.Subject())
        options = launch.RunOptions(HangLimit(timeout, timeout, 1), to_exit=True)
        runs = [launch.run(case, options) for _ in range(times)]
    return [(run.pid, run.last_words) for run in runs]


def test_a_repeat_is_a_real_run_and_the_next_command_finds_each():
    write_files({"repro.py": "print(1)"})
    first, second = runs_of(times=2)
    *found, third = runs_of(times=3)
    assert found == [first, second] and len({first, second, third}) == 3


def test_a_change_to_anything_that_a_run_rests_on_makes_it_run_again(tmp_path, monkeypatch):
    far = tmp_path / "far"
    script = f"""
import os, subprocess, sys
sys.path.append("{far}/lib")
import beside, distant
by_a_program = subprocess.check_output(["cat", "{far}/by-cat"], text=True)
print(0, beside.x, distant.x, open("data").read(), open("{far}/data").read(), by_a_program,
      int(os.path.exists("{far}/flag")), len(os.listdir("{far}/listed")) - 1, os.environ["DIAL"])
"""
    edits = {
        "repro.py": (script, script.replace("print(0", "print(1")),
        "beside.py": ("x = 0", "x = 1"),
        far / "lib/distant.py": ("x = 0", "x = 1 "),
        "data": ("0", "1"),
        far / "data": ("0", "1"),
        far / "by-cat": ("0", "1"),
        far / "flag": (None, ""),
        far / "listed/new": (None, ""),
    }
    write_files({name: old for name, (old, _) in edits.items() if old} | {far / "listed/old": ""})
    monkeypatch.setenv("DIAL", "0")
    assert runs_of() == runs_of()
    for count, (name, (old, new)) in enumerate(edits.items(), 1):
        before = old and os.stat(name)
        write_files({name: new})
        if before:
            os.utime(name, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert runs_of()[0][1].split() == ["1"] * count + ["0"] * (9 - count), name
    monkeypatch.setenv("DIAL", "1")
    (last,) = runs_of()
    assert last[1].split() == ["1"] * 9
    monkeypatch.setenv("SSH_TTY", "another login")
    assert runs_of() == [last]


def test_an_edit_of_an_installed_package_makes_it_run_again(index):
    index("tiny", {"1": "x = 1"})
    side = wb.Subject("tiny==1")
    case = wb.Workload(source="import tiny\nprint(tiny.x)").on(side)

    def run():
        with stored.for_command("a command", [], force=False):
            return launch.run(case, launch.RunOptions(HangLimit.for_runs(60), to_exit=True))

    assert run().pid == run().pid
    (module,) = side.prefix.glob("lib/*/site-packages/tiny.py")
    module.write_text("x = 22")
    assert run().last_words == "22"


@pytest.mark.parametrize("kind", ["network", "allowed", "shared", "pipe", "stopped", "killed"])
def test_a_run_that_cannot_be_vouched_for_is_not_stored(kind, tmp_path, monkeypatch):
    os.mkfifo(tmp_path / "pipe")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "caches"))
    if kind == "allowed":
        wb.allow_write(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = {
            "network": f"socket.create_connection({server.getsockname()})",
            "allowed": "pass",
            "shared": f"open('{tmp_path}/caches/result', 'w')",
            "pipe": f"os.open('{tmp_path}/pipe', os.O_RDONLY | os.O_NONBLOCK)",
            "stopped": "time.sleep(600)",
            "killed": "os.kill(os.getpid(), 9)",
        }[kind]
        write_files({"repro.py": f"import os, socket, time\n{line}\nprint('done')"})
        ((_, printed),) = runs_of(timeout=1 if kind == "stopped" else 60)
    assert (printed == "done") == (kind not in ("stopped", "killed"))
    assert not store.stored_runs()


def test_stored_runs_are_private_and_do_not_stay(monkeypatch):
    write_files({"repro.py": "print(1)"})
    first = runs_of()
    (folder,) = store.stored_runs()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    for file in folder.iterdir():
        file.write_bytes(file.read_bytes()[:100])
    second = runs_of()
    assert first != second == runs_of()

    class Tomorrow(date):
        today = classmethod(lambda cls: date.today() + timedelta(1))

    with monkeypatch.context() as patch:
        patch.setattr(stored, "date", Tomorrow)
        assert runs_of() != second and not folder.exists()
    assert store.stored_runs() and cli("envs", "--prune").returncode == 0
    assert not store.stored_runs()
    monkeypatch.setenv(store.LIMIT_VARIABLE, "1e-9")
    assert runs_of() != runs_of()


def test_the_time_in_a_stored_runs_log_is_masked_and_the_hours_since_are_not(monkeypatch):
    then = time.time() - 3 * 3600
    monkeypatch.setattr(stored, "earlier_periods", lambda: [(then, then + 1)])
    masks = Masks(Sides(SetUp(), SetUp()), Pair(Run(), Run()))
    logged, later = (f"{datetime.fromtimestamp(one):%F %T}" for one in (then, then + 3600))
    assert masks.apply(logged, "once") != logged and masks.apply(later, "once") == later


@pytest.mark.heavy
def test_an_interrupted_why_goes_on_with_no_run_made_twice(index):
    index("tiny", {str(n): f"def f(): return {1 + (4 <= n < 7)}" for n in range(1, 8)})
    script = "import os, tempfile, tiny\nAPI_KEY = 'hunter2-hunter2'\nunused = [1, 2]\n"
    write_files({"repro.py": script + "print(API_KEY, tempfile.mkdtemp())\nprint(tiny.f())"})
    why = ["why", "repro.py", "--good=tiny==1", "--bad=tiny==6", "--jobs=1"]
    _, before, _ = counted(*why, interrupt="Looking for a fix")
    resumed, after, reused = counted(*why)
    again, none = command(*why)
    assert "hunter2" not in Path(again["report"]).read_text()
    assert "--force" in Path(again["report"]).read_text()
    whole, _, despite_force = counted(*why, "--force")
    assert before and after and (reused, none, despite_force) == (before, 0, 0)
    assert whole["culprits"][0]["first_bad"] == "4" and whole["files"]["test"]
    assert says_so(resumed) and says_so(again) and not says_so(whole)
    assert resumed | {"remarks": []} == again | {"remarks": []} == whole | {"remarks": []}


@pytest.mark.heavy
def test_shrinking_ends_where_its_budget_ended_before():
    lines = [f"total += {n}" for n in range(40)]
    script = ["import os", "total = 0", *lines, "assert total < 780 or os.environ['N'] == '1'"]
    write_files({"repro.py": "\n".join(script)})
    why = ["why", "repro.py", *SIDES, "--budget=1"]
    first, _ = command(*why)
    smallest = Path(first["files"]["script"]).read_text()
    again, made = command(*why)
    assert made == 0 and Path(again["files"]["script"]).read_text() == smallest


BY_CHANCE = """
import os
def is_unlucky():
    return os.environ["N"] == "2" and {}
assert not is_unlucky()
"""


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("rule", "words", "verdict"),
    [
        ("os.urandom(1)[0] < 64", ["why", "--no-shrink", "--budget=3"], None),
        ("False", ["why", "--budget=1"], "not_reproduced"),
        ("True", ["compare", "--budget=1"], "reproduced"),
    ],
    ids=["flaky", "nothing found", "compare"],
)
def test_what_must_be_fresh_leaves_no_run_for_the_next_command(rule, words, verdict):
    write_files({"repro.py": BY_CHANCE.format(rule)})
    answer, _ = command(*words, "repro.py", *SIDES, "--measure=error")
    assert verdict in (None, answer["verdict"]) and answer["status"] == "ok"
    assert not store.stored_runs()


@pytest.mark.heavy
def test_a_failure_that_came_once_and_was_stored_is_taken_back():
    """It fails while a process lives, which no stored run knows of."""
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        write_files({"repro.py": BY_CHANCE.format(f"os.path.exists('/proc/{other.pid}')")})
        why = ["why", "repro.py", *SIDES, "--measure=error", "--budget=1"]
        probable, *_ = counted(*why, interrupt="Confirming")
        other.communicate(b"\n")
    assert probable["verdict"] == "reproduced" and store.stored_runs()
    answer, _ = command(*why)
    assert answer["verdict"] != "reproduced" and not answer["culprits"]
    assert not store.stored_runs()


@pytest.mark.heavy
def test_a_slowdown_is_timed_afresh():
    write_files({"repro.py": "import os, time\ntime.sleep(0.3 * (os.environ['N'] == '2'))"})
    answer, _ = command("why", "repro.py", *SIDES, "--no-shrink", "--no-profile")
    assert answer["verdict"] == "reproduced" and not store.stored_runs()
