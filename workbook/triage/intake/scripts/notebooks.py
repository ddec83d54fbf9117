"""A notebook as a workload: the cells that IPython runs, and the same as a plain script.

Both have the lines of the notebook's text, in which a heading stands above each code cell. So one
number names a line in all three.
"""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from workbook.errors import InputError, option
from workbook.records import ipynb
from workbook.subjects.kinds import (
    TIMED_LINE,
    Cell,
    Kind,
    Notebook,
    NotebookFunction,
    PytestFile,
    Timed,
)
from workbook.subjects.script_source import ScriptSource, quoted
from workbook.triage.intake.scripts import snippets

JSON_START = re.compile(rb'\W*\{\s*"(cells|metadata|nbformat|nbformat_minor)"\s*:')
HEADING = re.compile(r"(?m)^# %% cell \d+$")
CALL = re.compile(r"(.*?)get_ipython\(\)\.(\w+)(\(.*\))")  # what IPython makes of a magic
CONTINUED_MAGIC = re.compile(r"(?m)^[ \t]*(?:\w+ *= *)?[%!](?:.*\\\n)+.*")
INSTALLS = re.compile(r"\b(pip3?|conda|(micro)?mamba|uv)\b( +(pip|-\S+))* +((un)?install|add)\b")
EXTENSIONS = "autoreload|autotime|watermark|(lab|nb|jupyter)_black|memory_profiler|line_profiler"
# These only help whoever reads or edits the notebook, and their packages may be on neither side.
FOR_THE_READER = re.compile(
    rf"(re)?load_ext ({EXTENSIONS})|(autoreload|aimport|watermark|pinfo2?) .*"
)
# These run, but a plain script does the same without them.
FOR_JUPYTER = ("matplotlib", "config")


class Magic(NamedTuple):
    start: str  # its indentation, and any assignment
    name: str  # "!" for a shell command
    arguments: str

    @property
    def nothing(self) -> str:
        """A line that can stand in its place."""
        return f"{self.start}None" if self.start else ""


def is_notebook(path: Path) -> bool:
    """By its content, since trackers take it only under another name, such as nb.txt."""
    with suppress(OSError):
        if path.is_file():  # a pipe can be read only once
            with path.open("rb") as file:
                return path.suffix.lower() == ".ipynb" or bool(JSON_START.match(file.read(100)))
    return False


def text_of(path: Path) -> str:
    """With the parameters that papermill injected, since the reporter's run had them."""
    every_cell = ipynb.read(path)["cells"]
    if any(cell.get("cell_type") not in ("code", "markdown", "raw") for cell in every_cell):
        raise InputError(f"{path} has a cell of no known type. Save it again from JupyterLab.")
    cells = [cell["source"] for cell in every_cell if cell["cell_type"] == "code"]
    if not any(cell.strip() for cell in cells):
        raise InputError(f"{path} holds no code. Put the reporter's code in a code cell.")
    return with_headings(cells)


def with_headings(cells: list[str], numbers: Sequence[int] = ()) -> str:
    """`numbers` are for cells that were taken out of a longer notebook."""
    cells = [HEADING.sub(r"\g<0> ", cell.replace("\r\n", "\n")) for cell in cells]
    numbered = zip(numbers or range(1, len(cells) + 1), cells, strict=True)
    return "".join(f"# %% cell {number}\n{cell}\n" for number, cell in numbered)


def is_its_text(text: str) -> bool:
    return bool(HEADING.match(text.lstrip()))


def read(text: str, path: Path) -> tuple[str, Kind, list[str]]:
    """Its plain script, its kind, and remarks on what does not run as it would in Jupyter."""
    lines = _Lines(text, str(path))
    script = ScriptSource("\n".join(lines.plain), path.parent)
    cells = tuple(
        Cell(number, cell.start + 1, _joined(lines.typed, cell), _joined(lines.to_run, cell))
        for number, cell in zip(lines.numbers, lines.cells, strict=True)
    )
    timed = tuple(lines.timed.values())
    needs_ipython = bool(script.line_for_ipython)
    if script.is_tests and not (script.defines_case or timed or needs_ipython):
        return script.source, PytestFile(), lines.remarks  # or its tests would never run
    kind = NotebookFunction if script.defines_case else Notebook
    return script.source, kind(cells=cells, timed=timed, needs_ipython=needs_ipython), lines.remarks


