"""The stopping rule of a score, by seeded simulation. No process starts."""

import math
from statistics import median
from typing import NamedTuple

import numpy as np
import pytest

from workbook.measure.fault import Number, Worsening
from workbook.measure.finding import MoreRuns
from workbook.measure.score.judge import decision
from workbook.measure.score.statistics import FIRST_SEEDS, Shift, next_look
from workbook.measure.settling import settle
from workbook.measure.sides import Sides

MOST_SEEDS = 100
# Each has a standard deviation of one.
NOISES = {
    "normal": lambda random, n: random.normal(size=n),
    "skewed": lambda random, n: -random.exponential(size=n),
    "two humps": lambda random, n: random.choice([-0.95, 0.95], n) + random.normal(0, 0.31, n),
}
each_noise = pytest.mark.parametrize("noise", NOISES)


class Outcome(NamedTuple):
    is_worse: bool | None
    seeds: int
    more_runs: MoreRuns | None


class Drawn:
    def __init__(self, most):
        self.count, self.most = FIRST_SEEDS, most

    @property
    def has_time(self):
        return self.count < self.most

    def add_pair(self, wanted):
        self.count = min(next_look(self.count), self.most)


def settled(good, bad, sign=1, followed=None):
    drawn = Drawn(len(good))

    def judge(error):
        scores = Sides(good, bad).map(lambda side: list(map(float, side[: drawn.count])))
        shift = Shift(scores, sign, error, followed.size if followed else None)
        is_worse = decision(shift, followed, drawn.has_time)
        return Outcome(is_worse, drawn.count, MoreRuns() if is_worse is None else None)

    return settle(drawn, judge)


def trials(noise, drop, count, most=MOST_SEEDS, **options):
    random, draw = np.random.default_rng(0), NOISES[noise]
    return [
        settled(80 + draw(random, most), 80 - drop + draw(random, most), **options)
        for _ in range(count)
    ]


def share(outcomes, is_worse):
    return sum(one.is_worse is is_worse for one in outcomes) / len(outcomes)


@each_noise
@pytest.mark.parametrize("sign", [1, 0])
def test_another_stream_is_cleared(noise, sign):
    outcomes = trials(noise, 0, 500, sign=sign)
    assert share(outcomes, True) <= 0.02 and share(outcomes, False) >= 0.9


@each_noise
def test_a_short_budget_brings_no_more_false_alarms(noise):
    assert share(trials(noise, 0, 1000, most=10), True) <= 0.02


@each_noise
def test_a_drop_of_two_spreads_is_found_in_few_seeds(noise):
    outcomes = trials(noise, 2, 500)
    assert share(outcomes, True) >= 0.95
    assert median(one.seeds for one in outcomes) <= 10


def test_a_gain_counts_only_where_nobody_has_said_which_way_is_better():
    assert share(trials("normal", -2, 100), False) == 1
    assert share(trials("normal", -2, 100, sign=-1), True) >= 0.95
    assert share(trials("normal", -2, 100, sign=0), True) >= 0.95


@pytest.mark.parametrize("diverged", [math.nan, 40])
def test_seeds_that_diverge_are_found_while_the_mean_holds(diverged):
    good, bad = 80 + np.random.default_rng(0).normal(size=(2, MOST_SEEDS))
    bad += 0 if math.isnan(diverged) else (80 - diverged) / 7
    bad[6::8] = diverged
    assert settled(good, bad).is_worse is True
    assert settled(good[:20], bad[:20]).is_worse is None
    good[3::8] = diverged
    assert settled(good, bad).is_worse is not True


def test_one_lost_seed_is_enough_where_all_others_give_the_same():
    good = 80 + np.random.default_rng(0).normal(size=MOST_SEEDS)
    bad = np.where(np.arange(MOST_SEEDS) == 12, math.nan, good)
    assert settled(good, bad)[:2] == (True, 15)


@each_noise
def test_a_search_tells_which_end_a_candidate_is_like(noise):
    followed = Worsening(Number("printed", "accuracy"), 1, size=1.8)
    assert share(trials(noise, 0, 200, followed=followed), False) >= 0.98
    assert share(trials(noise, 2, 200, followed=followed), True) >= 0.98
