"""Two arrays of one shape, compared element by element."""

from dataclasses import dataclass, field, replace
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from workbook.text import listed

Array = NDArray[Any]
# By bytes a float: how many epsilons a reordered sum may plausibly move a result.
ROUNDING_EPSILONS = {1: 1, 2: 4, 4: 128}
WIDE_ROUNDING_EPSILONS = 1024


@dataclass(frozen=True)
class Elements:
    good: Array
    bad: Array
    differs: Array
    error: Array  # absolute; NaN where the difference has no size
    max_rel: float = 0.0
    ulps: Array = field(default_factory=lambda: np.zeros(0, np.uint64))  # where they differ
    rounding: bool = False

    def only(self, kept: Array) -> "Elements":
        """With the differences outside a mask left out."""
        differs = self.differs & kept
        ulps = self.ulps[differs[self.differs]] if self.ulps.size else self.ulps
        error = np.where(differs, self.error, 0)
        relative = (
            _largest_relative(error, np.abs(self.good * 1.0), np.abs(self.bad * 1.0))
            if self.max_rel
            else 0
        )
        return replace(self, differs=differs, error=error, max_rel=relative, ulps=ulps)

    @property
    def max_abs(self) -> float:
        return float(np.nanmax(self.error, initial=0))

    @property
    def sizeless(self) -> int:
        """Differences such as a number that became NaN, or changed text."""
        return int(np.isnan(self.error).sum())


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or "float" in dtype.name


def is_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuc" or is_float(dtype)


def epsilon(dtype: DTypeLike) -> float:
    return float(ml_dtypes.finfo(dtype).eps)  # type: ignore[no-untyped-call]


def compare(good: Array, bad: Array) -> Elements:
    good, bad = (
        np.atleast_1d(x.astype(x.dtype.newbyteorder("="), copy=False)) for x in (good, bad)
    )
    kinds = {good.dtype.kind, bad.dtype.kind}
    with np.errstate(all="ignore"):
        if not (is_number(good.dtype) and is_number(bad.dtype)):
            return _compare_others(good, bad)
        if kinds <= set("biu"):
            return _compare_integers(good, bad)
        if "c" in kinds:
            return _compare_complex(good, bad)
        return _compare_floats(good, bad)


def _compare_others(good: Array, bad: Array) -> Elements:
    if good.dtype.kind == bad.dtype.kind:
        differs = good != bad
        if good.dtype.kind in "mM":
            differs &= ~(np.isnat(good) & np.isnat(bad))
    else:
        differs = np.ones(good.shape, bool)
    return Elements(good, bad, differs, np.where(differs, np.nan, 0.0))


def _compare_integers(good: Array, bad: Array) -> Elements:
    if np.result_type(good, bad).kind == "f":  # uint64 beside int64 has no common integer type
        differs = (good.astype(object) != bad.astype(object)).astype(bool)
    else:
        differs = good != bad
    error = np.zeros(good.shape)
    error[differs] = np.abs(good[differs].astype(object) - bad[differs].astype(object))
    return Elements(good, bad, differs, error, _largest_relative(error, good, bad))


def _compare_complex(good: Array, bad: Array) -> Elements:
    size = np.fmax(np.abs(good), np.abs(bad)).astype(np.float64)
    real = _compare_floats(good.real, bad.real, size)
    imaginary = _compare_floats(good.imag, bad.imag, size)
    differs, error = real.differs | imaginary.differs, np.hypot(real.error, imaginary.error)
    ulps = np.zeros(good.shape, np.uint64)
    for part in (real, imaginary):
        if part.ulps.size:
            ulps[part.differs] = np.maximum(ulps[part.differs], part.ulps)
    relative = _largest_relative(error, size, size)
    rounding = real.rounding and imaginary.rounding
    return Elements(good, bad, differs, error, relative, ulps[differs], rounding)


