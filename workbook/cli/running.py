"""What `run`, `compare` and `bisect` print while their points run."""

import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from workbook.batch import runner
from workbook.batch.plan import Plan
from workbook.batch.runner import Outcome
from workbook.batch.task import execute
from workbook.cli import terminal
from workbook.notebook.markup import look
from workbook.progress import Update
from workbook.records import bundle, owned
from workbook.records.model import FORMAT, KEY, ClaimEntry, stored_parameters
from workbook.report import script
from workbook.report.first_screen import FirstScreen
from workbook.report.matrix import Matrix
from workbook.report.publish import check_names, write_reports
from workbook.report.rows import quantity
from workbook.subjects import preparing
from workbook.text import plural


def outcomes(
    plans: Sequence[Plan],
    out: Path,
    force: bool,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    tasks = runner.tasks_of(plans)
    check_names([plan.name for plan in plans], out)
    with terminal.activity() as activity:
        running = runner.run(
            tasks,
            out,
            lambda task, update: activity.update(task.label, update),
            jobs=jobs,
            force=force,
            scheduler=scheduler,
        )
        for number, outcome in enumerate(running, 1):
            activity.update(outcome.task.label, Update(""))
            terminal.say(f"[{number}/{len(tasks)}] {_line(outcome)}", to_stderr=True)
            yield outcome


def run(
    plans: Sequence[Plan],
    out: Path,
    check: bool,
    force: bool,
    jobs: int | None,
    scheduler: str | None,
) -> tuple[dict[str, object], bool]:
    """The JSON summary, and whether all went well."""
    points, mismatches, expected = {}, [], 0
    ended = list(outcomes(plans, out, force, jobs, scheduler))
    if not scheduler and any(outcome.task.point.kernel for outcome in ended):
        from workbook.triage.points import compare_with_the_first

        with terminal.activity():
            for plan in plans:
                compare_with_the_first(plan, ended)
    for outcome in ended:
        task, record = outcome.task, outcome.stored.record
        points[task.plan.name, task.point.id] = _as_json(outcome)
        expected += len(task.point.expected)
        mismatches += [f"{task.label}: {text}" for text in task.point.mismatches(record)]
    passes = _check(plans, expected, mismatches) if check else True
    order = [(plan.name, point.id) for plan in plans for point in plan.points]
    summary = {"format": FORMAT, "points": [points[key] for key in order if key in points]}
    return summary, passes and all(point["status"] != "error" for point in points.values())


def prepare(plans: Sequence[Plan]) -> tuple[dict[str, object], bool]:
    """Build each point's subjects, and write nothing. Returns the same as `run`."""
    tasks, points = runner.tasks_of(plans), []
    variables = {**os.environ, preparing.VARIABLE: "1"}
    with terminal.activity() as activity:
        for number, task in enumerate(tasks, 1):
            notebook = execute(task, variables, lambda: False, partial(activity.update, task.label))
            activity.update(task.label, Update(""))
            ending = notebook["metadata"][KEY]
            status, reason = ending["status"], ending["reason"]
            if status == "ok" or reason == preparing.READY:
                status, reason = "ok", None
            words = f"{look(status).word}: {reason}" if reason else "prepared"
            terminal.say(f"[{number}/{len(tasks)}] {task.label}: {words}", to_stderr=True)
            point = {"investigation": task.plan.name, "parameters": ending["parameters"]}
            points.append(point | {"status": status, "reason": reason})
    return {"format": FORMAT, "points": points}, all(one["status"] != "error" for one in points)


def _as_json(outcome: Outcome) -> dict[str, object]:
    task, record = outcome.task, outcome.stored.record
    claims = [
        {"id": claim["id"], "verdict": claim["verdict"], "basis": claim["basis"], **figure(claim)}
        for claim in record["claims"]
    ]
    return {
        "investigation": task.plan.name,
        "parameters": stored_parameters(task.point.parameters),
        "status": record["status"],
        "reason": record["reason"],
        "cached": outcome.cached,
        "notebook": str(outcome.stored.notebook.absolute()),
        "claims": claims,
    }


def _check(plans: Sequence[Plan], expected: int, mismatches: list[str]) -> bool:
    """Say how the verdicts stand against `expect:`. To have checked nothing is a failure too."""
    idle_rules = [text for plan in plans for text in plan.idle_rules]
    lines = [f"Warning: {text} Check its `where`." for text in idle_rules]
    lines += [f"Check failed at {mismatch}" for mismatch in mismatches]
    lines.append(f"Check: {expected - len(mismatches)} of {expected} expected verdicts hold.")
    if not expected:
        lines.append("Check failed: no entry of `expect:` applies to the points that ran.")
    for line in lines:
        terminal.say(line, to_stderr=True)
    return expected > 0 and not mismatches


def figure(claim: ClaimEntry) -> dict[str, object]:
    found = quantity(claim)
    if not found:
        return {"value": None, "interval": None, "unit": None}
    return {"value": found.value, "interval": found.interval or None, "unit": found.unit}


def publish_own(plans: Sequence[Plan], out: Path, quiet: bool) -> list[Path]:
    """Report on these plans' points, whatever another command has planned in the folder since."""
    with owned.locked(out):
        with terminal.activity():
            runner.save_plans(plans, out)
        return list(publish([out / plan.name for plan in plans], out, quiet))


def publish(sources: Sequence[Path], out: Path, quiet: bool) -> dict[Path, Matrix]:
    with terminal.activity():
        reports = write_reports(sources, out)
    for path, (matrix, screen) in reports.items():
        lines = [*matrix.damage, *(f"Warning: {alert}" for alert in screen.alerts)]
        lines += _first_screen(screen, quiet)
        if not screen.sums_up_matrix:
            lines.insert(0, matrix.sentence)
        lines += [*script.why_withheld(matrix), *script.travelling(matrix), f"Report: {path}"]
        terminal.say("\n".join(["", *lines]), to_stderr=quiet)
    return {path: matrix for path, (matrix, _) in reports.items()}


def zip_records(sources: Sequence[Path], out: Path) -> None:
    path, count = bundle.write(sources, out)
    terminal.say(
        f"\nWrote {path}, with {plural(count, 'point')}. To merge it on another machine, unzip it"
        " and give its folder to `workbook report` too."
    )


def _first_screen(screen: FirstScreen, quiet: bool) -> list[str]:
    blocks = []
    for title, lines in screen.blocks:
        said = [title] if title else []
        for name, text in lines.items():
            if news := terminal.news(text, quiet):
                said.append(f"{'  ' if title else ''}{name}: {news}")
        blocks.append("".join(f"{line}\n" for line in said))
    links = [f"{words}: {address}" for words, address in screen.links.items()]
    return ["\n".join(blocks).rstrip(), *links]


def _line(outcome: Outcome) -> str:
    record, label = outcome.stored.record, outcome.task.label
    if record["status"] != "ok":
        ending = "skipped" if record["status"] == "skipped" else "failed"
        return f"{label}: {ending}: {record['reason']}"
    how = "unchanged, reused" if outcome.cached else f"ran in {record['seconds']:.0f} s"
    by_verdict: dict[str, list[str]] = {}
    for claim in record["claims"]:
        by_verdict.setdefault(look(claim["verdict"], claim["role"]).word, []).append(claim["id"])
    verdicts = [f"\n      {verdict}: {', '.join(ids)}" for verdict, ids in by_verdict.items()]
    return f"{label}: {how}{''.join(verdicts)}"
