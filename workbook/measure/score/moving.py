"""With no score named: the shown numbers that differ between the sides and move with the seed."""

import math
from collections.abc import Sequence

from workbook.measure.fault import Number
from workbook.measure.runs import Pair, Runs, by_side
from workbook.measure.score import numbers
from workbook.measure.score.statistics import ROUNDING
from workbook.measure.sides import Sides
from workbook.subjects.run import Run

MAX_NUMBERS = 20  # the last ones. Any more are data, and are compared as results.


def differing(runs: Runs) -> dict[Number, Sides[list[float]]]:
    """Each with its values at the seeds so far. One of the size of rounding is no score."""
    if not runs.are_scripts or runs.sides.bad.case.kind.runs_tests:
        return {}
    pairs = [pair for pair in runs.pairs if not (pair.is_repeat or pair.has_failures)]
    found = {}
    for number in _shown(pairs[0].good, runs) if pairs else ():
        good, bad = values = _values(number, pairs, runs)
        both = [two for two in zip(good, bad, strict=True) if all(map(math.isfinite, two))]
        differs = not all(math.isclose(*two, rel_tol=ROUNDING) for two in both)
        if differs and max(abs(one) for one, _ in both) > ROUNDING:
            found[number] = values
    return found


def is_repeated(number: Number, runs: Runs) -> bool:
    """Whether one seed gives it again, even with skewed clocks. A time or a process id fails."""
    skewed = runs.skewed
    alike = [pair for pair in runs.pairs if skewed and pair.seed == skewed.seed]
    if not (skewed and alike):
        return False
    return _values(number, [skewed], runs) == _values(number, alike[:1], runs)


def varies(values: list[float]) -> bool:
    return len(set(filter(math.isfinite, values))) > 1


def numbers_in(runs: Runs) -> list[Number]:
    moving = [
        number
        for number, values in differing(runs).items()
        if all(map(varies, values)) and is_repeated(number, runs)
    ]
    return moving[-MAX_NUMBERS:]


def _shown(run: Run, runs: Runs) -> numbers.Numbers:
    return numbers.shown_by(run, runs, with_tables=False)


def _values(number: Number, pairs: Sequence[Pair], runs: Runs) -> Sides[list[float]]:
    return by_side(pairs).map(
        lambda side: [_shown(run, runs).get(number, math.nan) for run in side]
    )
