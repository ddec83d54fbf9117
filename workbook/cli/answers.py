"""What `compare`, `bisect` and `why` print: their findings, and their JSON."""

from collections.abc import Callable
from pathlib import Path

from workbook.batch.plan import Plan
from workbook.cli import running, terminal
from workbook.measure.comparison.measures import MEASURES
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
    }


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
    results = [result for note in record["notes"] for result in note["results"]]
    explanations = [dict(result) for result in results if result["measure"] == "explanation"]
    found = explanations[-1] if explanations else {}
    unknown = dict.fromkeys(("line", "module", "function"))
    return of_comparison(record) | {
        "culprits": found.get("culprits", []),
        "divergence": found.get("divergence", unknown),
    }


def _figures(claim: ClaimEntry | None, *keys: str) -> Answer:
    evidence: Answer = dict(claim["evidence"] or {}) if claim else {}
    return {key: evidence.get(key) for key in keys}
