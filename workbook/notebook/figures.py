"""Figures in one style, without pyplot's global state."""

import base64
import io
import textwrap
import warnings
from typing import TYPE_CHECKING, Any

from workbook.notebook import outputs, phone_layout
from workbook.records.privacy import scrub

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which survive colour blindness.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
GOOD, BAD, GUIDE = COLOURS[0], COLOURS[1], "#666666"
DPI = 100


def figure(
    title: str,
    xlabel: str,
    ylabel: str,
    *,
    size: tuple[float, float] = (7.5, 3.4),
    columns: int = 1,
) -> tuple["Figure", Any]:
    """A matplotlib figure and its axes (an array of them, with several columns)."""
    from matplotlib.figure import Figure

    canvas = Figure(figsize=size, dpi=DPI, layout="constrained")
    canvas.suptitle(textwrap.fill(plain(title), int(size[0] * 11)), fontsize=11, fontweight="bold")
    axes = canvas.subplots(1, columns)
    for one in canvas.axes:
        one.set_prop_cycle(color=COLOURS)
        one.set_xlabel(xlabel)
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
    for text, shared in zip(
        texts, _private_parts_hidden([x.get_text() for x in texts]), strict=True
    ):
        text.set_text(shared)
    outputs.emit_image(
        {"title": title_of(figure), "of": owner, "narrow": narrow_png(figure)}, png(figure)
    )


def _private_parts_hidden(texts: list[str]) -> list[str]:
    """Once text is drawn, it cannot be scrubbed. The user's name stays, as it may be a word."""
    return scrub(texts, public=" ".join(texts))


def title_of(figure: "Figure") -> str:
    title = figure.get_suptitle() or next((axes.get_title() for axes in figure.axes), "")
    return " ".join(title.split())


def narrow_png(figure: "Figure") -> str | None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return png(phone_layout.relaid(figure))
        except Exception:  # an author's figure can hold anything, and its wide form still shows
            return None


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


def ratio_axis(axes: "Axes", which: str) -> None:
    """A logarithmic axis labelled 0.5, 1, 2, and not in powers of ten. Call it after plotting."""
    from matplotlib import ticker

    getattr(axes, f"set_{which}scale")("log")
    axis = getattr(axes, f"{which}axis")
    low, high = sorted(axis.get_view_interval())
    steps = (1, 2, 5) if high / low < 300 else (1,)
    axis.set_major_locator(
        ticker.MaxNLocator(6) if high / low < 6 else ticker.LogLocator(subs=steps)
    )
    axis.set_major_formatter(ticker.FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_locator(ticker.NullLocator())


def whole_ticks(*axes: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    for axis in axes:
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
