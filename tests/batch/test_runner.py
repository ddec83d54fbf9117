import json
import os
from pathlib import Path

import pytest

import workbook
from tests.support import CLAIM, cli, investigation, record_of, run_points, write_notebook
from workbook.batch import reuse
from workbook.batch.plan import Point
from workbook.host import machine
from workbook.records.provenance import subject_entry
from workbook.subjects.usage import Use


def test_a_matrix_runs_is_checked_and_is_reused():
    expect = "matrix: {n: [1, 2]}\nexpect: [{where: {n: 2}, claim: big, verdict: %s}]"
    investigation(CLAIM, params=expect % "reproduced")
    first = run_points("--check")
    assert [point["claims"] for point in first] == [
        [
            {
                "id": "big",
                "verdict": verdict,
                "basis": "reported",
                "value": n,
                "interval": None,
                "unit": "",
            }
        ]
        for n, verdict in ((1, "not_reproduced"), (2, "reproduced"))
    ]
    assert all(
        Path("outputs", name).exists()
        for name in ("index.html", "demo.html", "demo.md", "demo.csv")
    )

    investigation(CLAIM, params=expect % "not_reproduced")
    result = cli("run", "demo", "--check")
    assert result.returncode == 1
    assert "n=2: big: expected not_reproduced, got reproduced" in result.stderr
    assert result.stderr.count("reused") == 2
    assert [point["cached"] for point in run_points("--force", "--only", "n=1")] == [False]
    assert len(workbook.load("outputs")) == 2


@pytest.mark.heavy
def test_changing_anything_that_a_record_depends_on_runs_it_again(index):
    index("tiny", {"1.0": "", "2.0": ""})
    cell = 'import workbook as wb\nwb.Workload("w" + ".py").on(wb.Subject("tiny")).run()'
    Path("w.py").write_text("import helper\ndef case(): pass")
    Path("helper.py").write_text("")
    Path("data.txt").write_text("1")
    Path("log.txt").write_text("an output, which is no reason to run again")
    cell += "\nprint('ran', file=open('log.txt', 'a'), flush=True)"
    investigation(cell, "open('data.txt').read()")

    def newer_release():
        index("tiny", {"3.0": ""})
        cli("envs", "--prune")

    changes = {
        "nothing yet": lambda: None,
        "the notebook": lambda: investigation(cell, "open('data.txt').read() + ''"),
        "a parameter": lambda: Path("demo.yaml").write_text(
            "notebook: demo.ipynb\nparameters: {n: 2}"
        ),
        "the workload": lambda: Path("w.py").write_text("import helper\ndef case(): return 1"),
        "what it imports": lambda: Path("helper.py").write_text("x = 1"),
        "a data file": lambda: Path("data.txt").write_text("2"),
        "the resolved subject": newer_release,
        "the stored notebook": lambda: [
            path.write_text("{") for path in Path("outputs").rglob("*.ipynb")
        ],
    }
    for what, change in changes.items():
        change()
        assert not run_points()[0]["cached"], what
    (point,) = run_points(env={"TERM": "another"})
    assert point["cached"]
    assert not run_points(env={"OMP_NUM_THREADS": "7"})[0]["cached"]


def test_another_machine_or_workbook_or_driver_does_not_reuse(monkeypatch):
    setting = reuse.surroundings([subject_entry(Use(workbook.Subject()))], os.environ)
    assert reuse.is_unchanged(setting, os.environ)
    other_driver = json.loads(json.dumps(setting).replace('"driver": ""', '"driver": "1"'))
    assert not reuse.is_unchanged(other_driver, os.environ)
    for target, name, value in ((reuse, "own_source", str), (machine, "describe", dict)):
        with monkeypatch.context() as patch:
            patch.setattr(target, name, value)
            assert not reuse.is_unchanged(setting, os.environ)


@pytest.mark.heavy
def test_failed_skipped_and_inconclusive_points_always_run_again():
    cell = """
        import workbook as wb
        assert n != 1
        if n == 2: wb.skip("absent")
        wb.claim("unclear", "Unclear", wb.finding(None, ""))
    """
    investigation(cell, params="matrix: {n: [1, 2, 3]}")
    run_points(status=1)
    again = run_points(status=1)
    assert [(point["status"], point["cached"]) for point in again] == [
        ("error", False),
        ("skipped", False),
        ("ok", False),
    ]


