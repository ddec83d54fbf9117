"""Figures in one style, without pyplot's global state."""

import base64
import io
import textwrap
from typing import TYPE_CHECKING, Any

from workbook.notebook import outputs
from workbook.records.privacy import scrub

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which survive colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
GOOD, BAD, GUIDE = COLOURS[0], COLOURS[1], "#666666"
# At this width in inches, a phone shows 9-point text at 11 px. A wider figure is shrunk there.
WIDTH, PANEL_HEIGHT = 4.1, 2.5
DPI = 120
TITLE_CHARACTERS, LABEL_CHARACTERS = 10, 11  # in an inch
LEGEND_CHARACTERS = 38


def figure(
    title: str,
    xlabel: str,
    ylabel: str,
    *,
    size: tuple[float, float] | None = None,
    columns: int = 1,
) -> tuple["Figure", Any]:
    """A matplotlib figure and its axes (an array of them, with several columns).

    By default it suits both a phone and a desk. At that width, the columns are stacked.
    """
    from matplotlib.figure import Figure

    width, height = size or (WIDTH, 0.6 + PANEL_HEIGHT * columns)
    canvas = Figure(figsize=(width, height), dpi=DPI, layout="constrained")
    title = textwrap.fill(plain(title), int(width * TITLE_CHARACTERS))
    canvas.suptitle(title, fontsize=10.5, fontweight="bold")
    axes = canvas.subplots(1, columns) if width > WIDTH else canvas.subplots(columns, 1)
    for one in canvas.axes:
        one.set_prop_cycle(color=COLOURS)
        one.set_xlabel(textwrap.fill(xlabel, int(width * LABEL_CHARACTERS)))
        one.spines[["top", "right"]].set_visible(False)
        one.grid(color="#e6e6e6")
        one.set_axisbelow(True)
    canvas.axes[0].set_ylabel(ylabel)
    return canvas, axes


def show(figure: "Figure") -> None:
    """Display a matplotlib figure."""
    publish(figure, None)


def publish(figure: "Figure", owner: str | None) -> None:
    from matplotlib.text import Text

    texts = figure.findobj(Text)
    shared = _private_parts_hidden([text.get_text() for text in texts])
    for text, words in zip(texts, shared, strict=True):
        text.set_text(words)
    title = figure.get_suptitle() or next((axes.get_title() for axes in figure.axes), "")
    outputs.emit_image({"title": " ".join(title.split()), "of": owner}, png(figure))


def _private_parts_hidden(texts: list[str]) -> list[str]:
    """Once text is drawn, it cannot be scrubbed. The user's name stays, as it may be a word."""
    return scrub(texts, public=" ".join(texts))


def png(figure: "Figure") -> str:
    """The figure in base64, with a palette: a third of the size, and no different to the eye."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    image, packed = Image.frombytes("RGBA", size, pixels).convert("RGB"), io.BytesIO()
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(packed, "png")
    return base64.b64encode(packed.getvalue()).decode()


def plain(label: object) -> str:
    """Text that matplotlib will not read as a formula, nor hide from a legend."""
    text = _private_parts_hidden([str(label)])[0].replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def legend_below(canvas: "Figure") -> None:
    """One legend for all its panels, with each label once."""
    handles = {}
    for axes in canvas.axes:
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True):
            handles[textwrap.fill(label, LEGEND_CHARACTERS)] = handle
    columns = 2 if max(map(len, handles), default=0) < LEGEND_CHARACTERS / 2 else 1
    canvas.legend(
        handles.values(), handles, loc="outside lower center", ncols=columns, frameon=False
    )


def ratio_axis(axes: "Axes", which: str) -> None:
    """A logarithmic axis labelled 0.5, 1, 2, and not in powers of ten. Call it after plotting."""
    from matplotlib import ticker

    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    low, high = sorted(axis.get_view_interval())
    steps = (1, 2, 5) if high / low < 300 else (1,)
    axis.set_major_locator(
        ticker.MaxNLocator(4) if high / low < 6 else ticker.LogLocator(subs=steps)
    )
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(ticker.NullLocator())


def whole_ticks(*axes: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    for axis in axes:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
