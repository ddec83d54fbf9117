"""Several timings from the same turns: of variants, or over an argument's values."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from workbook.errors import InputError, suggest
from workbook.measure.result import Figures, Result, Words
from workbook.measure.sides import Sides
from workbook.measure.time import ratios
from workbook.measure.time.ratios import Timing
from workbook.measure.time.samples import TimedSide
from workbook.text import format_number, format_ratio

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Variants(Result, Mapping[str, Timing]):
    """Each variant's timing against the baseline, by its label."""

    kind = "variants"
    timings: dict[str, Timing]

    def __getitem__(self, label: str) -> Timing:
        return self.timings[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self.timings)

    def __len__(self) -> int:
        return len(self.timings)

    @property
    def first(self) -> Timing:
        return next(iter(self.values()))

    @property
    def sides(self) -> dict[str, TimedSide]:
        """The baseline, and then each variant."""
        sides = [self.first.good, *(timing.bad for timing in self.values())]
        return {side.label: side for side in sides}

    def between(self, good: str, bad: str, threshold: float | None = None) -> Timing:
        """Any two of the sides, from the same samples."""
        for label in (good, bad):
            if label not in self.sides:
                raise InputError(f"There is no side '{label}'. {suggest(label, self.sides)}")
        first, both = self.first, Sides(self.sides[good], self.sides[bad])
        threshold = threshold or first.threshold
        timing = ratios.judge(both, threshold, first.error, first.unit, first.seconds)
        return replace(timing, made_by=self.made_by)

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = {self.first.good.label: (self.first.good_time, 1.0, math.nan, math.nan)}
        for label, timing in self.items():
            rows[label] = (timing.bad_time, timing.ratio, *timing.interval)
        columns = [self.first.unit or "seconds", "ratio", "low", "high"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns)

    def describe(self) -> Words:
        first = self.first
        baseline = f"{first.good.label} ({first.written(first.good_time)})"
        each = "; ".join(f"{label} {timing.times}" for label, timing in self.items())
        return Words([f"Time relative to {baseline}, with 99% intervals: {each}."])

    def record(self) -> Figures:
        return {"sides": [side.record() for side in self.sides.values()]}


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    kind = "sweep"
    argument: str
    timings: dict[float, Timing]  # by the argument's value, the lowest first

    @property
    def crossing_range(self) -> tuple[float, float] | None:
        """The nearest two values at which it is clear which side is faster, and that differs."""
        clear = [
            value
            for value, timing in self.timings.items()
            if not timing.estimate.low <= 1 <= timing.estimate.high
        ]
        for left, right in pairwise(clear):
            if (self.timings[left].ratio > 1) != (self.timings[right].ratio > 1):
                return left, right
        return None

    @property
    def crossover(self) -> float | None:
        """Where the faster side changes, by interpolation in that range."""
        if not self.crossing_range:
            return None
        left, right = self.crossing_range
        left_log_ratio, right_log_ratio = (math.log(self.timings[at].ratio) for at in (left, right))
        share = left_log_ratio / (left_log_ratio - right_log_ratio)
        if left > 0:  # sizes are mostly spaced by factors
            return float(left * (right / left) ** share)
        return left + (right - left) * share

    def describe(self) -> Words:
        lowest, highest = min(self.timings), max(self.timings)
        first, last = self.timings[lowest], self.timings[highest]
        at_lowest, _ = format_ratio(first.ratio, first.interval)
        at_highest, _ = format_ratio(last.ratio, last.interval)
        ends = (
            f"{first.bad.label} takes {at_lowest} the time of {first.good.label} at {self.argument}"
            f" = {format_number(lowest)}, and {at_highest} at {format_number(highest)}."
        )
        if not self.crossing_range:
            return Words([ends, "They do not clearly cross in this range."])
        left, right = map(format_number, self.crossing_range)
        return Words([ends, f"They cross between {left} and {right}."])

    def record(self) -> Figures:
        points = [{"at": value, **timing.record()} for value, timing in self.timings.items()]
        return {"argument": self.argument, "crossover": self.crossover, "sweep": points}
