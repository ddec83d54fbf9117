"""The differential profile: which functions add the time."""

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from workbook import progress
from workbook.errors import InputError, at_least
from workbook.host import lock
from workbook.measure import cold
from workbook.measure.result import Bars, Figures, Listing, Result, Settings
from workbook.measure.stacks import (
    CannotAttach,
    Frame,
    Profiler,
    Stacks,
    frames_of,
    with_cprofile,
    with_py_spy,
)
from workbook.measure.trial import Trial
from workbook.subjects.process import AGENT, Patience, Process
from workbook.subjects.workload import Case, prepare
from workbook.text import format_time, time_unit

if TYPE_CHECKING:
    import pandas as pd

# The innermost function that scores this near the best of its stack answers for a sample. The
# workload's own functions get more room, since they say more than the library under them.
NEAR_BEST, OWN_NEAR_BEST = 0.85, 0.6
# Sampling stops once it has taken this many seconds more, and times longer, than a plain run.
SPARE_SECONDS, SLOWEST = 20, 5


@dataclass(frozen=True)
class Cost:
    """Seconds a call that one function answers for, with what it calls."""

    function: str
    mostly_in: str
    good: float
    bad: float

    @property
    def added(self) -> float:
        return self.bad - self.good


@dataclass(frozen=True, repr=False)
class Profile(Result):
    kind = "profile"
    labels: list[str]
    good: Stacks  # in seconds a call
    bad: Stacks
    refusal: str  # why py-spy was not used, if it was not
    own_files: frozenset[str] = frozenset()
    entries: frozenset[str] = frozenset()

    @property
    def native(self) -> bool:
        """Whether it holds the frames of compiled code."""
        return not self.refusal

    @property
    def profiler(self) -> str:
        if self.native:
            return "py-spy"
        return f"cProfile, without native frames, since {self.refusal}"

    @cached_property
    def _scores(self) -> dict[Frame, float]:
        """High for a function that adds much time, and whose time is mostly added.

        A mere caller of the culprit also spends unchanged time, and so does a routine that the
        culprit shares with others: both score less.
        """
        totals: list[dict[Frame, float]] = [defaultdict(float), defaultdict(float)]
        for total, stacks in zip(totals, (self.good, self.bad), strict=True):
            for stack, seconds in stacks.items():
                for frame in set(stack):
                    total[frame] += seconds
        good, bad = totals
        return {
            frame: max(bad[frame] - good[frame], 0) ** 2 / bad[frame] for frame in bad if bad[frame]
        }

    def _answerable(self, stack: tuple[Frame, ...]) -> Frame:
        entered = stack[0].function in self.entries
        frames = stack[1:] if entered and stack[1:] else stack
        scores = [self._scores.get(frame, 0) for frame in frames]
        scored, best = list(zip(frames, scores, strict=True)), max(scores)
        own = [
            f for f, score in scored if f.file in self.own_files and score >= OWN_NEAR_BEST * best
        ]
        return (own or [frame for frame, score in scored if score >= NEAR_BEST * best])[-1]

    def _rank(self, by_leaf: bool) -> list[Cost]:
        times: dict[Frame, list[float]] = defaultdict(lambda: [0.0, 0.0])
        inside: dict[Frame, dict[Frame, float]] = defaultdict(lambda: defaultdict(float))
        for side, stacks in enumerate((self.good, self.bad)):
            for stack, seconds in stacks.items():
                leaf = next((f for f in stack[::-1] if f.function != "unnamed code"), stack[-1])
                frame = leaf if by_leaf else self._answerable(stack)
                times[frame][side] += seconds
                inside[frame][leaf] += seconds if side else -seconds
        rows = []
        for frame, (good, bad) in times.items():
            leaf = max(inside[frame], key=inside[frame].__getitem__)
            rows.append(Cost(str(frame), "" if leaf == frame else str(leaf), good, bad))
        return sorted(rows, key=lambda row: -row.added)

    @cached_property
    def rows(self) -> list[Cost]:
        return self._rank(by_leaf=False)

    @property
    def blamed(self) -> list[Frame]:
        """The function that adds most, and then its callers on its costliest stack."""
        named = [stack for stack in self.bad if self.rows[0].function in map(str, stack)]
        stack = max(named, key=self.bad.__getitem__, default=())
        upto = [str(frame) for frame in stack].index(self.rows[0].function) if stack else -1
        return [*reversed(stack[: upto + 1]), *stack[upto + 1 :]]

    def table(self, limit: int = 10) -> "pd.DataFrame":
        """Functions by the seconds a call that they add, with what they call."""
        return _frame(self.rows[:limit])

    def leaves(self, limit: int = 10) -> "pd.DataFrame":
        """Functions by the seconds a call that they add in their own code."""
        return _frame(self._rank(by_leaf=True)[:limit]).drop(columns="mostly_in")

    @property
    def sentence(self) -> str:
        total, top = sum(row.added for row in self.rows), self.rows[0]
        if total <= 0:
            return f"{self.labels[1]} adds no time to {self.labels[0]}. Profiler: {self.profiler}."
        inside = f", most of all in {top.mostly_in}" if top.mostly_in else ""
        return (
            f"{self.labels[1]} adds {format_time(total)} a call to {self.labels[0]}. "
            f"{top.function} adds the most: {format_time(top.added)}{inside}. "
            f"Profiler: {self.profiler}."
        )

    def listing(self) -> Listing:
        rows = [
            [row.function, row.mostly_in, *map(format_time, (row.good, row.bad, row.added))]
            for row in self.rows[:6]
        ]
        return Listing(["Function", "Mostly in", *self.labels, "Added"], rows)

    def bars(self) -> Bars:
        scale, unit = time_unit(max(abs(row.added) for row in self.rows[:6]))
        title = f"Where {self.labels[1]} adds time to {self.labels[0]}"
        lengths = {row.function: row.added / scale for row in self.rows[:6]}
        return Bars(title, f"Added time a call ({unit})", lengths)

    def record(self) -> Figures:
        return {"profiler": self.profiler, "functions": [asdict(row) for row in self.rows[:30]]}


