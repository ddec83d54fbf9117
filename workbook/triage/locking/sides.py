"""Two texts of a lock as subjects, with the project as it stands on both."""

from dataclasses import replace

from workbook.environments.spec import Limits
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.intake.lists import projects, reading
from workbook.triage.intake.sides import matching
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted
from workbook.triage.locking.lockfile import Lockfile

LABELS = Sides("the old lock", "the new lock")


def subjects_of(
    lock: Lockfile, texts: Sides[str], workload: Workload, shared: Shared
) -> Sides[Subject]:
    sides = Sides(*(_wanted(lock, *one, workload) for one in zip(texts, LABELS, strict=True)))
    subjects = matching.of_wanted(sides, replace(shared, python=lock.python), workload)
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
