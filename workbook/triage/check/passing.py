"""What "the whole command passes on this lock" needs. Here no test is ever set aside."""

from workbook.measure.comparison import suite_wording
from workbook.measure.comparison.result import Comparison
from workbook.measure.runs import by_side
from workbook.measure.sides import Sides
from workbook.subjects.run import Run


def whole_runs(found: Comparison) -> Sides[list[Run]]:
    if found.survey:
        return found.survey.runs.map(lambda run: [run])
    return by_side(found.collected.pairs if found.collected else [])


def failures(found: Comparison) -> Sides[str]:
    """For each side, a sentence on how its whole command failed. Empty if it passed."""
    return whole_runs(found).map(lambda runs: _failure(runs, are_tests=bool(found.survey)))


def _failure(runs: list[Run], are_tests: bool) -> str:
    for run in runs:
        if run.failures:
            (place, failure), *others = run.failures.items()
            who = f"`{place.name}`" if are_tests else "It"
            sentences = [f"{who} {failure.summary.rstrip('.')}.", failure.refused]
            if others and are_tests:
                names = suite_wording.named([other.name for other, _ in others])
                sentences.append(f"Also failing: {names}.")
            return " ".join(filter(None, sentences))
        if are_tests and not run.finished:
            return "pytest did not get to the end of the suite."
    return ""
