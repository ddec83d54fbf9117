"""Running the sides of a comparison in turns, in fresh processes."""

import math
import random
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from numbers import Real
from statistics import median
from typing import Any

from workbook.errors import InputError
from workbook.subjects.process import Process
from workbook.subjects.workload import Case

# Short enough that most blocks fall between two interruptions by other processes.
BLOCK_SECONDS = 0.002
SHORTEST_BLOCK, LONGEST_BLOCK = 0.0003, 0.03
MIN_ROUNDS = 7
# Pairs count for more than rounds, so a pair measures for about as long as it took to start.
PAIR_SECONDS = (0.08, 0.5)
CLOCK_TICK = 1e-9

_order = random.SystemRandom()  # a notebook's seed must not fix the order of turns


@dataclass(frozen=True)
class Blocks:
    """One process's samples: seconds a call in each of its blocks."""

    calls: int
    wall: list[float]
    cpu: list[float]


@contextmanager
def fresh_processes(cases: Sequence[Case]) -> Iterator[list[Process]]:
    """One paused process for each side, started together."""
    with ExitStack() as stack:
        started = {
            i: stack.enter_context(cases[i].workload.launch(cases[i].subject))
            for i in _shuffled(len(cases))
        }
        for process in started.values():
            process.ready().pause()
        yield [started[i] for i in range(len(cases))]


class Turns:
    """Times the sides in turns. Every side always makes the same number of calls."""

    def __init__(
        self,
        cases: Sequence[Case],
        extra: Mapping[str, Any],
        calls: int | None,
        rounds: int | None,
        self_timed: bool,
    ) -> None:
        self._cases = cases
        self._arguments = [{**case.arguments, **extra} for case in cases]
        self._self_timed = self_timed
        self._calibrating = calls is None and not self_timed
        self._calls = calls or 1
        self._rounds = rounds or (1 if self_timed else None)

    def run(self, processes: Sequence[Process], seconds: float, limit: float) -> list[Blocks]:
        """Measure for about `seconds`, or for MIN_ROUNDS if that takes less than `limit`."""
        if not self._self_timed:
            self._round(processes, self._calls if self._calibrating else 1)  # warm-up
        rounds: list[list[tuple[float, float]]] = []
        start = time.monotonic()
        while True:
            rounds.append(self._round(processes, self._calls))
            if self._calibrating and (wanted := _block_calls(rounds[-1:])) >= 3 * self._calls:
                self._calls, rounds = min(wanted, 100 * self._calls), []
                continue
            spent = time.monotonic() - start
            enough = spent > (seconds if len(rounds) >= MIN_ROUNDS else limit)
            if len(rounds) == self._rounds or (enough and not self._rounds):
                break
        blocks = [
            Blocks(self._calls, [wall for wall, _ in side], [cpu for _, cpu in side])
            for side in zip(*rounds, strict=True)
        ]
        if self._calibrating:
            self._calls = _block_calls(rounds)
        return blocks

    def _round(self, processes: Sequence[Process], calls: int) -> list[tuple[float, float]]:
        samples = {}
        for i in _shuffled(len(processes)):
            function, arguments = self._cases[i].function, self._arguments[i]
            if self._self_timed:
                figure = _checked(processes[i].request("call", function, arguments), function)
                samples[i] = figure, math.nan
            else:
                wall, cpu = processes[i].request("time_calls", function, arguments, calls)
                samples[i] = max(wall, CLOCK_TICK) / calls, cpu / calls
            processes[i].pause()
        return [samples[i] for i in range(len(processes))]


def _block_calls(rounds: list[list[tuple[float, float]]]) -> int:
    sides = [median(wall for wall, _ in side) for side in zip(*rounds, strict=True)]
    # The slowest side sets the size, unless that would leave the fastest with too little to time.
    for_fastest = min(SHORTEST_BLOCK / min(sides), LONGEST_BLOCK / max(sides))
    return max(1, round(max(BLOCK_SECONDS / max(sides), for_fastest)))


def _checked(figure: Any, function: str) -> float:
    if not isinstance(figure, Real) or not 0 < float(figure) < math.inf:
        raise InputError(
            f"With figure=, {function}() must return a positive number, not {figure!r}."
        )
    return float(figure)


def _shuffled(count: int) -> list[int]:
    return _order.sample(range(count), count)
