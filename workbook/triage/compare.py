"""Whether one side behaves worse than another, as an answer that has been checked."""

from workbook.measure.comparison import compare as comparing
from workbook.measure.comparison.result import Comparison
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.triage.check import nothing


def compare(
    good: Case,
    bad: Case,
    *,
    measure: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    score: str | None = None,
    loss: str | None = None,
    margin: float | None = None,
) -> Comparison:
    """Does `bad` behave worse than `good`? `measure` is one measure's name, or "all".

    Without it, a plain script gets every measure, and a function is timed and its results checked.
    """
    question = Question.from_options(measure, threshold, budget, rtol, atol, score, loss, margin)
    return checked_comparison(Sides(good, bad), question)


def checked_comparison(cases: Sides[Case], question: Question) -> Comparison:
    return nothing.checked(comparing.comparison_of(cases, question))
