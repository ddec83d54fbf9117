"""The report's content, in Markdown and pictures. The page and the comment both show it."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from workbook.measure.values.numerics import class_letters
from workbook.notebook import markup
from workbook.notebook.markup import basis_text, escape, fenced, sentence, table
from workbook.records.model import COMMENT, SMALLEST, ClaimEntry, Evidence, FailedCell, NoteEntry
from workbook.records.privacy import scrub
from workbook.report import cells, run_by_run, script, script_figures, what_ran
from workbook.report.gather import is_comparison
from workbook.report.matrix import Matrix
from workbook.report.rows import Picture, measured
from workbook.subjects.kinds import Command, Suite
from workbook.text import as_text, shortened

MAX_LISTED, MAX_OUTPUTS_PER_CELL, MAX_POINTS_PER_TABLE = 20, 6, 400
MAX_PATCH, MAX_FAILED_SOURCE, MAX_FAILED_OUTPUT = 20_000, 1500, 5000  # characters


Content = str | Picture | cells.Drawn


class Section(NamedTuple):
    title: str
    blocks: list[Content]
    folded: bool = False


def sections(matrix: Matrix, has_script: bool, out: Path) -> list[Section]:
    every_claim = list(_claims(matrix, role=None)) if len(matrix.claims) > 1 else []
    summary = matrix.lead.record.get("summary") if matrix.rows else None
    has_faults = bool(summary and summary.get("faults"))  # whose blocks say the same, apart
    all_sections = [
        Section("What failed", list(_failures(matrix))),
        Section("Run by run", list(run_by_run.blocks(matrix, out))),
        Section("Cells whose output differs", list(_cells(matrix))),
        Section("The reproduction", list(_reproduction(matrix))),
        Section("The answer in full", list(_notes(matrix, "answer")), folded=has_faults),
        Section("The cause", _explanation(matrix, "cause", "cause")),
        Section("The remedy", [*_explanation(matrix, "workaround", "remedy"), *_patches(matrix)]),
        Section("What the notebook shows", list(_shown(matrix)), folded=bool(matrix.claims)),
        Section("What was not shown", list(_limits(matrix))),
        Section("The questions in the thread", list(_notes(matrix, "questions"))),
        Section("Run it again", list(_rerun(matrix, has_script))),
        Section("Every claim", every_claim, folded=True),
        Section("Which points agree bit for bit", list(_classes(matrix)), folded=True),
        Section("What was skipped", list(_skipped(matrix)), folded=True),
        Section("Environments", list(what_ran.describe(matrix)), folded=True),
    ]
    return [section for section in all_sections if section.blocks]


def _reproduction(matrix: Matrix) -> Iterator[Content]:
    reproduction = matrix.lead.record["reproduction"] if matrix.rows else None
    if smallest := matrix.attachments.get(SMALLEST, "")[:MAX_PATCH]:
        yield "This is the smallest script. Every line number on this page is of the whole one."
        yield fenced(smallest, "python")
    elif reproduction and reproduction.get("form") in (Suite.name, Command.name):
        yield fenced(shlex.join(reproduction.get("command", [])), "sh")
    elif source := script.excerpt(matrix):
        yield fenced(source, "python")
    if matrix.headline:
        if not is_comparison(matrix.lead.record):  # its main claim may be of other code
            yield from islice(script_figures.blocks(matrix), 1)
            yield f"### {sentence(matrix.claims[matrix.headline]['statement'])}"
        yield from _evidence(matrix, matrix.headline)
    if rows := list(_reported_beside_measured(matrix)):
        yield table(["Claim", "Reported", "Measured", "Remarks"], rows)


def _reported_beside_measured(matrix: Matrix) -> Iterator[list[str]]:
    """Every claim for which the report gave a figure."""
    for id in matrix.claims:
        row = matrix.example(id)
        claim = row.claims[id]
        if claim["reported"]:
            where = f"On {row.label}." if len(matrix.rows) > 1 and row.ran(id) else ""
            figure = measured(claim) or claim["sentence"]
            remarks = " ".join(filter(None, [claim["size"], where, _basis(claim)]))
            yield [claim["statement"], claim["reported"], figure, remarks]


def _patches(matrix: Matrix) -> Iterator[Content]:
    for name, text in matrix.attachments.items():
        if name not in (COMMENT, SMALLEST):
            yield f"### {escape(name)}"
            yield fenced(text[:MAX_PATCH], markup.language_of(name))


def _stale(entry: ClaimEntry | NoteEntry | Evidence) -> list[Content]:
    return [f"**⚠ Stale:** {escape(entry['stale'])}."] if "stale" in entry else []


def _basis(claim: ClaimEntry) -> str:
    return f"Basis: {basis_text(claim['basis'], claim['stand_in'])}." if claim["evidence"] else ""


def _explanation(matrix: Matrix, section: str, role: str) -> list[Content]:
    """A section's notes, and then the claims of its role."""
    notes = list(_notes(matrix, section))
    if not (notes and is_comparison(matrix.lead.record)):
        return [*notes, *_claims(matrix, role)]
    # A command's notes say all that its claims do, so only a picture may be lacking.
    if not any(isinstance(block, Picture) for block in notes):
        for id, claim in matrix.claims.items():
            pictures = matrix.lead.pictures[f"claim:{id}"]
            if pictures and claim["role"] == role and id != matrix.headline:
                return [*notes, *pictures]
    return notes


