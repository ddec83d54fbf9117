"""From one log ratio for each pair of processes to an interval and a verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from workbook.errors import option
from workbook.measure.question import ERROR_RATE
from workbook.measure.sides import Side, Sides
from workbook.text import format_ratio

# An effect reproduces when its interval lies above the threshold divided by this.
MARGIN = 1.02
TRIM = 0.2
TRIM_FROM = 10  # with fewer pairs, trimming costs more than the outliers do
MAX_HALF_WIDTH = 50  # of an interval of logarithms, so that its ends stay finite


@dataclass(frozen=True)
class Estimate:
    ratio: float
    low: float
    high: float

    @property
    def interval(self) -> tuple[float, float]:
        return self.low, self.high

    def reaches(self, threshold: float) -> bool | None:
        """None where the interval is too wide to tell."""
        if self.ratio >= threshold and self.low > max(1, threshold / MARGIN):
            return True
        return False if self.high < threshold else None

    def __str__(self) -> str:
        ratio, interval = format_ratio(self.ratio, self.interval)
        return f"{ratio} ({interval})"

    def as_clause(self, sides: Sides[Side]) -> str:
        ratio, interval = format_ratio(self.ratio, self.interval)
        good, bad = sides
        return f"{bad.label} takes {ratio} the time of {good.label} (99% interval {interval})"

    def threshold_advice(self) -> str:
        """For a slowdown that is certain, and under the threshold."""
        threshold = option("--threshold", math.floor(1000 * self.low) / 1000)
        return f"That is too little to count, but with `{threshold}` it would."


def estimate(
    log_ratios: Sequence[float], error: float = ERROR_RATE, least_half_width: float = 0
) -> Estimate:
    count = len(log_ratios)
    cut = int(TRIM * count) if count >= TRIM_FROM else 0
    centre, half_width = mean_with_half_width(log_ratios, error, cut)
    half_width = max(min(half_width, MAX_HALF_WIDTH), least_half_width)
    return Estimate(math.exp(centre), math.exp(centre - half_width), math.exp(centre + half_width))


def mean_with_half_width(
    sample: Sequence[float], error: float, cut: int = 0
) -> tuple[float, float]:
    """The trimmed mean with its Tukey-McLaughlin interval: Student's t when nothing is cut."""
    from scipy.special import stdtrit

    values, count = sorted(sample), len(sample)
    kept = values[cut : count - cut]
    centre = math.fsum(kept) / len(kept)
    winsorized = [kept[0]] * cut + kept + [kept[-1]] * cut
    mean = math.fsum(winsorized) / count
    variance = math.fsum((x - mean) ** 2 for x in winsorized) / (len(kept) * (len(kept) - 1))
    return centre, float(stdtrit(len(kept) - 1, 1 - error / 2)) * math.sqrt(variance)
