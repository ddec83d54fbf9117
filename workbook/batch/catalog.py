"""Finding investigations by name: the working folder's first, then the shipped ones."""

import os
import re
from contextlib import suppress
from pathlib import Path

from workbook.errors import InputError, suggest
from workbook.files import read_text

_PACKAGE = Path(__file__).parents[1]
# A wheel carries notebooks/ and params/ inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
SUFFIXES = (".yaml", ".yml")
NOTEBOOK_LINE = re.compile(r"\bnotebook[\"']?\s*:.*\.ipynb")  # tells a params file from other YAML


def shipped() -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED / "params").glob("*.yaml"))}


def available() -> dict[str, Path]:
    by_name = shipped()
    for path in [*sorted(Path().glob("*.y*ml")), *sorted(Path("params").glob("*.y*ml"))]:
        with suppress(InputError):
            if path.suffix in SUFFIXES and NOTEBOOK_LINE.search(read_text(path)):
                by_name[path.stem] = path
    return by_name


def find(name: str) -> Path:
    """The params file for a name or a path."""
    if name.endswith(".ipynb"):
        raise InputError(
            f"{name} is a notebook, and `run` takes its params file. Write one with the line "
            f"`notebook: {Path(name).name}` beside it, and run that."
        )
    if name.endswith(SUFFIXES) or os.path.isfile(name):
        return Path(name)
    known = available()
    if name not in known:
        raise InputError(
            f"There is no investigation '{name}'. {suggest(name, known)} `workbook list` shows "
            "them all; a params file's path works too."
        )
    return known[name]


def short_name(path: Path) -> str:
    """How a colleague would ask for this params file."""
    named = available().get(path.stem)
    if named and named.resolve() == path.resolve():
        return path.stem
    return os.path.relpath(path) if path.resolve().is_relative_to(Path.cwd()) else path.name
