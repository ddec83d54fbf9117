"""Walking two values side by side, down to their elements."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

from workbook.measure.values import arrays, printed
from workbook.measure.values.arrays import Column, Elements
from workbook.measure.values.excerpts import VALUE_ROOM
from workbook.measure.values.printed import Layout, Printed, Rewritten
from workbook.measure.values.sizes import Array
from workbook.subjects.agent import read_value, wire
from workbook.subjects.agent.wire import Labelled
from workbook.text import plural, shortened

INT64_LIMIT = 2**63
# The values of these packages are walked as they are. Any other array is first read as in a run.
KNOWN_PACKAGES = (
    "builtins",
    "numpy",
    "pandas",
    "ml_dtypes",
    "datetime",
    "decimal",
    "fractions",
    "workbook",
)
NULLABLE_FLOATS = ("Float32", "Float64")
MANY_ITEMS, MAX_COLUMNS = 1000, 50
DTYPES = {int: np.int64, float: np.float64, bool: np.bool_, str: object, type(None): object}
Form = tuple[type, tuple[Any, ...]]  # with a container's keys
SIGNS_OF_AN_ARRAY = ("shape", "__array__", "dims", "magnitude")


@dataclass(frozen=True)
class Change:
    """Of a value's form, and not of its elements."""

    words: str  # to follow the value's name
    discreet: str = ""  # in their place where the value was never shown, if they quote it
    aspect: str = ""

    @classmethod
    def of(cls, aspect: str, good: object, bad: object) -> "Change":
        return cls(f"changed {aspect} from {good} to {bad}", aspect=aspect)


@dataclass(frozen=True)
class PrivateChange:
    """Private state that differs. A release may change that without changing what a value means."""


class Part(NamedTuple):
    path: str  # as Python would write it, such as ['weights'][3].index
    found: Elements | Change | Rewritten | Layout | PrivateChange

    @property
    def key(self) -> tuple[str, str]:
        """The same for the same part of two comparisons."""
        if isinstance(self.found, Elements):
            return self.path, self.found.role
        return self.path, type(self.found).__name__


def walk(path: str, good: Any, bad: Any) -> Iterator[Part]:
    good, bad = plain(good), plain(bad)
    if isinstance(good, Labelled) or isinstance(bad, Labelled):
        yield from _walk_labelled(path, _labelled(good), _labelled(bad))
    elif _kind(good) != _kind(bad):
        yield Part(path, Change.of("type", _kind(good), _kind(bad)))
    elif isinstance(good, Printed):
        yield from (Part(path, found) for found in printed.compare(good, bad))
    elif isinstance(good, np.ndarray):
        yield from _walk_arrays(path, good, bad)
    elif isinstance(good, Mapping):
        yield from _walk_mappings(path, good, bad)
    elif isinstance(good, list | tuple):
        yield from _walk_items(path, good, bad)
    elif _kind(good) in ("DataFrame", "Series", "Index"):
        yield from _walk_pandas(path, good, bad)
    elif isinstance(good, set | frozenset) and good != bad:
        lost, gained = sorted(good - bad, key=repr), sorted(bad - good, key=repr)
        yield from _lost_and_gained(path, "member", lost, gained)
    else:
        differs = np.array([not (good is bad or bool(good == bad))])
        yield Part(path, Elements(np.array([repr(good)]), np.array([repr(bad)]), differs))


def _walk_mappings(path: str, good: Mapping[Any, Any], bad: Mapping[Any, Any]) -> Iterator[Part]:
    lost, gained = [key for key in good if key not in bad], [key for key in bad if key not in good]
    yield from _lost_and_gained(path, "key", lost, gained)
    shared = [key for key in good if key in bad]
    if shared != [key for key in bad if key in good]:
        yield Part(path, Change("changed the order of its keys"))
    good_items, bad_items = [good[key] for key in shared], [bad[key] for key in shared]
    yield from _walk_each(Column(path, shared), good_items, bad_items)


def _lost_and_gained(path: str, noun: str, lost: list[Any], gained: list[Any]) -> Iterator[Part]:
    for verb, items in (("lost", lost), ("gained", gained)):
        if items:
            words = f"{verb} the {noun}s {shortened(str(items), VALUE_ROOM)}"
            yield Part(path, Change(words, discreet=f"{verb} {plural(len(items), noun)}"))


