"""A notebook's matplotlib figures: Jupyter shows and closes them, so the next plot starts anew."""

import sys

from . import seeding

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Callable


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
