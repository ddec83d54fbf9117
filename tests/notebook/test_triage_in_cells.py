"""What the commands do, done in cells: a report is true, or says what is out of date."""

import random
import re
from pathlib import Path

import nbformat
import pytest

from tests.notebook.live import opened
from tests.support import cli, write_files, write_notebook

pytestmark = pytest.mark.heavy
START = "import workbook as wb"
SIDES = "good, bad = (wb.Subject(env={'K': k}) for k in '12')"


def test_editing_interrupting_and_rerunning_around_why():
    script = "%%workload repro\nimport os\nassert os.environ['K'] == '1', 'old code'"
    search = "cause = wb.why(repro, good, bad, measure='error', budget=2)"
    claim = "wb.claim('a', 'It fails', cause.comparison.results['error']);"
    cells = [START, SIDES, script, search, "cause", claim]
    with opened(write_notebook("live.ipynb", *cells)) as live:
        live.run()
        assert all(words in live.shown(5) for words in ("● reproduced", "Where", "smallest script"))
        record = live.record()
        assert "old code" in record["summary"]["wrong"] and "stale" not in record["summary"]

        live.edit(3, "== '1', 'old code'", "")
        live.run(3)
        interrupts = iter([live.manager.interrupt_kernel])
        live.run(4, on_output=lambda: next(interrupts, lambda: None)())
        assert "Interrupted" in live.shown(4)
        live.run(6)
        assert "Stale" in live.shown(6) and "repro has changed" in live.record()["summary"]["stale"]

        live.run(4, 5, 6)
        (claim,) = live.record()["claims"]
        assert claim["verdict"] == "not_reproduced" and "stale" not in claim

        live.edit(3, "%%workload repro", "%%workload other")
        assert "no longer in the notebook" in live.record()["claims"][0]["stale"]


def test_a_cell_takes_a_session_a_missing_import_and_timeit():
    session = "%%workload a\n>>> x = np.arange(3)\n>>> x + 1\narray([1, 2, 3])"
    timed = "%%workload b\nx = 20\n%timeit x + 1"
    ask = "wb.compare(a.on(good), a.on(bad), measure='value', budget=1)"
    cells = [START, SIDES, session, timed, ask, "assert b.on(good).run() == 21"]
    with opened(write_notebook("live.ipynb", *cells, "%%workload c\nx = 1\ny = = 2")) as live:
        live.run(0, 1, 2, 3, 4, 5, 6, 7)
        assert "not reproduced" in live.shown(5) and not live.shown(6)
        assert "line 3" in live.shown(7) and "workbook/" not in live.shown(7)
        del live.notebook.cells[7]
        live.record()
    assert "What is wrong: Nothing was found" in cli("report", "live.ipynb").stdout  # with no claim
    assert "What the notebook shows" in Path("outputs/live.html").read_text()


def test_a_remedy_that_failed_is_not_called_untested():
    claim = "wb.claim('fix', 'Padding helps', wb.finding(False, 'No.'), role='remedy');"
    with opened(write_notebook("live.ipynb", START, claim)) as live:
        live.run()
        live.record()
    said = cli("report", "live.ipynb").stdout
    assert "No remedy was shown to work. This run tested “Padding helps”." in said


@pytest.mark.parametrize("command", ["compare", "why"])
def test_the_left_notebook_runs_from_its_own_folder(command):
    script = (
        "import os, helper\nprint(int(open('n.txt').read()) * int(os.environ['K']) + helper.x)\n"
    )
    write_files({"job/repro.py": script, "job/n.txt": "100", "job/helper.py": "x = 7"})
    sides = ("--good-env", "K=1", "--bad-env", "K=2", "--measure", "value", "--budget", 1)
    said = cli(command, "job/repro.py", *sides).stdout
    path = Path(f"outputs/{command}-repro.ipynb")
    assert f"Notebook to carry on in: {path}" in said
    nbformat.validate(nbformat.read(path, 4))
    with opened(path) as live:
        assert live.cells[2].source.endswith(script.strip())
        assert "stale" not in live.record()["claims"][0]
        live.edit(2, "+ helper.x", "- helper.x")
        assert "has changed" in live.record()["claims"][0]["stale"]
        live.edit(0, '"K": "2"', '"K": "3"')
        live.run()
        live.run()
        live.record()
    again = cli("report", path.name, "--out", ".", cwd="outputs").stdout
    assert "from 93 to 293" in again and "Stale" not in again and "source" not in again

    assert "kept as" in cli(command, "job/repro.py", *sides).stderr
    assert "- helper.x" in path.with_suffix(".kept-1.ipynb").read_text()


@pytest.mark.parametrize("seed", range(2))
def test_in_any_order_of_cells_no_result_is_credited_to_what_it_did_not_run_on(seed):
    cells = [
        "import workbook as wb",
        "subject = wb.Subject(env={'N': n})",
        "%%workload work\nimport os\ndef case(): return f\"code 1 on {os.environ['N']}\"",
        "case = work.on(subject)",
        "seen = wb.finding(True, case.run())",
        "wb.claim('a', f'It ran on {n}', seen);",
    ]
    chance, fresh = random.Random(seed), 0
    with opened(write_notebook("live.ipynb", *cells)) as live:
        live.run()
        for _ in range(120):
            move = chance.random()
            if move < 0.15:
                number, before = chance.choice([(0, "n = "), (3, "code ")])
                old = re.search(rf"{before}\d", live.cells[number].source)[0]
                live.edit(number, old, f"{before}{chance.randint(1, 3)}")
            elif move < 0.25:
                live.run(*range(chance.randrange(3), 7))
            else:
                live.run(chance.randrange(7))
            record = live.record()
            (claim,) = record["claims"]
            if "stale" not in claim:
                fresh += 1
                n, code = record["parameters"]["n"], re.search(r"code \d", live.cells[3].source)[0]
                assert (claim["statement"], claim["sentence"]) == (
                    f"It ran on {n}",
                    f"{code} on {n}",
                )
    assert fresh > 10