def _labelled(value: Any) -> Labelled:
    return value if isinstance(value, Labelled) else Labelled(_kind(value), value, {}, {}, None)


def _walk_labelled(path: str, good: Labelled, bad: Labelled) -> Iterator[Part]:
    have_data = [good.data is not None, bad.data is not None]
    # The entries of sparse arrays can be matched only if there are equally many.
    stored_alike = good.labels.get("nnz") == bad.labels.get("nnz")
    if good.kind != bad.kind and (any(have_data) or "NoneType" in (good.kind, bad.kind)):
        yield Part(path, Change.of("type", good.kind, bad.kind))
    elif all(have_data) and stored_alike:
        yield from walk(path, good.data, bad.data)
    public = list(_walk_attributes(path, good.labels, bad.labels))
    private = list(_walk_attributes(path, good.private_state, bad.private_state))
    is_known = all(read_value.WHOLE_STATE in one.private_state for one in (good, bad))
    is_same_state = is_known and not public and all(is_a_repr(part.path) for part in private)
    if good.text is not None and bad.text is not None:
        of_text = f"{path}.repr" if is_same_state else path
        yield from walk(of_text, Printed(good.text), Printed(bad.text))
    elif good.kind != bad.kind and not any(have_data):
        yield Part(f"{path}.__class__", PrivateChange())  # releases rename their classes
    yield from public
    for part in private:
        yield Part(part.path, PrivateChange())


def is_a_repr(path: str) -> bool:
    return path.endswith(".repr")


def _walk_attributes(path: str, good: Mapping[str, Any], bad: Mapping[str, Any]) -> Iterator[Part]:
    """Only those that both sides have and that differ: labels that agree are not values."""
    for name in good:
        if name not in bad:
            continue
        for part in walk(f"{path}.{name}", good[name], bad[name]):
            if not isinstance(part.found, Elements) or part.found.differs.any():
                yield part


def _walk_items(path: str, good: Any, bad: Any) -> Iterator[Part]:
    """Items that are all of one simple type are compared as one array."""
    types = {type(item) for item in [*good, *bad]}
    are_small_ints = types == {int} and max(map(abs, [*good, *bad])) < INT64_LIMIT
    if len(good) != len(bad):
        yield Part(path, Change.of("length", len(good), len(bad)))
    elif are_small_ints or types in ({float}, {bool}):
        yield Part(path, arrays.compare(np.array(list(good)), np.array(list(bad))))
    elif types == {str}:
        yield Part(path, arrays.compare(np.array(list(good), object), np.array(list(bad), object)))
    else:
        yield from _walk_each(Column(path, range(len(good))), good, bad)


def _walk_each(column: Column, good: Sequence[Any], bad: Sequence[Any]) -> Iterator[Part]:
    """Many items of one form are compared as a table is, since singly they would take minutes."""
    alike: dict[Form, list[int]] = {}
    for row, (one, other) in enumerate(zip(good, bad, strict=True)):
        form = _form(one) if len(good) > MANY_ITEMS else None
        if form and form == _form(other):
            alike.setdefault(form, []).append(row)
        else:
            yield from walk(column.path(row), one, other)
    for (kind, keys), rows in alike.items():
        own = column._replace(keys=[column.keys[row] for row in rows])
        sides = [[side[row] for row in rows] for side in (good, bad)]
        if kind in DTYPES:
            elements = arrays.compare(*(np.array(side, DTYPES[kind]) for side in sides))
            yield Part(
                f"{own.container}[{own.keys[0]!r}:]{own.within}", replace(elements, column=own)
            )
        for key in keys:
            inner = own._replace(within=f"{own.within}[{key!r}]")
            yield from _walk_each(inner, *([item[key] for item in side] for side in sides))


def _form(item: Any) -> Form | None:
    kind = type(item)
    if kind in DTYPES:
        return None if kind is int and abs(item) >= INT64_LIMIT else (kind, ())
    if kind in (dict, list, tuple) and 0 < len(item) <= MAX_COLUMNS:
        return kind, tuple(item if kind is dict else range(len(item)))
    return None


