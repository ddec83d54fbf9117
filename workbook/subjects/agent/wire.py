"""Values as JSON plus raw bytes, never pickles. Both ends of the pipe use this file."""

import datetime
import json
import math
import struct
import sys
from itertools import chain

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List

CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
# Types whose text is their whole value, and which their class can rebuild from it.
TEXTUAL = {"Decimal": "decimal", "Fraction": "fractions", "UUID": "uuid", "PosixPath": "pathlib"}
SIZE = struct.Struct("<Q")
INT_LIMIT = 2**63  # from here on an int goes as hex, since Python limits decimal conversions
LONG_LIST = 50  # a longer one, if of one type, goes in one piece
LARGE_ARRAY_BYTES = 2**20  # a larger one is not copied


class Labelled:
    """A value with what its plain data leaves out, such as units, coordinates or column names."""

    def __init__(
        self, kind: str, data: "Any", labels: "Any", private_state: "Any", text: "Any"
    ) -> None:
        self.kind, self.data, self.labels = kind, data, labels
        # A release may change this without changing what the value means.
        self.private_state = private_state
        self.text = text  # for a value that only its own repr can describe


class Singles(list):  # type: ignore[type-arg]
    """Floats that cross as an array of 32 bits, from a process that may have no numpy."""


def dumps(value: "Any") -> bytes:
    return b"".join(pieces(value))


def pieces(value: "Any") -> "List[Any]":
    """The bytes of `dumps`, without a copy of any large array."""
    blobs: "List[Any]" = []
    tree = _encode(value, blobs)
    head = json.dumps([tree, [len(blob) for blob in blobs]]).encode()
    return [SIZE.pack(len(head)), head, *blobs]


def loads(read: "Callable[[int], bytes]") -> "Any":
    """Decode one value, given a function that returns exactly so many bytes."""
    (head_size,) = SIZE.unpack(read(SIZE.size))
    tree, sizes = json.loads(read(head_size).decode())
    return _decode(tree, [read(size) for size in sizes])


def _encode(value: "Any", blobs: "List[Any]") -> "Any":
    kind = type(value)
    if value is None or kind in (bool, str):
        return value
    if kind is int:
        return value if abs(value) < INT_LIMIT else ["int", hex(value)]
    if kind is float:
        return value if math.isfinite(value) else ["float", struct.pack("<d", value).hex()]
    if isinstance(value, (bytes, bytearray, memoryview)):
        blobs.append(value.cast("B") if isinstance(value, memoryview) else bytes(value))
        return ["bytes", len(blobs) - 1]
    tag, *parts = _split(value)
    return [tag] + [_encode(part, blobs) for part in parts]


def _split(value: "Any") -> "List[Any]":
    """A tag and the simpler values that this one is made of."""
    kind = type(value)
    if kind is Labelled:
        return ["labelled", value.kind, value.data, value.labels, value.private_state, value.text]
    if kind is Singles:
        return ["array", "<f4", (len(value),), struct.pack("<{}f".format(len(value)), *value)]
    if kind is list and len(value) > LONG_LIST:
        kinds = set(map(type, value))
        if kinds == {float}:
            return ["floats", struct.pack("<{}d".format(len(value)), *value)]
        if kinds == {str} or (kinds == {int} and max(map(abs, value)) < INT_LIMIT):
            return ["json", json.dumps(value).encode()]
    if isinstance(value, dict):
        return ["dict", *chain.from_iterable(value.items())]
    for name, container in CONTAINERS.items():
        if isinstance(value, container):
            return [name, *value]
    package = kind.__module__.split(".")[0]
    numpy, pandas, torch = (sys.modules.get(name) for name in ("numpy", "pandas", "torch"))
    if pandas and (package == "pandas" or isinstance(value, (pandas.Series, pandas.DataFrame))):
        return _split_pandas(value, pandas)
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        return _split_numpy(value, numpy)
    if torch and isinstance(value, torch.Tensor):
        return _split_torch(value, torch)
    if isinstance(value, complex):
        return ["complex", value.real, value.imag]
    for plain in (int, float, str):
        if isinstance(value, plain):
            return ["same", plain(value)]
    if isinstance(value, datetime.timedelta):
        return ["timedelta", value.days, value.seconds, value.microseconds]
    if isinstance(value, (datetime.date, datetime.time)):
        return ["iso", kind.__name__, value.isoformat()]
    if kind.__name__ in TEXTUAL:
        return ["textual", kind.__name__, str(value)]
    return ["same", _simplify(value)]


