"""Whether one seed may have given the two sides different random numbers."""

from collections.abc import Sequence
from itertools import combinations
from statistics import correlation

from workbook.measure.question import Question
from workbook.measure.runs import Pair, Runs
from workbook.measure.score.statistics import FIRST_SEEDS
from workbook.measure.values.judge import drew_alike
from workbook.measure.values.outputs import Outputs, ever_differs
from workbook.measure.values.variation import SIZES
from workbook.subjects.run import Output

SAME_STREAM = 0.999  # the correlation over seeds from which the two sides have drawn alike
# Sides that drew alike are within this part of the distance between two seeds.
NEAR, NEAR_AT_FEW_SEEDS = 0.5, 0.01


def have_drawn(runs: Runs) -> bool:
    return not runs.blocked and any(run.has_drawn for run in runs.pairs[0].runs)


def follow_each_other(good: Sequence[float], bad: Sequence[float]) -> bool:
    """From seed to seed. If so, the sides compute differently from one draw."""
    equal = sum(one == other for one, other in zip(good, bad, strict=True))
    if equal > len(good) / 2 and len(set(good)) == len(good):
        return True
    do_both_vary = len(set(good)) > 1 and len(set(bad)) > 1
    return do_both_vary and abs(correlation(good, bad)) >= SAME_STREAM


def show_in_results(runs: Runs, question: Question) -> bool:
    """Whether the sides are, for all that is known so far, as unrelated as two seeds are."""
    pairs = [pair for pair in runs.pairs if not (pair.is_repeat or pair.has_failures)]
    # Sides that are known to have drawn differently are compared by their spreads anyway.
    if not (pairs and runs.are_scripts and all(map(drew_alike, pairs))):
        return False
    reader = Outputs.of(runs, question)
    return any(
        _is_unrelated(output, pairs[:FIRST_SEEDS], reader)
        for output in reader.comparable(pairs)
        if output.kind != "stderr" and ever_differs(output, pairs)
    )


def _is_unrelated(output: Output, pairs: list[Pair], reader: Outputs) -> bool:
    pairs = [pair for pair in pairs if output.name not in pair.skipped_variables]
    across = [reader.distance(output, *pair.runs) for pair in pairs]
    if any(found.identical or found.rounding for found in across):
        return False
    if reader.skewed and not any(reader.is_repeated_when_skewed(output, one) for one in pairs):
        return False  # it varies even under one seed
    if len(pairs) == 1:
        return True
    seeds = list(combinations(pairs, 2))
    good = [reader.distance(output, one.good, other.good) for one, other in seeds]
    bad = [reader.distance(output, one.bad, other.bad) for one, other in seeds]
    if any(all(found.identical for found in side) for side in (good, bad)):
        return False
    is_enough = len(pairs) >= FIRST_SEEDS
    near = NEAR if is_enough else NEAR_AT_FEW_SEEDS
    for size in SIZES:
        between = list(map(size, good))
        if max(map(size, across)) < near * sum(between) / len(between):
            return False
        if is_enough and follow_each_other(between, list(map(size, bad))):
            return False
    return True
