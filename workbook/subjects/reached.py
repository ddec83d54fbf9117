"""What a run reached for beyond its copy, and whether all of that is still as it was."""

import os
import re
import stat
from collections.abc import Sequence

from workbook.files import digest
from workbook.host import reaper
from workbook.host.seccomp import Access
from workbook.subjects import lending
from workbook.subjects.folder import Copy
from workbook.subjects.writable import is_under

# The machine's own state, empty devices, and bytecode, whose source Python looks at too.
NO_INPUT = re.compile(
    r"/(proc|sys)(/|$)|/dev/(null|zero|u?random|tty|std\w+|fd/\d+)$|.*/__pycache__(/|$)"
)

Reach = tuple[str, bool]  # a path, and whether it was opened
State = tuple[int | str, ...]


class Reached:
    """It hears the system calls, so compiled code and other programs count too."""

    def __init__(self, copy: Copy, own: Sequence[str], reports: Sequence[str]) -> None:
        """`own` are the run's own folders. `reports` are ours, where they lie in its copy."""
        self._copy, self._reports = copy, reports
        self._own = tuple(f"{folder}/" for folder in [copy.top, *own])
        self._scratch = str(reaper.scratch_root().resolve())  # its folders go with this command
        self._heard: set[Access] = set()
        self.states: dict[Reach, State] = {}  # each as it was just before the run got to it
        self.calls = 0
        self.is_whole = True  # whether nothing came from a pipe or a device

    def hear(self, access: Access) -> None:
        self.calls += 1
        if access in self._heard:
            return
        self._heard.add(access)
        path, is_opened = access.path, access.verb != "look for"
        if "/.." in path:
            path = os.path.realpath(path)
        if NO_INPUT.match(path) or not path.startswith("/"):
            return
        if f"{path}/".startswith(self._own):
            self._hear_of_its_own(path, is_opened)
        elif is_opened or not (path.startswith(self._scratch) and os.path.isdir(path)):
            self._note(lending.as_in_its_lender(path), is_opened)

    def _hear_of_its_own(self, path: str, is_opened: bool) -> None:
        real, original = os.path.realpath(path), self._copy.as_original(path)
        if not f"{real}/".startswith(self._own) and not NO_INPUT.match(real):  # a link leads out
            self._note(real, is_opened)
        elif is_opened and is_under(original, self._reports) and os.path.isfile(original):
            self._note(original, is_opened)

    def _note(self, path: str, is_opened: bool) -> None:
        state = self.states.setdefault((path, is_opened), state_of((path, is_opened)))
        if is_opened and state and stat.S_IFMT(int(state[0])) not in (stat.S_IFREG, stat.S_IFDIR):
            self.is_whole = False


def state_of(reach: Reach) -> State:
    """Empty if nothing is there. To open a folder is to list it."""
    path, is_opened = reach
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode):
            names = set(os.listdir(path)) - {"__pycache__"} if is_opened else ()
            return status.st_mode, status.st_ino, digest(sorted(names)) if names else ""
    except OSError:
        return ()
    # uv links one file into many environments, and each new link counts as a change.
    changed = status.st_ctime_ns if status.st_nlink == 1 else 0
    return status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns, changed
