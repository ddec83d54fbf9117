"""Several timings from the same turns: of variants, or over an argument's values."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING

from workbook.errors import InputError, suggest
from workbook.measure.ratios import Timing
from workbook.measure.result import Figures, Result
from workbook.text import format_number, format_ratio

if TYPE_CHECKING:
    import pandas as pd


class Variants(Result, Mapping[str, Timing]):
    """Each variant's timing against the baseline, by its label."""

    kind = "variants"

    def __init__(self, timings: list[Timing]) -> None:
        self._timings = {timing.bad.label: timing for timing in timings}
        self.first = timings[0]
        self.sides = {side.label: side for side in [self.first.good, *(t.bad for t in timings)]}

    def __getitem__(self, label: str) -> Timing:
        return self._timings[label]

    def __iter__(self) -> Iterator[str]:
        return iter(self._timings)

    def __len__(self) -> int:
        return len(self._timings)

    def between(self, good: str, bad: str, threshold: float | None = None) -> Timing:
        """Any two of the sides, from the same samples."""
        if label := next((one for one in (good, bad) if one not in self.sides), None):
            raise InputError(f"There is no side '{label}'. {suggest(label, self.sides)}")
        sides = self.sides[good], self.sides[bad]
        return replace(
            self.first, good=sides[0], bad=sides[1], threshold=threshold or self.first.threshold
        )

    def table(self) -> "pd.DataFrame":
        import pandas as pd

        rows = {self.first.good.label: (self.first.good_time, 1.0, math.nan, math.nan)}
        rows |= {label: (one.bad_time, one.ratio, *one.interval) for label, one in self.items()}
        columns = [self.first.unit or "seconds", "ratio", "low", "high"]
        return pd.DataFrame.from_dict(rows, orient="index", columns=columns)

    @property
    def sentence(self) -> str:
        parts = [
            "{} {} ({})".format(label, *format_ratio(one.ratio, one.interval))
            for label, one in self.items()
        ]
        baseline = f"{self.first.good.label} ({self.first.format(self.first.good_time)})"
        return f"Time relative to {baseline}, with 99% intervals: {'; '.join(parts)}."

    def record(self) -> Figures:
        return {"sides": [side.record() for side in self.sides.values()]}


@dataclass(frozen=True, repr=False)
class Sweep(Result):
    kind = "sweep"
    argument: str
    timings: dict[float, Timing]

    @property
    def crossover(self) -> float | None:
        """Where the faster side changes, between two values at which it is clear which that is."""
        clear = [
            (value, math.log(timing.ratio))
            for value, timing in self.timings.items()
            if not timing.interval[0] <= 1 <= timing.interval[1]
        ]
        for (left, before), (right, after) in pairwise(clear):
            if before * after < 0:
                share = before / (before - after)
                logarithmic = left > 0
                return (
                    left * (right / left) ** share if logarithmic else left + (right - left) * share
                )
        return None

    @property
    def sentence(self) -> str:
        (low, first), (high, last) = min(self.timings.items()), max(self.timings.items())
        ends = [format_ratio(timing.ratio, timing.interval)[0] for timing in (first, last)]
        crossover = self.crossover
        return (
            f"{first.bad.label} takes {ends[0]} the time of {first.good.label} at {self.argument} "
            f"= {format_number(low)}, and {ends[1]} at {format_number(high)}. "
        ) + (
            "They do not clearly cross in this range."
            if crossover is None
            else f"They cross near {format_number(crossover)}."
        )

    def record(self) -> Figures:
        points = [{"at": value, **timing.record()} for value, timing in self.timings.items()]
        return {"argument": self.argument, "crossover": self.crossover, "sweep": points}
