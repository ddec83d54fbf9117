"""Any value as something that can cross the wire, with its labels, units and sparsity kept."""

import datetime
import enum
import sys
import types

from . import wire
from .wire import Labelled

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, List

MAX_PARTS, MAX_DEPTH = 1000000, 30
SCALARS = (type(None), bool, int, float, complex, str, bytes, bytearray)
EXACT = (*SCALARS, datetime.date, datetime.time, datetime.timedelta)
CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
LABELS = ("dims", "attrs", "name", "names", "columns", "column_names", "unit", "units", "_unit")


class Pictures:
    """The open figures. Releases move pixels for many reasons, so these are inner state."""

    def __init__(self, pyplot: "Any") -> None:
        self._pyplot = pyplot

    def read(self) -> Labelled:
        pixels = {}
        for number in self._pyplot.get_fignums()[:5]:
            canvas = self._pyplot.figure(number).canvas
            canvas.draw()
            pixels["figure {}".format(number)] = bytes(canvas.buffer_rgba())
        return Labelled("pictures", None, {}, pixels, None)


class Reader:
    """Reads one value. `left_out` names the types that it could not see into."""

    def __init__(self, shown: bool = False) -> None:
        self.left_out: "List[str]" = []
        self._shown = shown  # the script prints it, so its text is its meaning
        self._parts = 0

    def read(self, value: "Any", depth: int = 0) -> "Any":
        self._parts += 1
        if self._parts > MAX_PARTS or depth > MAX_DEPTH:
            raise OverflowError("it is too large or too deep")
        if type(value) in SCALARS:
            return value
        if isinstance(value, Pictures):
            return value.read()
        if isinstance(value, enum.Enum):
            return Labelled(type(value).__name__, None, {}, {}, value.name)
        if (
            isinstance(value, dict)
            and hasattr(type(value), "__getattr__")
            and not _is_own(type(value))
        ):
            return self._object(value, depth + 1)  # a library's record, such as a fit's result
        if isinstance(value, dict):
            return {_key(key): self.read(item, depth + 1) for key, item in value.items()}
        if isinstance(value, (set, frozenset)):
            return set(map(_key, value))
        if isinstance(value, (list, tuple)):
            simple = set(map(type, value)).issubset(SCALARS)
            items = list(value) if simple else [self.read(item, depth + 1) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if isinstance(value, CODE):
            return None
        if isinstance(value, type):
            return Labelled("type", None, {}, {}, value.__name__)
        found = self._data(value, depth + 1)
        return self._object(value, depth + 1) if found is None else found

    def _data(self, value: "Any", depth: int) -> "Any":
        """Arrays, tables and their kin. None for anything else."""
        kind, package = type(value).__name__, type(value).__module__.split(".")[0]
        numpy, pandas, torch = (sys.modules.get(name) for name in ("numpy", "pandas", "torch"))
        if pandas and isinstance(value, (pandas.DataFrame, pandas.Series, pandas.Index)):
            step = getattr(getattr(value, "index", value), "freq", None)
            labels = {"attrs": self.read(getattr(value, "attrs", {}), depth)}
            labels["frequency"] = step and "{} {}".format(step.n, type(step).__name__)
            return Labelled(
                "Index" if isinstance(value, pandas.Index) else kind, value, labels, {}, None
            )
        if isinstance(value, EXACT) or kind in wire.TEXTUAL or isinstance(value, range):
            return value
        if torch and isinstance(value, torch.Tensor):
            if value.is_quantized:
                return Labelled(str(value.dtype), value.dequantize(), {}, {}, None)
            dense = value.layout == torch.strided
            return (
                value
                if dense
                else Labelled(str(value.layout), value, {"nnz": value._nnz()}, {}, None)
            )
        if numpy and (type(value) is numpy.ndarray or isinstance(value, numpy.generic)):
            return value
        if hasattr(type(value), "tocoo"):
            return Labelled(kind, value, {"nnz": int(value.nnz)}, {}, None)
        if package == "xarray" and hasattr(value, "dims") and hasattr(value, "attrs"):
            return self._xarray(value, depth)
        if package in ("polars", "pyarrow") and not hasattr(value, "collect"):
            return self._arrow(value, depth)
        if package == "pint" and hasattr(value, "magnitude"):
            return Labelled(kind, self.read(value.magnitude), {"units": str(value.units)}, {}, None)
        if package in ("jax", "jaxlib", "cupy", "tensorflow", "paddle") and hasattr(value, "shape"):
            return value
        if package == "pandas" and (hasattr(value, "dtype") or not hasattr(value, "__dict__")):
            return value if _can_cross(value) else None
        if hasattr(type(value), "__array__") and package != "sympy":
            labels = {
                name: self._label(getattr(value, name)) for name in LABELS if hasattr(value, name)
            }
            if hasattr(value, "fill_value") and hasattr(value, "mask"):
                labels["mask_form"] = "an array" if getattr(value.mask, "ndim", 0) else "one flag"
            own = self._object(value, depth)
            masked = numpy and isinstance(value, numpy.ndarray)
            data = value if masked else value.__array__()
            return Labelled(kind, data, dict(own.labels, **labels), own.inner, None)
        return None

    def _xarray(self, value: "Any", depth: int) -> "Any":
        def parts(one: "Any") -> "Dict[str, Any]":
            return {"dims": tuple(one.dims), "attrs": self.read(dict(one.attrs), depth)}

        def variables(mapping: "Any") -> "Dict[str, Any]":
            return {str(name): dict(parts(one), values=one.values) for name, one in mapping.items()}

        labels = dict(parts(value), coords=variables(getattr(value, "coords", {})))
        if hasattr(value, "data_vars"):
            labels["dims"] = dict(value.sizes)
            return Labelled("Dataset", variables(value.data_vars), labels, {}, None)
        labels["name"] = self._label(getattr(value, "name", None))
        return Labelled(type(value).__name__, value.values, labels, {}, None)

    def _arrow(self, value: "Any", depth: int) -> "Any":
        kind = type(value).__name__
        if kind in ("DataFrame", "Table", "RecordBatch"):
            names = list(getattr(value, "column_names", None) or value.columns)
            columns = {name: self.read(value[name], depth) for name in names}
            return Labelled(kind, columns, {"columns": names}, {}, None)
        items = getattr(value, "to_pylist", None) or getattr(value, "to_list", None)
        if items is None:
            return None
        dtype = str(getattr(value, "dtype", None) or value.type).replace("Utf8", "String")
        labels = {"dtype": dtype, "name": getattr(value, "name", None)}
        return Labelled("column", self.read(items(), depth), labels, {}, None)

    def _label(self, value: "Any") -> "Any":
        return self.read(value) if isinstance(value, (dict, list, tuple, *SCALARS)) else str(value)

    def _object(self, value: "Any", depth: int) -> Labelled:
        kind, state = type(value), _state(value)
        if _is_own(kind):
            return Labelled(kind.__name__, self.read(state, depth), {}, {}, None)
        # A library's object: its public numbers are results. The rest may be mere bookkeeping.
        labels: "Dict[str, Any]" = {}
        inner: "Dict[str, Any]" = {}
        if hasattr(kind, "state_dict") and hasattr(kind, "named_parameters"):
            labels = self.read(dict(value.state_dict()), depth)
        for name, item in state.items():
            if _is_data(item):
                public = not name.startswith("_") and _is_numeric(item)
                (labels if public else inner)[name] = self.read(item, depth)
        text = None if isinstance(value, dict) else _text(value, self._shown)
        if text and not self._shown and any(not name.startswith("_") for name in state):
            inner["repr"], text = text, None
        if not (labels or inner or text or hasattr(kind, "__array__")):
            self.left_out.append(kind.__name__)
        return Labelled(kind.__name__, None, labels, inner, text)


def _is_own(kind: type) -> bool:
    """Whether the script chose all that such an object holds."""
    homes = ("__main__", "workload", "types", "argparse")
    return kind.__module__ in homes or hasattr(kind, "__dataclass_fields__")


def _key(key: "Any") -> "Any":
    if isinstance(key, tuple):
        return tuple(map(_key, key))
    return key if isinstance(key, EXACT) or hasattr(key, "dtype") else repr(key)


def _state(value: "Any") -> "Dict[str, Any]":
    slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
    state = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    state.update(value if isinstance(value, dict) else getattr(value, "__dict__", {}))
    return {str(name): item for name, item in state.items() if not str(name).startswith("__")}


def _is_data(value: "Any", depth: int = 0) -> bool:
    if isinstance(value, (dict, list, tuple)):
        items = value.values() if isinstance(value, dict) else value
        return depth < 3 and all(_is_data(item, depth + 1) for item in items)
    return isinstance(value, SCALARS) or (hasattr(type(value), "__array__") and _can_cross(value))


def _is_numeric(value: "Any") -> bool:
    if isinstance(value, (dict, list, tuple)):
        return bool(value) and all(
            map(_is_numeric, value.values() if isinstance(value, dict) else value)
        )
    return not isinstance(value, (type(None), bool, str))


def _can_cross(value: "Any") -> bool:
    try:
        wire.dumps(value)
    except Exception:
        return False
    return True


def _text(value: "Any", shown: bool) -> "Any":
    """Its own description, unless that is the kind that gives only a class and an address."""
    text = str(value) if shown else repr(value)
    return None if text.startswith("<") and not (shown and "\n" in text) else text[:100000]
