"""The local files that a notebook uses, as far as its source shows."""

import ast
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from workbook.errors import InputError
from workbook.files import read_text
from workbook.records import ipynb
from workbook.subjects import opened


def of_notebook(notebook: ipynb.Notebook, folder: Path) -> set[Path]:
    """Files that it imports or names in a string, and those that they do in turn."""
    names = [name for cell in ipynb.code_cells(notebook) for name in _names(cell["source"])]
    return _follow(names, [folder])


def of_parameters(parameters: object, folder: Path) -> set[Path]:
    return _follow(_strings(parameters), [folder])


def absolute(notebook: ipynb.Notebook, parameters: object) -> set[Path]:
    """Files that it or its parameters name by their whole paths, even if they are absent."""
    names = [name for cell in ipynb.code_cells(notebook) for name in _names(cell["source"])]
    paths = {Path(os.path.expanduser(name)) for name in [*names, *_strings(parameters)]}
    possible = (x for x in paths if x.is_absolute() and x.parts[2:] and os.path.isdir(x.parent))
    return {x for x in possible if not os.path.isdir(x) and opened.is_the_users(x)}


def _follow(names: Iterable[str], folders: list[Path]) -> set[Path]:
    found: set[Path] = set()
    pending = [(name, folder) for name in names for folder in folders]
    while pending:
        name, folder = pending.pop()
        path = Path(os.path.normpath(folder / name))
        if path not in found and not os.path.isabs(name) and os.path.isfile(path):
            found.add(path)
            with suppress(InputError):
                inner = _names(read_text(path)) if path.suffix == ".py" else ()
                pending += [(one, place) for one in inner for place in {path.parent, *folders}]
    return found


def _names(source: str) -> Iterator[str]:
    for node in ast.walk(ipynb.syntax(source)):
        if isinstance(node, ast.Constant):
            yield from _strings(node.value)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            package = (getattr(node, "module", None) or "").split(".")
            for alias in node.names:
                parts = [*filter(None, package), *alias.name.split(".")]
                for stem in ("/".join(parts[: i + 1]) for i in range(len(parts))):
                    yield from (f"{stem}.py", f"{stem}/__init__.py")


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str) and 0 < len(value) < 250 and value.isprintable():
        yield value
    elif isinstance(value, list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