def _notes(matrix: Matrix, section: str) -> Iterator[Content]:
    for row in matrix.by_merit:
        if notes := [note for note in row.record["notes"] if note["section"] == section]:
            if row is not matrix.lead:
                yield f"*From the point with {escape(row.label)}.*"
            for note in notes:
                yield from _stale(note)
                yield note["markdown"]
                yield from row.pictures[f"note:{note['id']}"]
            return


def _shown(matrix: Matrix) -> Iterator[Content]:
    """The results that stand in a cell's output with no claim or note around them."""
    for result in matrix.lead.record["measurements"][:MAX_LISTED] if matrix.rows else []:
        yield from _stale(result)
        if shown := result.get("shown"):
            yield shown["markdown"]
            yield from matrix.lead.pictures[f"shown:{shown['id']}"]
        else:
            yield sentence(result.get("sentence", ""))


def _claims(matrix: Matrix, role: str | None) -> Iterator[Content]:
    for id, claim in matrix.claims.items():
        if role in (None, claim["role"]):
            yield f"### {sentence(claim['statement'])}"
            if len(matrix.rows) > 1 or role is None:
                yield f"`{id}`: {escape(matrix.outcome(id))}."
            yield from _evidence(matrix, id, pictured=id != matrix.headline)


def _evidence(matrix: Matrix, id: str, pictured: bool = True) -> Iterator[Content]:
    row = matrix.example(id)
    claim = row.claims[id]
    where = f" on {escape(row.label)}" if len(matrix.rows) > 1 else ""
    text = " ".join(filter(None, [claim["sentence"], claim["size"], _basis(claim)]))
    yield from _stale(claim)
    yield f"**{markup.verdict_text(claim['verdict'], claim['role'])}**{where}. {sentence(text)}"
    if claim["details"]:
        yield claim["details"]
    if pictured:
        yield from row.pictures[f"claim:{id}"]


def _failures(matrix: Matrix) -> Iterator[Content]:
    failed = [row for row in matrix.rows if row.status == "error"]
    yield from map(escape, scrub(matrix.damage[:MAX_LISTED]))
    for row in failed[:MAX_LISTED]:
        failure = row.record["failure"] or FailedCell(cell=None, source="", output="")
        is_authors = failure["cell"] and not is_comparison(row.record)  # or the cell is our own
        cell = f" In code cell {failure['cell']}:" if is_authors else ""
        yield f"**{escape(row.label)}**: {escape(row.reason)}.{cell}"
        if cell:
            yield fenced(failure["source"][:MAX_FAILED_SOURCE], "python")
        if failure["output"]:
            yield fenced(failure["output"][-MAX_FAILED_OUTPUT:], "text")
    if len(failed) > MAX_LISTED:
        yield f"{len(failed) - MAX_LISTED:,} more points failed. The CSV file gives each reason."


def _cells(matrix: Matrix) -> Iterator[Content]:
    for row in matrix.compared[:MAX_OUTPUTS_PER_CELL]:
        if row.record.get("kernel"):
            yield sentence(row.record["compared"]["sentence"])
        if row.record["compared"]["verdict"] != "not_reproduced":
            yield from cells.blocks(row.record["compared"])
    if matrix.compared:
        return
    for (number, source), outputs in list(matrix.differing_cells.items())[:MAX_LISTED]:
        among = [row for output in outputs for row in output.rows]
        yield f"### Code cell {number}"
        yield fenced(source, "python")
        for text, rows in outputs[:MAX_OUTPUTS_PER_CELL]:
            yield f"Output {escape(matrix.describe(rows, among))}:"
            yield fenced(text or "(none)", "text")
        if len(outputs) > MAX_OUTPUTS_PER_CELL:
            yield f"There are {len(outputs) - MAX_OUTPUTS_PER_CELL:,} more outputs."