def _walk_arrays(path: str, good: Array, bad: Array) -> Iterator[Part]:
    # The dtype of text holds the length of its longest string, which is no change of type.
    are_texts = good.dtype.kind == bad.dtype.kind and good.dtype.kind in "SU"
    if good.dtype.name != bad.dtype.name and not are_texts:
        yield Part(path, Change.of("dtype", good.dtype.name, bad.dtype.name))
    if good.shape != bad.shape:
        yield Part(path, Change.of("shape", good.shape, bad.shape))
    elif "O" in (good.dtype.kind, bad.dtype.kind):
        yield from _walk_items(path, good.ravel().tolist(), bad.ravel().tolist())
    else:
        yield Part(path, arrays.compare(good, bad))


def _walk_pandas(path: str, good: Any, bad: Any) -> Iterator[Part]:
    if good.shape != bad.shape:
        yield Part(path, Change.of("shape", good.shape, bad.shape))
        return
    yield from _walk_attributes(path, _pandas_labels(good), _pandas_labels(bad))
    if good.ndim == 1:
        yield from _walk_column(path, good, bad)
        return
    for index, column in enumerate(good.columns):
        yield from _walk_column(f"{path}[{column!r}]", good.iloc[:, index], bad.iloc[:, index])


def _pandas_labels(value: Any) -> dict[str, Any]:
    names = ("index", "columns", "attrs", "names" if _kind(value) == "Index" else "name")
    # The class is asked, since a frame's columns pass for its attributes.
    return {name: getattr(value, name) for name in names if hasattr(type(value), name)}


def _walk_column(path: str, good: Any, bad: Any) -> Iterator[Part]:
    if isinstance(good.dtype, np.dtype) and isinstance(bad.dtype, np.dtype):
        yield from _walk_arrays(path, good.to_numpy(), bad.to_numpy())
        return
    if good.dtype.name == bad.dtype.name == "category":
        # Their order decides how they sort and group, though pandas calls such dtypes equal.
        if good.dtype != bad.dtype or not good.dtype.categories.equals(bad.dtype.categories):
            yield Part(path, Change("changed its categories"))
    elif good.dtype != bad.dtype:
        yield Part(path, Change.of("dtype", _dtype_text(good), _dtype_text(bad)))
    elif good.dtype.name in NULLABLE_FLOATS:  # as Python's floats, they would lose their width
        yield from _walk_attributes(path, {"isna()": _missing(good)}, {"isna()": _missing(bad)})
        yield from _walk_arrays(path, _filled(good), _filled(bad))
        return
    yield from _walk_items(path, good.tolist(), bad.tolist())


def _missing(column: Any) -> Array:
    return np.asarray(column.isna())


def _filled(column: Any) -> Array:
    return np.asarray(column.to_numpy(column.dtype.numpy_dtype, na_value=np.nan))


def _dtype_text(column: Any) -> str:
    """Categories are the user's data, which a report must not list."""
    return "category" if column.dtype.name == "category" else repr(column.dtype)


def plain(value: Any) -> Any:
    """Scalars and tensors as arrays; masked and structured arrays as their parts."""
    is_known = type(value).__module__.split(".")[0] in KNOWN_PACKAGES
    if not is_known and any(hasattr(value, sign) for sign in SIGNS_OF_AN_ARRAY):
        value = wire.loads(BytesIO(wire.dumps(read_value.Reader().read(value))).read)
    if isinstance(value, np.ma.MaskedArray):
        return {"mask": np.ma.getmaskarray(value), "data": value.filled(0)}
    is_small_int = isinstance(value, int) and abs(value) < INT64_LIMIT
    if is_small_int or isinstance(value, float | complex | np.generic | np.ndarray):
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


def bare(value: Any) -> Any:
    """A value without its labels, as `Case.run` would give it."""
    if isinstance(value, Labelled):
        if value.data is not None:
            return bare(value.data)
        return value.text or bare(value.labels)
    if isinstance(value, dict):
        return {key: bare(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(bare, value))
    return value
