"""NVIDIA's driver, which knows of all work on a GPU, whichever library started it."""

import os

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, List

IS_INSTALLED = os.path.exists("/dev/nvidiactl") or os.path.exists("/dev/dxg")  # the second is WSL's


def _loaded() -> "Any":
    """None until the workload itself has loaded it."""
    if not IS_INSTALLED:
        return None
    import ctypes

    try:
        return ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
    except OSError:
        return None


def in_use() -> "List[int]":
    """The GPUs on which this process has started CUDA's primary context, as most libraries do."""
    driver = _loaded()
    if not driver:
        return []
    from ctypes import byref, c_int, c_uint

    count, flags, is_active, numbers = c_int(), c_uint(), c_int(), []
    driver.cuDeviceGetCount(byref(count))  # before CUDA starts, that fails and leaves a zero
    for number in range(count.value):
        failed = driver.cuDevicePrimaryCtxGetState(number, byref(flags), byref(is_active))
        if is_active.value and not failed:
            numbers.append(number)
    return numbers


def _has_current_context() -> bool:
    """It need not be a primary one: PyCUDA, for one, makes its own."""
    driver = _loaded()
    if not driver:
        return False
    from ctypes import byref, c_void_p

    context = c_void_p()
    driver.cuCtxGetCurrent(byref(context))
    return bool(context.value)


def has_started() -> bool:
    return bool(in_use()) or _has_current_context()


def wait() -> None:
    if _has_current_context():
        _loaded().cuCtxSynchronize()
    for number in in_use():
        from ctypes import byref, c_void_p

        driver, context = _loaded(), c_void_p()
        driver.cuDevicePrimaryCtxRetain(byref(context), number)
        driver.cuCtxPushCurrent_v2(context)
        driver.cuCtxSynchronize()
        driver.cuCtxPopCurrent_v2(byref(context))
        driver.cuDevicePrimaryCtxRelease(number)
