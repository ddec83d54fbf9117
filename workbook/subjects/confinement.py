"""One run's bounds: where it may write, and what it is heard to do beyond its temporary folder."""

import filecmp
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from workbook.errors import Failure
from workbook.host import landlock
from workbook.host.sandbox import Sandbox
from workbook.host.seccomp import NETWORK, WRITES, Access
from workbook.subjects import left_files, writable
from workbook.subjects.folder import Copy
from workbook.subjects.left_files import LeftFiles
from workbook.subjects.reached import Reached
from workbook.subjects.traces import LEAVE_CHANGED, Effect, Refusal, Traces
from workbook.subjects.writable import is_under

# Each of these is the process's own, or holds nothing to lose.
HARMLESS = re.compile(r"/proc/(self|thread-self|\d+)/|/dev/(std|fd/)")
# How Python, shells and compiled libraries say that they could not write.
OF_A_REFUSAL = re.compile(
    r"(?i)permission ?(denied|error)|read-?only|(unable to|cannot( be)?|failed to) (open|create)"
)
NEIGHBOUR = "another-programs-file"  # by hand, the temporary folder is shared with everyone


@dataclass(frozen=True)
class Bounds:
    """What a case asks of each of its runs."""

    traces: Traces  # to add to
    left: LeftFiles | None  # where it is one side of a comparison
    # For code that workbook cut or wrote: what the user's own did. It gets no more than that.
    original_effects: frozenset[Effect] | None = None