class _Lines:
    """A notebook's lines as they were typed, as IPython is to run them, and as plain Python."""

    def __init__(self, text: str, name: str) -> None:
        self.typed = text.split("\n")
        self.to_run = CONTINUED_MAGIC.sub(_on_one_line, text).split("\n")
        self.plain = list(self.typed)
        self.timed: dict[str, Timed] = {}
        self.remarks: list[str] = []
        headings = [at for at, line in enumerate(self.typed) if HEADING.fullmatch(line)]
        ends = [*headings[1:], len(self.typed)]
        self.cells = [range(at + 1, end) for at, end in zip(headings, ends, strict=True)]
        self.numbers = [int(self.typed[at].split()[-1]) for at in headings]
        for number, cell in zip(self.numbers, self.cells, strict=True):
            self._read_cell(cell)
            snippets.require_python(_joined(self.plain, cell), f"{name}, cell {number}")

    def _read_cell(self, cell: range) -> None:
        filled = [at for at in cell if self.to_run[at].strip()]
        if not filled:
            return
        first, body = filled[0], range(filled[0] + 1, cell.stop)
        line = self.to_run[first].strip()
        if len(filled) == 1 and re.match(r"(pip|conda|cd|ls|cat|env|run) [^=(]", line):
            self.to_run[first] = f"%{line}"  # alone in its cell, a magic needs no percent sign
        if line.startswith("%%"):
            self._read_cell_magic(first, body)
            return
        span = range(first, filled[-1] + 1)
        for at, python in zip(span, _transformed(_joined(self.to_run, span)), strict=False):
            self.plain[at] = python
            self._read_line(at)

    def _read_cell_magic(self, at: int, body: range) -> None:
        name, _, arguments = self.to_run[at].strip().removeprefix("%%").partition(" ")
        self.plain[at] = ""
        if name in snippets.RUN_ONCE:  # each statement is timed anyway
            self.to_run[at] = ""
            self._read_cell(body)
        elif name == "capture" and not re.search(r"(^| )\w", arguments):  # it names no variable
            self._read_cell(body)
        elif name == "timeit":
            self._read_cell(body)
            self.plain[at] = self._run_once(at, "%%", arguments)
            self._note_timed(at, [self.plain[at]], self.plain[body.start : body.stop])
        else:
            for inner in body:
                self.plain[inner] = ""
                if name in ("bash", "sh") and INSTALLS.search(self.to_run[inner]):
                    self._leave_out_install(inner, ":")
            self.plain[at] = _transformed(_joined(self.to_run, range(at, body.stop)))[0]

    def _read_line(self, at: int) -> None:
        magic = _magic_in(self.plain[at])
        if not magic:
            return
        start, name, arguments = magic
        is_assigned = bool(start.strip())
        is_literal = not (is_assigned or re.search(r"[${]", arguments))
        if name in snippets.RUN_ONCE:
            self.to_run[at] = start + arguments
            self.plain[at] = start + _transformed(arguments)[0]
            self._read_line(at)
        elif name == "timeit":
            statement = self._run_once(at, f"{start}%", arguments)
            self.plain[at] = start + statement
            if is_assigned:  # what it assigns is a timing
                self.plain[at] = _transformed(self.to_run[at])[0]
            if start == start.lstrip():  # in a loop or a function, it has no one set-up
                self._note_timed(at, [], [statement])
        elif INSTALLS.search(f"{name} {arguments}"):
            self._leave_out_install(at, magic.nothing)
            self.plain[at] = magic.nothing
        elif FOR_THE_READER.fullmatch(f"{name} {arguments}"):
            self.to_run[at] = self.plain[at] = magic.nothing
        elif name in FOR_JUPYTER:
            self.plain[at] = magic.nothing
        elif is_literal and (call := _as_call_of_os(name, arguments)):
            self.plain[at] = f'{start}__import__("os").{call}'

    def _run_once(self, at: int, start: str, arguments: str) -> str:
        """A count of loops that timeit chose would differ between runs. Returns its code."""
        options, code = snippets.split_timeit(arguments)
        counts = [f"-{letter}1" for letter in "nr" if f"-{letter}" not in options]
        self.to_run[at] = " ".join([f"{start}timeit", "-q", *counts, options, code])
        return code

    def _note_timed(self, at: int, set_up: list[str], body: list[str]) -> None:
        """A report often times the same code twice, once on each release. The last one counts."""
        name, before = f"{TIMED_LINE}{at + 1}", [*self.plain[:at], *filter(None, set_up)]
        function = snippets.as_case(body, "\n".join(before), name)
        self.timed["\n".join(body).strip()] = Timed(name, at, "\n".join(before[at:] + function))

    def _leave_out_install(self, at: int, in_its_place: str) -> None:
        self.remarks.append(
            f"`{quoted(self.typed[at])}` was not run, so that the sides stay as they were given."
            f" If they lack a package, add it with {option('--with')}."
        )
        self.to_run[at] = in_its_place


def _joined(lines: list[str], span: range) -> str:
    return "\n".join(lines[span.start : span.stop])


def _on_one_line(magic: re.Match[str]) -> str:
    """IPython joins its lines too, but would move all those after it."""
    return magic[0].replace("\\\n", " ") + "\n" * magic[0].count("\n")


def _transformed(code: str) -> list[str]:
    from IPython.core.inputtransformer2 import TransformerManager

    return str(TransformerManager().transform_cell(code)).split("\n")


def _magic_in(line: str) -> Magic | None:
    call = CALL.fullmatch(line)
    with suppress(SyntaxError, ValueError):  # the user's own call may take any arguments
        if call and call[2] in ("system", "getoutput"):
            return Magic(call[1], "!", ast.literal_eval(call[3]))
        if call and call[2] == "run_line_magic":
            return Magic(call[1], *ast.literal_eval(call[3]))
    return None


def _as_call_of_os(name: str, arguments: str) -> str | None:
    """What does the same in a plain script, for the simplest forms of !, %cd and %env."""
    if name == "!":
        return f"system({arguments!r})"
    if name == "cd" and re.fullmatch(r"[\w./][\w./-]*", arguments):
        return f"chdir({arguments!r})"
    if name == "env" and (setting := re.fullmatch(r"(\w+)[= ](\S+)", arguments)):
        return f"environ[{setting[1]!r}] = {setting[2]!r}"
    return None
