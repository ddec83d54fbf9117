"""Two arrays of one shape, compared element by element."""

from dataclasses import dataclass, field
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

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


def epsilon(dtype: Any) -> float:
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
