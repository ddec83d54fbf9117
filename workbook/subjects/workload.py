"""Workloads, and cases: one function of a workload, with its arguments, on one subject."""

import filecmp
import linecache
import math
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
from typing import Any, NamedTuple

from workbook import named_secrets
from workbook.errors import InputError, Skipped
from workbook.files import digest, file_digest, read_text
from workbook.host import memory
from workbook.subjects import above, folder, preparing, set_up, usage
from workbook.subjects.child import Child
from workbook.subjects.confinement import Bounds
from workbook.subjects.folder import Copy, View
from workbook.subjects.hangs import HangLimit
from workbook.subjects.kinds import Function, Kind, Script
from workbook.subjects.left_files import LeftFiles
from workbook.subjects.process import Process
from workbook.subjects.run import Place
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.subject import Subject, build_all
from workbook.subjects.traces import Effect, Traces

_ARGUMENTS = reprlib.Repr()  # long enough to show any path, but no large array
_ARGUMENTS.maxstring = _ARGUMENTS.maxother = _ARGUMENTS.maxlist = _ARGUMENTS.maxdict = 1000


class Stated(NamedTuple):
    """What a workload itself says that it needs."""

    needs: tuple[str, ...] = ()  # requirements
    pythons: str = ""  # as a specifier


class Workload:
    """Plain Python that runs in a subject: set-up at top level, then functions to call.

    Give the path of a file, which is read anew for each process, or the source itself. With both,
    the source runs as if it were that file.
    """

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        source: str | None = None,
        name: str = "workload",
        kind: Kind | None = None,
        stated: Stated | None = None,
    ) -> None:
        if path is None and source is None:
            raise InputError("A workload needs the path of a file, or source=.")
        self._source = source
        self.kind = kind or Function()
        self.remarks: list[str] = []  # what reading it had to assume
        self.dropped: list[str] = []  # sentences on the user's code that is not in its source
        self.given: str | None = None  # the user's own text, if Python can run that as it is
        self.needs, self.pythons = stated or Stated()
        self.project = ""  # the package that its working folder is, if both sides get that
        # If workbook cut or wrote its code: what the user's own did, which is all that it may do.
        self.original_effects: frozenset[Effect] | None = None
        self.time_limit = math.inf  # seconds, after which any run of it counts as hung
        self.path = None if path is None else _locate(Path(path))
        self.filename = str(self.path) if self.path else f"<{name}>"
        self.folder = self.path.parent if self.path else self.working or Path.cwd()
        self._frozen_stamp: dict[str, str] | None = None
        if self.path and source is not None:  # a later edit of the file does not reach its source
            self._frozen_stamp = self.stamp

    @property
    def source(self) -> str:
        if self.path and self._source is None:
            usage.note_file(self.path)
            return read_text(self.path)
        return self._source or ""

    @property
    def form(self) -> str | None:
        """The name of its kind."""
        return self.kind.name

    @property
    def working(self) -> Path | None:
        """The folder in which it was typed, if it is a command."""
        return self.kind.working

    @property
    def script(self) -> ScriptSource:
        return ScriptSource(self.source, self.folder)

    @property
    def name(self) -> str:
        return Path(self.filename).name

    @property
    def stem(self) -> str:
        return Path(self.filename).stem.strip("<>")

    @property
    def script_name(self) -> str:
        """The file that it runs as, if it is a plain script."""
        if self.kind.saved_as:
            return self.kind.saved_as
        if self.kind.module:
            return self.name
        imports_itself = re.search(rf"\b(import|from) +{re.escape(self.stem)}\b", self.source)
        return f"{self.stem}_script.py" if imports_itself else f"{self.stem}.py"

    @property
    def stamp(self) -> dict[str, str]:
        """Its file's name and the digest of its code, which tell when a result is out of date."""
        if self._frozen_stamp:
            return self._frozen_stamp
        content = file_digest(self.path) if self.path else usage.code_digest(self.source)
        return {self.filename: content or ""}

    def frozen(self) -> "Workload":
        """A copy of it as it is now, which no later edit of its cell or file reaches."""
        frozen = shallow_copy(self)
        frozen._source, frozen._frozen_stamp = self.source, self.stamp
        frozen.remarks = list(self.remarks)
        return frozen

    def derived(
        self, source: str, kind: Kind | None = None, effects: frozenset[Effect] | None = None
    ) -> "Workload":
        """Code that workbook made of it, to run in its place. It may have only those `effects`."""
        derived = self.frozen()
        if not kind and source != self.source and self.kind.is_script:
            kind = self.kind.as_program()
        if source != self.source:
            derived.given = None
        derived._source, derived.kind = source, kind or self.kind
        if effects is not None:
            derived.original_effects = effects
        return derived

    def filename_in(self, copy: Copy) -> str:
        if not self.path:
            return self.filename
        return str(copy.path(self.folder.resolve() / self.path.name))

    def become(self, other: "Workload", stamp: dict[str, str] | None = None) -> None:
        """Be that other from now on, also in the cases that were already made of this one."""
        vars(self).update(vars(other))
        self._frozen_stamp = stamp or other._frozen_stamp

    def supply(self, imports: list[str]) -> None:
        """Add the imports that a reporter left out."""
        if imports:
            self._source, self.given = self.script.with_imports(imports), None
            self.remarks.append(f"Supplied, since the script lacks it: `{'; '.join(imports)}`.")

    def on(self, subject: Subject, function: str = "case", /, **arguments: Any) -> "Case":
        """One side of a comparison."""
        if not isinstance(subject, Subject):
            raise InputError(f"on() needs a subject, not {subject!r}. Wrap it in Subject(...).")
        return Case(self, subject, function, arguments)

    def start(self, subject: Subject) -> Process:
        """A fresh process with this workload loaded. Use it in a `with` block."""
        unheard = Traces(was_heard=True)  # its calls may be timed
        return replace(self.on(subject), traces=unheard).launch().ready()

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
        return f"Workload({self.name})"


