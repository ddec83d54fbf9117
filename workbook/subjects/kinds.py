"""The kinds of workload. Whatever depends on the kind is asked of it, and answered here."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar, NamedTuple

from workbook.errors import Failure, WorkbookError
from workbook.subjects import journal, lending
from workbook.subjects.run import Place
from workbook.subjects.script_source import ScriptSource, quoted
from workbook.subjects.subject import Subject

SEED = re.compile(r"(?<!\$)\{seed\}")  # each run's own. ${seed} is a shell's variable.
TIMED_LINE = "case_line_"  # and its number: the function that one of several %timeit lines becomes
# The files that can hold pytest's settings, with the text by which they do.
PYTEST_SETTINGS = {
    "pytest.ini": b"",
    ".pytest.ini": b"",
    "pytest.toml": b"",
    "pyproject.toml": b"[tool.pytest",
    "tox.ini": b"[pytest]",
    "setup.cfg": b"[tool:pytest]",
}


@dataclass(frozen=True)
class Kind:
    """What most kinds answer."""

    # These four are set only for a workload that was a typed command.
    command: tuple[str, ...] = ()
    argv: tuple[str, ...] = ()  # the arguments of its script, or of pytest
    working: Path | None = None  # the folder in which it was typed
    module: str = ""  # if it runs as under `python -m`
    needs_ipython: bool = False  # its source calls magics, and so is no plain script
    only_files: tuple[Path, ...] | None = None  # with these, its folder is otherwise empty
    saved_as: str = ""  # the name of its source's file, if that is not the workload's own

    name: ClassVar[str | None]  # as records store it, and as the agent knows it
    noun = "script"
    is_script = True  # it runs from top to bottom, and has no function to call
    runs_its_source = True  # as a file among the user's own
    has_own_lines = True  # its source is the user's, and not what we wrote to start their command
    has_places = True  # a failure lies at one of several statements or tests
    has_parts = False  # a search runs only the tests that fail, so advice needs a whole run
    runs_tests = False  # its steps are pytest's tests
    marks_statements = False  # the agent sees each of its statements begin
    is_any_python = True  # nothing in its text says how it is to run
    goes_on_after_failure = False
    has_known_imports = True  # its source says which packages it needs
    needs_test_packages = False  # those of its project
    sees_files = True  # it runs in a copy of the user's folder
    can_be_profiled = True
    can_be_shrunk = False
    runs_cells = False  # each of which shows results of its own

    @property
    def program(self) -> str | None:
        """What it starts from the PATH, if that is not the side's own Python."""
        return None

    @property
    def takes_a_seed(self) -> bool:
        return any(map(SEED.search, self.command))

    def with_seed(self, seed: int) -> "Kind":
        command, argv = (
            tuple(SEED.sub(str(seed), word) for word in words)
            for words in (self.command, self.argv)
        )
        return replace(self, command=command, argv=argv)

    def for_case(self, function: str, script: ScriptSource) -> "Kind":
        """The kind of a case that names this function."""
        return self

    def benchmarks(self, script: ScriptSource) -> list[str]:
        """The names of its parts that each get a verdict of their own."""
        return []

    def benchmark(self, name: str, script: ScriptSource) -> tuple[str, "Kind"]:
        """The source and kind of one. A line marked with %timeit sees only what came before it."""
        if name.startswith(TIMED_LINE):
            return script.through(name), self
        return script.source, self

    def as_program(self) -> "Kind":
        """The kind of a plain script that was cut from it."""
        return Script(needs_ipython=self.needs_ipython)

    def require_plain_script(self, script: ScriptSource) -> None:
        """Cutting it down needs a source that Python alone can run."""
        if self.needs_ipython:
            where = self.where(Place(script.line_for_ipython or 0), script)
            raise WorkbookError(f"it needs IPython at {where}: write that line as plain Python")

    def working_folder(self, own: Path) -> Path:
        """Where it runs, given the folder that holds its source."""
        return self.working or own

    def lent_ipython(self, subject: Subject) -> str | None:
        """Where the agent finds IPython. None if it is to start no shell."""
        return lending.lent_to(subject, "ipython") if self.needs_ipython else None

    def request(self) -> dict[str, object]:
        """What the agent needs to run it."""
        return {
            "form": self.name,
            "entry": "main",
            "command": list(self.command),
            "argv": list(self.argv),
            "module": self.module,
        }

    def explained(self, failures: Mapping[Place, Failure], errors: str) -> dict[Place, Failure]:
        """A run's failures, with whatever its standard error adds to them."""
        return dict(failures)

    def shows_expression(self, line: int, script: ScriptSource) -> bool:
        """Whether its reader sees the value of a bare expression there."""
        return False

    def cell_and_line(self, line: int) -> tuple[int | None, int]:
        """A line of its source, as its user counts it. Only a notebook has cells."""
        return None, line

    def line_words(self, line: int) -> str:
        return f"line {line}"

    def where(self, place: Place, script: ScriptSource) -> str:
        """A place, in words that can follow "at"."""
        if place.name or not place.line:
            return place.name
        if not self.has_own_lines:
            return "the command"
        return f"{self.line_words(place.line)} (`{self._quote(place.line, script)}`)"

    def _quote(self, line: int, script: ScriptSource) -> str:
        return script.quote(line)

    def by_hand(self, file: str, tests: Sequence[str]) -> list[str]:
        """The command that runs it, once any source of its own is saved as `file`."""
        if not self.has_own_lines:
            return list(self.command)
        if self.needs_ipython:  # only in a cell can `await` stand at the top
            return ["ipython", "-c", f'get_ipython().run_cell(open("{file}").read()).raise_error()']
        return ["python", file, *self.argv]


