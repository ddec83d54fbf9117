"""Collects timed calls from fresh live processes, pair after pair."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from workbook.measure.finding import MoreRuns
from workbook.measure.question import Question
from workbook.measure.sides import Side
from workbook.measure.time.samples import Samples, TimedSide
from workbook.measure.time.turns import Turns, Work, fresh_processes
from workbook.subjects.hangs import HangLimit

DEFAULT_THRESHOLD = 1.02
# Pairs count for more than rounds, so a pair measures for half as long as it took to start.
SHORTEST_PAIR, LONGEST_PAIR = 0.05, 0.4
LONGER_PAIR = 0.75  # seconds at most, when a judge asks for longer ones


class CallCollector:
    """A "pair" is one process of each side. It runs every set of arguments in turn."""

    def __init__(
        self,
        sides: Sequence[Side],
        argument_sets: Sequence[Mapping[str, float]],
        work: Work,
        question: Question,
        tell: Callable[[str], None],
    ) -> None:
        self._sides, self._question, self._tell = sides, question, tell
        self._cases = [side.case for side in sides]
        self._hang_limit = HangLimit.for_requests(question.effort.timeout)
        self.threshold = question.threshold or DEFAULT_THRESHOLD
        self._turns = [Turns(self._cases, one, work, self.threshold) for one in argument_sets]
        self._samples: list[list[list[Samples]]] = []  # by pair, set of arguments and side
        self._start = time.monotonic()

    @property
    def pairs(self) -> int:
        return len(self._samples)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._start

    @property
    def has_time(self) -> bool:
        """Whether one more pair would fit in the budget."""
        return self.seconds + self.seconds / self.pairs <= self._question.budget

    def timed_sides(self, argument_set: int) -> list[TimedSide]:
        return [
            TimedSide(side.label, side.case, [pair[argument_set][index] for pair in self._samples])
            for index, side in enumerate(self._sides)
        ]

    def start(self) -> None:
        for _ in range(self._question.effort.min_pairs):
            self.add_pair(MoreRuns())

    def add_pair(self, wanted: MoreRuns) -> None:
        self._tell_progress()
        effort, sets = self._question.effort, len(self._turns)
        began = time.monotonic()
        with fresh_processes(self._cases, self._hang_limit) as processes:
            seconds = min(max((time.monotonic() - began) / 2, SHORTEST_PAIR), LONGEST_PAIR)
            if wanted.longer:
                seconds = max(seconds, min(LONGER_PAIR, effort.extra_seconds / 10))
            limit = self._question.budget / effort.min_pairs / 2  # the rest is for starting
            samples = [turns.run(processes, seconds / sets, limit / sets) for turns in self._turns]
        marked = [[replace(side, is_long=wanted.longer) for side in sides] for sides in samples]
        self._samples.append(marked)

    def _tell_progress(self) -> None:
        pair, budget = self.pairs + 1, self._question.budget
        if self.seconds < budget:
            self._tell(f"pair {pair}, {self.seconds:.0f} of {budget:g} s")
        else:
            self._tell(f"pair {pair} of {max(pair, self._question.effort.min_pairs)}")
