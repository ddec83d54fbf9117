"""Running plans: reuse what still holds, execute the rest, and save each point as it ends."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from workbook.batch import beside, inputs, reuse
from workbook.batch.cluster import Cluster
from workbook.batch.plan import Plan, Point
from workbook.batch.pool import LocalPool, Report
from workbook.batch.task import Task, new_run
from workbook.errors import InputError
from workbook.files import digest
from workbook.host import machine, memory
from workbook.records import archive, ipynb, owned
from workbook.records.archive import Stored
from workbook.records.model import Depends, Parameters, PlannedPoint, StoredPlan, stored_parameters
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
    memory.limit()  # which checks its variable
    tasks, run = [], new_run()
    for plan in plans:
        source = ipynb.source_digest(plan.notebook)
        common = inputs.of_notebook(plan.notebook, plan.folder) | set(plan.files)
        snapshot = beside.snapshot(plan)
        for point in plan.points:
            if point.id in plan.passed_over:
                continue
            files = tuple(sorted(common | inputs.of_parameters(point.parameters, plan.folder)))
            tasks.append(Task(plan, point, run, _request(plan, source, point), files, snapshot))
    return tasks


def _request(plan: Plan, source: str, point: Point) -> str:
    names = [*(file.name for file in plan.files), *plan.allow_write]
    return digest([source, point.parameters, point.kernel, names])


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
        plans = {task.plan.name: task.plan for task in tasks}
        # An earlier plan stands until a point of this one has ended, in case none ever does.
        unsaved = {name for name in plans if (out / name / archive.PLAN).exists()}
        with owned.locked(out):  # which also refuses a folder that cannot be written
            save_plans([plans[name] for name in plans.keys() - unsaved], out)

        def ended(task: Task, stored: Stored, cached: bool) -> Outcome:
            if task.plan.name in unsaved:
                unsaved.remove(task.plan.name)
                save_plans([task.plan], out)
            return Outcome(task, stored, cached)

        reusable = {} if force else _reusable(tasks, out, pool)
        remaining = []
        for number, task in enumerate(tasks):
            folder = out / task.plan.name
            if reusable.get(number) == folder / archive.LAST_GOOD:
                archive.restore(folder, task.point.id)
            if number in reusable and (stored := archive.intact(folder, task.point.id)):
                yield ended(task, stored, cached=True)
            else:
                remaining.append(task)
        for task, notebook in pool.run(remaining, report):
            stored = archive.save(out / task.plan.name, task.point.id, notebook)
            yield ended(task, stored, cached=False)


def save_plans(plans: Sequence[Plan], out: Path) -> None:
    for plan in plans:
        source = ipynb.source_digest(plan.notebook)
        points = [_planned(plan, source, point, out / plan.name) for point in plan.points]
        stored = StoredPlan(points=points, issue=plan.issue, reported=plan.reported)
        settings = {point.id: point.parameters for point in plan.points}
        archive.save_plan(out / plan.name, scrub(stored, plan.folder, settings=settings))


def _planned(plan: Plan, source: str, point: Point, folder: Path) -> PlannedPoint:
    planned = PlannedPoint(
        id=point.id,
        parameters=cast(Parameters, stored_parameters(point.parameters)),
        labels=point.labels,
        reported=point.reported,
        control=point.control,
    )
    stored = archive.intact(folder, point.id)
    if stored and reuse.is_outdated(stored.record, _request(plan, source, point), plan.folder):
        planned["outdated"] = stored.record.get("notebook_digest") or ""
    return planned


def _reusable(tasks: Sequence[Task], out: Path, pool: Cluster | LocalPool) -> dict[int, Path]:
    """By a task's number, the folder of a record whose inputs, data and setting all still hold."""
    candidates: dict[int, tuple[Path, Depends]] = {}
    # A file that some point only wrote is an output, so a change to it is no reason to run again.
    written: dict[Path, set[str]] = defaultdict(set)
    for number, task in enumerate(tasks):
        for folder in (out / task.plan.name, out / task.plan.name / archive.LAST_GOOD):
            stored = archive.intact(folder, task.point.id)
            if stored and reuse.inputs_hold(stored.record, task.request, task.plan.folder):
                candidates[number] = folder, stored.record["depends"]
                written[task.plan.folder].update(stored.record["depends"].get("written", []))
                break

    settings = {digest(one["setting"]): one["setting"] for _, one in candidates.values()}
    unchanged = [setting for setting in settings.values() if pool.is_unchanged(setting)]
    changes, reusable = cache(beside.changes), {}
    for number, (folder, depends) in candidates.items():
        changed = changes(depends.get("beside"), tasks[number].beside)
        has_same_data = changed is not None and changed <= written[tasks[number].plan.folder]
        if has_same_data and depends["setting"] in unchanged:
            reusable[number] = folder
    return reusable
