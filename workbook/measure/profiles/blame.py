"""From the stacks of both sides to the functions that add the time."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from workbook.measure.profiles import operators
from workbook.measure.profiles.stacks import UNNAMED, Frame, Stack, Stacks
from workbook.measure.result import Bars, Figures, Listing, Result, Words
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.measure.wording import labels
from workbook.subjects.run import Activity
from workbook.text import format_time, time_unit

if TYPE_CHECKING:
    import pandas as pd

# The innermost function that scores this near the best of its stack answers for a sample. The
# workload's own functions get more room, since they say more than the library under them.
NEAR_BEST, OWN_NEAR_BEST = 0.85, 0.6
MAX_RECORDED, MAX_ROWS = 30, 6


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

    sides: Sides[Side]
    stacks: Sides[Stacks]  # in seconds a call
    py_spy_error: str | None = None  # if it could not attach
    activities: Sides[Sequence[Activity]] | None = None  # of torch, each a call

    @property
    def added(self) -> float:
        """Seconds a call."""
        return sum(row.added for row in self.rows)

    @cached_property
    def in_torch(self) -> operators.Blame:
        if not self.activities or self.added <= 0:
            return operators.Blame()
        return operators.blame(self.activities, self.added)

    @property
    def operator(self) -> str | None:
        """The one of torch that adds most, or that waits for the GPU more often."""
        growths = filter(None, (self.in_torch.operator, self.in_torch.wait))
        return next((growth.operator for growth in growths if growth.operator), None)

    @property
    def native(self) -> bool:
        """Whether it holds the frames of compiled code."""
        return not are_scripts(self.sides) and self.py_spy_error is None

    @property
    def profiler(self) -> str:
        if self.native:
            return "py-spy"
        reason = "a cold statement is too short to sample"
        if self.py_spy_error is not None:
            reason = f"py-spy could not attach ({self.py_spy_error})"
        return f"cProfile, without native frames, since {reason}"

    @cached_property
    def rows(self) -> list[Cost]:
        return self._costs(self._answerable)

    @property
    def blamed(self) -> list[Frame]:
        """The function that adds most, then its callers and then what it calls."""
        culprit, bad = self.rows[0].function, self.stacks.bad
        holding = [stack for stack in bad if culprit in map(str, stack)]
        if not holding:
            return []
        costliest = max(holding, key=lambda stack: bad[stack])
        end = list(map(str, costliest)).index(culprit) + 1
        return [*reversed(costliest[:end]), *costliest[end:]]

    def table(self, limit: int = 10) -> "pd.DataFrame":
        """Functions by the seconds a call that they add, with what they call."""
        return _table(self.rows[:limit])

    def leaves(self, limit: int = 10) -> "pd.DataFrame":
        """Functions by the seconds a call that they add in their own code."""
        return _table(self._costs(_leaf)[:limit]).drop(columns="mostly_in")

    def describe(self) -> Words:
        good, bad = labels(self.sides)
        top, rows = self.rows[0], self.rows[:MAX_ROWS]
        if self.added > 0:
            inside = f", most of all in {top.mostly_in}" if top.mostly_in else ""
            sentences = [
                f"{bad} adds {format_time(self.added)} a call to {good}.",
                f"{top.function} adds the most: {format_time(top.added)}{inside}.",
                *self.in_torch.sentences(),
            ]
        else:
            sentences = [f"{bad} adds no time to {good}."]
        cells = [
            [row.function, row.mostly_in, *map(format_time, (row.good, row.bad, row.added))]
            for row in rows
        ]
        scale, unit = time_unit(max(abs(row.added) for row in rows))
        lengths = {row.function: row.added / scale for row in rows}
        return Words(
            [*sentences, f"Profiler: {self.profiler}."],
            listing=Listing(["Function", "Mostly in", good, bad, "Added"], cells),
            bars=Bars(f"Where {bad} adds time to {good}", f"Added time a call ({unit})", lengths),
        )

    def record(self) -> Figures:
        functions = [asdict(row) for row in self.rows[:MAX_RECORDED]]
        return {"profiler": self.profiler, "functions": functions, "operator": self.operator}

    def _costs(self, charged_for: Callable[[Stack], Frame]) -> list[Cost]:
        """The greatest addition first, with each stack's time charged to one of its frames."""
        good, bad = defaultdict[Frame, float](float), defaultdict[Frame, float](float)
        added_by_leaf: dict[Frame, dict[Frame, float]] = defaultdict(lambda: defaultdict(float))
        for totals, stacks, sign in ((good, self.stacks.good, -1), (bad, self.stacks.bad, 1)):
            for stack, seconds in stacks.items():
                frame = charged_for(stack)
                totals[frame] += seconds
                added_by_leaf[frame][_leaf(stack)] += sign * seconds
        rows = []
        for frame, added in added_by_leaf.items():
            leaf = max(added, key=added.__getitem__)
            rows.append(
                Cost(str(frame), "" if leaf == frame else str(leaf), good[frame], bad[frame])
            )
        return sorted(rows, key=lambda row: -row.added)

    def _answerable(self, stack: Stack) -> Frame:
        entries, own_files = self._own_code
        if stack[0].function in entries and len(stack) > 1:  # to blame case() would say nothing
            stack = stack[1:]
        scores = {frame: self._scores.get(frame, 0) for frame in stack}
        best = max(scores.values())
        for frame in reversed(stack):
            if frame.file in own_files and scores[frame] >= OWN_NEAR_BEST * best:
                return frame
        return next(frame for frame in reversed(stack) if scores[frame] >= NEAR_BEST * best)

    @cached_property
    def _own_code(self) -> tuple[set[str], set[str]]:
        """The functions that were timed, and their files."""
        cases = [side.case for side in self.sides if not side.is_script]
        return {case.function for case in cases}, {case.workload.name for case in cases}

    @cached_property
    def _scores(self) -> dict[Frame, float]:
        """High for a function that adds much time, and whose time is mostly added.

        A mere caller of the culprit also spends unchanged time, and so does a routine that the
        culprit shares with others: both score less.
        """
        good, bad = self.stacks.map(_time_with_callees)
        return {
            frame: max(seconds - good.get(frame, 0), 0) ** 2 / seconds
            for frame, seconds in bad.items()
            if seconds
        }


def _time_with_callees(stacks: Stacks) -> dict[Frame, float]:
    totals: dict[Frame, float] = defaultdict(float)
    for stack, seconds in stacks.items():
        for frame in set(stack):
            totals[frame] += seconds
    return totals


def _leaf(stack: Stack) -> Frame:
    return next((frame for frame in reversed(stack) if frame.function != UNNAMED), stack[-1])


def _table(rows: list[Cost]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame([asdict(row) | {"added": row.added} for row in rows])
