"""Which package the evidence of a failing test points to."""

import pytest

from workbook.errors import Failure
from workbook.measure.comparison.survey import Survey
from workbook.measure.sides import Sides
from workbook.subjects.run import Place, Run, StepCost, Warned
from workbook.triage.candidates.suspects import Evidence

TEST = Place(0, "test_a.py::test_it")
PACKAGES = {"numpy": "numpy", "pandas": "pandas", "sklearn": "scikit-learn", "pluggy": "pluggy"}
RUNNER = ["/site-packages/pluggy/_callers.py", "/site-packages/_pytest/python.py", "/me/test_a.py"]


@pytest.mark.parametrize(
    ("exception", "message", "files", "warning", "named"),
    [
        ("AttributeError", "removed in NumPy 2.0", ["/site-packages/pandas/a.py"], "", ["numpy"]),
        ("TypeError", "scikit-learn wants tags", [], "", ["scikit-learn"]),
        ("ValueError", "no", ["/site-packages/sklearn/a.py", "pandas/_libs/a.pyx"], "", ["pandas"]),
        ("OSError", "cannot read /data/numpy/a.csv", [], "", []),
        ("AssertionError", "assert 'pandas' == 1", ["/site-packages/numpy/testing/a.py"], "", []),
        ("AttributeError", "no attribute 'append'", [], "Use pandas.concat instead.", ["pandas"]),
    ],
)
def test_the_likeliest_package(exception, message, files, warning, named):
    frames = tuple((file, 1, "f") for file in RUNNER + files)
    failure = Failure("raised", exception=exception, message=message, frames=frames)
    steps, warned = (
        {TEST: StepCost("other")},
        Warned(TEST, "FutureWarning", warning, RUNNER[-1], []),
    )
    runs = Sides(Run(steps, warnings=[warned]), Run(steps, failures={TEST: failure}))
    assert Evidence(PACKAGES).of_tests(Survey(runs, steady=[TEST])) == named
