"""What a bisection found."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Literal, NamedTuple

from workbook.environments.commit import Commit
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.result import Brief, Figures, Measurement, Verdict, Words
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case
from workbook.triage import plot, wording
from workbook.triage.oracle import Step
from workbook.triage.place import locate
from workbook.triage.place.locate import Divergence

LEAST_REMAINING = 2  # times the good end's time, for a fix to be called partial


class Candidate(NamedTuple):
    label: str  # a version or a commit's hash
    short: str


class Slowdown(NamedTuple):
    ratio: float
    interval: Sequence[float]


class Doubt(NamedTuple):
    """Why two neighbours are not blamed."""

    kind: Literal["comparison_failed", "unclear_between", "no_difference", "python", "dependencies"]
    about: Sequence[str] = ()  # the error, the unclear candidates or the dependencies


@dataclass(frozen=True)
class Boundary:
    """Two neighbouring candidates, measured against each other."""

    before: Candidate
    after: Candidate
    between: Sequence[Candidate] = ()  # those that could not be judged, and may be to blame
    doubt: Doubt | None = None
    confirmation: Finding | None = None
    other_differences: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    @property
    def is_exact(self) -> bool:
        return not self.doubt and not self.between

    @property
    def cases(self) -> Sides[Case]:
        assert self.confirmation
        return self.confirmation.sides.map(lambda side: side.case)


@dataclass(frozen=True, repr=False, kw_only=True)
class Bisection(Measurement):
    kind = "bisection"

    package: str
    noun: str  # "release" or "commit"
    candidates: Sequence[Candidate]
    bad_end: Candidate
    ends: Comparison
    measure: str  # the one whose fault it follows
    question: Question  # as it was asked of the ends
    midpoint: float | None  # the slowdown from which a step is bad
    steps: Mapping[Candidate, Step] = field(default_factory=dict)  # the oldest first
    onset: Boundary | None = None
    recovery: Boundary | None = None
    commits: Mapping[Candidate, Commit] = field(default_factory=dict)  # those that are blamed
    day: date | None = None  # on which the first bad one came out, or was committed
    searched_for_fix: bool = False
    later: Sequence[Boundary] = ()  # where the values change again on their way to the bad end's
    added_packages: Sequence[str] = ()  # that the script needed
    divergences: list[Divergence] = field(default_factory=list)  # kept for the first screen

    @property
    def fault(self) -> Finding:
        """Between the two ends."""
        return self.ends.results[self.measure]

    @property
    def verdict(self) -> Verdict:
        if not self.onset:
            return self.fault.verdict
        return "reproduced" if self.onset.is_exact else "inconclusive"

    @property
    def statement(self) -> str:
        return wording.bisection_statement(self)

    @property
    def last_good(self) -> str | None:
        return self.onset.before.label if self.onset and not self.onset.doubt else None

    @property
    def first_bad(self) -> str | None:
        return self.onset.after.label if self.onset and self.onset.is_exact else None

    @property
    def guilty_commit(self) -> Commit | None:
        return self.commits.get(self.onset.after) if self.onset and self.first_bad else None

    @property
    def newest_bad(self) -> str | None:
        bad = [candidate.label for candidate, step in self.steps.items() if step.is_bad]
        return bad[-1] if bad else None

    @property
    def released(self) -> str | None:
        return str(self.day) if self.day and self.first_bad else None

    @property
    def first_fixed(self) -> str | None:
        return self.recovery.after.label if self.recovery and self.recovery.is_exact else None

    @property
    def good_again(self) -> str | None:
        """A later candidate that is good, though one that was skipped may be the first such."""
        return self.recovery.after.label if self.recovery and not self.recovery.doubt else None

    @property
    def remaining_slowdown(self) -> Slowdown | None:
        """Of the candidate that is good again, against the good end."""
        finding = self.steps[self.recovery.after].result if self.recovery else None
        figures: Mapping[str, Any] = finding.record() if finding else {}
        if not figures.get("ratio") or not figures.get("interval"):
            return None
        return Slowdown(figures["ratio"], figures["interval"])

    @property
    def is_partly_fixed(self) -> bool:
        """Whether that one surely keeps over a quarter of the slowdown, on a log scale."""
        remaining = self.remaining_slowdown
        if not (remaining and self.midpoint):
            return False
        return remaining.interval[0] > max(math.sqrt(self.midpoint), LEAST_REMAINING)

    @property
    def good_subjects(self) -> list[Subject]:
        """Those at its boundaries, which a full comparison has shown to be good."""
        return [
            one.cases.good.subject for one in (self.onset, self.recovery) if one and not one.doubt
        ]

    @property
    def range(self) -> list[str] | None:
        """Every candidate that may be the first bad one, where there are several."""
        if not self.onset or not self.onset.between:
            return None
        return [candidate.label for candidate in (*self.onset.between, self.onset.after)]

    @property
    def later_changes(self) -> list[str]:
        return [boundary.after.label for boundary in self.later]

    @property
    def skipped(self) -> dict[str, str]:
        return {
            candidate.label: step.reason
            for candidate, step in self.steps.items()
            if step.judged == "skipped"
        }

    def divergence(self, profile: bool = True) -> Divergence:
        """Run the two neighbours again, on the same code, to see where they part."""
        if not (self.onset and self.onset.confirmation):
            return Divergence()
        self.divergences.append(locate.find(self.onset.confirmation, self.question, profile))
        return self.divergences[-1]

    def describe(self) -> Words:
        return wording.of_bisection(self)

    def brief(self) -> Brief:
        return wording.bisection_brief(self)

    def drawing(self) -> Any:
        return plot.of_bisection(self)

    def record(self) -> Figures:
        steps = []
        for candidate, step in self.steps.items():
            row: Figures = {
                self.noun: candidate.label,
                "judged": step.judged,
                "reason": step.reason,
            }
            steps.append(row | step.result.whole_record() if step.result else row)
        closest = self.fault
        if self.onset and self.onset.confirmation:
            closest = self.onset.confirmation
        return closest.record() | {
            "steps": steps,
            "also_differ": dict(self.onset.other_differences) if self.onset else {},
            "last_good": self.last_good,
            "first_bad": self.first_bad,
            "first_fixed": self.first_fixed,
            "released": self.released,
            "pull_request": self.guilty_commit.pull_request_address if self.guilty_commit else None,
            "skipped": self.skipped,
            "range": self.range,
            "later_changes": self.later_changes,
        }
