"""Paired, interleaved timing: of two sides, of several, over a size, and over a run."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from workbook import progress
from workbook.errors import InputError
from workbook.measure import statistics
from workbook.measure.interleave import PAIR_SECONDS, Blocks, Turns, fresh_processes
from workbook.measure.result import at_least
from workbook.measure.timings import Side, Sweep, Timing, Trend, Variants
from workbook.subjects import lock
from workbook.subjects.workload import Case, prepare

TREND_BLOCKS = 100


def compare_time(
    good: Case,
    bad: Case,
    *,
    threshold: float = 1.02,
    budget: float = 30,
    min_pairs: int = 5,
    calls: int | None = None,
    rounds: int | None = None,
    figure: str | None = None,
) -> Timing:
    """Is `bad` at least `threshold` times slower than `good`?

    Pairs of fresh processes run until the verdict is settled or `budget` seconds are spent.
    `calls` a block and `rounds` of blocks a process fix the work, which is otherwise calibrated.
    With `figure`, the function returns a cost that it measured itself, in that unit.
    """
    return _measure([good, bad], [{}], threshold, budget, min_pairs, calls, rounds, figure)[0][0]


def compare_variants(
    baseline: Case,
    *variants: Case,
    threshold: float = 1.02,
    budget: float = 30,
    min_pairs: int = 5,
    calls: int | None = None,
    rounds: int | None = None,
    figure: str | None = None,
) -> Variants:
    """Time several variants against one baseline, all in the same turns."""
    if not variants:
        raise InputError("compare_variants needs a baseline and at least one variant.")
    cases = [baseline, *variants]
    return Variants(_measure(cases, [{}], threshold, budget, min_pairs, calls, rounds, figure)[0])


def sweep(
    good: Case,
    bad: Case,
    argument: str,
    values: Sequence[float],
    *,
    threshold: float = 1.02,
    budget: float = 30,
    min_pairs: int = 5,
    calls: int | None = None,
    rounds: int | None = None,
    figure: str | None = None,
) -> Sweep:
    """Time both sides at each value of one argument. A pair of processes runs every value."""
    values = sorted(set(values))
    if not values:
        raise InputError(f"sweep needs at least one value for {argument}.")
    settings = [{argument: value} for value in values]
    found = _measure([good, bad], settings, threshold, budget, min_pairs, calls, rounds, figure)
    return Sweep(argument, {value: row[0] for value, row in zip(values, found, strict=True)})


def compare_trend(
    good: Case,
    bad: Case,
    *,
    steps: int,
    threshold: float = 1.2,
    budget: float = 30,
    min_pairs: int = 5,
) -> Trend:
    """Over `steps` calls in one process, does `bad` slow down more than `good` does?"""
    at_least(8, steps=steps)
    calls = max(1, steps // TREND_BLOCKS)
    work = (calls, steps // calls, None)
    trend = _measure([good, bad], [{}], threshold, budget, min_pairs, *work, kind=Trend)[0][0]
    assert isinstance(trend, Trend)
    return trend


def _measure(
    cases: Sequence[Case],
    settings: Sequence[Mapping[str, Any]],
    threshold: float,
    budget: float,
    min_pairs: int,
    calls: int | None,
    rounds: int | None,
    figure: str | None,
    kind: Callable[..., Timing] = Timing,
) -> list[list[Timing]]:
    """For each setting, every later case against the first."""
    at_least(1, threshold=threshold, calls=calls, rounds=rounds)
    at_least(0, budget=budget)
    at_least(3, min_pairs=min_pairs)
    labels = prepare(cases)
    turns = [
        Turns(cases, setting, calls, rounds, figure is not None, threshold) for setting in settings
    ]
    samples: list[list[list[Blocks]]] = [[[] for _ in cases] for _ in settings]
    statistics.estimate([0.0, 1.0])  # loads scipy before the budget starts

    def timings(error: float) -> list[list[Timing]]:
        sides = [list(map(Side, labels, cases, by_case)) for by_case in samples]
        spent = time.monotonic() - start
        return [
            [kind(first, other, threshold, error, figure, spent) for other in others]
            for first, *others in sides
        ]

    def settled(error: float) -> bool:
        return all(one.verdict != "inconclusive" for row in timings(error) for one in row)

    def run_pair() -> None:
        began = time.monotonic()
        pair, spent = len(samples[0][0]) + 1, began - start
        left = f", {spent:.0f} of {budget:g} s" if spent < budget else f" of {max(pair, min_pairs)}"
        detail(f"pair {pair}{left}")
        with fresh_processes(cases) as processes:
            limit = budget / min_pairs / len(settings) / 2
            seconds = min(max((time.monotonic() - began) / 2, PAIR_SECONDS[0]), PAIR_SECONDS[1])
            for setting, by_case in zip(turns, samples, strict=True):
                found = setting.run(processes, seconds / len(settings), limit)
                for pairs, blocks in zip(by_case, found, strict=True):
                    pairs.append(blocks)

    compared = labels[1] if len(labels) == 2 else f"{len(labels) - 1} variants"
    title = f"Timing {compared} against {labels[0]}"
    with lock.exclusive(), progress.step(title) as detail:
        start = time.monotonic()
        return timings(statistics.sample(run_pair, settled, budget, min_pairs))