class Function(Kind):
    """Set-up at the top level, and then functions to call. Its source may prove to be a script."""

    name = None
    is_script = False
    runs_its_source = False
    can_be_shrunk = True

    def for_case(self, function: str, script: ScriptSource) -> Kind:
        if function != "case" or script.defines_case:
            return self
        return PytestFile() if script.is_tests else Script()

    def benchmarks(self, script: ScriptSource) -> list[str]:
        return script.benchmarks

    def working_folder(self, own: Path) -> Path:
        return Path.cwd()

    def request(self) -> dict[str, object]:
        return super().request() | {"form": "case"}


class Probe(Function):
    """A question of workbook's own about a subject."""

    sees_files = False


@dataclass(frozen=True)
class Script(Kind):
    """A program, which runs as `__main__`."""

    entry: str = "main"  # the one function whose statements count as the script's own

    name = "program"
    marks_statements = True
    can_be_shrunk = True

    def as_program(self) -> Kind:
        return Script(self.command, self.argv, self.working, self.module)

    def request(self) -> dict[str, object]:
        return super().request() | {"entry": self.entry}


class Session(Script):
    """What was typed at a prompt."""

    name = "session"
    is_any_python = False
    goes_on_after_failure = True

    def shows_expression(self, line: int, script: ScriptSource) -> bool:
        return True


class Launcher(Script):
    """Two lines of ours, which run a module or a file that differs between the sides."""

    has_own_lines = False
    has_places = False
    can_be_shrunk = False


class Cell(NamedTuple):
    number: int  # as its heading has it
    first_line: int  # in the workload's source, which has a heading above each cell
    typed: str
    code: str  # as IPython is given it, line for line


class Timed(NamedTuple):
    """The code of one %timeit."""

    name: str
    lines_before: int
    function: str  # its source


