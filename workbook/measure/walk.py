"""Walking two values side by side, down to their elements."""

import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO
from typing import Any

import numpy as np

from workbook.measure import arrays
from workbook.measure.arrays import Elements
from workbook.measure.sizes import Array
from workbook.subjects.agent import meaning, wire
from workbook.subjects.agent.wire import Labelled
from workbook.text import plural, shortened

NUMBER = re.compile(r"(?<![\w.])[-+]?(?:\d{1,15}\.\d*|\.\d+|\d{1,15})(?:[eE][-+]?\d+)?(?![\w.])")
NUMPY_REPR = re.compile(r"\bnp\.\w+\(([^()]*)\)|\bnp\.(True|False)_")
NATIVE = (
    "builtins",
    "numpy",
    "pandas",
    "ml_dtypes",
    "datetime",
    "decimal",
    "fractions",
    "workbook",
)


@dataclass(frozen=True)
class Doubt:
    """State that differs, but that a release may change without changing what the value means."""

    part: "Elements | str"


class Printed(str):
    """Text for people, in which spacing and the way that a number is written do not count."""


class Members(str):
    """Keys or a set's members that were lost or gained. `counted` does not quote them."""

    counted: str


# What was found at one place in a value: elements compared, or a change of shape, dtype or type.
Part = tuple[str, Elements | str | Doubt]


def walk(path: str, good: Any, bad: Any) -> Iterator[Part]:
    good, bad = plain(good), plain(bad)
    kinds = _kind(good), _kind(bad)
    if isinstance(good, Labelled) or isinstance(bad, Labelled):
        yield from _walk_labelled(path, good, bad)
    elif kinds[0] != kinds[1]:
        yield path, f"changed type from {kinds[0]} to {kinds[1]}"
    elif isinstance(good, Printed):
        yield from _walk_printed(path, good, bad)
    elif isinstance(good, np.ndarray):
        yield from _walk_arrays(path, good, bad)
    elif isinstance(good, Mapping):
        for word, one, other in (("lost", good, bad), ("gained", bad, good)):
            if keys := [key for key in one if key not in other]:
                yield path, _members(word, "key", keys)
        for key in (key for key in good if key in bad):
            yield from walk(f"{path}[{key!r}]", good[key], bad[key])
    elif isinstance(good, list | tuple):
        if len(good) != len(bad):
            yield path, f"changed length from {len(good)} to {len(bad)}"
        else:
            yield from _walk_items(path, good, bad)
    elif kinds[0] in ("DataFrame", "Series", "Index"):
        yield from _walk_pandas(path, good, bad)
    elif isinstance(good, set | frozenset) and good != bad:
        for word, members in (("lost", good - bad), ("gained", bad - good)):
            if members:
                yield path, _members(word, "member", sorted(members, key=repr))
    else:
        differs = np.array([not (good is bad or bool(good == bad))])
        texts = np.array([repr(good)]), np.array([repr(bad)])
        yield path, Elements(*texts, differs)


def _members(verb: str, noun: str, members: list[object]) -> Members:
    found = Members(f"{verb} the {noun}s {shortened(str(members), 100)}")
    found.counted = f"{verb} {plural(len(members), noun)}"
    return found


def _walk_labelled(path: str, good: Any, bad: Any) -> Iterator[Part]:
    one, other = (
        x if isinstance(x, Labelled) else Labelled(_kind(x), x, {}, {}, None) for x in (good, bad)
    )
    if one.kind != other.kind and (one.data is not None or other.data is not None):
        yield path, f"changed type from {one.kind} to {other.kind}"
    elif one.data is not None and other.data is not None and _stores_alike(one, other):
        yield from walk(path, one.data, other.data)
    if one.text is not None and other.text is not None:
        yield from walk(path, Printed(one.text), Printed(other.text))
    for name in (name for name in one.labels if name in other.labels):
        yield from _changed(walk(f"{path}.{name}", one.labels[name], other.labels[name]))
    for name in (name for name in one.inner if name in other.inner):
        for at, part in _changed(walk(f"{path}.{name}", one.inner[name], other.inner[name])):
            yield at, part if isinstance(part, Doubt) else Doubt(part)


