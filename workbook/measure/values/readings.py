"""Which elements of an output are no results: readings of a clock or a gauge, and chance names.

One more pair of runs, with its meters skewed, shows that. The script's text is not consulted.
A result can rest on the clock too, as an age does. So where the sides differ steadily, it is not
enough that an element moves: the gap between the sides has to grow or shrink with the meter.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from workbook.measure.sides import Sides
from workbook.measure.values.arrays import Elements
from workbook.measure.values.difference import Difference
from workbook.measure.values.sizes import Array
from workbook.measure.values.walk import Part

MAX_ELEMENTS = 100_000  # a larger array is data, and would be slow to go through
# A skewed meter has moved a number if it is this many interquartile ranges away, or this many
# times larger or smaller.
FAR_RANGES, FAR_RATIO = 40, 30
FAR_GAP = 10  # less than FAR_RATIO, since rounding can widen the usual gap between the sides
NUMBER = re.compile(r"-?\d+(?::\d\d)*\.?\d*(?:e[-+]?\d+)?")  # or a time, such as 0:01:30

Key = tuple[tuple[str, str], tuple[int, ...]]  # a part's own, and its shape
Between = Callable[[Any, Any], Difference]


class Table(NamedTuple):
    """The elements of one part on one side."""

    usual: Array  # a row for each run. The first had the seed of the skewed run.
    skewed: Array


@dataclass(frozen=True)
class Readings:
    masks: dict[Key, Array] = field(default_factory=dict)  # true for what is no result
    sure_masks: dict[Key, Array] = field(default_factory=dict)  # without what is in doubt
    # One number in each run, which a fast clock makes smaller: it counts work done in a set time.
    count: Sides[list[float]] | None = None
    shape_the_output: bool = False  # whether its very form turns on a meter

    def without_doubts(self) -> "Readings":
        return replace(self, masks=self.sure_masks)

    def removed_from(self, difference: Difference) -> Difference:
        parts = []
        for part in difference.parts:
            if isinstance(part.found, Elements) and _key(part) in self.masks:
                mask = self.masks[_key(part)].reshape(part.found.differs.shape)
                part = Part(part.path, part.found.only(~mask))
            parts.append(part)
        return replace(difference, parts=parts)


def learn(usual: Sides[list[Any]], skewed: Sides[Any], between: Between) -> Readings:
    """An element has to move on both sides. On one alone, that is a fault such as a race."""
    good = _tables(usual.good, skewed.good, between)
    bad = _tables(usual.bad, skewed.bad, between)
    masks, sure_masks, count = {}, {}, None
    for key in (key for key in good if key in bad):
        tables = Sides(good[key], bad[key])
        (_, role), _ = key
        moved = _is_new(tables.good) & _is_new(tables.bad)
        if all(table.usual.dtype.kind == "f" for table in tables):
            count = count or _first_count(tables)
            if role != "times":  # a library may time itself in C, where no meter can be skewed
                moved = _is_far(tables.good) & _is_far(tables.bad)
            moved |= _is_a_name(tables)
        masks[key], sure_masks[key] = moved, moved.copy()
        for place in np.flatnonzero(moved & _differs_steadily(tables)):
            meaning = _meaning_of_gap(tables, int(place))
            masks[key][place], sure_masks[key][place] = meaning != "result", meaning == "reading"
    are_reshaped = [
        between(values[0], value).changed_forms for values, value in zip(usual, skewed, strict=True)
    ]
    return Readings(masks, sure_masks, count, shape_the_output=all(are_reshaped))


def _key(part: Part) -> Key:
    assert isinstance(part.found, Elements)
    return part.key, part.found.differs.shape


def _tables(usual: list[Any], skewed: Any, between: Between) -> dict[Key, Table]:
    first = usual[0]
    each_run = [_parts(first, value, between) for value in [*usual, skewed]]
    tables = {}
    for key, in_skewed in each_run[-1].items():
        # A part that is equal to the first run's may be left out of their difference.
        rows = [parts[key].bad if key in parts else in_skewed.good for parts in each_run]
        dtype = float if all(row.dtype.kind in "iuf" for row in rows) else object
        table = np.array([row.ravel().astype(dtype) for row in rows])
        tables[key] = Table(table[:-1], table[-1])
    return tables


def _parts(first: Any, value: Any, between: Between) -> dict[Key, Elements]:
    if value is first:
        return {}
    return {
        _key(part): part.found
        for part in between(first, value).parts
        if isinstance(part.found, Elements) and 0 < part.found.differs.size <= MAX_ELEMENTS
    }


def _is_new(table: Table) -> Array:
    """Whether no usual run gave it, not even the one with the same seed."""
    return np.asarray((table.usual != table.skewed).all(axis=0), bool)


@np.errstate(all="ignore")
def _is_far(table: Table) -> Array:
    # Not the whole range, which one disturbed run can stretch without end.
    low, middle, high = np.percentile(table.usual, [25, 50, 75], axis=0)
    ratio = np.abs(table.skewed / middle)
    is_far = np.abs(table.skewed - middle) > FAR_RANGES * (high - low)
    return np.asarray(_is_new(table) & (is_far | (ratio > FAR_RATIO) | (ratio < 1 / FAR_RATIO)))


def _is_a_name(tables: Sides[Table]) -> Array:
    """A whole number such as a process id: new in every run, and no larger on either side."""
    good, bad = tables.map(lambda table: np.vstack([table.usual, table.skewed]))
    ordered = np.sort(np.vstack([good, bad]), axis=0)
    with np.errstate(all="ignore"):
        are_whole = (ordered % 1 == 0).all(axis=0)
    are_distinct = (ordered[1:] != ordered[:-1]).all(axis=0)
    overlap = (good.min(axis=0) < bad.max(axis=0)) & (bad.min(axis=0) < good.max(axis=0))
    return np.asarray(are_whole & are_distinct & overlap)


def _differs_steadily(tables: Sides[Table]) -> Array:
    good, bad = tables.good.usual, tables.bad.usual
    are_steady = (good == good[0]).all(axis=0) & (bad == bad[0]).all(axis=0)
    return np.asarray(are_steady & (good[0] != bad[0]), bool)


def _meaning_of_gap(tables: Sides[Table], place: int) -> Literal["reading", "result", "doubt"]:
    """A skewed meter scales the gap between two readings, and leaves that between two ages."""
    usual = tables.map(lambda table: table.usual[0, place])
    skewed = tables.map(lambda table: table.skewed[place])
    if skewed.good == skewed.bad:
        return "reading"
    numbers = [map(_size, NUMBER.findall(str(element))) for element in (*usual, *skewed)]
    growths = [
        (skewed_bad - skewed_good) / (bad - good)
        for good, bad, skewed_good, skewed_bad in zip(*numbers, strict=False)
        if good != bad
    ]
    if growths and all(growth > FAR_GAP or 0 < growth < 1 / FAR_GAP for growth in growths):
        return "reading"
    if growths and isinstance(usual.good, float) and math.isclose(growths[0], 1):
        return "result"
    return "doubt"


def _size(number: str) -> float:
    return reduce(lambda larger, smaller: 60 * larger + smaller, map(float, number.split(":")))


def _first_count(tables: Sides[Table]) -> Sides[list[float]] | None:
    def has_fallen(table: Table) -> Array:
        least = table.usual.min(axis=0)
        return np.asarray((table.skewed >= 0) & (FAR_RATIO * table.skewed < least))

    places = np.flatnonzero(has_fallen(tables.good) & has_fallen(tables.bad))
    if not places.size:
        return None
    return tables.map(lambda table: table.usual[:, places[0]].tolist())
