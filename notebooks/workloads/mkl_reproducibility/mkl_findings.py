"""For the notebook's own kernel: what the probes and the trainings show, each as a finding."""

from __future__ import annotations

import mkl_convergence as training
import mkl_explanation as explain
import numpy as np
import summation_drawing as drawing

import workbook as wb

REPORTED = 2.3924 / 2.4303 - 1


def replayed(orders: list, results: list, names: list[str]) -> object:
    """Whether plain arithmetic in the recovered orders gives each build's bits."""
    same = [
        np.stack([explain.replay_layer(order, seed) for seed in range(3)]).view(np.uint32)
        == np.stack(actual[:3]).view(np.uint32)
        for order, actual in zip(orders, results)
    ]
    counts = [f"{one.sum():,} of {one.size:,} values of {name}" for one, name in zip(same, names)]
    text = f"The replay gives the exact bits of {counts[0]}, and {counts[1]}."
    example, figure = next(iter(explain.examples(*orders)), None), None
    if example:
        title = f"The order of summation at {example.where}"
        figure, panels = wb.figure(title, "128 terms, as grouped", "depth (additions)", columns=2)
        for axes, name, tree in zip(panels, names, example.trees):
            drawing.draw(axes, tree)
            axes.set_title(name)
        first, second = map(drawing.in_words, example.trees)
        text += f" At {example.where}, {names[0]} keeps {first}, and {names[1]} keeps {second}."
    return wb.finding(bool(np.all(same)), text, figure=figure)


def located(orders: list, results: list) -> object:
    """Whether values differ only where the orders predict that they can."""
    causes = explain.causes(*orders)
    predicted, ever = causes != explain.SAME, np.not_equal(*map(np.stack, results)).any(axis=0)
    title = "Which outputs are summed differently?"
    figure, axes = wb.figure(title, "column (word of y)", "row (word of x)", columns=3)
    explain.draw_causes(figure, axes, causes, ever)
    text = (
        f"The orders predict that {predicted.sum()} of {causes.size} outputs can differ. Over "
        f"{len(results[0])} inputs, {(ever & predicted).sum()} of those do, and "
        f"{(ever & ~predicted).sum()} of the others."
    )
    return wb.finding(not (ever & ~predicted).any(), text, figure=figure)


def rule(differing: dict[int, int]) -> str:
    """The lengths at which the builds differ, as remainders if those describe them exactly."""
    lengths = {length for length, count in differing.items() if count}
    if not lengths:
        return f"at no length from 1 to {max(differing)}"
    for tile in (2, 4, 8):
        remainders = sorted({length % tile for length in lengths})
        described = {length for length in differing if length % tile in remainders}
        if len(remainders) < tile and described == lengths:
            left = " or ".join(map(str, remainders))
            return f"exactly when the length modulo {tile} is {left}"
    return f"at {len(lengths)} of the lengths from 1 to {max(differing)}"


def by_length(plain: dict[int, int], padded: dict[int, int]) -> object:
    figure, axes = wb.figure(
        "Where the two builds differ", "Length of x and y (words)", "Values that differ"
    )
    axes.bar(list(plain), list(plain.values()), label="as they are")
    axes.plot(
        list(padded),
        list(padded.values()),
        "D",
        color="black",
        ms=3,
        label="padded to a multiple of 8",
    )
    figure.legend(loc="outside lower center", frameon=False)
    return figure


def weights_differ(base: list, swapped: list, nudged: list, again: dict) -> object:
    figure, axes = wb.figure(
        "Distance from the baseline run", "step", "largest difference in a weight"
    )
    few = len(nudged)
    training.draw_drift(axes, base[:few], {"the other build": swapped[:few], "1-ULP nudge": nudged})
    apart, repeats = (
        training.drift(base, swapped)[:, -1] > 0,
        wb.difference(base[0], again).identical,
    )
    text = f"The final weights differ for {apart.sum()} of {len(base)} seeds."
    return wb.finding(bool(apart.any()) if repeats else None, text, figure=figure)


def trains_worse(base: list, swapped: list) -> object:
    change = training.change(base, swapped)
    figure, axes = wb.figure(
        "PNR against the baseline run of the same seed", "change in PNR (%)", ""
    )
    training.draw_changes(axes, {"the other build": change}, REPORTED)
    text = f"Over {len(base)} seeds, the newer build changes a small model's PNR by {change}."
    worse = change.is_a_loss(REPORTED)
    if worse is False:
        text += f" That rules out the reported {abs(REPORTED):.1%} loss, for this model."
    if worse is None:
        text += f" To settle it would take about {change.seeds_to_resolve(REPORTED):,} seeds."
    return wb.finding(worse, text, figure=figure)


def moved_by_a_nudge(base: list, nudged: list) -> str:
    each = np.abs(training.change(base, nudged).each)
    as_far = int((each >= abs(REPORTED)).sum())
    return (
        f"Moving the initial weights by one unit in the last place moves PNR by "
        f"{abs(REPORTED):.1%} or more for {as_far} of {len(each)} seeds."
    )
