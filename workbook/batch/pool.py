"""Running points on this machine, a thread for each kernel."""

import os
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from workbook import progress
from workbook.batch import reuse
from workbook.batch.task import Task, execute
from workbook.records.ipynb import Notebook
from workbook.records.model import Surroundings

Report = Callable[[Task, progress.Update], None]
HEAD_START_SECONDS = 30  # at most, so that a long first cell leaves no core idle for long


class LocalPool:
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs

    def unchanged(self, recorded: list[Surroundings]) -> list[bool]:
        return reuse.unchanged(recorded, os.environ)

    def run(self, tasks: Sequence[Task], report: Report) -> Iterator[tuple[Task, Notebook]]:
        """Each task with its executed notebook, as they finish.

        The reporter's own points get a head start, so that the first finding is theirs.
        """
        pending = iter(sorted(tasks, key=lambda task: not task.point.reported))
        reported_left = sum(task.point.reported for task in tasks)
        stop, head_start_over = threading.Event(), threading.Event()
        head_start_ends = time.monotonic() + (HEAD_START_SECONDS if reported_left else 0)
        finished: queue.Queue[tuple[Task, Notebook | BaseException]] = queue.Queue(self._jobs)

        def listen(task: Task, update: progress.Update) -> None:
            report(task, update)
            if update.lasting:
                head_start_over.set()

        def work() -> None:
            while task := next(pending, None):
                if not task.point.reported:
                    head_start_over.wait(head_start_ends - time.monotonic())
                if stop.is_set():
                    return
                try:
                    notebook = execute(task, os.environ, stop.is_set, partial(listen, task))
                    finished.put((task, notebook))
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
                if task.point.reported:
                    reported_left -= 1
                if not reported_left:
                    head_start_over.set()
                yield task, result
        finally:
            stop.set()

    def close(self) -> None:
        """Nothing outlasts a run."""
