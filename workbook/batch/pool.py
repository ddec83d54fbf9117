"""Running points on this machine, a thread for each kernel."""

import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from workbook.batch import reuse
from workbook.batch.task import Task, execute
from workbook.evidence.notebooks import Notebook

Report = Callable[[Task, str], None]


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs

    def settings_hold(self, settings: list[dict[str, Any]]) -> list[bool]:
        return reuse.settings_hold(settings, os.environ)

    def run(self, tasks: Sequence[Task], report: Report) -> Iterator[tuple[Task, Notebook]]:
        """Each task with its executed notebook, as they finish."""
        import workbook.batch.kernel  # noqa: F401  (once, and not in several threads at a time)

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
