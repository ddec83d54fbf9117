"""The report's content, in Markdown and pictures. The page and the comment both show it."""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from workbook.measure.values.numerics import class_letters
from workbook.notebook.markup import (
    basis_text,
    escape,
    fenced,
    language_of,
    sentence,
    table,
    verdict_text,
)
from workbook.records.model import ClaimEntry, FailedCell, NoteEntry
from workbook.records.privacy import scrub
from workbook.report import history, script, what_ran
from workbook.report.matrix import Matrix, Picture, Row, measured
from workbook.text import as_text, listed, shortened

MAX_LISTED = 20


@dataclass(frozen=True)
class Classes:
    """Letters that stand for bitwise classes, which the page also tints."""

    header: list[str]
    rows: list[list[str]]


Content = str | Picture | Classes


@dataclass
class Section:
    title: str
    blocks: list[Content] = field(default_factory=list)
    folded: bool = False


def reported_beside_measured(matrix: Matrix) -> list[dict[str, str]]:
    """Every claim for which the report gave a figure."""
    found = []
    for id in matrix.claims:
        row = matrix.example(id)
        claim = row.claims[id]
        if claim["reported"]:
            where = f"On {row.label}." if len(matrix.rows) > 1 and row.ran(id) else ""
            found.append(
                {
                    "statement": claim["statement"],
                    "reported": claim["reported"] or "",
                    "measured": measured(claim) or claim["sentence"],
                    "remark": " ".join(filter(None, [claim["size"], where, _basis(claim)])),
                }
            )
    return found


def sections(matrix: Matrix, has_script: bool) -> list[Section]:
    found = [
        Section("What failed", list(_failures(matrix))),
        Section("Run by run", list(history.blocks(matrix))),
        Section("Cells whose output differs", list(_cells(matrix))),
        Section("The reproduction", list(_reproduction(matrix))),
        Section("The answer in full", list(_notes(matrix, "answer"))),
        Section("The cause", _explanation(matrix, "cause", "cause")),
        Section("The remedy", [*_explanation(matrix, "workaround", "remedy"), *_patches(matrix)]),
        Section("What was not shown", list(_limits(matrix))),
        Section("The questions in the thread", list(_notes(matrix, "questions"))),
        Section("Run it again", list(_rerun(matrix, has_script))),
        Section("Every claim", list(_claims(matrix, None)) if len(matrix.claims) > 1 else [], True),
        Section("Which points agree bit for bit", list(_classes(matrix)), True),
        Section("What was skipped", list(_skipped(matrix)), True),
        Section("Environments", [*what_ran.describe(matrix), *what_ran.subjects(matrix)], True),
    ]
    return [section for section in found if section.blocks]


def _reproduction(matrix: Matrix) -> Iterator[Content]:
    if source := script.excerpt(matrix):
        yield fenced(source, "python")
    if matrix.headline:
        yield from _evidence(matrix, matrix.headline)
    rows = [list(row.values()) for row in reported_beside_measured(matrix)]
    if rows:
        yield table(["Claim", "Reported", "Measured", "Remarks"], rows)


def _patches(matrix: Matrix) -> Iterator[Content]:
    for file in matrix.lead.record.get("attachments", []) if matrix.rows else []:
        yield f"### {escape(file['path'])}"
        yield fenced(file.get("text", "")[:20_000], language_of(file["path"]))


def _stale(entry: ClaimEntry | NoteEntry) -> list[Content]:
    return [f"**⚠ Stale:** {escape(entry['stale'])}."] if "stale" in entry else []


def _basis(claim: ClaimEntry) -> str:
    return f"Basis: {basis_text(claim['basis'], claim['stand_in'])}." if claim["evidence"] else ""


def _explanation(matrix: Matrix, section: str, role: str) -> list[Content]:
    """A section's notes, with a picture from a claim of its role if they have none of their own."""
    blocks = list(_notes(matrix, section))
    if not blocks or any(isinstance(block, Picture) for block in blocks):
        return blocks or list(_claims(matrix, role))
    ids = [id for id, claim in matrix.claims.items() if claim["role"] == role]
    ids = [id for id in ids if id != matrix.headline]  # its picture is under "The reproduction"
    row = matrix.by_merit[0]
    return [*blocks, *next(filter(None, (matrix.pictures(row, f"claim:{id}") for id in ids)), [])]


