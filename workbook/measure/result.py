"""What all measures and their results have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, NamedTuple, Self

from workbook.errors import at_least
from workbook.subjects import usage
from workbook.subjects.workload import Case

Verdict = Literal["reproduced", "not_reproduced", "inconclusive", "skipped"]
Judged = Literal["good", "bad", "unclear", "skipped"]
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

    made_by: dict[str, str]  # the digest of each workload that it rests on

    def __new__(cls, *_: object, **__: object) -> Self:
        made = super().__new__(cls)
        vars(made)["made_by"] = usage.code_in_use()
        return made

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

    @property
    def remarks(self) -> list[str]:
        """What was seen or assumed, and is no finding."""
        return []

    @property
    def incidental(self) -> bool:
        """Whether what it found is likely a bystander, where another measure has found more."""
        return False

    @property
    def slight(self) -> bool:
        """Whether a search had better follow another measure's finding, if there is one."""
        return self.incidental

    def for_steps(self, settings: "Settings") -> "Settings":
        """As the ends of a search: the settings that look for this same fault in each step."""
        return settings

    def judge(self, step: "Measurement") -> "Step":
        """As the ends of a search: whether a step has this same fault."""
        words: dict[Verdict, Judged] = {"reproduced": "bad", "not_reproduced": "good"}
        return Step(words.get(step.verdict, "unclear"), step)


@dataclass(frozen=True)
class Settings:
    threshold: float | None = None  # with none, each measure has its own
    budget: float = 30
    min_pairs: int = 5
    calls: int | None = None
    rounds: int | None = None
    unit: str | None = None  # of the cost that the function returns, if it measures itself
    rtol: float = 0
    atol: float = 0
    timeout: float = 600  # the least wait for an answer before it counts as a hang
    runs: int = 5  # the fewest fresh runs of each side
    patience: float = 2  # seconds to go on for, in case a fault comes only sometimes
    tries: int = 1  # how many measurements share the error of 1%
    screening: bool = False  # believe two agreeing runs, since a full comparison will follow
    focus: object = None  # in a search: the output, statement or quantity that the ends differ in

    def __post_init__(self) -> None:
        at_least(1, threshold=self.threshold, calls=self.calls, rounds=self.rounds)
        at_least(0, budget=self.budget, rtol=self.rtol, atol=self.atol)
        at_least(3, min_pairs=self.min_pairs)


@dataclass(frozen=True)
class Step:
    """One candidate of a search, measured against the good end."""

    judged: Judged
    result: Measurement | None = None
    reason: str = ""

    @property
    def is_bad(self) -> bool | None:
        return {"good": False, "bad": True}.get(self.judged)


def screening(settings: Settings) -> Settings:
    """For the steps of a search for a fault that comes every time."""
    return replace(settings, screening=True, runs=2, patience=0)


def verdict_of(holds: bool | None) -> Verdict:
    return "inconclusive" if holds is None else "reproduced" if holds else "not_reproduced"


def side_records(cases: Sequence[Case], labels: Sequence[str]) -> list[Figures]:
    return [
        {"label": label, "subject": case.subject.identity, "function": case.function}
        for case, label in zip(cases, labels, strict=True)
    ]
