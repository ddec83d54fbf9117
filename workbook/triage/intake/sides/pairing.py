"""Two subjects that differ in the packages named, and in as little else as can be."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

from packaging.specifiers import SpecifierSet

from workbook import progress
from workbook.environments import installed, modules, namesakes, retry, store, wheels
from workbook.environments.resolve import (
    CURRENT_PYTHON,
    MAX_PYTHONS_TRIED,
    Resolution,
    resolutions,
    resolve,
    suitable_pythons,
)
from workbook.environments.spec import (
    NO_LIMITS,
    Limits,
    Reserved,
    checked_requirement,
    checked_spec,
    exact_version,
    latest_patch,
    package_of,
)
from workbook.environments.wheels import Source
from workbook.errors import BuildError, Unsolvable
from workbook.host import lock
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, build_all
from workbook.subjects.workload import Workload
from workbook.triage.intake.lists import pip, projects, pyproject
from workbook.triage.intake.lists.freeze import Freeze
from workbook.triage.intake.lists.projects import Needs
from workbook.triage.intake.scripts import reading

MAX_IN_LABEL = 3  # packages


@dataclass(frozen=True)
class Shared:
    """What both sides get."""

    python: str | Path | None = None
    requirements: Sequence[str] = ()
    env: Mapping[str, object] | None = None
    device: str | None = None
    limits: Limits = NO_LIMITS
    follows_locks: bool = False  # whether a package's folder or revision brings its own lock

    def with_needs(self, needs: Needs) -> "Shared":
        """Those of a file, which give way to what is already here."""
        typed = _without_doubles(self.requirements, needs.requirements)
        requirements = Shared(requirements=needs.requirements).beside(typed)
        limits = needs.limits.but_for_typed(typed) | self.limits
        return replace(self, requirements=requirements, limits=limits)

    def beside(self, own: Sequence[str]) -> list[str]:
        """A side's own requirements, and those shared ones that they do not override."""
        own = list(map(checked_requirement, own))
        overridden = set(map(package_of, own))
        shared = _without_doubles(self.requirements, own)
        return own + [text for text in shared if package_of(text) not in overridden]


def _without_doubles(requirements: Sequence[str], others: Sequence[str]) -> list[str]:
    """A bare name, as an import gives it, is met by another build, such as a headless one."""
    held = {package_of(checked_requirement(text)) for text in others}
    checked = map(checked_requirement, requirements)
    return [text for text in checked if held.isdisjoint(modules.builds_of(text)[1:])]


@dataclass(frozen=True)
class _Side:
    """One side's requirements, before they are resolved."""

    requirements: list[str]  # its own, and then the shared ones
    own_packages: list[str]
    shared: Shared
    written: date | None  # the date of its wheel, if that was built from source

    def subject(self, resolution: Resolution) -> Subject:
        # The package in question goes first, since descriptions show only the first few pins.
        first = self.own_packages[0]
        pins = sorted(resolution.pins.values(), key=lambda pin: package_of(pin) != first)
        named = [resolution.pins.get(name, name) for name in self.own_packages[:MAX_IN_LABEL]]
        subject = Subject(
            *pins,
            python=self.shared.python or resolution.python,
            env=self.shared.env,
            device=self.shared.device,
            label=", ".join(Subject(pin).label for pin in named),
            as_of=resolution.as_of,
        )
        checked, limits = tuple(self.own_packages), self.shared.limits
        subject.spec = replace(subject.spec, is_resolved=True, checked=checked, limits=limits)
        return subject

    def resolve(self, python: str | None, prefer: Mapping[str, str] | None = None) -> Resolution:
        return next(self._resolutions(python, prefer))

    def _resolutions(
        self, python: str | None, prefer: Mapping[str, str] | None = None
    ) -> Iterator[Resolution]:
        limits = self.shared.limits
        return resolutions(self.requirements, python, None, prefer, limits, self.written)

    def imports_with(self, resolution: Resolution) -> bool:
        """Builds the subject to find out."""
        return not self.subject(resolution).environment.broken

    def first_working(self, resolution: Resolution) -> Resolution:
        return retry.first_that_imports(self._choices(resolution), self.imports_with)

    def _choices(self, first: Resolution) -> Iterator[Resolution]:
        """Then the dependencies of its own date and later, and last the Python of its own date."""
        yield first
        with suppress(Unsolvable):
            yield from (one for one in self._resolutions(first.python) if one.pins != first.pins)
            if not self.shared.python and (own := self.resolve(None)).python != first.python:
                yield own


