"""The plot that a report draws of a matrix: one claim's figure at every point."""

import textwrap
from typing import TYPE_CHECKING

from workbook.measure.result import RATIO
from workbook.notebook import figures
from workbook.notebook.markup import look
from workbook.records.model import ClaimEntry
from workbook.report.matrix import Matrix
from workbook.report.rows import Picture, Row, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_NAMED_POINTS = 30  # more are only numbered
NAME_WIDTH, NAME_LINES, LINE_HEIGHT = 20, 5, 0.18  # characters, lines and inches
MARKERS = {"reproduced": "s", "not_reproduced": "o"}


def across_matrix(matrix: Matrix) -> Picture | None:
    """What the main claim measured. None unless two points have a figure."""
    if not (id := matrix.headline):
        return None
    by_row = {row: found for row in matrix.tested(id) if (found := quantity(row.claims[id]))}
    if len(by_row) < 2:
        return None

    # It is one claim of one notebook, so the first point's unit and guides serve for all.
    rows = list(by_row)
    claim, unit = rows[0].claims[id], by_row[rows[0]].unit
    canvas, axes = figures.figure(
        claim["statement"], axis_label(unit), "Point, in the matrix's order"
    )
    for y, (row, found) in enumerate(by_row.items(), 1):
        colour = _mark(axes, row.claims[id], found.value, y)
        if found.interval:
            axes.hlines(y, *found.interval, color=colour)
    if (threshold := (claim["evidence"] or {}).get("threshold")) is not None:
        axes.axvline(threshold, color=figures.GUIDE, linestyle="--", label="threshold")
    if isinstance(claim["reported_value"], int | float):
        axes.axvline(claim["reported_value"], color="black", linestyle=":", label="reported")
    if len(rows) <= MAX_NAMED_POINTS:
        parameters = [axis for axis in matrix.varying_axes(rows) if axis in matrix.naming_axes]
        names = [_name(row, parameters) for row in rows]
        axes.set_yticks(range(1, len(rows) + 1), names)
        axes.set_ylabel(figures.plain(", ".join(parameters)))
        lines = max(name.count("\n") for name in names) + 1.5
        canvas.set_figheight(1.8 + LINE_HEIGHT * lines * len(rows))
    axes.set_ylim(len(rows) + 0.6, 0.4)  # the first point at the top
    if unit == RATIO:
        figures.ratio_axis(axes, "x")
    figures.legend_below(canvas)
    return Picture(figures.png(canvas), f"{claim['statement']}, across the matrix")


def axis_label(unit: str) -> str:
    return "Ratio (×)" if unit == RATIO else figures.plain(f"Measured ({unit or 'no unit'})")


def _name(row: Row, parameters: list[str]) -> str:
    words = ", ".join(row.at[axis] for axis in parameters)
    tags = "".join(f" ({tag})" for tag in row.tags)
    return textwrap.fill(figures.plain(words + tags), NAME_WIDTH, max_lines=NAME_LINES)


def _mark(axes: "Axes", claim: ClaimEntry, x: float, y: float) -> str:
    """Draw a claim's figure in the shape and colour of its verdict. Returns that colour."""
    style = look(claim["verdict"], claim["role"])
    axes.plot(x, y, MARKERS.get(claim["verdict"], "D"), color=style.colour, label=style.word)
    return style.colour
