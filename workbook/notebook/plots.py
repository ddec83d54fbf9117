"""The plot of each kind of result. numpy and matplotlib load only when one is drawn."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from workbook.measure.result import Bars, Result
from workbook.notebook import figures
from workbook.notebook.figures import BAD, GOOD, GUIDE, WIDTH, figure, plain, ratio_axis
from workbook.text import shortened, time_unit, uncapitalized

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from workbook.measure.memory.growth import Memory
    from workbook.measure.score.result import Score
    from workbook.measure.time.ratios import Timing, Trend
    from workbook.measure.time.samples import TimedSide
    from workbook.measure.time.series import Sweep, Variants
    from workbook.measure.values.arrays import Elements
    from workbook.measure.values.difference import Difference
    from workbook.measure.values.numerics import Accuracy
    from workbook.measure.values.sizes import Array

MAP_SIDE = 300  # cells
MIN_MAP_WIDTH = 32  # of a flat array that is folded into rows
NAME_ROOM = 54  # characters for a bar's name
MAX_ULP_BARS = 30  # beyond which a histogram of logarithms reads better


def plot(result: Result) -> Figure | None:
    if result.kind in PLOTS:
        return PLOTS[result.kind](result)
    if result.words.bars:
        return _bars(result.words.bars)
    drawing: Figure | None = result.drawing()
    return drawing


def _timing(timing: Timing) -> Figure:
    names = [timing.bad.label, timing.good.label]
    if any("," in name for name in names):  # or it is not clear where each begins
        names = [f"“{name}”" for name in names]
    title = " against ".join(names)
    canvas, (costs, ratios) = figure(title, "", "", size=(WIDTH, 4.2), columns=2)
    costs.get_gridspec().set_height_ratios([1, 1.6])
    _costs(costs, [timing.good, timing.bad], timing)
    pairs = range(1, len(timing.log_ratios) + 1)
    ratios.plot(pairs, list(map(math.exp, timing.log_ratios)), "o", color="black", markersize=3.5)
    ratios.axhline(timing.ratio, color=BAD)
    ratios.axhspan(*timing.interval, color=BAD, alpha=0.18, linewidth=0, label="99% interval")
    ratios.axhline(timing.threshold, color=GUIDE, linestyle="--", label="threshold")
    ratios.set(xlabel="Pair of fresh processes", ylabel="Time ratio (×)")
    figures.whole_ticks(ratios.xaxis)
    ratio_axis(ratios, "y")
    figures.legend_below(canvas)
    return canvas


def _variants(variants: Variants) -> Figure:
    first, sides = variants.first, list(variants.sides.values())
    title, size = f"Variants against {first.good.label}", (WIDTH, 1.8 + 0.8 * len(sides))
    canvas, (costs, ratios) = figure(title, "", "", size=size, columns=2)
    _costs(costs, sides, first)
    for row, timing in enumerate(variants.values(), 1):
        ratios.plot(timing.interval, [row, row], color=BAD)
        ratios.plot(timing.ratio, row, "s", color=BAD)
    ratios.axvline(1, color=GUIDE, linestyle="--")
    ratios.set(xlabel="Time ratio (×),\n99% interval", ylim=costs.get_ylim())
    ratios.set_yticks(costs.get_yticks(), [name.get_text() for name in costs.get_yticklabels()])
    ratio_axis(ratios, "x")
    return canvas


def _costs(axes: Axes, sides: list[TimedSide], timing: Timing) -> None:
    scale, unit = _unit(timing, max(side.typical() for side in sides))
    for row, side in enumerate(sides):
        axes.barh(row, side.typical() / scale, 0.6, color=BAD if row else GOOD, alpha=0.45)
        medians = [cost / scale for cost in side.costs()]
        axes.plot(medians, [row] * len(medians), "|", color="black")
    axes.set_yticks(range(len(sides)), [textwrap.fill(plain(side.label), 18) for side in sides])
    axes.set(xlabel=f"{unit},\na tick for each process", ylim=(len(sides) - 0.5, -0.5))
    axes.grid(False, axis="y")


def _unit(timing: Timing, typical: float) -> tuple[float, str]:
    if timing.unit:
        return 1, plain(timing.unit)
    scale, unit = time_unit(typical)
    return scale, f"Time a call ({unit})"


def _trend(trend: Trend) -> Figure:
    import numpy as np

    scale, unit = _unit(trend, trend.bad_time)
    title = "Time a call over one run: the median and quartiles of the processes"
    canvas, axes = figure(title, "Calls already made in the process", unit)
    for side, colour, style in ((trend.good, GOOD, "--"), (trend.bad, BAD, "-")):
        walls = np.array([blocks.wall for blocks in side.pairs]) / scale
        calls = np.arange(walls.shape[1]) * side.pairs[0].calls
        axes.plot(calls, np.median(walls, 0), style, color=colour, label=plain(side.label))
        axes.fill_between(calls, *np.percentile(walls, [25, 75], 0), color=colour, alpha=0.2, lw=0)
    axes.set_ylim(bottom=0)
    figures.legend_below(canvas)
    return canvas


def _sweep(sweep: Sweep) -> Figure:
    values, timings = list(sweep.timings), list(sweep.timings.values())
    first = timings[0]
    scale, unit = _unit(first, min(first.good_time, first.bad_time))
    title = f"{first.bad.label} against {first.good.label}, by {sweep.argument}"
    canvas, (costs, ratios) = figure(title, plain(sweep.argument), unit, columns=2)
    good = [timing.good_time / scale for timing in timings]
    bad = [timing.bad_time / scale for timing in timings]
    costs.plot(values, good, "o--", color=GOOD, label=plain(first.good.label))
    costs.plot(values, bad, "s-", color=BAD, label=plain(first.bad.label))
    ratios.plot(values, [one.ratio for one in timings], "s-", color=BAD)
    bounds = zip(*(one.interval for one in timings), strict=True)
    ratios.fill_between(values, *bounds, color=BAD, alpha=0.18, linewidth=0)
    ratios.axhline(1, color=GUIDE, linestyle="--")
    ratios.set_ylabel("Time ratio (×), 99% interval")
    if sweep.crossing_range:
        costs.axvspan(
            *sweep.crossing_range, color=GUIDE, alpha=0.15, lw=0, label="where they cross"
        )
    for axes in (costs, ratios):
        ratio_axis(axes, "y")
        if values[0] > 0:
            ratio_axis(axes, "x")
    figures.legend_below(canvas)
    return canvas


def _memory(memory: Memory) -> Figure:
    title = "Resident memory, a line for each process"
    canvas, axes = figure(title, "Calls after warm-up", "Growth (MiB)")
    for side, traces, colour, style in (
        (memory.sides.good, memory.traces.good, GOOD, "--"),
        (memory.sides.bad, memory.traces.bad, BAD, "-"),
    ):
        for trace in traces:
            last = len(trace.readings) - 1
            calls = [memory.calls * i / last for i in range(last + 1)]
            (line,) = axes.plot(calls, trace.readings, style, color=colour)
        line.set_label(plain(side.label))
    axes.axhline(memory.floor_mib, color=GUIDE, linestyle=":", label="floor")
    figures.legend_below(canvas)
    return canvas


def _score(score: Score) -> Figure | None:
    shift, name = score.shift, plain(shortened(score.name, NAME_ROOM // 2))
    if not shift:
        return None
    canvas, axes = figure(f"{name} at every seed", "Seed", name, size=(WIDTH, 3.5))
    seeds = [pair.seed or 0 for pair in score.pairs]
    styles = ((GOOD, "o", 7, "--"), (BAD, "s", 3.5, "-"))  # so that equal scores both show
    for index, (colour, marker, size, line) in enumerate(styles):
        scores, label = shift.scores[index], plain(score.sides[index].label)
        axes.plot(seeds, scores, marker, color=colour, markersize=size, label=label)
        if shift.is_measured:
            axes.axhline(shift.means[index], color=colour, linestyle=line, linewidth=1)
        if lost := [
            seed for seed, one in zip(seeds, scores, strict=True) if not math.isfinite(one)
        ]:
            at_the_foot = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            axes.plot(lost, [0] * len(lost), "x", color=colour, label="no number", **at_the_foot)
    if shift.is_measured:
        axes.plot([], [], color=GUIDE, linewidth=1, label="mean")
    figures.whole_ticks(axes.xaxis)
    figures.legend_below(canvas)
    return canvas


def _bars(bars: Bars) -> Figure:
    rows = range(len(bars.lengths))
    canvas, axes = figure(bars.title, bars.axis, "", size=(WIDTH, 1.3 + 0.55 * len(rows)))
    axes.barh(rows, list(bars.lengths.values()), 0.4, color=BAD)
    for row, name in enumerate(bars.lengths):  # above its bar, since a name can be long
        axes.annotate(
            plain(shortened(name, NAME_ROOM)),
            (0.01, row - 0.28),
            xycoords=("axes fraction", "data"),
            fontsize=9,
        )
    axes.set(yticks=[], ylim=(len(rows) - 0.6, -0.7))
    axes.grid(False, axis="y")
    return canvas


def _difference(difference: Difference) -> Figure | None:
    if not difference.worst or difference.worst.elements.differs.size < 2:
        return None
    path, elements = difference.worst
    what = f"{path} differs" if path else "the values differ"
    canvas, (where, sizes) = figure(f"Where {what}, and by how much", "", "", columns=2)
    _map(where, elements.differs)
    _histogram(sizes, elements)
    return canvas


def _histogram(axes: Axes, elements: Elements) -> None:
    import numpy as np

    sample = elements.sample()
    in_ulps = elements.summary.rounding and elements.summary.max_ulp
    errors = sample.ulps.astype(float) if in_ulps else sample.error
    name = "Difference (ULP)" if in_ulps else "Absolute difference"
    is_complete = errors.size == np.count_nonzero(elements.differs)
    axes.set(xlabel=name, ylabel="Values" if is_complete else "Values sampled")
    figures.whole_ticks(axes.yaxis)
    errors = errors[np.isfinite(errors)]
    if not errors.size:
        axes.set_axis_off()
        axes.text(0.5, 0.5, "These differences have no size:\nNaN, infinity or text.", ha="center")
    elif in_ulps and errors.max() <= MAX_ULP_BARS:
        axes.bar(*np.unique(errors, return_counts=True), color=BAD)
        axes.set_xlim(-0.6, errors.max() + 1)
        figures.whole_ticks(axes.xaxis)
    else:
        powers = np.log10(errors[errors > 0]) if errors.any() else np.zeros(1)
        axes.hist(powers, 25, range=(powers.min() - 0.3, powers.max() + 0.3), color=BAD)
        axes.set_xlabel(f"log₁₀ of the {uncapitalized(name)}")


def _map(axes: Axes, differs: Array) -> None:
    import numpy as np
    from matplotlib.colors import ListedColormap

    is_flat, width = differs.ndim == 1, differs.shape[-1]
    if is_flat:  # folded into about a square
        width = min(differs.size, max(MIN_MAP_WIDTH, math.isqrt(differs.size)))
    grid = np.pad(differs.ravel(), (0, -differs.size % width)).reshape(-1, width)
    height = len(grid)
    for axis in (0, 1):  # pool, so that one differing value among millions still shows
        starts = np.arange(0, grid.shape[axis], math.ceil(grid.shape[axis] / MAP_SIDE))
        grid = np.logical_or.reduceat(grid, starts, axis)
    extent = (-0.5, width - 0.5, height - 0.5, -0.5)
    colours = ListedColormap(["#eeeeee", BAD])
    axes.imshow(
        grid, colours, vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
    )
    axes.grid(False)
    figures.whole_ticks(axes.xaxis, axes.yaxis)
    if not is_flat:
        axes.set(xlabel="Column (coloured: differs)", ylabel="Row")
    elif height > 1:
        axes.set(xlabel=f"Index mod {width} (coloured: differs)", ylabel=f"Index ÷ {width}")
    else:
        axes.set(xlabel="Index (coloured: differs)", yticks=[])


def _accuracy(accuracy: Accuracy) -> Figure | None:
    shares = 100 * accuracy.shares[accuracy.shares < math.inf]
    if shares.size < 2 or not shares.any():
        return None
    title = "Error against the reference"
    canvas, axes = figure(title, "Error (% of its bound)", "Values", size=(WIDTH, 2.5))
    axes.hist(shares, 40, range=(0, shares.max()), color=GOOD)
    if shares.max() > 50:
        axes.axvline(100, color=BAD, linestyle="--", label="bound")
        figures.legend_below(canvas)
    return canvas


PLOTS: dict[str, Callable[[Any], Figure | None]] = {
    "accuracy": _accuracy,
    "comparison": lambda comparison: plot(comparison.results[comparison.lead]),
    "difference": _difference,
    "explanation": lambda found: found.drawing() or plot(found.comparison),
    "memory": _memory,
    "score": _score,
    "sweep": _sweep,
    "timing": _timing,
    "trend": _trend,
    "values": lambda values: _difference(values.difference),
    "variants": _variants,
}
