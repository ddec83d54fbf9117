"""The stopping rule, by seeded simulation on a fake clock."""

import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import workbook as wb
from workbook.measure.finding import MoreRuns
from workbook.measure.rate import Rate
from workbook.measure.result import verdict_of
from workbook.measure.settling import settle, until_next_look
from workbook.measure.sides import Sides
from workbook.measure.time import ratios, statistics
from workbook.measure.time.samples import Samples, TimedSide

CASE = wb.Workload(source="").on(wb.Subject())
ROUNDS, PAIR_SECONDS = 9, 0.25
NOISES = {
    "drift": {"drift": 0.2, "jitter": 0.03},
    "heavy tails": {"jitter": 0.03, "tails": 1.5},
    "an offset per process": {"offset": 0.02, "jitter": 0.01},
    "all three": {"drift": 0.1, "jitter": 0.02, "tails": 2, "offset": 0.015},
}


class Simulated:
    """A collector with room for so many pairs, which starts with five."""

    def __init__(self, room, draw=lambda: None):
        self.room, self.draw, self.pairs = room, draw, [draw() for _ in range(5)]

    @property
    def has_time(self):
        return len(self.pairs) < self.room

    def add_pair(self, wanted):
        self.pairs.append(self.draw())


def timing_of(good, bad, threshold=1.02, error=0.01, unit=None):
    sides = Sides(TimedSide("good", CASE, good), TimedSide("bad", CASE, bad))
    return ratios.judge(sides, threshold, error, unit, len(good) * PAIR_SECONDS)


def simulate(random, ratio, drift=0.0, jitter=0.0, tails=100, offset=0.0):
    def draw():
        speed = np.cumsum(random.normal(0, drift / 10, 2 * ROUNDS)).reshape(ROUNDS, 2)
        in_turn = random.permuted(speed, axis=1)
        noise = np.clip(jitter * random.standard_t(tails, (ROUNDS, 2)), -5, 5)
        walls = np.exp(in_turn + noise + random.normal(0, offset, 2)) * [1, ratio]
        return [Samples(1, wall.tolist(), [], [0] * ROUNDS) for wall in walls.T]

    collector = Simulated(10 / PAIR_SECONDS, draw)
    return settle(
        collector, lambda error: timing_of(*zip(*collector.pairs, strict=True), error=error)
    )


@pytest.mark.parametrize("noise", NOISES)
def test_identical_code_is_rarely_called_slower_and_intervals_hold(noise):
    random = np.random.default_rng(1)
    trials = [simulate(random, 1.0, **NOISES[noise]) for _ in range(400)]
    assert Counter(trial.verdict for trial in trials)["reproduced"] <= 4
    assert sum(trial.interval[0] <= 1 <= trial.interval[1] for trial in trials) >= 392


@pytest.mark.parametrize("noise", NOISES)
def test_five_percent_is_found_and_double_stops_at_once(noise):
    random = np.random.default_rng(2)
    trials = [simulate(random, 1.05, **NOISES[noise]) for _ in range(200)]
    assert Counter(trial.verdict for trial in trials)["reproduced"] >= 190
    assert sum(trial.interval[0] <= 1.05 <= trial.interval[1] for trial in trials) >= 194
    assert simulate(random, 2, **NOISES[noise]).seconds == 5 * PAIR_SECONDS


def test_rounds_that_waited_for_a_core_count_only_when_all_did():
    def ratio(bad_walls, waited):
        good = [Samples(1, [1.0] * 7, [], [0] * 7)] * 5
        timing = timing_of(good, [Samples(1, bad_walls, [], waited)] * 5)
        assert timing.bad_time / timing.good_time == pytest.approx(timing.ratio)
        return timing.ratio

    assert ratio([1, 1, 1, 3, 3, 3, 3], [0, 0, 0, 2, 2, 2, 2]) == 1
    assert ratio([3] * 7, [2] * 7) == pytest.approx(3)  # as when a release starts too many threads
    # A driver's threads always make it wait a little, which disturbs no block.
    assert ratio([2, 2, 2, 1, 1, 1, 1], [0.16, 0.16, 0.16, 0.12, 0.12, 0.12, 0.12]) == 1


@pytest.mark.parametrize(("budget", "looks"), [(5, 0), (16, 3), (50_000, 23)])
def test_the_errors_of_all_looks_add_up_to_one_percent(budget, looks):
    collector, errors = Simulated(budget), []

    def never_settled(error):
        errors.append(error)
        return SimpleNamespace(more_runs=until_next_look(len(collector.pairs)))

    settle(collector, never_settled)
    assert (len(errors) - 1, len(collector.pairs)) == (looks, budget)
    assert sum(errors) == pytest.approx(0.01) and errors[-1] > 0.005


def test_only_required_runs_go_past_the_budget():
    collector = Simulated(room=0)

    def judge(error):
        return SimpleNamespace(more_runs=MoreRuns(is_required=len(collector.pairs) < 8))

    settle(collector, judge)
    assert len(collector.pairs) == 8


def test_intervals_match_scipy():
    values = np.random.default_rng(3).normal(size=20)
    few = stats.ttest_1samp(values[:6], 0).confidence_interval(0.99)
    assert math.log(statistics.estimate(values[:6]).low) == pytest.approx(few.low)
    assert math.log(statistics.estimate(values).ratio) == pytest.approx(
        stats.trim_mean(values, 0.2)
    )


@pytest.mark.parametrize(
    ("estimate", "verdict"),
    [
        ((1.5, 1.48, 1.6), "reproduced"),
        ((1.6, 1.46, 1.7), "inconclusive"),
        ((1.49, 1.48, 1.51), "inconclusive"),
        ((1.4, 1.3, 1.49), "not_reproduced"),
    ],
)
def test_the_verdict_rule(estimate, verdict):
    assert verdict_of(statistics.Estimate(*estimate).reaches(1.5)) == verdict


def test_a_threshold_near_one_needs_an_interval_above_one():
    assert statistics.Estimate(1.004, 0.99, 1.02).reaches(1.0) is None


def test_rounded_figures_give_no_interval_of_zero_width():
    good, bad = ([Samples(1, [cost], [], [0])] * 5 for cost in (0.16, 0.18))
    low, high = timing_of(good, bad, unit="s").interval
    assert low < 0.178 / 0.163 < high


def test_a_slow_mode_in_some_processes_is_not_called_absent():
    good = [Samples(1, [1.0] * 7, [], [0] * 7)] * 12
    walls = [2.0 if i % 5 == 0 else 1.0 for i in range(12)]
    bad = [Samples(1, [wall] * 7, [], [0] * 7) for wall in walls]
    assert timing_of(good, bad, threshold=1.5).verdict == "inconclusive"


def test_the_exact_test_matches_scipy():
    good, bad = [True] * 2 + [False] * 18, [True] * 9 + [False] * 12
    expected = stats.fisher_exact([[9, 12], [2, 18]], "greater").pvalue
    assert Rate.of(good, bad).chance == pytest.approx(expected)


@pytest.mark.parametrize("rate", [0.2, 0.5])
def test_equal_rates_are_rarely_told_apart_however_often_one_looks(rate):
    runs = (np.random.default_rng(4).random((500, 2, 60)) < rate).tolist()
    told = [any(Rate.of(good[:n], bad[:n]).is_worse() for n in range(1, 61)) for good, bad in runs]
    assert sum(told) <= 5
