"""The grid of verdicts, laid out once for the page and the comment."""

from dataclasses import dataclass
from typing import get_args

from workbook.notebook.markup import Look, look
from workbook.records.model import Role
from workbook.report.matrix import Matrix
from workbook.report.rows import Row, measured

MAX_POINT_COLUMNS = 8
MAX_WORDED_COLUMNS = 4


@dataclass(frozen=True)
class Cell:
    verdict: str | None  # None where the point made no such claim
    figure: str = ""
    role: str = "symptom"

    @property
    def look(self) -> Look:
        return look(self.verdict or "skipped", self.role)


REPEAT = Cell(None, "same")


@dataclass(frozen=True)
class Verdicts:
    corner: list[list[str]]  # each heading is a list of lines
    columns: list[list[str]]
    rows: list[tuple[list[str], list[Cell]]]
    legend: dict[str, str]  # where claims are the columns: what their short names stand for

    @property
    def looks(self) -> list[Look]:
        all_cells = (cell for _, cells in self.rows for cell in cells)
        return list(dict.fromkeys(cell.look for cell in all_cells if cell.verdict))

    @property
    def has_repeats(self) -> bool:
        return any(REPEAT in cells for _, cells in self.rows)

    @property
    def worded(self) -> bool:
        """Whether there is room for each verdict's word beside its sign."""
        return len(self.columns) <= MAX_WORDED_COLUMNS


def verdicts(matrix: Matrix) -> Verdicts | None:
    """Claims run down the side while the points fit across, since their statements are long."""
    if len(matrix.rows) < 2 and len(matrix.claims) < 2:
        return None
    ids = sorted(matrix.claims, key=lambda id: get_args(Role).index(matrix.claims[id]["role"]))
    tried = [row for row in matrix.rows if row.status != "skipped" or any(map(row.ran, ids))]
    if ids and len(tried) <= MAX_POINT_COLUMNS:
        return _row_for_each_claim(matrix, ids, tried)
    return _row_for_each_point(matrix, ids)


def _row_for_each_claim(matrix: Matrix, ids: list[str], tried: list[Row]) -> Verdicts:
    groups = [[row] for row in tried]
    if skipped := [row for row in matrix.rows if row not in tried]:
        groups.append(skipped)  # these share one column
    with_interval = len(groups) <= MAX_WORDED_COLUMNS
    rows = []
    for id in ids:
        counted = set(matrix.tested(id))
        cells = [_cell(group[0], id, counted, with_interval) for group in groups]
        rows.append(([matrix.claims[id]["statement"]], cells))
    columns = [
        [*(_values(group, axis) for axis in matrix.axes), *_tags(group[0])] for group in groups
    ]
    return Verdicts([matrix.axes], columns, rows, legend={})


def _row_for_each_point(matrix: Matrix, ids: list[str]) -> Verdicts:
    corner = [[axis] for axis in matrix.axes]
    if not ids:
        rows = [(_heads(row), [_status_cell(row, if_ok="ran")]) for row in matrix.rows]
        return Verdicts(corner, [["outcome"]], rows, {"outcome": "Whether the notebook ran"})
    counted = {id: set(matrix.tested(id)) for id in ids}
    with_interval = len(ids) <= MAX_WORDED_COLUMNS
    rows = [
        (_heads(row), [_cell(row, id, counted[id], with_interval) for id in ids])
        for row in matrix.rows
    ]
    legend = {id.replace("_", " "): matrix.claims[id]["statement"] for id in ids}
    return Verdicts(corner, [[id.replace("_", " ")] for id in ids], rows, legend)


def _tags(row: Row) -> list[str]:
    return [f"({tag})" for tag in row.tags if row.status != "skipped"]


def _heads(row: Row) -> list[str]:
    if not row.at:
        return []
    first, *others = row.at.values()
    return [" ".join([first, *_tags(row)]), *others]


def _values(rows: list[Row], axis: str) -> str:
    values = list(dict.fromkeys(row.at[axis] for row in rows))
    return " and ".join(values) if len(values) <= 2 else f"{len(values)} values"


def _cell(row: Row, id: str, counted: set[Row], with_interval: bool) -> Cell:
    if row.ran(id) and row not in counted:  # it only repeats another point's experiment
        return REPEAT
    if claim := row.claims.get(id):
        stale = " (stale)" if "stale" in claim else ""
        return Cell(claim["verdict"], measured(claim, with_interval) + stale, claim["role"])
    return _status_cell(row, if_ok="")


def _status_cell(row: Row, if_ok: str) -> Cell:
    return Cell(None, if_ok) if row.status == "ok" else Cell(row.status)
