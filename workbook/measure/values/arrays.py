"""Two arrays of one shape, compared a piece at a time so that large ones need little memory."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import Literal, NamedTuple

import numpy as np

from workbook.measure.values import sizes
from workbook.measure.values.sizes import Array, Sizes, epsilon, is_float, is_number

# By bytes a float: how many epsilons a reordered sum may plausibly move a result.
ROUNDING_EPSILONS = {1: 1, 2: 4, 4: 128}
WIDE_ROUNDING_EPSILONS = 1024
PIECE = 2**15  # elements
SAMPLE = 2**18  # elements that a plot or a median is taken from
HUGE = 1e300  # stands for a difference that has no size


class Summary(NamedTuple):
    max_abs: float = 0.0
    max_rel: float = 0.0
    max_ulp: int = 0
    mean_error: float = 0.0  # a difference with no size counts as huge
    sizeless: bool = False  # whether a number became NaN, say, or text changed
    rounding: bool = True
    worst: int = 0  # the flat place of a difference that has no size, or else of the largest


class Column(NamedTuple):
    """One place in many items of a list or a dict, such as `rows[key]['id']` for each key."""

    container: str
    keys: Sequence[object]
    within: str = ""

    def path(self, row: int) -> str:
        return f"{self.container}[{self.keys[row]!r}]{self.within}"


@dataclass(frozen=True)
class Elements:
    good: Array
    bad: Array
    differs: Array
    # A text has three sets of elements: its words, the numbers before a unit of time, and the rest.
    role: Literal["values", "words", "times"] = "values"
    column: Column | None = None  # if they were gathered from many items

    def only(self, kept: Array) -> "Elements":
        """With the differences outside a mask left out."""
        return replace(self, differs=self.differs & kept)

    def places(self) -> Iterator[Array]:
        """The flat places that differ, a piece at a time."""
        for piece in pieces(self.differs.size):
            if (found := np.flatnonzero(self.differs.ravel()[piece])).size:
                yield found + piece.start

    def first(self, count: int) -> list[int]:
        return list(map(int, islice(chain.from_iterable(self.places()), count)))

    def index(self, place: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(place, self.differs.shape)))

    def name(self, path: str, index: tuple[int, ...]) -> str:
        """Of one element, as Python would write it."""
        if self.column:
            return self.column.path(*index)
        return f"{path}{list(index)}" if self.differs.size > 1 else path

    def sizes(self, places: Array | slice) -> Sizes:
        return sizes.of(self.good.ravel()[places], self.bad.ravel()[places])

    def sample(self) -> Sizes:
        """Of the differences: all of them, unless they are very many."""
        stride = int(np.count_nonzero(self.differs)) // SAMPLE + 1
        return self.sizes(np.concatenate([piece[::stride].copy() for piece in self.places()]))

    @cached_property
    @np.errstate(all="ignore")
    def summary(self) -> Summary:
        so_far, largest = Summary(), -1.0
        for places in self.places():
            error, scale, ulps = self.sizes(places)
            ranked = np.where(np.isnan(error), np.inf, error)
            worst = so_far.worst
            if ranked.max() > largest:
                largest, worst = ranked.max(), int(places[ranked.argmax()])
            share_of_mean = float((ranked.clip(max=HUGE) / self.differs.size).sum())
            so_far = Summary(
                max_abs=float(np.nanmax(error, initial=so_far.max_abs)),
                max_rel=float(np.nanmax(error / scale, initial=so_far.max_rel)),
                max_ulp=max(so_far.max_ulp, int(ulps.max())),
                mean_error=so_far.mean_error + share_of_mean,
                sizeless=so_far.sizeless or bool(np.isnan(error).any()),
                rounding=so_far.rounding and self._is_rounding(error, scale),
                worst=worst,
            )
        return so_far

    def _is_rounding(self, error: Array, scale: Array) -> bool:
        if np.isnan(error).any() or sizes.is_whole(self.good, self.bad):
            return False
        floats = [x.real.dtype for x in (self.good, self.bad) if is_float(x.real.dtype)]
        coarse = max(floats, key=epsilon)
        allowed = ROUNDING_EPSILONS.get(coarse.itemsize, WIDE_ROUNDING_EPSILONS) * epsilon(coarse)
        return bool(np.all((error == 0) | (error <= allowed * np.fmax(scale, self._typical))))

    @cached_property
    def _typical(self) -> float:
        """A floor, since a result near zero carries the rounding of the terms that cancelled."""
        error, scale, _ = self.sizes(slice(None, None, self.differs.size // SAMPLE + 1))
        finite = scale[np.isfinite(scale) & ~np.isnan(error)]
        return float(np.quantile(finite, 0.5, method="lower")) if finite.size else 0


def pieces(size: int) -> Iterator[slice]:
    return (slice(start, start + PIECE) for start in range(0, size, PIECE))


def compare(good: Array, bad: Array) -> Elements:
    good, bad = (np.ascontiguousarray(x, x.dtype.newbyteorder("=")) for x in (good, bad))
    differs = np.empty(good.size, bool)
    for piece in pieces(good.size):
        differs[piece] = sizes.differs(good.ravel()[piece], bad.ravel()[piece])
    return Elements(good, bad, differs.reshape(good.shape))


def beyond(elements: Elements, rtol: float, atol: float) -> Elements:
    """Only the differences that exceed a tolerance. A NaN or changed text always does."""
    if not (rtol or atol) or not is_number(elements.good.dtype):
        return elements
    kept = np.zeros(elements.differs.size, bool)
    for places in elements.places():
        # Times 1.0, since the absolute value of the lowest integer overflows.
        size = np.nan_to_num(np.abs(elements.good.ravel()[places] * 1.0).astype(float), posinf=0)
        kept[places] = ~(elements.sizes(places).error <= atol + rtol * size)
    return elements.only(kept.reshape(elements.differs.shape))
