import os
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

import workbook as wb
from tests.support import cli, downloads, investigation, publish_wheels, run_points
from workbook.notebook import figures, markup

CELL = """
    import workbook as wb
    wb.claim("big", "n is over one", wb.finding(n > 1, f"n is {n}.", value=n))
    wb.claim("cure", "Halving helps", wb.finding(True, "It does."), role="remedy", depends_on=[])
    wb.summary(wrong=f"n reaches {n}.", where="In `f()`.", do="Halve it.")
    wb.attach("halve.patch", "+n /= 2\\n")
    wb.note("cause", "</details> @someone `@kept <b>`")
"""
PARAMS = """
    issue: https://example.invalid/issues/7
    reported: {n: 2}
    controls: {n: 1}
    labels: {n: {2: release two, 9: release nine}}
    matrix: {n: [1, 2, 9]}
"""


@pytest.mark.heavy
def test_every_form_opens_with_the_reported_points_four_lines():
    investigation(CELL, params=PARAMS, parameters="n = 9")
    printed = cli("run", "demo").stdout
    comment, page = (Path(f"outputs/demo.{end}").read_text() for end in ("md", "html"))
    opening = comment.split("<details>")[0]
    for text in (printed, opening, page):
        assert "n reaches 2." in text and "Halve it." in text and "are for release two." in text
    assert "https://example.invalid/issues/7" in opening and len(opening.splitlines()) < 20
    assert "reproduced at both points; not reproduced in the control" in printed
    assert "`cure`: works." in comment and "| same | ✓ works | same |" in comment
    assert comment.count("</details>") - comment.count("<details>") == comment.count(r"\</details>")
    assert "@someone" not in comment and "`@kept <b>`" in comment
    offered = downloads("outputs/demo.html")
    assert offered["halve.patch"] == b"+n /= 2\n" and {"demo.csv", "demo.ipynb"} < offered.keys()


def test_a_report_says_when_the_reported_point_did_not_run():
    investigation(CELL, params=PARAMS)
    assert (
        "The reported set-up (release two) did not run"
        in cli("run", "demo", "--only", "n=9").stdout
    )


@pytest.mark.heavy
def test_the_downloaded_script_runs_in_an_empty_folder(tmp_path):
    publish_wheels("dist", "tiny", {"1": "def f(x): return x", "2": "def f(x): return -x"})
    Path("helper.py").write_text("def read(): return int(open('data.txt').read())\n")
    Path("data.txt").write_text("7")
    Path("huge.bin").write_bytes(b"1" * 2_000_000)
    Path("repro.py").write_text(
        "import helper, tiny\nopen('huge.bin').close()\nprint(tiny.f(helper.read()))\n"
    )
    good, bad = sorted(Path("dist/tiny").glob("*.whl"))
    python = f"{sys.version_info[0]}.{sys.version_info[1]}"
    ran = cli(
        "compare",
        "repro.py",
        "--good",
        good,
        "--bad",
        bad,
        "--measure",
        "value",
        "--attach",
        "data.txt",
        "--python",
        python,
    )
    assert ran.returncode == 0, ran.stderr
    script = downloads("outputs/compare-repro.html")["compare-repro-repro.py"].decode()
    assert script.index("tiny.f(") < 300 and "It needs the file huge.bin" in script
    Path("empty").mkdir()
    Path("empty/script.py").write_text(script)
    Path("empty/huge.bin").touch()
    variables = os.environ | {"PATH": f"{Path(sys.executable).resolve().parent}:{os.defpath}"}
    command = [find_uv_bin(), "run", "--quiet", "script.py"]
    shown = subprocess.run(command, cwd="empty", env=variables, capture_output=True, text=True)
    assert "tiny 1: 7\n" in shown.stdout and "tiny 2: -7\n" in shown.stdout, shown.stderr


def test_a_script_says_what_was_scrubbed_from_its_code():
    cell = """
        import workbook as wb
        work = wb.Workload(source="def case(): return 'https://me:pw@example.invalid/x'")
        wb.reproduction(work.on(wb.Subject()), measure="value")
    """
    investigation(cell)
    run_points()
    script = Path("outputs/demo-repro.py").read_text()
    assert "replaced by <address>: put it back" in script and "me:pw" not in script


