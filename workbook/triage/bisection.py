"""What a bisection searches, and what it found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from workbook.measure.comparison import STATEMENT
from workbook.measure.ratios import Timing
from workbook.measure.result import Figures, Listing, Measurement, Step, Verdict
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case, Workload
from workbook.text import format_ratio, listed
from workbook.triage import locate
from workbook.triage.locate import Divergence
from workbook.triage.oracle import Oracle

MAX_SKIPPED = 5  # whose reasons are remarked on; the table of steps has them all


class Candidates(Protocol):
    """The states of one package, oldest first."""

    noun: ClassVar[str]

    @property
    def workload(self) -> Workload: ...

    @property
    def package(self) -> str: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def parents(self) -> Sequence[Sequence[int]]: ...

    def short(self, label: str) -> str:
        """A commit's hash is cut, and a version never is."""

    def describe(self, index: int) -> str:
        """Its label as a sentence should have it."""

    def subjects(self, one: int, other: int) -> tuple[Subject, Subject]:
        """Two of them, alike in all else that can be."""


@dataclass(frozen=True)
class Boundary:
    """Two neighbouring candidates, measured against each other."""

    before: int
    after: int
    doubt: str | None
    between: tuple[int, ...] = ()  # candidates that could not be tried, and may be to blame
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
    later: tuple[Boundary, ...] = ()  # where the values change again on their way to the bad end's
    added: Sequence[str] = ()  # the packages that the script needed
    divergences: list[Divergence] = field(default_factory=list)  # those that have been asked for

    @property
    def verdict(self) -> Verdict:
        if not self.onset:
            return self.oracle.ends.verdict
        return "reproduced" if self.first_bad else "inconclusive"

    @property
    def measure(self) -> str:
        return self.oracle.measure.name

    @property
    def statement(self) -> str:
        ends = (
            (self.onset.before, self.onset.after)
            if self.onset and self.first_bad
            else (0, self.end)
        )
        good, bad = (self.candidates.short(self.candidates.labels[i]) for i in ends)
        several = not self.onset and len(self.oracle.comparison.results) > 1
        return (STATEMENT if several else self.oracle.measure.statement).format(
            good=good, bad=f"{self.candidates.package} {bad}"
        )

    def divergence(self, profile: bool = True) -> Divergence:
        """Where the last good and the first bad one part."""
        if not (self.onset and self.onset.confirmation):
            return Divergence()
        good, bad = self.onset.cases
        found = locate.find((good, bad), self.onset.confirmation, self.oracle.settings, profile)
        self.divergences.append(found)
        return found

    @property
    def last_good(self) -> str | None:
        return (
            self.candidates.labels[self.onset.before]
            if self.onset and not self.onset.doubt
            else None
        )

    @property
    def first_bad(self) -> str | None:
        return self._after(self.onset)

    @property
    def first_fixed(self) -> str | None:
        return self._after(self.recovery)

    @property
    def range(self) -> list[str] | None:
        """Every candidate that may be the first bad one, where there are several."""
        if not self.onset or not self.onset.between:
            return None
        return [self.candidates.labels[i] for i in (*self.onset.between, self.onset.after)]

    @property
    def later_changes(self) -> list[str]:
        return [self.candidates.labels[one.after] for one in self.later]

    def _after(self, boundary: Boundary | None) -> str | None:
        sure = boundary and not (boundary.doubt or boundary.between)
        return self.candidates.labels[boundary.after] if boundary and sure else None

    @property
    def skipped(self) -> dict[str, str]:
        labels = self.candidates.labels
        return {labels[i]: one.reason for i, one in self.steps.items() if one.judged == "skipped"}

    def _ends(self, boundary: Boundary) -> tuple[str, str]:
        return self.candidates.describe(boundary.before), self.candidates.describe(boundary.after)

    @property
    def sentence(self) -> str:
        noun = self.candidates.noun
        if not (onset := self.onset):
            ends = self.oracle.comparison.sentence
            return f"No {noun} is blamed, since the two ends were not shown to differ. {ends}"
        before, after = self._ends(onset)
        if onset.doubt or not onset.confirmation:
            return (
                f"Unsure: the change seems to lie between {before} and {after}, but {onset.doubt}."
            )
        blamed = f"is {self.candidates.package} {after}"
        if onset.between:
            untried = listed([self.candidates.describe(i) for i in onset.between[:10]])
            blamed = f"is either {after}, or one that could not be tried: {untried}"
        names = ", ".join(map(self.candidates.short, self.skipped))
        skipped = f" Skipped: {names}." if names else ""
        again = "".join(
            f" The values change again {'by' if one.between else 'in'} {self._ends(one)[1]}."
            for one in self.later
        )
        return (
            f"The first bad {noun} {blamed}; the last good one is {before}. "
            f"{onset.confirmation.sentence}{self._caveats(onset)}{again}{self._fix()}{skipped}"
        )

    @property
    def remarks(self) -> list[str]:
        found = [f"Added, since the script needs them: {listed(self.added)}."] if self.added else []
        found += [
            f"{self.candidates.short(label)} was skipped. {reason}"
            for label, reason in list(self.skipped.items())[:MAX_SKIPPED]
        ]
        return [*found, *self.oracle.comparison.remarks]

    def _caveats(self, boundary: Boundary) -> str:
        others = [f"{name} ({a} and {b})" for name, (a, b) in boundary.others.items()]
        return f" They also differ in {', '.join(others)}." if others else ""

    def _fix(self) -> str:
        noun, labels = (
            self.candidates.noun,
            list(map(self.candidates.short, self.candidates.labels)),
        )
        if not (recovery := self.recovery):
            tried = f" No later {noun} that was tried, up to {labels[-1]}, is good again."
            return tried if self.searched_for_fix else ""
        before, after = self._ends(recovery)
        if recovery.doubt:
            return f" It seems mended between {before} and {after}, but {recovery.doubt}."
        text, remains = (
            f" It is good again {'by' if recovery.between else 'in'} {after}",
            self.steps[recovery.after].result,
        )
        if isinstance(remains, Timing):
            ratio, interval = format_ratio(remains.ratio, remains.interval)
            text += f", which takes {ratio} the time of {labels[0]} ({interval})"
        return f"{text}.{self._caveats(recovery)}"

    def listing(self) -> Listing | None:
        labels, short = self.candidates.labels, self.candidates.short
        rows = [
            (short(labels[i]), step.judged, step.reason or step.result)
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
        names = ("last_good", "first_bad", "first_fixed", "skipped", "range", "later_changes")
        others = self.onset.others if self.onset else {}
        return (
            confirmation.record()
            | {"steps": steps, "also_differ": others}
            | {x: getattr(self, x) for x in names}
        )
