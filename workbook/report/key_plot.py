"""The headline's figure at every point of the matrix."""

from workbook.evidence import figures
from workbook.evidence.markup import VERDICTS
from workbook.report.matrix import Matrix, Picture

MAX_LABELLED = 30
MARKERS = {"reproduced": "o", "not_reproduced": "o", "inconclusive": "D"}


def key_plot(matrix: Matrix) -> Picture | None:
    id = matrix.headline or ""
    rows = [row for row in matrix.rows if row.ran(id)]
    rows = [row for row in rows if isinstance(row.claims[id]["evidence"].get("value"), int | float)]
    if len(rows) < 2:
        return None
    first = rows[0].claims[id]
    unit, labelled = first["evidence"]["unit"], len(rows) <= MAX_LABELLED
    varying = [axis for axis in matrix.axes if len({row.at[axis] for row in rows}) > 1]
    name = "Ratio (×)" if unit == "×" else f"Measured ({unit or 'no unit'})"
    name += ", with its interval" if first["evidence"].get("interval") else ""
    labels = (
        figures.plain(name),
        figures.plain(", ".join(varying)) if labelled else "Point, in the grid's order",
    )
    size = (8, 1.6 + 0.26 * len(rows) if labelled else 5)
    canvas, axes = figures.figure(first["statement"], *labels, size=size)
    for verdict, marker in MARKERS.items():
        _, word, colour = VERDICTS[verdict]
        found = {
            y: row.claims[id]["evidence"]
            for y, row in enumerate(rows, 1)
            if row.verdict(id) == verdict
        }
        spans = {y: one["interval"] for y, one in found.items() if one.get("interval")}
        if spans:
            axes.hlines(list(spans), *zip(*spans.values(), strict=True), color=colour)
        if found:
            face = colour if verdict == "reproduced" else "white"
            values = [one["value"] for one in found.values()]
            axes.plot(
                values,
                list(found),
                marker,
                color=colour,
                mfc=face,
                label=word,
                ms=7 if labelled else 4,
            )
    guides = [
        ("threshold", first["evidence"].get("threshold"), "--"),
        ("reported", first["reported_value"], ":"),
    ]
    for label, value, style in guides:
        if value is not None:
            axes.axvline(
                value,
                color="black" if label == "reported" else figures.GUIDE,
                ls=style,
                label=label,
            )
    if labelled:
        names = [figures.plain(", ".join(row.at[axis] for axis in varying))[:50] for row in rows]
        axes.set_yticks(range(1, len(rows) + 1), names)
    axes.set_ylim(len(rows) + 0.6, 0.4)
    if unit == "×":
        figures.ratio_axis(axes, "x")
    canvas.legend(loc="outside lower center", ncols=5, frameon=False, fontsize=9)
    return Picture(figures.png(canvas), f"{first['statement']}, across the matrix")