class Confinement:
    def __init__(
        self, bounds: Bounds, copy: Copy, own: Sequence[Path], variables: Mapping[str, str]
    ) -> None:
        """`own` are the folders that we made for the run, its temporary one first."""
        self._bounds, self._copy, self._traces = bounds, copy, bounds.traces
        self._is_cut = bounds.original_effects is not None
        self._own = list(map(os.path.realpath, own))
        self._temporary = self._own[0]
        self._shared = [] if self._is_cut else writable.shared(variables)
        self._library_caches = writable.library_caches(variables)
        self._hidden_at_home = os.path.join(os.path.realpath(writable.home(variables)), ".")
        self._others_files = bounds.left.of_other_sides() if bounds.left else set()
        self._others_memory = _listed(landlock.SHARED_MEMORY)
        self._written: set[str] = set()  # in the shared folders
        self._read: set[str] = set()  # of the files of other sides
        self._sought: set[str] = set()
        self._notes_reads = False
        self.reached: Reached | None = None
        self.uncompiled: set[str] = set()  # folders whose bytecode it could not write

    def sandbox(self, reports: Sequence[str] | None = None) -> Sandbox:
        """With `reports`, which may be empty, all that the run reaches for is noted."""
        traces = self._traces
        hears_reads = bool(self._others_files) and not traces.were_reads_heard
        hears_reads |= traces.inputs is not None
        is_first = not traces.was_heard
        traces.was_heard, traces.were_reads_heard = True, traces.were_reads_heard or hears_reads
        if self._is_cut:
            Path(self._temporary, NEIGHBOUR).touch()
        self._notes_reads = hears_reads
        if reports is not None:
            self.reached, hears_reads = Reached(self._copy, self._own, reports), True
        return Sandbox(
            [self._copy.top, *self._own, *self._shared],
            self._permits if is_first or hears_reads or self._is_cut else None,
            hears_reads,
            keeps_signals_in=self._is_cut,
        )

    def _permits(self, access: Access) -> bool:
        """Landlock refuses writes. Here cut code loses the rest: connections, modes and owners."""
        verb, path = access
        if self.reached:
            self.reached.hear(access)
        if verb in ("read", "look for"):
            if self._notes_reads:
                self._note_reading(verb, path)
            return True
        if verb == "hide" or path == NETWORK:
            return self._note(Effect(verb, path))
        if HARMLESS.match(path):
            return True
        path = _real(path, follows_link=verb not in ("create", "remove", "link to"))
        if self._is_own(path) or (verb == "create" and os.path.lexists(path)):
            return True
        if verb == "connect to":
            return not os.path.exists(path) or self._note(Effect(verb, path))
        if "/__pycache__/" in f"{path}/":
            if not is_under(path, [self._copy.top, *self._shared]):
                self.uncompiled.add(path.partition("/__pycache__")[0])
            return True
        if is_under(path, [self._copy.top]):
            self._note(Effect(verb, self._copy.as_original(path), is_in_copy=True))
            return True
        return self._permits_outside(verb, path)

    def _permits_outside(self, verb: str, path: str) -> bool:
        is_librarys = is_under(path, self._library_caches)
        if is_librarys and not os.path.lexists(path):
            return True  # a new entry of such a cache harms nobody
        self._note(Effect(verb, path))
        if is_under(path, self._shared):
            if verb in WRITES and not is_librarys:
                self._note_writing(verb, path)
        elif not is_under(path, [*self._own, *landlock.DEVICES]) and writable.by_hand(verb, path):
            self._note_refusal(path, verb)
        return not self._is_cut

    def _is_own(self, path: str) -> bool:
        if path in (self._temporary, os.path.join(self._temporary, NEIGHBOUR)):
            return False
        if self._is_cut and is_under(path, [landlock.SHARED_MEMORY]):
            return path != landlock.SHARED_MEMORY and not is_under(path, self._others_memory)
        return is_under(path, self._own) or Path(path).is_char_device()

    def _note(self, effect: Effect) -> bool:
        """Returns whether it is within the bounds."""
        self._traces.effects.add(effect)
        original = self._bounds.original_effects
        return original is None or effect in original

    def _note_refusal(self, path: str, verb: str) -> None:
        exists = os.path.exists(path)
        place = path if exists and verb != "remove" else os.path.dirname(path)
        # SQLite and others ask to update every file, and make do with reading it.
        is_housekeeping = path.startswith(self._hidden_at_home) or (verb == "update" and exists)
        is_housekeeping |= "-packages/" in path or is_under(path, self._library_caches)
        self._traces.refusals.add(Refusal(path, place, is_housekeeping))

    def _note_writing(self, verb: str, path: str) -> None:
        if verb == "update" and os.path.isfile(path) and os.path.getsize(path):  # locks are empty
            self._note_reading("read", path)
        self._written.add(path)

    def _note_reading(self, verb: str, path: str) -> None:
        if verb == "read" and "-packages/" in path:
            self._traces.installed.add(path)
        if HARMLESS.match(path) or "/lib/python" in path:
            return
        path = os.path.realpath(path)
        original = self._copy.as_original(path)
        is_input = verb == "read" and not is_under(path, [*self._own, *self._library_caches])
        is_input &= Effect("overwrite", original, is_in_copy=True) not in self._traces.effects
        if is_input and self._traces.inputs is not None:
            self._traces.inputs.add(original)
        if left_files.is_among(path, self._others_files) and path not in self._written:
            (self._read if verb == "read" else self._sought).add(path)

    def note_output(self, text: str) -> None:
        """Whatever it printed, warned of or failed with."""
        self._traces.shown = self._traces.shown or text
        self._traces.spoke_of_refusal |= self._tells_of_refusal(text)

    def explained(self, failure: Failure) -> Failure:
        """With the write that it may come from. A run that was not heard may still name that."""
        text = f"{failure.exception} {failure.message} {failure.details}"
        known = [self._copy.top, *self._own, *self._shared]
        known += [refusal.path for refusal in self._traces.refusals]
        named = writable.refusals_in(text)
        self._traces.refusals.update(one for one in named if not is_under(one.path, known))
        if not self._tells_of_refusal(text):
            return failure
        self._traces.failed_from_refusal = True
        refusal = min(self._traces.refusals, key=lambda one: (one.path not in text, one))
        return replace(failure, refused=writable.advice(refusal))

    def _tells_of_refusal(self, text: str) -> bool:
        paths = [refusal.path for refusal in list(self._traces.refusals)]
        return bool(paths and (OF_A_REFUSAL.search(text) or any(path in text for path in paths)))

    def conclude(self) -> None:
        """Once the run has ended, and before its copy serves another."""
        for _, path, is_in_copy in list(self._traces.effects):
            if is_in_copy and not _are_alike(path, self._copy.path(path)):
                self._note(Effect(LEAVE_CHANGED, path, is_in_copy=True))
        # A program looks at a file before it replaces it, and that takes nothing from it.
        self._traces.borrowed |= self._read | (self._sought - self._written)
        if self._bounds.left:
            self._bounds.left.note([one for one in self._written if _was_left(one, self._traces)])


def _real(path: str, follows_link: bool) -> str:
    if follows_link:
        return os.path.realpath(path)
    folder, name = os.path.split(path.rstrip("/") or "/")
    return os.path.normpath(os.path.join(os.path.realpath(folder), name))


def _was_left(path: str, traces: Traces) -> bool:
    """A folder that was merely made holds nothing of that side's."""
    return os.path.isfile(path) or Effect("overwrite", path) in traces.effects


def _are_alike(original: str, copy: Path) -> bool:
    if os.path.isfile(original) and os.path.isfile(copy):
        return filecmp.cmp(original, copy, shallow=False)
    return os.path.lexists(original) == os.path.lexists(copy)


def _listed(folder: str) -> list[str]:
    return list(map(str, Path(folder).glob("*")))
