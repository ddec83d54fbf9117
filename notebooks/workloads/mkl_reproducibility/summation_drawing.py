"""Draws and describes the trees that summation_order recovers."""

from typing import Any, List

from matplotlib.collections import LineCollection
from summation_order import Tree, running_sums


def draw(ax: Any, tree: Tree) -> Any:
    """Terms along the bottom, coloured by index, and each addition above its two operands."""
    k = len(tree) + 1
    under: List[List[int]] = [[term] for term in range(k)]
    for left, right in tree:
        under.append(under[left] + under[right])
    places = [(float(under[-1].index(term)), 0) for term in range(k)]
    lines = []
    for left, right in tree:
        (x0, y0), (x1, y1) = places[left], places[right]
        top = max(y0, y1) + 1
        lines.append([(x0, y0), (x0, top), (x1, top), (x1, y1)])
        places.append(((x0 + x1) / 2, top))
    ax.add_collection(LineCollection(lines, colors="0.3", linewidths=0.6))
    ax.set_xticks([])
    ax.grid(False)
    return ax.scatter(range(k), [0] * k, c=under[-1], cmap="viridis", marker="s", s=9, zorder=3)


def in_words(tree: Tree) -> str:
    """How many running sums a tree keeps, and what the first one adds."""
    chains = running_sums(tree)
    first = [str(term) for term in chains[0]]
    terms = ", ".join(first if len(first) < 5 else [*first[:3], "…", first[-1]])
    if len(chains) == 1:
        return f"one running sum (terms {terms})"
    return f"{len(chains)} running sums (the first adds terms {terms})"
