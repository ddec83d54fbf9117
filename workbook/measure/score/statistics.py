"""From each side's score at each seed to an interval on the mean difference, and a decision."""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean, median, stdev

from workbook.measure.rate import Rate
from workbook.measure.settling import LOOK_GROWTH
from workbook.measure.sides import Sides
from workbook.measure.time.statistics import mean_with_half_width

# A seed costs a whole job, so the looks at a score share four times the error of a time's.
ERROR_FACTOR = 4
# The most for one look, and for one at only a few seeds, which can be far from normal.
MOST_ERROR, FEW_SEEDS, ERROR_OF_FEW = 0.01, 10, 0.001
LATER_WIDTH = 3.5  # standard errors on each side of the mean, at a later look
FIRST_SEEDS = 5
SEEDS_TO_CLEAR = 20  # so many with no divergence show, at 95%, that it comes in under 14% of seeds
ROUNDING = 1e-6  # of a score's size
# A seed has diverged if it is so many usual deviations, and so much of the score, off the median.
FAR_DEVIATIONS, FAR_SHARE = 12, 0.05
DIVERGENCE_ERROR = 0.005  # which eight seeds against none reach


def next_look(seeds: int) -> int:
    """How many seeds to have before the judge looks again."""
    if seeds < SEEDS_TO_CLEAR:
        return seeds + FIRST_SEEDS - seeds % FIRST_SEEDS
    return math.ceil(seeds * LOOK_GROWTH)


@dataclass(frozen=True)
class Shift:
    """How a score differs between the sides. Its means and all that follows need `is_measured`."""

    scores: Sides[list[float]]  # seed by seed, with NaN where a run gave none
    sign: int  # 1 if higher is better, -1 if lower is, and 0 if any change counts
    error: float  # the share of this look
    given_margin: float | None = None

    @cached_property
    def finite(self) -> Sides[list[float]]:
        """At the seeds for which both sides gave a number."""
        pairs = [pair for pair in zip(*self.scores, strict=True) if all(map(math.isfinite, pair))]
        return Sides([good for good, _ in pairs], [bad for _, bad in pairs])

    @property
    def seeds(self) -> int:
        return len(self.scores.good)

    @property
    def is_measured(self) -> bool:
        return len(self.finite.good) >= 2

    @property
    def means(self) -> Sides[float]:
        return self.finite.map(fmean)

    @cached_property
    def spread(self) -> float:
        """The standard deviation between seeds: the good side's, unless that has none."""
        return stdev(self.finite.good) or stdev(self.finite.bad)

    @property
    def margin(self) -> float:
        if self.given_margin is not None:
            return self.given_margin
        return max(self.spread, ROUNDING * abs(self.means.good))

    @property
    def _differences(self) -> list[float]:
        return [bad - good for good, bad in zip(*self.finite, strict=True)]

    @cached_property
    def _estimate(self) -> tuple[float, float]:
        differences = self._differences
        # Where either end of the interval can raise an alarm, each gets half as much.
        error = self.error * (ERROR_FACTOR if self.sign else ERROR_FACTOR / 2)
        most = ERROR_OF_FEW if len(differences) < FEW_SEEDS else MOST_ERROR
        return mean_with_half_width(differences, min(error, most))

    @property
    def difference(self) -> float:
        return self._estimate[0]

    @property
    def half_width(self) -> float:
        return self._estimate[1]

    @property
    def interval(self) -> tuple[float, float]:
        return self.difference - self.half_width, self.difference + self.half_width

    @property
    def loss(self) -> float:
        return -self.sign * self.difference if self.sign else abs(self.difference)

    @property
    def is_sure(self) -> bool:
        """Whether there is a loss, however small."""
        return self.loss > self.half_width

    @property
    def is_ruled_out(self) -> bool:
        """Of a loss as large as the margin."""
        return self.loss + self.half_width <= self.margin

    def reaches(self, least: float) -> bool | None:
        """Whether the mean is surely worse, by about `least` or more. None while that is open."""
        if not self.is_measured:
            return None
        if self.is_sure and self.loss >= least:
            return True
        return False if self.is_ruled_out else None

    @property
    def seeds_needed(self) -> int:
        """How many more, if the mean and the spread stay as they are."""
        room = max(self.margin - self.loss, self.loss)
        if room <= 0:
            return self.seeds
        needed = (LATER_WIDTH * stdev(self._differences) / room) ** 2
        return max(math.ceil(needed), next_look(self.seeds)) - self.seeds

    @cached_property
    def divergences(self) -> Sides[list[bool]]:
        """Whether each seed gave no number, or one far worse than is usual on its own side."""
        finite = self.scores.map(lambda side: list(filter(math.isfinite, side)))
        middles = finite.map(lambda side: median(side or [0]))
        deviations = [
            abs(score - middle)
            for side, middle in zip(finite, middles, strict=True)
            for score in side
        ]
        usual = median(deviations or [0])
        far = max(FAR_DEVIATIONS * usual, FAR_SHARE * abs(middles.good), self.given_margin or 0)

        def has_diverged(score: float, middle: float) -> bool:
            loss = self.sign * (middle - score) if self.sign else abs(middle - score)
            return not math.isfinite(score) or loss > far

        good, bad = (
            [has_diverged(score, middle) for score in side]
            for side, middle in zip(self.scores, middles, strict=True)
        )
        return Sides(good, bad)

    @property
    def diverged(self) -> Rate:
        return Rate.of(*self.divergences)

    @property
    def diverges(self) -> bool:
        rate = self.diverged
        # Where all other seeds give the very same on both sides, chance plays no part.
        same = sum(good == bad for good, bad in zip(*self.scores, strict=True))
        is_exact = not rate.good.events and same + rate.bad.events == self.seeds
        if is_exact and rate.bad.events and same >= FIRST_SEEDS and len(set(self.finite.good)) > 2:
            return True
        return rate.is_worse() or rate.chance <= DIVERGENCE_ERROR