def _notes(matrix: Matrix, section: str) -> Iterator[Content]:
    for row in matrix.by_merit:
        if notes := [note for note in row.record["notes"] if note["section"] == section]:
            if row is not matrix.lead:
                yield f"*From the point with {escape(row.label)}.*"
            for note in notes:
                yield from _stale(note)
                yield note["markdown"]
                yield from matrix.pictures(row, f"note:{note['id']}")
            return


def _claims(matrix: Matrix, role: str | None) -> Iterator[Content]:
    for id, claim in matrix.claims.items():
        if role in (None, claim["role"]):
            yield f"### {sentence(claim['statement'])}"
            if matrix.rows[1:] or role is None:
                yield f"`{id}`: {escape(matrix.outcome(id))}."
            yield from _evidence(matrix, id, pictured=id != matrix.headline)


def _evidence(matrix: Matrix, id: str, pictured: bool = True) -> Iterator[Content]:
    row = matrix.example(id)
    claim = row.claims[id]
    where = f" on {escape(row.label)}" if len(matrix.rows) > 1 else ""
    text = " ".join(filter(None, [claim["sentence"], claim["size"], _basis(claim)]))
    yield from _stale(claim)
    yield f"**{verdict_text(claim['verdict'], claim['role'])}**{where}. {sentence(text)}"
    yield from filter(None, [claim["details"]])
    yield from matrix.pictures(row, f"claim:{id}") if pictured else ()


def _failures(matrix: Matrix) -> Iterator[Content]:
    failed = [row for row in matrix.rows if row.status == "error"]
    yield from map(escape, scrub(matrix.damage[:MAX_LISTED]))
    for row in failed[:MAX_LISTED]:
        failure = row.record["failure"] or FailedCell(cell=None, source="", output="")
        cell = f" In code cell {failure['cell']}:" if failure["cell"] else ""
        yield f"**{escape(row.label)}**: {escape(row.reason)}.{cell}"
        if cell:
            yield fenced(failure["source"][:1500], "python")
        if failure["output"]:
            yield fenced(failure["output"][-5000:], "text")
    if failed[MAX_LISTED:]:
        yield (
            f"{len(failed) - MAX_LISTED:,} more points failed. {escape(matrix.name)}.csv gives each"
            " reason."
        )


def _cells(matrix: Matrix) -> Iterator[Content]:
    for (number, source), outputs in list(matrix.differing_cells.items())[:MAX_LISTED]:
        among = [row for _, rows in outputs for row in rows]
        yield f"### Code cell {number}"
        yield fenced(source, "python")
        for text, rows in outputs[:6]:
            yield f"Output {escape(matrix.describe(rows, among))}:"
            yield fenced(text or "(none)", "text")
        if outputs[6:]:
            yield f"There are {len(outputs) - 6:,} more outputs."


def _classes(matrix: Matrix) -> Iterator[Content]:
    counts = Counter(name for row in matrix.rows for name in row.record["fingerprints"])
    if not (names := [name for name, count in counts.items() if count > 1]):
        return
    yield from map(escape, what_ran.short_pools(matrix))
    yield (
        "Within one table, two points share a letter when their results are identical in every bit."
    )
    for name in names[:MAX_LISTED]:
        rows = [row for row in matrix.rows if name in row.record["fingerprints"]][:400]
        letters = class_letters(row.record["fingerprints"][name] for row in rows)
        varying = [axis for axis in matrix.axes if len({row.at[axis] for row in rows}) > 1]
        across, *down = varying or matrix.axes or [""]
        columns = list(dict.fromkeys(row.at.get(across, "") for row in rows))
        lines: dict[str, dict[str, str]] = {}
        for row, letter in zip(rows, letters, strict=True):
            line = lines.setdefault(", ".join(row.at[axis] for axis in down), {})
            line[row.at.get(across, "")] = letter
        yield f"### {escape(name)}"
        body = [[label, *(line.get(one, "") for one in columns)] for label, line in lines.items()]
        yield Classes([", ".join(down), *(f"{across} {one}" for one in columns)], body)


