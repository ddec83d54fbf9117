"""Two arrays of one shape, compared a piece at a time so that large ones need little memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from workbook.measure import sizes
from workbook.measure.sizes import Array, Sizes, epsilon, is_float, is_number
from workbook.text import listed

# By bytes a float: how many epsilons a reordered sum may plausibly move a result.
ROUNDING_EPSILONS = {1: 1, 2: 4, 4: 128}
WIDE_ROUNDING_EPSILONS = 1024
PIECE, SAMPLE = 2**15, 2**18  # elements
HUGE = 1e300


class Summary(NamedTuple):
    max_abs: float = 0.0
    max_rel: float = 0.0
    max_ulp: int = 0
    mean_error: float = 0.0  # a difference with no size counts as huge
    sizeless: bool = False  # whether a number became NaN, say, or text changed
    rounding: bool = True
    worst: int = 0  # the flat place of a difference that has no size, or else of the largest


@dataclass(frozen=True)
class Elements:
    good: Array
    bad: Array
    differs: Array

    def only(self, kept: Array) -> "Elements":
        """With the differences outside a mask left out."""
        return replace(self, differs=self.differs & kept)

    def places(self) -> Iterator[Array]:
        """The flat places that differ, a piece at a time."""
        for piece in _pieces(self.differs.size):
            if (found := np.flatnonzero(self.differs.ravel()[piece])).size:
                yield found + piece.start

    def first(self, count: int) -> list[int]:
        return list(map(int, islice(chain.from_iterable(self.places()), count)))

    def index(self, place: int) -> tuple[int, ...]:
        return tuple(map(int, np.unravel_index(place, self.differs.shape)))

    def sizes(self, places: Array | slice) -> Sizes:
        return sizes.of(self.good.ravel()[places], self.bad.ravel()[places])

    def sample(self) -> Sizes:
        """Of the differences: all of them, unless they are very many."""
        stride = int(np.count_nonzero(self.differs)) // SAMPLE + 1
        return self.sizes(np.concatenate([one[::stride].copy() for one in self.places()]))

    @cached_property
    @np.errstate(all="ignore")
    def summary(self) -> Summary:
        found, gravest = Summary(), -1.0
        for places in self.places():
            error, scale, ulps = self.sizes(places)
            ranked = np.where(np.isnan(error), np.inf, error)
            worst = int(places[ranked.argmax()]) if ranked.max() > gravest else found.worst
            gravest = max(gravest, ranked.max())
            found = Summary(
                float(np.nanmax(error, initial=found.max_abs)),
                float(np.nanmax(error / scale, initial=found.max_rel)),
                max(found.max_ulp, int(ulps.max())),
                found.mean_error + float((ranked.clip(max=HUGE) / self.differs.size).sum()),
                found.sizeless or bool(np.isnan(error).any()),
                found.rounding and self._is_rounding(error, scale),
                worst,
            )
        return found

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


def _pieces(size: int) -> Iterator[slice]:
    return (slice(start, start + PIECE) for start in range(0, size, PIECE))


def compare(good: Array, bad: Array) -> Elements:
    good, bad = (np.ascontiguousarray(x, x.dtype.newbyteorder("=")) for x in (good, bad))
    differs = np.empty(good.size, bool)
    for piece in _pieces(good.size):
        differs[piece] = sizes.differs(good.ravel()[piece], bad.ravel()[piece])
    return Elements(good, bad, differs.reshape(good.shape))


def beyond(elements: Elements, rtol: float, atol: float) -> Elements:
    """Only the differences that exceed a tolerance. A NaN or changed text always does."""
    if not (rtol or atol) or not is_number(elements.good.dtype):
        return elements
    kept = np.zeros(elements.differs.size, bool)
    for places in elements.places():
        size = np.nan_to_num(np.abs(elements.good.ravel()[places] * 1.0).astype(float), posinf=0)
        kept[places] = ~(elements.sizes(places).error <= atol + rtol * size)
    return elements.only(kept.reshape(elements.differs.shape))


def pattern(elements: Elements) -> str:
    """A sentence for a change that keeps the content: of signs, of order, or of labels."""
    good, bad = elements.good, elements.bad
    if good.dtype.kind not in "iufSUO" or bad.dtype.kind != good.dtype.kind:
        return ""
    if _alike(good, bad):
        return ""
    if good.dtype.kind in "if" and _alike(good, bad, unsigned=True):
        flipped = (np.sign(good) * np.sign(bad) < 0) & (
            np.abs(good) > 1e-6 * np.nanmax(np.abs(good))
        )
        for axis, noun in ((0, "column"), (1, "row")) if good.ndim == 2 else ():
            whole = flipped.any(axis)
            if not whole.all() and not (np.expand_dims(whole, axis) & (good * bad > 0)).any():
                return (
                    f"Only the sign is flipped, in {noun}"
                    f" {listed([*map(str, np.flatnonzero(whole)[:8])])}."
                )
        return "Only the sign is flipped."
    if good.size > 1 and _is_reordered(good.ravel(), bad.ravel()):
        return "They are the same values in another order."
    if good.dtype.kind in "iu" and good.size > 3:
        # Its start is looked at first, since sorting it all is slow.
        good, bad = good.ravel(), bad.ravel()
        if _groups(good[:PIECE], bad[:PIECE]) and 1 < _groups(good, bad) <= good.size / 2:
            return "They are the same groups under other numbers."
    return ""


def _is_reordered(good: Array, bad: Array) -> bool:
    if good.dtype.kind in "iuf":  # spares most large arrays the sort
        one, other = (np.array([np.fmin.reduce(x), np.fmax.reduce(x)]) for x in (good, bad))
        if not _alike(one, other):
            return False
    return _alike(np.sort(good), np.sort(bad))


def _groups(good: Array, bad: Array) -> int:
    """How many labels there are, if each on one side has its match on the other; or else 0."""
    (names, first, which), others = np.unique(good, True, True), np.unique(bad)
    matched = len(names) == len(others) and np.array_equal(bad[first][which], bad)
    return len(names) if matched else 0


def _alike(one: Array, other: Array, unsigned: bool = False) -> bool:
    one, other, slack = one.ravel(), other.ravel(), 0.0
    if one.dtype.kind == "f":
        parts = (np.abs(one[piece]) for piece in _pieces(one.size))
        slack = 1e-9 * max(float(np.max(x, initial=0, where=np.isfinite(x))) for x in parts)
    for piece in _pieces(one.size):
        a, b = one[piece], other[piece]
        if unsigned:
            a, b = np.abs(a), np.abs(b)
        if one.dtype.kind != "f":
            if not np.array_equal(a, b):
                return False
        elif not np.allclose(a, b, rtol=1e-5, atol=slack, equal_nan=True):
            return False
    return True
