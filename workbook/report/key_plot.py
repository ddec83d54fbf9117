"""The headline's figure at every point of the matrix."""

from typing import TYPE_CHECKING

from workbook.measure.result import RATIO
from workbook.notebook import figures
from workbook.notebook.markup import look
from workbook.report.matrix import Matrix, Picture, Quantity, Row, quantity
from workbook.text import shortened

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_LINES = 30
MARKERS = {"reproduced": "o", "not_reproduced": "o", "inconclusive": "D"}


def key_plot(matrix: Matrix) -> Picture | None:
    id = matrix.headline or ""
    found = {
        row: one for row in (matrix.tested(id) if id else []) if (one := quantity(row.claims[id]))
    }
    if len(rows := list(found)) < 2:
        return None
    first, (_, unit, interval) = rows[0].claims[id], found[rows[0]]
    label = "Ratio (×)" if unit == RATIO else f"Measured ({unit or 'no unit'})"
    label += ", with its interval" if interval else ""
    named, lines = _lines(matrix, rows)
    side = ", ".join(named) or "Point, in the matrix's order"
    size = (8, 1.7 + 0.3 * len(lines) if named else 5)
    canvas, axes = figures.figure(
        first["statement"], figures.plain(label), figures.plain(side), size=size
    )

    # Points that share a line are spread a little, so that equal values do not hide each other.
    heights = {
        row: y + 0.6 * ((i + 0.5) / len(line) - 0.5)
        for y, line in enumerate(lines.values(), 1)
        for i, row in enumerate(line)
    }
    for verdict in MARKERS:
        if marks := {heights[row]: found[row] for row in rows if row.verdict(id) == verdict}:
            _mark(axes, verdict, first["role"], marks, 7 if len(rows) <= MAX_LINES else 4)
    if first["evidence"] and (threshold := first["evidence"].get("threshold")) is not None:
        axes.axvline(threshold, color=figures.GUIDE, linestyle="--", label="threshold")
    if isinstance(first["reported_value"], int | float):
        axes.axvline(first["reported_value"], color="black", linestyle=":", label="reported")
    if named:
        axes.set_yticks(
            range(1, len(lines) + 1), [figures.plain(shortened(name, 50)) for name in lines]
        )
    axes.set_ylim(len(lines) + 0.6, 0.4)
    if unit == RATIO:
        figures.ratio_axis(axes, "x")
    canvas.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return Picture(
        figures.png(canvas), f"{first['statement']}, across the matrix", figures.narrow_png(canvas)
    )


def _lines(matrix: Matrix, rows: list[Row]) -> tuple[list[str], dict[str, list[Row]]]:
    """The rows grouped by as many of the varying axes as can be labelled, and those axes."""
    named = [axis for axis in matrix.axes if len({row.at[axis] for row in rows}) > 1]
    while named:
        lines: dict[str, list[Row]] = {}
        for row in rows:
            lines.setdefault(
                " ".join(
                    [", ".join(row.at[axis] for axis in named), *(f"({tag})" for tag in row.tags)]
                ),
                [],
            ).append(row)
        if len(lines) <= MAX_LINES:
            return named, lines
        named.pop()
    return [], {str(i): [row] for i, row in enumerate(rows)}


def _mark(axes: "Axes", verdict: str, role: str, found: dict[float, Quantity], size: int) -> None:
    word, colour = look(verdict, role).word, look(verdict, role).colour
    if spans := {y: one.interval for y, one in found.items() if one.interval}:
        lows, highs = zip(*spans.values(), strict=True)
        axes.hlines(list(spans), lows, highs, color=colour)
    face = colour if verdict == "reproduced" else "white"
    values = [one.value for one in found.values()]
    axes.plot(values, list(found), MARKERS[verdict], color=colour, mfc=face, ms=size, label=word)
