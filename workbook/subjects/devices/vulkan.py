"""Vulkan, on a GPU or on Mesa's driver for the processor."""

import ctypes.util
import os
import platform
from pathlib import Path

from workbook.environments import store
from workbook.environments.spec import Spec
from workbook.errors import Skipped
from workbook.subjects.devices.cuda import nvidia_gpus
from workbook.subjects.devices.kind import DeviceKind, Hardware, library_path

LAVAPIPE = Spec(conda=("mesa-lavapipe", "libvulkan-loader"))
LOADER = Spec(conda=("libvulkan-loader",))


class Lavapipe(DeviceKind):
    waits = "workload"

    def probe(self, number: int) -> Hardware:
        _require_linux("lavapipe")
        driver = store.lookup(LAVAPIPE.key)
        version = driver.packages()["mesa-lavapipe"] if driver else "not yet installed"
        return Hardware("lavapipe (Vulkan on the CPU)", f"Mesa {version}")

    def variables(self, number: int, prefix: Path) -> dict[str, str]:
        driver = store.ensure(LAVAPIPE).prefix
        icd = str(next(driver.glob("share/vulkan/icd.d/lvp_icd*.json")))
        return {"VK_ICD_FILENAMES": icd, "VK_DRIVER_FILES": icd} | library_path(driver / "lib")


class Gpu(DeviceKind):
    needs_gpu = True
    waits = "workload"

    def probe(self, number: int) -> Hardware:
        _require_linux("gpu")
        try:
            gpus = nvidia_gpus() or _render_nodes()
        except Skipped:  # a broken nvidia-smi matters only if there is no other GPU
            gpus = _render_nodes()
            if not gpus:
                raise
        if not gpus:
            raise Skipped("this machine has no GPU with a Vulkan driver")
        return gpus[0]

    def variables(self, number: int, prefix: Path) -> dict[str, str]:
        if ctypes.util.find_library("vulkan"):
            return {}
        return library_path(store.ensure(LOADER).prefix / "lib")


def _require_linux(name: str) -> None:
    if platform.system() != "Linux":
        raise Skipped(f"{name} is a Vulkan device, which needs Linux")


def _render_nodes() -> list[Hardware]:
    """The GPUs of any maker that this user may draw on."""
    gpus = []
    for driver in Path("/sys/class/drm").glob("renderD*/device/driver"):
        node = driver.parent.parent.name
        if os.access(f"/dev/dri/{node}", os.W_OK):
            gpus.append(Hardware(f"GPU at {node}", driver.resolve().name))
    return gpus
