"""A plot of what the report's main claim measured, at every point of the matrix."""

from typing import TYPE_CHECKING

from workbook.measure.result import RATIO
from workbook.notebook import figures
from workbook.notebook.markup import look
from workbook.records.model import ClaimEntry
from workbook.report.matrix import Matrix, Measured, Picture, Row, quantity
from workbook.text import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LINES, MAX_LINE_NAME = 30, 50
SPREAD = 0.6  # of the distance between two lines
MARKERS = {"reproduced": "o", "not_reproduced": "o", "inconclusive": "D"}


def headline_plot(matrix: Matrix) -> Picture | None:
    id = matrix.headline
    if not id:
        return None
    quantities = {}
    for row in matrix.tested(id):
        if measured := quantity(row.claims[id]):
            quantities[row] = measured
    rows = list(quantities)
    if len(rows) < 2:
        return None

    # It is one claim of one notebook, so the first point's unit and guides serve for all.
    claim, first = rows[0].claims[id], quantities[rows[0]]
    parameters, lines = _lines(matrix, rows)
    y_label = ", ".join(parameters) or "Point, in the matrix's order"
    height = 1.7 + 0.3 * len(lines) if parameters else 5
    canvas, axes = figures.figure(
        claim["statement"], figures.plain(_x_label(first)), figures.plain(y_label), size=(8, height)
    )
    heights = _heights(lines)
    marker_size = 7 if len(rows) <= MAX_LINES else 4
    for verdict in MARKERS:
        if marks := {heights[row]: quantities[row] for row in rows if row.verdict(id) == verdict}:
            _mark(axes, verdict, claim["role"], marks, marker_size)
    _draw_guides(axes, claim)
    if parameters:
        names = [figures.plain(shortened(name, MAX_LINE_NAME)) for name in lines]
        axes.set_yticks(range(1, len(lines) + 1), names)
    axes.set_ylim(len(lines) + 0.6, 0.4)  # the first line at the top
    if first.unit == RATIO:
        figures.ratio_axis(axes, "x")
    canvas.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    title = f"{claim['statement']}, across the matrix"
    return Picture(figures.png(canvas), title, figures.narrow_png(canvas))


def _x_label(measured: Measured) -> str:
    label = "Ratio (×)" if measured.unit == RATIO else f"Measured ({measured.unit or 'no unit'})"
    return f"{label}, with its interval" if measured.interval else label


def _heights(lines: dict[str, list[Row]]) -> dict[Row, float]:
    """Points that share a line are spread a little, so that equal values do not hide each other."""
    heights = {}
    for y, rows in enumerate(lines.values(), 1):
        for i, row in enumerate(rows):
            heights[row] = y + SPREAD * ((i + 0.5) / len(rows) - 0.5)
    return heights


def _draw_guides(axes: "Axes", claim: ClaimEntry) -> None:
    threshold = claim["evidence"].get("threshold") if claim["evidence"] else None
    if threshold is not None:
        axes.axvline(threshold, color=figures.GUIDE, linestyle="--", label="threshold")
    if isinstance(claim["reported_value"], int | float):
        axes.axvline(claim["reported_value"], color="black", linestyle=":", label="reported")


def _lines(matrix: Matrix, rows: list[Row]) -> tuple[list[str], dict[str, list[Row]]]:
    """The rows grouped by as many of the varying parameters as can be labelled, and those."""
    named = matrix.varying_axes(rows)
    while named:
        lines: dict[str, list[Row]] = {}
        for row in rows:
            values = ", ".join(row.at[axis] for axis in named)
            tags = "".join(f" ({tag})" for tag in row.tags)
            lines.setdefault(values + tags, []).append(row)
        if len(lines) <= MAX_LINES:
            return named, lines
        named.pop()
    return [], {str(i): [row] for i, row in enumerate(rows)}


def _mark(axes: "Axes", verdict: str, role: str, marks: dict[float, Measured], size: int) -> None:
    """Draw the points that have one verdict. `marks` holds each by its height."""
    style = look(verdict, role)  # a symptom that is reproduced is bad news, and a remedy good news
    word, colour = style.word, style.colour
    if spans := {y: measured.interval for y, measured in marks.items() if measured.interval}:
        lows, highs = zip(*spans.values(), strict=True)
        axes.hlines(list(spans), lows, highs, color=colour)
    face = colour if verdict == "reproduced" else "white"
    values = [measured.value for measured in marks.values()]
    axes.plot(values, list(marks), MARKERS[verdict], color=colour, mfc=face, ms=size, label=word)
