"""All that `why` has found. Each step fills in fields, and every output is made from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from workbook.environments.commit import Commit
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding
from workbook.subjects.subject import Subject
from workbook.triage.bisection import Bisection
from workbook.triage.candidates.changes import PYTHON, Change
from workbook.triage.culprits import GuiltyChanges
from workbook.triage.handover.showing import Showing
from workbook.triage.oracle import Lead
from workbook.triage.place.divergence import Divergence
from workbook.triage.remedy import Remedy
from workbook.triage.shrink.smallest import Smallest


@dataclass
class Culprit:
    """A change without which the fault goes away."""

    change: Change
    home: Subject  # the good side, with the other changes that the fault needs
    is_upgrade: bool  # from one release on an index to a later one
    releases: Bisection | None = None
    commits: Bisection | None = None
    fixing_commit: Commit | None = None
    adapted: tuple[str, str] | None = None  # a package that uses it, and the release that suits it

    @property
    def name(self) -> str:
        return self.change.name

    @property
    def has_history(self) -> bool:
        return self.change.kind in ("package", "folder") and self.name != PYTHON

    @property
    def searches(self) -> list[Bisection]:
        return [search for search in (self.releases, self.commits) if search]

    @property
    def guilty_commit(self) -> Commit | None:
        return self.commits.guilty_commit if self.commits else None

    def record(self) -> dict[str, str | None]:
        change, releases, commit = self.change, self.releases, self.guilty_commit
        last_good, first_bad = change.good, change.bad
        if releases:
            last_good, first_bad = releases.last_good, releases.first_bad
        elif self.is_upgrade:  # its releases were not searched to the end
            last_good = first_bad = None
        return {
            change.kind: change.name,
            "good": change.good,
            "bad": change.bad,
            "last_good": last_good,
            "first_bad": first_bad,
            "first_fixed": releases.first_fixed if releases else None,
            "released": releases.released if releases else None,
            "commit": commit.hash if commit else None,
            "pull_request": commit.pull_request_address if commit else None,
        }


@dataclass
class Block:
    """One fault, and what brings it."""

    ends: Comparison  # in which it was seen
    lead: Lead
    culprits: list[Culprit] = field(default_factory=list)  # which bring it only together
    divergence: Divergence | None = None
    smallest: Smallest | None = None
    shown: Showing | None = None  # what that script does when it is run by hand
    test: str | None = None  # the source of a pytest file
    notes: list[str] = field(default_factory=list)  # more sentences, for every output

    @property
    def closest(self) -> Finding:
        """The fault, between the closest two sides that have shown it."""
        searches = self.culprits[0].searches if self.culprits else []
        confirmed = [search.closest for search in searches if search.last_good]
        return confirmed[-1] if confirmed else self.lead.finding


@dataclass
class Answer:
    comparison: Comparison
    blocks: list[Block] = field(default_factory=list)  # the fault that leads comes first
    changes: GuiltyChanges | None = None
    used: list[str] = field(default_factory=list)  # the packages that the workload loads
    advice: Remedy | None = None
    earlier: list[Block] = field(default_factory=list)  # of tests that the last good releases fail
    remarks: list[str] = field(default_factory=list)  # on the steps that could not be taken

    @property
    def culprits(self) -> list[Culprit]:
        return [culprit for block in self.blocks for culprit in block.culprits]

    def with_history(self) -> Iterator[tuple[Block, Culprit]]:
        """The culprits that have releases or commits, each with its fault."""
        for block in self.blocks:
            for culprit in block.culprits:
                if culprit.has_history:
                    yield block, culprit