@pytest.mark.heavy
def test_a_page_quotes_what_its_script_gives_and_no_other_measurement():
    cell = """
        import os, tempfile
        import workbook as wb
        work = wb.Workload(source="def case(n, add): return [n + add, 0, 2 * n + add]")
        subject = wb.Subject(env={"LIBRARY": os.path.join(tempfile.mkdtemp(), "built.so")})
        def sides(n):
            return [work.on(subject, n=n, add=add).named(f"plus {add}") for add in (0, 1)]
        wb.claim("differs", "They differ", wb.compare_values(*sides(700), repeats=2))
        wb.note("cause", wb.compare_values(*sides(30), repeats=2))
        wb.reproduction(*sides(30), measure="value")
        wb.note("rerun", "Get the data first.")
    """
    investigation(cell)
    run_points()
    page = Path("outputs/demo.md").read_text()
    again = page.partition("Run it again")[2].partition("</details>")[0]
    assert "| 30 | 31 |" in again and "| 60 | 61 |" in again and "70" not in again
    assert "Get the data first." in again and "LIBRARY=\\<folder\\>/built.so" in page


def test_a_script_that_measures_memory_runs():
    cell = """
        import workbook as wb
        work = wb.Workload(source="def case(): pass")
        wb.reproduction(work.on(wb.Subject()), measure="memory")
    """
    investigation(cell)
    run_points()
    variables = os.environ | {"PATH": f"{Path(sys.executable).resolve().parent}:{os.defpath}"}
    command = [find_uv_bin(), "run", "--quiet", "outputs/demo-repro.py"]
    shown = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert "peak memory" in shown.stdout and "exit status 0" in shown.stdout, shown.stderr


def test_a_figure_keeps_every_label_in_view_and_legible_on_a_phone():
    from matplotlib.text import Text

    figure, (top, bottom) = wb.figure("A long title " * 6, "A long label " * 4, "y", columns=2)
    top.barh(["a function", "b"], [1, 2], label="a side with a very long name " * 2)
    bottom.semilogy([1e-8, 1], label="two")
    figures.legend_below(figure)
    figures.png(figure)
    pixels_in_a_point = 366 / figure.get_figwidth() / 72
    assert min(text.get_fontsize() for text in figure.findobj(Text)) * pixels_in_a_point >= 11
    box = figure.get_tightbbox()
    assert box.x0 >= 0 and box.x1 <= figure.get_figwidth()
    assert top.get_position().y0 > bottom.get_position().y1


def test_good_news_does_not_look_like_a_fault():
    looks = [markup.look("reproduced", role) for role in ("symptom", "cause", "remedy", "check")]
    assert [one.word for one in looks] == ["reproduced", "confirmed", "works", "passes"]
    assert all(one.sign != looks[0].sign and one.colour != looks[0].colour for one in looks[1:])


def test_a_patch_makes_a_diff_that_git_applies():
    Path("f.c").write_text("a\nb\nc\nb2\n")
    patch = wb.Patch("f.c", Path("f.c").read_text()).replace(r"^b$", "new")
    subprocess.run(["git", "apply"], input=patch.diff, text=True, check=True)
    assert Path("f.c").read_text() == patch.text == "a\nnew\nc\nb2\n"
    with pytest.raises(wb.WorkbookError, match="matches 2 places"):
        wb.Patch("f.c", patch.original).replace("^b", "")


@pytest.mark.parametrize("text", ["a\r\nb\r\nc\r\n", "a\nb", "a\nb\nc", "\f\na\fa\nb\nc\r\n"])
def test_a_patch_applies_whatever_ends_the_files_lines(text):
    Path("f.c").write_bytes(text.encode())
    patch = wb.Patch("f.c", text).replace(r"^b$", "new")
    subprocess.run(["git", "apply"], input=patch.diff.encode(), check=True)
    assert Path("f.c").read_bytes().decode() == patch.text == text.replace("b", "new")


def test_a_file_comes_out_of_a_releases_source():
    assert '__version__ = "1.16.0"' in wb.source_file("six==1.16.0", "six.py")
    with pytest.raises(wb.WorkbookError, match=r"has no seven\.py"):
        wb.source_file("six==1.16.0", "seven.py")


@pytest.mark.heavy
def test_a_reported_figure_is_held_against_the_point_that_names_it():
    cell = CELL.replace("value=n))", "value=n), reported=8 if n == 9 else None)")
    investigation(cell, params=PARAMS)
    cli("run", "demo")
    assert "| n is over one | 8 | 9 | On release nine." in Path("outputs/demo.md").read_text()


def test_a_summary_cannot_hide_that_its_remedy_is_unsettled():
    investigation(CELL.replace('True, "It does."', 'None, "It may."'))
    assert "How sure: Not settled: “Halving helps”." in cli("run", "demo").stdout


def test_the_index_shows_code_as_code_and_other_text_as_text():
    investigation('import workbook as wb\nwb.summary(wrong="`f()` prints <b>*n*</b>.")')
    cli("run", "demo")
    expected = "<code>f()</code> prints &lt;b&gt;*n*&lt;/b&gt;."
    assert expected in Path("outputs/index.html").read_text()
