"""The files that a run wrote or deleted, as outputs to compare."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from workbook.files import digest
from workbook.subjects.folder import Copy
from workbook.subjects.journal import MAX_TEXT, Output, Place, Run

MAX_NAMED = 100  # any further files are compared together, as one output


class Digested(str):
    """Stands for bytes that were not kept."""


class Deleted(str):
    """Stands for a file that is gone."""


def add_to(run: Run, copy: Copy, script: Path) -> None:
    """Each file goes by its path from the working folder."""
    paths = [path for path in copy.changed() if path != script and "__pycache__" not in path.parts]
    for path in paths[:MAX_NAMED]:
        output = Output("file", Place(0), os.path.relpath(path, copy.working))
        run.texts[output] = content = _content(path)
        if _is_as_before(path, content, Path(copy.as_original(str(path)))):
            run.rewritten.add(output)
    if others := [[os.path.relpath(x, copy.working), _content(x)] for x in paths[MAX_NAMED:]]:
        output = Output("file", Place(0), f"{others[0][0]} or a later one")
        run.texts[output] = Digested(f"{len(others):,} files with digest {digest(others)}")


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
