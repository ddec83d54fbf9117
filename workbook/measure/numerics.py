"""How two values differ, bit by bit; and whether a value is within an error bound."""

import sys
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any, TypeVar

import numpy as np

from workbook.errors import InputError
from workbook.files import digest
from workbook.measure import arrays
from workbook.measure.arrays import Array, Elements
from workbook.measure.result import Figures, Measurement, Verdict, verdict_of
from workbook.subjects.agent import wire

Key = TypeVar("Key", bound=Hashable)
# What was found at one place in a value: elements compared, or a change of shape, dtype or type.
Part = tuple[str, Elements | str]


@dataclass(frozen=True, repr=False)
class Difference(Measurement):
    """`reproduced` when the two values differ in any bit."""

    kind, repeatable = "difference", True
    parts: list[Part]

    @property
    def changes(self) -> list[str]:
        """Changes of shape, dtype, type, length or keys."""
        return [
            f"{path or 'the value'} {part}" for path, part in self.parts if isinstance(part, str)
        ]

    @property
    def _elements(self) -> list[Elements]:
        return [part for _, part in self.parts if isinstance(part, Elements)]

    @property
    def total(self) -> int:
        return sum(part.differs.size for part in self._elements)

    @property
    def differing(self) -> int:
        return sum(int(part.differs.sum()) for part in self._elements)

    @property
    def identical(self) -> bool:
        return not self.changes and not self.differing

    @property
    def max_abs(self) -> float:
        return max((part.max_abs for part in self._elements), default=0.0)

    @property
    def max_rel(self) -> float:
        return max((part.max_rel for part in self._elements), default=0.0)

    @property
    def max_ulp(self) -> int:
        return max((int(part.ulps.max(initial=0)) for part in self._elements), default=0)

    @property
    def rounding(self) -> bool:
        """Whether every difference is of a size that rounding could explain. See `accuracy`."""
        changed = [part for part in self._elements if part.differs.any()]
        return not self.changes and all(part.rounding for part in changed)

    @property
    def worst(self) -> tuple[str, Elements] | None:
        """The place that differs most, and its elements."""
        changed = [(p, e) for p, e in self.parts if isinstance(e, Elements) and e.differs.any()]
        return max(changed, key=lambda item: (item[1].sizeless > 0, item[1].max_rel), default=None)

    def where(self, limit: int = 10) -> list[tuple[str, Any, Any]]:
        """The first differing elements: their place, and the value on each side."""
        found: list[tuple[str, Any, Any]] = []
        for path, part in self.parts:
            if isinstance(part, Elements):
                for index in np.argwhere(part.differs)[: limit - len(found)]:
                    at = f"{path}{index.tolist()}" if part.differs.size > 1 else path or "the value"
                    found.append((at, part.good[tuple(index)], part.bad[tuple(index)]))
        return found

    @property
    def verdict(self) -> Verdict:
        return verdict_of(not self.identical)

    @property
    def sentence(self) -> str:
        if self.identical:
            count = f"All {self.total:,} values" if self.total > 1 else "The results"
            return f"{count} are identical, bit for bit."
        pieces = [f"{change[0].upper()}{change[1:]}." for change in self.changes[:3]]
        if self.differing:
            ulps = f"{self.max_ulp:,} ULP, " if self.max_ulp else ""
            size = f", by at most {ulps}{self.max_abs:.2g} absolute, {self.max_rel:.2g} relative"
            pieces.append(f"{self.differing:,} of {self.total:,} values differ")
            pieces[-1] += f"{size if self.max_abs else ''}."
            if self.rounding and self.max_abs:
                pieces.append("That is the size of rounding.")
            elif self.rounding:
                pieces.append("Only the signs of zeros or the bits inside NaNs differ.")
            else:
                at, good, bad = Difference([self.worst] if self.worst else []).where(1)[0]
                example = f"{at} goes from {str(good)[:60]} to {str(bad)[:60]}"
                pieces.append(f"That is more than rounding: {example}.")
        return " ".join(pieces)

    def record(self) -> Figures:
        names = ("identical", "total", "max_abs", "max_rel", "max_ulp", "rounding")
        return {
            "value": self.differing,
            "unit": "values differ",
            "changes": self.changes[:100],
            "where": [[at, str(good)[:200], str(bad)[:200]] for at, good, bad in self.where()],
            **{name: getattr(self, name) for name in names},
        }


