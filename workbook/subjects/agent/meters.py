"""Makes clocks and memory gauges read wrong for one run, to learn which outputs rest on them."""

import functools
import itertools
import os
import sys

from . import watcher
from .seeding import AfterImport

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any

AT_START = """
import sys, types
sys.modules["_workbook"] = types.ModuleType("_workbook")
sys.modules["_workbook"].__path__ = [{!r}]
__import__("_workbook.meters", fromlist=["skew"]).skew()
"""
FACTOR = 1000  # for a gauge
# A clock takes these speeds in turn, from one reading to the next, so that a ratio of times moves.
SPEEDS = (200, 1000, 5000)
SHIFT = 40000000  # seconds, which changes every field of a date
CLOCKS = ("time", "perf_counter", "monotonic", "process_time", "thread_time", "clock_gettime")
# These read a clock to wait, and a fast one would make them time out.
WAITERS = (
    "threading",
    "queue",
    "subprocess",
    "selectors",
    "sched",
    "socket",
    "ssl",
    "asyncio",
    "multiprocessing",
    "concurrent",
    "joblib",
    "distributed",
    "tornado",
)
# By module: the path of each function whose figures are multiplied.
GAUGES = {
    "os": ["times"],
    "resource": ["getrusage"],
    "tracemalloc": ["get_traced_memory"],
    "psutil": ["Process.memory_info", "Process.memory_full_info", "virtual_memory"],
    "torch": ["cuda.Event.elapsed_time"],
    "cupy": ["cuda.get_elapsed_time"],
}


def skew() -> None:
    actions = {name: functools.partial(_skew_gauges, paths) for name, paths in GAUGES.items()}
    AfterImport(dict(actions, time=_skew_clocks, datetime=_skew_dates))


def _skew_clocks(time: "Any") -> None:
    for name in CLOCKS:
        # The date goes back, since a later one would make caches and locks expire.
        shift = -SHIFT if name == "time" else SHIFT
        for suffix, per_second in (("", 1), ("_ns", 10**9)):
            if hasattr(time, name + suffix):
                real = getattr(time, name + suffix)
                setattr(time, name + suffix, Clock(real, shift * per_second))
    localtime, strftime, now = time.localtime, time.strftime, time.time
    time.localtime = Plain(lambda seconds=None: localtime(now() if seconds is None else seconds))
    time.strftime = Plain(lambda form, when=None: strftime(form, when or time.localtime()))


class Plain:
    """A function that stays one where a class keeps it as an attribute, as logging's do."""

    def __init__(self, function: "Any") -> None:
        self._function = function

    def __call__(self, *arguments: "Any") -> "Any":
        return self._function(*arguments)


class Clock:
    """Not a function, which would become a method where a class keeps it as an attribute."""

    def __init__(self, real: "Any", shift: int) -> None:
        self._real, self._shift, self._speeds = real, shift, itertools.cycle(SPEEDS)
        # The last true and false reading, by the arguments with which clock_gettime picks a clock.
        self._last: "Any" = {}
        self.__name__ = real.__name__

    def __call__(self, *arguments: "Any") -> "Any":
        now = self._real(*arguments)
        caller = str(sys._getframe(1).f_globals.get("__name__"))
        if caller == watcher.__name__ or caller.split(".")[0] in WAITERS:
            return now
        before, shown = self._last.get(arguments, (now, now + self._shift))
        shown += next(self._speeds) * (now - before)
        self._last[arguments] = (now, shown)
        return shown


def _skew_dates(module: "Any") -> None:
    """`datetime.now` reads the clock in C. A subclass would break code that checks types."""
    import ctypes
    import gc
    import time

    def now(kind: "Any", tz: "Any" = None) -> "Any":
        return kind.fromtimestamp(time.time(), tz)

    def utcnow(kind: "Any") -> "Any":
        return now(kind, module.timezone.utc).replace(tzinfo=None)

    (attributes,) = gc.get_referents(vars(module.datetime))
    attributes.update(now=classmethod(now), utcnow=classmethod(utcnow))
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(module.datetime))


def _skew_gauges(paths: "Any", module: "Any") -> None:
    for path in paths:
        *owners, name = path.split(".")
        owner = functools.reduce(getattr, owners, module)
        setattr(owner, name, _multiplied(getattr(owner, name)))


def _multiplied(gauge: "Any") -> "Any":
    @functools.wraps(gauge)
    def read(*arguments: "Any", **named: "Any") -> "Any":
        reading = gauge(*arguments, **named)
        if sys._getframe(1).f_globals.get("__package__") == __package__:
            return reading
        if not isinstance(reading, tuple):
            return FACTOR * reading
        figures = [FACTOR * figure for figure in reading]
        return getattr(reading, "_make", type(reading))(figures)

    return read


def skew_in_children() -> None:
    """Python runs a module of this name as it starts."""
    folder = os.path.join(os.environ["TMPDIR"], "skewing")
    os.mkdir(folder)
    with open(os.path.join(folder, "sitecustomize.py"), "w", encoding="utf-8") as file:
        file.write(AT_START.format(os.path.dirname(os.path.abspath(__file__))))
    paths = [folder, os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
