# /// script
# requires-python = "==3.11.*"
# dependencies = ["paddlepaddle==3.3.1", "numpy", "setuptools"]
# [tool.uv]
# exclude-newer = "2026-03-25T23:59:59Z"
# ///

# Does Paddle's class_center_sample keep every positive class?
# Give this file to `uv run`. It runs the workload below once for each side, each in its own process.

import os
import subprocess
import sys

SIDES = [{'label': 'positives_of_rank_1',
  'python': '3.11',
  'pins': ['paddlepaddle==3.3.1', 'numpy', 'setuptools'],
  'as_of': '2026-03-25',
  'env': {'WORKBOOK_DEVICE': 'cpu'},
  'function': 'positives_of_rank_1',
  'arguments': {}},
 {'label': 'returned_by_rank_1',
  'python': '3.11',
  'pins': ['paddlepaddle==3.3.1', 'numpy', 'setuptools'],
  'as_of': '2026-03-25',
  'env': {'WORKBOOK_DEVICE': 'cpu'},
  'function': 'returned_by_rank_1',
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

"""The outputs that the installed Paddle prints in its documentation of class_center_sample."""

import json
import re

import paddle


def printed() -> list[list[int]]:
    """The values of the tensors that the docstring's two examples print, in order."""
    text = paddle.nn.functional.class_center_sample.__doc__
    return [json.loads(values) for values in re.findall(r"Tensor\(shape=.*\s+(\[.*\])\)", text)]


def examples() -> list[dict[str, list]]:
    """The example for one device, then the one for two GPUs."""
    labels, remapped, sampled, both_labels, both_remapped, rank_0, _, _, rank_1 = printed()
    return [
        {"labels": labels, "remapped": remapped, "sampled": [sampled]},
        {"labels": both_labels, "remapped": both_remapped, "sampled": [rank_0, rank_1]},
    ]


def positives_of_rank_1() -> list[int]:
    """What rank 1, which holds classes 10 to 19, must return in the two-GPU example."""
    return sorted({label - 10 for label in examples()[1]["labels"] if label >= 10})


def returned_by_rank_1() -> list[int]:
    """What the documentation shows it returning."""
    return examples()[1]["sampled"][1]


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
