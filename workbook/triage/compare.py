"""Whether one side behaves worse than another, as an answer that has been checked."""

from typing import Unpack, cast

from workbook.errors import InputError
from workbook.host import parallel
from workbook.measure.comparison import compare as comparing
from workbook.measure.comparison.result import Comparison
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case
from workbook.triage import cells
from workbook.triage.check import nothing
from workbook.triage.intake.scripts import trial
from workbook.triage.intake.scripts.given import Runnable, as_workload
from workbook.triage.intake.sides import matching
from workbook.triage.intake.sides.wanted import Words


def compare(
    workload: Runnable | Case | None = None,
    good: Subject | Words | Case = None,
    bad: Subject | Words | Case = None,
    *,
    measure: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    score: str | None = None,
    loss: str | None = None,
    margin: float | None = None,
    jobs: int | None = None,
    **settings: Unpack[matching.Settings],
) -> Comparison:
    """Does `bad` behave worse than `good`? Give two cases, or a workload and sides as for `why`.

    `measure` is one measure's name, or "all". Without it, a plain script gets every measure, and a
    function is timed and its results checked.
    """
    question = Question.from_options(measure, threshold, budget, rtol, atol, score, loss, margin)
    given = [one for one in (workload, good, bad) if one is not None]
    cases = [one for one in given if isinstance(one, Case)]
    with parallel.at_most(jobs):
        if len(cases) == len(given) == 2 and not settings:
            return checked_comparison(Sides(*cases), question)
        if (
            cases
            or workload is None
            or isinstance(workload, Subject)
            or not (given[1:] or settings)
        ):
            raise InputError(
                "Each side must be workload.on(subject), with no options for the sides. Or give"
                " what to run and two sides, as in compare('repro.py', 'lib==1.0', 'lib==2.0')."
            )
        frozen = as_workload(cast(Runnable, workload))

        def attempt() -> Comparison:
            sides = cast(Sides[Subject | Words], Sides(good, bad))
            subjects = matching.as_subjects(sides.good, sides.bad, frozen, **settings)
            return checked_comparison(subjects.map(frozen.on), question)

        return trial.only_if_needed(frozen, attempt)


def checked_comparison(cases: Sides[Case], question: Question) -> Comparison:
    return cells.with_outputs(nothing.checked(comparing.comparison_of(cases, question)))
