"""Shrinking a script on the two closest sides, within a time limit."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from workbook import progress
from workbook.credentials import without_known
from workbook.errors import WorkbookError
from workbook.host import sandbox
from workbook.measure.comparison import measures
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.result import Result, Words
from workbook.measure.sides import Sides
from workbook.subjects import stored
from workbook.subjects.hangs import RUN_FACTOR
from workbook.subjects.subject import Subject
from workbook.subjects.traces import LEAVE_CHANGED, Effect
from workbook.subjects.workload import Case
from workbook.text import plural
from workbook.triage.shrink import edits, flat, passes
from workbook.triage.shrink.flat import Flat
from workbook.triage.shrink.reducer import smaller_scripts
from workbook.triage.shrink.same_fault import SameFault

LEAST_TRIES = 3  # whatever the time, since the first cuts most
LEAST_RUN_SECONDS = 3  # for a run of a cut, which else gets a few times the whole script's time
MAX_CONFIRMATIONS = 3


@dataclass(frozen=True, repr=False, kw_only=True)
class Smallest(Result):
    kind = "smallest"

    source: str
    line: int  # at which the fault shows; 0 if that is no one line
    lines: int  # without any that were added for its reader, such as a stopwatch
    lines_before: int
    cases: Sides[Case]
    confirmation: Finding | None  # None if it was interrupted first
    is_out_of_time: bool
    runs: int
    seconds: float

    def describe(self) -> Words:
        lines = plural(self.lines, "line")
        sentences = [f"A script of {lines} shows the same fault."]
        if self.lines < self.lines_before:
            sentences = [f"The script shrinks from {self.lines_before:,} to {lines}."]
        if (added := edits.size_of(self.source)[0] - self.lines) > 0:
            sentences.append(f"It gets {added} more, to make the fault plain to see.")
        if not self.confirmation:
            sentences.append("Shrinking was interrupted, so it could be smaller.")
        elif self.is_out_of_time:
            sentences.append("A larger budget might shrink it further.")
        return Words(sentences, details=self.source)


class _OutOfTime(Exception):
    pass


class Shrinker:
    """Invariant: each script in `_found` has shown the fault, and is smaller than the last."""

    def __init__(self, finding: Finding, question: Question, fixed: Subject | None) -> None:
        if reason := sandbox.why_unwatched():
            raise WorkbookError(f"a cut script could harm your files: {reason}")
        self._finding, self._question = finding, question
        self._original = finding.cases.bad.workload.source
        self._began, self._tries, self._is_out_of_time = time.monotonic(), 0, False
        self._same = SameFault(finding, question, fixed)
        self._found = [flat.of(finding.cases.bad, finding)]
        longest = max(case.traces.longest_run if case.traces else 0 for case in finding.cases)
        self._run_seconds = RUN_FACTOR * longest or math.inf  # a timed function had no whole run

    def run(self) -> Smallest:
        """If there is none, the error says why, in words that can follow "since"."""
        with suppress(_OutOfTime):
            if measures.named(str(self._question.measure)).is_noisy:
                self._holds(self._found[0])  # a cost is judged against that of the whole script
            self._hide_secrets()
            if self._finding.cases.bad.kind.runs_tests:
                self._cut([passes.drop_other_tests])
            self._cut([passes.keep_what_feeds_the_line])
            ways = list(passes.PASSES)
            if isinstance(self._finding, Errors) and self._finding.is_hang:
                ways.remove(passes.lower_sizes)  # which would turn a hang into a short wait
            self._cut(ways)
        with progress.step("Confirming the smallest script"):
            confirmation = self._confirm()
        if confirmation:
            return self._result(confirmation)
        if self._same.excess:
            raise WorkbookError(_out_of_bounds(self._same.excess))
        raise WorkbookError("the fault did not show again in a plain script that was made of it")

    def unconfirmed(self) -> Smallest | None:
        """The best so far, if any cut has held."""
        return self._result(None) if len(self._found) > 1 else None

    def _hide_secrets(self) -> None:
        """Most faults show with any password, and what is handed over has then run without it."""
        script = self._found[0]._replace(source=without_known(self._found[0].source))
        if script != self._found[0] and self._holds(script):
            self._found[0] = script

    def _cut(self, ways: list[passes.Pass]) -> None:
        source, line = self._found[-1]

        def hold(sources: Iterable[str]) -> Iterator[bool]:
            return (self._holds(Flat(source, line)) for source in sources)

        for smaller in smaller_scripts(source, line, hold, ways, self._mind_the_time):
            self._found.append(Flat(smaller, line))

    @property
    def _seconds_left(self) -> float:
        return self._began + self._question.budget - time.monotonic()

    def _mind_the_time(self) -> None:
        is_late = self._seconds_left < 0 and self._tries >= LEAST_TRIES
        if stored.is_out_of_time([self._tries, self._found[-1].source], is_late):
            self._is_out_of_time = True
            raise _OutOfTime

    def _holds(self, script: Flat) -> bool:
        self._tries += 1
        lines, left = edits.size_of(self._found[-1].source)[0], max(self._seconds_left, 0)
        progress.detail(f"down to {lines} lines, at most {left:.0f} s left")
        return self._same.holds(script, max(LEAST_RUN_SECONDS, min(self._run_seconds, left)))

    def _confirm(self) -> Finding | None:
        """One run can mislead, so an earlier script may have to serve. `_found` ends with it."""
        for _ in range(MAX_CONFIRMATIONS):
            confirmation = self._same.confirmed(self._tidy())
            if confirmation or len(self._found) == 1:
                return confirmation
            del self._found[max(len(self._found) // 2, min(2, len(self._found) - 1)) :]
        return None

    def _tidy(self) -> Flat:
        best = self._found[-1]
        return flat.moved(best, flat.tidied(best.source, self._original))

    def _result(self, confirmation: Finding | None) -> Smallest:
        script = self._tidy()
        return Smallest(
            source=script.source,
            line=script.line,
            lines=edits.size_of(script.source)[0],
            cases=self._same.cases(script),
            lines_before=edits.size_of(self._original)[0],
            confirmation=confirmation,
            is_out_of_time=self._is_out_of_time,
            runs=2 * self._tries,
            seconds=time.monotonic() - self._began,
            made_by=self._finding.made_by,
        )


def _out_of_bounds(effect: Effect) -> str:
    if effect.verb == LEAVE_CHANGED:
        return (
            f"a cut script could spoil `{effect.path}`: have the script make such a file itself,"
            " under `tempfile.mkdtemp()`"
        )
    return (
        f"cut code may write only in its own folder, and it tried to {effect.verb}"
        f" `{effect.path}`: have the script write under `tempfile.mkdtemp()`"
    )
