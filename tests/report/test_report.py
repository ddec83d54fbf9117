import csv
import getpass
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

import workbook as wb
from tests.support import CLAIM, FIXTURES, cli, downloads, investigation, run_points
from workbook.records import archive, ipynb, privacy
from workbook.report.publish import write_reports

FORMAT_1 = FIXTURES / "format-1"


def test_a_format_1_run_opens_whole():
    assert cli("report", FORMAT_1, "--out", "out").returncode == 0
    claims = wb.load(FORMAT_1)
    assert claims.groupby(["n", "status"]).verdict.agg(list).to_dict() == {
        (0, "skipped"): ["skipped"] * 3,
        (1, "ok"): ["not_reproduced"] * 3,
        (9, "ok"): ["reproduced"] * 3,
        (13, "error"): ["reproduced"],
    }
    samples = wb.load(FORMAT_1, samples=True).query("n == 9 and claim == 'slower'")
    assert samples.pair.nunique() == 5 and (samples.wall > 0).all()
    page = Path("out/sample.html").read_text()
    for words in (
        "reproduced on n 9 and 13",
        "SIGSEGV",
        "nothing to repeat",
        "Repeat it less",
        "image/png",
    ):
        assert words in page
    for notebook in FORMAT_1.glob("sample/*.ipynb"):  # each is a complete record by itself
        stored = json.loads(notebook.with_suffix(".json").read_text())
        assert archive.read_notebook(notebook).record["claims"] == stored["claims"]


@pytest.mark.parametrize("pattern", ["9-*.json", "9-*.ipynb", "plan.json"])
def test_a_newer_format_is_refused(pattern):
    shutil.copytree(FORMAT_1, "run")
    (path,) = Path("run/sample").glob(pattern)
    path.write_text(re.sub(r'"format": ?1', '"format": 2', path.read_text()))
    result = cli("report", path if path.suffix == ".ipynb" else "run")
    assert result.returncode == 2 and "Upgrade workbook" in result.stderr


def variation(folder, points, **settings):
    """A run of many points, or on another machine, made from the fixture's notebook."""
    notebook = ipynb.read(next(FORMAT_1.glob("sample/9-*.ipynb")))
    facts = notebook["metadata"]["workbook"]
    facts["machine"] = facts["machine"] | {"id": "other", "processor": "Another processor"}
    for n in points:
        facts["parameters"] = {"n": n, **settings}
        archive.save(Path(folder, "sample"), f"p{n}", notebook)
    archive.save_plan(
        Path(folder, "sample"),
        {"points": [{"id": f"p{n}", "parameters": {"n": n, **settings}} for n in points]},
    )


def test_a_colleagues_run_fills_in_skipped_points():
    variation("theirs", [0, 9])
    assert cli("report", FORMAT_1, "theirs", "--out", "both").returncode == 0
    merged = wb.load(FORMAT_1, "theirs").query("claim == 'slower'")
    assert merged.n.tolist() == [0, 1, 9, 9, 13] and "skipped" not in set(merged.status)
    assert re.search(r"Machine [AB]: Another processor", Path("both/sample.md").read_text())


def test_another_machines_run_fills_in_a_place_even_with_other_settings():
    variation("theirs", [0, 1], steps=5)
    Path("theirs/sample/p1.json").unlink()  # their plan has it, but they sent only the other
    Path("theirs/sample/p1.ipynb").unlink()
    ((matrix, _),) = write_reports([FORMAT_1, Path("theirs")], Path("both")).values()
    statuses = {row.at["n"]: row.status for row in matrix.rows}
    assert statuses == {"0": "ok", "1": "ok", "9": "ok", "13": "error"} and len(matrix.rows) == 4
    assert not matrix.not_run and matrix.axes == ["n", "machine"]
    assert "The settings on n 0 were steps 5." in Path("both/sample.md").read_text()


