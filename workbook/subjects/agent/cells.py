"""Runs a notebook's cells in IPython's own shell, with their statements marked as a script's."""

import ast
import atexit
import os
import sys
import warnings
from importlib.machinery import PathFinder

from . import figures, instrument, loading

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, Iterator, List


def start_shell(module: "Any", lent: str, is_bare: bool = False) -> "Any":
    """A shell whose variables are the module's. It keeps nothing in the user's home."""
    if lent:
        sys.path.insert(0, lent)
    with warnings.catch_warnings():  # its own are no part of the notebook's
        warnings.simplefilter("ignore")
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config

        kind: "Any" = type("Shell", (Shell, InteractiveShell), {"is_bare": is_bare})
        shell = kind.instance(
            user_module=module,
            ipython_dir=os.path.join(os.environ["TMPDIR"], "ipython"),
            config=Config({"HistoryManager": {"enabled": False}}),
        )
    if lent:
        _put_last(lent)
    atexit.unregister(shell.atexit_operations)  # which would empty the module before it is read
    loading.runners.append(os.path.dirname(str(sys.modules["IPython"].__file__)) + os.sep)
    sys.path.insert(0, "")  # as in a kernel, imports follow %cd
    shell.displayhook.write_output_prompt = lambda: None
    if not is_bare:  # a cell's last value is then not printed
        shell.displayhook.compute_format_data = lambda value: ({}, {})
    return shell


def _put_last(lent: str) -> None:
    """From now on, the subject's own copy of any module that IPython needs is the one imported."""
    sys.path.remove(lent)
    borrowed = [entry.partition(".")[0] for entry in os.listdir(lent)]
    own = [name for name in borrowed if PathFinder.find_spec(name)]
    for name in list(sys.modules):
        if name.partition(".")[0] in own:
            del sys.modules[name]
    sys.path.append(lent)


class Shell:
    """What differs from `InteractiveShell`, which can be imported only once IPython is lent."""

    error: "Any" = None  # the first that a kernel would have shown
    cell, last_line = "", 0  # the notebook's cell that is running, and where that ends
    _lines_before: "Any" = None  # the code that is about to run, if that is the notebook's own

    def run_cell(self: "Any", code: str, *arguments: "Any", **named: "Any") -> "Any":
        """A magic such as %%capture comes here again, with the rest of its cell."""
        own = code.strip()  # IPython drops the blank lines at the start
        if own and self.cell.endswith(own):
            self._lines_before = self.last_line - own.count("\n") - 1
            self.compile.cache = lambda *_, **__: self.user_module.__file__
        return super().run_cell(code, *arguments, **named)  # type: ignore[misc]

    def transform_ast(self: "Any", tree: "Any") -> "Any":
        tree = super().transform_ast(tree)  # type: ignore[misc]
        lines_before, self._lines_before = self._lines_before, None
        if lines_before is None:
            return tree
        del self.compile.cache  # which gives any other code its usual name again
        tree = ast.increment_lineno(tree, lines_before)
        return tree if self.is_bare else instrument.marked(tree)

    def showtraceback(self, *_: "Any", **__: "Any") -> None:
        self.error = self.error or sys.exc_info()[1]

    showsyntaxerror = showtraceback

    def enable_matplotlib(self, gui: "Any" = None) -> "Any":
        """Figures are drawn off the screen, whichever backend %matplotlib or %pylab names."""
        return None, "agg"


def run(shell: "Any", cells: "List[Any]", watcher: "Any") -> None:
    """The watcher hears of each cell's figures and last value."""

    def on_last_value(value: "Any") -> "Any":
        watcher.last_value(value, shell.display_formatter.formatters["text/plain"])
        return {}, {}

    on_figure = (lambda figure: None) if shell.is_bare else watcher.figure
    figures.on_show(on_figure)
    if not shell.is_bare:
        shell.displayhook.compute_format_data = on_last_value
    for code in _in_turn(shell, cells):
        shell.run_cell(code + "\n", store_history=True)
        watcher.stop()
        figures.show_open(on_figure)


def show(shell: "Any", cells: "List[Any]", watcher: "Any") -> None:
    """The watcher gets each cell's outputs, as Jupyter would have them."""
    from . import displays  # whose imports no other run needs

    screen = displays.Screen(shell)
    for code in _in_turn(shell, cells):
        watcher.note("cell", screen.run(code))


def _in_turn(shell: "Any", cells: "List[Any]") -> "Iterator[str]":
    """As Jupyter's "Run All" does, it stops at the first cell that fails."""
    for first_line, code in cells:
        shell.cell = code.rstrip()
        shell.last_line = first_line + shell.cell.count("\n")
        yield code
        if shell.error:
            raise shell.error
