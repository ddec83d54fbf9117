"""The two promises: programs, notebooks and runs from a release keep working."""

import csv
import io
import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import workbook as wb
from tests.support import FIXTURES, ROOT, cli, cli_json

RELEASE = FIXTURES / "release-d26343c"


@pytest.mark.heavy
def test_a_program_written_against_the_release_runs(index):
    results = {"1": 1, "2": 1, "3": 2, "4": 2, "5": 1}
    index("tiny", {version: f"def f(): return {result}" for version, result in results.items()})
    ran = subprocess.run([sys.executable, RELEASE / "program.py"], capture_output=True, text=True)
    assert ran.stdout.endswith("The program ran to its end.\n"), ran.stderr


each_release = pytest.mark.parametrize(
    "release", [RELEASE, FIXTURES / "release-f29df6f"], ids=lambda path: path.name
)


@each_release
def test_runs_stored_by_the_release_report_whole(release):
    assert cli("report", release / "outputs", "--out", "out").returncode == 0
    tables = list(release.glob("outputs/*.csv"))
    assert len(tables) >= 3
    for stored in tables:
        before, now = (
            list(csv.DictReader(io.StringIO(path.read_text())))
            for path in (stored, Path("out", stored.name))
        )
        assert [{key: row[key] for key in before[0]} for row in now] == before
        assert before[0]["statement"] in Path("out", f"{stored.stem}.html").read_text()
        assert Path("out", f"{stored.stem}-repro.py").exists()


@each_release
def test_a_notebook_executed_by_the_release_opens_without_its_record(release):
    for notebook in release.glob("outputs/*/*.ipynb"):
        stored = json.loads(notebook.with_suffix(".json").read_text())["claims"]
        frame = wb.load(shutil.copy(notebook, "alone.ipynb"))
        assert list(frame["sentence"]) == [claim["sentence"] for claim in stored]
        assert list(frame["verdict"]) == [claim["verdict"] for claim in stored]


@pytest.mark.heavy
@each_release
def test_a_notebook_that_the_release_made_with_new_runs(release):
    for folder in ("notebooks", "params"):
        shutil.copytree(release / folder, folder)
    (point,) = cli_json("run", "starter")["points"]
    assert (point["status"], point["claims"][0]["id"]) == ("ok", "slower")


@pytest.mark.heavy
@pytest.mark.parametrize("name", ["tutorial", "mvn_construction", "class_center_sample"])
def test_a_notebook_that_the_release_copied_runs(name):
    shipped = subprocess.run(
        ["git", "archive", "d26343c", "notebooks"], cwd=ROOT, capture_output=True
    )
    if shipped.returncode:
        pytest.skip("this checkout lacks the release's commit")
    with tarfile.open(fileobj=io.BytesIO(shipped.stdout)) as archive:
        archive.extractall(filter="data")
    Path("copied.yaml").write_text(f"notebook: notebooks/{name}.ipynb")
    (point,) = cli_json("run", "copied.yaml")["points"]
    assert point["status"] == "ok" and point["claims"]