def compare_profiles(
    good: Case, bad: Case, *, seconds: float = 3, calls: int | None = None
) -> Profile:
    """Sample both sides for about `seconds` each, or for exactly `calls` in a fresh process."""
    at_least(0.01, seconds=seconds)
    at_least(1, calls=calls)
    if good.form:
        return _of_script(good, bad)
    cases = [good, bad]
    labels, patience = prepare(cases), Patience(Settings().timeout)
    with lock.exclusive(), progress.step(f"Profiling {labels[1]} against {labels[0]}"):
        try:
            stacks = [_sample(case, seconds, calls, with_py_spy, patience) for case in cases]
            refusal = ""
        except CannotAttach as reason:
            stacks = [_sample(case, seconds, calls, with_cprofile, patience) for case in cases]
            refusal = f"py-spy could not attach ({reason})"
    own_files = frozenset(Path(case.workload.filename).name for case in cases)
    entries = frozenset(case.function for case in cases)
    return Profile(labels, stacks[0], stacks[1], refusal, own_files, entries)


def _of_script(good: Case, bad: Case) -> Profile:
    times = cold.compare(Trial(good, bad, Settings(budget=0, patience=0)))
    if not times.lead:
        raise times.trial.blocked or InputError("No statement of the script runs on both sides.")
    return of_statement(times.trial, times.lead)


def of_statement(trial: Trial, statement: cold.Statement) -> Profile:
    """One statement of a plain script, cold. It runs once, which is too short for sampling."""
    sides: list[Stacks] = []
    for side, seconds in enumerate(statement.typical):
        with lock.exclusive(), progress.step(f"Profiling {trial.labels[side]}"):
            chains = trial.run(side, 0, [], profile=statement.place).stacks
        theirs = [
            (frames_of([x for x in chain if not x[0].startswith(str(AGENT))]), share)
            for chain, share in chains
            if not chain[0][0].startswith(str(AGENT))
        ]
        total, stacks = (
            sum(share for _, share in theirs) or 1,
            defaultdict[tuple[Frame, ...], float](float),
        )
        for frames, share in theirs:
            stacks[tuple(frames)] += seconds * share / total
        sides.append(stacks or {(Frame("the statement itself", ""),): seconds})
    return Profile(trial.labels, sides[0], sides[1], "a cold statement is too short to sample")


def _sample(
    case: Case, seconds: float, calls: int | None, profiler: Profiler, patience: Patience
) -> Stacks:
    """Shares come from the profiler and the total from a plain run, since sampling slows it."""

    def profile(process: Process, count: int) -> Stacks:
        return profiler(process, case, count, SPARE_SECONDS + SLOWEST * count * each)

    with case.launch(patience).ready() as process:
        case.time_on(process, 1)
        if calls:
            each = case.time_on(process, calls) / calls
        else:
            count = 1
            while (spent := case.time_on(process, count)) < seconds / 10:
                count *= 2
            each = spent / count
            stacks = profile(process, max(1, round(seconds / each)))
    if calls:
        with case.launch(patience).ready() as process:
            case.time_on(process, 1)
            stacks = profile(process, calls)
    total = sum(stacks.values())
    return {stack: each * weight / total for stack, weight in stacks.items()}


def _frame(rows: list[Cost]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([asdict(row) | {"added": row.added} for row in rows])
