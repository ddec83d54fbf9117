"""A package's releases as the candidates of a search."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import chain

from packaging.version import InvalidVersion, Version

from workbook.environments import listings, retry, store
from workbook.environments.indexes import USUAL, Indexes
from workbook.environments.listings import Release
from workbook.environments.resolve import (
    MAX_PYTHONS_TRIED,
    nearest_pythons,
    no_such_release,
    pinned_releases,
    release_of,
    resolutions,
    resolve,
    suitable_pythons,
)
from workbook.environments.soundness import Breakage
from workbook.environments.spec import Limits, exact_version, is_direct, minor_version, package_of
from workbook.errors import BuildError, InputError, Unsolvable
from workbook.subjects.subject import Subject, differences
from workbook.subjects.workload import Workload
from workbook.triage import search
from workbook.triage.candidates.changes import Change
from workbook.triage.candidates.history import History
from workbook.triage.intake.sides import pairing
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.whole import limits_within


@dataclass(frozen=True)
class Releases(History):
    """Each keeps the good end's dependencies, as far as they suit it."""

    noun = "release"

    def _release(self, index: int) -> Release | None:
        return release_of(f"{self.package}=={self.labels[index]}", self.shared.limits)

    def day(self, index: int) -> date | None:
        release = self._release(index)
        return release.released() if release else None

    def is_yanked(self, index: int) -> bool:
        release = self._release(index)
        return bool(release and release.is_yanked)

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        """Two that are alike as they were beside the good end need not be built again."""
        if good and bad:
            with suppress(BuildError):
                (_, one), (_, other) = self._paired(0, good), self._paired(0, bad)
                if differences(one, other).keys() == {package_of(self.package)}:
                    return one, other
        return self._paired(good, bad)

    def _paired(self, good: int, bad: int) -> tuple[Subject, Subject]:
        good_pin, bad_pin = (f"{self.package}=={self.labels[index]}" for index in (good, bad))
        subjects = pairing.pair([good_pin], [bad_pin], self.shared)
        forgotten = [one for subject in subjects if (one := self._forgotten_by(subject))]
        if not forgotten or self._is_the_import_at_fault():
            return subjects
        fuller = replace(self.shared, requirements=[*self.shared.requirements, *forgotten])
        return pairing.pair([good_pin], [bad_pin], fuller)

    def _is_the_import_at_fault(self) -> bool:
        """Whether the bad end does not import. Other dependencies could then hide the fault."""
        good, bad = (f"{self.package}=={self.labels[index]}" for index in (0, self.bad_end))
        return bool(pairing.pair([good], [bad], self.shared)[1].environment.broken)

    def _forgotten_by(self, subject: Subject) -> str | None:
        """A known package that its release imports, and does not require."""
        if not subject.environment.broken:
            return None
        broken = _breakage(subject, [package_of(self.package)])
        return broken.lacking if broken else None


@dataclass(frozen=True)
class ReleasesAmong(Releases):
    """Within one environment, whose other packages stay as they are wherever they can."""

    home: Subject
    needed: Sequence[str]  # the other packages that the workload uses

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        """On one Python if any has both and the good one imports there, or each on its own."""
        pins = [f"{self.package}=={self.labels[index]}" for index in (good, bad)]
        for python in _pythons_for(pins, self.home)[:MAX_PYTHONS_TRIED]:
            with suppress(BuildError):
                on_it = self._subject(good, python)
                if not _breakage(on_it, [self.package]):
                    return on_it, self._subject(bad, python)
                break
        return self._subject(good), self._subject(bad)

    def _subject(self, index: int, python: str | None = None) -> Subject:
        version = self.labels[index]
        releases, label = {self.package: version}, f"{self.package} {version}"
        first = _among(self.home, releases, self.needed, label, python)
        if _breakage(first, releases) and self._is_the_import_at_fault():
            return first
        return _working(first, releases, self.needed)

    def _is_the_import_at_fault(self) -> bool:
        bad_end = {self.package: self.labels[self.bad_end]}
        return bool(_breakage(_among(self.home, bad_end, self.needed, "the bad end"), bad_end))


def between(workload: Workload, package: str, good: str, bad: str, shared: Shared) -> Releases:
    versions = releases_from(package, good, bad, shared.limits.indexes_for(package))
    labels, bad_end = list(map(str, versions)), versions.index(Version(bad))
    return Releases(workload, package, labels, search.row(len(labels)), bad_end, shared)


def within(workload: Workload, change: Change, home: Subject, needed: Sequence[str]) -> Releases:
    """Those of one changed package, in an environment that has it."""
    shared = Shared(limits=home.spec.limits)
    alone = between(workload, change.name, str(change.good), str(change.bad), shared)
    return ReleasesAmong(**vars(alone), home=home, needed=needed)


def with_releases(
    home: Subject,
    releases: Mapping[str, str],
    needed: Sequence[str],
    label: str,
    python: str | None = None,
) -> Subject:
    """A subject with other releases of some packages. The rest moves only where it has to."""
    return _working(_among(home, releases, needed, label, python), releases, needed)


