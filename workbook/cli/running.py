"""What `run`, `compare` and `bisect` print while their points run."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from workbook.batch import runner
from workbook.batch.plan import Plan
from workbook.batch.runner import Outcome
from workbook.cli import terminal
from workbook.notebook import markup
from workbook.records.model import FORMAT, jsonable
from workbook.report.publish import write_reports


def outcomes(
    plans: Sequence[Plan],
    out: Path,
    force: bool,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Iterator[Outcome]:
    tasks = runner.tasks_of(plans)
    with terminal.activity() as activity:
        running = runner.run(
            tasks,
            out,
            lambda task, text, off: activity.update(task.label, text, off),
            jobs=jobs,
            force=force,
            scheduler=scheduler,
        )
        for number, outcome in enumerate(running, 1):
            activity.update(outcome.task.label, "")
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
    points, problems, expected = {}, [], 0
    for outcome in outcomes(plans, out, force, jobs, scheduler):
        task, record = outcome.task, outcome.stored.record
        points[task.plan.name, task.point.id] = {
            "investigation": task.plan.name,
            "parameters": jsonable(task.point.parameters),
            "status": record["status"],
            "reason": record["reason"],
            "cached": outcome.cached,
            "notebook": str(outcome.stored.notebook.absolute()),
            "claims": [
                {"id": one["id"], "verdict": one["verdict"], "basis": one["basis"]}
                for one in record["claims"]
            ],
        }
        expected += len(task.point.expected)
        problems += (
            [f"{task.label}: {text}" for text in task.point.mismatches(record)] if check else []
        )
    if check:
        for problem in problems:
            terminal.say(f"Check failed at {problem}", to_stderr=True)
        terminal.say(
            f"Check: {expected - len(problems)} of {expected} expected verdicts hold.",
            to_stderr=True,
        )
    order = ((plan.name, point.id) for plan in plans for point in plan.points)
    summary = {"format": FORMAT, "points": [points[key] for key in order if key in points]}
    return summary, not problems and all(point["status"] != "error" for point in points.values())


def publish(sources: Sequence[Path], out: Path, quiet: bool) -> list[Path]:
    with terminal.activity():
        reports = write_reports(sources, out)
    for path, lines in reports.items():
        terminal.say("\n".join(["", *lines, f"Report: {path}"]), to_stderr=quiet)
    return list(reports)


def answer(
    plan: Plan, keys: Sequence[str], out: Path, quiet: bool
) -> tuple[dict[str, object], bool]:
    """Run a bundled notebook. A point that failed before its claim is inconclusive."""
    (outcome,) = outcomes([plan], out, force=True)
    record = outcome.stored.record
    for claim in record["claims"]:
        verdict = claim["verdict"].replace("_", " ")
        terminal.say(f"\n{claim['statement']}: {verdict}.\n{claim['sentence']}", to_stderr=quiet)
    for note in record["notes"]:
        sentences = " ".join(result["sentence"] for result in note["results"])
        terminal.say(f"\n{sentences or markup.to_text(note['markdown'])}", to_stderr=quiet)
    if record["failure"]:
        terminal.say(record["failure"]["output"], to_stderr=quiet)
    (page,) = publish([out / plan.name], out, quiet)
    main = record["claims"][0] if record["claims"] else None
    evidence: dict[str, object] = dict(main["evidence"] or {}) if main else {}
    return {
        "format": FORMAT,
        "verdict": main["verdict"] if main else "inconclusive",
        **{key: evidence.get(key) for key in keys},
        "sentence": main["sentence"] if main else None,
        "status": record["status"],
        "reason": record["reason"],
        "notebook": str(outcome.stored.notebook.absolute()),
        "report": str(page.absolute()),
    }, record["status"] != "error"


def _line(outcome: Outcome) -> str:
    record, label = outcome.stored.record, outcome.task.label
    if record["status"] != "ok":
        return (
            f"{label}: {'skipped' if record['status'] == 'skipped' else 'failed'}:"
            f" {record['reason']}"
        )
    how = "unchanged, reused" if outcome.cached else f"ran in {record['seconds']:.0f} s"
    by_verdict: dict[str, list[str]] = {}
    for claim in record["claims"]:
        by_verdict.setdefault(claim["verdict"].replace("_", " "), []).append(claim["id"])
    verdicts = [f"\n      {verdict}: {', '.join(ids)}" for verdict, ids in by_verdict.items()]
    return f"{label}: {how}{''.join(verdicts)}"
