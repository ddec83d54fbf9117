"""Public reports with known answers, on the real packages."""

import json
from pathlib import Path

import pytest

from benchmarks import causes
from tests.support import FIXTURES, cli_json

pytestmark = pytest.mark.heavy
# `make bench BENCH=reports` runs them all, with those that turn on the processor or a narrow margin.
REPORTS = [
    "pandas-to-dict-records",
    "pandas-groupby-sum-inf",
    "numpy-flat-assign-leak",
    "numexpr-exponent-literal",
    "scipy-nnls-small",
    "sklearn-tree-low-cardinality",
]
# `make bench BENCH=causes` runs them all.
CAUSES = [
    "matplotlib-date-plot",
    "skimage-rescale-edges",
    "sympy-gaussian-integral",
    "zarr-numcodecs-import",
]


@pytest.mark.parametrize("name", REPORTS)
def test_compare_needs_no_flag_but_the_two_releases(name):
    folder = FIXTURES / "reports" / name
    case = json.loads((folder / "case.json").read_text())
    good, bad = (f"{case['package']}=={case[side]}" for side in ("good", "bad"))
    answer = cli_json(
        "compare", folder / "repro.py", "--good", good, "--bad", bad, "--measure", case["measure"]
    )
    assert answer["verdict"] == "reproduced"
    report = Path("outputs/compare-repro.md").read_text()
    if case["measure"] == "time":
        assert answer["interval"][0] < answer["ratio"] < answer["interval"][1]
        assert "adds the most" in report and "Both sides return the same result" in report
    else:
        assert answer["ratio"] is None and answer["interval"] is None


@pytest.mark.parametrize(
    ("name", "good", "bad", "first_bad"),
    [
        ("numpy-flat-assign-leak", "2.3.0", "2.4.0", "2.4.0"),
        ("numexpr-exponent-literal", "2.8.4", "2.8.6", "2.8.6"),
    ],
)
def test_bisect_finds_the_known_releases(name, good, bad, first_bad):
    folder = FIXTURES / "reports" / name
    case = json.loads((folder / "case.json").read_text())
    ends = ["--good", good, "--bad", bad, "--find-fix", "--measure", case["measure"]]
    answer = cli_json("bisect", folder / "repro.py", case["package"], *ends)
    assert (answer["first_bad"], answer["first_fixed"]) == (first_bad, case["fixed"])


@pytest.mark.parametrize("name", CAUSES)
def test_why_names_the_one_culprit_and_its_release_and_advises_the_right_one(name):
    assert causes.scored(FIXTURES / "causes" / name)["wrong"] == "none"
