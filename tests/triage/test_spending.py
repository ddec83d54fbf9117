"""How many runs an answer takes, which of them go side by side, and what takes it back."""

import socket
import threading
from pathlib import Path

import pytest

import workbook as wb
from tests.measure.planted import CALL, SHOW, sides
from workbook.errors import InputError
from workbook.host import parallel
from workbook.measure import steady
from workbook.subjects import launch


@pytest.fixture
def runs(monkeypatch):
    """Each run's side, and whether it had company."""
    made, run = [], launch.run
    monkeypatch.setenv(parallel.VARIABLE, "2")

    def counted(case, options):
        made.append((case.subject.label, parallel.is_in_company()))
        return run(case, options)

    monkeypatch.setattr(launch, "run", counted)
    return made


@pytest.mark.parametrize("fault", ["return 2", "1 / 0"])
def test_a_whole_why_on_a_steady_fault_takes_few_runs(index, runs, fault):
    bodies = {str(n): fault if 10 <= n < 17 else "return 1" for n in range(1, 19)}
    index("tiny", {version: f"def f(): {body}" for version, body in bodies.items()})
    script = wb.Workload(source="import tiny\nprint(tiny.f())")
    found = wb.why(script, "tiny==1", "tiny==15", shrink=False)
    assert (found.culprits[0]["first_bad"], found.answer.advice.pins) == ("10", ["tiny==17"])
    assert not found.comparison.is_probable and len(runs) <= 25, runs


def test_a_search_learns_only_once_that_its_runs_cannot_go_side_by_side(index, runs):
    index("tiny", {str(n): f"def f(): 1 / ({n} < 10)" for n in range(1, 16)})
    with socket.create_server(("127.0.0.1", 0)) as free:
        source = f"import socket, tiny\nsocket.create_server({free.getsockname()}, reuse_port=True)"
    found = wb.bisect(wb.Workload(source=f"{source}\ntiny.f()"), "tiny", "1", "15", measure="error")
    assert found.first_bad == "10" and len(runs) <= 16, runs


@pytest.mark.parametrize("library", ["def f(): return BAD", "def f(): 1 / (not BAD)"])
def test_a_long_job_with_a_steady_fault_runs_twice_a_side(runs, monkeypatch, library):
    monkeypatch.setattr(steady, "SHORT_SECONDS", 0.001)
    assert wb.compare(*sides(library, SHOW)).verdict == "reproduced"
    assert sorted(runs) == [("bad", True)] * 2 + [("good", True)] * 2


def test_a_long_job_whose_output_varies_is_not_believed_from_two_runs(runs, monkeypatch):
    monkeypatch.setattr(steady, "SHORT_SECONDS", 0.001)
    cases = sides("def f(): return random.SystemRandom().random()", SHOW)
    assert wb.compare(*cases, measure="value", budget=0).verdict != "reproduced"


def test_a_script_with_a_fixed_port_runs_in_turn(runs):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    library = f"import socket\ndef f():\n    with socket.create_server(('127.0.0.1', {port})): time.sleep(0.3)"
    assert wb.compare(*sides(library, CALL), measure="error", budget=0).verdict == "not_reproduced"
    assert not any(had_company for _, had_company in runs[2:])


def test_the_path_of_a_copy_in_a_binary_file_is_no_finding(runs):
    library = (
        "import zlib\ndef f(): open('x.bin', 'wb').write(zlib.compress(os.getcwdb()) + bytes(1))"
    )
    assert wb.compare(*sides(library, CALL), measure="value", budget=0).verdict == "not_reproduced"


def test_a_failure_of_the_first_run_alone_is_taken_back(index, runs, tmp_path_factory):
    decoy = tmp_path_factory.mktemp("decoy")
    wb.allow_write(decoy)
    once = (
        f"import os\ndef f():\n    if not os.path.isdir('{decoy}/x'): os.mkdir('{decoy}/x'); 1 / 0"
    )
    index("tiny", {"1": "def f(): pass", "2": "def f(): pass", "3": once})
    script = wb.Workload(source="import tiny\ntiny.f()")
    found = wb.why(script, "tiny==1", "tiny==3", measure="error", budget=0, shrink=False)
    assert found.verdict != "reproduced" and not found.culprits
    Path(decoy, "x").rmdir()
    found = wb.bisect(script, "tiny", "1", "3", measure="error", budget=0)
    assert found.verdict != "reproduced" and not found.first_bad


def test_an_error_in_one_piece_stops_the_processes_of_the_others(monkeypatch):
    monkeypatch.setenv(parallel.VARIABLE, "2")
    _, sleeper = sides("def f(): time.sleep(600)", CALL)
    began = threading.Event()

    def piece(sleeps):
        if sleeps:
            began.set()
            wb.compare_errors(sleeper, sleeper)
        began.wait()
        raise ValueError

    with pytest.raises(ValueError):
        parallel.each(piece, [False, True])


@pytest.mark.parametrize(("quota", "jobs"), [("max", 8), ("250000", 2), ("50000", 1)])
def test_a_containers_quota_limits_the_jobs(quota, jobs, monkeypatch):
    Path("cpu.max").write_text(f"{quota} 100000\n")
    monkeypatch.setattr(parallel, "CONTAINER_QUOTA", Path("cpu.max"))
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(8))
    monkeypatch.delenv(parallel.VARIABLE, raising=False)
    assert parallel.jobs() == jobs


def test_a_number_of_jobs_must_be_one(monkeypatch):
    monkeypatch.setenv(parallel.VARIABLE, "many")
    with pytest.raises(InputError, match="1 or more"):
        parallel.jobs()


def test_a_reading_of_the_clock_that_the_first_look_took_for_a_result_is_taken_back(index, runs):
    index("tiny", dict.fromkeys("123", "import time\ndef f(): return time.time_ns()"))
    found = wb.why(
        wb.Workload(source="import tiny\nprint(tiny.f())"), "tiny==1", "tiny==3", budget=0
    )
    assert found.verdict == "not_reproduced" and not found.culprits, found.sentence


def test_a_long_job_that_fails_by_the_luck_of_its_seed_is_not_believed_from_two_runs(
    runs, monkeypatch
):
    monkeypatch.setattr(steady, "SHORT_SECONDS", 0.001)
    library = "def f():\n    random.random()\n    assert not (BAD and os.environ['PYTHONHASHSEED'] in '01')"
    assert wb.compare(*sides(library, CALL), measure="error", budget=0).verdict != "reproduced"


def test_a_key_that_is_made_from_the_path_of_a_copy_is_no_finding(runs):
    library = "import zlib\ndef f(): return hex(zlib.crc32(os.getcwdb()))"
    assert wb.compare(*sides(library, SHOW), measure="value", budget=0).verdict == "not_reproduced"


def test_a_search_that_one_lucky_run_led_astray_starts_again(index, runs, tmp_path_factory):
    decoy = tmp_path_factory.mktemp("decoy")
    wb.allow_write(decoy)
    lucky = (
        f"import os\ndef f():\n    if os.path.isdir('{decoy}/x'): 1 / 0\n    os.mkdir('{decoy}/x')"
    )
    fails = "def f(): 1 / 0"
    index("tiny", {"1": "def f(): pass", "2": fails, "3": lucky, "4": fails, "5": fails})
    found = wb.bisect(
        wb.Workload(source="import tiny\ntiny.f()"), "tiny", "1", "5", measure="error"
    )
    assert found.first_bad == "2"
