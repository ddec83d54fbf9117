"""Open the Vulkan device that the subject asks for, under any release of the wgpu binding."""

import os
from typing import Any

import wgpu
from wgpu.backends import wgpu_native
from wgpu.backends.wgpu_native import _helpers

ADAPTER_TYPES = {"lavapipe": {"CPU"}, "gpu": {"DiscreteGPU", "IntegratedGPU"}}


class Unavailable(Exception):
    """This machine lacks the requested device."""


def _blocking(owner: Any, name: str) -> Any:
    """Return the blocking form of a method, which has a suffix from binding 0.19 on."""
    return getattr(owner, f"{name}_sync", None) or getattr(owner, name)


def _info(adapter: Any) -> dict[str, str]:
    return adapter.info if hasattr(adapter, "info") else adapter.request_adapter_info()


def choose_adapter(kind: str) -> Any:
    """Return a Vulkan adapter of this kind, "lavapipe" or "gpu", and never a substitute."""
    if kind not in ADAPTER_TYPES:
        raise ValueError(f"device {kind!r} is not a Vulkan device: use 'lavapipe' or 'gpu'")
    # wgpu may choose OpenGL, whose software driver is also named llvmpipe. Some releases ignore
    # this request, hence the check below.
    os.environ["WGPU_BACKEND_TYPE"] = "Vulkan"
    try:
        adapter = _blocking(wgpu.gpu, "request_adapter")(
            power_preference="high-performance", force_fallback_adapter=kind == "lavapipe"
        )
    except RuntimeError as error:
        detail = " ".join(str(error).split())
        raise Unavailable(f"wgpu finds no Vulkan adapter for {kind}: {detail}") from error
    info = _info(adapter)
    if info["backend_type"] != "Vulkan" or info["adapter_type"] not in ADAPTER_TYPES[kind]:
        raise Unavailable(
            f"wgpu finds no Vulkan adapter for {kind}: its best is {info['device']} "
            f"({info['adapter_type']}, {info['backend_type']})"
        )
    return adapter


adapter = choose_adapter(os.environ.get("WORKBOOK_DEVICE", ""))
device = _blocking(adapter, "request_device")()


def synchronize() -> None:
    """Wait until the device has finished everything submitted to it."""
    # From binding 0.19.3 on, _poll returns at once and _poll_wait is the one that blocks.
    getattr(device, "_poll_wait", device._poll)()


def describe() -> dict[str, str]:
    """Name the native library, whose version is not the binding's, and the adapter."""
    info = _info(adapter)
    return {
        "binding": wgpu.__version__,
        "native library": ".".join(map(str, wgpu_native.lib_version_info[:3])),
        "backend": info["backend_type"],
        "adapter": info["device"],
        "driver": info["description"],
    }


def library_path() -> str:
    """Return the file of the native library, for another subject's WGPU_LIB_PATH."""
    return str(wgpu_native.lib_path)


def ids_in_use() -> dict[str, int]:
    """Read the native library's own count of the layout and buffer ids that it has handed out."""
    synchronize()
    report = _helpers.generate_report()
    hub = report["hub"] if "hub" in report else report["vulkan"]
    key = "allocated" if "allocated" in hub["buffers"] else "occupied"
    return {"layouts": hub["bindGroupLayouts"][key], "buffers": hub["buffers"][key]}
