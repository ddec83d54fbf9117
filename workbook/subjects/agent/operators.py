"""What torch's own profiler sees: operators, and on a GPU their kernels, copies and waits."""

import sys

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, List


class Profiler:
    """It is switched as cProfile's is. Without a torch that has a profiler, it sees nothing."""

    def __init__(self) -> None:
        self._running: "Any" = None
        self._totals: "Dict[Any, List[float]]" = {}

    def enable(self) -> None:
        profiler = getattr(sys.modules.get("torch"), "profiler", None)
        if profiler:
            self._running = profiler.profile()
            self._running.__enter__()

    def disable(self) -> None:
        running, self._running = self._running, None
        if running:
            running.__exit__(None, None, None)
            for event in running.events():
                self._add(event)

    def rows(self) -> "List[Any]":
        """Kind, name, operator, count and seconds."""
        return [[*key, *totals] for key, totals in self._totals.items()]

    def _add(self, event: "Any") -> None:
        if "CPU" not in str(event.device_type):  # a kernel is counted where it was launched
            return
        outermost = _outermost_operator(event)
        operator = outermost.name if outermost else ""
        seconds = event.self_cpu_time_total / 1e6
        if "Synchronize" in event.name:
            self._count("wait", event.name, operator, seconds)
        elif operator and not event.name.startswith("cudaMemcpy"):  # which waits too
            self._count("operator", operator, operator, seconds, int(event is outermost))
        for kernel in event.kernels:
            kind = "copy" if kernel.name.startswith("Memcpy") else "kernel"
            self._count(kind, kernel.name, operator, _microseconds(kernel) / 1e6)

    def _count(self, kind: str, name: str, operator: str, seconds: float, count: int = 1) -> None:
        totals = self._totals.setdefault((kind, name, operator), [0, 0.0])
        totals[0] += count
        totals[1] += seconds


def _microseconds(kernel: "Any") -> float:
    if hasattr(kernel, "interval"):  # torch 1.8
        return float(kernel.interval.elapsed_us())
    return float(kernel.duration)


def _outermost_operator(event: "Any") -> "Any":
    """The one that Python called, and not those that it is made of."""
    outermost = None
    while event:
        if "::" in event.name and not event.name.startswith(("autograd::", "torch::autograd")):
            outermost = event
        event = event.cpu_parent
    return outermost
