"""A repository's commits as the candidates of a search."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from workbook.environments import wheels
from workbook.environments.commit import Commit, described
from workbook.environments.repository import Repository
from workbook.environments.resolve import release_of
from workbook.environments.spec import package_of
from workbook.environments.wheels import Source
from workbook.errors import BuildError, InputError
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.candidates.history import History
from workbook.triage.intake.lists import projects
from workbook.triage.intake.sides import matching
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted

SHORT_HASH = 10
PLAIN_SERIES = ("", "v")  # of tags


@dataclass(frozen=True)
class Commits(History):
    """The good end comes first, then the good commits that branches in the range start from."""

    noun = "commit"
    folder: Path

    def short(self, index: int) -> str:
        return self.labels[index][:SHORT_HASH]

    def commit(self, index: int) -> Commit:
        return described(self.folder, self.labels[index])

    def day(self, index: int) -> date:
        return Repository(self.folder).day(self.labels[index])

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        sources = Sides(good, bad).map(lambda index: Source(self.folder, self.labels[index]))
        sides = sources.map(lambda source: Wanted(sources=[source]))
        subjects = matching.of_own_files(sides, self.workload, self.shared)
        for subject, index in zip(subjects, (good, bad), strict=True):
            subject.label = f"{self.package} {self.short(index)}"
        return subjects


class OwnCommits(Commits):
    """Of a folder of scripts and settings. Nothing is built: runs see each commit's files."""

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        sides = Sides(good, bad).map(lambda i: Wanted(files=Source(self.folder, self.labels[i])))
        return matching.of_own_files(sides, self.workload, self.shared)


def between(workload: Workload, folder: Path, good: str, bad: str, shared: Shared) -> Commits:
    """The commits that `bad` has and `good` lacks, and then those that came after."""
    repository = Repository(folder)
    first, last = _commit(repository, good), _commit(repository, bad)
    history = repository.history(first, last)  # each commit with its parents, the oldest first
    if not history:
        raise InputError(
            f"The good revision, {good}, must come before the bad one, {bad}. Swap them."
        )
    all_parents = [parent for parents in history.values() for parent in parents]
    starts = [parent for parent in all_parents if parent not in history]
    labels = list(dict.fromkeys([first, *starts, *history]))
    index_of = {commit: index for index, commit in enumerate(labels)}
    parents: list[list[int]] = [[] for commit in labels if commit not in history]
    for its_parents in history.values():
        # A commit without parents, such as an imported history's first, follows the good end.
        parents.append([index_of[parent] for parent in its_parents or [first]])
    bad_end = len(labels) - 1
    for commit in repository.since(last):
        parents.append([len(labels) - 1])
        labels.append(commit)
    if not projects.is_package(folder):
        name = folder.resolve().name
        return OwnCommits(workload, name, labels, parents, bad_end, shared, folder.absolute())
    if not shared.python:
        ends = [Source(folder, first), Source(folder, last)]
        shared = replace(shared, python=wheels.python_for(ends, workload.pythons))
    built = projects.of_sources([Source(folder, first)], str(shared.python))
    package = package_of(built.requirements[0])
    return Commits(workload, package, labels, parents, bad_end, shared, folder.absolute())


def _commit(repository: Repository, end: str) -> str:
    """A release, such as `mylib==1.4`, stands for its tag."""
    _, is_release, version = end.partition("==")
    if not is_release:
        return repository.commit(end)
    name = re.sub(r"[-_.]", "[-_.]", package_of(end))
    tags = repository.tags_of(version)
    series = [one for one in tags if re.fullmatch(rf"(?i)({name}|rel|release)?[\W_]*v?", one)]
    if not series:
        raise InputError(
            f"{repository.folder} has no tag of {end}. Fetch its tags, or give that release's"
            " commit in its place."
        )
    return repository.commit(tags[max(series, key=len)])


def tags_of(folder: Path, package: str, versions: Sides[str], python: str) -> Sides[str]:
    """Of two releases. A repository may number several products, each in a series of its own."""
    repository = Repository(folder)
    good, bad = versions.map(repository.tags_of)
    series = sorted(good.keys() & bad.keys(), key=len)
    if len(series) == 1 and series[0] in PLAIN_SERIES:
        return Sides(good[series[0]], bad[series[0]])
    for prefix in series:
        with suppress(BuildError):
            wheel = projects.wheel_of(Source(folder, repository.commit(bad[prefix])), python)
            name, built, *_ = parse_wheel_filename(wheel.name)
            if name == package and built.release == Version(versions.bad).release:
                return Sides(good[prefix], bad[prefix])
    if not (good or bad) and (by_day := _by_their_days(repository, package, versions)):
        return by_day
    raise InputError(
        f"{folder} has no tags that build {package} {versions.good} and {versions.bad}. Fetch its"
        " tags, or give the two revisions to `workbook bisect`."
    )


def _by_their_days(repository: Repository, package: str, versions: Sides[str]) -> Sides[str] | None:
    """For a clone without tags: from before the first came out, to the end of the second's day."""
    releases = versions.map(lambda version: release_of(f"{package}=={version}"))
    first, second = releases.map(lambda release: release.released() if release else None)
    if not (first and second):
        return None
    good, bad = repository.last_before(first), repository.last_before(second + timedelta(days=1))
    return Sides(good, bad) if good and bad and good != bad else None
