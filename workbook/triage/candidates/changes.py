"""What differs between two subjects, and the mixes of the two."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from packaging.requirements import Requirement

from workbook.environments.spec import package_of
from workbook.subjects.subject import Subject
from workbook.text import listed

PYTHON = "python"
MAX_IN_LABEL = 4  # changes


@dataclass(frozen=True)
class Change:
    """`good` and `bad` are versions or values; None where that side lacks it."""

    kind: Literal["package", "variable"]
    name: str
    good: str | None
    bad: str | None

    def __str__(self) -> str:
        return f"{self.name} ({self._shown(self.good)} to {self._shown(self.bad)})"

    def _shown(self, value: str | None) -> str:
        if value is None:
            return "absent" if self.kind == "package" else "unset"
        return value or '""'


class _Installed:
    """One side's packages, read once."""

    def __init__(self, subject: Subject) -> None:
        self.pins = subject.pins
        self.versions = subject.packages
        self.needs = subject.environment.needs()

    def can_move(self, name: str) -> bool:
        """Whether a mix can be given this side's state of a package, which may be its absence."""
        return name in self.pins or name not in self.versions

    def meets(self, need: Requirement) -> bool:
        version = self.versions.get(package_of(need.name))
        return version is not None and need.specifier.contains(version, prereleases=True)


class Mixes:
    """The good side, with some of the changes that lead to the bad one."""

    def __init__(self, good: Subject, bad: Subject) -> None:
        self.good, self.bad = good, bad
        self._in_good, self._in_bad = _Installed(good), _Installed(bad)
        self._package_names = sorted(self._in_good.versions | self._in_bad.versions)
        self.changes: list[Change] = []
        self.fixed: list[str] = []  # packages that differ, but came from a folder and cannot move
        for name in self._package_names:
            good_version = self._in_good.versions.get(name)
            bad_version = self._in_bad.versions.get(name)
            same_pin = self._in_good.pins.get(name) == self._in_bad.pins.get(name)
            if same_pin and good_version == bad_version:
                continue
            if self._in_good.can_move(name) and self._in_bad.can_move(name):
                self.changes.append(Change("package", name, good_version, bad_version))
            else:
                self.fixed.append(name)
        good_python, bad_python = good.environment.python_version, bad.environment.python_version
        if good_python != bad_python:
            self.changes.append(Change("package", PYTHON, good_python, bad_python))
        for name in sorted(good.env | bad.env):
            if good.env.get(name) != bad.env.get(name):
                values = good.shared_env.get(name), bad.shared_env.get(name)
                self.changes.append(Change("variable", name, *values))

    def completed(self, chosen: Iterable[Change]) -> frozenset[Change]:
        """With the other changes that these cannot do without, since packages pin each other."""
        by_name = {change.name: change for change in self.changes if change.kind == "package"}
        complete = set(chosen)
        while True:
            must_move = self._must_also_move(_names(complete, "package"))
            more = {by_name[name] for name in must_move if name in by_name} - complete
            if not more:
                return frozenset(complete)
            complete |= more

    def _must_also_move(self, moved: set[str]) -> set[str]:
        """The packages to take from the bad side too, for each need that this mix breaks."""
        must_move = set()
        for name in self._package_names:
            side = self._in_bad if name in moved else self._in_good
            for need in side.needs.get(name, []):
                needed = package_of(need.name)
                side_of_needed = self._in_bad if needed in moved else self._in_good
                # Only a need that the package's own side met can be broken by the mix.
                if side.meets(need) and not side_of_needed.meets(need):
                    must_move.add(needed if name in moved else name)
        return must_move

    def without(self, dropped: Collection[Change]) -> frozenset[Change]:
        """All the changes but these, and but those that need them."""
        return frozenset(
            change for change in self.changes if self.completed([change]).isdisjoint(dropped)
        )

    def subject(self, chosen: Collection[Change], label: str = "") -> Subject:
        names = [change.name for change in self.changes if change in chosen] or ["no change"]
        label = label or f"{self.good.label} with {listed(names[:MAX_IN_LABEL])}"
        mix = self._with_packages(_names(chosen, "package"), label)
        variables = _names(chosen, "variable")
        mix.env = {name: value for name, value in self.good.env.items() if name not in variables}
        mix.env |= {name: value for name, value in self.bad.env.items() if name in variables}
        return mix

    def _with_packages(self, moved: set[str], label: str) -> Subject:
        """A mix that equals one side is that side, and needs no build."""
        if not moved:
            return self.good.replace(label=label)
        if moved == _names(self.changes, "package") and not self.fixed:
            return self.bad.replace(label=label)
        pins = {name: pin for name, pin in self._in_good.pins.items() if name not in moved}
        pins |= {name: pin for name, pin in self._in_bad.pins.items() if name in moved}
        python_side = self.bad if PYTHON in moved else self.good
        python = python_side.spec.python or str(python_side.environment.python)
        return self.good.with_pins(pins.values(), python, label)


def _names(changes: Iterable[Change], kind: str) -> set[str]:
    return {change.name for change in changes if change.kind == kind}
