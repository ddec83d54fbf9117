"""What all measures and their results have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

from workbook.errors import at_least
from workbook.subjects.workload import Case

Verdict = Literal["reproduced", "not_reproduced", "inconclusive", "skipped"]
Figures = dict[str, object]
RATIO = "×"  # the unit of a figure that is a ratio


class Listing(NamedTuple):
    header: Sequence[object]
    rows: Sequence[Sequence[object]]


class Bars(NamedTuple):
    title: str
    axis: str
    lengths: dict[str, float]


class Result:
    """Something measured, which can say in a sentence what it found."""

    kind: ClassVar[str]  # its name in records, and in the table of plots
    repeatable: ClassVar[bool] = False  # whether nbval can compare its sentence

    @property
    def sentence(self) -> str:
        raise NotImplementedError

    @property
    def details(self) -> str:
        """Text to show as it is under the sentence, such as a traceback."""
        return ""

    def listing(self) -> Listing | None:
        """A table to show under the sentence."""
        return None

    def bars(self) -> Bars | None:
        """Its plot, unless its kind has one of its own."""
        return None

    def record(self) -> Figures:
        """The figures and raw samples to keep. `value`, `interval` and `unit` are plotted."""
        return {}

    def whole_record(self) -> Figures:
        verdict = self.verdict if isinstance(self, Measurement) else None
        return {"measure": self.kind, "verdict": verdict, "sentence": self.sentence} | self.record()

    def __repr__(self) -> str:
        return self.sentence


class Measurement(Result):
    """A result that can back a claim."""

    @property
    def verdict(self) -> Verdict:
        raise NotImplementedError


@dataclass(frozen=True)
class Settings:
    threshold: float = 1.02
    budget: float = 30
    min_pairs: int = 5
    calls: int | None = None
    rounds: int | None = None
    unit: str | None = None  # of the cost that the function returns, if it measures itself

    def __post_init__(self) -> None:
        at_least(1, threshold=self.threshold, calls=self.calls, rounds=self.rounds)
        at_least(0, budget=self.budget)
        at_least(3, min_pairs=self.min_pairs)


@dataclass(frozen=True)
class Step:
    """One candidate of a search, measured against the good end."""

    judged: Literal["good", "bad", "unclear", "skipped"]
    result: Measurement | None = None
    reason: str = ""


@dataclass(frozen=True)
class Measure:
    """One way in which two cases can differ."""

    name: str
    statement: str  # with {good} and {bad} in it
    axis_label: str  # of a search's plot
    compare: Callable[[Case, Case, Settings], Measurement]
    script: str  # the standalone script's end. It has _call(times), and _calls or None
    noisy: bool = False  # whether another try may settle what one did not
    # Of a step that differs from the good end, and the ends: is that the ends' fault?
    judge: Callable[[Measurement, Measurement], Step] = lambda step, ends: Step("bad", step)


def verdict_of(holds: bool | None) -> Verdict:
    return "inconclusive" if holds is None else "reproduced" if holds else "not_reproduced"


def side_records(cases: Sequence[Case], labels: Sequence[str]) -> list[Figures]:
    return [
        {"label": label, "subject": case.subject.identity, "function": case.function}
        for case, label in zip(cases, labels, strict=True)
    ]
