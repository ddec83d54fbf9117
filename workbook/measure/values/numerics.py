"""Which values are equal bit for bit, and whether a value is within an error bound."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from workbook.errors import InputError
from workbook.files import digest
from workbook.measure.result import Figures, Measurement, Verdict, Words, verdict_of
from workbook.measure.values import sizes
from workbook.measure.values.sizes import Array
from workbook.measure.values.walk import bare, plain
from workbook.subjects.agent import wire

Key = TypeVar("Key", bound=Hashable)


def bit_digest(value: Any) -> str:
    return digest(wire.dumps(_in_order(plain(value))))


def _in_order(value: Any) -> Any:
    """As for `difference`, the order of a dict's keys and of a set's items does not count."""
    if isinstance(value, Mapping):
        return {key: _in_order(value[key]) for key in sorted(value, key=repr)}
    if isinstance(value, set | frozenset):
        return {"set of": sorted(value, key=repr)}
    if isinstance(value, list | tuple):
        items = list(map(_in_order, value))
        return items if isinstance(value, list) else tuple(items)
    return value


def bit_classes(values: Mapping[Key, Any]) -> dict[Key, str]:
    """A letter for each value; two share a letter when they are identical bit for bit."""
    return dict(zip(values, class_letters(map(bit_digest, values.values())), strict=True))


def class_letters(digests: Iterable[str]) -> list[str]:
    """A to Z, and then A2 to Z2 and so on, in the order in which the digests first come."""
    numbers: dict[str, int] = {}
    letters = []
    for one in digests:
        lap, place = divmod(numbers.setdefault(one, len(numbers)), len(ascii_uppercase))
        letters.append(ascii_uppercase[place] + (str(lap + 1) if lap else ""))
    return letters


@dataclass(frozen=True, repr=False)
class Accuracy(Measurement):
    """`reproduced` when every error is within its bound: the value is rounded, not wrong."""

    kind = "accuracy"
    repeatable = True

    errors: Array
    shares: Array  # of the bound

    @property
    def max_error(self) -> float:
        return float(self.errors.max(initial=0))

    @property
    def worst(self) -> float:
        return float(self.shares.max(initial=0))

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.worst <= 1)

    def describe(self) -> Words:
        beyond, count = int((self.shares > 1).sum()), self.shares.size
        if beyond:
            verdict = f"{beyond:,} of {count:,} values exceed the error bound."
        else:
            verdict = f"All {count:,} values are within the error bound."
        largest = (
            f"The largest error is {self.max_error:.2g}, and the worst is"
            f" {100 * self.worst:.3g}% of its bound."
        )
        return Words([verdict, largest])

    def record(self) -> Figures:
        return {"value": 100 * self.worst, "unit": "% of the bound", "max_error": self.max_error}


def accuracy(value: Any, reference: Any, bound: Any) -> Accuracy:
    """Is `value` within `bound` (a number or an array) of a higher-precision reference?"""
    value, reference, bound = (np.asarray(bare(plain(x))) for x in (value, reference, bound))
    if value.shape != reference.shape or bound.shape not in ((), value.shape):
        raise InputError(
            f"The value has shape {value.shape}, the reference {reference.shape} and the bound "
            f"{bound.shape}. Give one reference for each value, and one bound for each or for all."
        )
    if not np.all(bound >= 0):
        raise InputError("An error bound must be zero or more everywhere.")
    errors = sizes.of(np.atleast_1d(value), np.atleast_1d(reference)).error
    errors = np.nan_to_num(errors, nan=np.inf, posinf=np.inf)
    with np.errstate(all="ignore"):
        shares = np.where(errors == 0, 0, np.where(np.isinf(errors), np.inf, errors / bound))
    return Accuracy(errors, shares)


def gamma(terms: int, dtype: DTypeLike = "float32") -> float:
    """Higham's γ: any order of summing `terms` products errs by at most γ·Σ|products|."""
    roundoff = terms * sizes.epsilon(dtype) / 2
    return roundoff / (1 - roundoff) if roundoff < 1 else float("inf")
