"""Any value as something that can cross the wire, with its labels, units and sparsity kept."""

import datetime
import enum
import sys
import types

from . import figures, wire
from .wire import Labelled

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, List

MAX_PARTS = 1000000
MAX_DEPTH = 30
MAX_ATTRIBUTE_DEPTH = 3  # of the containers in a library's object
MAX_FIGURES = 5
TOO_LARGE = "it is too large or too deep"
WHOLE_STATE = "its whole state"  # a key that says that no attribute of an object was left out
MAX_TEXT_LENGTH = 100000
SCALARS = (type(None), bool, int, float, complex, str, bytes, bytearray)
EXACT = (*SCALARS, datetime.date, datetime.time, datetime.timedelta)
CODE = (types.ModuleType, types.FunctionType, types.BuiltinFunctionType, types.MethodType)
# As polars and pyarrow spell them.
NANOSECOND_TYPES = (
    "datetime(time_unit='ns'",
    "duration(time_unit='ns'",
    "timestamp[ns",
    "duration[ns",
)
FLOAT32 = ("Float32", "float")
LABELS = ("dims", "attrs", "name", "names", "columns", "column_names", "unit", "units", "_unit")


class Pictures:
    """A script's figures. Releases move pixels for many reasons, so these are private state."""

    def __init__(self, pyplot: "Any") -> None:
        self._pyplot = pyplot

    def read(self) -> Labelled:
        pixels = {}
        still_open = map(self._pyplot.figure, self._pyplot.get_fignums()[:MAX_FIGURES])
        for number, figure in enumerate(still_open, 1):
            figure.canvas.draw()
            pixels["figure {}".format(number)] = bytes(figure.canvas.buffer_rgba())
        return Labelled("pictures", None, {}, pixels, None)


