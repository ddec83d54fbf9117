"""Timing live processes in turns, so that a machine's changing speed reaches all alike."""

import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from numbers import Real
from statistics import median
from typing import NamedTuple

from workbook.errors import InputError, at_least
from workbook.measure.time.samples import MIN_CALM_BLOCKS, Samples, is_calm
from workbook.subjects.hangs import HangLimit
from workbook.subjects.process import Process
from workbook.subjects.run import StepCost
from workbook.subjects.workload import Case

# Short enough that most blocks fall between two interruptions by other processes.
BLOCK_SECONDS = 0.002
SHORTEST_BLOCK, LONGEST_BLOCK = 0.0003, 0.03
# Blocks that prove this many times too short are dropped, and grow by at most this many times.
TOO_SHORT, MAX_GROWTH = 3, 100
MIN_ROUNDS = 7
# On a busy machine a pair goes on for up to this many times longer, in the hope of calm rounds.
CALM_WAIT = 3
# A pair whose calm rounds are all this far above the threshold has nothing more to tell.
BLATANT = 1.5
CLOCK_TICK = 1e-9
ANY_CORE = -1

_chance = random.SystemRandom()  # a notebook's seed must not fix the order of turns


@dataclass(frozen=True)
class Work:
    """What a user has fixed of the work in each process. The rest is calibrated."""

    calls: int | None = None  # in a block
    rounds: int | None = None
    unit: str | None = None  # of the cost that the function returns, if it measures itself

    def __post_init__(self) -> None:
        at_least(1, calls=self.calls, rounds=self.rounds)


class Block(NamedTuple):
    """Seconds a call."""

    wall: float
    cpu: float
    waited: float


Round = list[Block]  # one for each side, the baseline first


@contextmanager
def fresh_processes(cases: Sequence[Case], hang_limit: HangLimit) -> Iterator[list[Process]]:
    """One paused process for each side, started together."""
    with ExitStack() as stack:
        started = {}
        for side in _shuffled(len(cases)):
            started[side] = stack.enter_context(cases[side].launch(hang_limit))
        processes = [started[side] for side in range(len(cases))]
        for process in processes:  # the good side first, so that its time says what a hang is
            process.ready().pause()
        yield processes


class Turns:
    """Every side always makes the same number of calls."""

    def __init__(
        self, cases: Sequence[Case], arguments: Mapping[str, object], work: Work, threshold: float
    ) -> None:
        self._cases, self._threshold = cases, threshold
        self._arguments = [{**case.arguments, **arguments} for case in cases]
        self._measures_itself = work.unit is not None
        self._calibrates = work.calls is None and not self._measures_itself
        self._calls = work.calls or 1
        self._fixed_rounds = work.rounds or (1 if self._measures_itself else None)
        self._has_run = False

    def run(self, processes: Sequence[Process], seconds: float, limit: float) -> list[Samples]:
        """Measure for about `seconds`. Slow calls and a busy machine may take up to `limit`."""
        first_calls = None if self._measures_itself else self._round(processes, 1)
        if self._calibrates and self._calls > 1:
            self._round(processes, self._calls - 1)  # the rest of a block's warm-up
        rounds: list[Round] = []
        start = time.monotonic()
        while not (rounds and self._are_enough(rounds, time.monotonic() - start, seconds, limit)):
            rounds.append(self._round(processes, self._calls))
            if self._calibrates:
                wanted = _calls_for_a_block(rounds[-1:])
                if wanted >= TOO_SHORT * self._calls:
                    self._calls, rounds = min(wanted, MAX_GROWTH * self._calls), []
        samples = [_samples(self._calls, blocks) for blocks in zip(*rounds, strict=True)]
        if first_calls:
            samples = list(map(_with_first_call, samples, first_calls))
        if self._calibrates:
            self._calls = _calls_for_a_block(rounds)
        return samples

    def _are_enough(self, rounds: list[Round], spent: float, seconds: float, limit: float) -> bool:
        if self._fixed_rounds:
            return len(rounds) == self._fixed_rounds
        calm = list(filter(_is_calm, rounds))
        if len(calm) >= MIN_ROUNDS and spent > seconds:
            return True
        ratios = [block.wall / baseline.wall for baseline, *others in calm for block in others]
        if len(calm) >= MIN_CALM_BLOCKS and min(ratios) > BLATANT * self._threshold:
            return True
        if len(rounds) >= MIN_ROUNDS:
            limit = min(limit, CALM_WAIT * seconds)
        return spent > limit

    def _round(self, processes: Sequence[Process], calls: int) -> Round:
        # The good side goes first once, so that its time says what a hang is.
        order = _shuffled(len(processes)) if self._has_run else range(len(processes))
        self._has_run = True
        blocks, core = {}, ANY_CORE  # the first side to run chooses the core for the round
        for side in order:
            process = processes[side]
            function, arguments = self._cases[side].function, self._arguments[side]
            if self._measures_itself:
                cost = _checked_cost(process.request("call", function, arguments), function)
                blocks[side] = Block(cost, math.nan, 0)
            else:
                turn = process.request("time_turn", function, arguments, calls, core)
                wall, cpu, waited, core = turn
                blocks[side] = Block(max(wall, CLOCK_TICK) / calls, cpu / calls, waited / calls)
            process.pause()
        return [blocks[side] for side in range(len(processes))]


def _is_calm(blocks: Round) -> bool:
    return all(is_calm(block.wall, block.waited) for block in blocks)


def _samples(calls: int, blocks: Sequence[Block]) -> Samples:
    wall, cpu, waited = map(list, zip(*blocks, strict=True))
    return Samples(calls, wall, cpu, waited)


def _with_first_call(samples: Samples, call: Block) -> Samples:
    return replace(samples, first_call=StepCost("other", call.wall, min(call.waited, call.wall)))


def _calls_for_a_block(rounds: list[Round]) -> int:
    costs = [median(block.wall for block in side) for side in zip(*rounds, strict=True)]
    fastest, slowest = min(costs), max(costs)
    # The slowest side sets the size, unless that would leave the fastest with too little to time.
    for_fastest = min(SHORTEST_BLOCK / fastest, LONGEST_BLOCK / slowest)
    return max(1, round(max(BLOCK_SECONDS / slowest, for_fastest)))


def _checked_cost(cost: object, function: str) -> float:
    if not isinstance(cost, Real) or not 0 < float(cost) < math.inf:
        raise InputError(f"With figure=, {function}() must return a positive number, not {cost!r}.")
    return float(cost)


def _shuffled(count: int) -> list[int]:
    return _chance.sample(range(count), count)
