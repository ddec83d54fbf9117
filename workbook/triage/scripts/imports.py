"""Giving two subjects what a workload imports, and the workload the imports that it lacks."""

import sys
from collections.abc import Callable
from contextlib import suppress

from workbook import progress
from workbook.environments import modules
from workbook.errors import ADD_PACKAGE, InputError, Skipped, SubjectError
from workbook.host import lock, reaper
from workbook.subjects import launch
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload

TRY_SECONDS = 10
FINDER = """
def case(names, homes, plain):
    found = []
    for name in names:
        lines = ["from %s import %s" % (home, name) for home in homes]
        own = ["import " + name] if name in plain else []
        for line in own + lines if name in homes else lines + own:
            try:
                exec(line, {})
            except Exception:
                continue
            found.append(line)
            break
    return found
"""


def with_imports(
    workload: Workload, make: Callable[[list[str]], tuple[Subject, Subject]]
) -> tuple[tuple[Subject, Subject], list[str]]:
    """Subjects that hold what a workload imports, and the packages added. `make` takes those."""
    added: list[str] = []
    while True:
        subjects = make(added)
        if not (lacking := [name for name in _lacking(workload, subjects) if name not in added]):
            _supply_names(workload, subjects[0])
            return subjects, added
        added += lacking


def _lacking(workload: Workload, subjects: tuple[Subject, Subject]) -> list[str]:
    if reason := subjects[0].unavailable or subjects[1].unavailable:
        raise Skipped(reason)
    if any(subject.spec.interpreter and not subject.spec.pip for subject in subjects):
        return []  # someone's own environment is used as it is
    imports = ScriptSource(workload.source, workload.folder).imports
    present = [subject.environment.modules() for subject in subjects]
    shared = subjects[0].packages.keys() & subjects[1].packages.keys()
    # A module that a release has dropped is a finding, and not something to install.
    absent = [
        name
        for name in imports
        if not any(one.get(name.split(".")[0]) in {*shared, ""} for one in present)
    ]
    if packages := list(filter(None, map(modules.provider, absent))):
        if not subjects[0].environment.key:  # a new environment has to hold the others too
            packages = list(filter(None, map(modules.provider, imports)))
        return list(dict.fromkeys(packages))
    return (
        _lacking_at_run_time(workload, subjects[0]) if subjects[0].environment.key or absent else []
    )


def _lacking_at_run_time(workload: Workload, subject: Subject) -> list[str]:
    """Libraries import optional packages only when a function needs them."""
    with reaper.scratch() as folder, lock.shared(), progress.step("Trying the script"):
        orders = launch.Orders(folder, lambda *_: TRY_SECONDS, to_exit=False, keep_values=False)
        failures = launch.run(workload.on(subject), orders).failures.values()
    for module in filter(None, (failure.missing_module for failure in failures)):
        if package := modules.provider(module):
            return [] if package in subject.packages else [package]
        if module.isidentifier() and module not in sys.stdlib_module_names:
            raise InputError(
                f"The script needs the module {module}. workbook does "
                f"not know its package, and installs no guessed name. {ADD_PACKAGE}"
            )
    return []


def _supply_names(workload: Workload, subject: Subject) -> None:
    """A snippet often uses a name of the library in question without importing it."""
    outline = ScriptSource(workload.source, workload.folder)
    if not (names := outline.undefined):
        return
    owners, own = subject.environment.modules(), subject.spec.checked or ()
    homes = [name for name in sorted(subject.own_modules) if owners[name] in own and name[0] != "_"]
    homes += [name.split(".")[0] for name in outline.imports]
    plain = [name for name in names if name in homes or name in sys.stdlib_module_names]
    with suppress(SubjectError):
        finder = Workload(source=FINDER, name="imports")
        finder.sees_files = False
        workload.supply(finder.on(subject, names=names, homes=homes, plain=plain).run())
