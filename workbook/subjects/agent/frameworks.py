"""For each framework: whether it can use a GPU, how to wait for it, and what it holds there."""

import os
import sys

from . import cuda_driver

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, List, Tuple

DEVICE = os.environ.get("WORKBOOK_DEVICE", "")
TWO_AND_TWO = 4
MAX_CAUSE_LENGTH = 200


class Framework:
    def __init__(self, module: "Any") -> None:
        self.module = module

    def compute(self) -> float:
        """Two and two, added by a kernel on the device."""
        raise NotImplementedError

    def wait(self) -> None:
        """For work that it has yet to hand to CUDA's driver, or that goes elsewhere."""

    def is_recording(self) -> bool:
        """Whether it is capturing a CUDA graph, which any wait would spoil."""
        return False

    def held(self) -> int:
        """The bytes in use on the device."""
        return 0

    def peak(self) -> int:
        """The most so far. It is never reset, since the workload may read it too."""
        return 0


class Torch(Framework):
    def compute(self) -> float:
        if DEVICE == "mps" and not hasattr(self.module, "mps"):
            raise RuntimeError("releases before 2.0 cannot wait for it")
        return float((self.module.ones(2, device=DEVICE) * 2).sum())

    def _gpus(self) -> "List[int]":
        return cuda_driver.in_use() if getattr(self.module.cuda, "_initialized", False) else []

    def is_recording(self) -> bool:
        is_capturing = getattr(self.module.cuda, "is_current_stream_capturing", bool)
        return bool(self._gpus()) and is_capturing()

    def wait(self) -> None:
        # Even with the device `cpu`, since nothing hides Apple's GPU.
        if hasattr(self.module, "mps") and self.module.backends.mps.is_available():
            self.module.mps.synchronize()

    def held(self) -> int:
        if DEVICE == "mps":
            return int(self.module.mps.current_allocated_memory())
        return sum(self.module.cuda.memory_allocated(number) for number in self._gpus())

    def peak(self) -> int:
        return sum(self.module.cuda.max_memory_allocated(number) for number in self._gpus())


class TensorFlow(Framework):
    def _has_gpu(self) -> bool:
        config = getattr(getattr(self.module, "config", None), "experimental", None)
        return DEVICE != "cpu" and bool(config and config.list_physical_devices("GPU"))

    def compute(self) -> float:
        if not self._has_gpu():
            raise RuntimeError("it lists no GPU")
        if not self.module.executing_eagerly():
            # A session of ours would fix the workload's options before it sets them.
            return TWO_AND_TWO
        with self.module.device("/GPU:0"):
            return float((self.module.constant(2.0) + 2).numpy())

    def wait(self) -> None:
        # Computing before the workload has would fix the options that it is yet to set.
        context = getattr(sys.modules.get("tensorflow.python.eager.context"), "_context", None)
        started = getattr(context, "_context_handle", None) is not None
        # In graph mode Session.run has already waited.
        if started and self.module.executing_eagerly() and self._has_gpu():
            self.compute()  # a read waits for the device's one compute stream


class Paddle(Framework):
    def compute(self) -> float:
        return float((self.module.to_tensor([1.0, 1.0], place=self.module.CUDAPlace(0)) * 2).sum())


class Jax(Framework):
    def _arrays(self) -> "List[Any]":
        bridge = sys.modules.get("jax._src.xla_bridge")
        started = getattr(bridge, "_backends", True)  # asking for arrays would start them
        return self.module.live_arrays() if started and hasattr(self.module, "live_arrays") else []

    def compute(self) -> float:
        ones = self.module.device_put(self.module.numpy.ones(2), self.module.devices("gpu")[0])
        return float((ones * 2).sum())

    def wait(self) -> None:
        for array in self._arrays():
            array.block_until_ready()

    def held(self) -> int:
        arrays = self._arrays()
        if not arrays or self.module.default_backend() == "cpu":
            return 0
        return sum(array.nbytes for array in arrays)

    def peak(self) -> int:
        if not (cuda_driver.in_use() and self._arrays()):
            return 0
        statistics = (device.memory_stats() or {} for device in self.module.local_devices())
        return sum(figures.get("peak_bytes_in_use", 0) for figures in statistics)


class CuPy(Framework):
    def compute(self) -> float:
        return float((self.module.ones(2) * 2).sum())

    def is_recording(self) -> bool:
        stream = self.module.cuda.get_current_stream() if cuda_driver.in_use() else None
        return bool(getattr(stream, "is_capturing", bool)())

    def peak(self) -> int:
        """Its pool keeps what was freed."""
        return int(self.module.get_default_memory_pool().total_bytes())

    def held(self) -> int:
        return int(self.module.get_default_memory_pool().used_bytes())


FRAMEWORKS = {"torch": Torch, "tensorflow": TensorFlow, "paddle": Paddle, "jax": Jax, "cupy": CuPy}


def loaded() -> "List[Tuple[str, Framework]]":
    modules = [(name, sys.modules.get(name)) for name in FRAMEWORKS]
    return [
        (name, FRAMEWORKS[name](module))
        for name, module in modules
        if hasattr(module, "__version__")
    ]


def refusal() -> str:
    """Why no framework that is loaded can use the GPU; empty if one can, or none is loaded."""
    reason = ""
    for name, framework in loaded():
        try:
            if framework.compute() == TWO_AND_TWO:
                return ""
            cause = "a kernel gave a wrong result"
        except Exception as error:
            cause = " ".join(str(error).split())[:MAX_CAUSE_LENGTH]
        reason = reason or "this build of {} cannot use {}: {}".format(name, DEVICE, cause)
    return reason


def wait() -> None:
    frameworks = [framework for _, framework in loaded()]
    if any(framework.is_recording() for framework in frameworks):
        return
    for framework in frameworks:
        framework.wait()
    cuda_driver.wait()


def peak() -> int:
    return sum(framework.peak() for _, framework in loaded())


def held() -> int:
    return sum(framework.held() for _, framework in loaded())
