"""A live side: a shell that runs one cell after another, and keeps its variables."""

import importlib
import os
import signal
import site
import types

from . import cells, loading

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Dict, List

shell: "Any" = None
screen: "Any" = None


def start_live(lent: str) -> None:
    from . import displays  # whose imports would slow every other process's start

    global shell, screen
    os.environ.setdefault("MPLBACKEND", "Agg")
    signal.signal(signal.SIGINT, _do_nothing)
    shell = cells.start_shell(types.ModuleType("__main__"), lent, is_bare=True)
    shell.Completer.use_jedi = False  # which takes seconds over a large library
    screen = displays.Screen(shell)


def run_cell(code: str, imports: "Dict[str, str]") -> "Dict[str, Any]":
    """`imports` has the line for each name that the cell may use without importing it."""
    importlib.invalidate_caches()  # the user may have added a module
    lacking = [line for name, line in imports.items() if name not in shell.user_ns]
    shell.error = None
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        outputs = screen.run("\n".join(lacking)) if lacking else []
        has_begun = not shell.error
        if has_begun:
            outputs += screen.run(code)
    finally:
        signal.signal(signal.SIGINT, _do_nothing)
    loading.require_device()
    if not shell.error:
        return {"outputs": outputs, "error": None, "line": None}
    line = _line_of(shell.error) if has_begun else 0
    return {"outputs": outputs, "error": loading.explain(shell.error), "line": line}


def extend(folders: "List[str]") -> None:
    for folder in folders:
        site.addsitedir(folder)


def complete(code: str, cursor: int) -> "List[Any]":
    """Each completion's start and text."""
    line = code[:cursor].rpartition("\n")[2]
    typed, matches = shell.complete("", line, len(line))
    return [[cursor - len(typed), match] for match in matches]


def _line_of(error: BaseException) -> int:
    import traceback

    for frame, line in traceback.walk_tb(error.__traceback__):
        if frame.f_globals is shell.user_ns:
            return line
    return 0


def _do_nothing(*_: "Any") -> None:
    """Between cells. A signal that is ignored outright would be so in child processes too."""
