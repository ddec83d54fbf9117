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
        return [[i - 1] if i else [] for i in range(len(self.labels))]

    def short(self, label: str) -> str:
        return label

    def describe(self, index: int) -> str:
        return self.labels[index]

    def subjects(self, one: int, other: int) -> tuple[Subject, Subject]:
        good, bad = ([f"{self.package}=={self.labels[i]}"] for i in (one, other))
        return pairing.pair(good, bad, self.shared)


@dataclass(frozen=True)
class ReleasesAmong(Releases):
    """Within one environment, whose other packages stay as they are wherever they can."""

    home: Subject
    needed: Sequence[str]  # the other packages that the workload uses

    def subjects(self, one: int, other: int) -> tuple[Subject, Subject]:
        return self._subject(self.labels[one]), self._subject(self.labels[other])

    def _subject(self, version: str) -> Subject:
        pins, pin = self.home.pins, f"{self.package}=={version}"
        python = ".".join(self.home.environment.python_version.split(".")[:2])
        label = f"{self.package} {version}"
        if pins.get(self.package) == pin:
            return self.home.replace(label=label)
        others = [
            pins[name] if is_direct(pins[name]) else name
            for name in self.needed
            if name in pins and name != self.package
        ]
        dated = pinned_releases(
            [pin, *(pins[name] for name in others if name in pins)], python
        ).values()
        day = max(filter(None, (release.released(python) for release in dated)), default=None)
        found = resolve(
            [pin, *others], python, str(day + timedelta(1)) if day else None, prefer=pins
        )
        return self.home.with_pins((pins | found.pins).values(), python, label)


def releases_from(package: str, good: str, bad: str) -> list[Version]:
    """The good end and every later release, yanked ones too. Only an end may be a pre-release."""
    try:
        ends = Version(good), Version(bad)
    except InvalidVersion as error:
        raise InputError(f"{error}. Give the two ends as plain versions, such as 1.2.0.") from None
    if ends[0] >= ends[1]:
        raise InputError(
            f"The good release, {good}, must come before the bad one, {bad}. Swap them."
        )
    if not (known := listings.releases(package_of(package))):
        raise InputError(f"The package index has no project '{package}'. Check its name.")
    for version in ends:
        if version not in known:
            raise InputError(no_such_release(package, version, list(known)))
    return [one for one in known if one in ends or (one > ends[0] and not one.is_prerelease)]
