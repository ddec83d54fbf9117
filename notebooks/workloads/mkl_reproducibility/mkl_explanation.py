"""Carries the orders of single products through the two stages of the match-matrix layer."""

from typing import Any, List, NamedTuple, Sequence, Tuple

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from mkl_inputs import CHANNELS, match_operands
from summation_order import UNKNOWN, Order, Tree, replay, summed_differently

SAME, INHERITED, REORDERED = range(3)
LEGEND = {
    "same order": "#EEEEEE",
    "x·W summed differently": "#56B4E9",
    "summed differently": "#E69F00",
}
PRODUCTS = ["x·W", *(f"channel {channel}" for channel in range(CHANNELS))]


class Example(NamedTuple):
    """One output, and its tree in each of two builds."""

    where: str
    trees: List[Tree]


def replay_layer(orders: Sequence[Order], seed: int = 0) -> np.ndarray:
    """x·W·yᵀ without MKL: the recovered order of x·W, then that of each channel."""
    first, *channels = orders
    x, w, y = match_operands(len(first["tree"]), seed)
    parts = np.hsplit(replay(first, x, w), CHANNELS)
    return np.stack([replay(order, part, y.T) for order, part in zip(channels, parts)])


def causes(old: Sequence[Order], new: Sequence[Order]) -> np.ndarray:
    """For each output of the layer: SAME, REORDERED, or INHERITED from a reordered part of x·W."""
    first, *channels = map(summed_differently, old, new)
    inherited = np.stack([part.any(axis=1, keepdims=True) for part in np.hsplit(first, CHANNELS)])
    return np.where(np.stack(channels), REORDERED, np.where(inherited, INHERITED, SAME))


def examples(old: Sequence[Order], new: Sequence[Order]) -> List[Example]:
    """An output of each product whose tree is known in both builds. Reordered ones come first."""
    found: List[Tuple[bool, Example]] = []
    first, *channels = zip(PRODUCTS, old, new)
    for name, *both in (*channels, first):
        known = (both[0]["tree"] != UNKNOWN) & (both[1]["tree"] != UNKNOWN)
        reordered = known & summed_differently(*both)
        for row, column in np.argwhere(reordered if reordered.any() else known)[:1]:
            trees = [order["trees"][order["tree"][row, column]] for order in both]
            example = Example(f"{name}, row {row}, column {column}", trees)
            found.append((not reordered.any(), example))
    return [example for _, example in sorted(found, key=lambda pair: pair[0])]


def draw_causes(figure: Any, axes: Sequence[Any], cause: np.ndarray, differs: np.ndarray) -> None:
    """A map of `causes` for each channel, with a dot on each output that was seen to differ."""
    colours = ListedColormap(list(LEGEND.values()))
    for ax, name, codes, seen in zip(axes, PRODUCTS[1:], cause, differs):
        ax.imshow(codes, cmap=colours, vmin=SAME, vmax=REORDERED)
        (dots,) = ax.plot(*np.nonzero(seen.T), ".", color="black", label="seen to differ")
        ax.set_title(name)
        ax.grid(False)
    patches = [Patch(color=colour, label=label) for label, colour in LEGEND.items()]
    figure.legend(handles=[*patches, dots], loc="outside lower center", ncols=2, fontsize=9)
