"""What `--json` says of a comparison, a bisection and an explanation."""

from workbook.measure.comparison.measures import SCORE, TIME, VALUE
from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Figures, Measurement, Result
from workbook.triage.bisection import OUTCOME, Bisection
from workbook.triage.place.divergence import Divergence
from workbook.triage.telling.explanation import Explanation

SIZES = ("differing", "total", "max_abs", "max_rel", "max_ulp", "rounding", "outputs")


def of_compare(found: Measurement | None) -> Figures:
    """Every key is there, even if nothing was found."""
    if not isinstance(found, Comparison):
        unknown = dict.fromkeys(("ratio", "interval", "score", *SIZES, "tests", "results_agree"))
        return unknown | {"measures": {}, "benchmarks": {}}
    benchmarks = {
        name: {"verdict": one.verdict, **_figures(one, "value", "interval", "unit")}
        for name, one in found.benchmarks.items()
    }
    for name in found.without_baseline:
        benchmarks[name] = {"verdict": "skipped", **_figures(None, "value", "interval", "unit")}
    return {
        "measures": found.measures,
        "benchmarks": benchmarks,
        **_figures(found.results.get(TIME.name), "ratio", "interval"),
        **_figures(found.results.get(VALUE.name) or found.agreement, *SIZES),
        **_figures(found.results.get(SCORE.name), "score"),
        "tests": found.tests,
        "results_agree": found.results_agree,
    }


def of_bisect(found: Measurement | None) -> Figures:
    if not isinstance(found, Bisection):
        return dict.fromkeys(("measure", "score", *OUTCOME))
    score = _figures(found.ends.results.get(SCORE.name), "score")
    return {"measure": found.measure, **score, **_figures(found, *OUTCOME)}


def of_why(found: Measurement | None) -> Figures:
    if not isinstance(found, Explanation):
        unknown: Figures = {"culprits": [], "divergence": Divergence().record(), "advice": None}
        return of_compare(None) | unknown | {"causes": []}
    return of_compare(found.comparison) | _figures(
        found, "culprits", "causes", "divergence", "advice"
    )


def of_upgrade(found: Measurement | None) -> Figures:
    return found.record() if found else {"upgraded": [], "held": [], "advice": None, "score": None}


def _figures(result: Result | None, *keys: str) -> Figures:
    record = result.record() if result else {}
    return {key: record.get(key) for key in keys}
