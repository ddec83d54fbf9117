"""The two sides as people have them, made into subjects that differ only as they were asked to."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypedDict, Unpack

from packaging.utils import canonicalize_name

from workbook.environments import modules, wheels
from workbook.environments.spec import package_of
from workbook.errors import InputError, suggest
from workbook.host import parallel
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, differences
from workbook.subjects.workload import Workload
from workbook.text import listed
from workbook.triage.intake.lists import projects
from workbook.triage.intake.scripts import commands, imports
from workbook.triage.intake.sides import dates, own_files, pairing, wanted, whole
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted, Words


def matched_subjects(
    good: Words,
    bad: Words,
    *,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    workload: Workload | None = None,
) -> tuple[Subject, Subject]:
    """A subject for each side, on one Python and the same dependencies wherever that works.

    A side is a requirement, a wheel, a source folder, FOLDER@REVISION, a freeze file, an
    interpreter, a date, or a list of those. With none, it has only `requirements`, or else is the
    current environment. Given a `workload`, the packages that it imports are added.
    """
    sides = Sides(wanted.read(good), wanted.read(bad))
    shared = Shared(python, requirements, env, follows_locks=True)
    sides = own_files.with_locks(sides, shared, workload)
    if workload is None:
        return _subjects(sides, None, shared)
    if any(side.files for side in sides):
        commands.follow_commits(workload)
    shared = pairing.as_stated(shared, workload, [side.requirements for side in sides])
    if not any(side.day for side in sides):
        shared = _with_project(sides, shared, workload)

    def with_more(more: list[str]) -> tuple[Subject, Subject]:
        fuller = replace(shared, requirements=[*shared.requirements, *more])
        return _subjects(sides, workload, fuller)

    (good_subject, bad_subject), added = imports.with_imports(workload, with_more)
    if added:
        names = map(package_of, added)
        versions = [f"{name} {bad_subject.packages.get(name, '')}".strip() for name in names]
        bad_subject.remarks.append(
            f"Added to both sides, since the script needs them: {listed(versions)}."
        )
    if _came_out_alike(sides, good_subject, bad_subject):
        alike = "The two sides were asked for differently, but came out with the same packages."
        bad_subject.untested = [*bad_subject.untested, alike]
    commands.require_program(workload, good_subject)
    return good_subject, bad_subject


class Settings(TypedDict, total=False):
    """The options of a command that bear on its sides."""

    python: str | Path | None
    requirements: Sequence[str]
    env: Mapping[str, object] | None
    device: str | None
    good_env: Mapping[str, object]
    bad_env: Mapping[str, object]
    good_device: str | None
    bad_device: str | None


def as_subjects(
    good: Subject | Words, bad: Subject | Words, workload: Workload, **settings: Unpack[Settings]
) -> Sides[Subject]:
    for name in settings.keys() - Settings.__optional_keys__:
        known = [*Settings.__annotations__, *Question().options()]
        raise InputError(f"There is no option '{name}'. {suggest(name, known)}")
    if isinstance(good, Subject) and isinstance(bad, Subject):
        if settings:
            raise InputError(f"{listed(list(settings))} cannot change a subject. Give text sides.")
        return Sides(good, bad)
    if isinstance(good, Subject) or isinstance(bad, Subject):
        raise InputError("Give both sides as subjects, or both as text such as 'numpy==2.0.0'.")
    good, bad = matched_subjects(
        good,
        bad,
        python=settings.get("python"),
        requirements=settings.get("requirements", ()),
        env=settings.get("env"),
        workload=workload,
    )
    device = settings.get("device")
    return Sides(
        good.replace(env=settings.get("good_env"), device=settings.get("good_device") or device),
        bad.replace(env=settings.get("bad_env"), device=settings.get("bad_device") or device),
    )


def _with_project(sides: Sides[Wanted], shared: Shared, workload: Workload) -> Shared:
    """An environment that is someone's own is used as it is, if it has what the project needs."""
    if all(side.interpreter and not side.pins for side in sides):
        return shared
    if workload.kind.working and all(side.locked for side in sides):  # each has its own needs
        python = shared.python or projects.stated_python(workload.kind.working)
        return replace(shared, python=python)
    revisions = [side.files or next(iter(side.sources), None) for side in sides]
    folders = [revision.folder for revision in revisions if revision]
    fuller = pairing.with_project(shared, workload, folders if all(revisions) else ())
    is_current = sides.good == sides.bad == Wanted() and not (shared.requirements or shared.python)
    if is_current and set(map(package_of, fuller.requirements)) <= Subject().packages.keys():
        return shared
    return fuller


def _packages_of(imports: Sequence[str]) -> set[str]:
    usual = (modules.provider(name) or canonicalize_name(name.split(".")[0]) for name in imports)
    return {build for package in usual for build in modules.builds_of(package)}


def _subjects(
    sides: Sides[Wanted], workload: Workload | None, shared: Shared
) -> tuple[Subject, Subject]:
    if any(side.day for side in sides):
        sides, shared = dates.pinned(sides, shared, workload)
    return of_own_files(sides, workload, shared)


def of_own_files(
    sides: Sides[Wanted], workload: Workload | None, shared: Shared
) -> tuple[Subject, Subject]:
    """Each side with its own lock or requirements, if it is a project that has any.

    If either side then lists a whole environment, it is built as listed. Otherwise both are
    resolved together.
    """
    sides = own_files.with_locks(sides, shared, workload)
    sides = sides.map(lambda side: own_files.with_its_needs(side, shared, workload))
    if any(side.is_whole for side in sides):
        imported = _packages_of(workload.script.imports if workload else ())
        subjects = whole.subjects_of(sides, shared, imported)
    else:
        subjects = _paired(sides, shared)
    for side, subject in zip(sides, subjects, strict=True):
        subject.label = side.name or ", ".join(map(str, side.sources)) or subject.label
        subject.sources = [*side.sources, *side.projects]
    own_files.give(subjects, sides.map(lambda side: side.files), workload)
    return subjects


def _paired(sides: Sides[Wanted], shared: Shared) -> Sides[Subject]:
    """A side that has no files of its own takes packages from where the other's say."""
    sources = [*sides.good.sources, *sides.bad.sources]
    if sources and not shared.python:
        shared = replace(shared, python=wheels.python_for(sources))
    needs = Sides(*parallel.each(lambda side: side.built(str(shared.python)), sides))
    places = (needs.good.limits | needs.bad.limits).of_places()
    good, bad = (
        own if side.sources or side.files else own._replace(limits=places)
        for side, own in zip(sides, needs, strict=True)
    )
    # Where one side is a release, the date comes from that.
    days = None
    if all(side.sources for side in sides):
        days = sides.map(lambda side: max(source.day for source in side.sources))
    return Sides(*pairing.of_built(good, bad, shared, days))


def _came_out_alike(sides: Sides[Wanted], good: Subject, bad: Subject) -> bool:
    """Equal versions prove that only of packages from an index."""
    if any(side.interpreter or side.conda or not (side.pins or side.day) for side in sides):
        return False
    if sides.good.files != sides.bad.files or sides.good.locked or sides.bad.locked:
        return False
    asked_of_good, asked_of_bad = sides.map(
        lambda side: {*side.pins, *side.limits.constraints, side.day}
    )
    return asked_of_good != asked_of_bad and good.pins == bad.pins and not differences(good, bad)
