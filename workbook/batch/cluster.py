"""Running points on a Dask cluster. A point and its files travel whole to one worker."""

import multiprocessing
import os
import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

import workbook
from workbook import progress
from workbook.batch import reuse
from workbook.batch.pool import Report
from workbook.batch.task import Task, execute, not_run
from workbook.errors import InputError, WorkbookError
from workbook.host import reaper
from workbook.records.ipynb import Notebook
from workbook.records.model import KEY, Surroundings

# How long to wait for a suitable worker to join, where Dask would wait for ever.
WORKER_WAIT_SECONDS = 120
CONNECT_SECONDS = 15
MAX_BYTES = 200_000_000  # of the files that go with one point
NO_GPU = "no worker of the cluster has a GPU resource (start one with --resources GPU=1)"
WORKERS_LEFT = "the workers that could run it left the cluster"
NEVER = float("-inf")


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. Install workbook with its `dask` extra."
            ) from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and "
                "give the address that it prints."
            ) from None
        try:
            with progress.step("Waiting for a worker to join"):
                self._client.wait_for_workers(1, timeout=WORKER_WAIT_SECONDS)
        except TimeoutError:
            self.close()
            raise WorkbookError(
                f"The cluster has no worker. Start one with `dask worker {address}`."
            ) from None
        versions = self._client.run(lambda: __import__("workbook").__version__, on_error="return")
        if any(version != workbook.__version__ for version in versions.values()):
            self.close()
            raise WorkbookError(
                f"A worker lacks workbook {workbook.__version__}. Install it on every worker."
            )

    def is_unchanged(self, recorded: Surroundings) -> bool:
        return any(self._client.run(_is_unchanged, recorded, on_error="ignore").values())

    def run(self, tasks: Sequence[Task], report: Report) -> Iterator[tuple[Task, Notebook]]:
        from distributed import wait

        waiting = deque(tasks)
        running: dict[Any, Task] = {}  # by Dask's future
        tried: dict[str, set[str]] = defaultdict(set)  # the workers that skipped each request
        worker_seen, gpu_seen = time.monotonic(), NEVER
        while waiting or running:
            workers = self._workers().values()
            if workers:
                worker_seen = time.monotonic()
            if any("GPU" in worker["resources"] for worker in workers):
                gpu_seen = time.monotonic()

            # Only a few at a time are handed over, since each carries its notebook and files.
            room = 2 * sum(worker["nthreads"] for worker in workers) + 2
            while waiting and len(running) < room:
                task = waiting.popleft()
                if task.point.needs_gpu and gpu_seen == NEVER:
                    yield task, not_run(task, "skipped", NO_GPU)
                else:
                    running[self._submit(task)] = task
                    report(task, progress.Update("on the cluster"))

            with suppress(TimeoutError):
                if running:
                    wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
            for future, task in list(running.items()):
                last_seen = gpu_seen if task.point.needs_gpu else worker_seen
                if future.done():
                    del running[future]
                    notebook = _result(future, task)
                    if others := self._untried(future, task, notebook, tried[task.request]):
                        running[self._submit(task, others)] = task
                    else:
                        yield task, notebook
                elif time.monotonic() - last_seen > WORKER_WAIT_SECONDS:
                    del running[future]
                    future.cancel()
                    yield task, not_run(task, "error", WORKERS_LEFT)

    def close(self) -> None:
        self._client.close()

    def _workers(self) -> dict[str, Any]:
        if self._client.status != "running":
            raise WorkbookError("The scheduler has gone. Start it again; the same command resumes.")
        return dict(self._client.scheduler_info(n_workers=-1)["workers"])

    def _untried(self, future: Any, task: Task, notebook: Notebook, tried: set[str]) -> list[str]:
        """One resource stands for every kind of GPU, so a skipped point tries the others."""
        if not task.point.needs_gpu or notebook["metadata"][KEY]["status"] != "skipped":
            return []
        holders = self._client.who_has([future])[future.key]
        tried.update(holders)
        with_gpu = {name for name, one in self._workers().items() if "GPU" in one["resources"]}
        return sorted(with_gpu - tried) if holders else []

    def _submit(self, task: Task, workers: list[str] | None = None) -> Any:
        folder = task.plan.folder
        paths = {*task.files, *(path for path in folder.glob("workloads/**/*") if path.is_file())}
        if sum(path.stat().st_size for path in paths) > MAX_BYTES:
            raise WorkbookError(
                f"The files of {task.plan.name} are over the limit of {MAX_BYTES // 10**6} MB for a"
                " cluster. Put large data on the workers, and name it by its absolute path."
            )
        contents = [(path, path.read_bytes()) for path in paths]
        # A worker has no use for the plan's other points, which may be thousands.
        trimmed = replace(task, plan=replace(task.plan, points=[], passed_over=frozenset()))
        resources = {"GPU": 1} if task.point.needs_gpu else None
        return self._client.submit(
            _execute, trimmed, contents, resources=resources, workers=workers, pure=False
        )


def _result(future: Any, task: Task) -> Notebook:
    try:
        notebook: Notebook = future.result()
    except Exception as error:
        died = type(error).__name__ == "KilledWorker"
        cause = "every worker that took it died" if died else f"{type(error).__name__}: {error}"
        return not_run(task, "error", f"the cluster could not run it: {cause}")
    return notebook


def _execute(task: Task, contents: list[tuple[Path, bytes]]) -> Notebook:
    from distributed import get_worker

    worker = get_worker()
    state = worker.state.tasks[worker.get_current_task()]
    root = os.path.commonpath([task.plan.folder, *(path for path, _ in contents)])
    with reaper.scratch() as scratch:

        def moved(path: Path) -> Path:
            return scratch.resolve() / path.relative_to(root)

        moved(task.plan.folder).mkdir(parents=True, exist_ok=True)
        for path, content in contents:
            moved(path).parent.mkdir(parents=True, exist_ok=True)
            moved(path).write_bytes(content)
        plan = replace(task.plan, folder=moved(task.plan.folder))
        moved_task = replace(task, plan=plan, files=tuple(map(moved, task.files)))
        # Dask cancels a task whose client has gone, but lets it run on.
        return execute(moved_task, _environment(), lambda: state.state == "cancelled")


def _is_unchanged(recorded: Surroundings) -> bool:
    return reuse.is_unchanged(recorded, _environment())


def _environment() -> dict[str, str]:
    """The worker's variables as its user set them, before Dask changed the thread counts."""
    import dask.config

    environment = dict(os.environ)
    if nanny := multiprocessing.parent_process():
        original = psutil.Process(nanny.pid).environ()  # as it was when the process started
        set_by_dask = {
            "PYTHONHASHSEED",
            *dask.config.get("distributed.nanny.environ"),
            *dask.config.get("distributed.nanny.pre-spawn-environ"),
        }
        for name in set_by_dask:
            environment.pop(name, None)
            if name in original:
                environment[name] = original[name]
    return environment
