"""Finding a project's lock, and the command of uv's that makes it."""

import argparse
import re
import shlex
from itertools import pairwise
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
MASKED = re.compile(r" -\S+[= ]\S*\*{4}@\S+")  # an index whose password was left out
PYTHON = re.compile(r'(?:pip-compile with [Pp]ython |requires-python = "[>=]=)(3\.\d+(?:\.\d+)?)')
# The options that are repeated. They only choose releases, or shape the lock's text.
HARMLESS = re.compile(
    r"-[bcfi]|--(no-)?((build-)?constraints?|overrides?|excludes|extra|all-extras|group|deps|format"
    r"|strip-\w+|annotate|annotation-style|generate-hashes|emit-[\w-]+|(allow-)?unsafe(-package)?"
    r"|(only-)?binary|build(-isolation(-package)?)?|sources(-package)?|universal|python-platform"
    r"|torch-backend|(default-|extra-)?index(-url|-strategy)?|find-links|keyring-provider|offline"
    r"|resolution|prerelease(-package)?|fork-strategy|exclude-newer(-package)?|config|system"
    r"|native-tls|system-certs|cert|trusted-host|allow-insecure-host)"
)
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
    given, words = _parsed(lock, command[2] if command else "")
    sources = [word for before, word in pairwise(["", *words]) if _is_source(word, before)]
    is_run_beside = all((lock.parent / source).is_file() for source in sources)
    folder = lock.parent if is_run_beside and given.output_file != str(lock) else Path()
    if not command or (not sources and command[1] == "pip-compile"):
        sources = [_source_of(lock, text, is_compiled=bool(command))]
        words, folder = [*words, *sources], Path()
    if "--hash=" in text and "--generate-hashes" not in words:
        words.append("--generate-hashes")
    if command and command[1] == "pip-compile":
        words += [] if "--strip-extras" in words else ["--no-strip-extras"]
        if "--allow-unsafe" not in words:
            words += [f"--no-emit-package={name}" for name in UNSAFE]
    pythons = [*re.findall(r"^3\.[\d.]+$", given.python or ""), *PYTHON.findall(text)]
    python = next(iter(pythons), None)
    words += [f"--python-version={python}"] if python else []
    words += ["--no-header", "--no-emit-index-url", "--no-emit-find-links"]
    words += [f"--output-file={lock.relative_to(folder)}"]
    source = str(folder / next(iter(sources), "pyproject.toml"))
    return Recipe(["pip", "compile", *words], source, folder, header, python)


def _parsed(lock: Path, command: str) -> tuple[argparse.Namespace, list[str]]:
    """The options that are left out, and the words to repeat. Anyone may have written a header."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-o", "--output-file")
    parser.add_argument("-p", "--python", "--python-version")
    parser.add_argument("-P", "--upgrade-package", "--refresh-package")
    parser.add_argument("--cache-dir", "--link-mode", "--color", "--resolver", "--config")
    flags = "-U --upgrade -q --quiet -v --verbose -n --no-cache --refresh --no-progress --no-header"
    flags += " --emit-index-url --no-emit-index-url --emit-find-links --no-emit-find-links"
    parser.add_argument(*flags.split(), "--no-emit-trusted-host", action="store_true")
    try:
        given, words = parser.parse_known_args(shlex.split(MASKED.sub("", command)))
    except (ValueError, argparse.ArgumentError) as error:
        raise InputError(f"The command that opens {lock} is broken ({error}). Mend it.") from None
    for name in (word.partition("=")[0] for word in words if word.startswith("-")):
        if not HARMLESS.fullmatch(name):
            raise InputError(
                f"The command that opens {lock} has {name}, which workbook does not repeat. Take it"
                " out of that line. If uv needs it, set it under [tool.uv.pip] in pyproject.toml."
            )
    return given, words


def _is_source(word: str, before: str) -> bool:
    is_limit = re.fullmatch(r"-[bc]|--\S*(constraint|override|exclude)s?", before)
    return word.endswith((".in", ".toml", ".py", ".cfg")) and not (is_limit or word[0] == "-")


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
