"""Changes that keep an array's content: of its signs, of its order, or of its groups' numbers."""

from typing import Literal, NamedTuple

import numpy as np

from workbook.measure.values.arrays import PIECE, Elements, pieces
from workbook.measure.values.sizes import Array

# Floats this close pass for the same here, since a flip or a new order also changes the rounding.
RTOL, ATOL_SHARE = 1e-5, 1e-9
NEGLIGIBLE_SHARE = 1e-6  # of the largest element; the sign of anything smaller says nothing
MIN_GROUPED = 4  # elements


class Pattern(NamedTuple):
    kind: Literal["signs", "order", "groups"]
    axis: Literal["column", "row"] | None = None  # if whole ones of a matrix have flipped
    flipped: tuple[int, ...] = ()


def find(elements: Elements) -> Pattern | None:
    good, bad = elements.good, elements.bad
    kind = good.dtype.kind
    if kind not in "iufSUO" or bad.dtype.kind != kind or _are_alike(good, bad):
        return None
    if kind in "if" and _are_alike(good, bad, without_signs=True):
        return _flipped_signs(good, bad)
    if good.size > 1 and _is_reordered(good.ravel(), bad.ravel()):
        return Pattern("order")
    if kind in "iu" and good.size >= MIN_GROUPED and _is_renumbered(good.ravel(), bad.ravel()):
        return Pattern("groups")
    return None


def _flipped_signs(good: Array, bad: Array) -> Pattern:
    """Eigenvectors and the like flip by whole columns or rows."""
    if good.ndim != 2:
        return Pattern("signs")
    matters = np.abs(good) > NEGLIGIBLE_SHARE * np.nanmax(np.abs(good))
    has_flipped, has_stayed = matters & (np.sign(good) * np.sign(bad) < 0), good * bad > 0
    for axis in (0, 1):
        flipped, stayed = has_flipped.any(axis), has_stayed.any(axis)
        if not flipped.all() and not (flipped & stayed).any():
            indices = tuple(map(int, np.flatnonzero(flipped)))
            return Pattern("signs", "row" if axis else "column", indices)
    return Pattern("signs")


def _is_reordered(good: Array, bad: Array) -> bool:
    def extremes(values: Array) -> Array:
        return np.array([np.fmin.reduce(values), np.fmax.reduce(values)])

    # This spares most large arrays the sort.
    if good.dtype.kind in "iuf" and not _are_alike(extremes(good), extremes(bad)):
        return False
    return _are_alike(np.sort(good), np.sort(bad))


def _is_renumbered(good: Array, bad: Array) -> bool:
    if not _matching_groups(good[:PIECE], bad[:PIECE]):  # sorting it all is slow
        return False
    return 1 < _matching_groups(good, bad) <= good.size / 2


def _matching_groups(good: Array, bad: Array) -> int:
    """How many labels there are, if each on one side has its match on the other; or else 0."""
    labels, first_places, label_indices = np.unique(good, return_index=True, return_inverse=True)
    if len(labels) != len(np.unique(bad)):
        return 0
    return len(labels) if np.array_equal(bad[first_places][label_indices], bad) else 0


def _are_alike(good: Array, bad: Array, without_signs: bool = False) -> bool:
    good, bad = good.ravel(), bad.ravel()
    are_floats = good.dtype.kind == "f"
    atol = ATOL_SHARE * _largest_finite(good) if are_floats else 0
    for piece in pieces(good.size):
        ours, theirs = good[piece], bad[piece]
        if without_signs:
            ours, theirs = np.abs(ours), np.abs(theirs)
        if are_floats:
            agree = np.allclose(ours, theirs, rtol=RTOL, atol=atol, equal_nan=True)
        else:
            agree = np.array_equal(ours, theirs)
        if not agree:
            return False
    return True


def _largest_finite(values: Array) -> float:
    sizes = (np.abs(values[piece]) for piece in pieces(values.size))
    return max(float(np.max(part, initial=0, where=np.isfinite(part))) for part in sizes)