def pair(good: Sequence[str], bad: Sequence[str], shared: Shared) -> tuple[Subject, Subject]:
    """On one Python and the same dependencies wherever that works.

    The older side gets dependencies of its time, and the newer one keeps those that suit it.
    """
    return of_built(Needs(list(good)), Needs(list(bad)), shared)


def of_built(
    good: Needs, bad: Needs, shared: Shared, days: Sides[date] | None = None
) -> tuple[Subject, Subject]:
    """Wheels that were built from source have no release date, but the `days` of their sources."""
    good_day, bad_day = days or (None, None)
    good_side, bad_side = _side(good, shared, good_day), _side(bad, shared, bad_day)
    if not good.requirements or not bad.requirements:
        return _unmatched(good_side), _unmatched(bad_side)
    if _is_older(bad_side, than=good_side):
        older, newer = _matched(bad_side, good_side, shared)
        return newer, older
    return _matched(good_side, bad_side, shared)


def as_stated(shared: Shared, workload: Workload, sides: Sequence[Sequence[str]]) -> Shared:
    """With the packages and the Python that a script's own metadata asks for."""
    typed = [list(map(checked_requirement, side)) for side in sides]
    python, around = shared.python, _around(workload, [text for side in typed for text in side])
    if workload.pythons and not python:
        fitting = [suitable_pythons(side, around) for side in typed]
        common = [version for version in fitting[0] if version in fitting[-1]]
        stated = SpecifierSet(workload.pythons)
        allowed = [
            version for version in common if latest_patch(version) in stated or version in stated
        ]
        python = allowed[0] if allowed else None
    files, minor = Freeze(), installed.minor_of(str(python or CURRENT_PYTHON))
    pyproject.add_documents(reading.stated_blocks(workload), files, minor)
    pip.reserve_direct(workload.needs, Path(workload.name), files)
    needs = projects.followed(workload.needs, files, str(python or CURRENT_PYTHON))
    return replace(shared, python=python, limits=shared.limits | around).with_needs(needs)


def _around(workload: Workload, typed: Sequence[str]) -> Limits:
    """A script gets none of the packages of the project that it lies in, but shares its indexes."""
    limits = projects.places_around(workload.kind.working or workload.folder, CURRENT_PYTHON)
    if workload.kind.working:  # its project has its say in `with_project`
        return replace(limits, reserved=())
    way_out = " Or move the script out of that project."
    named = [one for one in limits.reserved if one.package in map(package_of, typed)]
    reserved = tuple(Reserved(one.package, one.refusal + way_out) for one in named)
    return replace(limits, reserved=reserved)


def with_project(shared: Shared, workload: Workload, revised: Sequence[Path] = ()) -> Shared:
    """A command is a project's own, so both of its sides get what the project needs.

    `revised` are the folders of which the sides are revisions. Each has its own dependencies.
    """
    working = workload.working
    if not working:
        return shared
    given = shared.python or projects.stated_python(working)
    is_revised = {folder.resolve() for folder in revised} == {working.resolve()}
    if is_revised and not projects.is_package(working):  # even the tests are each commit's own
        return replace(shared, python=given, follows_locks=True)
    python = str(given or wheels.python_for([Source(working)]))
    for_tests = workload.kind.needs_test_packages
    needs = projects.needs_of(Source(working), python, for_tests, is_revised)
    workload.project = projects.package_in(needs.requirements)
    is_compiled = any(".whl" in need and "-none-any" not in need for need in needs.requirements)
    shared = replace(shared, python=python if is_compiled else given, follows_locks=True)
    return shared.with_needs(needs)


