# /// script
# requires-python = "==3.10.*"
# dependencies = ["deepmd-kit==2.2.0b0", "tensorflow-cpu==2.11.0", "numpy==1.23.5", "protobuf==3.19.6", "dargs==0.3.5"]
# [tool.uv]
# exclude-newer = "2023-04-22T23:59:59Z"
# ///

# DeePMD-kit's custom gelu is slow on the CPU
# Give this file to `uv run`. It runs the workload below once for each side, each in its own process.

import os
import subprocess
import sys

SIDES = [{'label': 'tanh',
  'python': '3.10',
  'pins': ['deepmd-kit==2.2.0b0',
           'tensorflow-cpu==2.11.0',
           'numpy==1.23.5',
           'protobuf==3.19.6',
           'dargs==0.3.5'],
  'as_of': '2023-04-22',
  'env': {'WORKBOOK_DEVICE': 'cpu',
          'OMP_NUM_THREADS': '1',
          'TF_INTRA_OP_PARALLELISM_THREADS': '1',
          'TF_INTER_OP_PARALLELISM_THREADS': '-1'},
  'function': 'case',
  'arguments': {'activation': 'tanh', 'dtype': 'float32', 'size': 300000}},
 {'label': 'gelu',
  'python': '3.10',
  'pins': ['deepmd-kit==2.2.0b0',
           'tensorflow-cpu==2.11.0',
           'numpy==1.23.5',
           'protobuf==3.19.6',
           'dargs==0.3.5'],
  'as_of': '2023-04-22',
  'env': {'WORKBOOK_DEVICE': 'cpu',
          'OMP_NUM_THREADS': '1',
          'TF_INTRA_OP_PARALLELISM_THREADS': '1',
          'TF_INTER_OP_PARALLELISM_THREADS': '-1'},
  'function': 'case',
  'arguments': {'activation': 'gelu', 'dtype': 'float32', 'size': 300000}}]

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

"""One DeePMD-kit activation alone, with the two gradients that training on forces needs."""

from collections.abc import Callable
from functools import cache
from importlib import import_module, metadata
from typing import Optional

import numpy as np

PACKAGE = "deepmd" if metadata.version("deepmd-kit").startswith("2.") else "deepmd.tf"
import_module(f"{PACKAGE}.op")  # registers the custom op's gradients
ACTIVATIONS = import_module(f"{PACKAGE}.common").ACTIVATION_FN_DICT
env = import_module(f"{PACKAGE}.env")
tf = env.tf


def build(activation: str, x: np.ndarray) -> tuple:
    """Return a session, and tensors for the value and the first and second derivatives at x."""
    with tf.Graph().as_default():
        # Variables, since TensorFlow would copy a feed at each call and fold a constant away.
        held, upstream = tf.Variable(x), tf.Variable(np.ones_like(x))
        source = tf.identity(held)
        tensors = [ACTIVATIONS[activation](source)]
        for _ in range(2):
            tensors += tf.gradients(tensors[-1], source, upstream)
        session = tf.Session(config=env.get_tf_session_config())
        session.run(tf.global_variables_initializer())
    return session, tensors


def values(activation: str, x: np.ndarray) -> np.ndarray:
    """Return the value and both derivatives at x, one a row."""
    session, tensors = build(activation, x)
    with session:
        return np.stack(session.run(tensors))


@cache
def prepared(activation: str, order: Optional[int], dtype: str, size: int) -> Callable[[], object]:
    x = np.random.default_rng(0).standard_normal(size).astype(dtype)
    session, tensors = build(activation, x)
    wanted = tensors if order is None else [tensors[order]]
    # Running the ops leaves their results on the device; the session still waits for them.
    return session.make_callable([tensor.op for tensor in wanted])


def case(activation: str, dtype: str, size: int, order: Optional[int] = None) -> None:
    """Compute one order (0 is the value, 1 and 2 are the gradients), or all three."""
    prepared(activation, order, dtype, size)()


# ---- The measurement ----


def _measure(calls):
    for _ in range(calls):
        result = globals()[_side["function"]](**_side["arguments"])
    globals().get("synchronize", int)()
    return result


import time as _time

_measure(1)
_calls, _start = 0, _time.perf_counter()
while _time.perf_counter() - _start < 1:
    _measure(_calls // 4 + 1)
    _calls += _calls // 4 + 1
print("%.4g ms a call, over %d calls" % ((_time.perf_counter() - _start) / _calls * 1e3, _calls))
