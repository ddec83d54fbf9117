"""gelu's loops called directly, with no TensorFlow: those in libdeepmd, and ours."""

from __future__ import annotations

import ctypes
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import cache, partial
from importlib import metadata
from pathlib import Path

import numpy as np

PATCHED = "GELU_PATCHED"  # the variable that names the library built from the patched gelu.cc
ALIGNMENT = 64  # bytes, as TensorFlow aligns its tensors


def symbols(dtype: str) -> list[str]:
    """Return the C++ names of deepmd::gelu_cpu, gelu_grad_cpu and gelu_grad_grad_cpu."""
    code = {"float32": "f", "float64": "d"}[dtype]
    names = ["gelu_cpu", "gelu_grad_cpu", "gelu_grad_grad_cpu"]
    return [
        f"_ZN6deepmd{len(name)}{name}I{code}EEvPT_PKS1_{'S4_' * order}x"
        for order, name in enumerate(names)
    ]


@cache
def load(loops: str, dtype: str, mode: int = ctypes.RTLD_LOCAL) -> ctypes.CDLL:
    """Load "deepmd", the installed library, or "patched", or "vector", the patch's loops alone."""
    if loops == "patched":
        return ctypes.CDLL(os.environ[PATCHED], mode)
    if loops == "deepmd":
        files = {file.name: file for file in metadata.files("deepmd-kit") or []}
        # CUDA builds leave the runtime's symbols to this stub, which needs no GPU.
        stub = files.get("libdeepmd_dyn_cudart.so")
        if stub:
            ctypes.CDLL(str(stub.locate()), ctypes.RTLD_GLOBAL)
        return ctypes.CDLL(str(files["libdeepmd.so"].locate()), mode)

    macros = dict(zip(["VALUE", "GRADIENT", "SECOND_GRADIENT"], symbols(dtype), strict=True))
    macros.update(REAL="float" if dtype == "float32" else "double")
    flags = [f"-D{name}={value}" for name, value in macros.items()]
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/libgelu_{loops}.so"
        path = str(Path(__file__).with_name("gelu_vector.cc"))
        subprocess.run(["c++", "-O3", "-shared", "-fPIC", *flags, path, "-o", library], check=True)
        return ctypes.CDLL(library, mode)


def aligned(values: np.ndarray) -> np.ndarray:
    """Return a copy that starts on a cache line."""
    raw = np.empty(values.nbytes + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    copy = raw[start : start + values.nbytes].view(values.dtype)
    copy[:] = values
    return copy


def bind(loops: str, x: np.ndarray, *upstream: np.ndarray) -> tuple[Callable[[], None], np.ndarray]:
    """Return a call of one loop, and the array it fills. Each upstream gradient adds an order."""
    function = load(loops, x.dtype.name)[symbols(x.dtype.name)[len(upstream)]]
    function.restype = None
    arrays = [aligned(array.astype(x.dtype)) for array in (x, x, *upstream)]
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]  # keep them alive
    return partial(function, *pointers, ctypes.c_longlong(x.size)), arrays[0]


def values(loops: str, x: np.ndarray) -> np.ndarray:
    """Return gelu and its two derivatives at x, one a row."""
    rows = []
    for order in range(3):
        call, out = bind(loops, x, *[np.ones_like(x)] * order)
        call()
        rows.append(out)
    return np.stack(rows)


@cache
def prepared(loops: str, order: int, dtype: str, size: int) -> Callable[[], None]:
    inputs = np.random.default_rng(0).standard_normal((3, size)).astype(dtype)
    return bind(loops, *inputs[: order + 1])[0]


def case(loops: str, dtype: str, size: int) -> None:
    """Compute the value and both gradients."""
    for order in range(3):
        prepared(loops, order, dtype, size)()


def threads_started(loops: str, dtype: str) -> int:
    """Return how many threads the loops' first call adds to this process."""
    load(loops, dtype)
    before = len(os.listdir("/proc/self/task"))
    case(loops, dtype, 1000)
    return len(os.listdir("/proc/self/task")) - before
