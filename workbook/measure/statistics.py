"""From one log ratio for each pair of processes to an interval, a verdict and when to stop."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from workbook.measure.result import Verdict

ERROR = 0.01
# Early looks share up to this part of the error. The look that ends the budget gets what is left.
EARLY_ERROR = 0.005
LOOK_GROWTH = 1.5
# An effect reproduces when its interval lies above the threshold divided by this.
MARGIN = 1.02
# Rates are looked at after every pair of runs, so each look gets far less than the whole error.
RATE_ERROR = 0.0005
SURE_RUNS = 5  # always against never in so many runs is chance in under 1 of 1,000 comparisons
TRIM = 0.2
TRIM_FROM = 10  # with fewer pairs, trimming costs more than the outliers do


@dataclass(frozen=True)
class Estimate:
    ratio: float
    low: float
    high: float

    def verdict(self, threshold: float) -> Verdict:
        if self.ratio >= threshold and self.low > max(1, threshold / MARGIN):
            return "reproduced"
        return "not_reproduced" if self.high < threshold else "inconclusive"


def estimate(log_ratios: Sequence[float], error: float = ERROR, least: float = 0) -> Estimate:
    """The trimmed mean with its Tukey-McLaughlin interval: Student's t when nothing is trimmed.

    `least` is the narrowest half-width that the samples' own resolution supports.
    """
    from scipy.special import stdtrit

    values, count = sorted(log_ratios), len(log_ratios)
    cut = int(TRIM * count) if count >= TRIM_FROM else 0
    kept = values[cut : count - cut]
    centre = math.fsum(kept) / len(kept)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    mean = math.fsum(winsorized) / count
    variance = math.fsum((x - mean) ** 2 for x in winsorized) / (len(kept) * (len(kept) - 1))
    half = min(float(stdtrit(len(kept) - 1, 1 - error / 2)) * math.sqrt(variance), 50)
    half = max(half, least)
    return Estimate(math.exp(centre), math.exp(centre - half), math.exp(centre + half))


def run_until_settled(
    run_pair: Callable[[], object],
    settled: Callable[[float], bool],
    budget: float,
    min_pairs: int,
    clock: Callable[[], float] = time.monotonic,
) -> float:
    """Run pairs until `settled(error)` at a planned look, or until the budget is spent.

    Returns the error rate to build the interval with. The rates of all possible looks add up to
    ERROR, so stopping early cannot raise the chance of a wrong interval above it.
    """
    start, pairs, look, next_look = clock(), 0, 0, min_pairs
    unspent = ERROR
    while True:
        run_pair()
        pairs += 1
        spent = clock() - start
        if pairs >= min_pairs and spent + spent / pairs > budget:
            return unspent
        if pairs == next_look:
            look += 1
            error = EARLY_ERROR * 3 / ((look + 2) * (look + 3))  # these shares sum to one
            if settled(error):
                return error
            unspent -= error
            next_look = math.ceil(pairs * LOOK_GROWTH)


def chance(good: Sequence[bool], bad: Sequence[bool]) -> float:
    """Fisher's exact test: how likely so many of the events are to fall on the bad side."""
    events, runs = sum(good) + sum(bad), len(good) + len(bad)
    ways = sum(
        math.comb(len(bad), on_bad) * math.comb(len(good), events - on_bad)
        for on_bad in range(sum(bad), min(events, len(bad)) + 1)
    )
    return ways / math.comb(runs, events)


def more_often(
    good: Sequence[bool], bad: Sequence[bool], tests: int = 1, sure: int = SURE_RUNS
) -> bool:
    """Whether something happens more often on the bad side. `tests` questions share the error."""
    if all(bad) and not any(good) and min(len(good), len(bad)) >= sure:
        return True
    return chance(good, bad) <= RATE_ERROR / tests
