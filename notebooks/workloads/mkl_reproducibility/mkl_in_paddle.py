"""The report's two operations in Paddle 1.8, running on the subject's MKL instead of its own.

Paddle opens libmklml_intel.so by name, so a link of that name on LD_LIBRARY_PATH takes its place.
The subject must have "." on that path.
"""

import os
import tempfile
from typing import Any, Dict

import mkl_library
import numpy as np
from mkl_inputs import CHANNELS, WIDTH, fc_operands, match_operands

describe = mkl_library.describe

mkl_library.load()
os.chdir(tempfile.mkdtemp())
os.symlink(mkl_library.path(), "libmklml_intel.so")
os.environ.update(FLAGS_use_pinned_memory="0")  # pinning takes seconds, and serves only GPUs

from paddle import fluid  # noqa: E402 (the link must exist first)

PLACE = fluid.CPUPlace()


def starting_at(values: np.ndarray) -> Any:
    """A parameter with these initial values."""
    return fluid.ParamAttr(initializer=fluid.initializer.NumpyArrayInitializer(values))


def fc() -> np.ndarray:
    """layers.fc, without a bias."""
    x, w = fc_operands()
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        data = fluid.data("x", x.shape)
        out = fluid.layers.fc(data, w.shape[1], param_attr=starting_at(w), bias_attr=False)
        return _evaluate(out, {"x": x})


def match_matrix(length: int) -> np.ndarray:
    """contrib.match_matrix_tensor, as (channel, word of x, word of y)."""
    x, w, y = match_operands(length)
    feed = {
        name: fluid.create_lod_tensor(words, [[length]], PLACE)
        for name, words in (("x", x), ("y", y))
    }
    with fluid.program_guard(fluid.Program(), fluid.Program()):
        data = [fluid.data(name, x.shape, lod_level=1) for name in feed]
        weights = starting_at(w.reshape(WIDTH, CHANNELS, WIDTH))
        out, _ = fluid.contrib.match_matrix_tensor(*data, CHANNELS, param_attr=weights)
        return _evaluate(out, feed).reshape(CHANNELS, length, length)


def _evaluate(out: Any, feed: Dict[str, Any]) -> np.ndarray:
    executor = fluid.Executor(PLACE)
    executor.run(fluid.default_startup_program())
    return np.array(executor.run(feed=feed, fetch_list=[out], return_numpy=False)[0])


def case() -> Dict[str, Any]:
    """The report's results, with MKL's log of the calls that made them."""
    results, log = mkl_library.logged(
        lambda: {"fc": fc(), "short": match_matrix(4), "long": match_matrix(11)}
    )
    return {**results, **describe(), "log": log}
