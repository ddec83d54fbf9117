"""Runs both sides over one series of seeds, until the judge of a score has enough."""

import math
from collections.abc import Mapping
from dataclasses import replace

from workbook import progress
from workbook.measure.collector import MAX_PAIRS, Collector
from workbook.measure.finding import MoreRuns
from workbook.measure.question import DEFAULT_BUDGET, Question
from workbook.measure.runs import Runs
from workbook.measure.score import moving, streams
from workbook.measure.score.judge import judge
from workbook.measure.score.result import Score
from workbook.measure.score.statistics import FIRST_SEEDS, next_look
from workbook.measure.settling import settle
from workbook.measure.values.judge import SEEDS, drew_alike, of_other_streams
from workbook.measure.values.result import Values
from workbook.subjects.run import Run

PATIENT_SECONDS = 600  # to clear a score takes dozens of seeds, which the usual budget cannot buy


class Seeds:
    """It goes on from the collector's pairs. Its own are not timed, so no other judge gets them."""

    def __init__(self, collector: Collector, good: Mapping[int | None, Run] | None = None) -> None:
        """`good` has runs of that side that were made earlier, by their seeds."""
        self._collector, self._good = collector, good or {}
        if not collector.runs.pairs:  # the first runs are heard, to tell if more can go at once
            collector.add_pair(MoreRuns(), together=True)
        self._pairs = [
            pair._replace(good=self._good.get(pair.seed, pair.good))
            for pair in collector.runs.pairs
            if not pair.is_repeat
        ]
        self._seconds = 0.0
        self.most = MAX_PAIRS

    @property
    def runs(self) -> Runs:
        return replace(self._collector.runs, pairs=tuple(self._pairs), has_time=self.has_time)

    @property
    def has_time(self) -> bool:
        budget = self._collector.question.budget
        if budget >= DEFAULT_BUDGET:
            budget = max(budget, PATIENT_SECONDS)
        count = len(self._pairs)
        return count < FIRST_SEEDS or (count < self.most and self._seconds < budget)

    def settled(self) -> Score:
        question = self._collector.question
        judge(self.runs, question)  # which refuses a wrong name after one pair
        # A search's ends get more seeds before the first look, for a truer size of their loss.
        self._grow_to(question.effort.min_pairs)
        return settle(self, lambda error: judge(self.runs, replace(question, error_share=error)))

    def values(self) -> Values:
        """Whether any result differs by more than it does between seeds."""
        self._grow_to(SEEDS)
        return of_other_streams(self.runs, self._collector.question)

    def add_pair(self, wanted: MoreRuns) -> None:
        """All that the next look needs."""
        self._grow_to(next_look(len(self._pairs)))

    def _grow_to(self, count: int) -> None:
        while len(self._pairs) < count and self.has_time:
            self._add(min(self._collector.room, min(count, self.most) - len(self._pairs)))

    def _add(self, count: int) -> None:
        first = self._collector.question.effort.first_seed
        start = max((pair.seed or 0 for pair in self._pairs), default=first - 1) + 1
        good, bad = self._collector.sides
        with progress.step(f"Running {bad.label} and {good.label}: seed {len(self._pairs) + 1}"):
            pairs = self._collector.pairs_of_seeds(range(start, start + count), self._good)
        self._pairs += pairs
        self._seconds += max(pair.good.seconds + pair.bad.seconds for pair in pairs)


def are_needed(collector: Collector) -> bool:
    """Whether the sides' results may differ merely as they do from one seed to the next."""
    if not collector.runs.pairs:
        collector.add_pair(MoreRuns(), together=True)
    while _may_be_other_streams(collector.runs, collector.question):
        seeds = len(collector.runs.independent.good)
        if seeds > 1 and not _can_draw_differently(collector):
            return False
        if seeds >= FIRST_SEEDS:
            return True
        collector.add_pair(MoreRuns(), together=True)
    return False


def _may_be_other_streams(runs: Runs, question: Question) -> bool:
    """The numbers that the job shows decide, if any of them moves with the seed."""
    if not streams.have_drawn(runs):
        return False
    seeds, differing = len(runs.independent.good), moving.differing(runs)
    if seeds >= FIRST_SEEDS:
        if scores := [differing[number] for number in moving.numbers_in(runs)]:
            are_finite = all(math.isfinite(one) for both in scores for side in both for one in side)
            return not (are_finite and all(streams.follow_each_other(*both) for both in scores))
    elif any(
        seeds == 1 or (any(map(moving.varies, values)) and moving.is_repeated(number, runs))
        for number, values in differing.items()
    ):
        return True
    return streams.show_in_results(runs, question)


def _can_draw_differently(collector: Collector) -> bool:
    """Not if only the script itself draws, as for its data: both sides then get the same."""
    runs = collector.runs
    side, first = runs.sides.bad, runs.pairs[0]
    if side.case.kind.takes_a_seed or not drew_alike(first):
        return True
    if _can_draw_differently not in runs.memo:
        watched = collector.run(side, first.seed, watches_draws=True)
        runs.memo[_can_draw_differently] = not watched.only_script_draws
    return bool(runs.memo[_can_draw_differently])
