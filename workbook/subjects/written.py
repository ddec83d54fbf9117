"""The files that a run wrote or deleted, as outputs to compare."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbook.files import digest
from workbook.subjects.folder import Copy
from workbook.subjects.journal import MAX_TEXT
from workbook.subjects.run import NOWHERE, Deleted, Digested, Output, Run

MAX_NAMED = 100  # any further files are compared together, as one output


def added_to(run: Run, copy: Copy, script: Path) -> Run:
    """Each file goes by its path from the working folder."""
    paths = [path for path in copy.changed() if path != script and "__pycache__" not in path.parts]
    texts, rewritten = dict(run.texts), set()
    for path in paths[:MAX_NAMED]:
        output = Output("file", NOWHERE, os.path.relpath(path, copy.working))
        texts[output] = _content(path)
        if _is_as_before(path, texts[output], Path(copy.as_original(str(path)))):
            rewritten.add(output)
    others = {os.path.relpath(path, copy.working): _content(path) for path in paths[MAX_NAMED:]}
    if others:
        output = Output("file", NOWHERE, f"{next(iter(others))} or a later one")
        texts[output] = Digested(f"{len(others):,} files with digest {digest(others)}")
    return replace(run, texts=texts, rewritten=frozenset(rewritten))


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
    return Digested(f"{size:,} bytes with digest {hashed[:16]}")


def _is_as_before(path: Path, content: str, original: Path) -> bool:
    with suppress(OSError):
        return path.stat().st_size == original.stat().st_size and content == _content(original)
    return False
