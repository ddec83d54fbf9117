"""Two texts of a lock as subjects, with the project as it stands on both."""

from dataclasses import replace

from workbook.environments.spec import Limits, package_of
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, build_all
from workbook.subjects.workload import Workload
from workbook.triage.intake.lists import projects, reading
from workbook.triage.intake.scripts import commands
from workbook.triage.intake.sides import matching, pairing
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted
from workbook.triage.locking.lockfile import Lockfile

LABELS = Sides("the old lock", "the new lock")


def subjects_of(
    lock: Lockfile, texts: Sides[str], workload: Workload, shared: Shared
) -> Sides[Subject]:
    """What the command imports is never added to them: that an upgrade drops it is a fault."""
    sides = Sides(*(_wanted(lock, *one, workload) for one in zip(texts, LABELS, strict=True)))
    shared = pairing.as_stated(replace(shared, python=lock.python), workload, [[]])
    shared = pairing.with_project(shared, workload)
    if workload.kind.runs_tests:
        shared = shared.with_needs(projects.Needs(["pytest"]))
    dropped = lock.versions(texts.good).keys() - lock.versions(texts.bad).keys()
    needs = [need for need in shared.requirements if package_of(need) not in dropped]
    subjects = matching.of_own_files(sides, workload, replace(shared, requirements=needs))
    build_all(subjects)
    commands.require_program(workload, subjects[0])
    return Sides(*subjects).map(lambda subject: subject.replace(device=shared.device))


def _wanted(lock: Lockfile, text: str, label: str, workload: Workload) -> Wanted:
    side = Wanted(name=label)
    for_tests = projects.FOR_TESTS + projects.FOR_DEVELOPMENT
    groups = for_tests if workload.kind.needs_test_packages else ()
    reading.add_text(text, lock.path, side, if_known=groups)
    # Whatever the command needs from another group or extra is still the lock's release.
    locked = (f"{name}>={all[0]},<={all[-1]}" for name, all in lock.versions(text).items())
    side.limits |= Limits(constraints=tuple(locked))
    return side
