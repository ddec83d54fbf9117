"""What "it reproduces" needs, where a search set out from one run of each side."""

from collections.abc import Sequence
from dataclasses import replace

from workbook import progress
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects import stored
from workbook.subjects.workload import Case
from workbook.triage.bisection import Bisection
from workbook.triage.check import nothing
from workbook.triage.check.neighbours import NO_DIFFERENCE
from workbook.triage.oracle import compare_ends


def first_look(cases: Sides[Case], question: Question) -> Comparison:
    """A fault that is plain in one pair of runs is followed at once, and confirmed afterwards."""
    return nothing.checked(compare_ends(cases, question.with_effort(steady_runs=1)))


def confirmed(
    ends: Comparison, searches: Sequence[Bisection], cases: Sides[Case], question: Question
) -> tuple[Comparison, bool]:
    """The ends as they are now known, and whether what was found from them stands."""
    if not ends.is_probable:
        return ends, True
    if any(search.is_steady for search in searches):
        return replace(ends, is_probable=False), True
    with progress.step("Confirming the fault"):
        again = nothing.checked(compare_ends(cases, question))
    went_astray = any(one.onset and one.onset.doubt == NO_DIFFERENCE for one in searches)
    stands = again.lead == ends.lead and _is_steady(again.results[again.lead]) and not went_astray
    if not stands:
        stored.forget()
        progress.tell("That does not come in every run, so the search starts again.")
    return again, stands


def _is_steady(found: Finding) -> bool:
    return found.verdict == "reproduced" and bool(found.rate and found.rate.is_steady)
