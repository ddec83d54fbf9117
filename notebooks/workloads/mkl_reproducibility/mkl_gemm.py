"""The products that Paddle asks of MKL, called directly so that one factor can vary at a time."""

import ctypes
from functools import lru_cache, partial
from typing import Any, Dict, List, Sequence

import mkl_library
import numpy as np
import summation_order
from mkl_inputs import CHANNELS, WIDTH, fc_operands, match_operands, uniform

ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112
CACHE_LINE = 64

describe = mkl_library.describe

sgemm = mkl_library.load().cblas_sgemm
_matrix = [ctypes.c_void_p, ctypes.c_int]
sgemm.argtypes = [*[ctypes.c_int] * 6, ctypes.c_float, *_matrix * 2, ctypes.c_float, *_matrix]
sgemm.restype = None


def placed(values: np.ndarray, offset: int = 0) -> np.ndarray:
    """A copy that starts `offset` bytes past a 64-byte boundary. Paddle's tensors start on one."""
    memory = np.empty(values.nbytes + CACHE_LINE, np.uint8)
    start = (offset - memory.ctypes.data) % CACHE_LINE
    copy = memory[start : start + values.nbytes].view(np.float32).reshape(values.shape)
    copy[...] = values
    return copy


def multiply(a: np.ndarray, b: np.ndarray, out: np.ndarray, b_is: int = PLAIN) -> np.ndarray:
    """Write a·b, or a·bᵀ, to `out`, leaving each matrix where it lies."""
    a_at, b_at, out_at = ((x.ctypes.data, x.strides[0] // x.itemsize) for x in (a, b, out))
    sgemm(ROW_MAJOR, PLAIN, b_is, *out.shape, a.shape[1], 1, *a_at, *b_at, 0, *out_at)
    return out


def project(x: np.ndarray, w: np.ndarray, offset: int = 0) -> np.ndarray:
    """x·W: all of fc, and the first product of the match-matrix layer."""
    out = np.zeros((len(x), w.shape[1]), np.float32)
    return multiply(*(placed(matrix, offset) for matrix in (x, w, out)))


def pair(
    xw: np.ndarray, y: np.ndarray, offset: int = 0, channels: Sequence[int] = range(CHANNELS)
) -> np.ndarray:
    """The second product, (x·W)·yᵀ: one call a channel, on slices of shared buffers."""
    out = np.zeros((CHANNELS, len(xw), len(y)), np.float32)
    xw, y, out = (placed(matrix, offset) for matrix in (xw, y, out))
    for channel in channels:
        multiply(xw[:, channel * WIDTH : (channel + 1) * WIDTH], y, out[channel], TRANSPOSED)
    return out


def match_matrix(length: int, seed: int = 0, offset: int = 0, pad_to: int = 1) -> np.ndarray:
    """The products behind match_matrix_tensor, on sequences padded to a multiple of `pad_to`."""
    x, w, y = match_operands(length, seed)
    x, y = (np.pad(words, [(0, -length % pad_to), (0, 0)]) for words in (x, y))
    return pair(project(x, w, offset), y, offset)[:, :length, :length]


def case() -> Dict[str, Any]:
    """The report's results, under the names that they have in Paddle's workload."""
    results = {"fc": project(*fc_operands()), "short": match_matrix(4), "long": match_matrix(11)}
    return {**results, **describe()}


def vary(factor: str, values: Sequence[int], **fixed: int) -> List[np.ndarray]:
    """match_matrix at each value of one of its arguments."""
    return [match_matrix(**fixed, **{factor: value}) for value in values]


def orders(length: int) -> List[summation_order.Order]:
    """The summation order of x·W, then that of each channel of (x·W)·yᵀ."""

    def one_channel(channel: int, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return pair(np.tile(a, CHANNELS), b.T, channels=[channel])[channel]

    first = summation_order.recover(project, length, CHANNELS * WIDTH, WIDTH)
    return [first] + [
        summation_order.recover(partial(one_channel, channel), length, length, WIDTH)
        for channel in range(CHANNELS)
    ]


@lru_cache(maxsize=None)
def _squares(size: int) -> List[np.ndarray]:
    return [placed(matrix) for matrix in uniform(0, *[(size, size)] * 3)]


def square_product(size: int) -> None:
    """One product of square matrices, for timing."""
    multiply(*_squares(size))
