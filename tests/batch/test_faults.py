import json
import os
import resource
import signal
import subprocess
from pathlib import Path

import psutil
import pytest
from nbclient.exceptions import CellTimeoutError

from tests.support import (
    CLAIM,
    WORKBOOK,
    cli,
    descendants_of_test,
    investigation,
    record_of,
    run_points,
    wait_for,
)
from workbook.batch import cells, params, runner
from workbook.batch.task import execute

SET_UP = """
    import ctypes, os, subprocess, sys, time
    import workbook as wb
    subprocess.Popen(["sleep", "999"], start_new_session=True)
    def in_subject(code):
        source = f"import ctypes, time\\nprint('last words')\\n{code}"
        wb.Workload(source=source).start(wb.Subject())
"""
FAULTS = {
    "ctypes.string_at(0)": ("the kernel was killed by SIGSEGV", "Segmentation fault"),
    "os._exit(3)": ("the kernel exited with status 3", ""),
    "sys.exit(0)": ("exit status 0", ""),
    "time.sleep(999)": ("timed out after 12 s", "KeyboardInterrupt"),
    "sum(range(10**12))": ("timed out after 12 s", "most recent call first"),
    "x = b'x' * 10**9; time.sleep(999)": ("over the memory limit of 500 MB", ""),
    "in_subject('ctypes.string_at(0)')": ("was killed by SIGSEGV", '"<workload>", line 3'),
    "in_subject('time.sleep(999)')": ("timed out after 12 s", '"<workload>", line 3'),
    "in_subject('x = bytes([1]) * 10**9; time.sleep(999)')": ("over the memory limit", ""),
}


@pytest.mark.heavy
def test_each_fault_ends_its_point_alone_and_is_explained():
    params = f"matrix: {{fault: {json.dumps([*FAULTS, 'pass'])}}}\ntimeout: 12\nmemory: 500 MB"
    cell = "print('last words')\nexec(fault)"
    investigation(SET_UP, cell, CLAIM, params=params, parameters="fault, n = '', 2")
    *failed, fine = run_points("--jobs", "3", status=1)
    assert fine["status"] == "ok"
    assert not descendants_of_test()
    for point, (fault, (reason, trace)) in zip(failed, FAULTS.items(), strict=True):
        failure = record_of(point)["failure"]
        assert point["status"] == "error" and reason in point["reason"], fault
        assert (failure["cell"], failure["source"]) == (3, cell)
        assert "last words" in failure["output"] and trace in failure["output"], fault
        unrun = json.loads(Path(point["notebook"]).read_text())["cells"][-1]
        assert unrun["metadata"]["papermill"]["status"] == "pending"
    assert "SIGSEGV" in Path("outputs/demo.html").read_text()


@pytest.mark.heavy
@pytest.mark.parametrize(
    "flood",
    [
        "print('x' * 500_000_000)",
        "for _ in range(500_000): print('x' * 1000)",
        "os.system('head -c 200000000 /dev/zero | tr \"\\\\0\" x')",
        "for _ in range(500): display({'text/plain': 'x' * 10**6}, raw=True)",
    ],
)
def test_a_flood_is_cut_and_costs_the_runner_little(flood):
    def peak_of(cell):
        investigation(
            f"import os, time\nprint('head')\n{cell}\n{CLAIM}\ntime.sleep(0.3)\nprint('tail')"
        )
        # Under pytest's variable, ipykernel would not capture what other programs print.
        command = ["env", "-u", "PYTEST_CURRENT_TEST", *WORKBOOK, "run", "demo"]
        with psutil.Popen(command, stdout=subprocess.DEVNULL) as runner:
            peaks = []
            wait_for(
                lambda: runner.poll() is not None or peaks.append(runner.memory_info().rss), 300
            )
        assert runner.returncode == 0
        return max(peaks)

    assert peak_of(flood) < 200e6  # an idle runner is over half of this
    (path,) = Path("outputs/demo").glob("*.ipynb")
    text = path.read_text()
    assert len(text) < 11e6 and " cut \\u2026]" in text and "head\\n" in text and "tail\\n" in text
    assert json.loads(path.with_suffix(".json").read_text())["claims"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_stopping_the_runner_leaves_no_process_and_the_same_command_resumes(number, status):
    cell = """
        import os
        if n == 2 and not os.path.exists("reached"):
            source = "import subprocess, time\\nsubprocess.Popen(['sleep', '999'], start_new_session=True)\\n"
            work = wb.Workload(source=source + "def case(): open(%r, 'w'); time.sleep(999)" % os.path.abspath("reached"))
            wb.allow_write(".")
            wb.compare_time(work.on(wb.Subject()), work.on(wb.Subject()))
    """
    investigation(CLAIM, cell, params="matrix: {n: [1, 2]}")
    runner = subprocess.Popen(
        [*WORKBOOK, "run", "demo", "--jobs", "1"], stderr=subprocess.PIPE, text=True
    )
    wait_for(Path("reached").exists)
    runner.send_signal(number)
    assert "Traceback" not in runner.communicate()[1]
    assert runner.returncode == status
    wait_for(lambda: not descendants_of_test(), 15)
    assert "1 not yet run" in (cli("report", "outputs"), Path("outputs/demo.md").read_text())[1]
    assert [(point["status"], point["cached"]) for point in run_points()] == [
        ("ok", True),
        ("ok", False),
    ]


def test_a_disk_that_fills_loses_no_finished_point(monkeypatch):
    """A limit on file size makes writes fail part-way, as a full disk does, and needs no root."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    investigation(CLAIM, "print('x' * 90_000 * (n - 1))", params="matrix: {n: [1, 2]}")
    # Under the limit, Python would leave half-written bytecode, and every later import would fail.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    result = cli("run", "demo", "--jobs", "1", preexec_fn=limit)
    assert (
        result.returncode == 1
        and "Free some space" in result.stderr
        and "Traceback" not in result.stderr
    )
    assert not list(Path("outputs").rglob("*.partial"))
    assert [point["cached"] for point in run_points()] == [True, False]


def test_output_that_comes_too_late_fails_its_point_alone(monkeypatch):
    def late(client):
        raise CellTimeoutError("Timeout waiting for IOPub output")

    monkeypatch.setattr(cells.PapermillNotebookClient, "papermill_execute_cells", late)
    (task,) = runner.tasks_of([params.load(investigation("1"))])
    facts = execute(task, os.environ, lambda: False)["metadata"]["workbook"]
    assert facts["status"] == "error" and "faster than it could be read" in facts["reason"]
