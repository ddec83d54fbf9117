"""Listing the files that a workload can reach from its working folder."""

import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from workbook.errors import InputError
from workbook.files import cache_folder
from workbook.host import reaper

MAX_FILES = 500_000
WAY_OUT = (
    "Work in a folder that holds only what the script needs, and name large data by its absolute"
    " path."
)
NOT_FILES = ("/proc/", "/sys/")
ENVIRONMENT_SIGNS = frozenset({"pyvenv.cfg", "conda-meta"})


class Entry(NamedTuple):
    """What changes when a file does. A folder has only a mode, and a link only its target."""

    mode: int
    size: int = 0
    modified: int = 0
    changed: int = 0  # unlike `modified`, no program can set this back
    target: str = ""
    source: str = ""  # where its content is, if not at its own path


Listing = dict[str, Entry]  # by absolute path, with each folder before what it holds


def listing(
    roots: Iterable[Path], is_left_out: Callable[[str], bool], signs: frozenset[str] = frozenset()
) -> Listing:
    """All that lies in some folders, and all that their links lead to.

    An inner folder that holds a name among `signs` is left out, as are our temporary ones.
    """
    signs |= {reaper.SCRATCH_SIGN}
    entries: Listing = {}
    visited: set[str] = set()
    cache = os.path.realpath(cache_folder())
    starts = list(map(str, roots))
    for start in starts:  # which grows as links are found
        for parent in reversed(Path(start).parents[:-1]):
            if parent.is_dir():
                entries.setdefault(str(parent), Entry(stat.S_IFDIR))
        pending = [start]
        while pending:
            path = pending.pop()
            if path in visited or is_left_out(path):
                continue
            if path == cache and path != start:  # built subjects are no part of a project
                continue
            try:
                entry = entries[path] = entry_of(path)
                if stat.S_ISLNK(entry.mode):
                    visited.add(path)
                    starts.append(entry.target)
                elif stat.S_ISDIR(entry.mode):
                    visited.add(path)
                    names = os.listdir(path)
                    prefix = os.path.join(path, "")
                    if path == start or signs.isdisjoint(names):
                        pending += [prefix + name for name in names]
                    else:
                        del entries[path]
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                continue  # the workload could not have read it either
            if len(entries) > MAX_FILES:
                raise InputError(
                    f"Runs work on a copy of {start}, and it is over the limit of {MAX_FILES:,}"
                    f" files. {WAY_OUT}"
                )
    entries.pop("/", None)
    return entries


def entry_of(path: str) -> Entry:
    if f"{path}/".startswith(NOT_FILES):
        return Entry(stat.S_IFCHR)
    status = os.lstat(path)
    if stat.S_ISREG(status.st_mode):
        return Entry(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if stat.S_ISLNK(status.st_mode):
        return Entry(stat.S_IFLNK, target=os.path.realpath(path))
    return Entry(status.st_mode)
