"""All that the collector hands to a judge."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple

from workbook.errors import Failure
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.subjects.run import Output, Run


class Pair(NamedTuple):
    """One run of each side, with the same seed."""

    good: Run
    bad: Run
    seed: int | None = None
    is_repeat: bool = False  # whether an earlier pair had this seed
    skipped_variables: frozenset[str] = frozenset()  # agreed on, and too slow to read again
    is_timed: bool = True  # whether each run had the machine to itself

    @property
    def runs(self) -> Sides[Run]:
        return Sides(self.good, self.bad)

    @property
    def has_failures(self) -> bool:
        return bool(self.good.failures or self.bad.failures)


@dataclass(frozen=True)
class Unseen:
    """Something that a judge could not look at."""

    kind: Literal[
        "rest_of_run",  # a side always fails before its end
        "other_failure",  # a side fails, but not in the way that a search follows
        "endless_loop",
        "input",  # the script read standard input, which is empty
        "early_exit",  # it ended without error before its work
        "idle_gpu",  # a side was given one, and the script never used it
        "device",  # whose work the clock cannot wait for
        "output",
    ]
    may_be_result: bool = True  # whether the fault could be in it
    label: str = ""  # of the side that failed
    failure: Failure | None = None
    output: Output | None = None
    reason: str = ""  # why the output could not be read, as the agent gave it
    last_words: str = ""  # of a script that ended early


@dataclass(frozen=True)
class SetUp:
    """What a side may show of itself, which differs from the other side by construction."""

    folders: frozenset[str] = frozenset()
    versions: Mapping[str, str] = field(default_factory=dict)  # that the other side does not have
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # with their stand-ins


@dataclass(frozen=True)
class Runs:
    sides: Sides[Side]
    pairs: Sequence[Pair]
    load: Callable[[str], Any]  # gives the value that a digest in `Run.values` stands for
    set_ups: Sides[SetUp] = field(default_factory=lambda: Sides(SetUp(), SetUp()))
    # Modules that a run failed to import, from packages that the bad side was simply not given.
    unprovided_modules: frozenset[str] = frozenset()
    # One more pair, whose clocks and memory gauges read wrong. It is run once any output differs.
    skewed: Pair | None = None
    has_time: bool = False  # whether a judge could get more runs
    has_other_streams: bool = False  # whether one seed gives the sides different random numbers
    values_folder: Path | None = None  # which has a file for each digest
    # What judges have worked out from these runs, so that judging after each new pair is cheap.
    memo: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    @property
    def are_scripts(self) -> bool:
        return are_scripts(self.sides)

    @property
    def independent(self) -> Sides[list[Run]]:
        """Each side's runs, without those that repeat a seed and so would count twice."""
        return by_side([pair for pair in self.pairs if not pair.is_repeat])

    @property
    def blocked(self) -> Unseen | None:
        """The rest of the workload, if a side has never got through it."""
        good, bad = by_side(self.pairs)
        for side, runs in ((self.sides.bad, bad), (self.sides.good, good)):
            if runs and all(run.failed_places for run in runs):
                failure = next(iter(runs[0].failures.values()))
                return Unseen("rest_of_run", label=side.label, failure=failure)
        return None

    @property
    def cut_loop(self) -> Unseen | None:
        """The later rounds of a loop that is meant never to end, and that we ended."""
        if any(pair.bad.was_endless for pair in self.pairs):
            return Unseen("endless_loop")
        return None

    @property
    def undone(self) -> Unseen | None:
        """The work of a script that did not get what it needs, such as an argument."""
        for run in runs_in(self.pairs[:1]):
            if run.wants_input:
                return Unseen("input")
        if self.pairs and all(run.left_early for run in runs_in(self.pairs)):
            return Unseen("early_exit", last_words=self.pairs[0].bad.last_words)
        for side, runs in zip(self.sides, by_side(self.pairs), strict=True):
            is_watched = side.case.kind.marks_statements and bool(runs)
            has_gpu = str(side.case.subject.device).startswith("cuda")
            may_have_used_it = any(
                run.cuda_start or run.failures or run.children_mib for run in runs
            )
            if is_watched and has_gpu and not may_have_used_it:
                return Unseen("idle_gpu", label=side.label)
        return None

    @property
    def unseen(self) -> list[Unseen]:
        """What is hidden from any judge of these runs."""
        return [unseen for unseen in (self.blocked, self.cut_loop, self.undone) if unseen]

    def unseen_beyond_loops(self) -> list[Unseen]:
        """For a fault that is known to show in a loop's first rounds, such as one in a search."""
        return [unseen for unseen in (self.blocked, self.undone) if unseen]


def by_side(pairs: Sequence[Pair]) -> Sides[list[Run]]:
    return Sides([pair.good for pair in pairs], [pair.bad for pair in pairs])


def runs_in(pairs: Sequence[Pair]) -> list[Run]:
    return [run for pair in pairs for run in pair.runs]
