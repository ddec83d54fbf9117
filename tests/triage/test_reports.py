"""The code and the releases in a report's text."""

from pathlib import Path

import pytest

from tests.support import FIXTURES, cli
from workbook.triage.intake.lists.projects import Needs
from workbook.triage.intake.reports import ends, reading
from workbook.triage.intake.sides.pairing import Shared

RELEASES = ["1.9.0", "2.0.0", "2.0.3", "2.1.0", "2.1.4", "2.2.0", "2.3.0"]
CODE = "import tiny\nprint(tiny.f())"
BLOCK = f"```python\n{CODE}\n```\n"


@pytest.mark.parametrize(
    ("prose", "good", "bad"),
    [
        ("It was 1 in tiny 2.0.3, and is 2 in tiny 2.1.0.", "2.0.3", "2.1.0"),
        ("This is wrong since 2.1.", "2.0.3", "2.1.0"),
        ("Slow since 2.1\n```\ntiny : 2.1.4\nnumpy : 1.26.4\n```", "2.0.3", "2.1.4"),
        ("2.0 was fine.\n```\npython : 3.9.1\ntiny   : 2.2.0\n```", "2.0.3", "2.2.0"),
        ("**tiny** `2.2.0` fails, but **tiny** v1.9.0 works.", "1.9.0", "2.2.0"),
        ("After upgrading from 2.0.0 to 2.2.0 it takes 2.1 s, not 1.9 s.", "2.0.0", "2.2.0"),
        ("Works on 1.9.0 and 2.0.0; doesn't work on 2.1.4 or 2.2.0.", "2.0.0", "2.1.4"),
        ("tiny version: 2.2.0\n\nDowngrading to 2.1.4 helps.", "2.1.4", "2.2.0"),
        ("2.1.0 crashes, unlike 2.0.0. It is fixed in 2.3.0.", "2.0.0", "2.1.0"),
        ("With Python 2.0.0 and tiny 2.1.0 -> 2.2.0 it differs.", "2.1.0", "2.2.0"),
        ("This does not happen with tiny<2.2.", "2.1.4", "2.2.0"),
        ("| tiny | time |\n|---|---|\n| 2.0.3 | 1 s |\n| 2.1.0 | 9 s |", "2.0.3", "2.1.0"),
        ("2.0.3 gives both, and 2.1.0 one. A plain select is fine on 2.1.0.", "2.0.3", "2.1.0"),
        ("A wrong 2.0 comes out with k=1.9 on 2.2.0, a step back from 2.1.4.", "2.1.4", "2.2.0"),
        ("It fails on 2.1.4, and it fails on 2.2.0.", None, "2.1.4"),
        ("I tried 1.9.0, 2.0.3 and 2.2.0.", None, None),
        ("It fails on tiny 2.2.0.", None, "2.2.0"),
    ],
)
def test_releases_as_people_write_them(index, prose, good, bad):
    index("tiny", dict.fromkeys(RELEASES, ""))
    found = ends.of(reading.read(f"{BLOCK}\n{prose}"))
    assert [end and str(end) for end in (found.good, found.bad)] == [good, bad]


@pytest.mark.parametrize(
    ("module", "prose", "package"),
    [
        ("cv2", "We upgraded opencv-python-headless from 1.0 to 2.0.", "opencv-python-headless"),
        ("cv2", "It works on cv2 1.0.\n\nopencv_contrib_python==2.0", "opencv-contrib-python"),
        ("cv2", "We upgraded cv2 from 1.0 to 2.0.", "opencv-python"),
        ("tensorflow", "It works on tensorflow 1.0.\n\ntensorflow-cpu==2.0", "tensorflow-cpu"),
    ],
)
def test_of_the_packages_that_have_a_module_the_one_that_is_named_counts(
    index, module, prose, package
):
    index(package, dict.fromkeys(["1.0", "2.0"], ""))
    for wheel in Path("index", package).glob("*.whl"):
        wheel.rename(wheel.with_name(wheel.name.replace(package, package.replace("-", "_"))))
    report = reading.read(f"```python\nimport {module}\n```\n{prose}")
    found = ends.of(report)
    assert (found.package, str(found.good), str(found.bad)) == (package, "1.0", "2.0")
    assert list(report.pins) == [package]


def test_an_import_adds_no_second_package_of_a_module():
    imported, headless = Shared(requirements=["opencv-python"]), ["opencv-python-headless==4"]
    assert (
        imported.beside(headless) == imported.with_needs(Needs(headless)).requirements == headless
    )


def test_the_suspect_may_be_a_package_that_the_code_does_not_import(index):
    index("tiny", {"1.0": ""}, requires={"1.0": ["six"]})
    index("six", dict.fromkeys(["1.15.0", "1.16.0"], ""))
    report = reading.read(f"{BLOCK}It fails with six 1.16.0, and not with six 1.15.0.\ntiny==1.0")
    found = ends.of(report)
    assert (found.package, str(found.good), str(found.bad)) == ("six", "1.15.0", "1.16.0")
    assert ends.companions(report, found) == ["tiny==1.0"]


@pytest.mark.parametrize(
    "text",
    [
        BLOCK,
        BLOCK.replace("python", "py3"),
        BLOCK.replace("\n```\n", "```\nThanks"),
        "".join(f"> {line}\n" for line in BLOCK.splitlines()),
        BLOCK.replace(" ", "\u00a0"),
        f"<!-- Paste it like this:\n```python\nimport this\n```\n-->\n{BLOCK}",
        "Run this:\n\n    import tiny\n    print(tiny.f())\n\nand look.",
        f"{BLOCK}I get:\n```python\nMatrix([1, 2])\n```\n",
        f"{BLOCK}```\n2*sqrt(x) + 1\n```\n",
        f"{BLOCK}```python\nTraceback (most recent call last):\n    x = f(\nKeyError: 1\n```\n",
    ],
)
def test_code_is_told_from_output_however_it_was_pasted(text):
    found = reading.read(text)
    assert (found.code, found.faults) == (CODE, [])


def test_output_that_parses_is_not_run_and_is_named():
    found = reading.read((FIXTURES / "causes/sympy-gaussian-integral/report.md").read_text())
    assert found.code.endswith("total.doit()") and len(found.output) == 2


@pytest.mark.parametrize("block", ["label = “total”\nprint(label)", "x = f()\n  print(x)"])
def test_a_block_of_code_that_does_not_parse_stops_the_run(block):
    Path("report.md").write_text(f"{BLOCK}and then\n```python\n{block}\n```\n")
    result = cli("why", "report.md", "--yes", "--good", "tiny==1", "--bad", "tiny==2")
    assert result.returncode == 2
    assert f"report.md, line {7 if '“' in block else 8}: this is not Python" in result.stderr