def _simplify(value: "Any") -> "Any":
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tocoo"):
        matrix = value.tocsr().sorted_indices().tocoo()
        return {"shape": matrix.shape, "row": matrix.row, "col": matrix.col, "data": matrix.data}
    if hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        return value.get()
    if hasattr(value, "numpy"):
        return value.numpy()
    if not isinstance(value, type):
        if hasattr(value, "__array__"):
            return value.__array__()
        if hasattr(value, "__dataclass_fields__"):
            return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if type(value).__module__.split(".")[0] in ("numpy", "torch") and "dtype" in repr(type(value)):
        return str(value)
    raise TypeError(
        "A {} cannot leave its process. Use numbers, text, arrays, tensors, pandas objects, "
        "or containers of them.".format(type(value).__name__)
    )


def _split_numpy(value: "Any", numpy: "Any") -> "List[Any]":
    if isinstance(value, numpy.generic):
        return ["scalar", numpy.asarray(value)]
    if hasattr(value, "mask"):
        return ["masked", numpy.asarray(value.data), numpy.ma.getmaskarray(value)]
    dtype = value.dtype
    if dtype.names:
        return ["fields", value.shape, {name: numpy.asarray(value[name]) for name in dtype.names}]
    if dtype.kind in "OT":  # objects, and strings of any length
        return ["objects", value.shape, numpy.asarray(value).ravel().tolist()]
    name = dtype.str if dtype.type.__module__ == "numpy" else dtype.name
    if value.nbytes > LARGE_ARRAY_BYTES:
        return ["array", name, value.shape, numpy.ascontiguousarray(value).view("u1").data]
    return ["array", name, value.shape, value.tobytes()]


def _split_torch(tensor: "Any", torch: "Any") -> "List[Any]":
    tensor = tensor.detach().cpu()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if hasattr(tensor, "resolve_conj"):
        tensor = tensor.resolve_conj().resolve_neg()
    name = str(tensor.dtype).split(".")[1]
    if name == "bfloat16" or name.startswith("float8"):
        bits = tensor.contiguous().view(torch.int16 if name == "bfloat16" else torch.int8)
        return ["array", name, tuple(tensor.shape), bits.numpy().tobytes()]
    return ["same", tensor.numpy()]


def _split_pandas(value: "Any", pandas: "Any") -> "List[Any]":
    if value is pandas.NaT or value is getattr(pandas, "NA", None):
        return ["missing", "NaT" if value is pandas.NaT else "NA"]
    if isinstance(value, pandas.DataFrame):
        columns = [_split_column(value.iloc[:, i]) for i in range(value.shape[1])]
        return ["frame", value.index, value.columns, columns]
    if isinstance(value, pandas.Series):
        return ["series", value.index, value.name, _split_column(value)]
    if isinstance(value, pandas.MultiIndex):
        return ["multiindex", [value.get_level_values(i) for i in range(value.nlevels)]]
    if isinstance(value, pandas.Index):
        return ["index", value.name, _split_column(value)]
    if isinstance(value, pandas.Interval):
        return ["pandas", "Interval", value.left, value.right, value.closed]
    if isinstance(value, pandas.Timestamp):
        return ["pandas", "Timestamp", value.isoformat()]
    if isinstance(value, pandas.Timedelta):
        return ["pandas", "Timedelta", value.to_timedelta64()]
    if isinstance(value, pandas.Period) or "Dtype" in type(value).__name__:
        return ["same", str(value)]
    if hasattr(value, "dtype"):
        return ["same", pandas.Series(value)]
    return ["same", _simplify(value)]


def _split_column(column: "Any") -> "List[Any]":
    if getattr(column.dtype, "tz", None) is not None:
        zone = column.dtype.tz
        name = getattr(zone, "zone", None) or getattr(zone, "key", None)
        in_utc = _pandas().DatetimeIndex(column).tz_convert(None).values
        return ["zoned", in_utc, name or zone.utcoffset(None) or "UTC"]
    plain = type(column.dtype).__module__.startswith("numpy")
    values = column.values if plain else getattr(column, "array", column)
    if hasattr(values, "categories"):
        return ["categorical", values.codes, values.categories, bool(values.ordered)]
    if hasattr(values, "_mask"):
        return ["nullable", type(values).__name__, values._data, values._mask]
    if plain:
        return ["plain", values]
    return ["extension", str(column.dtype), list(column)]