def difference(good: Any, bad: Any) -> Difference:
    """Compare arrays, tensors, pandas objects, scalars, text and containers of them."""
    return Difference(list(_walk("", good, bad)))


def _walk(path: str, good: Any, bad: Any) -> Iterator[Part]:
    good, bad = _plain(good), _plain(bad)
    kinds = _kind(good), _kind(bad)
    if kinds[0] != kinds[1]:
        yield path, f"changed type from {kinds[0]} to {kinds[1]}"
    elif isinstance(good, np.ndarray):
        yield from _walk_arrays(path, good, bad)
    elif isinstance(good, Mapping):
        for word, one, other in (("lost", good, bad), ("gained", bad, good)):
            if keys := [key for key in one if key not in other]:
                yield path, f"{word} the keys {str(keys)[:100]}"
        for key in (key for key in good if key in bad):
            yield from _walk(f"{path}[{key!r}]", good[key], bad[key])
    elif isinstance(good, list | tuple):
        if len(good) != len(bad):
            yield path, f"changed length from {len(good)} to {len(bad)}"
        else:
            yield from _walk_items(path, good, bad)
    elif kinds[0] in ("DataFrame", "Series", "Index"):
        yield from _walk_pandas(path, good, bad)
    else:
        differs = np.array([not (good is bad or bool(good == bad))])
        texts = np.array([repr(good)]), np.array([repr(bad)])
        yield path, Elements(*texts, differs, np.where(differs, np.nan, 0.0))


def _walk_items(path: str, good: Any, bad: Any) -> Iterator[Part]:
    types = {type(item) for items in (good, bad) for item in items}
    if types in ({float}, {bool}) or (types == {int} and max(map(abs, [*good, *bad])) < 2**63):
        yield path, arrays.compare(np.array(list(good)), np.array(list(bad)))
    elif types == {str}:
        yield path, arrays.compare(np.array(list(good), object), np.array(list(bad), object))
    else:
        for i, items in enumerate(zip(good, bad, strict=True)):
            yield from _walk(f"{path}[{i}]", *items)


def _walk_arrays(path: str, good: Array, bad: Array) -> Iterator[Part]:
    if good.dtype.name != bad.dtype.name and not (good.dtype.kind == bad.dtype.kind in "SU"):
        yield path, f"changed dtype from {good.dtype.name} to {bad.dtype.name}"
    if good.shape != bad.shape:
        yield path, f"changed shape from {good.shape} to {bad.shape}"
    elif "O" in (good.dtype.kind, bad.dtype.kind):
        yield from _walk_items(path, good.ravel().tolist(), bad.ravel().tolist())
    else:
        yield path, arrays.compare(good, bad)


def _walk_pandas(path: str, good: Any, bad: Any) -> Iterator[Part]:
    if good.shape != bad.shape:
        yield path, f"changed shape from {good.shape} to {bad.shape}"
        return
    for name in ("index", "columns", "names" if _kind(good) == "Index" else "name"):
        if hasattr(type(good), name):
            labels = [getattr(side, name) for side in (good, bad)]
            found = Difference(list(_walk(f"{path}.{name}", *labels)))
            yield from () if found.identical else found.parts  # labels are not counted as values
    if good.ndim == 2:
        for i, column in enumerate(good.columns):
            yield from _walk_column(f"{path}[{column!r}]", good.iloc[:, i], bad.iloc[:, i])
    else:
        yield from _walk_column(path, good, bad)