class Tests(NamedTuple):
    """A part of a suite, by pytest's ids. With no names it is the whole."""

    names: tuple[str, ...] = ()
    with_others: bool = False  # whether the other tests run too, though their failures do not count


@dataclass(frozen=True, eq=False)
class Case:
    workload: Workload
    subject: Subject
    function: str = "case"
    arguments: dict[str, Any] = field(default_factory=dict)
    label: str | None = None
    tests: Tests = field(default_factory=Tests)
    traces: Traces | None = None  # of its runs, within one measurement
    is_alone: bool = False  # whether its benchmark does without the set-up of the others

    @property
    def kind(self) -> Kind:
        return self.workload.kind.for_case(self.function, self.workload.script)

    @property
    def is_whole_suite(self) -> bool:
        """Whether it has parts, of which none has been chosen yet."""
        return self.kind.has_parts and not self.tests.names

    def where(self, place: Place) -> str:
        """A place in it, in words that can follow "at"."""
        return self.kind.where(place, self.workload.script)

    def by_hand(self, file: str) -> list[str]:
        """The command that runs it, once any source of its own is saved as `file`."""
        return self.kind.with_seed(0).by_hand(file, self.tests.names)

    def as_script(self) -> Workload:
        """Its workload, with a call of any function, whose statements then count as its own."""
        workload = self.workload
        if self.kind.is_script:
            return workload.frozen()
        source = f"{workload.source}\n{self.function}(**{self.arguments!r})\n"
        kind = Script(entry=self.function, needs_ipython=self.kind.needs_ipython)
        return workload.derived(source, kind)

    @property
    def call_text(self) -> str:
        return f"{self.function}{_ARGUMENTS.repr(self.arguments)}"

    @property
    def digest(self) -> str:
        return digest([self.workload.source, self.call_text])

    @property
    def benchmarks(self) -> list[str]:
        """What it stands for, if that is several things to compare, such as `case_*` functions."""
        if self.function != "case":
            return []
        return self.workload.kind.benchmarks(self.workload.script)

    def benchmark(self, function: str) -> "Case":
        """One of those."""
        source, kind = self.kind.benchmark(function, self.workload.script)
        if self.is_alone:
            source = set_up.only_for(function, self.workload.script)
        return replace(self, workload=self.workload.derived(source, kind), function=function)

    def frozen(self) -> "Case":
        return replace(self, workload=self.workload.frozen())

    def launch(self, hang_limit: HangLimit | None = None) -> Process:
        """A fresh process, which has yet to finish its set-up: see `Process.ready`."""
        workload = self.workload
        if workload.kind.is_script:
            raise InputError(
                f"{workload.name} is a plain script, with no function to call. "
                "Measure it with wb.compare(), or put the code to measure in `def case():`."
            )
        lent = workload.kind.lent_ipython(self.subject)
        child = self.child(workload.kind)
        filename = workload.filename_in(child.copy)
        beside = child.copy.path(workload.folder.resolve())
        return Process(child, workload.source, filename, beside, hang_limit, lent)

    def child(self, kind: Kind) -> Child:
        """A process in a copy of the user's files, which is yet to be started."""
        workload = self.workload
        if preparing.is_on() and kind.sees_files:  # our own probes belong to building
            usage.note_subject(self.subject)
            raise Skipped(preparing.READY)
        self.note_use()
        logs_reads = usage.is_first(self.subject, workload.source + self.call_text)
        bounds = self._bounds()
        copy = folder.take(self._view(kind))
        return Child(self.subject, copy, workload.filename, logs_reads, bounds)

    def note_use(self) -> None:
        workload = self.workload
        usage.note_code(workload.stamp)
        secrets = named_secrets.in_code(workload.source) | named_secrets.around(workload.folder)
        usage.note_secrets(secrets)

    def _bounds(self) -> Bounds:
        workload, subject = self.workload, self.subject
        effects = workload.original_effects if workload.kind.sees_files else frozenset()
        if not self.traces:
            return Bounds(Traces(), None, effects)
        side = [
            str(subject.prefix),
            subject.env,
            subject.device,
            str(subject.files),
            self.call_text,
        ]
        left = LeftFiles([str(workload.folder.resolve()), workload.name], side)
        return Bounds(self.traces, left, effects)

    def view(self) -> View:
        """The files of a run."""
        return self._view(self.kind)

    def _view(self, kind: Kind) -> View:
        subject, own = self.subject, self.workload.folder.resolve()
        working = kind.working_folder(own)
        if not kind.sees_files:
            return View(working)
        if kind.only_files is not None:
            return View(working, kind.only_files, commit=subject.files)
        code = f"{self.workload.source}\n{_ARGUMENTS.repr(self.arguments)}"
        code += f"\n{list(subject.env.values())}\n{kind.command}"
        roots = [working, own, *above.reached(own, code)]
        roots += above.reached(working, code.replace("__file__", ""))  # that starts from `own`
        hidden = self._hidden(own, working) if kind.is_script else frozenset()
        if subject.files:
            roots.append(subject.files.folder.resolve())
        return View(working, tuple(dict.fromkeys(roots)), hidden, subject.files)

    def _hidden(self, own: Path, working: Path) -> frozenset[str]:
        """The script's own file, and any checkout that would hide a package that was installed."""
        workload, subject = self.workload, self.subject
        names = [name + end for name in subject.own_modules for end in ("", ".py")]
        paths = [
            place / name for place in (own, own.parent, working, working / "src") for name in names
        ]
        paths = [path for path in paths if _is_module(path) and not own.is_relative_to(path)]
        if workload.working:  # its project is installed as it stands, and may hold its own tests
            paths = [path for path in paths if not _is_installed_as_it_is(path, subject)]
        paths.append(own / workload.script_name)
        if workload.path and workload.path.suffix == ".py":
            paths.append(own / workload.path.name)
        return frozenset(map(str, paths))

    def import_path(self) -> list[Path]:
        """What a plain script can import from, before the installed packages."""
        workload = self.workload
        first = workload.working if workload.kind.module else None
        checkout = [self.subject.files.folder] if self.subject.files else []
        return [path.resolve() for path in (first or workload.folder, *checkout)]

    def named(self, label: str) -> "Case":
        return replace(self, label=label)

    def time_on(self, process: Process, calls: int) -> float:
        """Wall seconds for some calls in a live process."""
        wall, _ = process.request("time_calls", self.function, self.arguments, calls)
        return float(wall)

    def run(self) -> Any:
        """The function's result, from a fresh process."""
        with self.launch().ready() as process:
            return process.call(self.function, **self.arguments)

    def __repr__(self) -> str:
        return f"Case({self.function} on {self.subject.label})"