def _decode(tree: "Any", blobs: "List[bytes]") -> "Any":
    if not isinstance(tree, list):
        return tree
    tag, parts = tree[0], [_decode(part, blobs) for part in tree[1:]]
    if tag == "bytes":
        return blobs[parts[0]]
    if tag in CONTAINERS:
        return CONTAINERS[tag](parts)
    return BUILDERS[tag](*parts)


def _array(name: str, shape: "Any", data: bytes) -> "Any":
    import numpy

    # NumPy's own types start with their byte order. The others are such as bfloat16.
    dtype = name if name[0] in "<>|=" else getattr(__import__("ml_dtypes"), name)
    if not data:
        return numpy.zeros(shape, dtype)
    return numpy.frombuffer(data, dtype).reshape(shape).copy()


def _objects(shape: "Any", items: "List[Any]") -> "Any":
    import numpy

    array = numpy.empty(len(items), object)
    for i, item in enumerate(items):
        array[i] = item
    return array.reshape(shape)


def _fields(shape: "Any", fields: "Dict[str, Any]") -> "Any":
    import numpy

    layout = [(name, field.dtype, field.shape[len(shape) :]) for name, field in fields.items()]
    array = numpy.zeros(shape, layout)
    for name, field in fields.items():
        array[name] = field
    return array


def _pandas() -> "Any":
    return __import__("pandas")


def _series(index: "Any", name: "Any", column: "List[Any]") -> "Any":
    values = _column_values(*column)
    return _pandas().Series(values, index=index, name=name, dtype=values.dtype)


def _column_values(kind: str, *parts: "Any") -> "Any":
    """The reverse of `_split_column`."""
    pandas = _pandas()
    if kind == "zoned":
        in_utc, zone = parts
        if not isinstance(zone, str):
            zone = datetime.timezone(zone)
        return pandas.DatetimeIndex(in_utc).tz_localize("UTC").tz_convert(zone).array
    if kind == "categorical":
        return pandas.Categorical.from_codes(*parts)
    if kind == "nullable":
        class_name, data, mask = parts
        return getattr(pandas.arrays, class_name)(data, mask)
    if kind == "extension":
        dtype, items = parts
        try:
            return pandas.array(items, dtype=dtype)
        except (TypeError, ValueError, ImportError, NameError):  # a dtype that this end lacks
            return _objects(len(items), items)
    return parts[0]


def _index(name: "Any", column: "List[Any]") -> "Any":
    series = _series(None, None, column)
    return _pandas().Index(series, dtype=series.dtype, name=name, tupleize_cols=False)


def _frame(index: "Any", names: "Any", columns: "List[Any]") -> "Any":
    series = {i: _series(None, None, column) for i, column in enumerate(columns)}
    frame = _pandas().DataFrame(series, index=range(len(index)))
    frame.index, frame.columns = index, names
    return frame


BUILDERS: "Dict[str, Callable[..., Any]]" = {
    "same": lambda value: value,
    "labelled": Labelled,
    "floats": lambda data: list(struct.unpack("<{}d".format(len(data) // 8), data)),
    "json": json.loads,
    "int": lambda text: int(text, 16),
    "float": lambda text: struct.unpack("<d", bytes.fromhex(text))[0],
    "complex": complex,
    "dict": lambda *parts: dict(zip(parts[::2], parts[1::2])),
    "timedelta": datetime.timedelta,
    "iso": lambda name, text: getattr(datetime, name).fromisoformat(text),
    "textual": lambda name, text: getattr(__import__(TEXTUAL[name]), name)(text),
    "array": _array,
    "objects": _objects,
    "fields": _fields,
    "scalar": lambda array: array[()],
    "masked": lambda data, mask: __import__("numpy").ma.array(data, mask=mask),
    "missing": lambda name: getattr(_pandas(), name),
    "pandas": lambda name, *parts: getattr(_pandas(), name)(*parts),
    "series": _series,
    "index": _index,
    "multiindex": lambda levels: _pandas().MultiIndex.from_arrays(levels),
    "frame": _frame,
}
