# /// script
# requires-python = "==3.8.*"
# dependencies = ["torch==1.9.1"]
# ///

# Why is a MultivariateNormal slow to build on a GPU?
# Give this file to `uv run`. It runs the workload below once for each side, each in its own process.

import os
import subprocess
import sys

SIDES = [{'label': 'validation off',
  'python': '3.8',
  'pins': ['torch==1.9.1'],
  'as_of': None,
  'env': {'WORKBOOK_DEVICE': 'cpu', 'OMP_NUM_THREADS': '1', 'MKL_NUM_THREADS': '1'},
  'function': 'case',
  'arguments': {'device': 'cpu', 'validate': False}},
 {'label': 'validation on',
  'python': '3.8',
  'pins': ['torch==1.9.1'],
  'as_of': None,
  'env': {'WORKBOOK_DEVICE': 'cpu', 'OMP_NUM_THREADS': '1', 'MKL_NUM_THREADS': '1'},
  'function': 'case',
  'arguments': {'device': 'cpu', 'validate': True}}]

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

"""The reported workload: build one 2 × 2 MultivariateNormal, and wait for the device."""

from functools import lru_cache
from typing import Optional

import torch


@lru_cache(maxsize=2)
def inputs(device: str) -> tuple:
    loc, covariance = torch.tensor([2.0, 4.0]), torch.tensor([[5.0, 0.0], [0.0, 2.0]])
    return loc.to(device), covariance.to(device)


def case(device: str, validate: Optional[bool] = None) -> None:
    torch.distributions.MultivariateNormal(*inputs(device), validate_args=validate)
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
    elif device == "mps":
        torch.mps.synchronize()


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
