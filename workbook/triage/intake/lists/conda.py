"""Conda's environment files and listings, and what stands for their packages on the index."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from workbook.environments import modules
from workbook.environments.spec import specifier_or_none
from workbook.errors import option
from workbook.triage.intake.lists import pip
from workbook.triage.intake.lists.freeze import Freeze

CHANNELS = ("conda-forge", "nodefaults")
HEADING = re.compile(r"(?im)^(@EXPLICIT|#? *(list of )?packages in environment.*|# platform: .*)$")
ROW = re.compile(r"([\w.-]+)[\s=]+(\w[\w.+!]*)[\s=]+([\w.+]+)(?:\s+\S+)?")
BUILD = re.compile(r"(?m)^\s*[\w.-]+(\s+|=)\d[\w.+!]*(\s+|=)(py|h)\w*_\w+(\s|$)")
ARCHIVE = re.compile(r"\w+://\S+/([^/]+)-([^-/]+)-([^-/]+)\.(?:conda|tar\.bz2)(?:#\w+)?")
# Another name on the index may be someone else's project, so none is guessed.
NAME_ON_THE_INDEX = {
    "blosc": None,
    "brotli": None,
    "brotli-python": "brotli",
    "dask-core": "dask",
    "graphviz": None,
    "lz4-c": None,
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "numpy-base": "numpy",
    "py-opencv": "opencv-python",
    "py-xgboost": "xgboost",
    "pytables": "tables",
    "python-blosc": "blosc",
    "python-duckdb": "duckdb",
    "python-graphviz": "graphviz",
    "python-tzdata": "tzdata",
    "python-xxhash": "xxhash",
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "pytorch-gpu": "torch",
    "redis": None,
    "redis-py": "redis",
    "seaborn-base": "seaborn",
    "tzdata": None,
    "xxhash": None,
}


class Wish(NamedTuple):
    """One of conda's specifications, in its parts."""

    name: str
    version: str
    build: str
    channel: str

    @property
    def specifier(self) -> str:
        """As pip has it. Empty where conda's syntax says more than that can."""
        return specifier_or_none(f"=={self.version}" if self.version[0].isdigit() else self.version)


def is_listing(text: str) -> bool:
    return bool(HEADING.search(text) or BUILD.search(text))


def add_listing(text: str, path: Path, freeze: Freeze) -> None:
    """What `conda list` or `micromamba list` prints, with `--export` or `--explicit` too."""
    for number, line in pip.lines_of(HEADING.sub("", text)):
        row = ARCHIVE.fullmatch(line) or ROW.fullmatch(line)
        if not row:
            raise pip.not_a_package(path, number, line)
        add_row(row[1], row[2], row[3], freeze)


def add_row(name: str, version: str, build: str, freeze: Freeze) -> None:
    if build.startswith("pypi"):
        freeze.pin(name, version)
    else:
        _add(f"{name}={version}={build}", freeze)


def add_environment_file(document: dict[str, Any], path: Path, freeze: Freeze) -> None:
    for channel in document.get("channels") or []:
        _note_channel(channel, freeze)
    if variables := document.get("variables"):
        freeze.untested.append(
            f"{path.name} sets {', '.join(variables)}, which workbook does not take from there."
            f" Give them with {option('--good-env')} and {option('--bad-env')}, and remove them"
            " from the file."
        )
    for entry in document["dependencies"]:
        if isinstance(entry, dict):
            pip.add_lines("\n".join(entry["pip"]), path, freeze)
        else:
            _add(entry, freeze)


def _add(text: str, freeze: Freeze) -> None:
    wish = _parsed(text)
    if wish.name == "python":
        freeze.pythons = wish.specifier
    _note_channel(wish.channel, freeze)
    freeze.conda.append(f"{wish.name} {wish.version} {wish.build}".strip())


def _note_channel(channel: str, freeze: Freeze) -> None:
    sentence = (
        f"The builds of the channel {channel} were not tested: workbook takes conda's packages from"
        " conda-forge alone."
    )
    if channel and channel not in CHANNELS and sentence not in freeze.untested:
        freeze.untested.append(sentence)


def _parsed(text: str) -> Wish:
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    try:
        spec = MatchSpec(text)
    except InvalidMatchSpecError:
        raise KeyError(f"conda cannot read {text}") from None
    channel = spec.channel.name if spec.channel else ""
    return Wish(str(spec.name.normalized), spec.version or "*", spec.build or "", channel or "")


def on_the_index(specs: Sequence[str]) -> Freeze:
    """The same projects at the same versions, as far as that is known. Their builds differ."""
    freeze, known = Freeze(), set(modules.providers().values())
    for wish in map(_parsed, specs):
        same_name = wish.name if canonicalize_name(wish.name) in known else None
        if project := NAME_ON_THE_INDEX.get(wish.name, same_name):
            freeze.frozen.append(project + wish.specifier)
        elif wish.name not in ("python", "pip"):
            freeze.leave_out("", f"{wish.name} {wish.version.lstrip('=')}", "conda's own")
    return freeze
