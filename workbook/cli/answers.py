"""What `compare`, `bisect` and `why` print: their findings, and their JSON."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import cast

from workbook.batch.plan import Plan
from workbook.batch.runner import Outcome
from workbook.cli import running, shell, terminal
from workbook.cli.options import finish
from workbook.measure.comparison.measures import MEASURES
from workbook.notebook import markup
from workbook.records import ipynb, owned
from workbook.records.model import FORMAT, SMALLEST, TEST, ClaimEntry, Record
from workbook.report import publish
from workbook.triage import going_back, left_notebook
from workbook.triage.handover import local_files

Answer = dict[str, object]
HEADINGS = {"comment": "Comment to post", "script": "Smallest script", "test": "Regression test"}
NOT_FOR_SHARING = (
    "Those hold your script's private text, as they ran. To share them, take the copies whose names"
    " end in -shared.py, which have not been run."
)
SIZES = ("differing", "total", "max_abs", "max_rel", "max_ulp", "rounding", "outputs")


def run(
    plan: Plan, keys: Callable[[Record], Answer], out: Path, quiet: bool, told: bool = False
) -> Answer:
    """Run a bundled notebook. `told` says that it has shown its findings as they came."""
    (outcome,) = running.outcomes([plan], out, force=True)
    return _told(plan, outcome, keys, out, quiet, told)


@contextmanager
def handing_over_if_interrupted(plan: Plan, out: Path) -> Iterator[None]:
    """An interrupt ends the notebook, so shrinking keeps its best script in a file of ours."""
    local_files.expect()
    try:
        yield
    except KeyboardInterrupt:
        if best := local_files.kept(SMALLEST):
            path = out / publish.name_beside(plan.name, SMALLEST)
            with owned.locked(out):
                owned.replace(out, {path: best})
            terminal.say(f"\nThe smallest script so far, not yet confirmed: {path}", to_stderr=True)
        raise


def good_side(search: Plan, keys: Callable[[Record], Answer], out: Path, quiet: bool) -> list[str]:
    """What `--find-good` finds. If that is nothing, the command ends with that answer."""
    (outcome,) = running.outcomes([search], out, force=True)
    main = next(iter(outcome.stored.record["claims"]), None)
    label = _figures(main, "good_label")["good_label"]
    if not (main and label):
        answer = _told(search, outcome, keys, out, quiet, told=True)
        finish(answer, answer["status"] != "error", quiet)
    terminal.say(f"→ {main['sentence']}", to_stderr=True)
    bad = cast(list[str], search.points[0].parameters["bad"])
    return going_back.side_at(bad, str(label))  # the record's own copy has been scrubbed


def _told(
    plan: Plan,
    outcome: Outcome,
    keys: Callable[[Record], Answer],
    out: Path,
    quiet: bool,
    told: bool,
) -> Answer:
    record = outcome.stored.record
    if not told:
        for claim in _claims_to_tell(record):
            verdict = markup.look(claim["verdict"], claim["role"]).word
            terminal.say(
                f"\n{claim['statement']}: {verdict}.\n{claim['sentence']}", to_stderr=quiet
            )
    for note in sorted(record["notes"], key=lambda note: note["section"] == "workaround"):
        if not told or note["section"] == "limits":
            sentences = " ".join(result["sentence"] for result in note["results"])
            terminal.say(f"\n{sentences or markup.to_text(note['markdown'])}", to_stderr=quiet)
    if record["failure"] and "\n" in record["failure"]["output"]:  # one line is only the reason
        terminal.say(record["failure"]["output"], to_stderr=quiet)
    (page,) = running.publish_own([plan], out, quiet)
    main = next(iter(record["claims"]), None)  # a point that failed before it is inconclusive
    files = {"report": page, "comment": page.with_suffix(".md")} | _handed_over(record, plan, out)
    for key, heading in HEADINGS.items():
        if files[key]:
            terminal.say(f"{heading}: {files[key]}", to_stderr=quiet)
    altered = [file["path"] for file in record.get("attachments", []) if file.get("is_altered")]
    if {SMALLEST, TEST} & set(altered):
        terminal.say(NOT_FOR_SHARING, to_stderr=quiet)
    if left := _leave_notebook(outcome, out):
        terminal.say(f"Notebook to carry on in: {left}", to_stderr=quiet)
    for line in shell.commands_for(record, plan.points[0].parameters):
        terminal.say(line, to_stderr=quiet)
    limits = [note["markdown"] for note in record["notes"] if note["section"] == "limits"]
    return {
        "format": FORMAT,
        "verdict": main["verdict"] if main else "inconclusive",
        **keys(record),
        "sentence": main["sentence"] if main else None,
        "remarks": [line for text in limits for line in markup.to_text(text).splitlines()],
        "status": record["status"],
        "reason": record["reason"],
        "notebook": str(outcome.stored.notebook.absolute()),
        "report": str(page.absolute()),
        "files": {key: str(path.absolute()) if path else None for key, path in files.items()},
    }


def _leave_notebook(outcome: Outcome, out: Path) -> Path | None:
    stored, name = outcome.stored, outcome.task.plan.name
    if not stored.notebook.exists():
        return None
    source = str(outcome.task.point.parameters["source"])  # the record's has been scrubbed
    values = stored.record["parameters"] | {"source": source}
    notebook = left_notebook.of(ipynb.read(stored.notebook), values, name, out)
    path = out / f"{name}.ipynb"
    with terminal.activity(), owned.locked(out):
        owned.replace(out, {path: json.dumps(notebook, indent=1)})
    return path


def _handed_over(record: Record, plan: Plan, out: Path) -> dict[str, Path | None]:
    """The user's own copies are the very bytes that ran."""
    attached = [file["path"] for file in record.get("attachments", [])]
    paths: dict[str, Path | None] = {"script": None, "test": None}
    for key, name in (("script", SMALLEST), ("test", TEST)):
        if name in attached:
            path = paths[key] = out / publish.name_beside(plan.name, name)
            with owned.locked(out):
                owned.replace(out, {path: local_files.kept(name)})
    return paths


