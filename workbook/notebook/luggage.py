"""The local files that a standalone script must bring along."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path

from workbook.errors import InputError
from workbook.files import read_text
from workbook.host.machine import SECRET
from workbook.records.model import CarriedFile
from workbook.subjects import ledger
from workbook.subjects.workload import Case

ROOM = 1_000_000  # bytes


def packed(cases: Sequence[Case]) -> Iterator[CarriedFile]:
    """The sides' wheels, and the modules and data that the workload has been seen to read."""
    workload, room = cases[0].workload, ROOM
    wheels = {path: path.name for case in cases for path in case.subject.local_wheels.values()}
    read = [one for one in ledger.inputs_of(Path(workload.filename).name) if one != workload.path]
    names = {
        path: str(
            path.relative_to(workload.folder) if path.is_relative_to(workload.folder) else path
        )
        for path in read
        if path.is_file()
    }
    for path, name in sorted((names | wheels).items(), key=lambda pair: pair[0].stat().st_size):
        private = any(part.startswith(".") or SECRET.search(part) for part in Path(name).parts)
        size = path.stat().st_size
        if Path(name).is_absolute() or private or size > room:
            yield {"path": name}
        else:
            room -= size
            yield _carried(path, name)


def _carried(path: Path, name: str) -> CarriedFile:
    """Text stays readable, which also lets it be scrubbed."""
    content = path.read_bytes()
    try:
        if (text := read_text(path)).encode() == content:
            return {"path": name, "text": text}
    except InputError:
        pass
    return {"path": name, "base64": base64.b64encode(content).decode()}
