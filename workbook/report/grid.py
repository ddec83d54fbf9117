"""The grid of verdicts, laid out once for the page and the comment."""

from dataclasses import dataclass
from typing import get_args

from workbook.evidence.claims import Role
from workbook.report.matrix import Matrix, Row, measured

MAX_POINT_COLUMNS = 7
MAX_WORDED_COLUMNS = 5


@dataclass(frozen=True)
class Cell:
    verdict: str | None  # None where the point made no such claim
    figure: str = ""


@dataclass(frozen=True)
class Verdicts:
    corner: list[str]
    columns: list[str]
    rows: list[tuple[list[str], list[Cell]]]
    by_claim: bool  # a row for each claim, and not for each point
    legend: dict[str, str]  # what the columns' short names stand for

    @property
    def worded(self) -> bool:
        """Whether there is room for each verdict's word beside its sign."""
        return self.by_claim or len(self.columns) <= MAX_WORDED_COLUMNS


def verdicts(matrix: Matrix) -> Verdicts | None:
    """Claims run down the side while the points fit across, since their statements are long."""
    if len(matrix.rows) < 2 and len(matrix.claims) < 2:
        return None
    ids = sorted(matrix.claims, key=lambda id: get_args(Role).index(matrix.claims[id]["role"]))
    statements = {id: matrix.claims[id]["statement"] for id in ids}
    tried = [row for row in matrix.rows if row.status != "skipped" or any(map(row.ran, ids))]
    if ids and len(tried) <= MAX_POINT_COLUMNS:
        columns = {row: row.label for row in tried}
        if skipped := [row for row in matrix.rows if row not in columns]:
            columns[skipped[0]] = matrix.describe(skipped, matrix.rows).removeprefix("on ")
        rows = [([statements[id]], [_cell(row, id) for row in columns]) for id in ids]
        return Verdicts(["Claim"], list(columns.values()), rows, True, {})
    rows = [(list(row.at.values()), [_cell(row, id) for id in ids or [""]]) for row in matrix.rows]
    return Verdicts(matrix.axes, ids or ["outcome"], rows, False, statements)


def _cell(row: Row, id: str) -> Cell:
    if claim := row.claims.get(id):
        return Cell(claim["verdict"], measured(claim))
    return Cell(None, "" if id else "ran") if row.status == "ok" else Cell(row.status)
