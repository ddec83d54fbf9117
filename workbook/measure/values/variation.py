"""One output over many runs: does it differ between the sides, or only from run to run?"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median_low
from typing import Any, Literal

import numpy as np

from workbook.measure.rate import Rate
from workbook.measure.sides import Sides
from workbook.measure.values.arrays import Elements
from workbook.measure.values.difference import Difference
from workbook.measure.values.sizes import Array, is_float
from workbook.measure.values.walk import Part

NOISY_RUNS = 14  # a value that is new in every run needs so many a side, and gains little from more
TESTS_OF_AN_OUTPUT = 4  # two measures of distance, each in both directions
CLOCK_DIGITS = 3  # a printed time repeats itself only if it is rounded to about so many
MAX_LOOKED_AT = 100  # elements

State = Literal[
    "same",
    "differs",
    "unsure",
    "varies_by_nature",  # what differs is a time, an address or the like
]


@dataclass(frozen=True)
class Outcome:
    state: State
    difference: Difference
    is_open: bool = False  # whether more runs could change the state
    # If it varies within a side: the runs that gave another value than the good side's usual one.
    outliers: Rate | None = None


def judge(
    values: Sides[list[Any]],
    between: Callable[[Any, Any], Difference],
    varies_by_nature: bool,
    sure_runs: int,
    tests: int,
) -> Outcome:
    """Runs whose values are equal must share one object. `tests` outputs share the error."""
    good, bad = values
    usual = max(good, key=lambda value: sum(value is other for other in good))
    within = [between(usual, value) for value in good if value is not usual]
    within += [between(bad[0], value) for value in bad if value is not bad[0]]
    if varies_by_nature or all(difference.identical for difference in within):
        is_sure = len(bad) >= sure_runs
        return _by_steady_part(between(usual, bad[0]), within, varies_by_nature, is_sure)
    distances = values.map(lambda side: [between(usual, value) for value in side])
    usual_index = next(index for index, value in enumerate(good) if value is usual)
    is_noisy = len({id(value) for value in good}) > len(good) / 2
    return _by_distance(distances, usual_index, is_noisy, tests)


def _by_steady_part(
    across: Difference, within: list[Difference], varies_by_nature: bool, is_sure: bool
) -> Outcome:
    """Judge by the elements that each side repeats exactly."""
    steady = Difference(_without_noise(across, within), across.is_tolerant)
    if steady.identical and not steady.doubts:
        has_moved = any(not difference.identical for difference in [across, *within])
        return Outcome("varies_by_nature" if has_moved else "same", steady)
    if not is_sure:
        return Outcome("unsure", steady, is_open=True)
    if steady.identical:  # only private state differs
        return Outcome("unsure", steady)
    if varies_by_nature and _could_be_rounded_times(steady):
        # The output's only float must be its time. Of several, one may be a result.
        return Outcome("varies_by_nature" if _count_floats(across) == 1 else "unsure", steady)
    return Outcome("differs", steady)


def _by_distance(
    distances: Sides[list[Difference]], usual_index: int, is_noisy: bool, tests: int
) -> Outcome:
    """Judge by how far each run is from the good side's usual value."""
    good, bad = distances
    outliers = Rate.of((not one.identical for one in good), (not one.identical for one in bad))
    example = next((one for one in [*bad, *good] if not one.identical), bad[0])
    # The run that gave the usual value is at no distance by construction, so it is left out.
    good = good[:usual_index] + good[usual_index + 1 :]
    for size in (_count_differences, _sum_errors):
        if _are_apart(list(map(size, good)), list(map(size, bad)), tests):
            return Outcome("differs", example, outliers=outliers)
    is_open = outliers.runs < NOISY_RUNS if is_noisy else outliers.may_prove_worse
    # Rounding that varies is harmless only if the good side has it too.
    is_harmless = outliers.good.events and all(one.rounding for one in [*good, *bad])
    return Outcome("same" if is_harmless else "unsure", example, is_open, outliers)


def _without_noise(across: Difference, within: list[Difference]) -> list[Part]:
    noise: dict[str, list[object]] = {}
    for difference in within:
        for path, found in difference.parts:
            if not isinstance(found, Elements) or found.differs.any():
                noise.setdefault(path, []).append(found)
    parts = []
    for path, found in across.parts:
        if path not in noise:
            parts.append(Part(path, found))
        elif isinstance(found, Elements):
            masks = [
                varying.differs
                for varying in noise[path]
                if isinstance(varying, Elements) and varying.differs.shape == found.differs.shape
            ]
            if len(masks) == len(noise[path]):  # or else its very form varies
                parts.append(Part(path, found.only(~np.logical_or.reduce(masks))))
    return parts


def _could_be_rounded_times(difference: Difference) -> bool:
    def are_coarse(values: Array) -> bool:
        if not is_float(values.dtype):
            return False
        return all(x >= 0 and float(f"{x:.{CLOCK_DIGITS}g}") == x for x in values[:MAX_LOOKED_AT])

    changed = [part for part in difference.elements if part.differs.any()]
    return not difference.changed_forms and all(
        are_coarse(part.good[part.differs]) and are_coarse(part.bad[part.differs])
        for part in changed
    )


def _count_floats(difference: Difference) -> int:
    return sum(part.good.size for part in difference.elements if is_float(part.good.dtype))


def _count_differences(difference: Difference) -> float:
    return difference.differing + len(difference.changed_forms)


def _sum_errors(difference: Difference) -> float:
    return sum(part.summary.mean_error for part in difference.elements)


def _are_apart(good: list[float], bad: list[float], tests: int) -> bool:
    """The median test, which is exact: is one side more often above the middle of both?"""
    middle = median_low(good + bad)
    if middle == max(good + bad):  # nothing would be above it
        middle = max((size for size in good + bad if size < middle), default=middle)
    above = Rate.of((size > middle for size in good), (size > middle for size in bad))
    swapped = Rate(good=above.bad, bad=above.good)
    tests *= TESTS_OF_AN_OUTPUT
    return above.is_beyond_chance(tests) or swapped.is_beyond_chance(tests)
