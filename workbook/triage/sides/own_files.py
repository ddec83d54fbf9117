"""Sides that are commits of a folder of scripts and settings, which is no package."""

from dataclasses import replace
from pathlib import Path

from workbook.environments import namesakes
from workbook.environments.resolve import CURRENT_PYTHON
from workbook.environments.wheels import Source
from workbook.files import file_digest
from workbook.measure.sides import Sides
from workbook.subjects import revisions
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.lists import projects
from workbook.triage.sides.pairing import Shared
from workbook.triage.sides.wanted import Wanted


def with_its_needs(side: Wanted, shared: Shared, for_tests: bool) -> Wanted:
    """A commit's own list of requirements is one of its changes."""
    if not side.files:
        return side
    python = str(shared.python or CURRENT_PYTHON)
    needs = projects.needs_of(_folder(side.files), python, for_tests)
    own = Shared(requirements=side.requirements).with_needs(needs)
    namesakes.require_none(own.requirements, own.limits)
    limits = own.limits.but_for_direct(own.requirements)  # the other commit may differ in those
    return replace(side, requirements=list(own.requirements), limits=side.limits | limits)


def give(subjects: Sides[Subject], files: Sides[Source | None], workload: Workload | None) -> None:
    for subject, its_files in zip(subjects, files, strict=True):
        if its_files:
            subject.files, subject.label = its_files, str(its_files)
    good, bad = files
    script = workload.path.resolve() if workload and workload.path else None
    if script and good and bad and script.is_relative_to(good.folder.resolve()):
        name = script.relative_to(good.folder.resolve())
        digests = {file_digest(_folder(side) / name) for side in (good, bad)}
        if len(digests - {None}) > 1:
            subjects.bad.untested = [
                f"{name} itself differs between the commits, but ran as it is now. To run each"
                f" commit's own, give it as a command: `-- python {name}`."
            ]


def _folder(files: Source) -> Path:
    return revisions.checkout(files).folder if files.commit else files.folder
