"""Workloads, and cases: one function of a workload, with its arguments, on one subject."""

import linecache
import os
import re
import reprlib
import sys
from collections.abc import Sequence
from contextlib import suppress
from copy import copy as shallow_copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from workbook.credentials import hidden_in_text
from workbook.errors import InputError, Skipped
from workbook.files import file_digest, read_text
from workbook.host import memory
from workbook.subjects import above, folder, usage
from workbook.subjects.folder import Copy, View
from workbook.subjects.process import Patience, Process
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.subject import Subject
from workbook.text import around_difference

Form = Literal["program", "session", "tests"]
TIMED_LINE = "case_line_"  # and its number: the function that one of several %timeit lines becomes
LABEL_ROOM = 40  # characters for a variable's or an argument's value
_ARGUMENTS = reprlib.Repr()  # long enough to show any path, but no large array
_ARGUMENTS.maxstring = _ARGUMENTS.maxother = _ARGUMENTS.maxlist = _ARGUMENTS.maxdict = 1000


class Workload:
    """Plain Python that runs in a subject: set-up at top level, then functions to call.

    Give the path of a file, which is read anew for each process, or the source itself. With both,
    the source runs as if it were that file.
    """

    def __init__(
        self, path: str | Path | None = None, *, source: str | None = None, name: str = "workload"
    ) -> None:
        if path is None and source is None:
            raise InputError("A workload needs the path of a file, or source=.")
        self._source = source
        self.form: Form | None = None  # for a plain script, where reading it has settled that
        self.entry = "main"  # the one function whose statements count as the script's own
        self.remarks: list[str] = []  # what reading it had to assume
        self.needs: list[str] = []  # the requirements that it states itself
        self.pythons = ""  # and the versions of Python, as a specifier
        self.sees_files = True  # workbook's own probes need no copy of the user's folder
        self.path = None if path is None else _locate(Path(path))
        self.filename = str(self.path) if self.path else f"<{name}>"
        self.folder = self.path.parent if self.path else Path.cwd()

    @property
    def source(self) -> str:
        if self.path and self._source is None:
            usage.note_file(self.path)
            return read_text(self.path)
        return self._source or ""

    @property
    def script_name(self) -> str:
        """The file that it runs as, if it is a plain script."""
        stem = Path(self.filename).stem.strip("<>")
        imports_itself = re.search(rf"\b(import|from) +{re.escape(stem)}\b", self.source)
        return f"{stem}_script.py" if imports_itself else f"{stem}.py"

    def filename_in(self, copy: Copy) -> str:
        return (
            str(copy.path(self.folder.resolve() / self.path.name)) if self.path else self.filename
        )

    def view(self, subject: Subject, plain: bool = False, arguments: object = None) -> View:
        """The files of a run. A plain script works in its own folder, and a function in ours."""
        own = self.folder.resolve()
        working = own if plain else Path.cwd()
        if not self.sees_files:
            return View(working)
        code = f"{self.source}\n{_ARGUMENTS.repr(arguments)}\n{list(subject.env.values())}"
        roots = [working, own, *above.reached(own, code)]
        roots += above.reached(working, code.replace("__file__", ""))  # that starts from `own`
        hidden = self._hidden(subject, own) if plain else frozenset()
        return View(working, tuple(dict.fromkeys(roots)), hidden)

    def _hidden(self, subject: Subject, own: Path) -> frozenset[str]:
        """The script's own file, and any checkout that would hide a package that was installed."""
        names = [name + end for name in subject.own_modules for end in ("", ".py")]
        paths = [place / name for place in (own, own.parent) for name in names]
        paths = [path for path in paths if path != own]
        paths.append(own / self.script_name)
        if self.path and self.path.suffix == ".py":
            paths.append(own / self.path.name)
        return frozenset(map(str, paths))

    def rewrite(self, source: str) -> None:
        """Change its code, for the cases that were already made of it too."""
        self._source = source

    def note_use(self) -> None:
        content = file_digest(self.path) if self.path else usage.code_digest(self.source)
        usage.note_code(self.filename, content or "")

    def supply(self, imports: list[str]) -> None:
        """Add the imports that a reporter left out."""
        if imports:
            self._source = ScriptSource(self.source, self.folder).with_imports(imports)
            self.remarks.append(f"Supplied, since the script lacks it: `{'; '.join(imports)}`.")

    def on(self, subject: Subject, function: str = "case", /, **arguments: Any) -> "Case":
        """One side of a comparison."""
        if not isinstance(subject, Subject):
            raise InputError(f"on() needs a subject, not {subject!r}. Wrap it in Subject(...).")
        return Case(self, subject, function, arguments)

    def start(self, subject: Subject, patience: Patience | None = None) -> Process:
        """A fresh process with this workload loaded. Use it in a `with` block."""
        return self.launch(subject, patience).ready()

    def launch(
        self, subject: Subject, patience: Patience | None = None, case: "Case | None" = None
    ) -> Process:
        """As `start`, but without waiting for the set-up."""
        if self.form:
            raise InputError(
                f"{Path(self.filename).name} is a plain script, with no function to call. "
                "Measure it with wb.compare(), or put the code to measure in `def case():`."
            )
        self.note_use()
        watched = usage.is_first(subject, self.source + (case.purpose if case else ""))
        copy = folder.take(self.view(subject, arguments=case and case.arguments))
        filename, beside = self.filename_in(copy), copy.path(self.folder.resolve())
        process = Process(subject, copy, self.source, filename, beside, watched)
        process.patience = patience
        return process

    def module(self) -> ModuleType:
        """This workload imported into the notebook's own kernel, for models and analysis."""
        source, module = self.source, ModuleType(f"workload_{Path(self.filename).stem}")
        module.__file__ = self.filename
        sys.modules[module.__name__] = module
        linecache.cache[self.filename] = (len(source), None, source.splitlines(True), self.filename)
        sys.path.append(str(self.folder))
        try:
            exec(compile(source, self.filename, "exec"), vars(module))
        finally:
            sys.path.remove(str(self.folder))
        for sibling in self.folder.glob("*.py") if self.path else ():
            if sibling.stem in sys.modules:
                usage.note_file(sibling)
        return module

    def __repr__(self) -> str:
        return f"Workload({Path(self.filename).name})"