class Reader:
    """Reads one value. `left_out` names the types that it could not see into."""

    def __init__(self, output: str = "result", is_of_cells: bool = False) -> None:
        """`output` is the kind of output that the value is."""
        self._is_of_cells = is_of_cells  # whose figures are read as they are shown
        self.left_out: "List[str]" = []
        self._shown = output == "shown"  # the script prints it, so its text is its meaning
        self._is_left = output in ("variable", "traced")  # and so nobody sees its repr
        self._parts = 0

    def read(self, value: "Any", depth: int = 0) -> "Any":
        self._parts += 1
        if self._parts > MAX_PARTS or depth > MAX_DEPTH:
            raise OverflowError(TOO_LARGE)
        if type(value) in SCALARS:
            return value
        if isinstance(value, (Pictures, figures.Drawn)):
            return value.read()
        if self._is_of_cells and figures.is_a(value, "artist", "Artist"):
            return None
        if isinstance(value, enum.Enum):
            return Labelled(type(value).__name__, None, {}, {}, value.name)
        if hasattr(type(value), "tocoo"):  # a sparse matrix, one kind of which is a dict
            return Labelled(type(value).__name__, value.tocoo(), {"nnz": int(value.nnz)}, {}, None)
        if isinstance(value, dict):
            if hasattr(type(value), "__getattr__") and not _is_the_scripts(type(value)):
                return self._object(value, depth + 1)  # a library's record, such as a fit's result
            return {_key(key): self.read(item, depth + 1) for key, item in value.items()}
        if isinstance(value, (set, frozenset)):
            return set(map(_key, value))
        if isinstance(value, (list, tuple)):
            simple = set(map(type, value)).issubset(SCALARS)
            items = list(value) if simple else [self.read(item, depth + 1) for item in value]
            return items if isinstance(value, list) else tuple(items)
        if isinstance(value, CODE) or _is_a_tool(value):
            return None
        if isinstance(value, type):
            return Labelled("type", None, {}, {}, value.__name__)
        data = self._data(value, depth + 1)
        return self._object(value, depth + 1) if data is None else data

    def _data(self, value: "Any", depth: int) -> "Any":
        """Arrays, tables and their kin. None for anything else."""
        kind, package = type(value).__name__, type(value).__module__.split(".")[0]
        numpy, pandas, torch = (sys.modules.get(name) for name in ("numpy", "pandas", "torch"))
        if pandas and isinstance(value, (pandas.DataFrame, pandas.Series, pandas.Index)):
            return self._pandas(value, "Index" if isinstance(value, pandas.Index) else kind, depth)
        if isinstance(value, (datetime.datetime, datetime.time)) and value.tzinfo:
            return Labelled(kind, value, {"zone": str(value.tzinfo)}, {}, None)
        if isinstance(value, EXACT) or kind in wire.TEXTUAL or isinstance(value, range):
            return value
        if torch and isinstance(value, torch.Tensor):
            if value.is_quantized:
                return Labelled(str(value.dtype), value.dequantize(), {}, {}, None)
            if value.layout != torch.strided:
                return Labelled(str(value.layout), value, {"nnz": value._nnz()}, {}, None)
            return value
        if numpy and (type(value) is numpy.ndarray or isinstance(value, numpy.generic)):
            return value
        if package == "xarray" and hasattr(value, "dims") and hasattr(value, "attrs"):
            return self._xarray(value, depth)
        if package in ("polars", "pyarrow") and not hasattr(value, "collect"):
            return self._arrow(value, depth)
        if package == "IPython" and isinstance(getattr(value, "data", None), str):
            return Labelled(kind, None, {}, {}, value.data)  # such as Markdown(...)
        if _is_lazy(value):
            return self._lazy(value)
        if package == "pint" and hasattr(value, "magnitude"):
            return Labelled(kind, self.read(value.magnitude), {"units": str(value.units)}, {}, None)
        if package in ("jax", "jaxlib", "cupy", "tensorflow", "paddle") and hasattr(value, "shape"):
            return value
        if package == "pandas" and (hasattr(value, "dtype") or not hasattr(value, "__dict__")):
            return value if _can_cross(value) else None
        if hasattr(type(value), "__array__") and package != "sympy":
            return self._array_like(value, numpy, depth)
        return None

    def _pandas(self, value: "Any", kind: str, depth: int) -> Labelled:
        step = getattr(getattr(value, "index", value), "freq", None)
        labels = {"attrs": self.read(getattr(value, "attrs", {}), depth)}
        labels["frequency"] = "{} {}".format(step.n, type(step).__name__) if step else None
        # The reader may lack pyarrow, and then cannot rebuild these.
        dtypes = value.dtypes if kind == "DataFrame" else [value.dtype]
        labels["arrow_dtypes"] = " ".join(str(one) for one in dtypes if "pyarrow" in str(one))
        return Labelled(kind, value, labels, {}, None)

    def _lazy(self, value: "Any") -> Labelled:
        """Only its form: to compute it could take more time and memory than the script did."""
        self.left_out.append("a lazy " + type(value).__name__)
        labels = {}
        if hasattr(type(value), "chunks"):  # the shape of a lazy table is lazy too
            labels = {"shape": str(value.shape), "dtype": str(value.dtype)}
        return Labelled(type(value).__name__, None, labels, {}, None)

    def _array_like(self, value: "Any", numpy: "Any", depth: int) -> Labelled:
        labels = {
            name: self._label(getattr(value, name)) for name in LABELS if hasattr(value, name)
        }
        if hasattr(value, "fill_value") and hasattr(value, "mask"):
            labels["mask_form"] = "an array" if getattr(value.mask, "ndim", 0) else "one flag"
        as_object = self._object(value, depth)
        labels = dict(as_object.labels, **labels)
        # A subclass of ndarray crosses as it is, since converting it could lose its mask.
        data = value if numpy and isinstance(value, numpy.ndarray) else value.__array__()
        return Labelled(type(value).__name__, data, labels, as_object.private_state, None)

    def _xarray(self, value: "Any", depth: int) -> "Any":
        def parts(variable: "Any") -> "Dict[str, Any]":
            return {"dims": tuple(variable.dims), "attrs": self.read(dict(variable.attrs), depth)}

        def values(variable: "Any") -> "Any":
            return self._lazy(variable) if getattr(variable, "chunks", None) else variable.values

        def variables(mapping: "Any") -> "Dict[str, Any]":
            return {
                str(name): dict(parts(variable), values=values(variable))
                for name, variable in mapping.items()
            }

        labels = dict(parts(value), coords=variables(getattr(value, "coords", {})))
        if hasattr(value, "data_vars"):
            labels["dims"] = dict(sorted(value.sizes.items(), key=str))
            if hasattr(type(value), "children"):  # a DataTree
                labels["children"] = self.read(dict(value.children), depth)
            return Labelled("Dataset", variables(value.data_vars), labels, {}, None)
        labels["name"] = self._label(getattr(value, "name", None))
        return Labelled(type(value).__name__, values(value), labels, {}, None)

    def _arrow(self, value: "Any", depth: int) -> "Any":
        kind = type(value).__name__
        if kind in ("DataFrame", "Table", "RecordBatch"):
            names = list(getattr(value, "column_names", None) or value.columns)
            columns = {name: self.read(value[name], depth) for name in names}
            return Labelled(kind, columns, {"columns": names}, {}, None)
        to_list = getattr(value, "to_pylist", None) or getattr(value, "to_list", None)
        if to_list is None:
            return None
        dtype = str(getattr(value, "dtype", None) or value.type).replace("Utf8", "String")
        labels = {"dtype": dtype, "name": getattr(value, "name", None)}
        if dtype.lower().startswith(NANOSECOND_TYPES):  # Python's own times stop at microseconds
            counts = value.to_physical() if hasattr(value, "to_physical") else value.cast("int64")
            to_list = getattr(counts, to_list.__name__)
        items = to_list()
        if dtype in FLOAT32:  # as Python's floats, they would be held to the rounding of doubles
            labels["missing"] = [item is None for item in items]
            singles = wire.Singles(0.0 if item is None else item for item in items)
            return Labelled("column", singles, labels, {}, None)
        return Labelled("column", self.read(items, depth), labels, {}, None)

    def _label(self, value: "Any") -> "Any":
        return self.read(value) if isinstance(value, (dict, list, tuple, *SCALARS)) else str(value)

    def _object(self, value: "Any", depth: int) -> Labelled:
        kind, state = type(value), _state(value)
        if _is_the_scripts(kind):
            return Labelled(kind.__name__, self.read(state, depth), {}, {}, None)
        # A library's object: its public numbers are results. The rest may be mere bookkeeping.
        labels: "Dict[str, Any]" = {}
        private_state: "Dict[str, Any]" = {}
        if hasattr(kind, "state_dict") and hasattr(kind, "named_parameters"):
            labels = self.read(dict(value.state_dict()), depth)
        for name, item in state.items():
            if not _is_data(item):
                continue
            if not name.startswith("_") and _is_numeric(item):
                labels[name] = self.read(item, depth)
            else:
                private_state[name] = self.read(item, depth)
        text = None if isinstance(value, dict) else _text(value, self._shown)
        # Between angle brackets is a description, which releases reword, and not the value itself.
        if text and text.startswith("<") and "\n" not in text:
            private_state["repr"], text = text, None
        if text and self._is_left:
            private_state["repr"], text = text, _text(value, shown=True)
            is_told = any(item is not None and not _is_empty(item) for item in state.values())
            if is_told and all(map(_is_data, state.values())):
                private_state[WHOLE_STATE] = True
        if not (labels or private_state or text or hasattr(kind, "__array__")):
            self.left_out.append(kind.__name__)
        return Labelled(kind.__name__, None, labels, private_state, text)


