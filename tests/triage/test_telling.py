"""How an answer is told: in the terminal, the JSON, the page and the comment."""

import html
import json
import re
import subprocess
from pathlib import Path

import nbformat
import pytest

import workbook as wb
from tests.served import served as served
from tests.support import WORKBOOK, cli, write_files
from workbook.report import comment

NOTES = "https://example.org/tinyparse/changes"
LONG_WARNING = "parse() will refuse words. " + "That is a long story. " * 30 + "Use lenient()"
PARSE = {
    "1": f"import warnings\ndef parse(x): warnings.warn({LONG_WARNING!r}, FutureWarning, 2)",
    "2": "def parse(x):\n    raise ValueError(f'no version: {x!r}')",
}
PROJECT = {
    "pyproject.toml": '[build-system]\nrequires = ["flit_core"]\n'
    'build-backend = "flit_core.buildapi"\n'
    '[project]\nname = "shop"\nversion = "1"\ndescription = ""',
    "src/shop.py": "import tinyparse\ndef newest(name):\n    return tinyparse.parse(name)",
    "tests/test_a.py": "import shop, tinycalc\n"
    "def test_newest(): shop.newest('nightly')\n"
    "def test_again(): shop.newest('nightly')\n"
    "def test_latest(): shop.newest('latest')\n"
    "def test_small(): tinycalc.evaluate()\n"
    "def test_plain(): pass",
}
QUICK = ("--measure", "error", "--budget", "1")


def in_one_log(*arguments):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.run([*WORKBOOK, *arguments], text=True, check=True, **streams).stdout


@pytest.mark.heavy
def test_two_causes_of_a_suite_stay_apart_and_help_with_the_fix(served, monkeypatch):
    monkeypatch.setenv("UV_INDEX", served.address)
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    for version, source in PARSE.items():
        link = f"Project-URL: Release Notes, {NOTES}\n"
        served.publish("tinyparse", version, "2024-01-01", source, metadata=link)
    for version, body in enumerate(["pass", "1 / 0", "pass"], 1):
        served.publish("tinycalc", str(version), "2024-01-01", f"def evaluate(): {body}")
    write_files(PROJECT)
    sides = [
        f"--{side}={name}=={version}"
        for side, version in (("good", 1), ("bad", 2))
        for name in ("tinyparse", "tinycalc")
    ]
    ran = cli("why", *sides, *QUICK, "--json", "--", "pytest", "tests")
    answer = json.loads(ran.stdout)
    found = {
        one["package"]: ([test.partition("::test_")[2] for test in one["tests"]], one["notes"])
        for one in answer["culprits"]
    }
    assert found == {
        "tinyparse": (["newest", "again", "latest"], NOTES),
        "tinycalc": (["small"], None),
    }, ran.stderr

    page = Path(answer["report"]).read_text()
    posted = Path(answer["files"]["comment"]).read_text()
    first_screen = re.sub("</?code>", "`", page.partition("<h1>")[2].partition("<details>")[0])
    for told in (ran.stderr, posted, html.unescape(first_screen)):
        _, of_parse, rest = re.split(
            r"tinyparse 2 makes tests fail|tinycalc 2 makes a test fail", told
        )
        of_calc, advice = rest.split("What to do")
        assert "line 3 (`return tinyparse.parse(name)`) of `src/shop.py`" in of_parse
        assert "`parse`, in `tinyparse.py`" in of_parse and LONG_WARNING in of_parse
        assert "test_latest" in of_parse and "tinycalc" not in of_parse
        assert "test_small" in of_calc and "`evaluate`" in of_calc and "tinyparse" not in of_calc
        assert "pip install tinycalc==3 tinyparse==1" in advice and NOTES in advice
    assert posted.startswith("### This project's tests fail") and "uv run" not in posted
    assert f'<a href="{NOTES}">' in page and "/_pytest/" not in page
    assert html.unescape(re.search(r'(?s)<pre class="comment">(.*?)</pre>', page)[1]) == posted


@pytest.mark.parametrize(
    "command", ["why --good tiny==1 --bad tiny==3 --no-shrink", "bisect tiny --good 1 --bad 3"]
)
def test_one_log_gets_each_finding_once_and_standard_output_alone_gets_all(index, command):
    index("tiny", {"1": PARSE["1"], "2": PARSE["2"], "3": PARSE["2"]})
    write_files({"repro.py": "import tiny\ntiny.parse('x')"})
    name, *words = command.split()
    log, alone = in_one_log(name, "repro.py", *words, *QUICK), cli(name, "repro.py", *words, *QUICK)
    for finding in ("raised ValueError", "first bad release is tiny 2", "`parse`", LONG_WARNING):
        assert (log.count(finding), alone.stdout.count(finding)) == (1, 1), log + alone.stdout
    assert "first bad release is tiny 2" in alone.stderr
    assert log.count("Measured with the real software.") == 1  # and on no processor


@pytest.mark.heavy
def test_a_notebook_gets_its_cell_its_own_module_and_the_whole_warning(index):
    index("tinyparse", PARSE, metadata=f"Project-URL: Changelog, {NOTES}\n")
    write_files({"shop.py": PROJECT["src/shop.py"]})
    cells = map(nbformat.v4.new_code_cell, ["import shop", "x = 1\nshop.newest('x')"])
    nbformat.write(nbformat.v4.new_notebook(cells=list(cells)), "job.ipynb")
    options = {"measure": "error", "budget": 1, "shrink": False}
    found = wb.why(wb.read_script("job.ipynb"), "tinyparse==1", "tinyparse==2", **options)
    place = found.divergence
    assert (place.cell, place.line, place.function) == (2, 2, "parse")
    assert place.own_line == ("shop.py", 3, "return tinyparse.parse(name)")
    assert [warned.message for warned in place.announcements] == [LONG_WARNING]
    assert LONG_WARNING in found.brief().where and LONG_WARNING in found.comment
    assert NOTES in found.comment and list(found.brief().links.values()) == [NOTES]


def test_a_comment_blames_no_release_that_is_not_shown_to_be_the_first_and_calls_nothing_clean(
    index,
):
    index("tiny", {"1": PARSE["1"], "2": "import no_such_module", "3": PARSE["2"]})
    script = wb.Workload(source="import tiny\ntiny.parse('x')")
    found = wb.why(script, "tiny==1", "tiny==3", measure="error", budget=1)
    assert found.releases["tiny"].range == ["2", "3"]
    assert found.comment.startswith("### tiny (1 to 3) makes this fail\n")
    assert "**Expected** (tiny 1): it runs without error." in found.comment


def test_a_script_that_is_too_long_for_a_comment_is_left_to_be_attached(index):
    index("tiny", PARSE)
    script = wb.Workload(source=f"import tiny\ndata = {'x ' * 35_000!r}\ntiny.parse('x')")
    found = wb.why(script, "tiny==1", "tiny==2", measure="error", budget=1, shrink=False)
    assert len(found.comment) < 5000 and "attached as `repro.py`" in found.comment


def test_the_longest_parts_of_a_comment_give_way_whole():
    parts = ["title", "a" * 50_000, "b" * 40_000, "end"]
    assert comment.fitted(parts).split("\n\n") == ["title", comment.LEFT_OUT, parts[2], "end\n"]
