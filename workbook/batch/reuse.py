"""What a record depended on, and whether all of it still holds.

The inputs are checked where the params file is, and the setting where the point would run.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import workbook
from workbook.errors import WorkbookError
from workbook.evidence.records import Record
from workbook.files import digest, file_digest
from workbook.subjects import devices, installed, machine, store


class NamedFiles:
    """The files that a notebook names, as they were before it ran. Some are its outputs."""

    def __init__(self, paths: Iterable[Path], certain: Iterable[Path]) -> None:
        self._before = {path: (_stamp(path), file_digest(path)) for path in paths}
        self._certain = set(certain)

    def inputs(self) -> dict[Path, str | None]:
        """All code, and data that the run left alone. An empty file is only a flag."""
        return {
            path: content
            for path, (stamp, content) in self._before.items()
            if path.suffix == ".py" or path in self._certain or (stamp and stamp == _stamp(path))
        }


def _stamp(path: Path) -> int | None:
    with suppress(OSError):
        status = path.stat()
        return status.st_mtime_ns if status.st_size else None
    return None


def file_entries(digests: Mapping[Path, str | None], folder: Path) -> list[dict[str, Any]]:
    """Paths go from the notebook's folder or from ~, so that they survive scrubbing."""

    def short(path: Path) -> str:
        if not path.is_relative_to(folder) and path.is_relative_to(Path.home()):
            return f"~/{path.relative_to(Path.home())}"
        return os.path.relpath(path, folder)

    return [{"path": short(path), "digest": digests[path]} for path in sorted(digests)]


def setting(
    subjects: Iterable[Mapping[str, Any]], environment: Mapping[str, str]
) -> dict[str, Any]:
    used = [
        {
            "built": subject["built"],
            "interpreter": subject["interpreter"],
            "packages": digest(subject["packages"]),
            "device": subject["device"],
        }
        for subject in subjects
    ]
    return _surroundings(environment) | {
        "subjects": list({digest(one): one for one in used}.values())
    }


def inputs_hold(record: Record, request: str, folder: Path) -> bool:
    """Whether the record is a settled answer to this request, from files that have not changed."""
    settled = all(claim["verdict"] != "inconclusive" for claim in record["claims"])
    depends = record.get("depends", {})
    return (
        record["status"] == "ok"
        and settled
        and depends.get("request") == request
        and all(
            file_digest(folder / os.path.expanduser(one["path"])) == one["digest"]
            for one in depends["files"]
        )
    )


def settings_hold(settings: list[dict[str, Any]], environment: Mapping[str, str]) -> list[bool]:
    now = _surroundings(environment)
    probe = cache(devices.probe)

    @cache
    def packages(built: str | None, interpreter: str | None) -> str | None:
        if built:
            found = store.lookup(built)
        else:
            found = installed.existing(*[Path(interpreter).expanduser()] if interpreter else [])
        return digest(found.packages()) if found else None

    def holds(subject: dict[str, Any]) -> bool:
        try:
            was, device = subject["device"], probe(subject["device"]["kind"])
            same_device = (device.name, device.driver) == (was["name"], was["driver"])
            return (
                same_device
                and packages(subject["built"], subject["interpreter"]) == subject["packages"]
            )
        except WorkbookError:
            return False

    return [now.items() <= one.items() and all(map(holds, one["subjects"])) for one in settings]


def _surroundings(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        "workbook": workbook.__version__,
        "machine": digest(machine.describe()),
        "variables": digest(machine.relevant_variables(environment)),
        "kernel": digest([installed.existing().python_version, installed.existing().packages()]),
    }
