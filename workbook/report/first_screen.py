"""What a report opens with: what is wrong, where, what to do, how sure, the link and one plot."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from workbook.notebook import briefs, markup
from workbook.records.model import HEADINGS
from workbook.report import history, what_ran
from workbook.report.key_plot import key_plot
from workbook.report.matrix import Matrix, Picture, Row
from workbook.text import listed, plural

ISSUE = re.compile(r"https://[\w./-]+/(issues|pull)/\d+")


@dataclass(frozen=True)
class FirstScreen:
    lines: dict[str, str]  # by heading; backticks mark code
    alerts: list[str]  # why the lines may not hold
    issue: str | None
    plot: Picture | None


def of(matrix: Matrix) -> FirstScreen:
    if not matrix.rows:
        return FirstScreen({HEADINGS["wrong"]: matrix.sentence}, [], matrix.found.issue, None)
    row = matrix.lead
    own, unfinished = row.record.get("summary"), row.record.get("unfinished")
    cut_short = bool(unfinished and unfinished["main"])
    lines = {
        "wrong": _wrong(matrix, cut_short),
        "where": _said(row, "cause", "cause") or "This run did not find where.",
        "do": _said(row, "workaround", "remedy") or "This run tested no remedy.",
        "sure": " ".join(_sure(matrix)),
    }
    if own and not cut_short:
        written = {"wrong": own["wrong"], "where": own["where"], "do": own["do"]}
        lines |= {key: text for key, text in written.items() if text}
        lines["sure"] = f"{own['sure']} {lines['sure']}".strip()
    linked = ISSUE.search(row.record["introduction"])
    return FirstScreen(
        {HEADINGS[key]: text for key, text in lines.items()},
        list(_alerts(matrix)),
        matrix.found.issue or (linked[0] if linked else None),
        None if cut_short else _plot(matrix),
    )


def _wrong(matrix: Matrix, cut_short: bool) -> str:
    claim = matrix.lead.claims.get(matrix.headline or "")
    if cut_short or not claim or claim["verdict"] == "skipped":
        return matrix.sentence
    where = f"On {matrix.lead.label}: " if matrix.rows[1:] else ""
    size = claim["size"] or (claim["reported"] and f"Reported: {claim['reported']}.") or ""
    return f"{matrix.sentence} {where}{briefs.opening(claim['sentence'], 200)} {size}".strip()


def _said(row: Row, section: str, role: str) -> str:
    """For a notebook with no summary: how its note begins, or else the claims that hold."""
    for note in row.record["notes"]:
        paragraph = note["markdown"].split("\n\n")[0]
        if note["section"] == section and re.match(r"[^|#`]|`[^`]", paragraph):
            return briefs.opening(markup.to_text(paragraph), 240)
    holding = [
        f"{claim['statement'].rstrip('.')}."
        for claim in row.claims.values()
        if (claim["role"], claim["verdict"]) == (role, "reproduced")
    ]
    return briefs.opening(" ".join(holding), 240)


def _sure(matrix: Matrix) -> Iterator[str]:
    row = matrix.lead
    unsettled = [one for one in row.claims.values() if one["verdict"] == "inconclusive"]
    if row.record.get("summary"):  # its advice may quote a figure that proves nothing
        for one in [one for one in unsettled if one["role"] == "remedy"][:2]:
            yield f"Not settled: “{one['statement'].rstrip('.')}”."
    claim, machine = row.claims.get(matrix.headline or ""), row.record["machine"]
    if claim and claim["evidence"] and machine:
        opening = f"For {row.label}, measured" if matrix.rows[1:] else "Measured"
        basis = markup.basis_text(claim["basis"], claim["stand_in"])
        yield f"{opening} with {basis}, on {machine['processor']}."
    if matrix.found.reported and not (row.planned.get("reported") and row.status != "skipped"):
        yield f"The reported set-up ({matrix.found.reported}) did not run."
    for status, word in (("skipped", "Skipped"), ("error", "Failed")):
        if rows := [one for one in matrix.rows if one.status == status]:
            where = matrix.describe(rows, matrix.rows)
            reason = briefs.opening(rows[0].reason, 100).rstrip(".")
            yield f"{word} {where}: {reason}." if where else f"{word}: {reason}."
    if matrix.not_run:
        yield f"Not yet run: {plural(len(matrix.not_run), 'point')}."
    if unsettled and not row.record.get("summary"):
        yield f"Not settled: {listed([one['id'] for one in unsettled[:4]])}."
    if not (claim and claim["evidence"] and machine):
        yield f"{matrix.tally}."


def _alerts(matrix: Matrix) -> Iterator[str]:
    stale: dict[str, list[str]] = {}
    for row in matrix.rows:
        for id, claim in row.claims.items():
            if "stale" in claim:
                stale.setdefault(claim["stale"], []).append(f"`{id}`")
        if (summary := row.record.get("summary")) and "stale" in summary:
            stale.setdefault(summary["stale"], []).append("the lines below")
    for reason, names in stale.items():
        marked = listed(list(dict.fromkeys(names)))
        yield f"Stale: {marked}. For these, {reason}. Run the notebook again."
    if outdated := [row for row in matrix.rows if row.is_outdated]:
        where = matrix.describe(outdated, matrix.rows)
        yield f"Out of date {where}: the notebook or a file that it reads has changed since."
    if (unfinished := matrix.lead.record.get("unfinished")) and matrix.lead.status == "ok":
        if cells := [str(number) for number in unfinished["cells"]]:
            yield f"Code cell{'s' if cells[1:] else ''} {listed(cells[:12])} never ran."
    elif unfinished and unfinished["interrupted"]:
        yield "The notebook was interrupted."
    yield from what_ran.short_pools(matrix)[:1]
    yield from matrix.found.replaced[:2]
    yield from [one.sentence for one in history.series(matrix) if one.changes][:2]


def _plot(matrix: Matrix) -> Picture | None:
    row = matrix.lead
    notes = [f"note:{note['id']}" for note in row.record["notes"]]
    for owner in ("summary", f"claim:{matrix.headline}"):
        if pictures := matrix.pictures(row, owner):
            return pictures[0]
    others = [*(f"claim:{id}" for id in row.claims), *notes]
    return key_plot(matrix) or next((x for one in others for x in matrix.pictures(row, one)), None)
