import zipfile
from pathlib import Path

import workbook as wb
from tests.support import cli, investigation, run_points, write_files
from workbook.records import archive

CELL = """
import os, helper, workbook as wb
if device != os.environ["HAS"]:
    wb.skip("this machine lacks it")
print("loaded", helper.__file__)
one = wb.Workload(source="def case(): return 1").on(wb.Subject()).run()
wb.claim("runs", "It runs", wb.finding(one == 1, "See https://example.org/usr/page."))
"""


def test_finished_points_travel_in_one_file_with_no_path_of_their_machine(tmp_path):
    write_files({"secluded/site/helper.py": ""})
    params = "matrix: {device: [cpu, other]}"
    investigation(CELL, params=params, parameters="device = 'cpu'", name="work/demo")
    Path("work/demo.yaml").write_text(f"notebook: demo.ipynb\n{params}")
    site = tmp_path / "secluded/site"
    variables = {"PYTHONPATH": f"{site}:{Path(wb.__file__).parents[1]}"}
    variables["LD_LIBRARY_PATH"] = f"{site}/lib:{site}/lib64"
    run_points("--out", "../ours", env=variables | {"HAS": "cpu"}, cwd="work")
    run_points("--out", "../theirs", env=variables | {"HAS": "other"}, cwd="work")
    assert any("secluded" in path.read_text() for path in Path("theirs/demo").glob("other*.json"))

    Path("theirs/records.zip").write_text("someone's own")
    assert cli("report", "theirs", "--zip").returncode == 0
    assert Path("theirs/records.kept-1.zip").read_text() == "someone's own"
    zipfile.ZipFile("theirs/records.zip").extractall("sent")
    (notebook,) = Path("sent/demo").glob("*.ipynb")
    assert archive.intact(notebook.parent, notebook.stem)
    sent = "".join(path.read_text() for path in Path("sent/demo").iterdir())
    assert "secluded" not in sent and tmp_path.name not in sent
    assert "<folder>/lib:<folder>/lib64" in sent and "https://example.org/usr/page" in sent

    assert cli("report", "ours", "sent", "--out", "merged").returncode == 0
    claims = wb.load("ours", "sent")
    assert dict(zip(claims.device, claims.verdict, strict=True)) == {
        "cpu": "reproduced",
        "other": "reproduced",
    }


def test_a_run_with_no_finished_point_is_not_zipped():
    investigation("import workbook as wb; wb.skip('no device')")
    run_points()
    ran = cli("report", "outputs", "--zip")
    assert ran.returncode == 2 and "nothing to zip" in ran.stderr
    assert not Path("outputs/records.zip").exists()
