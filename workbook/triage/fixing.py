"""The commit that mended a fault, between the last bad release and the one that is good again."""

from functools import partial

from workbook import progress
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.triage import strategies
from workbook.triage.candidates.commits import Commits
from workbook.triage.oracle import Oracle


def first_good(history: Commits, good: Case, oracle: Oracle) -> str | None:
    """`history` starts with a bad commit, and its `bad_end` is a good one."""

    def case_at(index: int) -> Case:
        _, subject = history.subjects(0, index)
        return history.workload.on(subject)

    def is_mended(index: int) -> bool | None:
        with countdown.step(f"commit {history.short(history.labels[index])}"):
            step = oracle.screen(history.labels[index], lambda: Sides(good, case_at(index)))
        return None if step.is_bad is None else not step.is_bad

    def neighbours(index: int) -> Sides[Case]:
        return Sides(case_at(index), case_at(history.parents[index][0]))

    countdown = progress.Countdown(history.bad_end.bit_length())
    suspects = strategies.narrow_graph(history.parents, history.bad_end, is_mended)
    if len(suspects) > 1 or not oracle.confirm(partial(neighbours, suspects[0])).is_bad:
        return None
    return history.labels[suspects[0]]
