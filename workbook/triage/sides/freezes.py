"""The packages in a freeze, requirements, lock or conda file."""

import json
import re
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from workbook.credentials import hidden_in_variable
from workbook.environments import modules
from workbook.errors import InputError
from workbook.files import read_text

MAX_BYTES = 20_000_000
MAX_INCLUDES = 10
MAX_CAUSE_LENGTH = 200
# `pip list` gives a name, a version and perhaps a folder; `conda list` a build and a channel.
ROW = re.compile(r"([A-Za-z0-9][\w.-]*)\s+(\d[\w.+!-]*)(?:\s+(.*))?")
HEADING = re.compile(r"Package\s+Version.*|[- ]+|\[notice\].*|WARNING:.*|Using Python .*|`{3}.*")
CONDA_NAMES = {
    "pytorch": "torch",
    "pytorch-cpu": "torch",
    "matplotlib-base": "matplotlib",
    "dask-core": "dask",
    "pytables": "tables",
    "seaborn-base": "seaborn",
    "numpy-base": "numpy",
}
# How lock files mark a package that comes from somewhere else.
NOT_FROM_AN_INDEX = {"editable", "virtual", "directory", "path", "file", "git", "vcs", "archive"}


@dataclass
class Freeze:
    requirements: list[str] = field(default_factory=list)
    pythons: str = ""  # as a specifier
    left_out: list[str] = field(default_factory=list)  # what cannot be installed elsewhere


def read(path: Path) -> Freeze:
    freeze, text = Freeze(), read_text(path, MAX_BYTES)
    try:
        if re.search(r"(?m)^\[\[packages?\]\]", text):
            _add_lock_file(tomllib.loads(text), freeze)
        elif re.search(r"(?m)^dependencies:", text):
            _add_conda_file(yaml.load(text, yaml.BaseLoader), path, freeze)
        elif re.match(r"\s*\[\s*\{", text):
            freeze.requirements = [f"{row['name']}=={row['version']}" for row in json.loads(text)]
        else:
            _add_lines(text, path, freeze)
    except (
        yaml.YAMLError,
        tomllib.TOMLDecodeError,
        json.JSONDecodeError,
        KeyError,
        TypeError,
    ) as error:
        cause = " ".join(str(error).split())[:MAX_CAUSE_LENGTH]
        raise InputError(
            f"{path} is not a whole list of packages ({cause}). Export it again."
        ) from None
    if not freeze.requirements:
        raise InputError(
            f"{path} names no package that can be installed. Give what `pip freeze` prints."
        )
    return freeze


def _add_lines(text: str, path: Path, freeze: Freeze, depth: int = 0) -> None:
    lines = text.replace("\u00a0", " ").split("\n")
    for number, raw_line in enumerate(lines, 1):
        # Without a comment, a hash or the backslash that continues the line.
        line = re.sub(r"(^|\s)(#|--hash[= ]).*|\\\s*$", "", raw_line).strip()
        if not line or HEADING.fullmatch(line):
            continue
        if include := re.fullmatch(r"(?:-r|--requirement)[= ]*(.+)", line):
            if depth > MAX_INCLUDES:
                raise InputError(f"{path} includes files over {MAX_INCLUDES} deep. Merge them.")
            included = path.parent / include[1]
            _add_lines(read_text(included, MAX_BYTES), included, freeze, depth + 1)
        elif line.endswith(".whl") and (path.parent / line).is_file():
            freeze.requirements.append(str(path.parent / line))
        elif line.startswith(("-", ".", "/", "git+", "http:", "https:")) or _is_local(line):
            freeze.left_out.append(hidden_in_variable("", line))
        elif row := ROW.fullmatch(line):
            _add_row(*row.groups(""), freeze=freeze)
        elif conda := re.fullmatch(r"([\w.-]+)=([^=]+)(?:=(.*))?", line):
            _add_conda_package(*conda.groups(""), freeze=freeze)
        else:
            try:
                freeze.requirements.append(str(Requirement(line)))
            except InvalidRequirement:
                raise InputError(
                    f"{path}, line {number}: '{line[:80]}' is not a package and a version. "
                    "Write it as name==1.2.3, or remove it."
                ) from None


