"""What differs between two subjects, and the mixes of the two."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from packaging.requirements import Requirement

from workbook.environments.spec import package_of
from workbook.subjects.subject import Subject
from workbook.text import listed

PYTHON = "python"


@dataclass(frozen=True)
class Change:
    """`good` and `bad` are versions or values; None where that side lacks it."""

    kind: Literal["package", "variable"]
    name: str
    good: str | None
    bad: str | None

    def __str__(self) -> str:
        absent = "absent" if self.kind == "package" else "unset"
        good, bad = (absent if one is None else one or '""' for one in (self.good, self.bad))
        return f"{self.name} ({good} to {bad})"


class Mixes:
    """The good side, with some of the changes that lead to the bad one."""

    def __init__(self, good: Subject, bad: Subject) -> None:
        self.good, self.bad = good, bad
        self._pins, self._versions = (good.pins, bad.pins), (good.packages, bad.packages)
        self._needs = good.environment.needs(), bad.environment.needs()
        self._pythons = [side.environment.python_version for side in (good, bad)]
        names = sorted(self._versions[0] | self._versions[1])
        differing = [
            name
            for name in names
            if any(x[0].get(name) != x[1].get(name) for x in (self._pins, self._versions))
        ]
        movable = [
            x
            for x in differing
            if all(
                x in pins or x not in held
                for pins, held in zip(self._pins, self._versions, strict=True)
            )
        ]
        self.fixed = [name for name in differing if name not in movable]  # they came from a folder
        self.changes = [
            Change("package", name, *(self._version(side, name) for side in (0, 1)))
            for name in movable
        ]
        if self._pythons[0] != self._pythons[1]:
            self.changes.append(Change("package", PYTHON, *self._pythons))
        for name in sorted(good.env | bad.env):
            if good.env.get(name) != bad.env.get(name):
                values = good.shared_env.get(name), bad.shared_env.get(name)
                self.changes.append(Change("variable", name, *values))

    def _version(self, side: int, name: str) -> str | None:
        return self._versions[side].get(name)

    def completed(self, chosen: Iterable[Change]) -> frozenset[Change]:
        """With the other changes that these cannot do without, since packages pin each other."""
        by_name = {one.name: one for one in self.changes if one.kind == "package"}
        found = set(chosen)
        while True:
            moved = {one.name for one in found if one.kind == "package"}
            lacking = set()
            for name in self._versions[0] | self._versions[1]:
                side = int(name in moved)
                for need in self._needs[side].get(name, []):
                    other = package_of(need.name)
                    # Only a need that the package's own side met can be broken by the mix.
                    if self._meets(side, other, need) and not self._meets(
                        int(other in moved), other, need
                    ):
                        lacking.add(other if side else name)
            if not (more := {by_name[name] for name in lacking & by_name.keys()} - found):
                return frozenset(found)
            found |= more

    def _meets(self, side: int, name: str, need: Requirement) -> bool:
        version = self._version(side, name)
        return version is not None and need.specifier.contains(version, prereleases=True)

    def without(self, dropped: Collection[Change]) -> frozenset[Change]:
        """All the changes but these, and but those that need them."""
        return frozenset(one for one in self.changes if self.completed([one]).isdisjoint(dropped))

    def subject(self, chosen: Collection[Change], label: str = "") -> Subject:
        packages = {one.name for one in chosen if one.kind == "package"}
        every = {one.name for one in self.changes if one.kind == "package"}
        names = [one.name for one in self.changes if one in chosen][:4] or ["no change"]
        label = label or f"{self.good.label} with {listed(names)}"
        if not packages or (packages == every and not self.fixed):
            mix = (self.bad if packages else self.good).replace(label=label)
        else:
            pins = {name: pin for name, pin in self._pins[0].items() if name not in packages}
            pins |= {name: pin for name, pin in self._pins[1].items() if name in packages}
            home = self.bad if PYTHON in packages else self.good
            mix = self.good.with_pins(
                pins.values(), home.spec.python or str(home.environment.python), label
            )
        variables = {one.name for one in chosen if one.kind == "variable"}
        mix.env = {name: value for name, value in self.good.env.items() if name not in variables}
        mix.env |= {name: value for name, value in self.bad.env.items() if name in variables}
        return mix
