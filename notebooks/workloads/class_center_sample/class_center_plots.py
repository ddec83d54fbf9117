"""Drawings for the audit of class_center_sample. Each fills axes that the notebook made."""

from collections.abc import Mapping, Sequence

import class_center_audit as audit
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

BLUE, VERMILION, GREY = "#0072B2", "#D55E00", "#666666"


def draw_remapping(
    ax: Axes, batch: audit.Batch, remapped: list, sampled: Sequence[ArrayLike]
) -> None:
    """Put each distinct label above the position that it is sent to, and what lies there."""
    row = audit.centres(batch, sampled)
    box = {"ha": "center", "va": "center", "color": "white"}
    for position, centre in enumerate(row):
        colour = BLUE if centre in batch.labels else GREY
        ax.text(position, 0, str(centre), bbox={"color": colour, "pad": 2}, **box)
    for label, position in dict(zip(batch.labels, remapped, strict=True)).items():
        found = position < len(row) and row[position] == label
        colour = BLUE if found else VERMILION
        ax.text(position, 1, str(label), bbox={"color": colour, "pad": 2}, **box)
        ax.annotate(
            "", (position, 0.2), (position, 0.8), arrowprops={"arrowstyle": "->", "color": colour}
        )
        if not found:
            ax.text(position, 0, "lost", ha="center", va="center", color=VERMILION, weight="bold")
    ends = np.cumsum([len(classes) for classes in sampled])
    for rank, end in enumerate(ends):
        ax.axvline(end - 0.5, color=GREY, linestyle=":")
        ax.text(end - 0.6, -0.4, f"rank {rank}", ha="right", va="center", color=GREY)
    width = max(len(row), max(remapped) + 1)
    ax.set(xlim=(-0.6, width - 0.4), ylim=(-0.6, 1.4), xticks=range(width))
    ax.set_yticks([0, 1], ["sampled", "label"])
    ax.grid(False)


def draw_picks(ax: Axes, picks: Mapping[str, np.ndarray]) -> None:
    """How often each negative was sampled, with 99% intervals. Class 0 is in every sample."""
    for (source, counts), marker in zip(picks.items(), "os", strict=False):
        share = counts[1:] / counts[0]
        error = 2.576 * np.sqrt(share * (1 - share) / counts[0])
        ax.errorbar(range(1, len(counts)), 100 * share, 100 * error, marker=marker, label=source)
    ax.set_ylim(bottom=0)
    ax.legend()


def draw_buffer(ax: Axes, lengths: np.ndarray, needed: ArrayLike, held: ArrayLike) -> None:
    """The buffer's true size beside its int32 value, shaded where a wrong size passes the check."""
    x, needed, held = lengths / 1e9, np.divide(needed, 1e9), np.divide(held, 1e9)
    ax.plot(x, needed, color=BLUE, label="needed")
    ax.plot(x, held, color=VERMILION, linestyle="--", label="as an int32")
    ax.fill_between(
        x,
        0,
        1,
        where=(held > 0) & (held < needed),
        transform=ax.get_xaxis_transform(),
        color=GREY,
        alpha=0.2,
        linewidth=0,
        label="too small, yet passes the check",
    )
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.legend(loc="upper left")
