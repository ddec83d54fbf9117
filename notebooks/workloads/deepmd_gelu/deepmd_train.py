"""One training, described by the JSON in TRAINING so that it starts before any clock does."""

import ctypes
import json
import os
import tempfile

import dp_training
import gelu_loops

os.chdir(tempfile.mkdtemp())  # `dp train` writes to the working folder
options = json.loads(os.environ["TRAINING"])
if options.pop("vector", False):
    # Loaded first under libdeepmd's own names, our loops are the ones that the real op calls.
    ours = gelu_loops.load("vector", options["dtype"], ctypes.RTLD_GLOBAL)
    windows = dp_training.start(**options)
    if not ctypes.c_longlong.in_dll(ours, "calls").value:
        raise RuntimeError("Training never called the vectorized loops: libdeepmd's own ran")
else:
    windows = dp_training.start(**options)


def case() -> float:
    """Train for one window and return the log's time, as seconds per 100 steps."""
    return 100 * windows.next() / options["window"]
