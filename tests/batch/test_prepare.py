"""`run --prepare`, for a node that has no network."""

import shutil
from pathlib import Path

import pytest

from tests.support import cli_json, investigation, run_points

SUBJECTS = """
import workbook as wb
wb.allow_write('.')
good, bad = wb.matched_subjects("tiny==1", f"tiny=={n}")
other = wb.Subject("tiny==4", device=device)
wb.require(good, bad, other)
"""
MEASURING = """
work = wb.Workload(source="import os, tiny\\ndef case():\\n"
    "    open(os.environ['TEST_FOLDER'] + '/ran', 'w')\\n    return tiny.v + 0")
wb.claim("differs", "It differs", wb.compare_values(work.on(good), work.on(bad), repeats=2))
"""


@pytest.mark.heavy
def test_a_prepared_investigation_runs_with_no_index(index):
    index("tiny", {version: f"v = {version}" for version in "1234"})
    matrix = "matrix: {n: [2, 3]}\ninclude: [{n: 2, device: 'cuda:7'}]"
    investigation(SUBJECTS, MEASURING, params=matrix, parameters="n = 2\ndevice = 'cpu'")
    points = cli_json("run", "demo", "--prepare")["points"]
    assert [point["status"] for point in points] == ["ok"] * 3  # the absent GPU's too
    assert not Path("ran").exists() and not Path("outputs").exists()

    for folder in ("index", "uv"):
        shutil.rmtree(folder)
    verdicts = [point["claims"][0]["verdict"] for point in run_points()]
    assert verdicts == ["reproduced", "reproduced", "skipped"]


@pytest.mark.heavy
def test_a_subject_that_cannot_be_built_fails_the_preparation(index):
    index("tiny", {"1": ""})
    investigation("import workbook as wb\nwb.require(wb.Subject('tiny==9'))")
    (point,) = cli_json("run", "demo", "--prepare", status=1)["points"]
    assert point["status"] == "error" and "tiny" in point["reason"]
