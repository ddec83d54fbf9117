"""The agent: loads one workload and answers requests about it, over its own file descriptors."""

import faulthandler
import functools
import gc
import itertools
import os
import signal
import sys
import time
import types

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List, Tuple

HERE = os.path.dirname(os.path.abspath(__file__))
DEVICE = os.environ.get("WORKBOOK_DEVICE", "")
NUMBER = int(DEVICE.partition(":")[2] or 0)
workload = types.ModuleType("workload")
waits_by = "framework"


class Unavailable(Exception):
    """The framework cannot use the device that was asked for."""


def load(source: str, filename: str, folder: str, waits: str) -> None:
    global waits_by
    waits_by = waits
    if filename.startswith("<"):
        import linecache

        linecache.cache[filename] = (len(source), None, source.splitlines(True), filename)
    sys.path.append(folder)  # last, so that a file beside the workload shadows no package
    sys.argv = [filename]
    workload.__file__ = filename
    sys.modules["workload"] = workload
    try:
        exec(compile(source, filename, "exec"), vars(workload))
    finally:
        _require_device()  # a missing device explains whatever else went wrong


def _torch_can_use(torch: "Any") -> "Any":
    if DEVICE == "mps":
        return hasattr(torch.backends, "mps") and torch.backends.mps.is_available()
    return torch.cuda.is_available()


def _torch_wait(torch: "Any") -> None:
    if getattr(torch.cuda, "_initialized", False):
        with torch.cuda.device(NUMBER if DEVICE else torch.cuda.current_device()):
            torch.cuda.synchronize()
    if DEVICE != "cpu" and hasattr(torch, "mps") and torch.backends.mps.is_available():
        torch.mps.synchronize()


def _tensorflow_wait(tf: "Any") -> None:
    # In graph mode Session.run has already waited.
    if DEVICE != "cpu" and tf.executing_eagerly() and tf.config.list_physical_devices("GPU"):
        with tf.device("/GPU:{}".format(NUMBER)):
            (tf.constant(0.0) + 1).numpy()  # a read waits for the device's one compute stream


def _paddle_wait(paddle: "Any") -> None:
    if hasattr(paddle, "device") and paddle.device.get_device().startswith("gpu"):
        paddle.device.cuda.synchronize()


# For each framework: whether it can use the GPU that was asked for, and how to wait for it.
FRAMEWORKS: "Dict[str, Tuple[Callable[[Any], Any], Callable[[Any], None]]]" = {
    "torch": (_torch_can_use, _torch_wait),
    "tensorflow": (lambda tf: tf.config.list_physical_devices("GPU"), _tensorflow_wait),
    "paddle": (lambda one: DEVICE != "mps" and one.device.is_compiled_with_cuda(), _paddle_wait),
}


def _require_device() -> None:
    loaded = [name for name in FRAMEWORKS if name in sys.modules]
    able = (FRAMEWORKS[name][0](sys.modules[name]) for name in loaded)
    if DEVICE.startswith(("cuda", "mps")) and loaded and not any(able):
        raise Unavailable("this build of {} cannot use {}".format(loaded[0], DEVICE))


def _synchronize() -> None:
    """Wait for every device that the workload has put to work."""
    if hasattr(workload, "synchronize"):
        workload.synchronize()
    elif waits_by == "workload":
        raise RuntimeError(
            "Timing on {} needs a synchronize() in the workload, which returns when the "
            "queue is empty. Add one.".format(DEVICE)
        )
    else:
        for name, (_, wait) in FRAMEWORKS.items():
            if name in sys.modules:
                wait(sys.modules[name])


def _bind(function: str, arguments: "Dict[str, Any]") -> "Callable[[], Any]":
    found: "Any" = getattr(workload, function, None)
    if not callable(found):
        raise NameError("The workload has no function {0}(). Add `def {0}():`.".format(function))
    return functools.partial(found, **arguments) if arguments else found


def call(function: str, arguments: "Dict[str, Any]") -> "Any":
    return _bind(function, arguments)()


def time_calls(function: str, arguments: "Dict[str, Any]", calls: int) -> "Tuple[float, float]":
    run, loop = _bind(function, arguments), itertools.repeat(None, calls)
    _synchronize()
    cpu, wall = time.process_time(), time.perf_counter()
    for _ in loop:
        run()
    _synchronize()
    return time.perf_counter() - wall, time.process_time() - cpu


def time_turn(function: str, arguments: "Dict[str, Any]", calls: int, core: int) -> "Any":
    """As time_calls, starting on a given core, or on this one if that is negative.

    Also returns the seconds that our threads spent waiting for a core, and the core.
    """
    try:
        core = _start_on(core)
    except OSError:  # not Linux, or a thread has just ended
        core = -1
    before = _waited()
    wall, cpu = time_calls(function, arguments, calls)
    return wall, cpu, max(0, _waited() - before), core