def _stores_alike(one: Labelled, other: Labelled) -> bool:
    """Sparse entries can be matched only if there are equally many."""
    return bool(one.labels.get("nnz") == other.labels.get("nnz"))


def _changed(parts: Iterator[Part]) -> Iterator[Part]:
    """Labels that agree are not counted as values."""
    return ((at, x) for at, x in parts if not isinstance(x, Elements) or x.differs.any())


def _walk_printed(path: str, good: str, bad: str) -> Iterator[Part]:
    texts = [NUMPY_REPR.sub(lambda found: found[1] or found[2], text) for text in (good, bad)]
    frames = ["".join(NUMBER.sub("#", text).split()) for text in texts]
    numbers = [np.array(NUMBER.findall(text), float) for text in texts]
    if frames[0] == frames[1]:
        yield path, arrays.compare(*numbers)
        return
    lines = [[" ".join(line.split()) for line in text.strip().splitlines()] for text in texts]
    if len(lines[0]) == len(lines[1]):
        yield path, arrays.compare(*(np.array(side, object) for side in lines))
    else:
        yield path, f"changed from {len(lines[0]):,} to {len(lines[1]):,} lines"


def _walk_items(path: str, good: Any, bad: Any) -> Iterator[Part]:
    types = {type(item) for items in (good, bad) for item in items}
    if types in ({float}, {bool}) or (types == {int} and max(map(abs, [*good, *bad])) < 2**63):
        yield path, arrays.compare(np.array(list(good)), np.array(list(bad)))
    elif types == {str}:
        yield path, arrays.compare(np.array(list(good), object), np.array(list(bad), object))
    else:
        for i, items in enumerate(zip(good, bad, strict=True)):
            yield from walk(f"{path}[{i}]", *items)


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
    for name in ("index", "columns", "attrs", "names" if _kind(good) == "Index" else "name"):
        if hasattr(type(good), name):
            yield from _changed(walk(f"{path}.{name}", getattr(good, name), getattr(bad, name)))
    if good.ndim == 2:
        for i, column in enumerate(good.columns):
            yield from _walk_column(f"{path}[{column!r}]", good.iloc[:, i], bad.iloc[:, i])
    else:
        yield from _walk_column(path, good, bad)


def _walk_column(path: str, good: Any, bad: Any) -> Iterator[Part]:
    if all(isinstance(column.dtype, np.dtype) for column in (good, bad)):
        yield from _walk_arrays(path, good.to_numpy(), bad.to_numpy())
        return
    if good.dtype != bad.dtype and good.dtype.name == bad.dtype.name == "category":
        yield path, "changed its categories"  # they are data, which a sentence must not list
    elif good.dtype != bad.dtype:
        yield path, f"changed dtype from {_dtype_text(good)} to {_dtype_text(bad)}"
    yield from _walk_items(path, good.tolist(), bad.tolist())


def _dtype_text(column: Any) -> str:
    return "category" if column.dtype.name == "category" else repr(column.dtype)


def plain(value: Any) -> Any:
    """Scalars and tensors as arrays; masked and structured arrays as their parts."""
    foreign = type(value).__module__.split(".")[0] not in NATIVE
    if foreign and any(
        hasattr(value, sign) for sign in ("shape", "__array__", "dims", "magnitude")
    ):
        value = _read(value)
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


def _read(value: Any) -> Any:
    return wire.loads(BytesIO(wire.dumps(meaning.Reader().read(value))).read)


def bare(value: Any) -> Any:
    """A value without its labels, as `Case.run` would give it."""
    if isinstance(value, Labelled):
        return bare(value.data) if value.data is not None else value.text or bare(value.labels)
    if isinstance(value, dict):
        return {key: bare(item) for key, item in value.items()}
    return type(value)(map(bare, value)) if isinstance(value, list | tuple) else value
