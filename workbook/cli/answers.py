"""What `compare`, `bisect` and `why` print: their findings, and their JSON."""

from collections.abc import Callable
from pathlib import Path

from workbook.batch.plan import Plan
from workbook.cli import running, terminal
from workbook.measure.kinds import MEASURES
from workbook.notebook import markup
from workbook.records.model import FORMAT, ClaimEntry, Record

Answer = dict[str, object]
SIZES = ("differing", "total", "max_abs", "max_rel", "max_ulp", "rounding", "outputs")


def run(
    plan: Plan, keys: Callable[[Record], Answer], out: Path, quiet: bool, told: bool = False
) -> Answer:
    """Run a bundled notebook. `told` says that it has shown its findings as they came."""
    (outcome,) = running.outcomes([plan], out, force=True)
    record = outcome.stored.record
    found = any(x["verdict"] == "reproduced" or x["id"] == "worse" for x in record["claims"][:1])
    for claim in [] if told else record["claims"]:
        aside = found and claim["id"] in MEASURES and claim["verdict"] != "reproduced"
        summary = record.get("summary")
        aside = aside or bool(summary and claim["sentence"] in summary["wrong"])
        if claim["verdict"] != "skipped" and not aside:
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
    return {
        "format": FORMAT,
        "verdict": main["verdict"] if main else "inconclusive",
        **keys(record),
        "sentence": main["sentence"] if main else None,
        "remarks": [
            line
            for note in record["notes"]
            for line in markup.to_text(note["markdown"]).splitlines()
            if note["section"] == "limits"
        ],
        "status": record["status"],
        "reason": record["reason"],
        "notebook": str(outcome.stored.notebook.absolute()),
        "report": str(page.absolute()),
    }


def of_comparison(record: Record) -> Answer:
    claims = {claim["id"]: claim for claim in record["claims"]}
    check = claims.get("results_agree")
    return {
        **_figures(claims.get("time") or claims.get("worse"), "ratio", "interval"),
        "measures": {id: one["verdict"] for id, one in claims.items() if id in MEASURES}
        or _figures(claims.get("worse"), "measures")["measures"]
        or {},
        "benchmarks": {
            id: {"verdict": one["verdict"], **running.figure(one)}
            for id, one in claims.items()
            if id.startswith("case_")
        },
        **_figures(claims.get("value") or check, *SIZES),
        "results_agree": check["verdict"] if check else None,
    }


def of_bisection(record: Record) -> Answer:
    main = next(iter(record["claims"]), None)
    keys = (
        "last_good",
        "first_bad",
        "first_fixed",
        "range",
        "skipped",
        "later_changes",
        "also_differ",
    )
    return {"measure": main["id"] if main else None, **_figures(main, *keys)}


def of_explanation(record: Record) -> Answer:
    found: dict[str, object] = {}
    for result in (result for note in record["notes"] for result in note["results"]):
        found |= result if result["measure"] == "explanation" else {}
    unknown = dict.fromkeys(("line", "module", "function"))
    return of_comparison(record) | {
        "culprits": found.get("culprits", []),
        "divergence": found.get("divergence", unknown),
    }


def _figures(claim: ClaimEntry | None, *keys: str) -> Answer:
    evidence: Answer = dict(claim["evidence"] or {}) if claim else {}
    return {key: evidence.get(key) for key in keys}
