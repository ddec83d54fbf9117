"""The subjects and files that have been used, for the record of the cell that used them."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from workbook import credentials, named_secrets
from workbook.files import digest, file_digest
from workbook.named_secrets import Secrets
from workbook.subjects.opened import Opened
from workbook.subjects.subject import Subject

UNKNOWN = "unknown"  # in place of a digest: what rests on this is never reused
UNSEEN = "(unseen input)"  # in place of a path


@dataclass
class Use:
    """A subject, and what its processes have learned."""

    subject: Subject
    workloads: set[str] = field(default_factory=set)
    facts: dict[str, str] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)


_uses: dict[str, Use] = {}
_files: dict[str, str | None] = {}
_watched: set[tuple[str, str]] = set()
_code: set[tuple[str, str]] = set()  # the name and digest of each workload that ran
_inputs: dict[str, Opened] = {}  # what each workload has read, by its filename


def note_subject(subject: Subject) -> Use:
    """Builds the subject, so that only what could run is recorded."""
    if subject.identity not in _uses:
        subject.variables()  # which builds it
        _uses[subject.identity] = Use(subject)
        _files.update(local_inputs(subject))
    return _uses[subject.identity]


def local_inputs(subject: Subject) -> dict[str, str | None]:
    """The wheels that it is built from. A working folder may change in any way."""
    found = {str(wheel): file_digest(wheel) for wheel in subject.local_wheels.values()}
    if any(not source.commit for source in subject.sources):
        found[UNSEEN] = UNKNOWN
    return found


def note_workload(subject: Subject, filename: str, facts: dict[str, str], files: list[str]) -> None:
    use = note_subject(subject)
    use.workloads.add(Path(filename).name)
    use.facts |= facts
    note_inputs(filename, Opened(modules=set(map(Path, files))))


def note_inputs(workload: str, read: Opened) -> None:
    known = inputs_of(workload)
    known.modules |= read.modules
    known.data |= read.data
    known.has_unseen |= read.has_unseen
    note_secrets(named_secrets.in_files(read.inputs))
    for path in sorted(read.inputs):
        note_file(path)
    if read.has_unseen:
        _files[UNSEEN] = UNKNOWN


def note_secrets(secrets: Secrets) -> None:
    credentials.known.update(named_secrets.stand_ins(secrets))


def inputs_of(workload: str) -> Opened:
    return _inputs.setdefault(workload, Opened())


def is_first(subject: Subject, what: str) -> bool:
    """Whether this cell has yet to run this. Watching files takes time, so one run does it."""
    first = (subject.identity, what) not in _watched
    _watched.add((subject.identity, what))
    return first


def note_code(stamp: dict[str, str]) -> None:
    _code.update(stamp.items())


def code_digest(text: str) -> str:
    return digest(text.strip())


def of_this_cell() -> tuple[set[tuple[str, str]], set[tuple[str, str]]]:
    """The names and digests of the workloads that it has run, and of the files that they read."""
    files = {(path, was) for path, was in _files.items() if was and os.path.isfile(path)}
    return set(_code), files


def note_libraries(subject: Subject, paths: list[str]) -> None:
    note_subject(subject).libraries.update("/".join(Path(path).parts[-2:]) for path in paths)


def note_file(path: Path) -> None:
    if str(path) not in _files and (content := file_digest(path)):
        _files[str(path)] = content


def drain() -> tuple[list[Use], dict[str, str | None]]:
    used = list(_uses.values()), dict(_files)
    _uses.clear()
    _files.clear()
    _watched.clear()
    _code.clear()
    return used
