"""The local files that a notebook uses, as far as its source shows."""

import ast
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from workbook.errors import InputError
from workbook.files import read_text
from workbook.records import ipynb
from workbook.subjects import opened

LONGEST_PATH = 249  # characters; a longer string is not taken for a file's name


def of_notebook(notebook: ipynb.Notebook, folder: Path) -> set[Path]:
    """Files that it imports or names in a string, and those that they do in turn."""
    return _follow(_names_in_cells(notebook), folder)


def of_parameters(parameters: object, folder: Path) -> set[Path]:
    return _follow(_strings(parameters), folder)


def absolute(notebook: ipynb.Notebook, parameters: object) -> set[Path]:
    """Files that it or its parameters name by their whole paths, even if they are absent."""
    names = [*_names_in_cells(notebook), *_strings(parameters)]
    paths = {Path(os.path.expanduser(name)) for name in names}
    return {path for path in paths if _may_be_a_file(path) and opened.is_the_users(path)}


def _may_be_a_file(path: Path) -> bool:
    # A string such as "/n" is seldom a path, although its folder exists.
    if not path.is_absolute() or len(path.parents) < 2:
        return False
    return os.path.isdir(path.parent) and not os.path.isdir(path)


def _follow(names: Iterable[str], notebook_folder: Path) -> set[Path]:
    files: set[Path] = set()
    pending = [(name, notebook_folder) for name in names]
    while pending:
        name, folder = pending.pop()
        path = Path(os.path.normpath(folder / name))
        if path in files or os.path.isabs(name) or not os.path.isfile(path):
            continue
        files.add(path)
        if path.suffix == ".py":
            with suppress(InputError):
                # What a module names may lie beside it, or beside the notebook.
                pending += product(_names(read_text(path)), {path.parent, notebook_folder})
    return files


def _names_in_cells(notebook: ipynb.Notebook) -> Iterator[str]:
    for cell in ipynb.code_cells(notebook):
        yield from _names(cell["source"])


def _names(source: str) -> Iterator[str]:
    """Whatever in some code may name a file: its strings, and the paths of what it imports."""
    for node in ast.walk(ipynb.syntax(source)):
        if isinstance(node, ast.Constant):
            yield from _strings(node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            package = (getattr(node, "module", None) or "").split(".")
            for alias in node.names:
                parts = [*filter(None, package), *alias.name.split(".")]
                for depth in range(1, len(parts) + 1):
                    stem = "/".join(parts[:depth])
                    yield from (f"{stem}.py", f"{stem}/__init__.py")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str) and 0 < len(value) <= LONGEST_PATH and value.isprintable():
        yield value
    elif isinstance(value, dict):
        yield from _strings(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
