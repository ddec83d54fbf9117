"""A package's releases as the candidates of a search."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import ClassVar

from packaging.version import InvalidVersion, Version

from workbook.environments import listings
from workbook.environments.resolve import no_such_release, pinned_releases, resolve
from workbook.environments.spec import is_direct, package_of
from workbook.errors import InputError
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.sides import pairing
from workbook.triage.sides.pairing import Shared


@dataclass(frozen=True)
class Releases:
    """Each pair is resolved afresh, with the dependencies of its time."""

    noun: ClassVar[str] = "release"
    workload: Workload
    package: str
    labels: Sequence[str]
    shared: Shared

    @property
    def parents(self) -> list[list[int]]:
        return [[], *([index - 1] for index in range(1, len(self.labels)))]

    def short(self, label: str) -> str:
        return label

    def title(self, index: int) -> None:
        return None

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        good_pin, bad_pin = (f"{self.package}=={self.labels[index]}" for index in (good, bad))
        return pairing.pair([good_pin], [bad_pin], self.shared)


@dataclass(frozen=True)
class ReleasesAmong(Releases):
    """Within one environment, whose other packages stay as they are wherever they can."""

    home: Subject
    needed: Sequence[str]  # the other packages that the workload uses

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        return self._subject(self.labels[good]), self._subject(self.labels[bad])

    def _subject(self, version: str) -> Subject:
        pins, pin = self.home.pins, f"{self.package}=={version}"
        python = ".".join(self.home.environment.python_version.split(".")[:2])
        label = f"{self.package} {version}"
        if pins.get(self.package) == pin:
            return self.home.replace(label=label)
        needed = [name for name in self.needed if name in pins and name != self.package]
        # The others go by name, so that they can move if this release does not accept them.
        movable = [name for name in needed if not is_direct(pins[name])]
        others = [name if name in movable else pins[name] for name in needed]
        as_of = _day_after_newest([pin, *(pins[name] for name in movable)], python)
        resolved = resolve([pin, *others], python, as_of, prefer=pins)
        return self.home.with_pins((pins | resolved.pins).values(), python, label)


def _day_after_newest(pins: list[str], python: str) -> str | None:
    days = [release.released(python) for release in pinned_releases(pins, python).values()]
    newest = max(filter(None, days), default=None)
    return str(newest + timedelta(days=1)) if newest else None


def releases_from(package: str, good: str, bad: str) -> list[Version]:
    """The good end and every later release, yanked ones too. Only an end may be a pre-release."""
    try:
        first, last = Version(good), Version(bad)
    except InvalidVersion as error:
        raise InputError(f"{error}. Give the two ends as plain versions, such as 1.2.0.") from None
    if first >= last:
        raise InputError(
            f"The good release, {good}, must come before the bad one, {bad}. Swap them."
        )
    known = listings.releases(package_of(package))
    if not known:
        raise InputError(f"The package index has no project '{package}'. Check its name.")
    for end in (first, last):
        if end not in known:
            raise InputError(no_such_release(package, end, list(known)))
    return [
        version
        for version in known
        if version in (first, last) or (version > first and not version.is_prerelease)
    ]
