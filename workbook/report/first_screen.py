"""What a report opens with: what is wrong, where, what to do, how sure, the link and one plot."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from workbook.measure.result import ToldFault
from workbook.notebook import display, markup
from workbook.records.model import HEADINGS, ClaimEntry
from workbook.report import history_plots, nightly, plots, run_by_run, what_ran
from workbook.report.history import History
from workbook.report.matrix import MACHINE, Matrix
from workbook.report.rows import Picture, Row
from workbook.text import listed, opening, plural

ISSUE = re.compile(r"https://[\w./-]+/(issues|pull)/\d+")
ADDRESS = re.compile(r"https?://[^\s<>]+")
CLAIM_ROOM, NOTE_ROOM, REASON_ROOM = 200, 240, 100  # characters
MAX_OF_A_KIND, MAX_CLAIMS, MAX_CELLS = 2, 4, 12  # that a first screen names
FIND_THE_CAUSES = (
    "`workbook why NOTEBOOK --good PINS --bad PINS`, with the pins of two points, finds the line"
    " and the release behind each result."
)
SENTENCE_END = re.compile(r"(?<=[.?!]) (?=[A-Z`a-z])(?=[^`]*(?:`[^`]*`[^`]*)*$)")  # outside code


@dataclass(frozen=True)
class FirstScreen:
    lines: dict[str, str]  # by heading; backticks mark code
    alerts: list[str]  # why the lines may not hold
    issue: str | None
    plot: Picture | None
    sums_up_matrix: bool  # whether the lines hold the matrix's own sentence
    faults: Sequence[ToldFault] = ()
    links: Mapping[str, str] = field(default_factory=dict)
    title: str | None = None  # in place of the matrix's

    @property
    def blocks(self) -> list[ToldFault]:
        return display.in_order(self.lines, self.faults)


def of(matrix: Matrix) -> FirstScreen:
    if not matrix.rows:
        return FirstScreen({HEADINGS["wrong"]: matrix.sentence}, [], matrix.found.issue, None, True)
    if history := nightly.history_of(matrix):
        return _of_history(history, matrix)
    row = matrix.lead
    own, unfinished = row.record.get("summary"), row.record.get("unfinished")
    cut_short = bool(unfinished and unfinished["main"])
    lines = {
        "wrong": _wrong(matrix, cut_short),
        "where": _said(row, "cause", "cause") or "This run did not find where.",
        "do": _said(row, "workaround", "remedy") or _failed_remedies(row),
        "sure": " ".join(_sure(matrix)),
    }
    if not own and (cells := matrix.cells_in("differs", "form")):
        lines["where"] = f"It first shows in code cell {(matrix.cells_in('differs') or cells)[0]}."
        lines["do"] = FIND_THE_CAUSES
    faults, links = [], {}
    if own and not cut_short:
        faults = [ToldFault(fault["title"], fault["lines"]) for fault in own.get("faults", [])]
        links = {
            words: one for words, one in own.get("links", {}).items() if ADDRESS.fullmatch(one)
        }
        if faults and not own["where"]:
            del lines["where"]
        written = {"wrong": own["wrong"], "where": own["where"], "do": own["do"]}
        lines |= {key: text for key, text in written.items() if text}
        lines["sure"] = f"{own['sure']} {lines['sure']}".strip()
    linked = ISSUE.search(row.record["introduction"])
    return FirstScreen(
        {HEADINGS[key]: text for key, text in lines.items()},
        list(_alerts(matrix)),
        matrix.found.issue or (linked[0] if linked else None),
        None if cut_short else _plot(matrix),
        sums_up_matrix=cut_short or not (own and own["wrong"]),
        faults=faults,
        links=links,
    )


def _of_history(history: History, matrix: Matrix) -> FirstScreen:
    brief = nightly.brief(history, unread=len(matrix.found.damage))
    lines = {name: getattr(brief, key) for key, name in HEADINGS.items() if getattr(brief, key)}
    if not history.runs[-1].has_failed:
        lines[HEADINGS["sure"]] = " ".join([brief.sure, *_sure(matrix)]).strip()
    links = {words: one for words, one in brief.links.items() if ADDRESS.fullmatch(one)}
    plot = history_plots.states(history)
    return FirstScreen(lines, [], None, plot, True, brief.faults, links, brief.title)


def _wrong(matrix: Matrix, cut_short: bool) -> str:
    claim = matrix.lead.claims.get(matrix.headline or "")
    if cut_short or not claim or claim["verdict"] == "skipped":
        return matrix.sentence
    where = f"On {matrix.lead.label}: " if len(matrix.rows) > 1 else ""
    size = claim["size"] or ""
    if not size and claim["reported"]:
        size = f"Reported: {claim['reported']}."
    return f"{matrix.sentence} {where}{_fitted(claim['sentence'], CLAIM_ROOM)} {size}".strip()


def _said(row: Row, section: str, role: str) -> str:
    """For a notebook with no summary: how its note begins, or else the claims that hold."""
    for note in row.record["notes"]:
        paragraph = note["markdown"].split("\n\n")[0]
        if note["section"] == section and re.match(r"[^|#`]|`[^`]", paragraph):
            return _fitted(markup.to_text(paragraph), NOTE_ROOM)
    holding = [
        f"{claim['statement'].rstrip('.')}."
        for claim in row.claims.values()
        if (claim["role"], claim["verdict"]) == (role, "reproduced")
    ]
    return opening(holding, NOTE_ROOM)


def _failed_remedies(row: Row) -> str:
    tested = [one for id, one in row.claims.items() if one["role"] == "remedy" and row.ran(id)]
    if not tested:
        return "This run tested no remedy."
    statements = [f"“{claim['statement'].rstrip('.')}”" for claim in tested[:MAX_OF_A_KIND]]
    return f"No remedy was shown to work. This run tested {listed(statements)}."


def _fitted(prose: str, room: int) -> str:
    """An author's text, cut at the end of a sentence."""
    return opening(SENTENCE_END.split(" ".join(prose.split())), room)


