"""From two subjects down to the change, the release, the commit and the line."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from packaging.version import Version

from workbook import progress
from workbook.environments.commit import Commit, described
from workbook.environments.spec import is_direct, package_of
from workbook.errors import IndexDown, WorkbookError
from workbook.measure.collector import Collector
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ALL, ERROR, VALUE
from workbook.measure.finding import Finding
from workbook.measure.kept import KeptRuns
from workbook.measure.question import Question
from workbook.measure.result import Result
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage import culprits, fixing, why_wording
from workbook.triage.bisect import Bisector, from_the_ends
from workbook.triage.bisection import Bisection
from workbook.triage.candidates import commits
from workbook.triage.candidates.changes import PYTHON, Change, Mixes
from workbook.triage.candidates.releases import ReleasesAmong, releases_from
from workbook.triage.culprits import Culprits
from workbook.triage.explanation import Explanation, FailedStep, Goal
from workbook.triage.handover import local_files, regression_test, showing
from workbook.triage.oracle import Oracle
from workbook.triage.place import locate
from workbook.triage.remedy import Adviser, Remedy
from workbook.triage.scripts import imports
from workbook.triage.shrink import smallest
from workbook.triage.sides import matching
from workbook.triage.sides.pairing import Shared
from workbook.triage.sides.wanted import Words
from workbook.triage.sides.whole import limits_within

R = TypeVar("R", bound=Result)
MAX_EARLIER_FAULTS = 2


class Revisions(NamedTuple):
    folder: Path
    good: str
    bad: str


def why(
    workload: Workload,
    good: Subject | Words,
    bad: Subject | Words,
    *,
    repo: str | Path | None = None,
    measure: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
    profile: bool = True,
    shrink: bool = True,
) -> Explanation:
    """Why does the workload behave worse on `bad`? `repo` is a checkout of the likely culprit.

    The sides are subjects, or the words for them that `matched_subjects` takes.
    """
    question = Question.from_options(measure or ALL, threshold, budget, rtol, atol)
    question = replace(question, kept=KeptRuns())
    workload = workload.frozen()
    subjects = matching.as_subjects(good, bad, workload)
    with progress.step(why_wording.stage("fault")):
        oracle = Oracle.of(subjects.map(workload.on), question)
    progress.tell(oracle.ends.sentence)
    symptom = _symptom(oracle)
    if symptom.verdict != "reproduced":
        return symptom
    inquiry = _Inquiry(oracle, question, workload, subjects, Path(repo) if repo else None)
    explanation = inquiry.explain(symptom, profile)
    if shrink:
        explanation = inquiry.with_smallest_script(explanation)
    for name, text in explanation.files.items():
        local_files.keep(name, text)
    return explanation


def _symptom(oracle: Oracle) -> Explanation:
    return Explanation(
        comparison=oracle.ends,
        followed=oracle.measure.name,
        closest=oracle.fault,
        made_by=oracle.ends.made_by,
    )


class _Inquiry:
    """Each step narrows the last. One that fails leaves the others standing."""

    def __init__(
        self,
        oracle: Oracle,
        question: Question,
        workload: Workload,
        subjects: Sides[Subject],
        repo: Path | None,
    ) -> None:
        self._oracle, self._question, self._workload = oracle, question, workload
        self._subjects, self._repo = subjects, repo
        self._mixes = Mixes(*subjects)
        self._used_packages: set[str] = set()
        self._suspects: set[str] = set()  # to try before the other packages that are used
        self._oracles: dict[Change, Oracle] = {}  # that follow each culprit's fault
        self._failed: list[FailedStep] = []

    def explain(self, symptom: Explanation, profile: bool) -> Explanation:
        found = self._down_to_releases(symptom, depth=0)
        changes, releases, commit_searches = found.changes, found.releases, {}
        guilty = dict(self._guilty_packages(changes)) if changes else {}
        for change, others in guilty.items():
            search_commits = partial(
                self._bisect_commits, change, others, releases.get(change.name)
            )
            if bisection := self._step("commit", change.name, search_commits):
                commit_searches[change.name] = bisection

        first = changes.changes[0].name if changes and changes.groups else ""
        closest = self._oracle.fault
        for bisection in filter(None, (releases.get(first), commit_searches.get(first))):
            if bisection.onset and bisection.onset.confirmation and not bisection.onset.doubt:
                closest = bisection.onset.confirmation
        find_line = partial(locate.find, closest, self._oracle.question, profile)
        divergence = self._step("line", None, find_line)
        return replace(
            found,
            commits=commit_searches,
            divergence=divergence,
            closest=closest,
            adapted=self._adapted(releases),
            agreement=self._agreement(closest),
            fixing_commits=self._fixing_commits(releases, guilty),
            failed_steps=self._failed,
        )

    def _adapted(self, releases: Mapping[str, Bisection]) -> dict[str, str]:
        """Where the one culprit keeps its change, a package that uses it may have followed."""
        if len(self._oracles) != 1 or not releases or not self._workload.has_own_lines:
            return {}
        ((change, oracle),) = self._oracles.items()
        if releases[change.name].good_again or not releases[change.name].first_bad:
            return {}
        cases, used = self._subjects.map(self._workload.on), sorted(self._used_packages)
        needs, pins = self._mixes.bad.environment.needs(), self._mixes.bad.pins
        for user in imports.packages_of(self._workload.source, self._mixes.bad):
            is_user = change.name in {package_of(need.name) for need in needs.get(user, [])}
            if not is_user or user not in pins or is_direct(pins[user]):
                continue
            with progress.step(f"Looking for a fix in {user}"), suppress(WorkbookError):
                if version := fixing.first_adapted(user, change.name, cases, oracle, used):
                    return {user: version}
        return {}

    def _agreement(self, closest: Finding) -> Finding | None:
        """Whoever sees a warning or a cost asks first whether the numbers are still right."""
        if self._oracle.measure in (ERROR, VALUE) or not self._workload.has_own_lines:
            return None
        of_the_ends = self._oracle.ends.results.get(VALUE.name)
        if of_the_ends and of_the_ends.verdict == "not_reproduced":
            return of_the_ends
        question = replace(self._question, measure=VALUE.name).for_a_glance()
        with progress.step("Comparing the results"), suppress(WorkbookError):
            return compare.finding_of(closest.sides.map(lambda side: side.case), question)
        return None

    def _down_to_releases(self, symptom: Explanation, depth: int) -> Explanation:
        changes = self._step("change", None, self._find_changes)
        guilty = dict(self._guilty_packages(changes)) if changes else {}
        upgrades = list(filter(self._is_upgrade, guilty))
        releases = {}
        for change in upgrades:
            search = partial(self._bisect_releases, change, guilty[change], find_fix=not depth)
            if bisection := self._step("release", change.name, search):
                releases[change.name] = bisection
        names = frozenset(change.name for change in upgrades)
        found = replace(symptom, changes=changes, upgrades=names, releases=releases)
        if not (changes and changes.cure):
            return found
        advice = changes.cure
        adviser = Adviser(self._mixes, self._oracles, self._workload, sorted(self._used_packages))
        with suppress(IndexDown):  # the search of releases has then said so
            advice = adviser.best(advice, releases)
        if advice.not_enough and adviser.still_failing and depth < MAX_EARLIER_FAULTS:
            earlier = self._earlier(Oracle(adviser.still_failing, self._question), depth + 1)
            if earlier.advice:
                better = Remedy.between(self._mixes.bad, earlier.advice.cured, advice.good_label)
                kept = better.cured.packages.items()
                given_up = dict(one for one in advice.not_enough.items() if one not in kept)
                advice = replace(better, not_enough=given_up)
            found = replace(found, earlier=earlier)
        return replace(found, advice=advice)

    def _earlier(self, oracle: Oracle, depth: int) -> Explanation:
        """The releases that are the last good ones for some tests may already fail others."""
        subjects = oracle.ends.cases.map(lambda case: case.subject)
        inquiry = _Inquiry(oracle, self._question, self._workload, subjects, None)
        inquiry._suspects = {change.name for change in self._oracles}
        return inquiry._down_to_releases(_symptom(oracle), depth)

    def with_smallest_script(self, found: Explanation) -> Explanation:
        search = partial(smallest.shrink, found.closest, self._oracle.question)
        script = self._step("smallest script", None, search)
        if not (script and script.confirmation):
            return replace(found, smallest=script)
        with progress.step("Writing a regression test"):
            cases = script.confirmation.sides.map(lambda side: side.case)
            shown = showing.of(script, cases, found.followed, found.closest)
            test = regression_test.of(script, shown, script.confirmation)
        return replace(found, smallest=script, shown=shown, test=test)

    def _fixing_commits(
        self, releases: Mapping[str, Bisection], guilty: dict[Change, list[Change]]
    ) -> dict[str, Commit]:
        fixes = {}
        for change, others in guilty.items():
            search = releases.get(change.name)
            if not (self._repo and search and search.recovery and search.first_fixed):
                continue
            versions = Sides(search.recovery.before.label, search.first_fixed)
            with progress.step("Looking for the fixing commit"), suppress(WorkbookError):
                shared = self._shared(change, others)
                tags = commits.tags_of(self._repo, change.name, versions, str(shared.python))
                history = commits.between(self._workload, self._repo, *tags, shared)
                if history.package != change.name:  # the repository is another culprit's
                    continue
                if fix := fixing.first_good(
                    history, search.recovery.cases.good, self._oracles[change]
                ):
                    fixes[change.name] = described(self._repo, fix)
        return fixes

    def _step(self, goal: Goal, package: str | None, work: Callable[[], R | None]) -> R | None:
        try:
            with progress.step(why_wording.stage(goal)):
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
        found, oracles = culprits.find(
            self._oracle,
            self._question,
            self._workload,
            self._mixes,
            self._suspects or self._used_packages,
        )
        self._oracles = {change: oracle for group, oracle in oracles.items() for change in group}
        return found

    def _guilty_packages(self, changes: Culprits) -> Iterator[tuple[Change, list[Change]]]:
        """Each with the other changes that its fault needs."""
        for group in changes.groups:
            for change in group:
                if change.kind in ("package", "folder") and change.name != PYTHON:
                    yield change, [other for other in group if other != change]

    def _home(self, others: list[Change]) -> Subject:
        return self._mixes.subject(self._mixes.with_requirements(others))

    def _is_upgrade(self, change: Change) -> bool:
        """Whether it goes from one release on an index to a later one."""
        if not (change.kind == "package" and change.good and change.bad):
            return False
        if any(is_direct(subject.pins[change.name]) for subject in self._subjects):
            return False
        return Version(change.good) < Version(change.bad)

    def _bisect_releases(self, change: Change, others: list[Change], find_fix: bool) -> Bisection:
        versions = releases_from(change.name, str(change.good), str(change.bad))
        labels, needed = list(map(str, versions)), sorted(self._used_packages)
        home = self._home(others)
        candidates = ReleasesAmong(self._workload, change.name, labels, Shared(), home, needed)
        bad_end = versions.index(Version(str(change.bad)))
        search = Bisector(self._oracles[change], candidates, bad_end, ends_are_compared=False)
        return search.run(find_fix)

    def _bisect_commits(
        self, change: Change, others: list[Change], releases: Bisection | None
    ) -> Bisection | None:
        shared = self._shared(change, others)
        revisions = self._revisions(change, releases, str(shared.python))
        if not revisions:
            return None
        candidates = commits.between(self._workload, *revisions, shared)
        if candidates.package != change.name:  # the repository is another culprit's
            return None
        question = self._oracles[change].question
        return from_the_ends(candidates, candidates.bad_end, question, find_fix=False)

    def _shared(self, change: Change, others: list[Change]) -> Shared:
        """What every commit gets: the other packages that the workload uses, as they are."""
        home = self._home(others)
        if change.kind == "folder" and not home.environment.key:  # nothing needs building
            return Shared(home.spec.python, [], home.env, device=home.device)
        needed = self._used_packages - {change.name}
        pins = [pin for name, pin in home.pins.items() if name in needed]
        python = home.spec.python or str(home.environment.python)
        return Shared(python, pins, home.env, device=home.device, limits=limits_within(home))

    def _revisions(
        self, change: Change, releases: Bisection | None, python: str
    ) -> Revisions | None:
        """Those that the sides were built from, or else the tags of the two closest releases."""
        good, bad = self._subjects.map(lambda subject: next(iter(subject.sources), subject.files))
        if good and bad and good.commit and good.folder == bad.folder:
            return Revisions(good.folder, good.commit, bad.commit or "HEAD")
        if not (self._repo and change.good and change.bad):
            return None
        versions = Sides(change.good, change.bad)
        if releases and releases.onset and not releases.onset.doubt:
            versions = Sides(releases.onset.before.label, releases.onset.after.label)
        return Revisions(self._repo, *commits.tags_of(self._repo, change.name, versions, python))