@pytest.mark.heavy
def test_a_failed_rerun_keeps_the_last_good_record():
    investigation(CLAIM)
    good = record_of(run_points()[0])
    write_notebook("demo.ipynb", "1 / 0")
    for _ in range(2):
        assert run_points(status=1)[0]["reason"] == "ZeroDivisionError: division by zero"
    investigation(CLAIM)
    (point,) = run_points()
    assert point["cached"] and record_of(point) == good


@pytest.mark.heavy
def test_timed_phases_overlap_nothing_and_waiting_is_no_timeout():
    cell = """
        import time
        import workbook
        from workbook.host import lock
        with lock.exclusive():
            print(n, "in", file=open("log", "a"), flush=True)
            time.sleep(3)
            print(n, "out", file=open("log", "a"), flush=True)
    """
    investigation(cell, params="matrix: {n: [1, 2, 3, 4]}\ntimeout: 11")
    assert {point["status"] for point in run_points("--jobs", "4")} == {"ok"}
    assert [line.split()[1] for line in Path("log").read_text().splitlines()] == ["in", "out"] * 4


@pytest.mark.heavy
def test_the_reported_point_is_heard_first_and_then_the_others_join_it():
    cell = """
        import os, time
        import workbook as wb
        if n == 3:
            time.sleep(2)
        wb.claim("ran", f"Point {n} ran", wb.finding(True, "It did."))
        open(f"ran{n}", "w").close()
        while not os.path.exists("ran1"):
            time.sleep(0.05)
    """
    investigation(cell, params="matrix: {n: [1, 2, 3]}\nreported: {n: 3}\ntimeout: 60")
    result = cli("run", "demo", "--jobs", "2")
    assert result.returncode == 0
    assert result.stderr.index("Point 3 ran") < result.stderr.index("Point 1 ran")


@pytest.mark.heavy
def test_an_ordinary_notebook_runs_over_versions():
    cell = """
        import pandas as pd
        frame = pd.DataFrame({"site": [7, 7, 7], "load": [2.5, float("inf"), 4.0]})
    """
    investigation(
        cell,
        'frame.groupby("site")["load"].sum().tolist()',
        params="matrix: {version: [1.2.5, 1.3.0]}\nkernel: {pip: ['pandas=={version}']}",
    )
    run_points()
    report = Path("outputs/demo.md").read_text()
    assert "The output of code cell 3 differs between points." in report
    assert (
        "version 1.2.5:\n\n```text\n[inf]" in report
        and "version 1.3.0:\n\n```text\n[nan]" in report
    )
    assert "pandas 1.2.5 → 1.3.0" in report


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("arguments", "params", "status", "words"),
    [
        (["demo"], "matrix: {nn: [1]}", 2, "Did you mean 'n'?"),
        (["wgpu_regresion"], "", 2, "Did you mean 'wgpu_regression'?"),
        (["demo", "--only", "n"], "", 2, "KEY=VALUE"),
        (["demo", "--out", "demo.yaml"], "", 2, "Choose another --out"),
        (["demo"], "", 1, "tiny has no release 1.1. Use one that exists: 1.0."),
    ],
)
def test_mistakes_get_one_paragraph_and_no_traceback(index, arguments, params, status, words):
    index("tiny", {"1.0": ""})
    investigation("import workbook as wb\nwb.require(wb.Subject('tiny==1.1'))", params=params)
    result = cli("run", *arguments)
    assert result.returncode == status
    assert (
        words in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr + result.stdout
    )
    assert Path("outputs").exists() == (status == 1)


def test_a_check_that_checks_nothing_fails():
    investigation(CLAIM, params="expect: [{where: {n: 7}, claim: big, verdict: reproduced}]")
    result = cli("run", "demo", "--check")
    assert (
        result.returncode == 1
        and "line 2: this expectation of big matches no point" in result.stderr
    )


def test_an_expected_claim_that_is_not_made_fails_and_the_others_are_named():
    point = Point({}, expected={"renamed": "skipped"})
    claims = [{"id": id, "verdict": "reproduced"} for id in ("slower", "patch_holds")]
    (mismatch,) = point.mismatches({"status": "ok", "claims": claims})
    assert all(id in mismatch for id in ("renamed", "slower", "patch_holds"))
    assert not list(point.mismatches({"status": "skipped", "claims": []}))