def _sure(matrix: Matrix) -> Iterator[str]:
    row = matrix.lead
    has_summary, machine = bool(row.record.get("summary")), row.record["machine"]
    unsettled = [claim for claim in row.claims.values() if claim["verdict"] == "inconclusive"]
    if has_summary:  # its advice may quote a figure that proves nothing
        remedies = [claim for claim in unsettled if claim["role"] == "remedy"]
        for remedy in remedies[:MAX_OF_A_KIND]:
            yield f"Not settled: “{remedy['statement'].rstrip('.')}”."
        for id, claim in row.claims.items():  # the advice is of one point, and may fail at another
            failing = [
                other for other in matrix.tested(id) if other.verdict(id) == "not_reproduced"
            ]
            if (claim["role"], claim["verdict"]) == ("remedy", "reproduced") and failing:
                where = matrix.describe(failing, matrix.tested(id))
                yield f"“{claim['statement'].rstrip('.')}” does not hold {where}."
    main, measured = row.claims.get(matrix.headline or ""), None
    if main and main["evidence"] and machine:
        start = "Measured"
        if len(matrix.rows) > 1:
            point = ", ".join(row.named(axis) for axis in row.at if axis != MACHINE) or row.label
            start = f"These figures are for {point}. They were measured"
        basis = markup.basis_text(main["basis"], main["stand_in"])
        devices = [subject["device"] for subject in row.record["subjects"].values()]
        gpus = [device["name"] for device in devices if device["kind"] not in (None, "cpu")]
        processors = [] if _is_of_an_exception(main) else [machine["processor"]]
        hardware = list(dict.fromkeys([*gpus, *processors]))
        measured = f"{start} with {basis}{f', on {listed(hardware)}' if hardware else ''}."
        yield measured
    yield from _what_did_not_run(matrix)
    if unsettled and not has_summary:
        yield f"Not settled: {listed([claim['id'] for claim in unsettled[:MAX_CLAIMS]])}."
    if not measured:
        yield f"{matrix.tally}."


