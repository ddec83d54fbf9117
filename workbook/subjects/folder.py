"""A run's private copy of the user's files, and the files that it changed.

A copy mirrors absolute paths: `/a/b` lies at `HOME/a/b`. So `..` and links stay inside it. Copies
are kept between runs, and only what has changed, there or in the original, is copied again.
"""

import errno
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from workbook import progress
from workbook.environments.wheels import Source
from workbook.errors import Failure, InputError
from workbook.host import parallel, reaper
from workbook.subjects import revisions, tree
from workbook.subjects.tree import Entry, Listing
from workbook.text import plural

HOME = "workbook-copy"  # a name by which a copy's paths are known in what a run prints
MAX_BYTES = 50 * 10**9
LARGE_FILE = 16 * 10**6  # from here on, starting `cp` costs little beside the copying
NOT_FOUND = re.compile(r"No such file or directory: '([^']+)'")
MAX_BYTES_TWICE = 500 * 10**6
MANY_FILES = 2000  # copying more takes long enough to be announced
NOT_COPIED = (
    "Runs work on a copy of your files, and `{}` was not among them. Name it by its absolute path,"
    " or run a command from a folder that holds it, as in `-- python scripts/job.py`."
)


@dataclass(frozen=True)
class View:
    """What a run sees. No path leads through a link."""

    working: Path
    roots: tuple[Path, ...] = ()
    hidden: frozenset[str] = frozenset()
    commit: Source | None = None  # whose files stand in place of those that git tracks

    def listing(self) -> Listing:
        entries = tree.listing(self.roots, self.hidden.__contains__, tree.ENVIRONMENT_SIGNS)
        if self.commit and self.commit.commit:
            return revisions.laid_over(entries, self.commit)
        return entries


class Copy:
    """One run's at a time. Use it in a `with` block, or give it back."""

    def __init__(self) -> None:
        self.top = str(reaper.scratch_folder().resolve() / HOME)
        self._originals: Listing = {}  # each file as it was when it was copied
        self._copies: Listing = {}  # each copy as it was when it was made
        self._after_run: Listing | None = None  # kept to spare the next run a second listing
        self.working = Path(self.top)

    def path(self, original: str | Path) -> Path:
        return Path(f"{self.top}{original}")

    def as_original(self, text: str) -> str:
        """Text that speaks of the user's own paths, and not of the copy's."""
        return text.replace(self.top, "")

    def original_failure(self, failure: Failure) -> Failure:
        frames = [(self.as_original(file), line, name) for file, line, name in failure.frames]
        if lacking := self._lacking(failure.message):
            failure = replace(failure, refused=NOT_COPIED.format(lacking))
        message, details = self.as_original(failure.message), self.as_original(failure.details)
        return replace(failure, message=message, details=details, frames=tuple(frames))

    def _lacking(self, message: str) -> str | None:
        """A file of the user's that a run did not find, since it lies outside what was copied."""
        named = NOT_FOUND.search(message)
        path = os.path.normpath(self.working / named[1]) if named else ""
        original = self.as_original(path)
        if original != path and original not in self._originals and os.path.exists(original):
            return original
        return None

    def changed(self) -> list[Path]:
        """The files in it that the run has written or deleted."""
        self._after_run = now = self._listing()
        changed = []
        for path in now.keys() | self._copies.keys():
            before, after = self._copies.get(path), now.get(path)
            if before != after and (_is_file(before) or _is_file(after)):
                changed.append(self.path(path))
        return sorted(changed)

    def move(self) -> None:
        """Two copies have two paths. What holds its own must then vary, or pass for a finding."""
        os.makedirs(self.top, exist_ok=True)
        old, self.top = self.top, str(reaper.scratch_folder().resolve() / HOME)
        os.rename(old, self.top)
        os.rmdir(os.path.dirname(old))

    def give_back(self) -> None:
        _idle.append(self)

    def __enter__(self) -> "Copy":
        return self

    def __exit__(self, *_: object) -> None:
        self.give_back()

    def renew(self, view: View) -> None:
        """Make it equal to the user's files as they stand."""
        os.makedirs(self.top, exist_ok=True)  # /tmp cleaners visit long-lived kernels
        originals = view.listing()
        kept = self._remove_changed(originals)
        lacking = {path: entry for path, entry in originals.items() if path not in kept}
        size = _require_room(view, lacking, self.top)
        title = f"Copying {view.working} ({plural(len(lacking), 'file')}, {size / 1e6:,.0f} MB)"
        is_slow = size > LARGE_FILE or len(lacking) > MANY_FILES
        with progress.step(title, off_clock=True) if is_slow else nullcontext():
            for path, entry in lacking.items():
                self._add(path, entry)
        self.working = self.path(view.working)
        self.working.mkdir(parents=True, exist_ok=True)

    def follow(self, view: View, originals: Listing) -> None:
        """Bring in what the user has changed since. What the run wrote elsewhere stays."""
        gone = sorted(self._copies.keys() - originals.keys(), reverse=True)
        edited = {
            path: entry
            for path, entry in originals.items()
            if path not in self._copies or entry != self._originals[path]
        }
        _require_room(view, edited, self.top)
        for path in [*gone, *edited]:
            copy = self.path(path)
            if os.path.realpath(copy.parent) != str(copy.parent):
                continue  # the run has put a link there, which may lead anywhere
            if any(map(Path.is_file, copy.parents)):
                continue  # or a file of its own, in the place of a folder
            self._copies.pop(path, None)
            if copy.is_symlink() or copy.is_file():
                copy.unlink()
            with suppress(OSError):  # a folder stays while it holds what the run wrote
                copy.rmdir()
            if path in edited and not copy.exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                self._add(path, edited[path])

    def _listing(self) -> Listing:
        """It follows no link, since a run may have made one to anywhere."""
        entries: Listing = {}
        pending = [""]
        while pending:
            folder = pending.pop()
            if not os.access(self.top + folder, os.R_OK | os.W_OK | os.X_OK):
                os.chmod(self.top + folder, stat.S_IRWXU)
            for name in os.listdir(self.top + folder):
                path = f"{folder}/{name}"
                entries[path] = tree.entry_of(self.top + path)
                if stat.S_ISDIR(entries[path].mode):
                    pending.append(path)
        return entries

    def _remove_changed(self, originals: Listing) -> set[str]:
        """Returns the paths that are still good."""
        present = self._after_run or self._listing()
        self._after_run = None
        kept = {""}  # the top folder
        for path, entry in present.items():
            if path.rpartition("/")[0] not in kept:
                continue  # it went with its folder
            if entry == self._copies.get(path) and originals.get(path) == self._originals[path]:
                kept.add(path)
            elif stat.S_ISDIR(entry.mode):
                shutil.rmtree(self.top + path)
            else:
                os.unlink(self.top + path)
        self._copies = {path: entry for path, entry in self._copies.items() if path in kept}
        return kept

    def _add(self, path: str, entry: Entry) -> None:
        copy, source = self.top + path, entry.source or path
        try:
            if stat.S_ISDIR(entry.mode):
                os.mkdir(copy)
            elif stat.S_ISLNK(entry.mode):
                os.symlink(os.path.relpath(entry.target, os.path.dirname(path)), copy)
            elif not stat.S_ISREG(entry.mode):
                os.symlink(path, copy)  # a socket, pipe or device holds nothing to lose
            elif entry.size < LARGE_FILE or not os.access(source, os.R_OK):
                shutil.copy2(source, copy)
            else:
                _clone(source, copy)
        except (FileNotFoundError, PermissionError):
            return  # the workload could not have read it either
        except OSError as error:
            raise InputError(
                f"Runs work on a copy of your files, and {path} cannot be copied:"
                f" {error.strerror}. Free some space, or set TMPDIR to another disk."
            ) from None
        self._originals[path], self._copies[path] = entry, tree.entry_of(copy)