def _skipped(matrix: Matrix) -> Iterator[Content]:
    skipped: dict[str, list[Row]] = {}
    unchecked: dict[tuple[str, str], list[Row]] = {}
    for row in matrix.rows:
        if row.status == "skipped":
            skipped.setdefault(row.reason, []).append(row)
        for id, claim in row.claims.items() if row.status != "skipped" else ():
            if claim["verdict"] in ("skipped", "inconclusive"):
                unchecked.setdefault((id, claim["reason"] or ""), []).append(row)
    ran = [row for row in matrix.rows if row.status != "skipped"]
    lines = [
        escape(f"Skipped {matrix.describe(rows, matrix.rows)}: {reason.rstrip('.')}.")
        for reason, rows in skipped.items()
    ]
    alike: dict[tuple[str, str], list[str]] = {}
    for (id, reason), rows in unchecked.items():
        alike.setdefault((matrix.describe(rows, ran), reason), []).append(f"`{id}`")
    for (where, reason), ids in alike.items():
        what = f"{'Skipped' if reason else 'Inconclusive'} {where}".strip()
        because = f": {escape(reason.rstrip('.'))}" if reason else ""
        lines.append(f"{escape(what)}, {listed(ids)}{because}.")
    if matrix.not_run:
        first = ", ".join(f"{k} {shortened(as_text(v), 40)}" for k, v in matrix.not_run[0].items())
        lines.append(escape(f"Points not yet run: {len(matrix.not_run):,}. The first has {first}."))
    if lines:
        yield _bullets(lines[:MAX_LISTED])


def _limits(matrix: Matrix) -> Iterator[Content]:
    lines = list(map(escape, [*what_ran.short_pools(matrix), *matrix.found.replaced]))
    if len({row.record["source"] for row in matrix.rows}) > 1:
        lines.append("These points did not all run the same revision of the notebook.")
    own: dict[str, list[str]] = {}
    for row in matrix.by_merit:  # other points word the same limits with other figures
        known = set(own)
        for note in row.record["notes"]:
            origin = note.get("origin", note["markdown"])
            if note["section"] == "limits" and origin not in known:
                own.setdefault(origin, []).extend(_paragraphs(note["markdown"]))
    lines = [*lines[:MAX_LISTED], *[text for texts in own.values() for text in texts][:MAX_LISTED]]
    if lines:
        yield _bullets(lines)


def _paragraphs(markdown: str) -> list[str]:
    return [markdown] if "```" in markdown else markdown.split("\n\n")


def _bullets(lines: list[str]) -> str:
    return "\n".join("- " + line.replace("\n", "\n  ") for line in lines)


def _rerun(matrix: Matrix, has_script: bool) -> Iterator[Content]:
    if has_script:
        needs = " ".join([*script.holds(matrix), *script.needs(matrix)])
        yield f"The script builds each side, and needs no workbook. {escape(needs)}".strip()
        name = shlex.quote(script.file_name(matrix.name))
        yield fenced(f"pip install uv\nuv run {name}", "sh")
    yield "For the whole investigation, get workbook's source, run `pip install .` in it, and then:"
    if commands := {row.record["rerun"]: None for row in matrix.rows if "rerun" in row.record}:
        yield fenced("\n".join(commands), "sh")
    elif matrix.rows:
        record = matrix.rows[0].record
        changed = {k: v for k, v in record["parameters"].items() if v != record["defaults"].get(k)}
        options = [
            word
            for k, v in changed.items()
            for word in ("-r" if isinstance(v, str) else "-p", k, str(v))
        ]
        yield fenced(shlex.join(["papermill", f"{matrix.name}.ipynb", "out.ipynb", *options]), "sh")


def as_markdown(block: Content) -> str:
    if isinstance(block, Classes):
        return table(block.header, block.rows)
    return block if isinstance(block, str) else ""