@pytest.mark.parametrize(("theirs", "label"), [([0], "n 9"), ([0, 9], "n 9, machine A")])
def test_a_point_is_named_by_its_machine_only_where_another_has_its_place(theirs, label):
    variation("theirs", theirs)
    ((matrix, _),) = write_reports([FORMAT_1, Path("theirs")], Path("both")).values()
    assert label in [row.label for row in matrix.rows]
    assert re.search(r"Machine A: .* last point ran on 20\d\d-", Path("both/sample.md").read_text())


def test_the_first_screen_gives_no_reason_that_speaks_of_another_machine():
    variation("theirs", [20])
    plan = archive.read_plan(Path("theirs/sample"))
    plan["points"][0]["reported"] = True
    archive.save_plan(Path("theirs/sample"), plan)
    write_reports([FORMAT_1, Path("theirs")], Path("both"))
    first_screen, _, rest = Path("both/sample.md").read_text().partition("<details>")
    assert "Skipped on n 0." in first_screen and "<summary>What was skipped" in rest


def test_a_note_does_not_hide_the_measurement_behind_the_advice():
    investigation(
        CLAIM,
        "wb.note('workaround', 'A remark on the side.')",
        "wb.claim('helps', 'The patch helps', wb.finding(True, 'It takes half.'), role='remedy')",
    )
    run_points()
    page = Path("outputs/demo.md").read_text()
    remedy = page.partition("<summary>The remedy")[2].partition("</details>")[0]
    assert "A remark on the side." in remedy and "It takes half." in remedy


def test_a_page_shows_no_temporary_folder_and_folds_a_long_table_of_sentences():
    investigation(
        CLAIM,
        "import tempfile\nwith tempfile.TemporaryDirectory() as folder: print(folder + '/lib.so')",
        "wb.note('questions', {f'Question {i}?': 'A long answer. ' * 4 for i in range(30)})",
    )
    run_points()
    page, notebook = (
        Path("outputs/demo.html").read_text(),
        downloads("outputs/demo.html")["demo.ipynb"],
    )
    assert "&lt;folder&gt;/lib.so" in page and b"<folder>/lib.so" in notebook
    assert "<details><summary>A table of 30 rows</summary>" in page


def test_a_file_to_download_is_that_of_the_revision_that_ran_last():
    for text, n in (("broken", 2), ("mended", 1)):
        investigation(CLAIM, f"wb.attach('fix.patch', {text!r})", params=f"matrix: {{n: [{n}]}}")
        assert cli("run", "demo.yaml", "--out", text).returncode == 0
    ((matrix, _),) = write_reports([Path("broken"), Path("mended")], Path("both")).values()
    assert matrix.lead.at["n"] == "2" and matrix.attachments == {"fix.patch": "mended"}


@pytest.mark.heavy
def test_a_thousand_points_stay_within_the_size_limits():
    variation("many", range(1000))
    write_reports([Path("many")], Path("many"))
    assert Path("many/sample.html").stat().st_size < 5e6
    assert len(Path("many/sample.md").read_text()) < 65_536


def test_a_comment_fits_whatever_the_notes_hold():
    investigation(
        CLAIM, "for i in range(40): wb.note('cause', '```\\n' + 'é\\n' * 100 * i + '```')"
    )
    run_points()
    text = Path("outputs/demo.md").read_text()
    assert len(text.encode()) < 65_536 and text.count("```") % 2 == 0
    assert "Left out for length" in text and "workbook run demo" in text