def _classes(matrix: Matrix) -> Iterator[Content]:
    counts = Counter(name for row in matrix.rows for name in row.record["fingerprints"])
    names = [name for name, count in counts.items() if count > 1]
    if not names:
        return
    yield from map(escape, what_ran.short_pools(matrix))
    yield (
        "Within one table, two points share a letter when their results are identical in every bit."
    )
    for name in names[:MAX_LISTED]:
        yield f"### {escape(name)}"
        yield _class_table(matrix, name)


def _class_table(matrix: Matrix, fingerprint: str) -> str:
    """The first axis that varies runs across, and the others run down."""
    rows = [row for row in matrix.rows if fingerprint in row.record["fingerprints"]]
    rows = rows[:MAX_POINTS_PER_TABLE]
    letters = class_letters(row.record["fingerprints"][fingerprint] for row in rows)
    across, *down = matrix.varying_axes(rows) or matrix.axes or [""]
    columns = list(dict.fromkeys(row.at.get(across, "") for row in rows))
    lines: dict[str, dict[str, str]] = {}
    for row, letter in zip(rows, letters, strict=True):
        line = lines.setdefault(", ".join(row.at[axis] for axis in down), {})
        line[row.at.get(across, "")] = letter
    body = [[label, *(line.get(value, "") for value in columns)] for label, line in lines.items()]
    return table([", ".join(down), *(f"{across} {value}" for value in columns)], body)


def _skipped(matrix: Matrix) -> Iterator[Content]:
    points = defaultdict(list)  # by what was skipped, and why
    for row in matrix.rows:
        if row.status == "skipped":
            points["everything", row.reason].append(row)
            continue
        for id, claim in row.claims.items():
            if claim["verdict"] == "skipped":
                points[f"`{id}`", claim["reason"] or ""].append(row)
    lines = [
        [what, matrix.describe(rows, matrix.rows), reason]
        for (what, reason), rows in points.items()
    ]
    if lines:
        yield table(["What", "Where", "Why"], lines[:MAX_LISTED])
    if matrix.not_run:
        values = matrix.not_run[0].items()
        first = ", ".join(f"{name} {shortened(as_text(value), 40)}" for name, value in values)
        yield escape(f"Points not yet run: {len(matrix.not_run):,}. The first has {first}.")


def _limits(matrix: Matrix) -> Iterator[Content]:
    lines = list(map(escape, what_ran.short_pools(matrix)))
    lines += map(escape, matrix.settings_by_machine)
    if len({row.record["source"] for row in matrix.rows}) > 1:
        lines.append("These points did not all run the same revision of the notebook.")
    lines = lines[:MAX_LISTED] + _noted_limits(matrix)[:MAX_LISTED]
    if lines:
        yield "\n".join("- " + line.replace("\n", "\n  ") for line in lines)


def _noted_limits(matrix: Matrix) -> list[str]:
    """Each limit as the best row to have it words it. Other rows only give it other figures."""
    by_origin: dict[str, list[str]] = {}
    for row in matrix.by_merit:
        from_better_rows = set(by_origin)
        for note in row.record["notes"]:
            origin = note.get("origin", note["markdown"])
            if note["section"] == "limits" and origin not in from_better_rows:
                by_origin.setdefault(origin, []).extend(_paragraphs(note["markdown"]))
    return list(dict.fromkeys(text for paragraphs in by_origin.values() for text in paragraphs))


def _paragraphs(markdown: str) -> list[str]:
    return [markdown] if "```" in markdown else markdown.split("\n\n")


def _rerun(matrix: Matrix, has_script: bool) -> Iterator[Content]:
    if has_script:
        needs = " ".join([*script.holds(matrix), *script.needs(matrix)])
        yield f"The script builds each side, and needs no workbook. {escape(needs)}".strip()
        name = shlex.quote(script.file_name(matrix.name))
        yield fenced(f"pip install uv\nuv run {name}", "sh")
        yield from script_figures.blocks(matrix)
    else:
        yield from map(sentence, script.why_withheld(matrix))
    yield "For the whole investigation, get workbook's source, run `pip install .` in it, and then:"
    if commands := [row.record["rerun"] for row in matrix.rows if "rerun" in row.record]:
        yield fenced("\n".join(dict.fromkeys(commands)), "sh")
    elif matrix.rows:
        yield fenced(_papermill_command(matrix), "sh")
    yield from _notes(matrix, "rerun")


def _papermill_command(matrix: Matrix) -> str:
    record = matrix.rows[0].record
    words = ["papermill", f"{matrix.name}.ipynb", "out.ipynb"]
    for name, value in record["parameters"].items():
        if value != record["defaults"].get(name):
            option = "-r" if isinstance(value, str) else "-p"  # -p would read "1.10" as a number
            words += [option, name, str(value)]
    return shlex.join(words)
