"""What "the whole command passes on this lock" needs. Here no test is ever set aside."""

from workbook.measure.comparison import suite_wording
from workbook.measure.comparison.result import Comparison
from workbook.measure.runs import by_side
from workbook.measure.sides import Sides
from workbook.subjects.run import Run


def failures(found: Comparison) -> Sides[str]:
    """For each side, a sentence on how its whole command failed. Empty if it passed."""
    if found.survey:
        return found.survey.runs.map(lambda run: _failure(run, are_tests=True))
    assert found.collected
    return by_side(found.collected.pairs).map(
        lambda runs: next(filter(None, (_failure(run, are_tests=False) for run in runs)), "")
    )


def _failure(run: Run, are_tests: bool) -> str:
    if not run.failures:
        return (
            "" if run.finished or not are_tests else "pytest did not get to the end of the suite."
        )
    (place, failure), *others = run.failures.items()
    who = f"`{place.name}`" if are_tests else "It"
    sentences = [f"{who} {failure.summary.rstrip('.')}.", failure.refused]
    if others and are_tests:
        sentences.append(f"Also failing: {suite_wording.named([one.name for one, _ in others])}.")
    return " ".join(filter(None, sentences))
