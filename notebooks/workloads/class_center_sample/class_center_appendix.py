"""The side audits of class_center_sample, each as a finding."""

import class_center_audit as audit
import class_center_model as model
import class_center_plots as plots
import numpy as np
import pandas as pd
from scipy import stats

import workbook as wb

INVALID = {"below 0": [-1, 3, 5], "beyond the classes": [3, 5, 99]}


def favours_low(counts: np.ndarray, source: str) -> object:
    """Whether the lowest negative is picked more often than the highest, beyond chance."""
    low, high = int(counts[1]), int(counts[-1])
    title = "Which negative is sampled, of 10 classes"
    figure, axes = wb.figure(title, "Class (index)", "Samples (%), with 99% interval")
    plots.draw_picks(axes, {source: counts})
    chances = audit.negative_chances(1000, 100)
    text = (
        f"In {source}, the lowest negative came up {low / high:.2f}× as often as the highest. "
        f"With 1,000 classes, the GPU's algorithm gives {chances[0] / chances[1]:.2f}×."
    )
    chance = stats.binomtest(low, low + high, alternative="greater").pvalue
    return wb.finding(chance < 1e-4, text, figure=figure)


def overflow(ranks: int) -> object:
    lengths = np.arange(10**6, 2**31, 10**6)
    needed = [model.buffer_needed(n, ranks) for n in lengths.tolist()]
    held = np.array([model.buffer_size(n, ranks) for n in lengths.tolist()])
    figure, axes = wb.figure("The kernel's buffer", "n (10⁹ elements)", "Buffer (10⁹ elements)")
    plots.draw_buffer(axes, lengths, needed, held)
    gaps = audit.undersized_ranges(ranks)
    ranges = ", ".join(f"{a / 1e9:.2f} to {b / 1e9:.2f}" for a, b in gaps) or "none"
    text = f"The size wraps and still passes for these n, in units of 10⁹: {ranges}."
    return wb.finding(bool(gaps), text, figure=figure)


def accepts_bad_labels(process: object) -> object:
    results = {
        name: process.call("on_the_cpu", labels=labels, classes=10, num_samples=3)
        for name, labels in INVALID.items()
    }
    strays = [c for one in results.values() for c in one.get("sampled", []) if not 0 <= c < 10]
    text = f"Given labels outside its 10 classes, the CPU kernel returned the classes {strays}."
    return wb.finding(bool(strays), text, table=pd.DataFrame(results).T.astype(str))


def search_strays() -> object:
    strayed = [audit.search_strays(edges, label) for edges, label in audit.searches(6, 3)]
    text = f"It read outside its table in {sum(strayed)} of {len(strayed):,} searches."
    return wb.finding(any(strayed), text)