_idle: list[Copy] = []


def take(view: View) -> Copy:
    """A copy that no other run is using. Runs in turn get the same one, and so the same paths."""
    try:
        copy = _idle.pop()
    except IndexError:
        copy = Copy()
    try:
        if parallel.is_in_company():
            copy.move()
        copy.renew(view)
    except BaseException:
        copy.give_back()
        raise
    return copy


def make_ahead(views: Iterable[View]) -> None:
    """Copies for runs that will be alive together, so that copying uses none of their budget."""
    copies = [take(view) for view in views]  # all held at once, or they would be the same one
    for copy in copies:
        copy.give_back()


@cache
def is_large(view: View) -> bool:
    """Whether one more copy would cost more than running side by side saves."""
    files = view.listing()
    return len(files) > MANY_FILES or sum(one.size for one in files.values()) > MAX_BYTES_TWICE


def check(view: View) -> None:
    """Refuse a folder that cannot be copied, before anything is built or run."""
    with reaper.scratch() as scratch:
        _require_room(view, view.listing(), str(scratch))


def _is_file(entry: Entry | None) -> bool:
    return entry is not None and stat.S_ISREG(entry.mode)


def _require_room(view: View, files: Listing, home: str) -> int:
    """Returns the bytes to copy. Half of the disk's free space is left to everything else."""
    size, free = sum(entry.size for entry in files.values()), shutil.disk_usage(home).free
    if size <= min(MAX_BYTES, free / 2):
        return size
    largest = max(files, key=lambda path: files[path].size)
    opening = (
        f"Runs work on a copy of {view.working}, which would take {size / 1e9:,.3g} GB (its"
        f" largest file is {largest})."
    )
    if size > MAX_BYTES:
        raise InputError(f"{opening} The limit is {MAX_BYTES / 1e9:g} GB. {tree.WAY_OUT}")
    raise InputError(
        f"{opening} That is over half of the {free / 1e9:,.3g} GB that is free for temporary files."
        f" {tree.WAY_OUT} Or set TMPDIR to a larger disk."
    )


def _clone(path: str, copy: str) -> None:
    """`cp` shares a file's blocks where the disk can, and keeps its holes."""
    cp = shutil.which("cp", path=os.defpath) or "cp"
    options = "-cp" if sys.platform == "darwin" else "-p"  # Apple's shares them only if asked
    result = reaper.run([cp, options, path, copy], {}, Path("/"))
    if result.returncode:
        os.stat(path)  # it may just have been deleted
        raise OSError(errno.EIO, result.stderr.strip())