def _is_the_scripts(kind: type) -> bool:
    """Whether the script chose all that such an object holds."""
    homes = ("__main__", "workload", "types", "argparse")
    return kind.__module__ in homes or hasattr(kind, "__dataclass_fields__")


def _is_a_tool(value: "Any") -> bool:
    """Nearly every command has a parser or a logger. They hold each other, and no result."""
    kind = type(value)
    return kind.__module__ in ("argparse", "logging") and kind.__name__ != "Namespace"


def _is_lazy(value: "Any") -> bool:
    """Such as the arrays of Dask, Zarr and h5py."""
    kind = type(value)
    if kind.__module__.split(".")[0] in ("xarray", "pyarrow"):  # theirs have chunks in memory too
        return False
    return hasattr(kind, "__dask_graph__") or (
        hasattr(kind, "chunks") and hasattr(kind, "__array__")
    )


def _key(key: "Any") -> "Any":
    if isinstance(key, tuple):
        return tuple(map(_key, key))
    return key if isinstance(key, EXACT) or hasattr(key, "dtype") else repr(key)


def _state(value: "Any") -> "Dict[str, Any]":
    slots: "List[str]" = []
    for kind in type(value).__mro__:
        own = vars(kind).get("__slots__", ())
        slots += [own] if isinstance(own, str) else own
    state = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    state.update(value if isinstance(value, dict) else getattr(value, "__dict__", {}))
    return {str(name): item for name, item in state.items() if not str(name).startswith("__")}


def _is_data(value: "Any", depth: int = 0) -> bool:
    if isinstance(value, (dict, list, tuple)):
        items = value.values() if isinstance(value, dict) else value
        return depth < MAX_ATTRIBUTE_DEPTH and all(_is_data(item, depth + 1) for item in items)
    if hasattr(type(value), "__array__"):
        return not _is_lazy(value) and _can_cross(value)
    return isinstance(value, SCALARS)


def _is_empty(value: "Any") -> bool:
    return isinstance(value, (dict, list, tuple)) and not value


def _is_numeric(value: "Any") -> bool:
    if isinstance(value, (dict, list, tuple)):
        items = value.values() if isinstance(value, dict) else value
        return bool(value) and all(map(_is_numeric, items))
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
    if text.startswith("<") and " at 0x" in text and not (shown and "\n" in text):
        return None
    return text[:MAX_TEXT_LENGTH]
