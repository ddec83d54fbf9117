"""Code for a subject, which writes a small value down as Python."""

MAX_LENGTH = 2000

# `_written(value)` raises ValueError for anything that cannot be written, or is too long.
WRITER = f"""
def _written(value):
    kind = type(value)
    if kind in (list, tuple, set, dict) and len(value) > {MAX_LENGTH}:
        raise ValueError
    if kind is float and value - value != 0:
        text = "float(%r)" % str(value)
    elif kind in (type(None), bool, int, float, complex, str, bytes):
        text = repr(value)
    elif kind is dict:
        text = "{{%s}}" % ", ".join(_written(k) + ": " + _written(v) for k, v in value.items())
    elif kind is list:
        text = "[%s]" % ", ".join(map(_written, value))
    elif kind is tuple:
        text = "(%s%s)" % (", ".join(map(_written, value)), "," * (len(value) == 1))
    elif kind.__name__ == "ndarray" and value.dtype.kind in "biufU" and 0 < value.size < 500:
        text = "np.array(%s, dtype=%r)" % (_written(value.tolist()), value.dtype.str[1:])
    else:
        raise ValueError
    if len(text) > {MAX_LENGTH}:
        raise ValueError
    return text
"""
