"""Finding a project's lock, and the command of uv's that makes it."""

import argparse
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from workbook.errors import InputError

NAMES = ("uv.lock", "pylock.toml", "requirements.txt")
OF_OTHER_TOOLS = ("poetry.lock", "pdm.lock", "Pipfile.lock", "pixi.lock", "conda-lock.yml")
TAKES = (
    "workbook upgrade takes uv.lock, pylock.toml, and requirements that were compiled from an .in"
    " file or a pyproject.toml."
)
INSTEAD = "For any other, upgrade a copy yourself, and give both files to `workbook why`."
HEADER = re.compile(r"\A(?:(?:#.*|--(?:\S*index|find-links|trusted-host).*|\s*)\n)*")
COMMAND = re.compile(r"(?m)^#\s+(uv pip compile|pip-compile)\b(.*)")
CUT_OFF = re.compile(r" --exclude-newer[= ]\d{4}-\S+")  # to upgrade is to leave that day behind
PYTHON = re.compile(r'(?:pip-compile with [Pp]ython |requires-python = "[>=]=)(3\.\d+(?:\.\d+)?)')
UNSAFE = ("setuptools", "pip", "distribute")  # which pip-compile leaves out


class Recipe(NamedTuple):
    arguments: list[str]
    source: str  # the file that takes a bound
    folder: Path = Path()  # to run it in, from the project's
    header: str = ""  # which is kept as it is
    python: str | None = None  # that it was made for, if only one


def find(folder: Path, given: str | Path | None) -> Path:
    names = [given] if given else [*NAMES[:2], *OF_OTHER_TOOLS, *NAMES[2:]]
    path = next((folder / name for name in names if (folder / name).is_file()), None)
    if not path:
        raise InputError(
            f"There is no {given or 'lock'} in {folder}. {TAKES} Make one with `uv lock`, or name"
            " yours with --lock."
        )
    if not (path.name == "uv.lock" or re.fullmatch(r"pylock.*\.toml|.*\.txt", path.name)):
        raise InputError(f"uv cannot write {path.name}. {TAKES} {INSTEAD}")
    if not path.parent.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{given} is not inside {folder}. Run this in the project's own folder.")
    return path.parent.resolve() / path.name


def of(lock: Path, text: str) -> Recipe:
    """`lock` is its path from the working folder."""
    if lock.name == "uv.lock":
        return Recipe(["lock"], "pyproject.toml", lock.parent)
    header = CUT_OFF.sub("", HEADER.findall(text)[0])
    command = COMMAND.search(header)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-o", "--output-file")
    parser.add_argument("-p", "--python", "--python-version")
    parser.add_argument("-P", "--upgrade-package")
    parser.add_argument("-U", "--upgrade", "-q", "--quiet", "--no-header", action="store_true")
    parser.add_argument("--emit-index-url", "--emit-find-links", action="store_true")
    try:
        dropped, words = parser.parse_known_args(shlex.split(command[2]) if command else [])
    except (ValueError, argparse.ArgumentError) as error:
        raise InputError(f"The command that opens {lock} is broken ({error}). Mend it.") from None
    sources = [word for word in words if word.endswith((".in", ".toml", ".py", ".cfg"))]
    is_run_beside = all((lock.parent / source).is_file() for source in sources)
    folder = lock.parent if is_run_beside and dropped.output_file != str(lock) else Path()
    if not command or (not sources and command[1] == "pip-compile"):
        sources = [_source_of(lock, text, is_compiled=bool(command))]
        words, folder = [*words, *sources], Path()
    if "--hash=" in text and "--generate-hashes" not in words:
        words.append("--generate-hashes")
    if command and command[1] == "pip-compile":
        words += [] if "--strip-extras" in words else ["--no-strip-extras"]
        if "--allow-unsafe" not in words:
            words += [f"--no-emit-package={name}" for name in UNSAFE]
    pythons = [*re.findall(r"^3\.[\d.]+$", dropped.python or ""), *PYTHON.findall(text)]
    python = next(iter(pythons), None)
    words += [f"--python-version={python}"] if python else []
    words += ["--no-header", f"--output-file={lock.relative_to(folder)}"]
    source = str(folder / next(iter(sources), "pyproject.toml"))
    return Recipe(["pip", "compile", *words], source, folder, header, python)


def _source_of(lock: Path, text: str, is_compiled: bool) -> str:
    sources = [lock.with_suffix(".in"), lock.with_name("requirements.in")]
    if is_compiled or lock.suffix == ".toml" or "# via" in text:
        sources += [Path("pyproject.toml"), Path("setup.py")]
    for source in sources:
        if source.is_file():
            return str(source)
    raise InputError(
        f"Nothing says what {lock} was compiled from, so its pins may all be meant. List what you"
        f" need in requirements.in, and run `uv pip compile requirements.in -o {lock}`."
    )
