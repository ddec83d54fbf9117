"""The agent as a server: it answers requests about one workload, over its own descriptors."""

import itertools
import os
import signal
import sys
import time

from . import cells, frameworks, gauges, live, loading, operators, wire

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, List, Tuple

CORE_FIELD = 36  # in /proc/self/stat, counting from the one after the process's name


def load(source: str, filename: str, folder: str, device: "Any", ipython: "Any") -> None:
    if ipython is not None:
        cells.start_shell(loading.workload, ipython)
    loading.load(source, filename, folder, device)


def call(function: str, arguments: "Dict[str, Any]") -> "Any":
    return loading.finish(loading.bind(function, arguments)())


def time_calls(function: str, arguments: "Dict[str, Any]", calls: int) -> "Tuple[float, float]":
    if not loading.can_wait():
        raise RuntimeError(
            "Timing on {} needs a synchronize() in the workload, which returns when the "
            "device has finished. Add one.".format(frameworks.DEVICE)
        )
    run = loading.bind(function, arguments)
    later_calls = itertools.repeat(None, calls - 1)  # cheaper than range, inside the timed loop
    loading.synchronize()
    cpu, wall = time.process_time(), time.perf_counter()
    result = run()
    if loading.is_pending(result):
        result = loading.finish(result)
        for _ in later_calls:
            result = loading.finish(run())
    elif "jax" in sys.modules:  # it can be waited for only while its results are alive
        for _ in later_calls:
            frameworks.wait()
            result = run()
    else:
        del result
        for _ in later_calls:
            run()
    loading.synchronize()
    return time.perf_counter() - wall, time.process_time() - cpu


def time_turn(function: str, arguments: "Dict[str, Any]", calls: int, core: int) -> "Any":
    """As time_calls, starting on a given core, or on this one if that is negative.

    Also returns the seconds that our threads spent waiting for a core, and the core.
    """
    try:
        core = _start_on(core)
    except OSError:  # not Linux, or a thread has just ended
        core = -1
    before = sum(gauges.waited())
    wall, cpu = time_calls(function, arguments, calls)
    return wall, cpu, max(0, sum(gauges.waited()) - before), core


def _start_on(core: int) -> int:
    """Move this thread to a core and the others off it, then leave them all free to move again.

    Cores differ in speed from moment to moment, and a process tends to stay on its own. Two
    spinning threads that wake on one core can also take a hundred times longer.
    """
    if core < 0:
        with open("/proc/self/stat", "rb") as file:
            core = int(file.read().rpartition(b")")[2].split()[CORE_FIELD])
    for thread in map(int, os.listdir("/proc/self/task")):
        allowed = os.sched_getaffinity(thread)
        wanted = allowed & {core} if thread == os.getpid() else allowed - {core}
        if wanted and wanted != allowed:
            os.sched_setaffinity(thread, wanted)
            os.sched_setaffinity(thread, allowed)
    return core


def profile_calls(function: str, arguments: "Dict[str, Any]", calls: int) -> "List[Any]":
    import cProfile

    profiler = cProfile.Profile()
    profiler.runcall(time_calls, function, arguments, calls)
    return gauges.stacks_of(profiler)


def profile_operators(function: str, arguments: "Dict[str, Any]", calls: int) -> "List[Any]":
    if "torch" not in sys.modules:
        return []
    profiler = operators.Profiler()
    profiler.enable()
    try:
        time_calls(function, arguments, calls)
    finally:
        profiler.disable()
    return profiler.rows()


def allow_profiler() -> None:
    """Let our owner's children attach, where Linux allows only a process's ancestors to."""
    if sys.platform == "linux":
        import ctypes

        set_ptracer = 0x59616D61
        ctypes.CDLL(None).prctl(set_ptracer, ctypes.c_ulong(os.getppid()), 0, 0, 0)


def main(request_descriptor: str, reply_descriptor: str) -> None:
    for descriptor in (request_descriptor, reply_descriptor):
        os.set_inheritable(int(descriptor), False)
    requests = os.fdopen(int(request_descriptor), "rb")
    replies = os.fdopen(int(reply_descriptor), "wb")

    def read(size: int) -> "Any":
        data = requests.read(size)
        if len(data) < size:
            os.killpg(0, signal.SIGKILL)  # our owner is gone; take the workload's children along
        return data

    operations: "Any" = [load, loading.describe, call, gauges.memory, gauges.trim]
    operations += [time_calls, time_turn, profile_calls, profile_operators, allow_profiler]
    operations += [live.start_live, live.run_cell, live.extend, live.complete]
    handlers = {operation.__name__: operation for operation in operations}
    own_pid = os.getpid()
    while True:
        try:
            name, *arguments = wire.loads(read)
            reply = wire.dumps({"value": handlers[name](*arguments)})
        except BaseException as error:
            reply = wire.dumps(loading.explain(error))
        if os.getpid() != own_pid:
            os._exit(0)  # a child that the workload forked must not answer too
        replies.write(reply)
        replies.flush()
