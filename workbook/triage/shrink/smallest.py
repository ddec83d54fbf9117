"""Shrinking a script on the two closest sides, within a time limit."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from workbook import progress
from workbook.credentials import without_known
from workbook.errors import WorkbookError
from workbook.host import sandbox
from workbook.measure.comparison.measures import ERROR, VALUE, WARNING
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.result import Figures, Result, Words
from workbook.records.model import SMALLEST
from workbook.triage.handover import local_files
from workbook.triage.shrink import edits, flat, passes, wording
from workbook.triage.shrink.flat import Flat
from workbook.triage.shrink.reducer import smaller_scripts
from workbook.triage.shrink.same_fault import SameFault

LEAST_TRIES = 3  # whatever the time, since the first cuts most
MAX_CONFIRMATIONS = 3


@dataclass(frozen=True, repr=False, kw_only=True)
class Smallest(Result):
    kind = "smallest"

    source: str
    line: int  # at which the fault shows; 0 if that is no one line
    lines_before: int
    confirmation: Finding | None  # None if it was interrupted first
    is_out_of_time: bool
    runs: int
    seconds: float

    @property
    def lines(self) -> int:
        return edits.size_of(self.source)[0]

    def describe(self) -> Words:
        return wording.of_smallest(self)

    def record(self) -> Figures:
        figures = {name: getattr(self, name) for name in ("lines", "lines_before", "runs")}
        return figures | {"seconds": self.seconds}


class _OutOfTime(Exception):
    pass


def shrink(fault: Finding, question: Question) -> Smallest | None:
    """None if no flat script shows the fault."""
    case = fault.sides.bad.case
    if not case.kind.can_be_shrunk or case.arguments:
        return None
    if reason := sandbox.why_unwatched():
        raise WorkbookError(wording.not_confined(reason))
    original, began = case.workload.source, time.monotonic()
    search = _Search(fault, question)
    confirmation, is_out_of_time = None, False

    def tidy(script: Flat) -> Flat:
        return flat.moved(script, flat.tidied(script.source, original))

    try:
        with progress.step("Shrinking the script"):
            try:
                for script in search.run():
                    local_files.keep(SMALLEST, tidy(script).source)
            except _OutOfTime:
                is_out_of_time = True
        with progress.step("Confirming the smallest script"):
            confirmation = search.confirm(tidy)
    except KeyboardInterrupt:
        if len(search.found) == 1:
            raise
    else:
        if not confirmation and search.same.excess:
            raise WorkbookError(wording.out_of_bounds(search.same.excess))
        if not confirmation:
            return None
    best = tidy(search.found[-1])
    return Smallest(
        source=best.source,
        line=best.line,
        lines_before=edits.size_of(original)[0],
        confirmation=confirmation,
        is_out_of_time=is_out_of_time,
        runs=search.same.runs,
        seconds=time.monotonic() - began,
        made_by=fault.made_by,
    )


class _Search:
    def __init__(self, fault: Finding, question: Question) -> None:
        self.same = SameFault(fault, question)
        self._deadline = time.monotonic() + question.budget
        self._is_a_cost = question.measure not in (ERROR.name, VALUE.name, WARNING.name)
        self.found = [flat.of(fault.sides.bad.case, fault)]  # each smaller than the last

    def run(self) -> Iterator[Flat]:
        if self._is_a_cost:  # which is judged against that of the whole script
            self._holds(self.found[0])
        yield from self._without_secrets()
        yield from self._by([passes.keep_what_feeds_the_line])
        yield from self._by(passes.PASSES)

    def _by(self, ways: list[passes.Pass]) -> Iterator[Flat]:
        source, line = self.found[-1]
        for smaller in smaller_scripts(source, line, lambda s: self._holds(Flat(s, line)), ways):
            self.found.append(Flat(smaller, line))
            yield self.found[-1]

    def _without_secrets(self) -> Iterator[Flat]:
        """Most faults show with any password, and what is handed over has then run without it."""
        script = self.found[0]._replace(source=without_known(self.found[0].source))
        if script != self.found[0] and self._holds(script):
            self.found[0] = script
            yield script

    def _holds(self, script: Flat) -> bool:
        left = self._deadline - time.monotonic()
        if left < 0 and self.same.runs >= 2 * LEAST_TRIES:
            raise _OutOfTime
        lines = edits.size_of(self.found[-1].source)[0]
        progress.detail(f"down to {lines} lines, at most {max(left, 0):.0f} s left")
        return self.same.holds(script)

    def confirm(self, tidy: Callable[[Flat], Flat]) -> Finding | None:
        """One run can mislead, so an earlier script may have to serve. `found` ends with it."""
        for _ in range(MAX_CONFIRMATIONS):
            if confirmation := self.same.confirmed(tidy(self.found[-1])):
                return confirmation
            if len(self.found) == 1:
                break
            del self.found[max(len(self.found) // 2, min(2, len(self.found) - 1)) :]
        return None
