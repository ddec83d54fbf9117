"""Real `dp train` on generated water, advanced one logged window at a time.

The command runs in a thread of this process and waits at each timing line of its log. So several
trainings can take turns on the processor, and each pays for its start-up once.
"""

from __future__ import annotations

import json
import logging
import queue
import re
import sys
import threading
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from time import perf_counter
from typing import Any

import water_frames

TIMING = re.compile(r"batch +\d+:? (training time|total wall time =) ([\d.]+) s", re.IGNORECASE)
TESTING = re.compile(r"testing time ([\d.]+) s")


def settings(activation: str, dtype: str, window: int, tests: int = 0) -> dict[str, Any]:
    """Return the input of an se_e2_a water model. Only the descriptor's activation varies."""
    steps = 1_000_000  # never reached: the training ends with its process
    validation = {"systems": ["water"], "batch_size": 1, "numb_btch": tests}
    return {
        "model": {
            "type_map": ["O", "H"],
            "descriptor": {
                "type": "se_e2_a",
                "sel": [46, 92],
                "rcut_smth": 0.5,
                "rcut": 6.0,
                "neuron": [25, 50, 100],
                "axis_neuron": 16,
                "activation_function": activation,
                "precision": dtype,
                "seed": 1,
            },
            "fitting_net": {"neuron": [240, 240, 240], "precision": dtype, "seed": 1},
        },
        "learning_rate": {"type": "exp", "start_lr": 1e-3, "stop_lr": 1e-8, "decay_steps": 5000},
        "loss": {"type": "ener"},
        "training": {
            "training_data": {"systems": ["water"], "batch_size": 1},
            **({"validation_data": validation} if tests else {}),
            "numb_steps": steps,
            "save_freq": steps,
            "disp_freq": window,
            "seed": 1,
        },
    }


class Windows:
    """Runs a command in a thread, and holds it at each timing line that it gives to the logger."""

    def __init__(self, command: Callable[[], None], logger: logging.Logger) -> None:
        self._results: queue.Queue[float | BaseException] = queue.Queue()
        self._turn = threading.Semaphore(0)
        self._held = self.testing = 0.0
        logger.addFilter(self._hold)
        threading.Thread(target=self._run, args=(command,), daemon=True).start()
        self._result()  # the first window holds TensorFlow's warm-up

    def next(self) -> float:
        """Let one more window run, and return the seconds that the log gives for it."""
        self._turn.release()
        return self._result()

    def _result(self) -> float:
        result = self._results.get()
        if isinstance(result, BaseException):
            self._results.put(result)  # a later call must fail too, not wait
            raise result
        return result

    def _run(self, command: Callable[[], None]) -> None:
        try:
            command()
            raise RuntimeError("The training ended before it logged another window")
        except BaseException as error:
            self._results.put(error)

    def _hold(self, record: logging.LogRecord) -> bool:
        line = TIMING.search(record.getMessage())
        if line:
            start, testing = perf_counter(), TESTING.search(record.getMessage())
            self.testing = float(testing[1]) if testing else 0.0
            # 2.x logs the time of the steps. 3.x logs wall time, which includes our last hold.
            self._results.put(float(line[2]) - (self._held if "wall" in line[1] else 0))
            self._turn.acquire()
            self._held = perf_counter() - start
        return True


def gelu_on_cpu(op: Any) -> str:
    """Place the custom op and its gradients on the CPU, as a build without CUDA does."""
    return "/device:CPU:0" if op.type.startswith("Gelu") else op.device


def start(
    activation: str, dtype: str, side: int, window: int, pin_gelu: bool = False, tests: int = 0
) -> Windows:
    """Start `dp train` on side³ molecules in the working folder, and wait out its warm-up."""
    import tensorflow.compat.v1 as tf

    water_frames.write(Path("water"), side)
    Path("input.json").write_text(json.dumps(settings(activation, dtype, window, tests)))
    deepmd = metadata.distribution("deepmd-kit")
    dp = deepmd.entry_points["dp"].load()

    def command() -> None:
        sys.argv = ["dp", "train", "input.json", "--skip-neighbor-stat"]
        with tf.get_default_graph().device(gelu_on_cpu if pin_gelu else lambda op: op.device):
            dp()

    package = "deepmd" if deepmd.version.startswith("2.") else "deepmd.tf"
    return Windows(command, logging.getLogger(f"{package}.train.trainer"))
