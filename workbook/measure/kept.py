"""What outlasts one run: the values that it wrote, and the runs that a search need not repeat."""

from collections.abc import Hashable
from shutil import rmtree
from threading import Lock
from typing import Any
from weakref import finalize

from workbook.host import reaper
from workbook.subjects.agent import wire
from workbook.subjects.run import Run
from workbook.subjects.traces import Traces


class ValueFolder:
    """The values that runs have written. They go once nothing can ask for them any more."""

    def __init__(self) -> None:
        self.path = reaper.scratch_folder()
        finalize(self, rmtree, self.path, ignore_errors=True)

    def load(self, digest: str) -> Any:
        with (self.path / digest).open("rb") as file:
            return wire.loads(file.read)


class KeptRuns:
    """Of one search, whose workload does not change."""

    def __init__(self) -> None:
        self.runs: dict[Hashable, tuple[Run, Traces]] = {}
        self.alone: set[Hashable] = set()  # the choices of tests that could not go side by side
        self._locks: dict[Hashable, Lock] = {}
        self.values = ValueFolder()

    def lock(self, key: Hashable) -> Lock:
        """Whoever wants a run that is being made waits for it."""
        return self._locks.setdefault(key, Lock())
