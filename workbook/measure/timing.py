"""Paired, interleaved timing: of two sides, of several, over a size, and over a run."""

import time
from collections.abc import Mapping, Sequence

from workbook import progress
from workbook.errors import InputError, at_least
from workbook.host import lock
from workbook.measure import cold, statistics
from workbook.measure.interleave import PAIR_SECONDS, THRESHOLD, Samples, Turns, fresh_processes
from workbook.measure.ratios import Side, Timing, Trend
from workbook.measure.result import Measurement, Settings
from workbook.measure.series import Sweep, Variants
from workbook.measure.trial import Measure, Trial
from workbook.subjects import folder
from workbook.subjects.process import Patience
from workbook.subjects.workload import Case, prepare

TREND_BLOCKS = 100
THOROUGH_PAIRS, LONGER_PAIR = 12, 0.75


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
    return _time(good, bad, Settings(threshold, budget, min_pairs, calls, rounds, figure))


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
    settings = Settings(threshold, budget, min_pairs, calls, rounds, figure)
    (timings,) = _measure([baseline, *variants], [{}], settings)
    return Variants(timings)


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
    settings = Settings(threshold, budget, min_pairs, calls, rounds, figure)
    found = _measure([good, bad], [{argument: value} for value in values], settings)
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
    settings = Settings(threshold, budget, min_pairs, calls, rounds=steps // calls)
    ((trend,),) = _measure([good, bad], [{}], settings, Trend)
    assert isinstance(trend, Trend)
    return trend


def _time(good: Case, bad: Case, settings: Settings, thorough: bool = False) -> Timing:
    ((timing,),) = _measure([good, bad], [{}], settings, thorough=thorough)
    return timing


def _compare(trial: Trial) -> Measurement:
    return (
        cold.compare(trial) if trial.plain else _time(*trial.cases, trial.settings, thorough=True)
    )


def _measure(
    cases: Sequence[Case],
    arguments: Sequence[Mapping[str, float]],
    settings: Settings,
    kind: type[Timing] = Timing,
    thorough: bool = False,
) -> list[list[Timing]]:
    """For each set of arguments, every later case against the first.

    If `thorough`, it says no only after more and longer pairs, which a rare slow spell may need.
    """
    labels, budget, min_pairs = prepare(cases), settings.budget, settings.min_pairs
    patience, threshold = Patience(settings.timeout), settings.threshold or THRESHOLD
    turns = [Turns(cases, extra, settings) for extra in arguments]
    samples: list[list[list[Samples]]] = [[[] for _ in cases] for _ in arguments]
    longer = 0.0
    folder.make_ahead(case.view() for case in cases)
    statistics.estimate([0.0, 1.0])  # loads scipy before the budget starts

    def timings(error: float) -> list[list[Timing]]:
        sides = [list(map(Side, labels, cases, by_case)) for by_case in samples]
        spent = time.monotonic() - start
        return [
            [
                kind(first, other, threshold, error / settings.tries, settings.unit, spent)
                for other in others
            ]
            for first, *others in sides
        ]

    def settled(error: float) -> bool:
        nonlocal longer
        verdicts = {one.verdict for row in timings(error) for one in row}
        if thorough and verdicts == {"not_reproduced"} and settings.patience:
            longer = min(LONGER_PAIR, settings.patience / 10)
            return len(samples[0][0]) >= THOROUGH_PAIRS
        return "inconclusive" not in verdicts

    def run_pair() -> None:
        began = time.monotonic()
        pair, spent = len(samples[0][0]) + 1, began - start
        left = f", {spent:.0f} of {budget:g} s" if spent < budget else f" of {max(pair, min_pairs)}"
        detail(f"pair {pair}{left}")
        with fresh_processes(cases, patience) as processes:
            limit = budget / min_pairs / len(arguments) / 2
            seconds = min(max((time.monotonic() - began) / 2, PAIR_SECONDS[0]), PAIR_SECONDS[1])
            for turn, by_case in zip(turns, samples, strict=True):
                found = turn.run(processes, max(seconds, longer) / len(arguments), limit)
                for pairs, blocks in zip(by_case, found, strict=True):
                    pairs.append(blocks)

    compared = labels[1] if len(labels) == 2 else f"{len(labels) - 1} variants"
    title = f"Timing {compared} against {labels[0]}"
    with lock.exclusive(), progress.step(title) as detail:
        start = time.monotonic()
        return timings(statistics.run_until_settled(run_pair, settled, budget, min_pairs))


SCRIPT = """
_call(1)
_made, _start = 0, _time.perf_counter()
while not _made or (not _calls and _time.perf_counter() - _start < 1):
    _call(_calls or _made // 4 + 1)
    _made += _calls or _made // 4 + 1
print("%.4g ms a call, over %d calls" % ((_time.perf_counter() - _start) / _made * 1e3, _made))
"""
STATEMENT = "{bad} is slower than {good}"
TIME = Measure("time", STATEMENT, "Time ÷ the good end's (×)", _compare, SCRIPT, noisy=True)
