"""The subjects and files that have been used, for the record of the cell that used them."""

from pathlib import Path
from typing import Any

from workbook.files import file_digest
from workbook.subjects.subject import Subject

_subjects: dict[str, dict[str, Any]] = {}
_files: dict[str, str | None] = {}


def of_subject(subject: Subject) -> dict[str, Any]:
    """The subject's entry, to which its processes add what they learn."""
    if subject.identity not in _subjects:
        _subjects[subject.identity] = subject.describe()
    return _subjects[subject.identity]


def note_file(path: Path) -> None:
    if str(path) not in _files and (content := file_digest(path)):
        _files[str(path)] = content


def drain() -> tuple[dict[str, dict[str, Any]], dict[str, str | None]]:
    used = dict(_subjects), dict(_files)
    _subjects.clear()
    _files.clear()
    return used
