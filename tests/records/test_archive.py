import json
import shutil
from pathlib import Path

import pytest

import workbook as wb
from tests.support import CLAIM, FIXTURES, ROOT, cli, investigation, run_points
from workbook.records import archive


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
