"""The plots of a history: every benchmark's state in each run, and one series' figure."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from workbook.measure.result import RATIO
from workbook.notebook import figures
from workbook.notebook.markup import Look, look
from workbook.report.history import FINE, History, Run, Series
from workbook.report.plots import axis_label
from workbook.report.rows import Picture, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_ROWS, MAX_RUNS, MAX_DATES = 12, 30, 4
ROW_HEIGHT, LEGEND_HEIGHT = 0.38, 0.2  # inches
# By a state's sign, so that none relies on colour alone.
MARKERS = {"○": "o", "●": "s", "■": "s", "▲": "^", "▼": "v", "✕": "X", "–": "_", "?": "$?$"}


def states(history: History) -> Picture | None:
    """A row for each benchmark, with those that are not fine now first, and removed ones last."""
    runs = history.runs[-MAX_RUNS:]
    rows = [series for series in history.series if series.latest in runs]
    rows.sort(key=lambda one: (-one.latest.number, one.states[one.latest].look == FINE))
    if not rows:
        return None
    title = "Each benchmark, run by run"
    if len(rows) > MAX_ROWS:
        title, rows = f"{MAX_ROWS} of {len(rows)} benchmarks, run by run", rows[:MAX_ROWS]
    looks = {state.look for series in rows for state in series.states.values()}
    size = (figures.WIDTH, 1.4 + ROW_HEIGHT * len(rows) + LEGEND_HEIGHT * len(looks))
    canvas, axes = figures.figure(title, "", "", size=size)
    backing = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    for y, series in enumerate(rows):
        name = figures.plain(series.name)
        axes.text(runs[0].number - 0.4, y - 0.27, name, fontsize=9, bbox=backing, clip_on=True)
        for run in runs:
            if run in series.states:
                _mark(axes, series.states[run].look, run.number, y)
    axes.set_ylim(len(rows) - 0.6, -0.8)
    axes.set_yticks([])
    axes.spines["left"].set_visible(False)
    axes.grid(False)
    _runs_along(axes, runs, history)
    figures.legend_below(canvas)
    return Picture(figures.png(canvas), title)


def figure_of(series: Series, history: History) -> Picture | None:
    """None unless two runs have a figure. A count of the values that differ is none."""
    by_run = {}
    for run, state in series.states.items():
        is_of_values = (state.claim["evidence"] or {}).get("unit") == "values differ"
        if (found := quantity(state.claim)) and not (history.is_of_compare and is_of_values):
            by_run[run] = found
    units = Counter(found.unit for found in by_run.values())
    if max(units.values(), default=0) < 2:
        return None
    unit = RATIO if units[RATIO] > 1 else max(units, key=units.__getitem__)  # an axis has one
    by_run = {run: found for run, found in by_run.items() if found.unit == unit}

    title = f"{series.name}, run by run"
    canvas, axes = figures.figure(title, "", axis_label(unit))
    values = [found.value for found in by_run.values()]
    axes.plot([run.number for run in by_run], values, color=figures.GUIDE, lw=0.8)
    for run, state in series.states.items():
        if found := by_run.get(run):
            _mark(axes, state.look, run.number, found.value)
            if found.interval:
                axes.vlines(run.number, *found.interval, color=state.look.colour)
        else:
            axes.axvline(
                run.number, color=state.look.colour, lw=5, alpha=0.4, label=state.look.word
            )
    _runs_along(axes, history.runs, history)
    figures.legend_below(canvas)
    return Picture(figures.png(canvas), title)


def _runs_along(axes: "Axes", runs: Sequence[Run], history: History) -> None:
    """Their dates, and what happened that is no benchmark's or claim's."""
    new_baselines = history.new_baselines
    for run in runs:
        if run.has_failed:
            axes.axvline(run.number, color=look("error").colour, ls="--", label="the run failed")
        if run in new_baselines:
            axes.axvline(run.number - 0.5, color="black", ls=":", label="new baseline")
    dated = runs[:: -(len(runs) // MAX_DATES + 1)]  # back from the latest
    labels = [run.date[len("YYYY-") :].replace(" (", "\n(") for run in dated]
    axes.set_xticks([run.number for run in dated], labels)
    axes.set_xlabel("Date of the run (month and day)")
    axes.set_xlim(runs[0].number - 0.6, runs[-1].number + 0.6)


def _mark(axes: "Axes", state: Look, x: float, y: float) -> None:
    face = "white" if state.sign == FINE.sign else state.colour
    marker = MARKERS.get(state.sign, "D")
    axes.plot(x, y, ls="", marker=marker, ms=5.5, color=state.colour, mfc=face, label=state.word)
