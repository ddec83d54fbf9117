"""What differs between two subjects, and the mixes of the two."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from packaging.requirements import Requirement

from workbook.environments.resolve import nearest_pythons, release_of
from workbook.environments.spec import PYTHONS, Limits, minor_version, package_of
from workbook.errors import BuildError
from workbook.subjects.subject import Subject
from workbook.text import abridged
from workbook.triage.intake.sides.whole import limits_within

PYTHON = "python"
MAX_NAMES, MAX_IN_LABEL = 8, 4  # changes


@dataclass(frozen=True)
class Change:
    """`good` and `bad` are versions or values; None where that side lacks it."""

    kind: Literal["package", "variable", "device", "folder"]
    name: str
    good: str | None
    bad: str | None

    def __str__(self) -> str:
        return f"{self.name} ({self._shown(self.good)} to {self._shown(self.bad)})"

    def _shown(self, value: str | None) -> str:
        if value is None:
            return "absent" if self.kind == "package" else "unset"
        return value or '""'


Group = tuple[Change, ...]  # in the order of `Mixes.changes`


def names_of(changes: Iterable[Change], room: int = MAX_NAMES) -> str:
    return abridged([change.name for change in changes] or ["no change"], room)


@dataclass(frozen=True)
class Installed:
    """One side's packages, as plain data."""

    pins: Mapping[str, str]
    versions: Mapping[str, str]
    needs: Mapping[str, Sequence[Requirement]]
    limits: Limits
    python_version: str
    interpreter: str
    is_just_pins: bool  # whether pins alone made it. If not, a mix may lack something that it has.

    @classmethod
    def of(cls, subject: Subject) -> "Installed":
        environment = subject.environment
        return cls(
            pins=subject.pins,
            versions=subject.packages,
            needs=environment.needs(),
            limits=limits_within(subject),
            python_version=environment.python_version,
            interpreter=subject.spec.python or str(environment.python),
            is_just_pins=bool(environment.key) and not subject.spec.conda,
        )

    @property
    def python(self) -> str:
        return minor_version(self.python_version)

    def runs_on(self, name: str, python: str) -> bool:
        """Whether its release of a package can be installed for that Python."""
        if python == self.python or name not in self.pins:
            return True
        release = release_of(self.pins[name], self.limits)
        return not release or release.suits(python)

    def can_move(self, name: str) -> bool:
        """Whether a mix can be given this side's state of a package, which may be its absence."""
        return name in self.pins or name not in self.versions

    def meets(self, need: Requirement) -> bool:
        version = self.versions.get(package_of(need.name))
        return version is not None and need.specifier.contains(version, prereleases=True)


