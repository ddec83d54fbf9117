"""The plot of a bisection: each candidate that was tried, against the good end."""

from __future__ import annotations

import math
from collections.abc import Mapping
from statistics import fmean
from typing import TYPE_CHECKING, Any

from workbook.measure.comparison.measures import MEASURES
from workbook.measure.result import RATIO
from workbook.measure.score.result import Score
from workbook.notebook import figures
from workbook.notebook.figures import BAD, GOOD, GUIDE
from workbook.triage.oracle import Lead, Trial

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MARKS = {"good": ("o", GOOD), "bad": ("s", BAD), "unclear": ("D", "black"), "skipped": ("x", GUIDE)}
MAX_LEVEL_TICKS, MAX_LEVEL_CHARACTERS = 6, 32  # past which the names are slanted


def of_steps(
    package: str, noun: str, good_end: str, steps: Mapping[str, Trial], lead: Lead
) -> Figure:
    """Only those that were tried get a place, or the last neighbours' names would collide."""
    names = [good_end, *steps]
    if isinstance(lead.finding, Score):
        return _of_scores(package, noun, names, [*steps.values()], lead.finding)
    title = f"{package}: each {noun} tried, against {names[0]}"
    axis_label = MEASURES[lead.measure].axis_label
    canvas, axes = figures.figure(title, noun.title(), axis_label)

    is_searched = lead.finding.verdict == "reproduced"
    is_ratio = lead.finding.record().get("unit") == RATIO
    no_effect = 1 if is_ratio else 0
    # A changed shape or type has no size, so there only the judgement can be drawn.
    has_sizes = all(
        step.result and step.result.record().get("value") for step in steps.values() if step.is_bad
    )
    axes.plot(0, no_effect, "o", color=GOOD, label="good")
    for index, step in enumerate(steps.values(), 1):
        measured: Any = step.result.record() if step.result and has_sizes else {}
        height = measured.get("value", no_effect + 1 if step.is_bad else no_effect)
        if "interval" in measured:
            axes.vlines(index, *measured["interval"], color=GUIDE)
        marker, colour = MARKS[step.judged]
        label = step.judged if is_searched or step.judged == "good" else "the other end"
        axes.plot(index, height, marker, color=colour, label=label)

    if is_ratio and is_searched:
        axes.axhline(lead.screening.threshold or 1, color=GUIDE, linestyle="--", label="midpoint")
    if not has_sizes:
        axes.set_yticks([no_effect, no_effect + 1], ["as before", "worse"])
        axes.set(ylabel="", ylim=(no_effect - 0.3, no_effect + 1.3))
    elif is_ratio:
        figures.ratio_axis(axes, "y")
    else:
        figures.whole_ticks(axes.yaxis)
    _name_candidates(axes, names)
    figures.legend_below(canvas)
    return canvas


def _of_scores(
    package: str, noun: str, names: list[str], steps: list[Trial], ends: Score
) -> Figure:
    title = f"{package}: {ends.name} at each {noun} tried, a dot for each seed"
    canvas, axes = figures.figure(title, noun.title(), figures.plain(ends.name))
    rows = [("good", ends.shift.scores.good if ends.shift else [])]
    for step in steps:
        shift = step.result.shift if isinstance(step.result, Score) else None
        rows.append((step.judged, shift.scores.bad if shift else []))
    for index, (judged, scores) in enumerate(rows):
        marker, colour = MARKS[judged]
        finite = list(filter(math.isfinite, scores))
        axes.plot([index - 0.12] * len(finite), finite, ".", color=colour, alpha=0.4)
        if finite:
            axes.plot(index + 0.06, fmean(finite), marker, color=colour, label=f"mean: {judged}")
        if not scores or finite != scores:
            note = f"{len(scores) - len(finite)} NaN" if scores else judged
            foot = {"transform": axes.get_xaxis_transform(), "ha": "center", "fontsize": 9}
            axes.text(index, 0.02, note, color=colour, **foot)
    axes.set_xlim(-0.5, len(rows) - 0.5)
    _name_candidates(axes, names)
    figures.legend_below(canvas)
    return canvas


def _name_candidates(axes: Axes, names: list[str]) -> None:
    characters = len(names) * max(map(len, names))
    is_crowded = len(names) > MAX_LEVEL_TICKS or characters > MAX_LEVEL_CHARACTERS
    rotation, alignment = (60, "right") if is_crowded else (0, "center")
    axes.set_xticks(range(len(names)), names, rotation=rotation, ha=alignment, fontsize=9)
