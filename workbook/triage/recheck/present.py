"""The workload and the user's own project as they are now, on the bad side as it was."""

from dataclasses import replace
from pathlib import Path

from workbook.environments.spec import checked_requirement, minor_version, package_of
from workbook.environments.wheels import Source
from workbook.errors import BuildError, InputError
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case, Workload
from workbook.text import abridged
from workbook.triage.intake import request
from workbook.triage.intake.lists import projects
from workbook.triage.intake.scripts import commands, reading
from workbook.triage.recheck.baseline import Baseline

MAX_NAMED = 4
COMPARE_ANEW = "To judge the code as it is now, run `workbook compare`."


def workload_of(then: Workload) -> Workload:
    """Read anew. A command is read from the working folder."""
    if then.kind.command:
        workload = commands.read_command(then.kind.command)
        if not then.kind.has_own_lines:
            commands.follow_commits(workload)
        return workload
    if not then.path:
        raise InputError(f"{then.stem} has no file to read again. Give it as workload=.")
    if request.is_report(then.path):  # its code has been agreed to only as it was
        return then
    return reading.read_script(then.path)


def own_projects(case: Case) -> list[Source]:
    """The folders that its side holds as wheels."""
    sources, workload = list(case.subject.sources), case.workload
    is_built = any(package_of(pin) == workload.project for pin in case.subject.local_wheels)
    if workload.working and is_built and not any(_holds(one, case) for one in sources):
        sources.append(Source(workload.working))
    return sources


def _holds(source: Source, case: Case) -> bool:
    return case.workload.folder.resolve().is_relative_to(source.folder.resolve())


def bad_side(baseline: Baseline) -> Subject:
    """A commit of the project that the user works in gives way to that project as it stands."""
    then = baseline.cases.bad
    subject, rebuilt = then.subject.replace(label=then.label), {}

    def as_it_stands(source: Source) -> Source:
        is_own = _holds(source, then) or Path.cwd().is_relative_to(source.folder.resolve())
        return replace(source, commit=None) if is_own else source

    for source in filter(None, [subject.files, *subject.sources]):
        if source != as_it_stands(source):
            subject.label = f"{as_it_stands(source)} as it stands"
    subject.files = subject.files and as_it_stands(subject.files)
    try:
        for source in map(as_it_stands, own_projects(then)):
            wheel = projects.wheel_of(source, minor_version(baseline.python))
            rebuilt[package_of(checked_requirement(str(wheel)))] = checked_requirement(str(wheel))
        pins = tuple(rebuilt.get(package_of(pin), pin) for pin in subject.spec.pip)
        subject.spec = replace(subject.spec, pip=pins, is_resolved=False)
        packages = subject.packages
    except (BuildError, InputError, OSError) as error:
        raise BuildError(
            f"The bad side of the answer, {then.label}, cannot be built now. {error}"
        ) from None
    changed = [
        f"{name} {version}"
        for name, version in baseline.packages.items()
        if packages.get(name, version) != version and name not in rebuilt
    ]
    if changed:
        raise BuildError(
            f"The bad side of the answer, {then.label}, no longer has"
            f" {abridged(changed, MAX_NAMED)}. {COMPARE_ANEW}"
        )
    return subject