def _waited() -> float:
    nanoseconds = 0
    try:
        for thread in os.listdir("/proc/self/task"):
            with open("/proc/self/task/{}/schedstat".format(thread), "rb", 0) as file:
                nanoseconds += int(file.read().split()[1])
    except OSError:
        return 0  # unknown, so the block counts as undisturbed
    return nanoseconds / 1e9


def _start_on(core: int) -> int:
    """Move this thread to a core and the others off it, then leave them all free to move again.

    Cores differ in speed from moment to moment, and a process tends to stay on its own. Two
    spinning threads that wake on one core can also take a hundred times longer.
    """
    if core < 0:
        with open("/proc/self/stat", "rb") as file:
            core = int(file.read().rpartition(b")")[2].split()[36])
    for thread in map(int, os.listdir("/proc/self/task")):
        allowed = os.sched_getaffinity(thread)
        wanted = allowed & {core} if thread == os.getpid() else allowed - {core}
        if wanted and wanted != allowed:
            os.sched_setaffinity(thread, wanted)
            os.sched_setaffinity(thread, allowed)
    return core


def profile_calls(function: str, arguments: "Dict[str, Any]", calls: int) -> "List[Any]":
    """Each function's own seconds under cProfile, with its costliest chain of callers."""
    import cProfile

    profiler: "Any" = cProfile.Profile()
    profiler.runcall(time_calls, function, arguments, calls)
    profiler.create_stats()
    stacks = []
    for key, (_, _, own, _, callers) in profiler.stats.items():
        for caller, (_, _, share, _) in (callers or {None: (0, 0, own, 0)}).items():
            chain = [key]
            while caller in profiler.stats and caller not in chain:
                chain.insert(0, caller)
                above = profiler.stats[caller][4]
                caller = max(above, key=lambda name: above[name][3]) if above else None
            stacks.append([[[name, file] for file, _, name in chain], share])
    return stacks


def collect() -> None:
    """Give back what is merely cached, so that resident memory shows what is in use."""
    import ctypes

    gc.collect()
    if hasattr(ctypes.CDLL(None), "malloc_trim"):
        ctypes.CDLL(None).malloc_trim(0)


def allow_profiler() -> None:
    """Let our owner's children attach, where Linux allows only a process's ancestors to."""
    if sys.platform == "linux":
        import ctypes

        set_ptracer = 0x59616D61
        ctypes.CDLL(None).prctl(set_ptracer, ctypes.c_ulong(os.getppid()), 0, 0, 0)


def describe() -> "Dict[str, Any]":
    """The workload's own facts, and the loaded files that no installed version accounts for."""
    installed = (sys.prefix + os.sep, sys.base_prefix + os.sep, HERE)
    paths = [vars(m).get("__file__") for m in list(sys.modules.values()) if hasattr(m, "__dict__")]
    files = [
        path
        for path in paths
        if isinstance(path, str)
        and os.path.isabs(path)
        and not path.startswith(installed)
        and "-packages" + os.sep not in path
    ]
    # A reporter's script may have a describe of its own, such as scipy's or one that prints.
    code = getattr(vars(workload).get("describe"), "__code__", None)
    beside = code and os.path.dirname(code.co_filename) == os.path.dirname(str(workload.__file__))
    facts = workload.describe() if code and beside and not code.co_argcount else {}
    facts = facts if isinstance(facts, dict) else {}
    return {"facts": {str(key): str(value) for key, value in facts.items()}, "files": files}


def _explain(error: BaseException) -> "Dict[str, Any]":
    import traceback

    frames = error.__traceback__
    while frames and os.path.dirname(frames.tb_frame.f_code.co_filename) == HERE:
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    missing = isinstance(error, ModuleNotFoundError) and frames and not frames.tb_next
    return {
        "exception": type(error).__name__,
        "message": str(error)[:2000],
        "details": text[-8000:],
        "missing_module": getattr(error, "name", "") if missing else "",
        "unavailable": type(error).__name__ == "Unavailable",
    }


def serve(requests: "Any", replies: "Any", wire: "Any") -> None:
    def read(size: int) -> "Any":
        data = requests.read(size)
        if len(data) < size:
            os.killpg(0, signal.SIGKILL)  # our owner is gone; take the workload's children along
        return data

    operations: "Any" = [load, call, describe, collect]
    operations += [time_calls, time_turn, profile_calls, allow_profiler]
    handlers = {operation.__name__: operation for operation in operations}
    own_pid = os.getpid()
    while True:
        try:
            name, *arguments = wire.loads(read)
            reply = wire.dumps({"value": handlers[name](*arguments)})
        except BaseException as error:
            reply = wire.dumps(_explain(error))
        if os.getpid() != own_pid:
            os._exit(0)  # a child that the workload forked must not answer too
        replies.write(reply)
        replies.flush()


if __name__ == "__main__":
    sys.path.insert(0, HERE)
    codec = __import__("wire")
    del sys.modules["wire"]
    sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(HERE)]
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)
    descriptors = [int(number) for number in sys.argv[1:]]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    serve(os.fdopen(descriptors[0], "rb"), os.fdopen(descriptors[1], "wb"), codec)
