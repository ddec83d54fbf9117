"""What this process has used: memory, and time spent waiting for a core."""

import os
import sys

from . import frameworks

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, List, Tuple

MIB = 2**20
RESET_PEAK = b"5"  # as /proc/self/clear_refs spells it
_gpu_peaks = [0.0]  # holds the last reading


def memory() -> "Tuple[float, float]":
    """Resident MiB now and at their peak since the last call, with what a GPU holds."""
    held, gpu_peak = frameworks.held() / MIB, frameworks.peak() / MIB
    # If the GPU's peak has not risen, it was reached before the last reading.
    most_held = max(held, gpu_peak) if gpu_peak > _gpu_peaks[0] else held
    _gpu_peaks[0] = gpu_peak
    try:
        with open("/proc/self/status", "rb") as file:
            words = file.read().split()
    except OSError:  # not Linux: the peak is all there is, and it cannot be restarted
        import resource

        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        if sys.platform == "darwin":  # it counts bytes, and the others KiB
            peak //= 1024
        return peak / 1024 + held, peak / 1024 + held
    now = int(words[words.index(b"VmRSS:") + 1])
    peak = int(words[words.index(b"VmHWM:") + 1]) if b"VmHWM:" in words else now
    try:
        with open("/proc/self/clear_refs", "wb", 0) as restart:
            restart.write(RESET_PEAK)
    except OSError:  # the peak is then the whole run's
        pass
    return now / 1024 + held, peak / 1024 + most_held


def trim() -> None:
    """Give back what is merely cached. This changes the process, so it comes after measuring."""
    import ctypes
    import gc

    gc.collect()
    if hasattr(ctypes.CDLL(None), "malloc_trim"):
        ctypes.CDLL(None).malloc_trim(0)


def waited() -> "List[float]":
    """The seconds that each thread has waited for a core, the main one first. Zero if unknown."""
    seconds = []
    try:
        for thread in os.listdir("/proc/self/task"):
            with open("/proc/self/task/{}/schedstat".format(thread), "rb", 0) as file:
                seconds.append(int(file.read().split()[1]) / 1e9)
    except OSError:  # not Linux, or a thread has just ended
        pass
    return seconds or [0.0]


def stacks_of(profiler: "Any") -> "List[Any]":
    """Each function's own seconds under cProfile, with its costliest chain of callers."""
    profiler.create_stats()
    stacks = []
    for function, (_, _, own_seconds, _, callers) in profiler.stats.items():
        if not callers:
            stacks.append([[list(function)], own_seconds])
        for caller, (_, _, seconds, _) in callers.items():
            chain = _costliest_chain(profiler.stats, caller, function)
            stacks.append([[list(frame) for frame in chain], seconds])
    return stacks


def _costliest_chain(stats: "Any", caller: "Any", function: "Any") -> "List[Any]":
    """Outermost first. cProfile records only who called whom, so the rest is a best guess."""
    chain = [function]
    while caller in stats and caller not in chain:
        chain.insert(0, caller)
        _, _, _, _, callers = stats[caller]
        total_seconds = {name: total for name, (_, _, _, total) in callers.items()}
        caller = max(total_seconds, key=total_seconds.__getitem__, default=None)
    return chain
