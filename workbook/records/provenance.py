"""A subject as a record holds it."""

import os
from contextlib import suppress

from workbook.environments import commit
from workbook.environments.repository import Repository, git
from workbook.environments.wheels import Source
from workbook.errors import WorkbookError
from workbook.host import machine
from workbook.records.model import CheckoutEntry, SubjectEntry
from workbook.subjects import devices
from workbook.subjects.usage import Use


def subject_entry(use: Use) -> SubjectEntry:
    subject, device = use.subject, devices.named(use.subject.device)
    spec, hardware = device.adapt(subject.spec), device.probe()
    shared_env = subject.shared_env
    entry: SubjectEntry = {
        "label": subject.label,
        "pip": list(spec.pip),
        "conda": list(spec.conda),
        "python": subject.environment.python_version,
        "as_of": subject.environment.as_of,
        "packages": subject.packages,
        "env": shared_env,
        "variables": machine.relevant_variables(subject.variables()) | shared_env,
        "device": {"kind": subject.device, "name": hardware.name, "driver": hardware.driver},
        "built": subject.environment.key,
        "interpreter": str(spec.interpreter) if spec.interpreter else None,
        "workloads": sorted(use.workloads),
        "facts": use.facts,
        "libraries": sorted(use.libraries),
    }
    if subject.environment.key:
        entry["own_index"] = list(filter(subject.has_own_index, subject.pins))
    if subject.files and subject.files.commit:
        entry["files"] = f"{os.path.relpath(subject.files.folder)}@{subject.files.commit}"
    for source in subject.sources:
        with suppress(WorkbookError):  # a folder need not be in git
            entry["checkout"] = _checkout(source)
    return entry


def _checkout(source: Source) -> CheckoutEntry:
    folder = source.folder
    hash = source.commit or Repository(folder).commit("HEAD")
    has_edits = not source.commit and git(folder, "status", "--porcelain", "-uno", ".") != ""
    home = commit.home_of(folder)
    return CheckoutEntry(
        folder=os.path.relpath(folder),
        commit=hash,
        has_edits=has_edits,
        address=f"{home}/commit/{hash}" if home else None,
    )
