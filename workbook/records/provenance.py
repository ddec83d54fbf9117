"""A subject as a record holds it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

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
    for source in filter(None, [subject.files, *subject.sources]):
        with suppress(WorkbookError):  # a folder need not be in git
            entry["checkout"] = _checkout(source)
    return entry


def checkout_among(words: Sequence[str]) -> CheckoutEntry | None:
    """Of a side that is given as FOLDER or FOLDER@REVISION, even if nothing in it can be read."""
    for word in words:
        name, _, revision = (word, "", "") if os.path.isdir(word) else word.rpartition("@")
        folder = Path(name).expanduser()
        with suppress(WorkbookError):
            if name and Repository(folder).commit("HEAD") and Repository(folder).tracked():
                pinned = Repository(folder).commit(revision) if revision else None
                return _checkout(Source(folder, pinned))
    return None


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
