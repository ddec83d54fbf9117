"""The files that a run wrote or deleted, as outputs to compare."""

import csv
import hashlib
import io
import json
import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from workbook.files import digest, write_whole
from workbook.subjects.agent import wire
from workbook.subjects.folder import Copy
from workbook.subjects.journal import MAX_TEXT
from workbook.subjects.run import NOWHERE, Deleted, Digested, Output, Run

MAX_NAMED = 100  # any further files are compared together, as one output
MAX_NUMPY_BYTES = 200_000_000  # a larger file is compared by its bytes
CACHES = {"__pycache__", ".pytest_cache"}
HEADER_BYTES = 65536
VERSION = re.compile(rb"\d+(?:\.\d+){2,}")
DELIMITERS = {".csv": ",", ".tsv": "\t"}
CODE = re.compile(
    r"0\d+|-?\d{16,}"
)  # digits that a float would not keep, as in a postcode or an id


def added_to(run: Run, copy: Copy, script: Path, values_folder: Path) -> Run:
    """Each file goes by its path from the working folder."""
    paths = [path for path in copy.changed() if path != script and CACHES.isdisjoint(path.parts)]
    texts, values, rewritten = dict(run.texts), dict(run.values), set()
    for path in paths[:MAX_NAMED]:
        output = Output("file", NOWHERE, os.path.relpath(path, copy.working))
        texts[output] = _content(path)
        # A file that is not what its name says is still compared, by its text or its bytes.
        with suppress(ValueError, OSError, EOFError, RecursionError, csv.Error, BadZipFile):
            if (fields := _fields(path, texts[output])) is not None:
                values[output] = (_stored(fields, values_folder),)
        if _is_as_before(path, texts[output], Path(copy.as_original(str(path)))):
            rewritten.add(output)
    others = {os.path.relpath(path, copy.working): _content(path) for path in paths[MAX_NAMED:]}
    if others:
        output = Output("file", NOWHERE, f"{next(iter(others))} or a later one")
        texts[output] = Digested(f"{len(others):,} files with digest {digest(others)}")
    return replace(run, texts=texts, values=values, rewritten=frozenset(rewritten))


def _content(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return Deleted("deleted")
    size = path.stat().st_size
    if not os.access(path, os.R_OK):
        return Digested(f"{size:,} bytes that cannot be read")
    if size <= MAX_TEXT and b"\0" not in (content := path.read_bytes()):
        with suppress(UnicodeDecodeError):
            return content.decode()
    with path.open("rb") as file:
        hashed = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        start = file.read(HEADER_BYTES)
    digested = Digested(f"{size:,} bytes with digest {hashed[:16]}")
    digested.versions = frozenset(one.decode() for one in VERSION.findall(start))
    return digested


def _fields(path: Path, content: str) -> Any:
    """What a JSON, CSV or numpy file holds. None for any other."""
    if isinstance(content, Deleted):
        return None
    if path.suffix in (".npy", ".npz") and path.stat().st_size <= MAX_NUMPY_BYTES:
        import numpy as np

        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    if isinstance(content, Digested):
        return None
    if path.suffix == ".json":
        return json.loads(content)
    if path.suffix in DELIMITERS:
        return _columns(content, DELIMITERS[path.suffix])
    return None


def _columns(content: str, delimiter: str) -> dict[str, list[Any]]:
    """By their numbers, since the first row may be data, which a report must not quote."""
    rows = filter(None, csv.reader(io.StringIO(content), delimiter=delimiter))
    columns = {}
    for number, cells in enumerate(zip(*rows, strict=True), 1):
        columns[f"column {number}"] = list(map(_cell, cells))
    return columns


def _cell(text: str) -> float | str:
    if CODE.fullmatch(text):
        return text
    try:
        return float(text)
    except ValueError:
        return text


def _stored(value: Any, folder: Path) -> str:
    content = wire.dumps(value)
    name = hashlib.sha256(content).hexdigest()
    if not (folder / name).exists():
        write_whole(folder / name, content)
    return name


def _is_as_before(path: Path, content: str, original: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size == original.stat().st_size and content == _content(original)
    return False