def _working(first: Subject, releases: Mapping[str, str], needed: Sequence[str]) -> Subject:
    """A release may need newer dependencies than it says, older ones, or one that it forgot."""
    broken = _breakage(first, releases)
    if not broken or broken.culprit in releases.keys() - {broken.package}:  # which cannot move
        return first
    if broken.lacking:
        with suppress(BuildError):
            fuller = _among(first, releases, needed, first.label, added=[broken.lacking])
            if fuller.pins != first.pins:
                return _working(fuller, releases, needed)
    choices = chain([first], _with_others(first, broken.culprit, releases, needed))
    return retry.first_that_imports(choices, lambda choice: not _breakage(choice, releases))


def _with_others(
    first: Subject, blamed: str, releases: Mapping[str, str], needed: Sequence[str]
) -> Iterator[Subject]:
    """With the dependencies of each date: just the one that is blamed, and then all of them."""
    python = minor_version(first.environment.python_version)
    wanted = [f"{name}=={version}" for name, version in releases.items()]
    tried = [first.pins]
    with suppress(Unsolvable):
        for resolution in resolutions(wanted, python, limits=first.spec.limits):
            versions = {name: exact_version(pin) for name, pin in resolution.pins.items()}
            for moving in ([blamed], list(versions)):
                moved = {name: str(versions[name]) for name in moving if versions.get(name)}
                with suppress(BuildError):  # another package may not accept them
                    choice = _among(first, {**moved, **releases}, needed, first.label, python)
                    if choice.pins not in tried:
                        tried.append(choice.pins)
                        yield choice


def _breakage(subject: Subject, packages: Iterable[str]) -> Breakage | None:
    environment = subject.environment
    return store.breakage(environment, list(packages)) if environment.key else None


def _among(
    home: Subject,
    releases: Mapping[str, str],
    needed: Sequence[str],
    label: str,
    python: str | None = None,
    added: Sequence[str] = (),
) -> Subject:
    pins, own_python = home.pins, minor_version(home.environment.python_version)
    wanted = {name: f"{name}=={version}" for name, version in releases.items()}
    direct = [name for name, pin in pins.items() if is_direct(pin)]
    if own := sorted(wanted.keys() & direct):
        raise BuildError(f"{own[0]} is not from an index here, so no release can take its place.")
    python = python or next(iter(_pythons_for(list(wanted.values()), home)), own_python)
    if python == own_python and wanted.items() <= pins.items() and not added:
        return home.replace(label=label)
    # The others go by name, so that they can move if a release does not accept them.
    others = [name for name in needed if name in pins and name not in wanted]
    by_name = [pins[name] if is_direct(pins[name]) else name for name in others]
    limits = limits_within(home).but_for(wanted)
    as_of = _day_after_newest(list((pins | wanted).values()), python, limits)  # so none goes back
    resolved = resolve([*wanted.values(), *by_name, *added], python, as_of, pins, limits).pins
    if python == own_python:
        python = home.spec.python or str(home.environment.python)
    else:
        pins = {
            name: pin for name, pin in pins.items() if python in suitable_pythons([pin], limits)
        }
    subject = home.with_pins((pins | resolved).values(), python, label)
    subject.spec = replace(subject.spec, limits=limits)
    return subject


def _pythons_for(pins: list[str], home: Subject) -> list[str]:
    """Those that suit them, the nearest to the home's first. What it holds suits its own."""
    own_python = minor_version(home.environment.python_version)
    suitable = suitable_pythons(pins, home.spec.limits)
    new = [pin for pin in pins if pin not in home.pins.values()]
    if own_python in suitable_pythons(new, home.spec.limits):
        suitable = [own_python, *suitable]
    return nearest_pythons(own_python, dict.fromkeys(suitable))


def _day_after_newest(pins: list[str], python: str, limits: Limits) -> str | None:
    days = [release.released(python) for release in pinned_releases(pins, python, limits).values()]
    newest = max(filter(None, days), default=None)
    return str(newest + timedelta(days=1)) if newest else None


def releases_from(package: str, good: str, bad: str, indexes: Indexes = USUAL) -> list[Version]:
    """The good end and every later release, yanked ones too. Only an end may be a pre-release."""
    try:
        first, last = Version(good), Version(bad)
    except InvalidVersion as error:
        raise InputError(f"{error}. Give the two ends as plain versions, such as 1.2.0.") from None
    if first >= last:
        raise InputError(
            f"The good release, {good}, must come before the bad one, {bad}. Swap them."
        )
    known = listings.releases(package_of(package), indexes)
    if not known:
        raise InputError(f"The package index has no project '{package}'. Check its name.")
    for end in (first, last):
        release = None if end in known else listings.find(package_of(package), end, indexes)
        if release and release.version not in known:
            raise InputError(
                f"{package} {end} is not on the first index that has {package}, and a later"
                " one's may be someone else's project. To search the releases of all indexes,"
                " set UV_INDEX_STRATEGY=unsafe-best-match."
            )
        if end not in known:
            raise InputError(no_such_release(package, end, list(known)))
    return [
        version
        for version in known
        if version in (first, last) or (version > first and not version.is_prerelease)
    ]