@dataclass(frozen=True)
class InCells(Kind):
    """Its source is a notebook's cells as a plain script, in which magics are calls."""

    cells: tuple[Cell, ...] = ()
    timed: tuple[Timed, ...] = ()

    noun = "notebook"
    is_any_python = False

    def cell_and_line(self, line: int) -> tuple[int | None, int]:
        begun = [cell for cell in self.cells if cell.first_line <= line]
        if not begun:  # the imports that were supplied
            return self.cells[0].number if self.cells else 1, 1
        return begun[-1].number, line - begun[-1].first_line + 1

    def line_words(self, line: int) -> str:
        return "cell {}, line {}".format(*self.cell_and_line(line))

    def _quote(self, line: int, script: ScriptSource) -> str:
        for cell in self.cells:
            for number, typed in enumerate(cell.typed.split("\n"), cell.first_line):
                if number == line:
                    return quoted(typed)
        return script.quote(line)


class NotebookFunction(InCells, Function):
    """A notebook's case(), or one of its timed lines, with the cells as its set-up."""


class Notebook(InCells):
    """IPython runs it cell by cell. What it marks with %timeit is also timed, as a function."""

    name = "notebook"
    runs_cells = True
    marks_statements = True
    can_be_shrunk = True

    def benchmarks(self, script: ScriptSource) -> list[str]:
        return [self.name, *(timed.name for timed in self.timed)] if self.timed else []

    def benchmark(self, name: str, script: ScriptSource) -> tuple[str, Kind]:
        for timed in self.timed:
            if timed.name == name:
                source = "\n".join([*script.lines[: timed.lines_before], timed.function, ""])
                needs_ipython = bool(ScriptSource(source, Path()).line_for_ipython)
                return source, NotebookFunction(cells=self.cells, needs_ipython=needs_ipython)
        return script.source, self

    def lent_ipython(self, subject: Subject) -> str:
        return lending.lent_to(subject, "ipython")

    def request(self) -> dict[str, object]:
        return super().request() | {"cells": [[cell.first_line, cell.code] for cell in self.cells]}

    def shows_expression(self, line: int, script: ScriptSource) -> bool:
        """Only a cell's last one, unless a semicolon follows it."""
        cell, _ = self.cell_and_line(line)
        starts = [node.lineno for node in script.tree.body]
        last = max((one for one in starts if self.cell_and_line(one)[0] == cell), default=0)
        typed = next(one.typed for one in self.cells if one.number == cell)
        return line == last and not typed.rstrip().endswith(";")


class PytestFile(Kind):
    """One file of tests, which are known by their lines."""

    name = "tests"
    runs_tests = True
    can_be_shrunk = True

    def as_program(self) -> Kind:
        return self

    def working_folder(self, own: Path) -> Path:
        """The nearest folder with pytest's settings. That is where the project runs its tests."""
        for place in (own, *own.parents):
            if place in (Path.home(), Path(place.anchor)):  # too much to copy, and no project
                break
            for name, sign in PYTEST_SETTINGS.items():
                if (place / name).is_file() and sign in (place / name).read_bytes():
                    return place
            if (place / ".git").exists():
                break
        return own

    def by_hand(self, file: str, tests: Sequence[str]) -> list[str]:
        return ["pytest", file]


class Suite(Kind):
    """A project's tests, which are known by pytest's ids."""

    name = "suite"
    runs_its_source = False
    has_own_lines = False
    has_parts = True
    runs_tests = True
    needs_test_packages = True

    def where(self, place: Place, script: ScriptSource) -> str:
        is_an_id = " " not in place.name.partition("::")[0]
        return f"`{place.name}`" if is_an_id else place.name

    def by_hand(self, file: str, tests: Sequence[str]) -> list[str]:
        ids = [name for name in tests if " " not in name]
        return ["pytest", *ids[:1]]


class Command(Kind):
    """Any other program, which is watched only from outside."""

    name = "command"
    runs_its_source = False
    has_own_lines = False
    has_places = False
    has_known_imports = False
    can_be_profiled = False

    @property
    def program(self) -> str:
        return self.command[0]

    def explained(self, failures: Mapping[Place, Failure], errors: str) -> dict[Place, Failure]:
        printed = journal.failure_of_command(errors)
        if not printed:
            return dict(failures)
        return {place: printed if one.status > 0 else one for place, one in failures.items()}


class ByHand(Command):
    """A command that runs a file which is handed over."""

    runs_its_source = True
