"""Drawings for the audit of class_center_sample. Each fills axes that the notebook made."""

from collections.abc import Sequence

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
    box = {"ha": "center", "va": "center", "color": "white", "size": 9}
    for position, centre in enumerate(row):
        colour = BLUE if centre in batch.labels else GREY
        ax.text(position, 0, str(centre), bbox={"color": colour, "pad": 1}, **box)
    for label, position in dict(zip(batch.labels, remapped, strict=True)).items():
        found = position < len(row) and row[position] == label
        colour = BLUE if found else VERMILION
        ax.text(position, 1, str(label), bbox={"color": colour, "pad": 1}, **box)
        ax.annotate(
            "", (position, 0.2), (position, 0.8), arrowprops={"arrowstyle": "->", "color": colour}
        )
        if not found:
            ax.text(position, -0.22, "lost", rotation=90, **box | {"color": VERMILION, "size": 10})
    ends = np.cumsum([len(classes) for classes in sampled])
    for rank, end in enumerate(ends):
        ax.axvline(end - 0.5, color=GREY, linestyle=":")
        ax.text(end - 0.6, -0.5, f"rank {rank}", ha="right", va="center", color=GREY)
    width = max(len(row), max(remapped) + 1)
    ax.set(xlim=(-0.6, width - 0.4), ylim=(-0.6, 1.4), xticks=range(width))
    ax.set_yticks([0, 1], ["sampled", "label"])
    ax.grid(False)
