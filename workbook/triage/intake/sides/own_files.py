"""Sides that bring their own requirements: a project with a lock, or a folder of scripts."""

from dataclasses import replace

from packaging.requirements import Requirement

from workbook.environments import installed, wheels
from workbook.environments.resolve import resolve
from workbook.environments.spec import applies, exact_version, package_of
from workbook.environments.wheels import Source
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.intake.lists import projects, reading
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted


def with_locks(sides: Sides[Wanted], shared: Shared, workload: Workload | None) -> Sides[Wanted]:
    """Each folder or revision with its own lock, which is one of its changes."""
    good, bad = sides
    return Sides(_with_lock(good, bad, shared, workload), _with_lock(bad, good, shared, workload))


def _with_lock(side: Wanted, other: Wanted, shared: Shared, workload: Workload | None) -> Wanted:
    project = side.files or next(iter(side.sources), None)
    if not project or side.is_whole or side.day:
        return side
    if not side.files and not _is_the_subject(project, other, shared, workload):
        return side
    groups = projects.FOR_TESTS + projects.FOR_DEVELOPMENT if _is_for_tests(workload) else ()
    lock = reading.lock_of(project, groups)
    if not lock:
        return side
    locked = replace(side, **vars(lock), name=str(project), locked=project)
    if not side.files:  # it is then built like the lock's other folders
        locked.sources = side.sources[1:]
        locked.projects = list(dict.fromkeys([project.at(project.folder), *lock.projects]))
    return locked


def _is_the_subject(
    package: Source, other: Wanted, shared: Shared, workload: Workload | None
) -> bool:
    """Its lock does not count against a release of it, or as a library of another project."""
    is_against_release = other.requirements and not (other.sources or other.is_whole or other.day)
    if is_against_release or not shared.follows_locks:
        return False
    working = workload.kind.working if workload else None
    return not working or working.resolve().is_relative_to(package.folder.resolve())


def with_its_needs(side: Wanted, shared: Shared, workload: Workload | None) -> Wanted:
    """What its files ask for. A commit's own requirements are among its changes."""
    project = side.locked or side.files
    if not project:
        return side
    python = str(shared.python or wheels.python_for([project], side.pythons))
    for_tests = _is_for_tests(workload)
    if side.locked:
        return _completed(side, project, python, for_tests)
    needs = projects.needs_of(project, python, for_tests)
    stated = Shared(requirements=side.requirements).with_needs(needs)
    return replace(side, requirements=list(stated.requirements), limits=side.limits | stated.limits)


def _completed(side: Wanted, project: Source, python: str, for_tests: bool) -> Wanted:
    """A lock that the project has outgrown is renewed as its tool would: pins stay if they fit."""
    minor = installed.minor_of(python)
    locked = {package_of(pin): pin for pin in side.frozen if applies(pin, minor)}
    needs = projects.needs_of(project, python, for_tests and "pytest" not in locked)
    own = needs.requirements if side.files else needs.requirements[1:]
    if all(_allows(text, locked.get(package_of(text), text)) for text in own):
        lacking = [text for text in own if package_of(text) not in locked]
        return replace(side, frozen=side.frozen + lacking, limits=side.limits | needs.limits)
    needs = projects.needs_of(project, python, for_tests)
    pins = resolve(needs.requirements, minor, prefer=locked, limits=side.limits | needs.limits).pins
    itself = "" if side.files else projects.package_in(needs.requirements)
    frozen = [pin for name, pin in pins.items() if name != itself]
    return replace(side, frozen=frozen, limits=side.limits | needs.limits)


def _allows(need: str, pin: str) -> bool:
    version = exact_version(pin)
    return not version or Requirement(need).specifier.contains(version, prereleases=True)


def give(subjects: Sides[Subject], files: Sides[Source | None], workload: Workload | None) -> None:
    for subject, its_files in zip(subjects, files, strict=True):
        if its_files:
            subject.files, subject.label = its_files, str(its_files)
    good, bad = files
    script = workload.path.resolve() if workload and workload.path else None
    if script and good and bad and script.is_relative_to(good.folder.resolve()):
        name = script.relative_to(good.folder.resolve())
        texts = [side.read(side.folder / name) for side in (good, bad)]
        if len({text.strip() for text in texts if text is not None}) > 1:
            subjects.bad.untested = [
                *subjects.bad.untested,
                f"{name} itself differs between the commits, but ran as it is now. To run each"
                f" commit's own, give it as a command: `-- python {name}`.",
            ]


def _is_for_tests(workload: Workload | None) -> bool:
    return bool(workload and workload.kind.needs_test_packages)
