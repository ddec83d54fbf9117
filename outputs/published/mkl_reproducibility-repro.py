# Two MKL builds give different matrix products
# It needs Python 3.7 on the PATH, which uv cannot download, but pyenv and conda can.

WORKLOAD = r'''
import ctypes
import sys
from pathlib import Path

import numpy as np

ROW_MAJOR, PLAIN, TRANSPOSED = 101, 111, 112


def case(n=11, k=128, library="libmkl_rt.so*"):
    mkl = ctypes.CDLL(str(min(Path(sys.prefix, "lib").glob(library))))
    memory = np.zeros(n * (2 * k + n) + 16, np.float32)
    aligned = memory[-memory.ctypes.data % 64 // 4 :]
    a, b, c = np.split(aligned, [n * k, 2 * n * k])
    a[:], b[:] = np.random.RandomState(0).random_sample((2, n * k))
    pa, pb, pc = (ctypes.c_void_p(matrix.ctypes.data) for matrix in (a, b, c))
    one, zero = ctypes.c_float(1), ctypes.c_float(0)
    mkl.cblas_sgemm(ROW_MAJOR, PLAIN, TRANSPOSED, n, n, k, one, pa, k, pb, k, zero, pc, n)
    return c[: n * n].reshape(n, n)


def exports(names, library="libmkl_rt.so*"):
    mkl = ctypes.CDLL(str(min(Path(sys.prefix, "lib").glob(library))))
    return all(hasattr(mkl, name) for name in names)
'''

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

# Give this file to `uv run`. It builds each side, and runs the code above in it with this ending.
ENDING = r'''
import sys as _sys, time as _time

def _call(times):
    for _ in range(times):
        result = globals()[_side["function"]](**_side["arguments"])
        if hasattr(result, "__await__"):
            result = __import__("asyncio").new_event_loop().run_until_complete(result)
    if "synchronize" in globals():
        globals()["synchronize"]()
    elif "torch" in _sys.modules and _sys.modules["torch"].cuda.is_available():
        _sys.modules["torch"].cuda.synchronize()
    elif hasattr(result, "block_until_ready"):
        result.block_until_ready()
    elif "cupy" in _sys.modules:
        _sys.modules["cupy"].cuda.Device().synchronize()
    elif hasattr(result, "numpy") and {"tensorflow", "paddle"} & set(_sys.modules):
        result.numpy()  # a read waits for the device
    return result

_calls = None
import hashlib as _hashlib

_result = _call(1)
print(repr(_result))
if hasattr(_result, "tobytes") and not _result.dtype.hasobject:
    print("digest of its bits:", _hashlib.sha256(_result.tobytes()).hexdigest()[:12])
'''

FILES = {
}
BESIDE = []

# /// script
# dependencies = []
# ///
import base64, os, pathlib, re, shutil, subprocess, tempfile, time

UV = os.environ.get("UV", "uv")
for number, side in enumerate(SIDES):
    with tempfile.TemporaryDirectory() as folder:
        # Each side gets its own copy of the files here that the code reads or names.
        for path in pathlib.Path().iterdir():
            named = re.search(r"(?<![\w.-])%s(?![\w.-])" % re.escape(path.name), WORKLOAD + repr(side))
            if path.exists() and (named or path.name in BESIDE):
                (shutil.copytree if path.is_dir() else shutil.copy)(path, os.path.join(folder, path.name))
        for name, content in FILES.items():
            pathlib.Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            data = content.encode() if isinstance(content, str) else base64.b64decode(content)
            pathlib.Path(folder, name).write_bytes(data)
        prefix = os.path.join(folder, ".side-%d" % number)
        dated = ["--exclude-newer=%sT23:59:59Z" % side["as_of"]] if side["as_of"] else []
        if subprocess.call([UV, "venv", "-q", "--no-project", "-p", side["python"], prefix]):
            raise SystemExit("Put Python %s on the PATH, or change it in SIDES." % side["python"])
        if side["pins"]:
            subprocess.check_call([UV, "pip", "install", "-q", "-p", prefix, *dated, *side["pins"]], cwd=folder)
        pathlib.Path(folder, "workload.py").write_bytes(WORKLOAD.encode())
        words = ["python", "-c", "import workload; exec(%r, vars(workload))" % ("_side = %r" % side + ENDING)]
        variables = {name: text.replace("{prefix}", prefix) for name, text in side["env"].items()}
        variables.setdefault("PATH", prefix + "/bin" + os.pathsep + os.environ["PATH"])
        print(side["label"] + ": ", end="", flush=True)
        began = time.perf_counter()
        status = subprocess.call(words, cwd=folder, env={**os.environ, "PWD": folder, **variables})
        print("(exit status %d, after %.3g s)" % (status, time.perf_counter() - began), flush=True)
