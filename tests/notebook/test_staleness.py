"""A result is marked once it has outlived its code, a file that it read, or its sides."""

import json
from pathlib import Path

import nbformat
import pytest

from tests.notebook.live import opened
from tests.support import cli, write_files, write_notebook
from workbook.records import archive, variables

START = "import workbook as wb"
CLAIM = "wb.claim('a', 'It is large', wb.finding(value > 1, f'It is {value}.'));"


def stale(live):
    return live.record()["claims"][0].get("stale")


@pytest.mark.heavy
def test_a_claim_is_marked_by_what_it_rests_on_and_by_nothing_else(monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("live.ipynb").absolute()))
    write_files({"helper.py": "X = 1", "n.txt": "10", "other.txt": ""})
    work = (
        "%%workload work\nimport os\nfrom helper import X\n"
        "def case(): return X + int(open('n.txt').read()) + int(os.environ['K'])"
    )
    sides = "K = '100'\naside = 1\nside = wb.Subject(env={'K': K})"
    measure = "def measure(): return work.on(side).run()"
    cells = [START, work, measure, sides, "values = []\nvalues.append(measure())"]
    path = write_notebook("live.ipynb", *cells, "value = values[0]", CLAIM, "")
    with opened(path) as live:
        live.run()
        assert live.record()["claims"][0]["sentence"] == "It is 111." and not stale(live)

        live.edit(0, "n = 1", "n = 2")
        live.edit(4, "aside = 1", "aside = 2  # and a comment")
        live.run(0, 4)
        write_files({"other.txt": "unread"})
        assert not stale(live)

        for name, text in (("helper.py", "X = 2"), ("n.txt", "20")):
            write_files({name: text})
            live.run(7)
            assert stale(live) == f"{name} has changed since it was read"
            assert "Stale" in live.shown(7)
            live.run(5, 6, 7)
            assert not stale(live) and "Stale" not in live.shown(7)

        live.edit(4, "'100'", "'200'")
        live.run(4, 7)
        assert stale(live) == "the cell that set K has been edited since"
        live.run(5, 6, 7)
        assert live.record()["claims"][0]["sentence"] == "It is 222." and not stale(live)

        live.cells[8].source = work.replace("X +", "X *")  # pasted, with the first one still there
        assert not stale(live)
        live.run(8)
        assert stale(live) == "the workload work has changed since"

    with opened(path) as live:  # a new kernel
        live.run(1, 2)
        assert not live.shown(2) and not stale(live)
    with opened(path) as live:
        live.run(1, 8)
        assert "the saved results of code cell 8 are of an earlier work" in live.shown(8)


@pytest.mark.heavy
def test_a_script_that_was_edited_after_it_was_read_does_not_pass_as_fresh():
    write_files({"repro.py": "import os\nassert os.environ['K'] == '1'"})
    sides = "cases = [script.on(wb.Subject(env={'K': k})) for k in '12']"
    ask = "found = wb.compare(*cases, measure='error', budget=0)"
    cells = [START, "script = wb.read_script('repro.py')", sides, ask]
    with opened(write_notebook("live.ipynb", *cells)) as live:
        live.run(0, 1, 2, 3)
        write_files({"repro.py": "pass"})
        live.run(4)
        summary = live.record()["summary"]  # from a last line that only assigns
        assert "AssertionError" in summary["wrong"] and "● reproduced" in live.shown(4)
        assert summary["stale"] == "repro.py has changed since it was read"
        live.run(2, 3, 4)
        assert "stale" not in live.record()["summary"] and "not reproduced" in live.shown(4)
        live.edit(4, ask, "wb.compare(['no-such-program'], good_env={'K': 1}, bad_env={'K': 2})")
        live.run(4)
        assert "with requirements=" in live.shown(4)  # a cell has no --with


@pytest.mark.heavy
def test_reporting_the_folder_keeps_the_work_that_was_carried_on():
    write_files(
        {"repro.py": "import os, lib\nprint(lib.X * int(os.environ['K']))", "lib.py": "X=7"}
    )
    command = ("compare", "repro.py", "--good-env", "K=1", "--bad-env", "K=2", "--measure", "value")
    cli(*command, "--budget", 1)
    with opened("outputs/compare-repro.ipynb") as live:
        assert not stale(live)
        write_files({"lib.py": "X = 8"})
        assert stale(live) == "lib.py has changed since it was read"
        assert "from 7 to 14" in cli("report", "outputs").stdout  # it was saved, but not run
        live.cells.append(nbformat.v4.new_code_cell("wb.compare_time(1, 2)"))
        live.notebook.cells.append(live.cells[-1])
        live.run()
        record = live.record()
    assert (record["status"], record["unfinished"]["failed"]) == ("ok", [len(live.cells)])
    said = cli("report", "outputs").stdout
    assert "from 8 to 16" in said and f"Code cell {len(live.cells)} failed." in said
    write_files({"lib.py": "X = 9"})
    cli(*command, "--budget", 1)
    assert "from 9 to 18" in Path("outputs/compare-repro.html").read_text()


@pytest.mark.parametrize(
    ("count_above", "metadata", "is_cut_off"),
    [(1, {}, True), (None, {"format": 1, "kind": "progress"}, True), (None, {}, False)],
)
def test_a_cell_that_its_kernel_did_not_finish_is_interrupted(count_above, metadata, is_cut_off):
    notebook = nbformat.read(write_notebook("cut.ipynb", "work()"), 4)
    for cell in notebook.cells:
        output = nbformat.v4.new_output("display_data", {"text/html": "<i>Building …</i>"})
        cell.outputs = [output]
    notebook.cells[0].execution_count = count_above  # with none, the counts were stripped
    notebook.cells[1].outputs[0].metadata = {"workbook": metadata} if metadata else {}
    Path("cut.ipynb").write_text(json.dumps(notebook))
    record = archive.read_notebook(Path("cut.ipynb")).record
    assert record["unfinished"]["interrupted"] == is_cut_off
    assert record["status"] == ("error" if is_cut_off else "ok")


def test_a_copied_notebook_says_that_its_results_are_its_authors():
    cli("copy", "tutorial")
    record = archive.read_notebook(Path("notebooks/tutorial.ipynb")).record
    assert {"authors" in claim["stale"] for claim in record["claims"]} == {True}


@pytest.mark.parametrize(
    ("cell", "reads", "sets"),
    [
        ("a, b = c", "c", "a b"),
        ("a = a[:n]", "a n", "a"),
        ("a += b", "a b", "a"),
        ("a = [x for x in b]", "b", "a"),
        ("for x in b:\n    a[x] = x", "a b", "a x"),
        ("a.append(b)", "a b", "a"),
        ("a['x'].y = b", "a b", "a"),
        ("a['x'].append(b)", "a b", "a"),
        ("for x in b:\n    a += x", "a b", "a x"),
        ("if b:\n    a = a[:1]", "a b", "a"),
        ("a.on(b)", "a b", ""),
        ("def f(x):\n    y = x\n    return y + a", "a", "f"),
        ("%time a = f()", "f", "a"),
    ],
)
def test_what_a_statement_reads_and_sets(cell, reads, sets):
    (statement,) = variables.statements(cell)
    assert (statement.reads, statement.sets) == (set(reads.split()), set(sets.split()))