def _is_local(line: str) -> bool:
    """Whether it names a path on its author's machine, and not a wheel that is here too."""
    address = re.search(r"@\s*file://([^\s#]*)", line)
    if not address:
        return False
    return not (address[1].endswith(".whl") and Path(unquote(address[1])).is_file())


def _add_row(name: str, version: str, rest: str, *, freeze: Freeze) -> None:
    if rest.startswith(("/", "~")) or re.match(r"[A-Z]:\\", rest):
        freeze.left_out.append(f"{name} {version} (from a folder)")
    elif not rest or rest.isdigit() or "pypi" in rest:  # a number is a wheel's build tag
        _add_pin(name, version, freeze)
    else:
        _add_conda_package(name, version, rest.split()[0], freeze=freeze)


def _add_pin(name: str, version: str, freeze: Freeze) -> None:
    if name.lower() == "python":
        major, _, rest = version.partition(".")
        freeze.pythons = f"=={major}.{rest.partition('.')[0]}.*"
    else:
        freeze.requirements.append(f"{name}=={version}")


def _add_conda_package(name: str, version: str, build: str, *, freeze: Freeze) -> None:
    """A conda package is taken from the index only where it is known to be the same project."""
    name = CONDA_NAMES.get(name, name)
    if name == "python" or build.startswith("py") or _is_known_project(name):
        # To conda, 1.2 means the latest 1.2.
        loose = name != "python" and not build and version.count(".") < 2 and "*" not in version
        _add_pin(name, f"{version}.*" if loose else version, freeze)
    elif name != "pip":
        freeze.left_out.append(f"{name}={version} (conda's own)")


def _is_known_project(name: str) -> bool:
    return canonicalize_name(name) in modules.providers().values()


def _add_conda_file(document: dict[str, Any], path: Path, freeze: Freeze) -> None:
    for entry in document["dependencies"]:
        if isinstance(entry, dict):
            _add_lines("\n".join(entry["pip"]), path, freeze)
            continue
        without_channel = entry.split("::")[-1]
        name, relation, rest = re.split(r"([=<>!~ ]+|$)", without_channel, maxsplit=1)
        project = CONDA_NAMES.get(name, name)
        if relation.strip() in ("=", "==", "") and rest:
            version, _, build = rest.replace(" ", "=").partition("=")
            _add_conda_package(name, version, build, freeze=freeze)
        elif name == "python":
            freeze.pythons = relation + rest
        elif _is_known_project(project):
            freeze.requirements.append(project + relation + rest)
        elif name != "pip":
            freeze.left_out.append(f"{entry} (conda's own)")


def _add_lock_file(document: dict[str, Any], freeze: Freeze) -> None:
    """uv.lock, poetry.lock and pylock.toml."""
    freeze.pythons = document.get("requires-python") or _poetry_pythons(document)
    for package in document.get("package") or document["packages"]:
        source = package.get("source", {})
        # uv marks it by a key of the source, poetry by its type, and pylock by a key of its own.
        marks = {*source, source.get("type"), *package}
        if marks & NOT_FROM_AN_INDEX or "version" not in package:
            freeze.left_out.append(f"{package['name']} (not from an index)")
        else:
            pin = f"{package['name']}=={package['version']}"
            freeze.requirements.append(pin + _marker_suffix(package))


def _poetry_pythons(document: dict[str, Any]) -> str:
    """As a specifier. Empty where poetry's own syntax says more than a specifier can."""
    stated = document.get("metadata", {}).get("python-versions", "")
    specifier = stated.replace("^", ">=").strip("*")
    return specifier if re.fullmatch(r"[<>=!][<>=!\d.*, ]+", specifier) else ""


def _marker_suffix(package: dict[str, Any]) -> str:
    """The condition under which a locked package is installed, as the end of a requirement."""
    markers = package.get("marker") or package.get("markers") or package.get("resolution-markers")
    if not markers:
        return ""
    if isinstance(markers, str):
        markers = [markers]
    elif isinstance(markers, dict):
        markers = list(markers.values())
    # Which extras and groups were chosen is not known, so their packages are all installed.
    if any(re.search(r"\b(extras?|dependency_groups)\b", marker) for marker in markers):
        return ""
    return " ; " + " or ".join(f"({marker})" for marker in markers)
