"""Compares runs of mkl_ranker that share their seeds."""

import math
from typing import Any, Dict, NamedTuple, Optional, Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

Runs = Sequence[Dict[str, Any]]
QUANTILE = 0.995  # of a two-sided 99% interval


class Change(NamedTuple):
    """A relative change in PNR: for each seed, and as a geometric mean with its interval."""

    each: np.ndarray
    mean: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.mean:+.1%} (99% interval {self.low:+.1%} to {self.high:+.1%})"

    def is_a_loss(self, reported: float) -> Optional[bool]:
        """True if a loss is shown, False if one of the reported size is ruled out, else None."""
        if self.high < 0:
            return True
        return False if self.low > reported else None

    def seeds_to_resolve(self, size: float) -> int:
        """Roughly how many seeds would narrow the interval to ±`size`."""
        return math.ceil((ndtri(QUANTILE) * np.log1p(self.each).std(ddof=1) / size) ** 2)


def change(baseline: Runs, runs: Runs) -> Change:
    """Student's interval on the log ratios, paired by seed."""
    if len(runs) < 2:
        raise ValueError("An interval needs at least two seeds. Raise the parameter `seeds`.")
    logs = np.log([run["pnr"] / base["pnr"] for base, run in zip(baseline, runs)])
    margin = stdtrit(len(logs) - 1, QUANTILE) * logs.std(ddof=1) / math.sqrt(len(logs))
    return Change(np.expm1(logs), *np.expm1(logs.mean() + np.array([0, -margin, margin])))


def drift(baseline: Runs, runs: Runs) -> np.ndarray:
    """The largest difference among the sampled weights, by seed and snapshot."""
    return np.array([abs(a["weights"] - b["weights"]).max(axis=1) for a, b in zip(baseline, runs)])


def draw_drift(ax: Any, baseline: Runs, arms: Dict[str, Runs]) -> None:
    """One line for each seed of each arm."""
    for index, (label, runs) in enumerate(arms.items()):
        style = {"color": f"C{index}", "linestyle": "--" if index else "-", "linewidth": 1}
        ax.plot(baseline[0]["steps"], drift(baseline, runs).T, **style)[0].set_label(label)
    ax.set_yscale("log", nonpositive="mask")
    ax.legend()


def draw_changes(ax: Any, changes: Dict[str, Change], reported: float) -> None:
    """Each seed as a dot, above the mean and its interval."""
    for row, one in enumerate(changes.values()):
        ax.plot(100 * one.each, np.full(len(one.each), row - 0.15), "o", color=f"C{row}", alpha=0.6)
        ax.plot([100 * one.low, 100 * one.high], [row + 0.1] * 2, color=f"C{row}", linewidth=3)
        ax.plot(100 * one.mean, row + 0.1, "D", color="black")
    ax.plot([], [], "o", color="0.5", label="one seed")
    ax.plot([], [], "D-", color="black", label="mean and 99% interval")
    ax.axvline(0, color="0.5", linewidth=0.8)
    ax.axvline(100 * reported, color="black", linestyle=":", label="reported")
    ax.set_yticks(range(len(changes)), list(changes))
    ax.set_ylim(len(changes) - 0.5, -0.5)
    ax.figure.legend(ncols=2, loc="outside lower center", frameon=False)
