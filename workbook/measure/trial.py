"""Two cases, and the fresh runs of them that several measures share."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from shutil import rmtree
from typing import NamedTuple
from weakref import finalize

from workbook import progress
from workbook.errors import SubjectError
from workbook.host import lock, reaper
from workbook.measure.result import Figures, Measurement, Settings, side_records
from workbook.measure.statistics import SURE_RUNS
from workbook.subjects import launch
from workbook.subjects.agent.observe import PICTURES
from workbook.subjects.journal import EXIT, Place, Run
from workbook.subjects.process import SET_UP_SECONDS
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.workload import Case, prepare

# So many runs with no fault show, at 99%, that it comes in under 15% of runs.
ENOUGH_PAIRS, MAX_PAIRS = 30, 200
SLOWEST = 5  # a run may always take this many times longer than any that has finished
EXIT_SECONDS, HANG_AGAIN_SECONDS = 10, 2

_order = random.SystemRandom()


class Pair(NamedTuple):
    good: Run
    bad: Run
    seed: int | None
    fresh: bool  # whether no earlier pair had this seed
    unwatched: frozenset[str]  # variables that were not read again


class Trial:
    """Both sides of a pair get one seed. New pairs get new seeds, so that they try new data."""

    def __init__(self, good: Case, bad: Case, settings: Settings, seeded: bool = False) -> None:
        self.cases, self.settings = (good, bad), settings
        self.labels = prepare(self.cases)
        self.plain = bool(good.form and bad.form)
        self.seeded = seeded or self.plain
        self.outline = ScriptSource(bad.workload.source, bad.workload.folder)
        self.to_exit, self.keep_values = self.plain, True
        self.trace: dict[int, list[str]] = {}  # the variables to read after each line
        self.pairs: list[Pair] = []
        self.spent = 0.0
        self.folder = reaper.scratch_folder()
        finalize(self, rmtree, self.folder, ignore_errors=True)

    @property
    def sure(self) -> int:
        """The runs that show that something always happens on one side and never on the other."""
        return 2 if self.settings.screening else SURE_RUNS

    @property
    def has_time(self) -> bool:
        return self.spent < self.settings.budget and len(self.pairs) < MAX_PAIRS

    def explore(self, found: Callable[[], bool] = lambda: False) -> None:
        """The runs that every measure starts from. A fault that is `found` early ends them."""
        while len(self.pairs) < self.settings.runs or (
            self.spent < self.settings.patience
            and len(self.pairs) < ENOUGH_PAIRS
            and not self.blocked
            and not (len(self.pairs) == self.sure and found())
        ):
            if len(self.pairs) >= 2 and not self._finished:
                return
            self.add()

    def settle(self, open_question: Callable[[], bool]) -> None:
        """Explore, and go on for as long as a question is open and there is time."""
        self.explore()
        while self._finished and open_question() and (self.has_time or len(self.pairs) < self.sure):
            self.add()

    def add(self, like: Pair | None = None) -> None:
        """Run one more pair: with a new seed, or with that of an earlier one."""
        seed = like.seed if like else len(self.pairs) if self.seeded else None
        runs: dict[int, Run] = {}
        # The good side goes first once, so that its time says what a hang is.
        order = _order.sample([0, 1], 2) if self.pairs else [0, 1]
        title = f"Running {self.labels[1]} and {self.labels[0]}: pair {len(self.pairs) + 1}"
        with lock.exclusive() if self.plain else lock.shared(), progress.step(title):
            began = time.monotonic()
            for side in order:
                runs[side] = self.run(side, seed, others=list(runs.values()))
        if self.pairs:  # the first pair compiles bytecode
            self.spent += time.monotonic() - began
        self.pairs.append(Pair(runs[0], runs[1], seed, seed is None or not like, self._unwatched))

    def run(
        self, side: int, seed: int | None, others: list[Run], profile: Place | None = None
    ) -> Run:
        case = self.cases[side]
        names = [*ScriptSource(case.workload.source, case.workload.folder).variables, PICTURES]
        orders = launch.Orders(
            self.folder,
            lambda place, kind: self._limit(place, kind, [*self.runs, *others]),
            [name for name in names if name not in self._unwatched]
            if self.plain and self.keep_values
            else [],
            seed,
            self.to_exit,
            self.keep_values,
            profile,
            self.trace,
        )
        return launch.run(case, orders)

    @property
    def runs(self) -> list[Run]:
        return [run for pair in self.pairs for run in (pair.good, pair.bad)]

    @property
    def blocked(self) -> SubjectError | None:
        """The failure of a side that has never run to its end."""
        for side in (1, 0):
            runs = [pair.bad if side else pair.good for pair in self.pairs]
            if runs and all(run.failures.keys() - {EXIT} for run in runs):
                return SubjectError(self.labels[side], next(iter(runs[0].failures.values())))
        return None

    def where(self, place: Place) -> str:
        if place.name or not place.line:
            return place.name
        return f"line {place.line} (`{self.outline.quote(place.line)}`)"

    def sides(self) -> list[Figures]:
        return side_records(self.cases, self.labels)

    @property
    def _finished(self) -> bool:
        return not all(map(_was_stopped, self.runs))

    @property
    def _unwatched(self) -> frozenset[str]:
        """Variables that are slow to read, once the sides have agreed on them."""
        if not self.pairs:
            return frozenset()
        good, bad = self.pairs[0][:2]
        agreed = (one.name for one, digest in good.values.items() if bad.values.get(one) == digest)
        return frozenset(good.costly.intersection(agreed))

    def _limit(self, place: Place, kind: str, runs: list[Run]) -> float:
        timeout, ended = self.settings.timeout, [run for run in runs if not _was_stopped(run)]
        if not runs:
            return max(4 * timeout, SET_UP_SECONDS / 2)
        again = any(place in run.failures and _hung(run) for run in runs) and ended
        least = min(timeout, HANG_AGAIN_SECONDS) if again else timeout
        if place == EXIT:
            usual = [run.steps[EXIT].wall for run in ended if EXIT in run.steps]
            return max(min(least, EXIT_SECONDS), SLOWEST * max(usual, default=0), 1)
        if kind == "import" and not self.pairs:
            least = max(least, SET_UP_SECONDS)
        return max(least, SLOWEST * max((run.seconds for run in ended), default=0))


def _was_stopped(run: Run) -> bool:
    return any(failure.was_stopped for failure in run.failures.values())


def _hung(run: Run) -> bool:
    return any(failure.kind == "hung" for failure in run.failures.values())


@dataclass(frozen=True)
class Measure:
    """One way in which two cases can differ."""

    name: str
    statement: str  # with {good} and {bad} in it
    axis_label: str  # of a search's plot
    compare: Callable[[Trial], Measurement]
    script: str  # the standalone script's end. It has _call(times), and _calls or None
    noisy: bool = False  # whether another try may settle what one did not