@pytest.mark.heavy
def test_users_text_stays_text():
    values = [
        "<script>alert(1)</script>",
        "=1+1",
        "../../../out",
        "a|b `c` @someone $x^$",
        "'; touch ran; '",
    ]
    cell = """
        import workbook as wb
        from IPython.display import HTML
        wb.claim("echo", text, wb.finding(True, text, value=len(text), unit=text))
        HTML('<script>alert(2)</script><img src="//example.invalid/x.png"><b onclick="x()">bold</b>')
    """
    investigation(cell, params=f"matrix: {{text: {json.dumps(values)}}}", parameters="text = ''")
    points = run_points()
    assert {Path(point["notebook"]).parent for point in points} == {Path("outputs/demo").absolute()}
    for page in Path("outputs").glob("*.html"):
        assert not re.search(r"<script|<img src=\"//|<b onclick", page.read_text())
    comment = Path("outputs/demo.md").read_text()
    assert r"\<script\>" in comment and r"a\|b \`c\`" in comment and "@someone" not in comment
    with open("outputs/demo.csv") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [values[0], "'=1+1", *values[2:]]


def test_nothing_shared_holds_a_path_name_address_or_secret():
    private = {
        "LOGNAME": "quillon",
        "SERVICE_TOKEN": "s3cr3t-value",
        "PIP_EXTRA_INDEX_URL": "https://me:pw@mirror.example.invalid/all",
    }
    cell = """
        import os, pathlib, platform, sys
        names = "LOGNAME", "SERVICE_TOKEN", "PIP_EXTRA_INDEX_URL"
        text = f"{[os.environ[name] for name in names]} {pathlib.Path.home()}/x {sys.prefix} {os.getcwd()}"
        print(text, platform.node())
        source = "def case(text): raise ValueError(text)"
        wb.Workload(source=source).on(wb.Subject(env={"API_KEY": os.environ["LOGNAME"] * 2}), text=text).run()
    """
    investigation(CLAIM, cell)
    assert cli("run", "demo", env=private).returncode == 1
    banned = ["quillon", "s3cr3t-value", "example.invalid", "me:pw", f"{Path.home()}/", os.getcwd()]
    banned += [
        name for name in [platform.node()] if name not in privacy.COMMON_NAMES and len(name) > 8
    ]
    for path in filter(Path.is_file, Path("outputs").rglob("*")):
        assert not [word for word in banned if word in path.read_text()], path


def test_a_user_whose_name_is_a_common_word_keeps_a_readable_record(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "max")
    assert privacy.scrub({"text": "by max", "id": "max"}) == {"text": "by <user>", "id": "max"}
    assert privacy.scrub("max(a, b)", public="max(a, b)") == "max(a, b)"


def test_a_users_name_is_left_in_the_code_of_a_reproduction(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "max")
    output = {"metadata": {"workbook": {"kind": "reproduction", "source": "x.max()"}}}
    notebook = {"metadata": {}, "cells": [{"source": "", "outputs": [output]}]}
    assert privacy.scrub_notebook(notebook) == notebook


def test_a_name_inside_a_path_is_scrubbed_and_a_keyring_setting_is_no_secret(monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "quillon")
    monkeypatch.setenv("PIP_KEYRING_PROVIDER", "import")
    notebook = {
        "metadata": {},
        "cells": [{"source": "import os; python = '/scratch/quillon/python'"}],
    }
    assert privacy.scrub_notebook(notebook)["cells"] == [
        {"source": "import os; python = '/scratch/<user>/python'"}
    ]


@pytest.mark.heavy
def test_the_standalone_script_runs_without_workbook():
    script = FIXTURES / "reports/pandas-groupby-sum-inf/repro.py"
    sides = ["--good", "pandas==1.2.5", "--bad", "pandas==1.3.0"]
    assert cli("compare", script, *sides, "--measure", "value").returncode == 0
    python = wb.Subject(python="3.9").environment.python.resolve()
    command = [find_uv_bin(), "run", "--quiet", "outputs/compare-repro-repro.py"]
    variables = os.environ | {"PATH": f"{python.parent}:/usr/bin:/bin"}
    shown = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert "pandas 1.2.5: array([inf,  4.])" in shown.stdout, shown.stderr
    assert "pandas 1.3.0: array([nan,  4.])" in shown.stdout
