"""The one loop that judges runs, and collects more for as long as the judge wants them."""

import math
from collections.abc import Callable
from typing import Protocol, TypeVar

from workbook.measure.finding import MoreRuns
from workbook.measure.question import ERROR_RATE

# Looks before the budget ends share up to this part of the error. The last gets what they left.
EARLY_ERROR = 0.005
LOOK_GROWTH = 1.5


class CollectsPairs(Protocol):
    @property
    def has_time(self) -> bool: ...

    def add_pair(self, wanted: MoreRuns) -> None: ...


class Judgement(Protocol):
    @property
    def more_runs(self) -> MoreRuns | None: ...


J = TypeVar("J", bound=Judgement)


def settle(collector: CollectsPairs, judge: Callable[[float], J]) -> J:
    """`judge` looks at the runs so far, and is told how much of the error that look may spend.

    The shares of all looks add up to the whole, so stopping early makes no interval less sure.
    """
    look, unspent = 0, ERROR_RATE
    while True:
        look += 1
        is_last = not collector.has_time
        error = unspent if is_last else _early_error(look)
        judgement = judge(error)
        wanted = judgement.more_runs
        if not wanted or (is_last and not wanted.is_required):
            return judgement
        unspent -= _early_error(look)
        for _ in range(wanted.pairs):
            collector.add_pair(wanted)
            if not collector.has_time:
                break


def _early_error(look: int) -> float:
    return EARLY_ERROR * 3 / ((look + 2) * (look + 3))  # over all looks, these shares sum to one


def until_next_look(pairs: int) -> MoreRuns:
    """For a judge of intervals. Each of its looks costs error, so it takes few."""
    return MoreRuns(pairs=math.ceil(pairs * LOOK_GROWTH) - pairs)