class Mixes:
    """The good side, with some of the changes that lead to the bad one."""

    @classmethod
    def of(cls, good: Subject, bad: Subject) -> "Mixes":
        return cls(good, bad, Installed.of(good), Installed.of(bad))

    def __init__(self, good: Subject, bad: Subject, in_good: Installed, in_bad: Installed) -> None:
        self.good, self.bad, self._in_good, self._in_bad = good, bad, in_good, in_bad
        self._package_names = sorted({*in_good.versions, *in_bad.versions})
        self.changes: list[Change] = []
        self.immovable: list[str] = []  # packages that differ and have no pin, as conda's libraries
        # What a device swaps in comes and goes with it.
        only_the_device = good.spec == bad.spec and good.device != bad.device
        for name in [] if only_the_device else self._package_names:
            good_version = self._in_good.versions.get(name)
            bad_version = self._in_bad.versions.get(name)
            same_pin = self._in_good.pins.get(name) == self._in_bad.pins.get(name)
            if same_pin and good_version == bad_version:
                continue
            if self._in_good.can_move(name) and self._in_bad.can_move(name):
                self.changes.append(Change("package", name, good_version, bad_version))
            else:
                self.immovable.append(name)
        pythons = in_good.python_version, in_bad.python_version
        if pythons[0] != pythons[1]:
            self.changes.append(Change("package", PYTHON, *pythons))
        for name in sorted(good.env | bad.env):
            if good.env.get(name) != bad.env.get(name):
                values = good.shared_env.get(name), bad.shared_env.get(name)
                self.changes.append(Change("variable", name, *values))
        if good.device != bad.device:
            self.changes.append(Change("device", "the device", good.device, bad.device))
        if good.files != bad.files and (files := good.files or bad.files):
            commits = (side.files.commit if side.files else None for side in (good, bad))
            states = (commit[:10] if commit else "as it stands" for commit in commits)
            self.changes.append(Change("folder", files.folder.resolve().name, *states))

    @property
    def are_rebuilt(self) -> bool:
        """Whether mixes are made in another way than the sides were."""
        are_just_pins = self._in_good.is_just_pins and self._in_bad.is_just_pins
        return bool(_names(self.changes, "package")) and not are_just_pins

    def completed(self, chosen: Iterable[Change]) -> Group:
        """With the other changes that these cannot do without, since packages pin each other."""
        return self._closed(chosen, with_dependents=True)

    def with_requirements(self, chosen: Iterable[Change]) -> Group:
        """With what these require, even if that breaks the pin of a package that stays."""
        return self._closed(chosen, with_dependents=False)

    def _closed(self, chosen: Iterable[Change], with_dependents: bool) -> Group:
        by_name = {change.name: change for change in self.changes if change.kind == "package"}
        closed = set(chosen)
        while True:
            moved, must_move = _names(closed, "package"), set()
            for name, needed in self._broken_needs(moved):
                if name in moved:
                    must_move.add(needed)
                elif with_dependents:
                    must_move.add(name)
            more = {by_name[name] for name in must_move if name in by_name} - closed
            if not more:
                return tuple(change for change in self.changes if change in closed)
            closed |= more

    def _broken_needs(self, moved: set[str]) -> Iterator[tuple[str, str]]:
        """Each package of a mix with one that it needs, and that its own side gave it."""
        for name in self._package_names:
            side = self._side_of(name, moved)
            for need in side.needs.get(name, []):
                needed = package_of(need.name)
                if side.meets(need) and not self._side_of(needed, moved).meets(need):
                    yield name, needed
            if PYTHON in moved and not side.runs_on(name, self._in_bad.python):
                yield name, PYTHON

    def _side_of(self, name: str, moved: set[str]) -> Installed:
        return self._in_bad if name in moved else self._in_good

    def without(self, dropped: Collection[Change]) -> Group:
        """All the changes but these, and but those that need them."""
        return tuple(one for one in self.changes if set(dropped).isdisjoint(self.completed([one])))

    def subject(self, chosen: Collection[Change], label: str = "") -> Subject:
        label = label or f"{self.good.label} with {names_of(chosen, MAX_IN_LABEL)}"
        mix = self._with_packages(_names(chosen, "package"), label)
        variables = _names(chosen, "variable")
        mix.env = {name: value for name, value in self.good.env.items() if name not in variables}
        mix.env |= {name: value for name, value in self.bad.env.items() if name in variables}
        mix.device = (self.bad if _names(chosen, "device") else self.good).device
        mix.files = (self.bad if _names(chosen, "folder") else self.good).files
        return mix

    def control(self, chosen: Collection[Change]) -> Subject:
        """The good side, on the Python of a mix that had to leave the good side's."""
        moved = _names(chosen, "package")
        python = self._python_for(moved)
        if PYTHON in moved or python == self._in_good.interpreter:
            return self.good
        return self.good.with_pins(self.good.pins.values(), python, self.good.label)

    def _with_packages(self, moved: set[str], label: str) -> Subject:
        if not self.are_rebuilt:  # a mix that equals one side is then that side
            if not moved:
                return self.good.replace(label=label)
            if moved == _names(self.changes, "package"):
                return self.bad.replace(label=label)
        pins = {name: pin for name, pin in self._in_good.pins.items() if name not in moved}
        pins |= {name: pin for name, pin in self._in_bad.pins.items() if name in moved}
        limits = self._in_good.limits | self._in_bad.limits
        mix = self.good.with_pins(pins.values(), self._python_for(moved), label)
        mix.spec = replace(mix.spec, limits=limits.but_for(pins))
        return mix

    def _python_for(self, moved: set[str]) -> str:
        """Where Python is not among the changes, the nearest one that has all the packages."""
        own = self._side_of(PYTHON, moved)
        for python in [own.python] if PYTHON in moved else nearest_pythons(own.python, PYTHONS):
            if all(
                self._side_of(name, moved).runs_on(name, python) for name in self._package_names
            ):
                return own.interpreter if python == own.python else python
        raise BuildError("No one Python has wheels for all of these packages.")


def _names(changes: Iterable[Change], kind: str) -> set[str]:
    return {change.name for change in changes if change.kind == kind}
