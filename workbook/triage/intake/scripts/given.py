"""What a notebook gives `compare`, `bisect` or `why` to run: a file, a command or a function."""

import ast
import builtins
import inspect
import os
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from workbook.errors import InputError, add_package
from workbook.subjects.script_source import free_names
from workbook.subjects.workload import Workload
from workbook.triage.intake.scripts import commands, reading

Runnable = Workload | str | Path | Sequence[str] | Callable[[], object]


def as_workload(given: Runnable) -> Workload:
    """As it is now. Text is a command, unless it names a file."""
    if isinstance(given, Workload):
        workload = given.frozen()
    elif isinstance(given, FunctionType) and given.__name__.isidentifier():
        workload = Workload(source=_as_case(given), name=given.__name__)
    elif isinstance(given, Path) or (isinstance(given, str) and _names_a_file(given)):
        workload = reading.read_script(Path(given).expanduser())
    elif isinstance(given, str | list | tuple):
        workload = commands.read_command(given)
    else:
        raise InputError(
            f"A {type(given).__name__} cannot be run. Give a workload, the path of a script, a"
            " command, or a function that is written with `def`."
        )
    if workload.name.endswith(".ipynb") and "workbook" in workload.script.imports:
        raise InputError(f"{workload.name} imports workbook. {add_package('workbook')}")
    return workload


def _names_a_file(text: str) -> bool:
    return os.path.isfile(text) or bool(re.fullmatch(r"\S+\.(py|ipynb)", text))


def _as_case(function: FunctionType) -> str:
    """Its source, after whatever it uses from the notebook. Only text crosses to a side."""
    name = function.__name__
    try:
        inspect.signature(function).bind()
    except TypeError:
        raise InputError(f"{name}() is called with no arguments. Give each a default.") from None
    values = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    source = re.sub(rf"\bdef +{name}\b", "def case", _source_of(function), count=1)
    seen = {"__file__", "__name__", "display", "exit", "quit"}  # which a side has of its own

    def after_its_needs(code: str) -> Iterator[str]:
        for used in sorted(free_names(ast.parse(code))):
            if used in seen or _is_builtin(used, values):
                continue
            seen.add(used)
            definition = _definition(used, values[used], function) if used in values else None
            if not definition:
                raise InputError(
                    f"{name}() uses `{used}`, which a side cannot take from here. Import or make"
                    " it inside the function, or write a %%workload cell."
                )
            yield from after_its_needs(definition)
        yield code

    return "\n".join(after_its_needs(source))


def _is_builtin(name: str, values: dict[str, Any]) -> bool:
    """IPython puts a wrapper of `open` among a notebook's own names."""
    if name not in vars(builtins):
        return False
    builtin = vars(builtins)[name]
    return inspect.unwrap(values.get(name, builtin)) is inspect.unwrap(builtin)


def _definition(name: str, value: object, user: FunctionType) -> str | None:
    if isinstance(value, ModuleType):
        return f"import {name}" if value.__name__ == name else f"import {value.__name__} as {name}"
    if isinstance(value, FunctionType) and value.__globals__ is user.__globals__:
        return _source_of(value) if value.__name__ == name and not value.__closure__ else None
    with suppress(ValueError, SyntaxError):
        if type(ast.literal_eval(repr(value))) is type(value):
            return f"{name} = {value!r}"
    return None


def _source_of(function: FunctionType) -> str:
    try:
        return textwrap.dedent(inspect.getsource(function))
    except OSError:
        raise InputError(f"{function.__name__}() has no source here. Put it in a file.") from None