def _walk_column(path: str, good: Any, bad: Any) -> Iterator[Part]:
    if all(isinstance(column.dtype, np.dtype) for column in (good, bad)):
        yield from _walk_arrays(path, good.to_numpy(), bad.to_numpy())
        return
    if good.dtype != bad.dtype:
        yield path, f"changed dtype from {good.dtype!r} to {bad.dtype!r}"
    yield from _walk_items(path, good.tolist(), bad.tolist())


def _plain(value: Any) -> Any:
    """Scalars and tensors as arrays; masked and structured arrays as their parts."""
    if type(value).__module__.split(".")[0] in ("torch", "tensorflow", "paddle", "jaxlib", "scipy"):
        value = _through_the_wire(value)
    if isinstance(value, np.ma.MaskedArray):
        return {"mask": np.ma.getmaskarray(value), "data": value.filled(0)}
    small_int = isinstance(value, int) and abs(value) < 2**63
    if small_int or isinstance(value, float | complex | np.generic | np.ndarray):
        value = np.asarray(value)
        if value.dtype.names:
            return {name: value[name] for name in value.dtype.names}
    return value


def _kind(value: Any) -> str:
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(value, pandas.Index):
        return "Index"
    if isinstance(value, np.ndarray):
        return "array" if value.ndim else "number"
    return "dict" if isinstance(value, Mapping) else type(value).__name__


def _through_the_wire(value: Any) -> Any:
    return wire.loads(BytesIO(wire.dumps(value)).read)


def bit_digest(value: Any) -> str:
    return digest(wire.dumps(_plain(value)))


def bit_classes(values: Mapping[Key, Any]) -> dict[Key, str]:
    """A letter for each value; two share a letter when they are identical bit for bit."""
    return dict(zip(values, class_letters(map(bit_digest, values.values())), strict=True))


def class_letters(digests: Iterable[str]) -> list[str]:
    numbers: dict[str, int] = {}
    order = [numbers.setdefault(one, len(numbers)) for one in digests]
    return [chr(ord("A") + n % 26) + (str(n // 26 + 1) if n >= 26 else "") for n in order]


@dataclass(frozen=True, repr=False)
class Accuracy(Measurement):
    """`reproduced` when every error is within its bound: the value is rounded, not wrong."""

    kind, repeatable = "accuracy", True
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

    @property
    def sentence(self) -> str:
        beyond, size = int((self.shares > 1).sum()), self.shares.size
        count = (
            f"{beyond:,} of {size:,} values exceed" if beyond else f"All {size:,} values are within"
        )
        return (
            f"{count} the error bound. The largest error is {self.max_error:.2g}, and the worst "
            f"is {100 * self.worst:.3g}% of its bound."
        )

    def record(self) -> Figures:
        return {"value": 100 * self.worst, "unit": "% of the bound", "max_error": self.max_error}


def accuracy(value: Any, reference: Any, bound: Any) -> Accuracy:
    """Is `value` within `bound` (a number or an array) of a higher-precision reference?"""
    value, reference, bound = (np.asarray(_plain(x)) for x in (value, reference, bound))
    if value.shape != reference.shape or bound.shape not in ((), value.shape):
        raise InputError(
            f"The value has shape {value.shape}, the reference {reference.shape} and the bound "
            f"{bound.shape}. Give one reference for each value, and one bound for each or for all."
        )
    if not np.all(bound >= 0):
        raise InputError("An error bound must be zero or more everywhere.")
    errors = np.nan_to_num(arrays.compare(value, reference).error, nan=np.inf, posinf=np.inf)
    with np.errstate(all="ignore"):
        shares = np.where(errors == 0, 0, np.where(np.isinf(errors), np.inf, errors / bound))
    return Accuracy(errors, shares)


def gamma(terms: int, dtype: Any = "float32") -> float:
    """Higham's γ: any order of summing `terms` products errs by at most γ·Σ|products|."""
    spent = terms * arrays.epsilon(dtype) / 2
    return spent / (1 - spent) if spent < 1 else float("inf")
