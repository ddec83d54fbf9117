"""How far apart the elements of two flat arrays are."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]


class Sizes(NamedTuple):
    error: Array  # absolute; NaN where the difference has no size
    scale: Array  # the larger magnitude of the two
    ulps: Array  # zeros where the two share no bit pattern


def is_float(dtype: np.dtype[Any]) -> bool:
    return dtype.kind == "f" or "float" in dtype.name


def is_number(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuc" or is_float(dtype)


def is_whole(good: Array, bad: Array) -> bool:
    return good.dtype.kind in "biu" and bad.dtype.kind in "biu"


def epsilon(dtype: DTypeLike) -> float:
    try:
        return float(np.finfo(dtype).eps)
    except (TypeError, ValueError):
        import ml_dtypes  # it takes most of a second to load

        return float(ml_dtypes.finfo(dtype).eps)  # type: ignore[no-untyped-call]


def differs(good: Array, bad: Array) -> Array:
    """Floats of one type differ if any bit does."""
    if not (is_number(good.dtype) and is_number(bad.dtype)):
        if good.dtype.kind != bad.dtype.kind:
            return np.ones(good.shape, bool)
        if good.dtype.kind in "mM":
            return np.asarray((good != bad) & ~(np.isnat(good) & np.isnat(bad)))
        return np.asarray(good != bad)
    if is_whole(good, bad):
        good, bad = _in_one_type(good, bad)
        return np.asarray(good != bad, bool)
    if "c" in (good.dtype.kind, bad.dtype.kind):
        return np.asarray(differs(good.real, bad.real) | differs(good.imag, bad.imag))
    if _share_bits(good, bad):
        return np.asarray(_bits(good) != _bits(bad))
    a, b = _widened(good, bad)
    unequal = (a != b) | (np.signbit(a) != np.signbit(b))
    return np.asarray(unequal & ~(np.isnan(a) & np.isnan(b)))


@np.errstate(all="ignore")
def of(good: Array, bad: Array) -> Sizes:
    """Elements that are not numbers are taken to differ."""
    no_ulps = np.zeros(good.shape, np.uint64)
    if not (is_number(good.dtype) and is_number(bad.dtype)):
        return Sizes(np.full(good.shape, np.nan), np.zeros(good.shape), no_ulps)
    if is_whole(good, bad):
        scale = np.maximum(np.abs(good.astype(float)), np.abs(bad.astype(float)))
        return Sizes(_distance(*_in_one_type(good, bad)).astype(float), scale, no_ulps)
    if "c" in (good.dtype.kind, bad.dtype.kind):
        real, imaginary = of(good.real, bad.real), of(good.imag, bad.imag)
        error = np.hypot(real.error, imaginary.error)
        scale = np.fmax(np.abs(good), np.abs(bad)).astype(float)
        return Sizes(error, scale, np.maximum(real.ulps, imaginary.ulps))
    a, b = _widened(good, bad)
    finite, alike = np.isfinite(a) & np.isfinite(b), (a == b) | (np.isnan(a) & np.isnan(b))
    error = np.where(finite, np.abs(a - b), np.where(alike, 0, np.nan)).astype(float)
    scale = np.fmax(np.abs(a), np.abs(b)).astype(float)
    if not _share_bits(good, bad):
        return Sizes(error, scale, no_ulps)
    return Sizes(error, scale, np.where(finite, _distance(_ordinal(good), _ordinal(bad)), no_ulps))


def _in_one_type(good: Array, bad: Array) -> tuple[Array, Array]:
    if np.result_type(good, bad).kind == "f":  # uint64 beside int64 has no common integer type
        return good.astype(object), bad.astype(object)
    return good, bad


def _distance(one: Array, other: Array) -> Array:
    """Between integers, exactly: unsigned subtraction wraps back to the right answer."""
    kind = object if one.dtype == object else np.uint64
    return np.asarray(np.maximum(one, other).astype(kind) - np.minimum(one, other).astype(kind))


def _widened(good: Array, bad: Array) -> tuple[Array, Array]:
    wide: Any = np.longdouble if max(good.itemsize, bad.itemsize) > 8 else np.float64
    with np.errstate(all="ignore"):
        return good.astype(wide), bad.astype(wide)


def _share_bits(good: Array, bad: Array) -> bool:
    return bool(good.dtype == bad.dtype and good.itemsize <= 8)  # a long double holds padding


def _bits(floats: Array) -> Array:
    return np.ascontiguousarray(floats).view(f"u{floats.itemsize}")


def _ordinal(floats: Array) -> Array:
    """Their places on the number line, with both zeros at the same place."""
    sign, bits = np.uint64(1 << (8 * floats.itemsize - 1)), _bits(floats).astype(np.uint64)
    magnitude = bits & (sign - np.uint64(1))
    return np.where(bits & sign, sign - magnitude, sign + magnitude)