@dataclass(frozen=True, eq=False)
class Case:
    workload: Workload
    subject: Subject
    function: str = "case"
    arguments: dict[str, Any] = field(default_factory=dict)
    label: str | None = None

    @property
    def form(self) -> Form | None:
        """How to run it as a plain script, or None if there is a function to call."""
        if self.workload.form or self.function != "case":
            return self.workload.form
        outline = ScriptSource(self.workload.source, self.workload.folder)
        return None if outline.defines_case else "tests" if outline.is_tests else "program"

    @property
    def purpose(self) -> str:
        return f"{self.function}{_ARGUMENTS.repr(self.arguments)}"

    @property
    def benchmarks(self) -> list[str]:
        """The `case_*` functions that it stands for, where the workload has no case()."""
        if self.function != "case" or self.workload.form:
            return []
        return ScriptSource(self.workload.source, self.workload.folder).benchmarks

    def benchmark(self, function: str) -> "Case":
        """One of those. Code marked with %timeit sees only what came before it."""
        workload = self.workload
        if function.startswith(TIMED_LINE):
            workload = shallow_copy(workload)
            workload.rewrite(ScriptSource(workload.source, workload.folder).through(function))
        return replace(self, workload=workload, function=function)

    def launch(self, patience: Patience | None = None) -> Process:
        return self.workload.launch(self.subject, patience, self)

    def view(self) -> View:
        return self.workload.view(self.subject, bool(self.form), self.arguments)

    def named(self, label: str) -> "Case":
        return replace(self, label=label)

    def time_on(self, process: Process, calls: int) -> float:
        """Wall seconds for some calls in a live process."""
        return process.time_calls(self.function, self.arguments, calls)[0]

    def run(self) -> Any:
        """The function's result, from a fresh process."""
        with self.launch().ready() as process:
            return process.call(self.function, **self.arguments)

    def __repr__(self) -> str:
        return f"Case({self.function} on {self.subject.label})"


Sides = tuple[Case, Case]  # the good one first


def prepare(cases: Sequence[Case]) -> list[str]:
    """Check and build the sides of a comparison. Returns labels that say how they differ."""
    for case in cases:
        if not isinstance(case, Case):
            raise InputError(f"Each side must be workload.on(subject), not {case!r}.")
    memory.limit()  # which checks its variable
    for case in cases:
        if reason := case.subject.unavailable:  # before anything is downloaded
            raise Skipped(reason)
    for case in cases:
        usage.note_subject(case.subject)
    return labels(cases)


def labels(cases: Sequence[Case], room: int = LABEL_ROOM) -> list[str]:
    """Advice needs whole values, and so gives more `room`."""
    variables = _shortened([case.subject.shared_env for case in cases], room)
    arguments = _shortened(list(map(_simple_arguments, cases)), room)
    every_variable = sorted({name for one in variables for name in one})
    aspects = [
        _aspects(case, every_variable, env, given)
        for case, env, given in zip(cases, variables, arguments, strict=True)
    ]
    keys = dict.fromkeys(key for one in aspects for key in one)
    varying = [key for key in keys if len({one.get(key) for one in aspects}) > 1]
    if "subject" in varying:  # its label says enough about its variables
        varying = [key for key in varying if not key.startswith("$")]
    names = [
        case.label or ", ".join(one[key] for key in varying if one.get(key)) or case.subject.label
        for case, one in zip(cases, aspects, strict=True)
    ]
    return [
        f"{name} ({names[: i + 1].count(name)})" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]


def _simple_arguments(case: Case) -> dict[str, str]:
    simple = {k: v for k, v in case.arguments.items() if isinstance(v, str | int | float | None)}
    return {name: hidden_in_text(str(value)) for name, value in simple.items()}


def _shortened(sides: list[dict[str, str]], room: int) -> list[dict[str, str]]:
    found = [dict(side) for side in sides]
    for name in {name for side in sides for name in side}:
        holders = [side for side in found if name in side]
        values = [side[name] for side in holders]
        if max(map(len, values)) > room:  # once it is cut, scrubbing would not know the path
            values = [value.replace(f"{Path.home()}/", "~/") for value in values]
        for side, value in zip(holders, around_difference(values, room), strict=True):
            side[name] = value
    return found


def _aspects(
    case: Case, variables: list[str], env: dict[str, str], arguments: dict[str, str]
) -> dict[str, str]:
    return {
        "subject": case.subject.label,
        "device": case.subject.device or "",
        **{
            f"${name}": f"{name}={env[name]}" if name in env else f"{name} unset"
            for name in variables
        },
        "workload": Path(case.workload.filename).stem.strip("<>"),
        "function": case.function,
        **{f"={name}": f"{name}={value}" for name, value in arguments.items()},
    }


def _locate(path: Path) -> Path:
    """Look in the working folder, and beside the notebook: stock papermill does not move there."""
    path = path.expanduser()
    if not path.is_file():
        import psutil

        with suppress(psutil.Error):
            for word in psutil.Process(os.getppid()).cmdline():
                if word.endswith(".ipynb") and (Path(word).parent / path).is_file():
                    return (Path(word).parent / path).absolute()
        raise InputError(
            f"There is no workload at {path}. Give its path from the notebook's folder."
        )
    return path.absolute()
