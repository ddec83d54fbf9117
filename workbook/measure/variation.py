"""One output over many runs: does it differ between the sides, or only from run to run?"""

from dataclasses import dataclass
from statistics import median_low
from typing import Any, Literal

import numpy as np

from workbook.measure import statistics
from workbook.measure.arrays import Elements
from workbook.measure.difference import Difference, difference
from workbook.measure.result import Settings
from workbook.measure.sizes import Array, is_float
from workbook.measure.walk import Doubt, Part

# A value that is noisy in every run needs this many a side, and gains little from more.
NOISY_RUNS = 14


@dataclass(frozen=True)
class Outcome:
    state: Literal["same", "differs", "unsure", "fleeting"]
    difference: Difference
    is_open: bool = False  # whether more runs could change the state
    # How many runs of each side gave another value than the good side's usual one, if it varies.
    strays: tuple[int, int] | None = None
    runs: int = 0


class Variation:
    """The values of each side. Runs whose values are equal share one object."""

    def __init__(self, good: list[Any], bad: list[Any], settings: Settings) -> None:
        self._good, self._bad, self._settings = good, bad, settings
        self._known: dict[tuple[int, int], Difference] = {}

    def extend(self, good: list[Any], bad: list[Any]) -> None:
        self._good, self._bad = good, bad

    def _between(self, one: Any, other: Any) -> Difference:
        if (key := (id(one), id(other))) not in self._known:
            self._known[key] = difference(
                one, other, rtol=self._settings.rtol, atol=self._settings.atol
            )
        return self._known[key]

    def judge(self, fleeting: bool, sure: int, tests: int) -> Outcome:
        """`fleeting` says that parts of it may be times or the like. `tests` share the error."""
        usual = max(self._good, key=lambda one: sum(one is other for other in self._good))
        first, runs = self._between(usual, self._bad[0]), min(len(self._good), len(self._bad))
        within = [self._between(usual, one) for one in self._good if one is not usual]
        within += [self._between(self._bad[0], one) for one in self._bad if one is not self._bad[0]]
        varies = any(not one.identical for one in within)
        if fleeting or not varies:
            return self._steady_part(first, within, fleeting, runs, sure)
        good, bad = (
            [self._between(usual, one) for one in side] for side in (self._good, self._bad)
        )
        strays = sum(not x.identical for x in good), sum(not x.identical for x in bad)
        example = next((one for one in [*bad, *good] if not one.identical), first)
        del good[next(i for i, one in enumerate(self._good) if one is usual)]  # it is the yardstick
        if any(
            _apart([*map(size, good)], [*map(size, bad)], 4 * tests) for size in (_count, _total)
        ):
            return Outcome("differs", example, strays=strays, runs=runs)
        noisy = len({id(one) for one in self._good}) > len(self._good) / 2
        is_open = runs < NOISY_RUNS if noisy else runs < 40 or strays[1] > strays[0]
        harmless = strays[0] and all(one.rounding for one in [*good, *bad])
        return Outcome("same" if harmless else "unsure", example, is_open, strays, runs)

    def _steady_part(
        self, found: Difference, within: list[Difference], fleeting: bool, runs: int, sure: int
    ) -> Outcome:
        """Judge by the elements that each side repeats exactly."""
        steady = Difference(_without_noise(found, within), found.tolerant)
        if steady.identical and not steady.doubts:
            moved = any(not one.identical for one in [found, *within])
            return Outcome("fleeting" if moved else "same", steady, runs=runs)
        if runs < sure:
            return Outcome("unsure", steady, is_open=True, runs=runs)
        if fleeting and not steady.identical and _could_be_rounded_times(steady):
            return Outcome("fleeting" if _floats(found) == 1 else "unsure", steady, runs=runs)
        return Outcome("unsure" if steady.identical else "differs", steady, runs=runs)


def _without_noise(found: Difference, within: list[Difference]) -> list[Part]:
    noise: dict[str, list[Elements | str | Doubt]] = {}
    for path, part in (item for one in within for item in one.parts):
        if not isinstance(part, Elements) or part.differs.any():
            noise.setdefault(path, []).append(part)
    parts: list[Part] = []
    for path, part in found.parts:
        if path not in noise:
            parts.append((path, part))
        elif isinstance(part, Elements):
            masks = [
                x.differs
                for x in noise[path]
                if isinstance(x, Elements) and x.differs.shape == part.differs.shape
            ]
            if len(masks) == len(noise[path]):
                parts.append((path, part.only(~np.logical_or.reduce(masks))))
    return parts


def _could_be_rounded_times(found: Difference) -> bool:
    """Clocks repeat themselves only to a few digits."""

    def coarse(values: Array) -> bool:
        return is_float(values.dtype) and all(float(f"{x:.3g}") == x >= 0 for x in values[:100])

    changed = [part for _, part in found.parts if isinstance(part, Elements) and part.differs.any()]
    return not found.changes and all(
        coarse(x[one.differs]) for one in changed for x in (one.good, one.bad)
    )


def _floats(found: Difference) -> int:
    return sum(
        x.good.size for _, x in found.parts if isinstance(x, Elements) and is_float(x.good.dtype)
    )


def _count(found: Difference) -> float:
    return found.differing + len(found.changes)


def _total(found: Difference) -> float:
    return sum(part.summary.mean_error for _, part in found.parts if isinstance(part, Elements))


def _apart(good: list[float], bad: list[float], tests: int) -> bool:
    """The median test, which is exact: is one side more often above the middle of both?"""
    middle = median_low(good + bad)
    if middle == max(good + bad):
        middle = max((size for size in good + bad if size < middle), default=middle)
    above = [[size > middle for size in side] for side in (good, bad)]
    return (
        min(statistics.chance(*above), statistics.chance(*above[::-1]))
        <= statistics.RATE_ERROR / tests
    )
