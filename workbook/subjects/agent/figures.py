"""A notebook's matplotlib figures: Jupyter shows and closes them, so the next plot starts anew."""

import io
import sys

from . import seeding
from .wire import Labelled

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Callable, Dict

PIXELS = "pixels"


def on_show(show: "Callable[[Any], None]") -> None:
    """From now on, `plt.show()` gives each open figure to `show`."""

    def replace_show(pyplot: "Any") -> None:
        pyplot.show = lambda *_, **__: show_open(show)

    seeding.AfterImport({"matplotlib.pyplot": replace_show})


def show_open(show: "Callable[[Any], None]") -> None:
    pyplot = sys.modules.get("matplotlib.pyplot")
    if not pyplot:
        return
    try:
        for number in pyplot.get_fignums():
            show(pyplot.figure(number))
    finally:
        pyplot.close("all")


def is_a(value: "Any", module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get("matplotlib." + module), name, ()))


class Drawn:
    """A figure that a cell shows: what it plots, and a digest of how that looks."""

    def __init__(self, figure: "Any") -> None:
        self._figure = figure

    def read(self) -> Labelled:
        import hashlib

        file = io.BytesIO()
        self._figure.savefig(file, format="raw")
        pixels = hashlib.sha1(file.getvalue()).hexdigest()
        plots = {}
        for number, axes in enumerate(self._figure.axes, 1):
            for name, data in _plotted(axes).items():
                plots[name if number == 1 else "{} of plot {}".format(name, number)] = data
        return Labelled("figure", plots, {}, {PIXELS: pixels}, None)


def _plotted(axes: "Any") -> "Dict[str, Any]":
    from numpy import asarray

    bars = [patch for patch in axes.patches if is_a(patch, "patches", "Rectangle")]
    dots = [one for one in axes.collections if is_a(one, "collections", "PathCollection")]
    meshes = [one for one in axes.collections if is_a(one, "collections", "QuadMesh")]
    parts = {
        "lines": [asarray(line.get_xydata(), float) for line in axes.lines],
        "bars": [asarray([bar.get_bbox().bounds for bar in bars], float)] if bars else [],
        "points": [asarray(one.get_offsets(), float) for one in dots],
        "images": [asarray(one.get_array()).ravel() for one in [*axes.images, *meshes]],
        "texts": [text.get_text() for text in axes.texts],
    }
    return {name: data for name, data in parts.items() if data}
