"""Adding a package that a cell has missed to sides that are alive."""

import shlex
from collections.abc import Mapping

from workbook.environments import modules
from workbook.environments.spec import package_of
from workbook.errors import BuildError, InputError
from workbook.live import arguments
from workbook.live.session import Session, workload_of
from workbook.subjects.live import Outcome
from workbook.subjects.subject import Subject
from workbook.text import listed


def add(session: Session, outcomes: Mapping[str, Outcome], variables: Mapping[str, object]) -> str:
    """Returns its name and version, if one was added. A user's own environment stays as it is."""
    missed = (one.failure.missing_module for one in outcomes.values() if one.failure)
    wanted = next(filter(None, map(modules.requirement, missed)), None)
    if not wanted or session.was_interrupted:
        return ""
    package, present = package_of(wanted), list(session.subjects.values())
    # That only one side lacks it may be the very difference that is sought.
    if any(package in one.packages or not one.environment.key for one in present):
        return ""
    line = f"--with {shlex.quote(wanted)} {session.line}"
    try:
        fuller = arguments.subjects(line, variables, workload_of("pass", session.folder))
        versions = [one.packages.get(package, "") for one in fuller]
    except (BuildError, InputError):  # the cell's own error is then shown, with advice
        return ""
    if not (all(versions) and all(map(_only_adds, present, fuller))):
        return ""
    session.extend(fuller, line)
    return f"{package} {listed(list(dict.fromkeys(versions)))}"


def _only_adds(old: Subject, new: Subject) -> bool:
    return (
        old.environment.python_version == new.environment.python_version
        and old.settings == new.settings
        and old.packages.items() <= new.packages.items()
        and old.local_wheels == new.local_wheels
    )
