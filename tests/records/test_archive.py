import json
import shutil
from pathlib import Path

import pytest

import workbook as wb
from tests.support import CLAIM, FIXTURES, ROOT, cli, investigation, run_points
from workbook.records import archive, extraction


@pytest.fixture
def point():
    shutil.copytree(FIXTURES / "format-1", "run")
    return next(Path("run/sample").glob("9-*.json"))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def reported():
    result = cli("report", "run")
    assert result.returncode == 0, result.stderr
    return result.stdout, Path("run/sample.md").read_text(), set(wb.load("run").n)


def test_the_stored_runs_on_a_gpu_open_whole():
    stored = list((ROOT / "outputs/gpu-records").glob("*/*.ipynb"))
    assert len(stored) == 8
    assert all(archive.intact(path.parent, path.stem) for path in stored)
    assert set(wb.load(ROOT / "outputs/gpu-records").device) == {"cuda", "gpu"}


def test_a_damaged_record_is_named_and_the_other_points_report(point):
    edit(point, claims=None)
    point.with_suffix(".ipynb").unlink()
    said, comment, points = reported()
    assert f"{point} is damaged at claims" in said and point.name in comment
    assert points == {0, 1, 13}


@pytest.mark.heavy
@pytest.mark.parametrize("suffix", [".json", ".ipynb"])
def test_either_file_stands_in_for_the_other(point, suffix):
    cut = point.with_suffix(suffix)
    cut.write_bytes(cut.read_bytes()[:500])
    said, _, points = reported()
    assert str(cut) in said and points == {0, 1, 9, 13}


@pytest.mark.heavy
def test_a_damaged_record_is_run_again():
    investigation(CLAIM)
    (first,) = run_points()
    edit(Path(first["notebook"]).with_suffix(".json"), claims=None)
    (second,) = run_points()
    assert not second["cached"] and second["claims"] == first["claims"]


@pytest.mark.parametrize(
    ("subject", "code", "leads"), [("a", "1", True), ("b", "1", False), ("a", "2", False)]
)
def test_an_answer_leads_only_if_it_is_about_the_main_claims_code_and_sides(subject, code, leads):
    def output(kind, code, **entry):
        stamp = {"code": [["<workload>", code]]}
        metadata = {"workbook": {"kind": kind, "stamp": stamp, **entry}}
        return {"output_type": "display_data", "data": {}, "metadata": metadata}

    evidence = {"verdict": "reproduced", "sides": [{"subject": "a"}]}
    claim = output("claim", "1", id="x", role="symptom", verdict="reproduced", evidence=evidence)
    answer = evidence | {"sides": [{"subject": subject}], "shown": {"summary": {"wrong": "It"}}}
    outputs = [claim, output("measurement", code, **answer)]
    cell = {"cell_type": "code", "source": "", "outputs": outputs}
    record = extraction.from_notebook({"metadata": {}, "cells": [cell]}, "demo")
    assert (record["summary"] is not None) == leads
