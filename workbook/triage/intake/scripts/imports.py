"""Giving two subjects what a workload imports, and the workload the imports that it lacks."""

import sys
from collections.abc import Callable
from contextlib import suppress

from packaging.version import Version

from workbook.environments import modules
from workbook.errors import Failure, InputError, Skipped, SubjectError, add_package, option
from workbook.records.ipynb import imported_modules
from workbook.subjects.kinds import Probe
from workbook.subjects.subject import Subject, build_all
from workbook.subjects.workload import Workload
from workbook.triage.intake.scripts import trial

# Runs in the subject. For each name it finds the first import that works: from one of the modules
# in `homes`, or of the name itself.
FINDER = """
def case(names, homes, importable):
    found = []
    for name in names:
        from_homes = ["from %s import %s" % (home, name) for home in homes]
        itself = ["import " + name] if name in importable else []
        lines = itself + from_homes if name in homes else from_homes + itself
        for line in lines:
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
        good, bad = make(added)
        lacking = [name for name in _lacking(workload, good, bad) if name not in added]
        if not lacking:
            _supply_names(workload, good)
            return (good, bad), added
        added += lacking


def _lacking(workload: Workload, good: Subject, bad: Subject) -> list[str]:
    if reason := good.unavailable or bad.unavailable:
        raise Skipped(reason)
    if any(subject.spec.interpreter and not subject.spec.pip for subject in (good, bad)):
        return []  # someone's own environment is used as it is
    build_all([good, bad])
    imports = workload.script.imports
    # A module that a release has dropped is a finding, and not something to install. So it is
    # enough that one side has it, from a package that both have or from no package at all.
    providers = {*(good.packages.keys() & bad.packages.keys()), ""}
    installed = [subject.environment.modules() for subject in (good, bad)]
    absent = [
        name
        for name in imports
        if not any(side.get(name.split(".")[0]) in providers for side in installed)
    ]
    is_built = bool(good.environment.key)
    if packages := _packages_of(absent):
        # Adding to the current environment means building a new one, which needs the others too.
        return packages if is_built else _packages_of(imports)
    may_lack = is_built or absent or not workload.kind.has_known_imports
    if not may_lack or trial.is_left_to_real_runs(workload, good):
        return []
    return _lacking_at_run_time(workload, good, bad) or _lacking_on_bad(workload, good, bad)


def _packages_of(imports: list[str]) -> list[str]:
    return list(dict.fromkeys(filter(None, map(modules.requirement, imports))))


def _lacking_at_run_time(workload: Workload, good: Subject, bad: Subject) -> list[str]:
    """Libraries import optional packages only when a function needs them."""
    failures = trial.failures(workload, good)
    if not workload.kind.has_parts:
        _require_no_other_environment(workload, failures)
    for module in filter(None, (failure.missing_module for failure in failures)):
        if package := modules.provider(module):
            return [] if package in good.packages else _packages_of([module])
        is_needed = not workload.kind.has_parts  # a part that fails on both sides is set aside
        if is_needed and trial.is_third_party(module):
            raise InputError(
                f"The script needs the module {module}. workbook does "
                f"not know its package, and installs no guessed name. {add_package(module)}"
            )
    # Where both fail at one line, the good side may ask only in words for what the bad one names.
    lines = {failure.frames[0][1] for failure in failures if failure.frames}
    on_bad = trial.failures(workload, bad) if lines else []
    missed = [one.missing_module for one in on_bad if one.frames and one.frames[0][1] in lines]
    return _packages_of([name for name in missed if modules.provider(name) not in good.packages])


def _require_no_other_environment(workload: Workload, failures: list[Failure]) -> None:
    for failure in failures:
        if other := trial.other_environment(workload, failure):
            environment, program = other
            raise InputError(
                f"The script starts {environment}/bin/{program}, which would use neither"
                f" side's packages. Start it as plain `{program}`, and each side runs its own."
                f" If the sides lack it, give its package with {option('--with')}."
            )


def _lacking_on_bad(workload: Workload, good: Subject, bad: Subject) -> list[str]:
    """What it fails for want of, though its user had it: that is no fault of its releases."""
    dropped = good.packages.keys() - bad.packages.keys()  # if the script's own line needs it
    # Every environment had it until Python 3.12, and `pip freeze` does not list it.
    unlisted = {"setuptools"} - good.packages.keys() - bad.packages.keys()
    if Version(bad.environment.python_version.rstrip("+")) >= Version("3.12"):
        unlisted = set()
    lacking = []
    for failure in trial.failures(workload, bad) if dropped or unlisted else []:
        package = modules.provider(failure.missing_module)
        if package in unlisted or (package in dropped and len(failure.frames) <= 1):
            lacking.append(failure.missing_module)
    return _packages_of(lacking)


def _supply_names(workload: Workload, subject: Subject) -> None:
    """A snippet often uses a name of the library in question without importing it."""
    names = workload.script.undefined
    if not names or workload.kind.command or workload.kind.needs_ipython:  # as %run defines names
        return
    package_of_module, suspects = subject.environment.modules(), subject.spec.checked or ()
    homes = [
        module
        for module in sorted(subject.own_modules)
        if package_of_module[module] in suspects and not module.startswith("_")
    ]
    homes += [name.split(".")[0] for name in workload.script.imports]
    importable = [name for name in names if name in homes or name in sys.stdlib_module_names]
    with suppress(SubjectError):
        finder = Workload(source=FINDER, name="imports", kind=Probe())
        workload.supply(finder.on(subject, names=names, homes=homes, importable=importable).run())


def packages_of(source: str, subject: Subject) -> list[str]:
    """The installed packages that the code imports itself."""
    owners = subject.environment.modules()
    return sorted({owners[module] for module in imported_modules(source) if owners.get(module)})
