"""Sides that bring their own requirements: a project with a lock, or a folder of scripts."""

from dataclasses import replace

from packaging.requirements import Requirement

from workbook.environments import wheels
from workbook.environments.spec import exact_version, package_of
from workbook.environments.wheels import Source
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.text import listed
from workbook.triage.lists import projects, reading
from workbook.triage.sides.pairing import Shared
from workbook.triage.sides.wanted import Wanted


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
    lock = reading.lock_of(project, projects.FOR_TESTS if _is_for_tests(workload) else ())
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
    """What its files ask for. Beside a lock, that adds only what the lock lacks."""
    project = side.locked or side.files
    if not project:
        return side
    python = str(shared.python or wheels.python_for([project], side.pythons))
    in_lock = set(map(package_of, side.frozen))
    needs = projects.needs_of(project, python, _is_for_tests(workload) and "pytest" not in in_lock)
    if side.locked:
        own = needs.requirements[0 if side.files else 1 :]
        lacking = [text for text in own if package_of(text) not in in_lock]
        frozen, limits = side.frozen + lacking, side.limits | needs.limits
        return replace(side, frozen=frozen, limits=limits, untested=_if_stale(side, own))
    stated = Shared(requirements=side.requirements).with_needs(needs)
    return replace(side, requirements=list(stated.requirements), limits=side.limits | stated.limits)


def _if_stale(side: Wanted, needs: list[str]) -> list[str]:
    """The lock's own tool would renew it first, and so install other releases."""
    unmet = []
    for text in needs:
        locked = [exact_version(pin) for pin in side.frozen if package_of(pin) == package_of(text)]
        versions = list(filter(None, locked))
        if versions and not list(Requirement(text).specifier.filter(versions, prereleases=True)):
            unmet.append(text)
    if not unmet:
        return []
    return [f"The lock file of {side.name} does not meet {listed(unmet)}. Renew it."]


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
