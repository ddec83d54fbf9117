"""One training, described by the JSON in TRAINING so that it starts before any clock does."""

import ctypes
import json
import os
import tempfile

import dp_training
import gelu_loops
import numpy as np

os.chdir(tempfile.mkdtemp())  # `dp train` writes to the working folder
options = json.loads(os.environ["TRAINING"])
if gelu_loops.PATCHED in os.environ:
    # Loaded first, with libdeepmd's own names, the patched loops are those that the real op calls.
    gelu_loops.load("patched", options["dtype"], ctypes.RTLD_GLOBAL)
windows = dp_training.start(**options)


def case() -> float:
    """Train for one window and return the log's time, as seconds per 100 steps."""
    return 100 * windows.next() / options["window"]


def testing() -> float:
    """The log's seconds for evaluating the validation frames, which is inference."""
    windows.next()
    return windows.testing


def results(x: np.ndarray) -> dict:
    """The learning curve's force errors, and what the op in this very process computes at x."""
    import deepmd_op

    for _ in range(5):
        windows.next()
    curve = np.loadtxt("lcurve.out")[:5, -2]
    return {"curve": curve, "op": deepmd_op.values("gelu", x)}
