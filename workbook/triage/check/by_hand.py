"""Running both sides as a person would, with none of workbook's seeds, marks or masks."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from workbook.host import sandbox
from workbook.measure.collector import Collector
from workbook.measure.comparison.result import Comparison, Gap
from workbook.measure.sides import Sides, are_scripts
from workbook.subjects.run import Run
from workbook.subjects.workload import Case
from workbook.triage.check.sight import Sight

# In fewer pairs, an item of a shuffled set can keep its place. A slow script gets the least.
MOST_PAIRS, LEAST_PAIRS = 8, 3
SHOW_WHAT_MATTERS = (
    "If that does not matter, leave it out. If it does, assert it or name its measure."
)


class BareRuns:
    """Pairs of them, which are made only once they are asked for."""

    def __init__(self, found: Comparison) -> None:
        self._found = found
        self.pairs: list[Sides[Run]] = []

    @cached_property
    def _collector(self) -> Collector:
        return Collector(self._found.cases.map(_as_given), self._found.question, to_exit=True)

    def add_pair(self, hears_reads: bool = False) -> None:
        self.pairs.append(self._collector.bare_pair(hears_reads, seed=len(self.pairs)))

    def opened(self) -> Sides[set[str]] | None:
        """The installed files that a run's processes open. None where the system cannot tell."""
        if sandbox.why_unwatched():
            return None
        self.add_pair(hears_reads=True)
        return self._collector.cases.map(
            lambda case: case.traces.installed if case.traces else set()
        )


def _as_given(case: Case) -> Case:
    workload = case.workload
    if workload.given and case.kind.marks_statements:
        return replace(case, workload=workload.derived(workload.given, workload.kind))
    return case


def gaps(found: Comparison, bare: BareRuns) -> Iterator[Gap]:
    """What one side always shows and the other never does, as far as it was asked about."""
    if not are_scripts(found.sides):  # a function shows nothing
        return
    sight, began = Sight(found), time.monotonic()
    # Tests have pytest's own count, and so are run again only if they took far longer.
    if found.cases.bad.kind.runs_tests and not (found.survey and sight.wait([found.survey.runs])):
        return
    if not bare.pairs:
        bare.add_pair()
    while True:
        is_late = time.monotonic() - began > found.question.budget
        is_last = len(bare.pairs) >= (LEAST_PAIRS if is_late else MOST_PAIRS)
        what = sight.plain_difference(bare.pairs, is_last)
        if what and is_last:
            yield Gap(f"Run as you would by hand, {what}", SHOW_WHAT_MATTERS)
        if is_last or not what:
            return
        bare.add_pair()