def _is_of_an_exception(claim: ClaimEntry) -> bool:
    """Or of a warning. The processor has no part in either."""
    evidence = claim["evidence"] or {}
    return "warnings" in evidence or any("errors" in side for side in evidence.get("sides", []))


def _what_did_not_run(matrix: Matrix) -> Iterator[str]:
    reported_ran = matrix.lead.planned.get("reported") and matrix.lead.status != "skipped"
    if matrix.found.reported and not reported_ran:
        yield f"The reported set-up ({matrix.found.reported}) did not run."
    for status, word in (("skipped", "Skipped"), ("error", "Failed")):
        if rows := [row for row in matrix.rows if row.status == status]:
            where = matrix.describe(rows, matrix.rows)
            is_elsewhere = rows[0].at.get(MACHINE) != matrix.lead.at.get(MACHINE)
            if status == "skipped" and is_elsewhere:  # its reason speaks of "this machine"
                yield f"{word} {where}."
                continue
            reason = _fitted(rows[0].reason, REASON_ROOM).rstrip(".")
            link = ":" if len({row.reason for row in rows}) == 1 else ", for instance because"
            yield f"{word} {where}".rstrip() + f"{link} {reason}."
    if matrix.not_run:
        yield f"Not yet run: {plural(len(matrix.not_run), 'point')}."


def _alerts(matrix: Matrix) -> Iterator[str]:
    yield from _stale_parts(matrix)
    if outdated := [row for row in matrix.rows if row.is_outdated]:
        where = matrix.describe(outdated, matrix.rows)
        yield f"Out of date {where}: the notebook or a file that it reads has changed since."
    unfinished = matrix.lead.record.get("unfinished")
    if unfinished and matrix.lead.status == "ok":
        ends = {"never ran": unfinished["cells"], "failed": unfinished.get("failed", [])}
        for end, numbers in ends.items():
            if cells := list(map(str, numbers)):
                noun = "cells" if len(cells) > 1 else "cell"
                yield f"Code {noun} {listed(cells[:MAX_CELLS])} {end}."
    elif unfinished and unfinished["interrupted"]:
        yield "The notebook was interrupted."
    yield from what_ran.short_pools(matrix)[:1]
    yield from list(run_by_run.news(matrix))[:MAX_OF_A_KIND]


def _stale_parts(matrix: Matrix) -> Iterator[str]:
    by_reason = defaultdict(list)
    for row in matrix.rows:
        parts: list[tuple[str, Mapping[str, object]]]
        parts = [(f"`{id}`", claim) for id, claim in row.claims.items()]
        parts += [("a result that a cell shows", result) for result in row.record["measurements"]]
        parts.append(("the lines below", row.record.get("summary") or {}))
        for name, part in parts:
            if "stale" in part:
                by_reason[part["stale"]].append(name)
    for reason, names in by_reason.items():
        marked = listed(list(dict.fromkeys(names)))
        yield f"Stale: {marked}. For these, {reason}. Run the notebook again."


def _plot(matrix: Matrix) -> Picture | None:
    row = matrix.lead
    if chosen := row.pictures["summary"] or row.pictures[f"claim:{matrix.headline}"]:
        return chosen[0]
    owners = [f"claim:{id}" for id in row.claims]
    owners += [f"note:{note['id']}" for note in row.record["notes"]]
    results = reversed(row.record["measurements"])
    owners += [f"shown:{result['shown']['id']}" for result in results if "shown" in result]
    others = (picture for owner in owners for picture in row.pictures[owner])
    return plots.across_matrix(matrix) or next(others, None)
