"""What all results have in common: data, with words that are derived from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

from workbook.text import as_sentence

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


class Words(NamedTuple):
    """All that a result says to people. No program decides anything by them."""

    sentences: Sequence[str]  # the most important first, since a small screen drops the last
    remarks: Sequence[str] = ()  # what was seen or assumed, and is no finding
    details: str = ""  # text to show as it is, such as a traceback
    listing: Listing | None = None
    bars: Bars | None = None  # its plot, unless its kind has one of its own


class ToldFault(NamedTuple):
    """One fault's own block of a first screen."""

    title: str
    lines: dict[str, str]  # by heading


class Brief(NamedTuple):
    """The four lines of a report's first screen."""

    title: str | None = None
    wrong: str = ""
    where: str = ""
    do: str = ""
    sure: str = ""
    script: str = ""  # the smallest that shows it
    diff: str = ""  # of the code that brought it
    faults: Sequence[ToldFault] = ()  # which stand in place of `where`
    links: Mapping[str, str] = {}  # addresses, by the words for them


@dataclass(frozen=True, repr=False)
class Result:
    """Something measured, which can say what it found."""

    kind: ClassVar[str]  # its name in records, and in the table of plots
    repeatable: ClassVar[bool] = False  # whether nbval can compare its sentence

    # The digest of each workload that it rests on.
    made_by: Mapping[str, str] = field(default_factory=dict, kw_only=True)

    def describe(self) -> Words:
        raise NotImplementedError

    def record(self) -> Figures:
        """The figures and raw samples to keep. `value`, `interval` and `unit` are plotted."""
        return {}

    def brief(self) -> Brief | None:
        """The first screen, if this is a whole answer that can write its own."""
        return None

    def drawing(self) -> Any:
        """A matplotlib figure, if it brings its own."""
        return None

    @cached_property
    def words(self) -> Words:
        words = self.describe()
        return words._replace(sentences=list(map(as_sentence, words.sentences)))

    @property
    def sentence(self) -> str:
        return " ".join(self.words.sentences)

    @property
    def remarks(self) -> list[str]:
        return list(self.words.remarks)

    @property
    def details(self) -> str:
        return self.words.details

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


def verdict_of(holds: bool | None) -> Verdict:
    if holds is None:
        return "inconclusive"
    return "reproduced" if holds else "not_reproduced"


def opposite(verdict: Verdict) -> Verdict:
    if verdict in ("inconclusive", "skipped"):
        return verdict
    return verdict_of(verdict == "not_reproduced")
