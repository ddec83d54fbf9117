"""Whether one statement of a plain script is slower, from its cost in each pair of runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from workbook.measure.finding import Weight
from workbook.measure.rate import Rate
from workbook.measure.result import Verdict, verdict_of
from workbook.measure.sides import Side, Sides, unzipped
from workbook.measure.time import statistics
from workbook.measure.time.statistics import Estimate
from workbook.measure.wording import how_often, labels, where
from workbook.subjects.run import Place, StepCost
from workbook.text import format_time

# A statement counts from this ratio and from so many seconds more. A lower threshold lowers both.
THRESHOLD, FLOOR, LOWEST_FLOOR = 1.5, 0.02, 0.001
# By default, a slowdown that is certain also counts once it adds this share to the script's work.
SHARE_OF_WORK = 0.1
# Where all that work is under the floor, the floor sinks to it, but not below so many seconds.
FLOOR_OF_SHORT_WORK = 0.005
NOTABLE_RATIO, NOTABLE_SECONDS = 1.02, 0.001  # from which a certain difference is worth a word
SHORTEST = 1e-6  # seconds, so that every time has a logarithm
PAUSE_FACTOR = 2.5  # times the usual time, and times the floor, for a single run to stand out
PAUSE_TESTS = 4  # pauses get this fraction of a rate's error, since a script has many statements
RARE_PAUSES = 0.05  # the share of runs in which any machine may pause
ESTIMATES = 2  # the ratio and the excess over the bar, which share a statement's error

Times = list[Sides[float]]  # one for each pair of runs


@dataclass(frozen=True)
class Statement:
    place: Place
    costs: Sequence[Sides[StepCost]]  # one for each pair of runs
    threshold: float
    error: float
    work: float = math.inf  # the good side's seconds in the whole script, imports aside
    counts_by_share: bool = False  # unless a threshold was given

    @property
    def is_import(self) -> bool:
        return self.costs[0].bad.kind == "import"

    @property
    def weight(self) -> Weight:
        if self.is_import:
            return Weight.IMPORTS
        is_slight = self.is_slower and self.typical.bad < self._bar(self.typical.good)
        return Weight.SLIGHT if is_slight else Weight.FULL

    @property
    def floor(self) -> float:
        return max(LOWEST_FLOOR, FLOOR * min(1, (self.threshold - 1) / (THRESHOLD - 1)))

    @property
    def longest(self) -> float:
        return max(cost.wall for pair in self.costs for cost in pair)

    @property
    def walls(self) -> Sides[list[float]]:
        return unzipped([pair.map(lambda cost: cost.wall) for pair in self.costs])

    @cached_property
    def estimate(self) -> Estimate:
        return self._ratio(self._counted)

    @cached_property
    def typical(self) -> Sides[float]:
        return unzipped(self._counted).map(median)

    @property
    def added(self) -> float:
        """Seconds, in the typical run or, if the fault is a pause, in the worst."""
        is_pause = self.is_worse and not self.is_slower
        return (max(self.walls.bad) if is_pause else self.typical.bad) - self.typical.good

    @cached_property
    def is_slower(self) -> bool:
        """In the typical run."""
        return self._shows_slowdown(self._counted)

    @cached_property
    def pauses(self) -> Rate:
        """The runs that took far longer than the good side usually does."""
        good, bad = unzipped(self._without_waiting)
        usual = median(good)
        bar = max(self._bar(usual), PAUSE_FACTOR * usual, usual + PAUSE_FACTOR * self.floor)
        return Rate.of((seconds > bar for seconds in good), (seconds > bar for seconds in bad))

    @cached_property
    def is_worse(self) -> bool | None:
        pauses = self.pauses
        if self.is_slower or pauses.is_beyond_chance(PAUSE_TESTS):
            return True
        if pauses.is_suspect and pauses.bad.events > RARE_PAUSES * pauses.runs:
            return None
        quickest = unzipped(self._with_waiting).map(min)
        if quickest.bad > self._bar(quickest.good) or self.seems_slower:
            return None
        return False if self._over(self._bar, self._without_waiting).high < 1 else None

    @cached_property
    def seems_slower(self) -> bool:
        """By enough to count, though that may be chance."""
        return self._over(self.least_slower, self._without_waiting).ratio >= 1

    @property
    def is_under_the_bar(self) -> bool:
        if self.is_worse is not False or self.is_import:
            return False
        return self.estimate.low > NOTABLE_RATIO and self.added > NOTABLE_SECONDS

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.is_worse)

    def sentences(self, sides: Sides[Side]) -> list[str]:
        """What it costs, and what to do if that does not settle it or does not count."""
        measured = f"At {where(sides, self.place)}, {self._measured(sides)}."
        if self.is_worse is None:
            return [measured, "That is not settled: raise the budget or use a quieter machine."]
        if self.is_worse:
            return [measured]
        if self.added < self.least_added:
            advice = "That is too short to count: mark it with %timeit to time it closely."
            return [measured, advice]
        return [measured, self.estimate.threshold_advice()]

    def _measured(self, sides: Sides[Side]) -> str:
        good, bad = labels(sides)
        good_time, bad_time = self.typical.map(format_time)
        if self.pauses.bad.is_sometimes and not self.is_slower:
            slowest = format_time(max(self.walls.bad))
            return (
                f"{bad} takes far longer than the usual {good_time} (up to {slowest}) in"
                f" {how_often(self.pauses.bad)} runs, and {good} in {how_often(self.pauses.good)}"
            )
        return (
            f"{self.estimate.as_clause(sides)}: {bad_time} against {good_time}, cold, in"
            f" {len(self.costs)} pairs of runs"
        )

    @cached_property
    def _without_waiting(self) -> Times:
        """Other programs make it wait for a core, which is not the side's doing."""
        return [
            pair.map(lambda cost: max(cost.wall - cost.waited, SHORTEST)) for pair in self.costs
        ]

    @cached_property
    def _with_waiting(self) -> Times:
        return [pair.map(lambda cost: max(cost.wall, SHORTEST)) for pair in self.costs]

    @cached_property
    def _counted(self) -> Times:
        """Waiting counts where it alone shows a slowdown: a side can start too many threads."""
        either = [self._without_waiting, self._with_waiting]
        return next(filter(self._shows_slowdown, either), self._without_waiting)

    def _shows_slowdown(self, times: Times) -> bool:
        usual = median(pair.good for pair in times)
        threshold = min(self.threshold, self.least_slower(usual) / usual)
        is_certain = self._ratio(times).low > math.sqrt(threshold)
        return is_certain and self._over(self.least_slower, times).ratio >= 1

    def least_slower(self, good_seconds: float) -> float:
        """The least time of the bad side that counts as slower, if it is certain."""
        if self.is_import:
            return self._bar(good_seconds)
        added = (self.threshold - 1) * good_seconds
        if self.counts_by_share:
            added = min(added, SHARE_OF_WORK * max(self.work, good_seconds))
        return good_seconds + max(added, self.least_added)

    @property
    def least_added(self) -> float:
        return min(self.floor, max(self.work, FLOOR_OF_SHORT_WORK))

    def _bar(self, good_seconds: float) -> float:
        """The time of the bad side that the interval must rule out, for a "no"."""
        return max(self.threshold * good_seconds, good_seconds + self.floor)

    def _ratio(self, times: Times) -> Estimate:
        logs = [math.log(bad / good) for good, bad in times]
        return statistics.estimate(logs, self.error / ESTIMATES)

    def _over(self, bar: Callable[[float], float], times: Times) -> Estimate:
        # The floor on both sides keeps the jitter of a short statement from widening the interval.
        floor = self.floor
        logs = [math.log((bad + floor) / (bar(good) + floor)) for good, bad in times]
        return statistics.estimate(logs, self.error / ESTIMATES)
