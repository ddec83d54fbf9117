"""A date as a side: the project's dependencies, as the index had them on that day."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from workbook import progress
from workbook.environments import installed, listings, modules, wheels
from workbook.environments.resolve import (
    CURRENT_PYTHON,
    MAX_PYTHONS_TRIED,
    Resolution,
    pinned_releases,
    pythons_of,
    resolve,
)
from workbook.environments.spec import PYTHONS, Limits, is_direct, package_of, pythons_within
from workbook.errors import BuildError, InputError, option
from workbook.measure.sides import Sides
from workbook.subjects.workload import Workload
from workbook.text import abridged
from workbook.triage.intake.lists import projects
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted

MAX_NAMED = 4


def pinned(
    sides: Sides[Wanted], shared: Shared, workload: Workload | None
) -> tuple[Sides[Wanted], Shared]:
    """Each dated side as a list of pins, and what both get, with the one Python of both."""
    oldest = min((side for side in sides if side.day), key=lambda side: side.day or date.max)
    folder = workload.working if workload and workload.working else Path.cwd()
    dated = _Dated(folder, shared, workload, oldest)
    interpreters = (str(side.interpreter) for side in sides if side.interpreter)
    given = shared.python or next(interpreters, None) or projects.stated_python(folder)
    with progress.step("Looking up the packages of each date", off_clock=True):
        python = installed.minor_of(str(given)) if given else dated.best_python()
        good, bad = sides.map(lambda side: dated.as_pins(side, python) if side.day else side)
        if not given and PYTHONS[python] < PYTHONS[CURRENT_PYTHON] and bad.day:
            bad = replace(bad, untested=bad.untested + dated.held_back(sides.bad, python))
    return Sides(good, bad), replace(dated.with_needs(python), python=shared.python or python)


@dataclass(frozen=True)
class _Dated:
    folder: Path
    shared: Shared
    workload: Workload | None
    oldest: Wanted

    def with_needs(self, python: str) -> Shared:
        for_tests = bool(self.workload and self.workload.kind.needs_test_packages)
        own = projects.needs_of(
            wheels.Source(self.folder, tools_of=self.oldest.day), python, for_tests
        )
        shared = self.shared.with_needs(own)
        if self.workload:
            self.workload.project = projects.package_in(own.requirements)
        if not self.workload or (for_tests and not shared.requirements):  # pytest is no project
            return shared
        imported = filter(None, map(modules.requirement, self.workload.script.imports))
        needs = Shared(requirements=list(dict.fromkeys(imported))).beside(shared.requirements)
        return replace(shared, requirements=needs)

    def best_python(self) -> str:
        """This one if it can, or else the newest that had wheels of everything on the first day."""
        day = self.oldest.day or date.today()
        allowed = pythons_within(wheels.Source(self.folder).pythons()) or list(PYTHONS)
        order = pythons_of(day, allowed)
        if CURRENT_PYTHON in allowed and PYTHONS[CURRENT_PYTHON] <= day:
            order = list(dict.fromkeys([CURRENT_PYTHON, *order]))
        for python in order[:MAX_PYTHONS_TRIED]:
            with suppress(BuildError):
                pins = list(self.resolved(self.oldest, python).pins.values())
                releases = pinned_releases(pins, python, self.with_needs(python).limits)
                if all(release.suits(python) for release in releases.values()):
                    return python
        return order[0]

    def resolved(self, side: Wanted, python: str) -> Resolution:
        shared, own = self.with_needs(python), side.built(python)
        asked = shared.beside([*own.requirements, *side.frozen])
        limits = shared.limits | own.limits
        if not asked:
            raise InputError(
                f"A date stands for a project's dependencies, and {self.folder} states none: it has"
                " no pyproject.toml, setup.py or requirements.txt that does. Run this in the"
                f" project's folder, or name the packages with {option('--with')}."
            )
        try:
            return resolve(
                asked, python, str(side.day), limits=limits.but_for_typed(side.requirements)
            )
        except BuildError:
            _require_all_released(asked, side.day or date.today(), limits)
            raise

    def as_pins(self, side: Wanted, python: str) -> Wanted:
        found, untested = self.resolved(side, python), list(side.untested)
        frozen = list(found.pins.values())
        if found.passed_over:
            untested.append(
                f"{found.passed_over} had come out by {side.day}, but only as source that does not"
                " build here. Install what its build needs, or give a wheel of it with that side."
            )
        if side is self.oldest and (used := [found.pins[name] for name in found.undated]):
            untested.append(
                f"The index has no dates for {abridged(used, MAX_NAMED)}, which is the newest"
                " release. To test an earlier one, add it to the side."
            )
        name = f"the environment of {side.day}"
        return replace(side, frozen=frozen, requirements=[], name=name, untested=untested)

    def held_back(self, side: Wanted, python: str) -> list[str]:
        """An old Python gets no new releases, and the fault may be in those."""
        with suppress(BuildError):
            old, new = (self.resolved(side, one).pins for one in (python, CURRENT_PYTHON))
            later = [pin for name, pin in new.items() if old.get(name, pin) != pin]
            if later := [pin for pin in later if not is_direct(pin)]:
                return [
                    f"Both sides ran on Python {python}, which does not get"
                    f" {abridged(later, MAX_NAMED)}. To test those, give a later good date."
                ]
        return []


def _require_all_released(requirements: list[str], day: date, limits: Limits) -> None:
    for name in (package_of(text) for text in requirements if not is_direct(text)):
        releases = listings.releases(name, limits.indexes_for(name))
        days = (release.released() for release in releases.values())
        first = min(filter(None, days), default=None)
        if first and first > day:
            raise InputError(
                f"On {day} the index did not have {name} yet: its first release is of {first}."
                " Give a later date."
            )
