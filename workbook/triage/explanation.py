"""What `why` found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from workbook.environments.commit import Commit
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding
from workbook.measure.result import Brief, Figures, Measurement, Verdict, Words
from workbook.records.model import COMMENT, SMALLEST, TEST
from workbook.triage import why_wording
from workbook.triage.bisection import Bisection
from workbook.triage.candidates.changes import Change
from workbook.triage.culprits import Culprits
from workbook.triage.handover import wording as handover_wording
from workbook.triage.handover.showing import Showing
from workbook.triage.place.locate import Divergence
from workbook.triage.remedy import Remedy
from workbook.triage.shrink.smallest import Smallest

Goal = Literal["change", "release", "commit", "line", "smallest script"]


class FailedStep(NamedTuple):
    goal: Goal
    package: str | None
    error: str


@dataclass(frozen=True, repr=False, kw_only=True)
class Explanation(Measurement):
    kind = "explanation"

    comparison: Comparison
    followed: str  # the measure whose fault the steps follow
    closest: Finding  # that fault, between the closest two sides that were found
    changes: Culprits | None = None  # which packages, Python and variables bring the fault
    upgrades: frozenset[str] = frozenset()  # the guilty packages that have releases to search
    releases: Mapping[str, Bisection] = field(default_factory=dict)  # by package
    commits: Mapping[str, Bisection] = field(default_factory=dict)
    fixing_commits: Mapping[str, Commit] = field(default_factory=dict)
    adapted: Mapping[str, str] = field(default_factory=dict)  # releases that suit the culprit
    agreement: Finding | None = None  # of the results there, beside a warning or a cost
    divergence: Divergence | None = None
    smallest: Smallest | None = None
    shown: Showing | None = None  # what that script does when it is run by hand
    test: str | None = None  # the source of a pytest file
    advice: Remedy | None = None
    earlier: "Explanation | None" = None  # of tests that fail before the first bad releases
    failed_steps: Sequence[FailedStep] = ()

    @property
    def verdict(self) -> Verdict:
        return self.comparison.verdict

    @property
    def culprits(self) -> list[dict[str, str | None]]:
        own = list(map(self._culprit, self.changes.changes)) if self.changes else []
        return own + (self.earlier.culprits if self.earlier else [])

    def _culprit(self, change: Change) -> dict[str, str | None]:
        last_good, first_bad, first_fixed = change.good, change.bad, None
        if release := self.releases.get(change.name):
            last_good, first_bad = release.last_good, release.first_bad
            first_fixed = release.first_fixed
        elif change.name in self.upgrades:  # the search of its releases failed
            last_good = first_bad = None
        guilty = self.guilty_commits.get(change.name)
        return {
            change.kind: change.name,
            "good": change.good,
            "bad": change.bad,
            "last_good": last_good,
            "first_bad": first_bad,
            "first_fixed": first_fixed,
            "released": release.released if release else None,
            "commit": guilty.hash if guilty else None,
            "pull_request": guilty.pull_request_address if guilty else None,
        }

    @property
    def guilty_commits(self) -> dict[str, Commit]:
        return {name: one.guilty_commit for name, one in self.commits.items() if one.guilty_commit}

    @property
    def comment(self) -> str | None:
        """Markdown to post on the guilty project's tracker."""
        return handover_wording.comment(self) if self.verdict == "reproduced" else None

    @property
    def files(self) -> dict[str, str]:
        """All that there is to hand over, by name."""
        script = self.smallest.source if self.smallest else None
        texts = {COMMENT: self.comment, SMALLEST: script, TEST: self.test}
        return {name: text for name, text in texts.items() if text}

    @property
    def remedy(self) -> str:
        return self.advice.sentence if self.advice else ""

    def describe(self) -> Words:
        return why_wording.of_explanation(self)

    def brief(self) -> Brief:
        return why_wording.explanation_brief(self)

    def drawing(self) -> Any:
        """The last search's."""
        searches = [*self.releases.values(), *self.commits.values()]
        return searches[-1].drawing() if searches else None

    def record(self) -> Figures:
        return {
            "measures": self.comparison.measures,
            "culprits": self.culprits,
            "divergence": (self.divergence or Divergence()).record(),
        }
