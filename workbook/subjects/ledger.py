"""The subjects and files that have been used, for the record of the cell that used them."""

from dataclasses import dataclass, field
from pathlib import Path

from workbook.files import file_digest
from workbook.subjects.subject import Subject


@dataclass
class Use:
    """A subject, and what its processes have learned."""

    subject: Subject
    workloads: set[str] = field(default_factory=set)
    facts: dict[str, str] = field(default_factory=dict)
    libraries: set[str] = field(default_factory=set)


_uses: dict[str, Use] = {}
_files: dict[str, str | None] = {}


def note_subject(subject: Subject) -> Use:
    """Builds the subject, so that only what could run is recorded."""
    if subject.identity not in _uses:
        subject.variables()
        _uses[subject.identity] = Use(subject)
    return _uses[subject.identity]


def note_workload(subject: Subject, name: str, facts: dict[str, str], files: list[str]) -> None:
    use = note_subject(subject)
    use.workloads.add(name)
    use.facts |= facts
    for path in files:
        note_file(Path(path))


def note_libraries(subject: Subject, paths: list[str]) -> None:
    note_subject(subject).libraries.update("/".join(Path(path).parts[-2:]) for path in paths)


def note_file(path: Path) -> None:
    if str(path) not in _files and (content := file_digest(path)):
        _files[str(path)] = content


def drain() -> tuple[list[Use], dict[str, str | None]]:
    used = list(_uses.values()), dict(_files)
    _uses.clear()
    _files.clear()
    return used
