"""What a bisection searches, and what it found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from workbook.measure.ratios import Timing
from workbook.measure.result import Figures, Listing, Measurement, Step, Verdict
from workbook.search.oracle import Oracle
from workbook.subjects.workload import Case, Sides
from workbook.text import format_ratio


class Candidates(Protocol):
    """The states of one package, oldest first."""

    noun: str

    @property
    def package(self) -> str: ...

    @property
    def labels(self) -> Sequence[str]: ...

    def pair(self, one: int, other: int) -> Sides:
        """Two of them, alike in all else that can be."""


@dataclass(frozen=True)
class Boundary:
    """Two neighbouring candidates, measured against each other."""

    before: int
    after: int
    doubt: str | None
    confirmation: Measurement | None = None
    cases: tuple[Case, ...] = ()
    others: dict[str, tuple[str, str]] = field(default_factory=dict)  # what else differs


@dataclass(frozen=True, repr=False)
class Bisection(Measurement):
    kind = "bisection"
    candidates: Candidates
    oracle: Oracle
    end: int
    steps: dict[int, Step] = field(default_factory=dict)
    onset: Boundary | None = None
    recovery: Boundary | None = None
    searched_for_fix: bool = False

    @property
    def verdict(self) -> Verdict:
        if not self.onset:
            return self.oracle.ends.verdict
        return "inconclusive" if self.onset.doubt else "reproduced"

    @property
    def last_good(self) -> str | None:
        return self._ends(self.onset)[0] if self.onset and not self.onset.doubt else None

    @property
    def first_bad(self) -> str | None:
        return self._ends(self.onset)[1] if self.onset and not self.onset.doubt else None

    @property
    def first_fixed(self) -> str | None:
        return self._ends(self.recovery)[1] if self.recovery and not self.recovery.doubt else None

    @property
    def skipped(self) -> dict[str, str]:
        labels = self.candidates.labels
        return {labels[i]: one.reason for i, one in self.steps.items() if one.judged == "skipped"}

    def _ends(self, boundary: Boundary) -> tuple[str, str]:
        return self.candidates.labels[boundary.before], self.candidates.labels[boundary.after]

    @property
    def sentence(self) -> str:
        noun = self.candidates.noun
        if not (onset := self.onset):
            ends = self.oracle.ends.sentence
            return f"No {noun} is blamed, since the two ends were not shown to differ. {ends}"
        before, after = self._ends(onset)
        if onset.doubt or not onset.confirmation:
            return (
                f"Unsure: the change seems to lie between {before} and {after}, but {onset.doubt}."
            )
        skipped = f" Skipped: {', '.join(self.skipped)}." if self.skipped else ""
        return (
            f"The first bad {noun} is {self.candidates.package} {after}; the last good one is"
            f" {before}. {onset.confirmation.sentence}{self._caveats(onset)}{self._fix()}{skipped}"
        )

    def _caveats(self, boundary: Boundary) -> str:
        text = ""
        if between := self.candidates.labels[boundary.before + 1 : boundary.after]:
            text += f" The change may be in {', '.join(between)}, which could not be tried."
        if others := [f"{name} ({a} and {b})" for name, (a, b) in boundary.others.items()]:
            text += f" They also differ in {', '.join(others)}."
        return text

    def _fix(self) -> str:
        noun, labels = self.candidates.noun, self.candidates.labels
        if not (recovery := self.recovery):
            tried = f" No later {noun} that was tried, up to {labels[-1]}, is good again."
            return tried if self.searched_for_fix else ""
        before, after = self._ends(recovery)
        if recovery.doubt:
            return f" It seems mended between {before} and {after}, but {recovery.doubt}."
        text, remains = f" It is good again in {after}", self.steps[recovery.after].result
        if isinstance(remains, Timing):
            ratio, interval = format_ratio(remains.ratio, remains.interval)
            text += f", which takes {ratio} the time of {labels[0]} ({interval})"
        return f"{text}.{self._caveats(recovery)}"

    def listing(self) -> Listing | None:
        rows = [
            (self.candidates.labels[i], step.judged, step.reason or step.result)
            for i, step in self.steps.items()
        ]
        header = [self.candidates.noun, "judged", "against the good end"]
        return Listing(header, rows) if rows else None

    def record(self) -> Figures:
        confirmation = (self.onset and self.onset.confirmation) or self.oracle.ends
        steps = [
            {
                self.candidates.noun: self.candidates.labels[i],
                "judged": step.judged,
                "reason": step.reason,
            }
            | (step.result.whole_record() if step.result else {})
            for i, step in self.steps.items()
        ]
        names = ("last_good", "first_bad", "first_fixed", "skipped")
        return confirmation.record() | {"steps": steps} | {x: getattr(self, x) for x in names}
