"""Running points on this machine, a thread for each kernel."""

import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from workbook import progress
from workbook.batch import reuse
from workbook.batch.task import Task, execute
from workbook.records.ipynb import Notebook
from workbook.records.model import Surroundings

Report = Callable[[Task, progress.Update], None]


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs

    def unchanged(self, recorded: list[Surroundings]) -> list[bool]:
        return reuse.unchanged(recorded, os.environ)

    def run(self, tasks: Sequence[Task], report: Report) -> Iterator[tuple[Task, Notebook]]:
        """Each task with its executed notebook, as they finish."""
        pending, stop = iter(tasks), threading.Event()
        finished: queue.Queue[tuple[Task, Notebook | BaseException]] = queue.Queue(self._jobs)

        def work() -> None:
            while not stop.is_set() and (task := next(pending, None)):
                try:
                    finished.put(
                        (task, execute(task, os.environ, stop.is_set, partial(report, task)))
                    )
                except BaseException as error:
                    finished.put((task, error))

        # Daemons, since one that waits for the machine lock cannot be woken at Ctrl-C.
        for _ in range(min(self._jobs, len(tasks))):
            threading.Thread(target=work, daemon=True).start()
        try:
            for _ in tasks:
                task, result = finished.get()
                if isinstance(result, BaseException):
                    raise result
                yield task, result
        finally:
            stop.set()

    def close(self) -> None:
        """Nothing outlasts a run."""