def prepare(cases: Sequence[Case]) -> None:
    """Check and build the sides of a comparison."""
    for case in cases:
        if not isinstance(case, Case):
            raise InputError(f"Each side must be workload.on(subject), not {case!r}.")
    memory.limit()  # which checks its variable
    for case in cases:
        if reason := case.subject.unavailable:  # before anything is downloaded
            raise Skipped(reason)
    build_all(case.subject for case in cases)
    for case in cases:
        usage.note_subject(case.subject)


def effects_of(cases: Sequence[Case]) -> frozenset[Effect]:
    """All that their runs were heard to do."""
    return frozenset(one for case in cases if case.traces for one in case.traces.effects)


def _is_module(path: Path) -> bool:
    """A folder of data hides no package, whatever its name."""
    return path.is_file() or (path / "__init__.py").is_file()


def _is_installed_as_it_is(module: Path, subject: Subject) -> bool:
    for root in map(Path, subject.environment.import_path):
        installed = root / module.name
        if installed.exists():
            files = [path for path in (installed, *installed.rglob("*")) if path.is_file()]
            names = [path.relative_to(root) for path in files if path.suffix != ".pyc"]
            _, differing, lacking = filecmp.cmpfiles(root, module.parent, names)
            return not (differing or lacking)
    return False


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
