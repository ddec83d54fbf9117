"""Which elements of an output are no results: readings of a clock or a gauge, and chance names.

One more pair of runs, with its meters skewed, shows that. The script's text is not consulted.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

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

Key = tuple[tuple[str, str], tuple[int, ...]]  # a part's own, and its shape
Between = Callable[[Any, Any], Difference]


class Table(NamedTuple):
    """The elements of one part on one side."""

    usual: Array  # a row for each run. The first had the seed of the skewed run.
    skewed: Array


@dataclass(frozen=True)
class Readings:
    masks: dict[Key, Array] = field(default_factory=dict)  # true for what is no result
    # One number in each run, which a fast clock makes smaller: it counts work done in a set time.
    count: Sides[list[float]] | None = None
    shape_the_output: bool = False  # whether its very form turns on a meter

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
    masks, count = {}, None
    for key in (key for key in good if key in bad):
        tables = Sides(good[key], bad[key])
        if not all(table.usual.dtype.kind == "f" for table in tables):
            masks[key] = _is_new(tables.good) & _is_new(tables.bad)
            continue
        masks[key] = (_is_far(tables.good) & _is_far(tables.bad)) | _is_a_name(tables)
        (_, role), _ = key
        if role == "times":  # a library may time itself in C, where no meter can be skewed
            masks[key] |= _is_new(tables.good) & _is_new(tables.bad)
        count = count or _first_count(tables)
    are_reshaped = [
        between(values[0], value).changed_forms for values, value in zip(usual, skewed, strict=True)
    ]
    return Readings(masks, count, shape_the_output=all(are_reshaped))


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


def _first_count(tables: Sides[Table]) -> Sides[list[float]] | None:
    def has_fallen(table: Table) -> Array:
        least = table.usual.min(axis=0)
        return np.asarray((table.skewed >= 0) & (FAR_RATIO * table.skewed < least))

    places = np.flatnonzero(has_fallen(tables.good) & has_fallen(tables.bad))
    if not places.size:
        return None
    return tables.map(lambda table: table.usual[:, places[0]].tolist())
