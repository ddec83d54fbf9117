"""Running the sides of a comparison in turns, in fresh processes."""

import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Real
from statistics import median
from typing import NamedTuple

from workbook.errors import InputError
from workbook.measure.result import Settings
from workbook.subjects.process import Patience, Process
from workbook.subjects.workload import Case

# Short enough that most blocks fall between two interruptions by other processes.
BLOCK_SECONDS = 0.002
SHORTEST_BLOCK, LONGEST_BLOCK = 0.0003, 0.03
MIN_ROUNDS = 7
# Pairs count for more than rounds, so a pair measures for half as long as it took to start.
PAIR_SECONDS = (0.05, 0.4)
# On a busy machine a pair goes on for up to this many times longer, in the hope of calm rounds.
PATIENCE = 3
CALM_SHARE, MIN_CALM = 0.1, 3
# A pair whose calm rounds are all this far above the threshold has nothing more to tell.
BLATANT = 1.5
CLOCK_TICK = 1e-9
THRESHOLD = 1.02

_order = random.SystemRandom()  # a notebook's seed must not fix the order of turns


class Block(NamedTuple):
    wall: float
    cpu: float
    waited: float


Round = list[Block]  # one for each side


@dataclass(frozen=True)
class Samples:
    """One process's samples: seconds a call in each of its blocks."""

    calls: int
    wall: list[float]
    cpu: list[float]
    waited: list[float]  # for a core, by all threads

    def part(self, blocks: slice) -> "Samples":
        return Samples(self.calls, self.wall[blocks], self.cpu[blocks], self.waited[blocks])


@contextmanager
def fresh_processes(cases: Sequence[Case], patience: Patience) -> Iterator[list[Process]]:
    """One paused process for each side, started together."""
    with ExitStack() as stack:
        started = {i: stack.enter_context(cases[i].launch(patience)) for i in _shuffled(len(cases))}
        for i in sorted(started):  # the good side first, so that its time says what a hang is
            started[i].ready().pause()
        yield [started[i] for i in range(len(cases))]


class Turns:
    """Times the sides in turns. Every side always makes the same number of calls."""

    def __init__(
        self, cases: Sequence[Case], extra: Mapping[str, object], settings: Settings
    ) -> None:
        self._cases, self._threshold = cases, settings.threshold or THRESHOLD
        self._arguments = [{**case.arguments, **extra} for case in cases]
        self._self_timed = settings.unit is not None
        self._calibrating = settings.calls is None and not self._self_timed
        self._calls, self._warm = settings.calls or 1, False
        self._rounds = settings.rounds or (1 if self._self_timed else None)

    def run(self, processes: Sequence[Process], seconds: float, limit: float) -> list[Samples]:
        """Measure for about `seconds`. Slow calls and a busy machine may take up to `limit`."""
        if not self._self_timed:
            self._round(processes, self._calls if self._calibrating else 1)  # warm-up
        rounds: list[Round] = []
        start = time.monotonic()
        while not (rounds and self._enough(rounds, time.monotonic() - start, seconds, limit)):
            rounds.append(self._round(processes, self._calls))
            if self._calibrating and (wanted := _block_calls(rounds[-1:])) >= 3 * self._calls:
                self._calls, rounds = min(wanted, 100 * self._calls), []
        blocks = [
            Samples(self._calls, *map(list, zip(*side, strict=True)))
            for side in zip(*rounds, strict=True)
        ]
        if self._calibrating:
            self._calls = _block_calls(rounds)
        return blocks

    def _enough(self, rounds: list[Round], spent: float, seconds: float, limit: float) -> bool:
        if self._rounds:
            return len(rounds) == self._rounds
        calm = [one for one in rounds if all(is_calm(block.wall, block.waited) for block in one)]
        if len(calm) >= MIN_ROUNDS and spent > seconds:
            return True
        ratios = [block.wall / first.wall for first, *others in calm for block in others]
        if len(calm) >= MIN_CALM and min(ratios) > BLATANT * self._threshold:
            return True
        return spent > (min(limit, PATIENCE * seconds) if len(rounds) >= MIN_ROUNDS else limit)

    def _round(self, processes: Sequence[Process], calls: int) -> Round:
        samples, core = {}, -1  # the first side to run chooses the core for the round
        order = _shuffled(len(processes)) if self._warm else range(len(processes))
        self._warm = True
        for i in order:
            function, arguments = self._cases[i].function, self._arguments[i]
            if self._self_timed:
                figure = _checked(processes[i].request("call", function, arguments), function)
                samples[i] = Block(figure, math.nan, 0)
            else:
                turn = processes[i].request("time_turn", function, arguments, calls, core)
                wall, cpu, waited, core = turn
                samples[i] = Block(max(wall, CLOCK_TICK) / calls, cpu / calls, waited / calls)
            processes[i].pause()
        return [samples[i] for i in range(len(processes))]


def is_calm(wall: float, waited: float) -> bool:
    """Whether a block ran without waiting for a core."""
    return waited <= CALM_SHARE * wall


def _block_calls(rounds: list[Round]) -> int:
    sides = [median(block.wall for block in side) for side in zip(*rounds, strict=True)]
    # The slowest side sets the size, unless that would leave the fastest with too little to time.
    for_fastest = min(SHORTEST_BLOCK / min(sides), LONGEST_BLOCK / max(sides))
    return max(1, round(max(BLOCK_SECONDS / max(sides), for_fastest)))


def _checked(figure: object, function: str) -> float:
    if not isinstance(figure, Real) or not 0 < float(figure) < math.inf:
        raise InputError(
            f"With figure=, {function}() must return a positive number, not {figure!r}."
        )
    return float(figure)


def _shuffled(count: int) -> list[int]:
    return _order.sample(range(count), count)
