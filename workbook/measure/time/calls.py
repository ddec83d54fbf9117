"""Timing a function's calls: on two sides, on several, over a size, and over a run."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from workbook import progress
from workbook.errors import InputError, at_least
from workbook.host import lock
from workbook.measure.collector import code_of, prepared
from workbook.measure.finding import MoreRuns
from workbook.measure.question import Effort, Question
from workbook.measure.settling import settle
from workbook.measure.sides import Sides
from workbook.measure.time import ratios, statistics
from workbook.measure.time.collector import CallCollector
from workbook.measure.time.ratios import Timing, Trend
from workbook.measure.time.series import Sweep, Variants
from workbook.measure.time.turns import Work
from workbook.subjects import folder
from workbook.subjects.workload import Case

TREND_BLOCKS = 100


class Timings(NamedTuple):
    """All that come from the same processes. They go on while any is open."""

    each: list[Timing]

    @property
    def more_runs(self) -> MoreRuns | None:
        return next((timing.more_runs for timing in self.each if timing.more_runs), None)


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
    question, work = _question(threshold, budget, min_pairs), Work(calls, rounds, figure)
    (timing,) = _time([good, bad], question, work)
    return timing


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
    question, work = _question(threshold, budget, min_pairs), Work(calls, rounds, figure)
    timings = _time([baseline, *variants], question, work)
    made_by = code_of([side for timing in timings for side in timing.sides])
    return Variants({timing.bad.label: timing for timing in timings}, made_by=made_by)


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
    question, work = _question(threshold, budget, min_pairs), Work(calls, rounds, figure)
    timings = _time([good, bad], question, work, [{argument: value} for value in values])
    return Sweep(argument, dict(zip(values, timings, strict=True)), made_by=timings[0].made_by)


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
    question, work = _question(threshold, budget, min_pairs), Work(calls, rounds=steps // calls)
    (trend,) = _time([good, bad], question, work, refine=ratios.as_trend)
    assert isinstance(trend, Trend)
    return trend


def finding_of(cases: Sides[Case], question: Question) -> Timing:
    """For `compare`."""
    (timing,) = _time(cases, question, Work(), refine=partial(ratios.thoroughly, question))
    return timing


def _question(threshold: float, budget: float, min_pairs: int) -> Question:
    return Question(threshold=threshold, budget=budget, effort=Effort(min_pairs=min_pairs))


def _time(
    cases: Sequence[Case],
    question: Question,
    work: Work,
    argument_sets: Sequence[Mapping[str, float]] = ({},),
    refine: Callable[[Timing], Timing] = lambda timing: timing,
) -> list[Timing]:
    """For each set of arguments, every later case against the first."""
    sides = prepared(cases)
    folder.make_ahead(side.case.view() for side in sides)
    statistics.estimate([0.0, 1.0])  # loads scipy before the budget starts

    def judge_all(error: float) -> Timings:
        error /= question.effort.tries
        threshold, timings = collector.threshold, []
        for index in range(len(argument_sets)):
            baseline, *others = collector.timed_sides(index)
            for other in others:
                both = Sides(baseline, other)
                timing = ratios.judge(both, threshold, error, work.unit, collector.seconds)
                timings.append(replace(refine(timing), made_by=code_of(both)))
        return Timings(timings)

    compared = sides[1].label if len(sides) == 2 else f"{len(sides) - 1} variants"
    with lock.exclusive(), progress.step(f"Timing {compared} against {sides[0].label}") as tell:
        collector = CallCollector(sides, argument_sets, work, question, tell)
        collector.start()
        return settle(collector, judge_all).each
