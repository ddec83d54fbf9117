"""A package's releases as the candidates of a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from workbook.environments import index
from workbook.environments.resolve import no_such_release
from workbook.environments.spec import package_of
from workbook.errors import BuildError, InputError
from workbook.subjects import pairing
from workbook.subjects.workload import Sides, Workload


@dataclass(frozen=True)
class Releases:
    noun = "release"
    workload: Workload
    package: str
    labels: Sequence[str]
    python: str | Path | None
    requirements: Sequence[str]
    env: Mapping[str, object] | None

    def pair(self, one: int, other: int) -> Sides:
        pins = (f"{self.package}=={self.labels[i]}" for i in (one, other))
        subjects = pairing.matched_subjects(
            *pins, python=self.python, requirements=self.requirements, env=self.env
        )
        for subject in subjects:
            if failure := pairing.import_failure(subject, package_of(self.package)):
                raise BuildError(
                    f"{subject.label} cannot be imported: it {failure.summary}. Choose another"
                    " release, or pin its dependencies."
                )
        return self.workload.on(subjects[0]), self.workload.on(subjects[1])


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
    if not (known := index.releases(package_of(package))):
        raise InputError(f"The package index has no project '{package}'. Check its name.")
    for version in ends:
        if version not in known:
            raise InputError(no_such_release(package, version, list(known)))
    return [one for one in known if one in ends or (one > ends[0] and not one.is_prerelease)]
