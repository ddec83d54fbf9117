# /// script
# requires-python = "==3.7.*"
# dependencies = ["mkl==2019.0", "intel-openmp==2019.*", "numpy==1.21.6"]
# [tool.uv]
# exclude-newer = "2022-04-13T23:59:59Z"
# ///

# Why two MKL builds give different matrix products
# Give this file to `uv run`. It runs the workload below once for each side, each in its own process.

import os
import subprocess
import sys

SIDES = [{'label': 'MKL 2018.0.0',
  'python': '3.7',
  'pins': ['mkl==2018.0.0', 'intel-openmp==2018.*', 'numpy==1.21.6'],
  'as_of': '2022-04-13',
  'env': {'MKL_NUM_THREADS': '1',
          'MKL_DYNAMIC': 'FALSE',
          'KMP_DETERMINISTIC_REDUCTION': 'yes',
          'KMP_BLOCKTIME': '0',
          'OPENBLAS_NUM_THREADS': '1',
          'MKL_CBWR': 'COMPATIBLE'},
  'function': 'case',
  'arguments': {}},
 {'label': 'MKL 2019.0',
  'python': '3.7',
  'pins': ['mkl==2019.0', 'intel-openmp==2019.*', 'numpy==1.21.6'],
  'as_of': '2022-04-13',
  'env': {'MKL_NUM_THREADS': '1',
          'MKL_DYNAMIC': 'FALSE',
          'KMP_DETERMINISTIC_REDUCTION': 'yes',
          'KMP_BLOCKTIME': '0',
          'OPENBLAS_NUM_THREADS': '1',
          'MKL_CBWR': 'COMPATIBLE'},
  'function': 'case',
  'arguments': {}}]

if len(sys.argv) == 1:
    for number, side in enumerate(SIDES):
        command = [sys.executable]
        if (side["python"], side["pins"]) != (SIDES[-1]["python"], SIDES[-1]["pins"]):
            command = [os.environ.get("UV", "uv"), "run", "-q", "--isolated", "--no-project"]
            command += ["--exclude-newer=" + side["as_of"] + "T23:59:59Z"] if side["as_of"] else []
            command += ["--with=" + pin for pin in side["pins"]] + ["--python", side["python"], "python"]
        print(side["label"] + ": ", end="", flush=True)
        status = subprocess.call([*command, __file__, str(number)])
        if status:
            print("failed with exit status", status, flush=True)
            sys.exit(1)
    sys.exit()

_side = SIDES[int(sys.argv[1])]
if len(sys.argv) == 2:  # start again, since some variables are read only at start-up
    os.environ.update({k: v.replace("{prefix}", sys.prefix) for k, v in _side["env"].items()})
    os.execv(sys.executable, [sys.executable, *sys.argv, "ready"])
__name__ = "workload"

# ---- The workload ----

import ctypes
from pathlib import Path

import numpy as np

lib = Path(np.__file__).parents[3]  # pip puts MKL in the environment's own lib folder
mkl = ctypes.CDLL(str(min(lib.glob("libmkl_rt.so*"))))
ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112


def case(n=11, k=128):
    memory = np.zeros(n * (2 * k + n) + 16, np.float32)
    aligned = memory[-memory.ctypes.data % 64 // 4 :]
    a, b, c = np.split(aligned, [n * k, 2 * n * k])
    a[:], b[:] = np.random.RandomState(0).random_sample((2, n * k))
    pa, pb, pc = (ctypes.c_void_p(matrix.ctypes.data) for matrix in (a, b, c))
    one, zero = ctypes.c_float(1), ctypes.c_float(0)
    mkl.cblas_sgemm(ROW_MAJOR, PLAIN, TRANSPOSED, n, n, k, one, pa, k, pb, k, zero, pc, n)
    return c[: n * n].reshape(n, n)


# ---- The measurement ----


def _measure(calls):
    for _ in range(calls):
        result = globals()[_side["function"]](**_side["arguments"])
    globals().get("synchronize", int)()
    return result


import hashlib as _hashlib

_result = _measure(1)
print(repr(_result))
if hasattr(_result, "tobytes") and not _result.dtype.hasobject:
    print("digest of its bits:", _hashlib.sha256(_result.tobytes()).hexdigest()[:12])
