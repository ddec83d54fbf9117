"""One claim's figure, run by run."""

from collections import Counter
from collections.abc import Iterator

from workbook.measure.result import RATIO
from workbook.notebook import figures
from workbook.notebook.markup import look
from workbook.records.model import ClaimEntry
from workbook.report.matrix import Picture, quantity

MARKERS = {"reproduced": "s", "not_reproduced": "o"}
LINES = {"the run failed": (look("error").colour, "--"), "new baseline": ("black", ":")}


def of(
    name: str, claims: dict[int, ClaimEntry], runs: int, marks: dict[str, list[int]]
) -> Iterator[Picture]:
    """Nothing, unless two runs have a figure. `marks` has the runs for each kind of line."""
    by_run = {run: figure for run, claim in claims.items() if (figure := quantity(claim))}
    units = Counter(figure.unit for figure in by_run.values())
    if max(units.values(), default=0) < 2:
        return
    unit = RATIO if units[RATIO] > 1 else max(units, key=units.__getitem__)  # an axis has one
    by_run = {run: figure for run, figure in by_run.items() if figure.unit == unit}

    title = f"{name}, run by run"
    label = "Ratio (×)" if unit == RATIO else figures.plain(unit or "Measured")
    canvas, axes = figures.figure(title, "Run", f"{label}, with its interval", size=(7.5, 3))
    values = [figure.value for figure in by_run.values()]
    axes.plot(list(by_run), values, color=figures.GUIDE, lw=0.8)
    for run, claim in claims.items():
        style = look(claim["verdict"], claim["role"])
        if figure := by_run.get(run):
            marker = MARKERS.get(claim["verdict"], "D")
            axes.plot(run, figure.value, marker, color=style.colour, label=style.word)
            if figure.interval:
                axes.vlines(run, *figure.interval, color=style.colour)
        else:
            words = f"{style.word}, by another measure"
            axes.axvline(run, color=style.colour, lw=5, alpha=0.4, label=words)
    for words, marked in marks.items():
        colour, line = LINES[words]
        for run in marked:
            axes.axvline(run, color=colour, linestyle=line, label=words)
    handles, labels = axes.get_legend_handles_labels()
    legend = dict(zip(labels, handles, strict=True))  # each label once
    canvas.legend(legend.values(), legend, loc="outside lower center", ncols=3, frameon=False)
    axes.set_xlim(0.5, runs + 0.5)
    figures.whole_ticks(axes.xaxis)
    yield Picture(figures.png(canvas), title, figures.narrow_png(canvas))
