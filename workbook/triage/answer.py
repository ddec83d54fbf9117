"""All that `why` has found. Each step fills in fields, and every output is made from them."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packaging.version import Version

from workbook.environments.commit import Commit
from workbook.errors import Failure
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding
from workbook.measure.result import Figures
from workbook.subjects.run import Output
from workbook.subjects.subject import Subject
from workbook.triage.bisection import Bisection
from workbook.triage.candidates.changes import PYTHON, Change
from workbook.triage.guilty import GuiltyChanges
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

    @property
    def notes(self) -> str | None:
        """The address of its release notes, as the guilty release gives it."""
        if not self.releases:
            return None
        return self.releases.closest.cases.bad.subject.environment.release_notes(self.name)

    def record(self, block: "Block") -> Figures:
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
            "tests": block.tests,
            "together_with": [other.name for other in block.culprits if other is not self],
            "notes": self.notes,
        }


class BrokenTests(NamedTuple):
    """Tests of a suite that fail alike."""

    names: list[str]
    failure: Failure  # of the first
    place: Divergence  # as far as the run of the whole suite shows it


@dataclass
class Block:
    """One fault, and what brings it."""

    ends: Comparison  # in which it was seen
    lead: Lead
    culprits: list[Culprit] = field(default_factory=list)  # which bring it only together
    broken: list[BrokenTests] = field(default_factory=list)  # those that were followed come first
    divergence: Divergence | None = None
    cut: Smallest | None = None  # not yet checked. The next three have been.
    smallest: Smallest | None = None
    shown: Showing | None = None  # what that script does when it is run by hand
    test: str | None = None  # the source of a pytest file
    about_files: list[str] = field(default_factory=list)  # what they need, or why one is missing
    notes: list[str] = field(default_factory=list)  # more sentences, for every output

    @property
    def tests(self) -> list[str]:
        """The ids of a suite's tests that suffer from it."""
        if self.broken:
            return [name for broken in self.broken for name in broken.names]
        place = self.lead.finding.place
        return [place.name] if self.ends.survey and place else []

    @property
    def followed(self) -> Output | None:
        """The output whose change it is."""
        return self.lead.finding.fault.output if self.lead.finding.fault else None

    @property
    def place(self) -> Divergence | None:
        return self.divergence or (self.broken[0].place if self.broken else None)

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

    @property
    def releases(self) -> dict[str, Bisection]:
        """By package. Of one that brings several faults, the search that ended earliest."""
        by_package: dict[str, Bisection] = {}
        for culprit in self.culprits:
            known, search = by_package.get(culprit.name), culprit.releases
            if search and (not known or _is_earlier(search, known)):
                by_package[culprit.name] = search
        return by_package

    @property
    def faults(self) -> list[Block]:
        """All that have culprits."""
        return [block for block in self.blocks + self.earlier if block.culprits]

    @property
    def is_told_in_blocks(self) -> bool:
        return len(self.faults) > 1 or any(block.broken for block in self.faults)

    @property
    def fixed(self) -> Subject | None:
        """What is advised, if that is a release which mends the fault."""
        return self.advice.cured if self.advice and self.advice.fixed else None

    def confirm(self, comparison: Comparison) -> None:
        """With surer runs of the same fault, in place of the first ones."""
        for block in self.blocks:
            if block.ends is self.comparison:
                block.ends = comparison
            for culprit in block.culprits:
                if culprit.releases and culprit.releases.ends is self.comparison:
                    culprit.releases = replace(culprit.releases, ends=comparison)
        self.comparison = comparison

    def with_history(self) -> Iterator[tuple[Block, Culprit]]:
        """The culprits that have releases or commits, each with its fault."""
        for block in self.blocks:
            for culprit in block.culprits:
                if culprit.has_history:
                    yield block, culprit


def _is_earlier(search: Bisection, other: Bisection) -> bool:
    if not (search.last_good and other.last_good):
        return bool(search.last_good)
    return Version(search.last_good) < Version(other.last_good)
