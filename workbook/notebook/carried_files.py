"""The local files of a standalone script. Code travels with it, and data only if attached."""

import base64
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import ZipFile

from packaging.utils import canonicalize_name

from workbook import named_secrets
from workbook.credentials import SECRET
from workbook.errors import InputError
from workbook.files import read_text
from workbook.records.model import CarriedFile
from workbook.subjects import usage
from workbook.subjects.workload import Case

ROOM = 1_000_000  # bytes


def checked_attachments(names: Sequence[str | Path]) -> list[Path]:
    paths = list(dict.fromkeys(Path(name).expanduser().absolute() for name in names))
    for path in paths:
        if not (path.is_file() and os.access(path, os.R_OK)):
            raise InputError(
                f"Cannot attach {path}: it is no file that can be read. Name each file."
            )
    if (size := sum(path.stat().st_size for path in paths)) > ROOM:
        raise InputError(
            f"The files to attach take {size / 1e6:,.3g} MB, and a report has room for"
            f" {ROOM / 1e6:g} MB. Attach a smaller sample, or send them beside the report."
        )
    return paths


def of(cases: Sequence[Case], attach: Sequence[str | Path]) -> list[CarriedFile]:
    """The files attached, then the wheels and imported modules that fit. The rest are named."""
    case, room = cases[0], ROOM
    read = usage.inputs_of(case.workload.filename)
    found: dict[str, CarriedFile] = {}
    for path in checked_attachments(attach):
        name = _name(path, case)
        name = path.name if os.path.isabs(name) else name
        found[name], room = _carried(path, name), room - path.stat().st_size

    if case.kind.command:  # its reader runs it in their own copy of the project
        return list(found.values())
    code = {_name(path, case): path for path in read.modules if path.is_file()}
    code |= _wheels(cases)
    code = {name: path for name, path in code.items() if not _is_the_project(path, case)}
    for name, path in sorted(code.items(), key=lambda pair: pair[1].stat().st_size):
        private = any(part.startswith(".") or SECRET.search(part) for part in Path(name).parts)
        if name in found or _is_the_script(path, case):
            continue
        if os.path.isabs(name) or private or path.stat().st_size > room:
            found[name] = {"path": name}
        else:
            found[name], room = _carried_code(path, name), room - path.stat().st_size

    for path in sorted(read.data):
        if not _is_the_script(path, case):
            found.setdefault(_name(path, case), {"path": _name(path, case)})
    return list(found.values())


def _wheels(cases: Sequence[Case]) -> dict[str, Path]:
    """Two builds of one version have one name, so each of those gets a folder for its side."""
    everyones = {path for case in cases for path in case.subject.local_wheels.values()}
    names = Counter(path.name for path in everyones)
    wheels = {}
    for number, case in enumerate(cases):
        for path in case.subject.local_wheels.values():
            wheels[f"side-{number}/{path.name}" if names[path.name] > 1 else path.name] = path
    return wheels


def _is_the_project(path: Path, case: Case) -> bool:
    name = canonicalize_name(path.name.partition("-")[0])
    return path.suffix == ".whl" and name == case.workload.project


def _is_the_script(path: Path, case: Case) -> bool:
    """A notebook's own file would bring its outputs and its prose along."""
    return _name(path, case) in (case.workload.script_name, case.workload.name)


def _name(path: Path, case: Case) -> str:
    """Its path as the workload would write it, or else its whole path."""
    for spelling in (Path(os.path.normpath(path)), path.resolve()):
        for folder in (case.workload.folder.resolve(), case.workload.folder, Path.cwd()):
            if spelling.is_relative_to(folder):
                return str(spelling.relative_to(folder))
    return str(path)


def _carried_code(path: Path, name: str) -> CarriedFile:
    """A secret can be taken out of text alone, so other code that holds one stays behind."""
    if path.suffix == ".py":
        with suppress(InputError):
            return {"path": name, "text": read_text(path)}
    parts = [path.read_bytes()]
    if path.suffix == ".whl":
        with ZipFile(path) as wheel:
            parts = [wheel.read(one) for one in wheel.namelist() if one.endswith(".py")]
    if any(named_secrets.in_code(part.decode(errors="replace")) for part in parts):
        return {"path": name}
    return _carried(path, name)


def _carried(path: Path, name: str) -> CarriedFile:
    """Text stays readable, which also lets it be scrubbed."""
    content = path.read_bytes()
    try:
        if (text := read_text(path)).encode() == content:
            return {"path": name, "text": text}
    except InputError:
        pass
    return {"path": name, "base64": base64.b64encode(content).decode()}
