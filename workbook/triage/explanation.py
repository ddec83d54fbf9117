"""What `why` found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from workbook.measure.comparison.result import Comparison
from workbook.measure.result import Brief, Figures, Measurement, Verdict, Words
from workbook.triage import wording
from workbook.triage.bisection import Bisection
from workbook.triage.candidates.changes import Change
from workbook.triage.culprits import Culprits
from workbook.triage.place.locate import Divergence
from workbook.triage.remedy import Remedy

Goal = Literal["change", "release", "commit", "line"]


class FailedStep(NamedTuple):
    goal: Goal
    package: str | None
    error: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation(Measurement):
    kind = "explanation"

    comparison: Comparison
    followed: str  # the measure whose fault the steps follow
    changes: Culprits | None = None  # which packages, Python and variables bring the fault
    upgrades: frozenset[str] = frozenset()  # the guilty packages that have releases to search
    releases: Mapping[str, Bisection] = field(default_factory=dict)  # by package
    commits: Mapping[str, Bisection] = field(default_factory=dict)
    divergence: Divergence | None = None  # between the closest two sides that were found
    advice: Remedy | None = None
    failed_steps: Sequence[FailedStep] = ()

    @property
    def verdict(self) -> Verdict:
        return self.comparison.verdict

    @property
    def culprits(self) -> list[dict[str, str | None]]:
        return list(map(self._culprit, self.changes.changes)) if self.changes else []

    def _culprit(self, change: Change) -> dict[str, str | None]:
        last_good, first_bad, first_fixed = change.good, change.bad, None
        if release := self.releases.get(change.name):
            last_good, first_bad = release.last_good, release.first_bad
            first_fixed = release.first_fixed
        elif change.name in self.upgrades:  # the search of its releases failed
            last_good = first_bad = None
        commit = self.commits.get(change.name)
        return {
            change.kind: change.name,
            "good": change.good,
            "bad": change.bad,
            "last_good": last_good,
            "first_bad": first_bad,
            "first_fixed": first_fixed,
            "released": release.released if release else None,
            "commit": commit.first_bad if commit else None,
        }

    @property
    def remedy(self) -> str:
        return self.advice.sentence if self.advice else ""

    def describe(self) -> Words:
        return wording.of_explanation(self)

    def brief(self) -> Brief:
        return wording.explanation_brief(self)

    def record(self) -> Figures:
        return {
            "measures": self.comparison.measures,
            "culprits": self.culprits,
            "divergence": (self.divergence or Divergence()).record(),
        }
