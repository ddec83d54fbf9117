"""Running points on this machine, a thread for each kernel."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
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

    def is_unchanged(self, recorded: Surroundings) -> bool:
        return reuse.is_unchanged(recorded, os.environ)

    def run(self, tasks: Sequence[Task], report: Report) -> Iterator[tuple[Task, Notebook]]:
        """Each task with its executed notebook, as they finish.

        The reporter's own points get a head start, so that the first finding is theirs.
        """
        stop, head_start_over = threading.Event(), threading.Event()
        reported_left = sum(task.point.reported for task in tasks)
        head_start_ends = time.monotonic() + (HEAD_START_SECONDS if reported_left else 0)

        def listen(task: Task, update: progress.Update) -> None:
            report(task, update)
            if update.lasting:
                head_start_over.set()

        def work(task: Task) -> tuple[Task, Notebook]:
            if not task.point.reported:
                head_start_over.wait(head_start_ends - time.monotonic())
            if stop.is_set():
                raise CancelledError
            return task, execute(task, os.environ, stop.is_set, partial(listen, task))

        threads = ThreadPoolExecutor(self._jobs)
        in_order = sorted(tasks, key=lambda task: not task.point.reported)
        try:
            for finished in as_completed(threads.submit(work, task) for task in in_order):
                task, notebook = finished.result()
                if task.point.reported:
                    reported_left -= 1
                if not reported_left:
                    head_start_over.set()
                yield task, notebook
        finally:
            stop.set()
            # A thread that waits for the machine lock cannot be woken at Ctrl-C.
            threads.shutdown(wait=False)

    def close(self) -> None:
        """Nothing outlasts a run."""
