"""Running points on a Dask cluster. A point and its files travel whole to one worker."""

import multiprocessing
import os
import time
from collections import defaultdict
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
PATIENCE = 120
MAX_BYTES = 200_000_000
NO_GPU = "no worker of the cluster has a GPU resource (start one with --resources GPU=1)"


class Cluster:
    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "--scheduler needs Dask. Install workbook with its `dask` extra."
            ) from None
        try:
            self._client = Client(address, timeout=15)
        except (OSError, ValueError):
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and "
                "give the address that it prints."
            ) from None
        try:
            with progress.step("Waiting for a worker to join"):
                self._client.wait_for_workers(1, timeout=PATIENCE)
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

    def unchanged(self, recorded: list[Surroundings]) -> list[bool]:
        answers = self._client.run(_unchanged, recorded, on_error="ignore").values()
        return [any(answer[i] for answer in answers) for i in range(len(recorded))]

    def run(self, tasks: Sequence[Task], report: Report) -> Iterator[tuple[Task, Notebook]]:
        from distributed import wait

        running: dict[Any, Task] = {}
        tried: dict[str, set[str]] = defaultdict(set)
        waiting, seen = list(reversed(tasks)), {False: time.monotonic(), True: float("-inf")}
        while waiting or running:
            workers = self._workers()
            for gpu in (False, True):
                if any(not gpu or "GPU" in worker["resources"] for worker in workers):
                    seen[gpu] = time.monotonic()
            # Only a few at a time are handed over, since each carries its notebook and files.
            room = 2 * sum(worker["nthreads"] for worker in workers) + 2
            while waiting and len(running) < room:
                task = waiting.pop()
                if task.point.needs_gpu and seen[True] < 0:
                    yield task, not_run(task, "skipped", NO_GPU)
                else:
                    running[self._submit(task)] = task
                    report(task, progress.Update("on the cluster"))
            with suppress(TimeoutError):
                if running:
                    wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
            for future, task in list(running.items()):
                if future.done():
                    notebook = _result(future, task)
                    if others := self._untried(future, task, notebook, tried):
                        running[self._submit(task, others)] = task
                    else:
                        yield task, notebook
                elif time.monotonic() - seen[task.point.needs_gpu] > PATIENCE:
                    future.cancel()
                    yield (
                        task,
                        not_run(task, "error", "the workers that could run it left the cluster"),
                    )
                else:
                    continue
                del running[future]

    def close(self) -> None:
        self._client.close()

    def _workers(self) -> list[dict[str, Any]]:
        if self._client.status != "running":
            raise WorkbookError("The scheduler has gone. Start it again; the same command resumes.")
        return list(self._client.scheduler_info(n_workers=-1)["workers"].values())

    def _untried(
        self, future: Any, task: Task, notebook: Notebook, tried: dict[str, set[str]]
    ) -> list[str]:
        """One resource stands for every kind of GPU, so a skipped point tries the others."""
        if not task.point.needs_gpu or notebook["metadata"][KEY]["status"] != "skipped":
            return []
        holders = self._client.who_has([future])[future.key]
        tried[task.request].update(holders)
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        return [
            at
            for at, one in workers.items()
            if holders and "GPU" in one["resources"] and at not in tried[task.request]
        ]

    def _submit(self, task: Task, workers: list[str] | None = None) -> Any:
        folder = task.plan.folder
        paths = {*task.files, *(path for path in folder.glob("workloads/**/*") if path.is_file())}
        if sum(path.stat().st_size for path in paths) > MAX_BYTES:
            raise WorkbookError(
                f"The files of {task.plan.name} are over the limit of {MAX_BYTES // 10**6} MB for a"
                " cluster. Put large data on the workers, and name it by its absolute path."
            )
        contents = [(path, path.read_bytes()) for path in paths]
        light = replace(task, plan=replace(task.plan, points=[], passed_over=frozenset()))
        resources = {"GPU": 1} if task.point.needs_gpu else None
        return self._client.submit(
            _execute, light, contents, resources=resources, workers=workers, pure=False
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
        here = replace(task, plan=plan, files=tuple(map(moved, task.files)))
        # Dask cancels a task whose client has gone, but lets it run on.
        return execute(here, _environment(), lambda: state.state == "cancelled")


def _unchanged(recorded: list[Surroundings]) -> list[bool]:
    return reuse.unchanged(recorded, _environment())


def _environment() -> dict[str, str]:
    """The worker's variables as its user set them, before Dask changed the thread counts."""
    import dask.config

    environment = dict(os.environ)
    if nanny := multiprocessing.parent_process():
        original = psutil.Process(nanny.pid).environ()  # as it was when the process started
        changed = [
            dask.config.get(f"distributed.nanny.{key}") for key in ("environ", "pre-spawn-environ")
        ]
        for name in {"PYTHONHASHSEED", *changed[0], *changed[1]}:
            environment.pop(name, None)
            environment |= {name: original[name]} if name in original else {}
    return environment
