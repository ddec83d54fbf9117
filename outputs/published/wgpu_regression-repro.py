# /// script
# requires-python = "==3.11.*"
# dependencies = ["wgpu==0.14.1"]
# [tool.uv]
# exclude-newer = "2024-02-16T23:59:59Z"
# ///

# Burn trains slower on wgpu 0.19
# It needs the device lavapipe, with its driver.
# Give this file to `uv run`. It runs the workload below once for each side, each in its own process.

import os
import subprocess
import sys

SIDES = [{'label': 'baseline 0.13.2',
  'python': '3.11',
  'pins': ['wgpu==0.13.2'],
  'as_of': '2023-12-22',
  'env': {'WORKBOOK_DEVICE': 'lavapipe'},
  'function': 'case',
  'arguments': {}},
 {'label': 'binding 0.14.1',
  'python': '3.11',
  'pins': ['wgpu==0.14.1'],
  'as_of': '2024-02-16',
  'env': {'WORKBOOK_DEVICE': 'lavapipe'},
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

"""Fetch a pipeline's bind group layout and drop it at once. Needs only wgpu and a Vulkan driver."""

import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> x: f32;
@compute @workgroup_size(1) fn main() { x = 1.0; }
"""

suffix = "_sync" if hasattr(wgpu.gpu, "request_adapter_sync") else ""
adapter = getattr(wgpu.gpu, "request_adapter" + suffix)(power_preference="high-performance")
info = adapter.info if hasattr(adapter, "info") else adapter.request_adapter_info()
assert info["backend_type"] == "Vulkan", f"expected a Vulkan adapter, and got {info}"

device = getattr(adapter, "request_device" + suffix)()
stage = {"module": device.create_shader_module(code=SHADER), "entry_point": "main"}
pipeline = device.create_compute_pipeline(layout="auto", compute=stage)


def case() -> None:
    pipeline.get_bind_group_layout(0)


def synchronize() -> None:
    """Nothing is submitted, so there is nothing to wait for."""


# ---- The measurement ----


def _measure(calls):
    for _ in range(calls):
        result = globals()[_side["function"]](**_side["arguments"])
    globals().get("synchronize", int)()
    return result


import time as _time

_measure(1)
_calls, _start = 100000, _time.perf_counter()
_measure(_calls)
print("%.4g ms a call, over %d calls" % ((_time.perf_counter() - _start) / _calls * 1e3, _calls))