def _compare_floats(good: Array, bad: Array, size: Array | None = None) -> Elements:
    wide: Any = np.longdouble if max(good.itemsize, bad.itemsize) > 8 else np.float64
    a, b = good.astype(wide), bad.astype(wide)
    both_nan, finite = np.isnan(a) & np.isnan(b), np.isfinite(a) & np.isfinite(b)
    ulps = np.zeros(0, np.uint64)
    if good.dtype == bad.dtype and wide is np.float64:
        bits = [np.ascontiguousarray(x).view(f"u{x.itemsize}") for x in (good, bad)]
        differs = bits[0] != bits[1]
        first, second = (_ordinal(x[differs]) for x in bits)
        ulps = np.where(finite[differs], np.maximum(first, second) - np.minimum(first, second), 0)
    else:  # no common bit pattern (a long double's holds padding), so go by value and sign
        differs = ~both_nan & ((a != b) | (np.signbit(a) != np.signbit(b)))
    error = np.where(finite, np.abs(a - b), np.where(differs & ~both_nan, np.nan, 0))
    error = error.astype(np.float64)

    size = np.fmax(np.abs(a), np.abs(b)) if size is None else size
    # A result near zero carries the rounding of the terms that cancelled, so the floor is the
    # array's typical size.
    typical = np.quantile(size[finite], 0.5, method="lower") if finite.any() else 0
    coarse = max((x.dtype for x in (good, bad) if is_float(x.dtype)), key=epsilon, default=a.dtype)
    allowed = ROUNDING_EPSILONS.get(coarse.itemsize, WIDE_ROUNDING_EPSILONS) * epsilon(coarse)
    rounding = bool(np.all((error == 0) | (error <= allowed * np.fmax(size, typical))))
    return Elements(good, bad, differs, error, _largest_relative(error, a, b), ulps, rounding)


def _ordinal(bits: Array) -> Array:
    """Floats' places on the number line, with both zeros at the same place."""
    sign = np.uint64(1 << (8 * bits.itemsize - 1))
    bits = bits.astype(np.uint64)
    magnitude = bits & (sign - np.uint64(1))
    return np.where(bits & sign, sign - magnitude, sign + magnitude)


def _largest_relative(error: Array, good: Array, bad: Array) -> float:
    moved = error > 0
    size = np.maximum(*(np.abs(x[moved].astype(np.float64)) for x in (good, bad)))
    return float(np.max(error[moved] / size, initial=0))


def beyond(elements: Elements, rtol: float, atol: float) -> Elements:
    """Only the differences that exceed a tolerance. A NaN or changed text always does."""
    if not (rtol or atol) or not is_number(elements.good.dtype) or not elements.differs.any():
        return elements
    size = np.nan_to_num(np.abs(elements.good * 1.0).astype(np.float64), posinf=0)
    return elements.only(~(elements.error <= atol + rtol * size))


def worst_index(elements: Elements) -> tuple[int, ...]:
    """A difference that has no size, or else the largest."""
    sizes = np.where(elements.differs, np.nan_to_num(elements.error, nan=np.inf), -1)
    return tuple(map(int, np.unravel_index(np.argmax(sizes), sizes.shape)))


def pattern(elements: Elements) -> str:
    """A sentence for a change that keeps the content: of signs, of order, or of labels."""
    good, bad = elements.good, elements.bad
    if good.dtype.kind not in "iufSUO" or bad.dtype.kind != good.dtype.kind:
        return ""
    if _alike(good, bad):
        return ""
    if good.dtype.kind in "if" and _alike(np.abs(good), np.abs(bad)):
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
    if good.size > 1 and _alike(np.sort(good, None), np.sort(bad, None)):
        return "They are the same values in another order."
    if good.dtype.kind in "iu" and good.size > 3:
        pairs = len(np.unique(np.stack([good.ravel(), bad.ravel()]), axis=1).T)
        if 1 < pairs <= good.size / 2 and pairs == len(np.unique(good)) == len(np.unique(bad)):
            return "They are the same groups under other numbers."
    return ""


def _alike(one: Array, other: Array) -> bool:
    if one.dtype.kind != "f":
        return bool(np.array_equal(one, other))
    scale = np.max(np.abs(one), initial=0, where=np.isfinite(one))
    return bool(np.allclose(one, other, rtol=1e-5, atol=1e-9 * scale, equal_nan=True))
