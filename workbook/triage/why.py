"""From two subjects down to the change, the release, the commit and the line."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from packaging.version import Version

from workbook import progress
from workbook.environments.repository import Repository
from workbook.environments.spec import is_direct
from workbook.errors import InputError, WorkbookError
from workbook.measure.collector import Collector
from workbook.measure.comparison.measures import ALL
from workbook.measure.question import Question
from workbook.measure.result import Result
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage import culprits, locate
from workbook.triage.bisect import Bisector, from_the_ends
from workbook.triage.bisection import Bisection
from workbook.triage.candidates import commits
from workbook.triage.candidates.changes import PYTHON, Change, Mixes
from workbook.triage.candidates.releases import ReleasesAmong, releases_from
from workbook.triage.culprits import Culprits
from workbook.triage.explanation import Explanation, FailedStep, Goal
from workbook.triage.oracle import Oracle
from workbook.triage.sides.pairing import Shared

R = TypeVar("R", bound=Result)


class Revisions(NamedTuple):
    folder: Path
    good: str
    bad: str


def why(
    workload: Workload,
    good: Subject,
    bad: Subject,
    *,
    repo: str | Path | None = None,
    measure: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    profile: bool = True,
) -> Explanation:
    """Why does the workload behave worse on `bad`? `repo` is a checkout of the likely culprit."""
    question = Question.from_options(measure or ALL, threshold, budget, rtol, atol)
    workload, subjects = workload.frozen(), Sides(good, bad)
    oracle = Oracle.of(subjects.map(workload.on), question)
    progress.tell(oracle.ends.sentence)
    symptom = Explanation(
        comparison=oracle.ends, followed=oracle.measure.name, made_by=oracle.ends.made_by
    )
    if symptom.verdict != "reproduced":
        return symptom
    return _Inquiry(oracle, workload, subjects, Path(repo) if repo else None).explain(
        symptom, profile
    )


class _Inquiry:
    """Each step narrows the last. One that fails leaves the others standing."""

    def __init__(
        self, oracle: Oracle, workload: Workload, subjects: Sides[Subject], repo: Path | None
    ) -> None:
        self._oracle, self._workload, self._subjects, self._repo = oracle, workload, subjects, repo
        self._mixes = Mixes(*subjects)
        self._used_packages: set[str] = set()
        self._failed: list[FailedStep] = []

    def explain(self, symptom: Explanation, profile: bool) -> Explanation:
        changes = self._step("change", None, self._find_changes)
        guilty = list(self._guilty_packages(changes)) if changes else []
        upgrades = [(change, home) for change, home in guilty if self._is_upgrade(change)]

        releases, commit_searches = {}, {}
        for change, home in upgrades:
            search = partial(self._bisect_releases, change, home)
            if bisection := self._step("release", change.name, search):
                releases[change.name] = bisection
        for change, home in guilty:
            search_commits = partial(self._bisect_commits, change, home, releases.get(change.name))
            if bisection := self._step("commit", change.name, search_commits):
                commit_searches[change.name] = bisection

        closest = self._oracle.fault
        for bisection in [*releases.values(), *commit_searches.values()]:
            if bisection.onset and bisection.onset.confirmation and not bisection.onset.doubt:
                closest = bisection.onset.confirmation
        find_line = partial(locate.find, closest, self._oracle.question, profile)
        divergence = self._step("line", None, find_line)
        return replace(
            symptom,
            changes=changes,
            upgrades=frozenset(change.name for change, _ in upgrades),
            releases=releases,
            commits=commit_searches,
            divergence=divergence,
            failed_steps=self._failed,
        )

    def _step(self, goal: Goal, package: str | None, work: Callable[[], R | None]) -> R | None:
        try:
            result = work()
        except WorkbookError as error:
            self._failed.append(FailedStep(goal, package, error.headline))
            return None
        if result:
            progress.tell(result.sentence)
        return result

    def _find_changes(self) -> Culprits:
        modules = self._oracle.ends.modules
        if not modules:  # a function that was only timed has had no whole run
            collector = Collector(
                self._oracle.ends.cases, self._oracle.question, keeps_values=False
            )
            modules = collector.sides.map(lambda side: collector.run(side).modules)
        for subject, loaded in zip(self._subjects, modules, strict=True):
            package_of = subject.environment.modules()
            self._used_packages |= {package_of[name] for name in loaded if package_of.get(name)}
        return culprits.find(self._oracle, self._workload, self._mixes, self._used_packages)

    def _guilty_packages(self, changes: Culprits) -> Iterator[tuple[Change, Subject]]:
        """Each with its home: the good side, with the other changes that the fault needs."""
        for group in changes.groups:
            for change in group:
                if change.kind == "package" and change.name != PYTHON:
                    yield change, self._mixes.subject([other for other in group if other != change])

    def _is_upgrade(self, change: Change) -> bool:
        """Whether it goes from one release on an index to a later one."""
        if not (change.good and change.bad):
            return False
        if any(is_direct(subject.pins[change.name]) for subject in self._subjects):
            return False
        return Version(change.good) < Version(change.bad)

    def _bisect_releases(self, change: Change, home: Subject) -> Bisection:
        versions = releases_from(change.name, str(change.good), str(change.bad))
        labels, needed = list(map(str, versions)), sorted(self._used_packages)
        candidates = ReleasesAmong(self._workload, change.name, labels, Shared(), home, needed)
        bad_end = versions.index(Version(str(change.bad)))
        return Bisector(self._oracle, candidates, bad_end, ends_are_compared=False).run(
            find_fix=True
        )

    def _bisect_commits(
        self, change: Change, home: Subject, releases: Bisection | None
    ) -> Bisection | None:
        revisions = self._revisions(change, releases)
        if not revisions:
            return None
        needed = self._used_packages - {change.name}
        pins = [pin for name, pin in home.pins.items() if name in needed]
        shared = Shared(home.spec.python or home.environment.python, pins, home.env)
        candidates = commits.between(self._workload, *revisions, shared=shared)
        if candidates.package != change.name:  # the repository is another culprit's
            return None
        return from_the_ends(candidates, candidates.bad_end, self._oracle.question, find_fix=False)

    def _revisions(self, change: Change, releases: Bisection | None) -> Revisions | None:
        """Those that the sides were built from, or else the tags of the two closest releases."""
        good, bad = self._subjects.map(lambda subject: next(iter(subject.sources), None))
        if good and bad and good.commit and good.folder == bad.folder:
            return Revisions(good.folder, good.commit, bad.commit or "HEAD")
        if not self._repo:
            return None
        versions = Sides(str(change.good), str(change.bad))
        if releases and releases.onset and not releases.onset.doubt:
            versions = Sides(releases.onset.before.label, releases.onset.after.label)
        tags = versions.map(Repository(self._repo).tag_of)
        if not (tags.good and tags.bad):
            raise InputError(
                f"{self._repo} lacks a tag for {versions.good} or {versions.bad}. Fetch its tags,"
                " or use `workbook bisect`."
            )
        return Revisions(self._repo, tags.good, tags.bad)