def _claims_to_tell(record: Record) -> list[ClaimEntry]:
    """Those that say more than the first screen, which is printed after them."""
    claims = [claim for claim in record["claims"] if claim["verdict"] != "skipped"]
    if claims and (claims[0]["verdict"] == "reproduced" or claims[0]["id"] == "worse"):
        # The first screen lists the measures that found nothing.
        claims = [
            one for one in claims if one["id"] not in MEASURES or one["verdict"] == "reproduced"
        ]
    summary = record.get("summary")
    quoted = summary.get("quoted_claim") if summary else None
    return [claim for claim in claims if claim["id"] != quoted]


def of_comparison(record: Record) -> Answer:
    claims = {claim["id"]: claim for claim in record["claims"]}
    overall, check = claims.get("worse"), claims.get("results_agree")
    measures = {id: claim["verdict"] for id, claim in claims.items() if id in MEASURES}
    benchmarks = {
        id: {"verdict": claim["verdict"], **running.figure(claim)}
        for id, claim in claims.items()
        if id.startswith("case_")
    }
    return {
        **_figures(claims.get("time") or overall, "ratio", "interval"),
        # Benchmarks have no claim for each measure, so the worst one's verdicts stand in.
        "measures": measures or _figures(overall, "measures")["measures"] or {},
        "benchmarks": benchmarks,
        **_figures(claims.get("value") or check, *SIZES),
        **_figures(next(iter(record["claims"]), None), "tests"),
        "results_agree": check["verdict"] if check else None,
    }


def of_bisection(record: Record) -> Answer:
    main = next(iter(record["claims"]), None)
    keys = (
        "last_good",
        "first_bad",
        "first_fixed",
        "released",
        "pull_request",
        "range",
        "skipped",
        "later_changes",
        "also_differ",
    )
    return {"measure": main["id"] if main else None, **_figures(main, *keys)}


def of_explanation(record: Record) -> Answer:
    results = [result for note in record["notes"] for result in note["results"]]
    explanations = [dict(result) for result in results if result["measure"] == "explanation"]
    found = explanations[-1] if explanations else {}
    unknown = dict.fromkeys(("cell", "line", "module", "function", "file", "operator"))
    return of_comparison(record) | {
        "culprits": found.get("culprits", []),
        "divergence": found.get("divergence", unknown),
    }


def _figures(claim: ClaimEntry | None, *keys: str) -> Answer:
    evidence: Answer = dict(claim["evidence"] or {}) if claim else {}
    return {key: evidence.get(key) for key in keys}
