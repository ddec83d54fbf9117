"""What the standalone script's own cases gave, so that a reader can tell if their run agrees."""

from collections.abc import Iterator, Sequence

from workbook.notebook.markup import escape, fenced, sentence, table
from workbook.records.model import CallEntry, Evidence, SideEntry
from workbook.report.gather import is_comparison, measurements
from workbook.report.matrix import Matrix
from workbook.report.rows import Row

# The kinds of result that tell of what a script prints, by the script's measure.
RESULTS = {
    "error": ("errors",),
    "value": ("values",),
    "memory": ("memory", "footprint"),
    "time": ("timing", "cold_times"),
    "warning": ("warnings",),
}
OF_EVERY_MEASURE = ("comparison", "explanation")
MAX_VALUES = 5


def source_row(matrix: Matrix) -> Row | None:
    """The best row to have a reproduction. Of a notebook's, one that measured it comes first."""
    rows = [row for row in matrix.by_merit if row.record["reproduction"]]
    for row in rows:
        if is_comparison(row.record) or _measurement(matrix, row):
            return row
    return rows[0] if rows else None


def _measurement(matrix: Matrix, row: Row) -> Evidence | None:
    reproduction = row.record["reproduction"]
    assert reproduction
    if is_comparison(row.record):  # which measures nothing but its reproduction
        claim = row.claims.get(matrix.headline or "")
        return claim["evidence"] if claim else None
    kinds = (*RESULTS.get(reproduction["measure"], ()), *OF_EVERY_MEASURE)
    cases = _cases(reproduction["sides"])
    for _, found in measurements(row.record):
        if found.get("measure") in kinds and _cases(found.get("sides", [])) == cases:
            return found
    return None


def _cases(sides: Sequence[SideEntry | CallEntry]) -> set[tuple[object, ...]]:
    keys = ("label", "subject", "function", "digest")
    return {tuple(map(side.get, keys)) for side in sides}


def blocks(matrix: Matrix) -> Iterator[str]:
    """One sentence, and then the figures as the script prints them."""
    row = source_row(matrix)
    found = _measurement(matrix, row) if row else None
    if not (row and found):
        return
    where = f"on {escape(row.label)}" if len(matrix.rows) > 1 else "here"
    stale = f" Stale: {escape(found['stale'])}." if "stale" in found else ""
    yield f"For comparison, its code was measured {where}. {sentence(found['sentence'])}{stale}"
    sides = found.get("sides", [])
    seconds = {side["label"]: typical for side in sides if (typical := side.get("typical"))}
    if found["measure"] == "timing" and seconds and not found.get("figure"):
        yield "The script prints such times as these. On another machine, compare their ratio."
        lines = [f"{label}: {time * 1e3:.3g} ms a call" for label, time in seconds.items()]
        yield fenced("\n".join(lines), "text")
    elif found["measure"] == "values" and len(found.get("where", ())) > 1:
        yield table(["Place", *(side["label"] for side in sides)], found["where"][:MAX_VALUES])