def _side(needs: Needs, shared: Shared, written: date | None) -> _Side:
    requirements = shared.beside(needs.requirements)
    own = requirements[: len(needs.requirements)]
    shared = replace(shared, limits=needs.limits | shared.limits.but_for_typed(own))
    namesakes.require_none(requirements, shared.limits)  # before the other side is built
    return _Side(requirements, list(map(package_of, own)), shared, written)


def _unmatched(side: _Side) -> Subject:
    shared = side.shared
    subject = Subject(
        *side.requirements,
        python=shared.python,
        env=shared.env,
        device=shared.device,
    )
    subject.spec = replace(subject.spec, limits=shared.limits)
    return subject


def _is_older(side: _Side, than: _Side) -> bool:
    """By each side's first requirement. One with no pin means the newest release."""
    if side.written and than.written:
        return side.written < than.written
    version, other = exact_version(side.requirements[0]), exact_version(than.requirements[0])
    return version is not None and (other is None or version < other)


def _matched(older: _Side, newer: _Side, shared: Shared) -> tuple[Subject, Subject]:
    python = _python_version(shared.python)
    compared = {*older.own_packages, *newer.own_packages}
    with lock.shared(), progress.step("Matching the dependencies of the two sides", off_clock=True):
        old, new = _resolve_on_one_python(older, newer, python, compared)
        old, new = _build_until_both_import(older, newer, old, new, compared)
        old = _move_closer(older, old, new, compared)
    subjects = older.subject(old), newer.subject(new)
    for subject in subjects:
        if subject.environment.broken:
            subject.remarks.append(f"{subject.environment.broken}.")
    return subjects


def _python_version(python: str | Path | None) -> str | None:
    spec = checked_spec((), (), python, None)
    return installed.existing(spec.interpreter).python_version if spec.interpreter else spec.python


def _resolve_on_one_python(
    older: _Side, newer: _Side, python: str | None, compared: set[str]
) -> tuple[Resolution, Resolution]:
    """If no Python is given and none suits both, each side gets its own."""
    if not python:
        fits_older = suitable_pythons(older.requirements, older.shared.limits)
        fits_newer = suitable_pythons(newer.requirements, newer.shared.limits)
        common = [version for version in fits_older if version in fits_newer]
        for version in common[:MAX_PYTHONS_TRIED]:
            with suppress(BuildError):
                return _resolve_on_one_python(older, newer, version, compared)
    old = older.resolve(python)
    return old, newer.resolve(python, prefer=_dependencies(old, compared))


def _build_until_both_import(
    older: _Side, newer: _Side, old: Resolution, new: Resolution, compared: set[str]
) -> tuple[Resolution, Resolution]:
    """If the older side needs later dependencies to import, the newer one follows it."""
    if not store.lookup(older.subject(old).spec.key):
        with suppress(BuildError):  # it comes again below, where other choices are tried
            build_all([older.subject(old), newer.subject(new)])
    working = older.first_working(old)
    if working is not old:
        new = newer.resolve(new.python, _dependencies(working, compared))
    return working, newer.first_working(new)


def _move_closer(older: _Side, old: Resolution, new: Resolution, compared: set[str]) -> Resolution:
    """Where the newer release needed newer dependencies, the older one may accept them too."""
    differing = _differing(old, new) - compared
    if old.python != new.python or not differing:
        return old
    with suppress(BuildError):
        prefer = _dependencies(new, compared)
        moved = resolve(older.requirements, old.python, new.as_of, prefer, older.shared.limits)
        is_closer = len(_differing(moved, new) - compared) < len(differing)
        if is_closer and older.imports_with(moved):
            return moved
    return old


def _dependencies(resolution: Resolution, compared: set[str]) -> dict[str, str]:
    """Its pins, but for those of the packages that the sides are meant to differ in."""
    return {name: pin for name, pin in resolution.pins.items() if name not in compared}


def _differing(old: Resolution, new: Resolution) -> set[str]:
    return {name for name in old.pins.keys() & new.pins.keys() if old.pins[name] != new.pins[name]}
