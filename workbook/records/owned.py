"""Writing in an output folder, where we replace only what we wrote and nobody has changed since."""

import fcntl
import json
import os
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from workbook import progress
from workbook.errors import InputError
from workbook.files import file_digest, write_whole
from workbook.host import lock

LIST = ".workbook-files.json"  # the digest of each report's file, as we wrote it
SET_ASIDE = re.compile(r"\.kept-\d+\.\w+$")
_held = threading.local()


@contextmanager
def locked(out: Path) -> Iterator[None]:
    """Keep other commands from writing in the folder. Take this before the machine lock."""
    if getattr(_held, "out", None) == out:
        yield
        return
    try:
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise PermissionError(0, "Permission denied")
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise InputError(
            f"Cannot write in {out}: {error.strerror}. Choose another --out."
        ) from None
    descriptor = os.open(out, os.O_RDONLY)
    try:
        lock.acquire(descriptor, fcntl.LOCK_EX, "another command's report")
        _held.out = out
        yield
    finally:
        _held.out = None
        os.close(descriptor)


def set_aside(path: Path) -> None:
    """Give a file another name, and say so."""
    names = (path.with_name(f"{path.stem}.kept-{n}{path.suffix}") for n in count(1))
    kept = next(name for name in names if not os.path.lexists(name))
    path.rename(kept)
    progress.tell(f"{path} may hold your changes, so it is kept as {kept}.")


def listed_in(out: Path) -> dict[Path, str]:
    """The files that we wrote in a folder, each with its digest at the time."""
    with suppress(OSError, ValueError, AttributeError):
        digests = json.loads((out / LIST).read_bytes())
        return {out / name: digest for name, digest in digests.items()}
    return {}


def reports_in(out: Path) -> list[Path]:
    """All that we keep in a folder: the files, their list, and the records of each page."""
    files = list(listed_in(out))
    return [*files, out / LIST, *(one.with_suffix("") for one in files if one.suffix == ".html")]


def replace(out: Path, files: Mapping[Path, str | bytes | None]) -> None:
    """Write some files, and delete those given as None. The caller holds the lock.

    A file that is not as we left it is set aside, or left alone if nothing is to take its place.
    """
    digests = listed_in(out)
    try:
        for path, content in files.items():
            unchanged = path in digests and digests[path] == file_digest(path)
            if path.is_symlink() or (path.exists() and not unchanged):
                if content is None:
                    continue
                set_aside(path)
            if content is None:
                path.unlink(missing_ok=True)
                digests.pop(path, None)
            else:
                write_whole(path, content)
                digests[path] = file_digest(path) or ""
    finally:
        write_whole(out / LIST, json.dumps({path.name: digest for path, digest in digests.items()}))
