"""Running plans: reuse what still holds, execute the rest, and save each point as it ends."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from workbook.batch import inputs, reuse
from workbook.batch.cluster import Cluster
from workbook.batch.plan import Plan
from workbook.batch.pool import LocalPool, Report
from workbook.batch.task import Task
from workbook.errors import InputError
from workbook.files import digest
from workbook.host import machine
from workbook.records import archive, ipynb
from workbook.records.archive import Stored
from workbook.records.model import Surroundings, jsonable
from workbook.records.privacy import scrub


@dataclass(frozen=True)
class Outcome:
    task: Task
    stored: Stored
    cached: bool


def tasks_of(plans: Sequence[Plan]) -> list[Task]:
    names = [plan.name for plan in plans]
    for name in names:
        if names.count(name) > 1 or name == "index":
            raise InputError(f"Two reports would be named {name}.html. Rename that params file.")
    tasks = []
    for plan in plans:
        source = ipynb.source_digest(plan.notebook)
        common = inputs.of_notebook(plan.notebook, plan.folder) | set(plan.files)
        listed = [file.name for file in plan.files]
        for point in (point for point in plan.points if point.id not in plan.passed_over):
            files = tuple(sorted(common | inputs.of_parameters(point.parameters, plan.folder)))
            request = digest([source, point.parameters, point.kernel, listed])
            tasks.append(Task(plan, point, request, files))
    return tasks


def run(
    tasks: Sequence[Task],
    out: Path,
    report: Report,
    *,
    jobs: int | None = None,
    force: bool = False,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    """Each point's outcome, as soon as it is safely on disk."""
    with closing(Cluster(scheduler) if scheduler else LocalPool(jobs or machine.cores())) as pool:
        _save_plans(tasks, out)
        places = [None if force else _candidate(task, out / task.plan.name) for task in tasks]
        recorded = {digest(place[1]): place[1] for place in places if place}
        holding = dict(zip(recorded, pool.unchanged(list(recorded.values())), strict=True))
        remaining = []
        for task, place in zip(tasks, places, strict=True):
            folder, stored = out / task.plan.name, None
            if place and holding[digest(place[1])]:
                if place[0] != folder:
                    archive.restore(folder, task.point.id)
                stored = archive.intact(folder, task.point.id)
            if stored:
                yield Outcome(task, stored, cached=True)
            else:
                remaining.append(task)
        for task, notebook in pool.run(remaining, report) if remaining else ():
            stored = archive.save(out / task.plan.name, task.point.id, notebook)
            yield Outcome(task, stored, cached=False)


def _save_plans(tasks: Sequence[Task], out: Path) -> None:
    for plan in {task.plan.name: task.plan for task in tasks}.values():
        points = {point.id: jsonable(point.parameters) for point in plan.points}
        try:
            archive.save_plan(out / plan.name, scrub(points, plan.folder, settings=points))
        except (NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(
                f"Cannot write in {out}: {error.strerror}. Choose another --out."
            ) from None


def _candidate(task: Task, folder: Path) -> tuple[Path, Surroundings] | None:
    """Where a record lies whose inputs still hold, and the setting that it needs."""
    for place in (folder, folder / archive.LAST_GOOD):
        stored = archive.intact(place, task.point.id)
        if stored and reuse.inputs_hold(stored.record, task.request, task.plan.folder):
            return place, stored.record["depends"]["setting"]
    return None
