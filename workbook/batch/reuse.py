"""What a record depended on, and whether all of it still holds.

The inputs are checked where the params file is, and the setting where the point would run.
"""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from workbook.environments import installed, store
from workbook.errors import WorkbookError
from workbook.files import digest, file_digest, own_source
from workbook.host import machine
from workbook.records.model import FileEntry, Record, SubjectEntry, SubjectState, Surroundings
from workbook.subjects import devices
from workbook.subjects.opened import Opened
from workbook.subjects.usage import UNKNOWN, UNSEEN

# Any variable may steer a library, so all count but those of shells, terminals and schedulers.
SESSION_VARIABLE = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|DISPLAY|STY|WINDOW\w*|HOSTNAME|TMPDIR|MAKE\w*|MFLAGS|PS\d|CI"
    r"|(\w+_)?(\w?TERM|TERMINAL|COLORTERM|SESSION|COLORS?|PID|SOCK|WINDOW)(_\w+)?"
    r"|\w*(INVOCATION|BUILD|JOB|RUN|STARTUP)_ID|(SSH|XDG|DBUS|TMUX|VSCODE|JPY|GITHUB|RUNNER|ACTIONS"
    r"|CI|SLURM|PBS|LSB|DASK|PYTEST|WORKBOOK|JOURNAL)(_\w+)?"
)
CREDENTIAL = re.compile(r"(TOKEN|SECRET|PASSWORD|(API|ACCESS)_?KEY)$")  # these are renewed often


class NamedFiles:
    """The files that a notebook names, as they were before it ran. Some are its outputs."""

    def __init__(self, paths: Iterable[Path], certain: Iterable[Path]) -> None:
        """Those in `certain` count as inputs even if the run changes them."""
        self._before = {path: (_modified_ns(path), file_digest(path)) for path in paths}
        self._certain = set(certain)

    def inputs(self) -> dict[Path, str | None]:
        """All code, and data that the run left alone or that is still absent."""
        return {
            path: content
            for path, (modified, content) in self._before.items()
            if path.suffix == ".py" or path in self._certain or modified == _modified_ns(path)
        }


def as_read(read: Opened, started: float) -> dict[Path, str | None]:
    """What the kernel read. Of a file that has changed since it started, that is not known."""
    digests: dict[Path, str | None] = {}
    if read.has_unseen:
        digests[Path(UNSEEN)] = UNKNOWN
    for path in read.inputs:
        modified = (_modified_ns(path) or 0) / 1e9
        digests[path] = file_digest(path) if modified < started else UNKNOWN
    return digests


def _modified_ns(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return None


def file_entries(digests: Mapping[Path, str | None], folder: Path) -> list[FileEntry]:
    """Paths go from the notebook's folder or from ~, so that they survive scrubbing."""

    def short(path: Path) -> str:
        if not path.is_absolute():
            return str(path)
        if not path.is_relative_to(folder) and path.is_relative_to(Path.home()):
            return f"~/{path.relative_to(Path.home())}"
        return os.path.relpath(path, folder)

    return [{"path": short(path), "digest": digests[path]} for path in sorted(digests)]


def surroundings(subjects: Iterable[SubjectEntry], environment: Mapping[str, str]) -> Surroundings:
    used = [
        SubjectState(
            built=subject["built"],
            interpreter=subject["interpreter"],
            packages=digest(subject["packages"]),
            device=subject["device"],
        )
        for subject in subjects
    ]
    return {
        "workbook": own_source(),
        "machine": digest(machine.describe()),
        "variables": digest({name: text for name, text in environment.items() if _counts(name)}),
        "kernel": digest([installed.existing().python_version, installed.existing().packages()]),
        "subjects": list({digest(state): state for state in used}.values()),
    }


def _counts(variable: str) -> bool:
    """Whether a change to this variable makes a point run again."""
    if machine.RELEVANT.fullmatch(variable):
        return True
    return not (SESSION_VARIABLE.fullmatch(variable) or CREDENTIAL.search(variable))


def inputs_hold(record: Record, request: str, folder: Path) -> bool:
    """Whether the record is a settled answer to this request, from files that have not changed."""
    settled = all(claim["verdict"] != "inconclusive" for claim in record["claims"])
    depends = record.get("depends")
    if record["status"] != "ok" or not settled or not depends:
        return False
    known = all(file["digest"] != UNKNOWN for file in depends["files"])
    return known and not is_outdated(record, request, folder)


def is_outdated(record: Record, request: str, folder: Path) -> bool:
    """Whether the notebook, the parameters or a file that the point read has changed since."""
    if not (depends := record.get("depends")):
        return False
    if depends["request"] != request:
        return True
    return any(
        file["digest"] not in (UNKNOWN, file_digest(folder / os.path.expanduser(file["path"])))
        for file in depends["files"]
    )


def is_unchanged(recorded: Surroundings, environment: Mapping[str, str]) -> bool:
    """Whether a run here would have the same setting."""
    if recorded | {"subjects": []} != surroundings([], environment):
        return False
    try:
        return all(map(_subject_is_unchanged, recorded["subjects"]))
    except WorkbookError:  # its device or its interpreter has gone
        return False


def _subject_is_unchanged(subject: SubjectState) -> bool:
    was = subject["device"]
    device = devices.named(was["kind"]).probe()
    if (device.name, device.driver) != (was["name"], was["driver"]):
        return False
    if subject["built"]:
        found = store.lookup(subject["built"])
    else:
        found = installed.existing(Path(subject["interpreter"] or sys.executable).expanduser())
    return found is not None and digest(found.packages()) == subject["packages"]
