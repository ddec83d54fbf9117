"""One output over many runs: does it differ between the sides, or only from run to run?"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Any, Literal

import numpy as np

from workbook.measure.rate import Rate
from workbook.measure.sides import Sides
from workbook.measure.values.arrays import Elements
from workbook.measure.values.difference import Difference
from workbook.measure.values.readings import Readings
from workbook.measure.values.walk import Part

NOISY_RUNS = 14  # a value that is new in every run needs so many a side, and gains little from more
TESTS_OF_AN_OUTPUT = 4  # two measures of distance, each in both directions

State = Literal[
    "same",
    "differs",
    "unsure",
    "only_readings",  # all that differs is a time, an address or the like
    "unnoticed",  # it is never shown, and no value in it has changed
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
    readings: Readings,
    sure_runs: int,
    tests: int,
    has_other_streams: bool = False,
) -> Outcome:
    """Runs whose values are equal must share one object. `tests` outputs share the error."""
    good, bad = values
    usual = max(good, key=lambda value: sum(value is other for other in good))

    def in_results(one: Any, other: Any) -> Difference:
        return readings.removed_from(between(one, other))

    across = in_results(usual, bad[0])
    within = [in_results(usual, value) for value in good if value is not usual]
    within += [in_results(bad[0], value) for value in bad if value is not bad[0]]
    has_a_new_form = across.changed_forms and not any(one.changed_forms for one in within)
    if has_a_new_form or all(difference.identical for difference in within):
        outcome = _by_steady_part(across, within, is_sure=len(bad) >= sure_runs)
    else:
        distances = values.map(lambda side: [in_results(usual, value) for value in side])
        usual_index = next(index for index, value in enumerate(good) if value is usual)
        is_noisy = len({id(value) for value in good}) > len(good) / 2
        outcome = _by_distance(distances, usual_index, is_noisy, tests)
        if has_other_streams and outcome.state != "differs":
            outcome = _by_steady_part(across, within, is_sure=len(bad) >= sure_runs)
    if outcome.state == "differs" and readings.shape_the_output:
        return replace(outcome, state="unsure")
    if outcome.state != "same" or not any(mask.any() for mask in readings.masks.values()):
        return outcome
    in_doubt = readings.without_doubts().removed_from(between(usual, bad[0]))
    if in_doubt.differing > across.differing:
        return Outcome("unsure", in_doubt, is_open=len(bad) < sure_runs)
    return replace(outcome, state="only_readings")


def _by_steady_part(across: Difference, within: list[Difference], is_sure: bool) -> Outcome:
    """Judge by the elements that each side repeats exactly."""
    steady = Difference(_without_noise(across, within), across.is_tolerant)
    if steady.identical and not steady.doubts:
        return Outcome("same", steady)
    if not is_sure:
        return Outcome("unsure", steady, is_open=True)
    if steady.identical:  # only private state differs
        return Outcome("unsure", steady)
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
    for size in SIZES:
        if _are_apart(list(map(size, good)), list(map(size, bad)), tests):
            return Outcome("differs", example, outliers=outliers)
    is_open = outliers.runs < NOISY_RUNS if is_noisy else outliers.may_prove_worse
    # Rounding that varies is harmless only if the good side has it too.
    is_harmless = outliers.good.events and all(one.rounding for one in [*good, *bad])
    return Outcome("same" if is_harmless else "unsure", example, is_open, outliers)


def _without_noise(across: Difference, within: list[Difference]) -> list[Part]:
    noise: dict[tuple[str, str], list[object]] = {}
    for difference in within:
        for part in difference.parts:
            if not isinstance(part.found, Elements) or part.found.differs.any():
                noise.setdefault(part.key, []).append(part.found)
    parts = []
    for part in across.parts:
        found = part.found
        if part.key not in noise:
            parts.append(part)
        elif isinstance(found, Elements):
            masks = [
                varying.differs
                for varying in noise[part.key]
                if isinstance(varying, Elements) and varying.differs.shape == found.differs.shape
            ]
            if len(masks) == len(noise[part.key]):  # or else its very form varies
                parts.append(Part(part.path, found.only(~np.logical_or.reduce(masks))))
    return parts


def _count_differences(difference: Difference) -> float:
    return difference.differing + len(difference.changed_forms) + len(difference.layouts)


def _sum_errors(difference: Difference) -> float:
    return sum(part.summary.mean_error for part in difference.elements)


SIZES = (_count_differences, _sum_errors)


def _are_apart(good: list[float], bad: list[float], tests: int) -> bool:
    """The median test, which is exact: is one side more often above the middle of both?"""
    middle = median_low(good + bad)
    if middle == max(good + bad):  # nothing would be above it
        middle = max((size for size in good + bad if size < middle), default=middle)
    above = Rate.of((size > middle for size in good), (size > middle for size in bad))
    swapped = Rate(good=above.bad, bad=above.good)
    tests *= TESTS_OF_AN_OUTPUT
    return above.is_beyond_chance(tests) or swapped.is_beyond_chance(tests)
