"""Changes that keep an array's content: of its signs, of its order, or of its groups' numbers."""

import numpy as np

from workbook.measure.values.sizes import Array
from workbook.text import listed

# Floats this close pass for the same here, since a flip or a new order also changes the rounding.
RTOL, ATOL_SHARE = 1e-5, 1e-9
NEGLIGIBLE_SHARE = 1e-6  # of the largest element; the sign of anything smaller says nothing
MIN_GROUPED = 4  # elements
MAX_ELEMENTS = 2**22  # more would take too much time and memory to sort
MAX_NAMED = 8  # rows or columns


def describe(good: Array, bad: Array) -> list[str]:
    """A sentence, if the change is one of these."""
    kind = good.dtype.kind
    if kind not in "iufSUO" or bad.dtype.kind != kind or good.size > MAX_ELEMENTS:
        return []
    if _are_alike(good, bad):
        return []
    if kind in "if" and _are_alike(np.abs(good), np.abs(bad)):
        return [f"Only the sign is flipped{_where_flipped(good, bad)}."]
    if _are_alike(np.sort(good, axis=None), np.sort(bad, axis=None)):
        return ["They are the same values in another order."]
    if kind in "iu" and good.size >= MIN_GROUPED and _is_renumbered(good.ravel(), bad.ravel()):
        return ["They are the same groups under other numbers."]
    return []


def _where_flipped(good: Array, bad: Array) -> str:
    """Eigenvectors and the like flip by whole columns or rows."""
    if good.ndim != 2:
        return ""
    matters = np.abs(good) > NEGLIGIBLE_SHARE * np.nanmax(np.abs(good))
    has_flipped, has_stayed = matters & (np.sign(good) * np.sign(bad) < 0), good * bad > 0
    for axis, name in enumerate(["column", "row"]):
        flipped, stayed = has_flipped.any(axis), has_stayed.any(axis)
        if flipped.any() and not flipped.all() and not (flipped & stayed).any():
            indices = [str(index) for index in np.flatnonzero(flipped)[:MAX_NAMED]]
            return f", in {name} {listed(indices)}"
    return ""


def _is_renumbered(good: Array, bad: Array) -> bool:
    """Whether each label on one side has its match on the other."""
    labels, first_places, label_indices = np.unique(good, return_index=True, return_inverse=True)
    if not 1 < len(labels) <= good.size / 2 or len(labels) != len(np.unique(bad)):
        return False
    return np.array_equal(bad[first_places][label_indices], bad)


def _are_alike(good: Array, bad: Array) -> bool:
    if good.dtype.kind != "f":
        return np.array_equal(good, bad)
    largest = float(np.max(np.abs(good), initial=0, where=np.isfinite(good)))
    return np.allclose(good, bad, rtol=RTOL, atol=ATOL_SHARE * largest, equal_nan=True)
