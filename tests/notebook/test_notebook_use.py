"""A live kernel, stock papermill and stock nbval."""

import subprocess
import sys
from pathlib import Path

import nbformat
import psutil
import pytest
from jupyter_client.manager import start_new_kernel

import workbook as wb
from tests.support import CLAIM, cli, investigation, run_points, wait_for, write_notebook
from workbook.errors import InputError
from workbook.host import lock


def tool(*arguments):
    return subprocess.run(
        [sys.executable, "-m", *map(str, arguments)], capture_output=True, text=True
    )


def reply_to(client, request):
    """Replies cannot be counted: a kernel that starts slowly answers several greetings first."""
    while True:
        message = client.get_shell_msg(timeout=60)
        if message["parent_header"]["msg_id"] == request:
            return message["content"]


def test_interrupting_a_cell_stops_its_subjects_and_leaves_the_kernel_usable():
    manager, client = start_new_kernel()
    try:
        client.execute("import workbook as wb\nwb.allow_write('.')")
        client.execute(
            "%%workload slow\nimport os, time\ndef case():\n"
            f"    open(f'{Path.cwd()}/{{os.getpid()}}.pid', 'w')\n    time.sleep(99)"
        )
        request = client.execute("wb.compare_time(slow.on(wb.Subject()), slow.on(wb.Subject()))")
        pid = int(wait_for(lambda: list(Path().glob("*.pid")))[0].stem)
        manager.interrupt_kernel()
        reply = reply_to(client, request)
        assert reply["ename"] == "KeyboardInterrupt"
        assert reply["traceback"] == ["Interrupted. Run the cell again to measure."]
        children = psutil.Process(manager.provisioner.pid).children()
        assert not psutil.pid_exists(pid) and not any(
            "start.py" in str(c.cmdline()) for c in children
        )
        with lock.exclusive():  # an idle kernel holds nothing
            wait_for(
                lambda: client.execute_interactive("1", timeout=60)["content"]["status"] == "ok"
            )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("cell", "edit", "reason"),
    [
        (0, "", None),
        (0, "0", "the cell that set n has been edited"),
        (2, ";", "cell has been edited"),
    ],
)
def test_evidence_is_stale_only_after_an_edit(cell, edit, reason):
    write_notebook("demo.ipynb", "import workbook as wb", CLAIM)
    assert tool("papermill", "demo.ipynb", "out.ipynb").returncode == 0
    notebook = nbformat.read("out.ipynb", 4)
    notebook.cells[cell].source += edit
    nbformat.write(notebook, "out.ipynb")
    printed = cli("report", "out.ipynb").stdout
    assert reason in printed if reason else "Stale" not in printed


@pytest.mark.heavy
def test_stock_papermill_leaves_a_complete_record():
    Path("sub/workloads").mkdir(parents=True)
    Path("sub/workloads/w.py").write_text("def case(): return 1")
    first = (
        'import workbook as wb\nwb.Workload("workloads/w.py")\nwb.claim("big", "Old",'
        ' wb.finding(None, ""))'
    )
    write_notebook("sub/demo.ipynb", first, CLAIM)
    assert tool("papermill", "sub/demo.ipynb", "out.ipynb", "-p", "n", "2").returncode == 0
    frame = wb.load("out.ipynb")  # the claim that was made again has replaced the first
    assert frame[["investigation", "n", "claim", "verdict"]].values.tolist() == [
        ["demo", 2, "big", "reproduced"]
    ]
    assert "n is over one: reproduced on n 2" in cli("report", "out.ipynb").stdout
    assert Path("outputs/demo.html").exists()


@pytest.mark.heavy
def test_running_a_points_notebook_again_reports_the_new_run():
    investigation(CLAIM, params="parameters: {n: 1}")
    tool("papermill", run_points()[0]["notebook"], "again.ipynb", "-p", "n", "2")
    assert wb.load("again.ipynb")[["n", "verdict"]].values.tolist() == [[2, "reproduced"]]


@pytest.mark.heavy
def test_a_skipped_point_is_no_failure_for_stock_papermill():
    write_notebook("demo.ipynb", "import workbook as wb\nwb.skip('no such card')", CLAIM)
    assert tool("papermill", "demo.ipynb", "out.ipynb").returncode == 0
    assert wb.load("out.ipynb")[["status", "reason", "verdict"]].values.tolist() == [
        ["skipped", "no such card", "skipped"]
    ]


@pytest.mark.heavy
def test_a_notebook_whose_kernel_died_under_stock_papermill_is_not_called_complete():
    write_notebook("demo.ipynb", "import os; os._exit(1)", CLAIM)
    tool("papermill", "demo.ipynb", "out.ipynb")
    assert wb.load("out.ipynb").status.tolist() == ["error"]


@pytest.mark.heavy
def test_nbval_compares_verdicts_and_counts_but_not_times():
    timing = """
        work = wb.Workload(source="def case(n): sum(range(n))")
        timing = wb.compare_time(work.on(wb.Subject(), n=100), work.on(wb.Subject(), n=9000))
        wb.claim("slow", "Slower", timing)
    """
    path = write_notebook(
        "demo.ipynb", "import workbook as wb", timing, "wb.difference([1, 2], [1, 3])", "timing"
    )
    assert cli("refresh", path).returncode == 0
    assert "5 passed" in tool("pytest", "--nbval", path).stdout

    altered = nbformat.writes(nbformat.read(path, 4)).replace(
        "slow: reproduced", "slow: not_reproduced"
    )
    path.write_text(altered.replace("from 2 to 3", "from 2 to 4"))
    assert "2 failed, 3 passed" in tool("pytest", "--nbval", path).stdout


def test_that_an_effect_exists_and_its_size_are_two_statements():
    evidence = wb.finding(True, "Slower.", value=2.0, unit="×", interval=(1.9, 2.1))
    made = wb.claim("slow", "Slower", evidence, reported=33)
    assert made.reproduced and made._entry["size"] == "That is smaller than the reported 33×."
    assert wb.claim("same", "As fast", evidence, negate=True).verdict == "not_reproduced"


@pytest.mark.parametrize(
    ("evidence", "options", "message"),
    [
        (True, {}, "A bool has no verdict"),
        (None, {}, "needs either evidence or skipped"),
        (wb.finding(True, ""), {"basis": "stand_in"}, "Name it"),
        (wb.finding(True, ""), {"role": "cuase"}, "Did you mean 'cause'"),
    ],
)
def test_a_malformed_claim_says_what_to_change(evidence, options, message):
    with pytest.raises(InputError, match=message):
        wb.claim("id", "Statement", evidence, **options)


@pytest.mark.heavy
def test_nbval_fails_a_claim_that_has_no_stored_verdict():
    path = write_notebook("demo.ipynb", CLAIM)
    assert "workbook refresh" in tool("pytest", "--nbval", path).stdout
    assert tool("pytest", "--nbval-lax", path).returncode == 0
