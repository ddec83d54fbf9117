"""When a subject's process must be stopped for the machine's sake, and what to call that."""

import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

from workbook.errors import Failure
from workbook.host import memory

MAX_PRINTED = 200_000_000  # bytes
# A run that is out of time is not called hung if it has printed this much, or holds this much
# and is still growing.
MUCH_PRINTED, MUCH_MEMORY = 5_000_000, 500_000_000
GROWING = 1.1  # times what it held at half time
DISK_RESERVE = 0.1  # the share of the free space at its start that a run must leave
KERNEL_LISTS_CHILDREN = Path("/proc/thread-self/children").exists()


class Meter:
    """Watches one process and its children, from now on."""

    def __init__(self, pid: int, scratch: Path) -> None:
        self._pid, self._scratch = pid, scratch
        self._reserve = DISK_RESERVE * shutil.disk_usage(scratch).free
        self.children_mib = 0.0  # at their peak
        self._children_now = 0.0
        self.restart()

    def restart(self) -> None:
        """For a process that has been given new work."""
        self._began, self._readings, self._printed = time.monotonic(), [0], 0

    def excess(self, printed: int) -> Failure | None:
        """Take a reading, given the bytes printed so far. Returns the limit passed, if any."""
        children = children_of(self._pid)
        # A child that is just starting shares all with its parent, so two readings must agree.
        earlier, self._children_now = self._children_now, private_mib(children)
        self.children_mib = max(self.children_mib, min(earlier, self._children_now))
        held = memory.held_by([self._pid, *children])
        self._readings.append(held)
        self._printed = printed
        if held > memory.allowance(held):
            return Failure("memory", seconds=self._seconds(), size=held)
        if printed > MAX_PRINTED:
            return Failure("flood", seconds=self._seconds(), size=printed)
        if shutil.disk_usage(self._scratch).free < self._reserve:
            return Failure("disk", seconds=self._seconds())
        return None

    def out_of_time(self, seconds: float) -> Failure:
        held, at_half_time = self._readings[-1], self._readings[len(self._readings) // 2]
        if held > MUCH_MEMORY and held > GROWING * at_half_time:
            return Failure("memory", seconds=seconds, size=held)
        if self._printed > MUCH_PRINTED:
            return Failure("flood", seconds=seconds, size=self._printed)
        return Failure("hung", seconds=seconds)

    def _seconds(self) -> float:
        return time.monotonic() - self._began


def children_of(pid: int) -> list[int]:
    """With theirs. psutil reads every process of the machine, which takes a quarter of a core."""
    if not KERNEL_LISTS_CHILDREN:
        with suppress(psutil.Error):
            return [child.pid for child in psutil.Process(pid).children(recursive=True)]
        return []
    children: list[int] = []
    with suppress(OSError):  # it may end at any moment
        for thread in Path(f"/proc/{pid}/task").iterdir():
            with suppress(OSError):
                children += map(int, (thread / "children").read_text().split())
    return [one for child in children for one in (child, *children_of(child))]


def private_mib(pids: list[int]) -> float:
    """Without the pages that they share, such as those of the parent that forked them."""
    total = 0
    for pid in pids:
        with suppress(psutil.Error):
            total += psutil.Process(pid).memory_full_info().uss
    return total / 2**20
