"""How often something happened on each side, and whether chance explains that."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from workbook.measure.question import SURE_RUNS

# Rates are looked at after every pair of runs, so each look gets far less than the whole error.
RATE_ERROR = 0.0005
SUSPECT_FACTOR = 2
HOPELESS_RUNS = 40  # after which a bad side that is no worse is given up on
EXPECTED_TO_SEE = 6  # events; with so many expected, none comes in about 1 of 400 tries


class Count(NamedTuple):
    events: int
    runs: int

    @classmethod
    def of(cls, happened: Iterable[bool]) -> "Count":
        each_run = list(happened)
        return cls(sum(each_run), len(each_run))

    @property
    def is_always(self) -> bool:
        return 0 < self.events == self.runs

    @property
    def is_sometimes(self) -> bool:
        return 0 < self.events < self.runs


@dataclass(frozen=True)
class Rate:
    good: Count
    bad: Count

    @classmethod
    def of(cls, good: Iterable[bool], bad: Iterable[bool]) -> "Rate":
        """From whether it happened in each run."""
        return cls(Count.of(good), Count.of(bad))

    @property
    def runs(self) -> int:
        return min(self.good.runs, self.bad.runs)

    @property
    def is_steady(self) -> bool:
        """Always on the bad side, and never on the good one."""
        return self.bad.is_always and not self.good.events

    @property
    def chance(self) -> float:
        """Fisher's exact test: how likely so many of the events are to fall on the bad side."""
        events = self.good.events + self.bad.events
        ways = sum(
            math.comb(self.bad.runs, on_bad) * math.comb(self.good.runs, events - on_bad)
            for on_bad in range(self.bad.events, min(events, self.bad.runs) + 1)
        )
        return ways / math.comb(self.good.runs + self.bad.runs, events)

    def is_beyond_chance(self, tests: int = 1) -> bool:
        """`tests` is the number of rates that share the error."""
        return self.chance <= RATE_ERROR / tests

    def is_worse(self, tests: int = 1, sure_runs: int = SURE_RUNS) -> bool:
        """Whether it is shown to happen more often on the bad side."""
        return (self.is_steady and self.runs >= sure_runs) or self.is_beyond_chance(tests)

    @property
    def is_suspect(self) -> bool:
        """Whether it is too uneven to pass for no difference."""
        return self.bad.events > SUSPECT_FACTOR * self.good.events

    @property
    def may_prove_worse(self) -> bool:
        """Whether more runs are worth their time."""
        return self.runs < HOPELESS_RUNS or self.bad.events > self.good.events

    @property
    def runs_to_see(self) -> int:
        """How many runs must be free of it before a side can pass for good."""
        return round(EXPECTED_TO_SEE * self.runs / max(1, self.good.events, self.bad.events))
