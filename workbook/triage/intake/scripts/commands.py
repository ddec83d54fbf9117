"""A command as a workload: a Python script with arguments, a suite, or any other program."""

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbook.environments import modules
from workbook.errors import InputError, option
from workbook.files import read_text
from workbook.subjects.kinds import Command, Kind, Launcher, Script, Suite
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Stated, Workload
from workbook.triage.intake.scripts import reading

PYTHON = re.compile(r"python(3(\.\d+)?)?")
RUNNERS = ("uv", "poetry", "pdm", "pipenv", "pixi", "conda")
OWN_ENVIRONMENTS = ("tox", "nox", "hatch", "uvx", "pipx")
FIRST_LINE_BYTES = 300
ONE_STEP = (
    "unittest counts as one step, so a test that fails on both sides hides the others. To judge"
    " each test by itself, give `-- pytest` as the command: it runs unittest's tests too."
)


def read_command(command: str | Sequence[str]) -> Workload:
    """A workload from a command, which runs in a copy of the working folder.

    `python FILE …` and `python -m MODULE …` are plain scripts, and `pytest …` is a suite.
    """
    words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
    if not words or words[0].startswith("-"):
        raise InputError(
            "Give the whole command after `--`, program first, as in `-- python train.py --fast`."
        )
    words = _without_runner(words)
    if PYTHON.fullmatch(words[0]):  # python3.12 would not be the side's own
        words = ["python", *words[1 + (words[1:2] == ["-u"]) :]]
    typed, here = tuple(words), Path.cwd()
    match words:
        case ["pytest" | "py.test", *arguments] | ["python", "-m", "pytest", *arguments]:
            source = f"import pytest\npytest.main({arguments!r})"
            return Workload(source=source, name="pytest", kind=Suite(typed, tuple(arguments), here))
        case ["python", "-m", module, *arguments]:
            workload = _of_module(Script(typed, tuple(arguments), here, module))
            workload.remarks += [ONE_STEP] if module == "unittest" else []
            return workload
        case ["python", file, *arguments] if not file.startswith("-"):
            return _of_file(Path(file), Script(typed, tuple(arguments), here))
    source = f"import subprocess\nsubprocess.run({words!r})"
    return Workload(source=source, name=Path(words[0]).name, kind=Command(typed, typed[1:], here))


def _without_runner(words: list[str]) -> list[str]:
    """Those tools run a command in an environment of their own, the same for both sides."""
    tool = words[2] if words[1:2] == ["-m"] and words[2:] else words[0]
    is_run = tool in RUNNERS and "run" in words[1:]
    if is_run and words[1] == "run" and words[2:] and not words[2].startswith("-"):
        return ["python", *words[2:]] if words[2].endswith(".py") else words[2:]
    if is_run or tool in OWN_ENVIRONMENTS:
        raise InputError(
            f"{tool} would make an environment of its own, and ignore both sides. Give the command"
            f" that it runs, as in `-- pytest tests`, and any packages with {option('--with')}."
        )
    return words


def _of_file(path: Path, kind: Script) -> Workload:
    """It runs just as Python would run it: nothing is dropped from it, and nothing supplied."""
    if not path.is_file():
        raise InputError(f"The command names {path}, which is not in {Path.cwd()}. Check the path.")
    source = read_text(path)
    return Workload(path, source=source, kind=kind, stated=reading.stated_in(source, path.name))


def _of_module(kind: Script) -> Workload:
    path = Path(*kind.module.split("."))
    if (path / "__main__.py").is_file():
        return _of_file(path / "__main__.py", replace(kind, module=f"{kind.module}.__main__"))
    if path.with_suffix(".py").is_file():
        return _of_file(path.with_suffix(".py"), kind)
    return _launcher(_running_module(kind.module), "python-m", kind, [kind.module], Stated())


def _launcher(source: str, name: str, kind: Kind, imports: list[str], stated: Stated) -> Workload:
    """Its source names no package, so those of the `imports` count as stated."""
    needs = [*stated.needs, *filter(None, map(modules.requirement, imports))]
    stated = stated._replace(needs=tuple(dict.fromkeys(needs)))
    launcher = Launcher(kind.command, kind.argv, kind.working)
    return Workload(source=source, name=name, kind=launcher, stated=stated)


def _running_module(module: str) -> str:
    return (
        f"import runpy\nrunpy.run_module({module!r}, run_name='__main__', alter_sys=True) and None"
    )


def follow_commits(workload: Workload) -> None:
    """Have a command run its script as each commit has it. Its lines then differ between sides."""
    kind = workload.kind
    if not (kind.command and kind.has_own_lines):
        return
    source = _running_module(kind.module)
    if not kind.module:
        file = kind.command[1]
        source = (
            f"import runpy, sys; sys.path[0] += {os.sep + os.path.dirname(file)!r}\n"
            f"runpy.run_path({file!r}, run_name='__main__') and None"
        )
    stated = Stated(workload.needs, workload.pythons)
    workload.become(_launcher(source, "python-command", kind, workload.script.imports, stated))


def require_program(workload: Workload, good: Subject) -> None:
    """A program from another Python environment would be the same on both sides."""
    program = workload.kind.program
    if not program or (good.files and "/" in program):
        return
    own = good.environment.python.parent
    found = shutil.which(program, path=good.variables()["PATH"])
    if not found and os.path.isfile(program):
        raise InputError(
            f"{program} cannot be run. Make it executable, and write it as ./{program}."
        )
    if not found:
        raise InputError(
            f"There is no command '{program}' on {good.label}, nor on this machine. Check its name,"
            f" or give its package with {option('--with')}."
        )
    with suppress(OSError), open(found, "rb") as file:
        names_its_python = re.match(rb"#!\s*/\S*/python", file.read(FIRST_LINE_BYTES))
        if names_its_python and Path(found).parent != own:
            raise InputError(
                f"{found} belongs to another Python, so it would use neither side's packages. Give"
                f" its package with {option('--with')}, or run it as `python FILE`."
            )
