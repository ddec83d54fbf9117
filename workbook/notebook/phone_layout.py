"""A figure laid out again for a phone, where the wide one would shrink its labels past reading."""

import copy
import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIDTH = 3.6  # inches, which a page shows as 360 px
DPI = 150
SMALLEST, USUAL, LARGEST = 8.0, 8.5, 9.5  # points; 8 is just over 11 px
MAX_PANEL_HEIGHT, TITLE_HEIGHT = 2.4, 0.5  # inches
LINE = 42  # characters across the figure; the smaller widths below are for parts of it
LONG_TICK = 12  # characters, from which the names on the y axis take room from the plot


def relaid(wide: "Figure") -> "Figure":
    from matplotlib.text import Text

    figure = copy.deepcopy(wide)
    panels = [
        axes for axes in figure.axes if axes.get_subplotspec() and axes.get_label() != "<colorbar>"
    ]
    height = wide.get_figheight()
    if 1 < len(panels) == len(figure.axes):  # stack them, unless a colour bar ties them together
        rows = panels[0].get_gridspec().nrows  # type: ignore[union-attr]
        grid = figure.add_gridspec(len(panels), 1)
        for i, axes in enumerate(panels):
            axes.set_subplotspec(grid[i])
        height = min(height / rows, MAX_PANEL_HEIGHT) * len(panels)
    for axes in panels:
        _fit(axes)
    _legends_below(figure, panels)
    if title := figure.get_suptitle():
        figure.suptitle(_filled(title, LINE), fontsize=LARGEST, fontweight="bold")
    for text in figure.findobj(Text):
        text.set_fontsize(min(max(float(text.get_fontsize()), SMALLEST), LARGEST))
    figure.set_size_inches(WIDTH, height + TITLE_HEIGHT)
    figure.set_dpi(DPI)
    figure.set_layout_engine("constrained")
    return figure


def _fit(axes: Any) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.tick_params(labelsize=USUAL)
    names = [label.get_text() for label in axes.get_yticklabels()]
    has_long_ticks = max(map(len, names), default=0) > LONG_TICK
    if has_long_ticks:
        axes.set_yticks(axes.get_yticks(), [_filled(name, 19, lines=3) for name in names])
    axes.set_xlabel(_filled(axes.get_xlabel(), 26 if has_long_ticks else LINE), fontsize=USUAL)
    axes.set_ylabel(_filled(axes.get_ylabel(), 28), fontsize=USUAL)
    axes.set_title(_filled(axes.get_title(), 40), fontsize=USUAL)
    if isinstance(locator := axes.xaxis.get_major_locator(), MaxNLocator):
        locator.set_params(nbins=4)
    elif sum(len(label.get_text()) + 1 for label in axes.get_xticklabels()) > 40:
        axes.tick_params(axis="x", labelrotation=90)


def _legends_below(figure: "Figure", panels: list[Any]) -> None:
    legends = [*figure.legends, *filter(None, (axes.get_legend() for axes in panels))]
    entries = {}
    for legend in legends:
        for handle, text in zip(legend.legend_handles, legend.get_texts(), strict=True):
            entries[_filled(text.get_text(), 44)] = handle
    figure.legends.clear()  # in a copy, a figure legend's `remove` looks in the original
    for axes in panels:
        if own := axes.get_legend():
            own.remove()
    if entries:
        columns = 2 if max(map(len, entries)) < 20 else 1
        options = {"ncols": columns, "frameon": False, "fontsize": USUAL}
        figure.legend(entries.values(), entries, loc="outside lower center", **options)  # type: ignore[call-overload]


def _filled(text: str, width: int, lines: int | None = None) -> str:
    return textwrap.fill(" ".join(text.split()), width, max_lines=lines, placeholder="…")
