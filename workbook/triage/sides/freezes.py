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

MAX_BYTES, MAX_INCLUDES = 20_000_000, 10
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


@dataclass
class Freeze:
    requirements: list[str] = field(default_factory=list)
    pythons: str = ""  # as a specifier
    left_out: list[str] = field(default_factory=list)  # what cannot be installed elsewhere


def read(path: Path) -> Freeze:
    found, text = Freeze(), read_text(path, MAX_BYTES)
    try:
        if re.search(r"(?m)^\[\[packages?\]\]", text):
            _lock(tomllib.loads(text), found)
        elif re.search(r"(?m)^dependencies:", text):
            _conda_file(yaml.load(text, yaml.BaseLoader), path, found)
        elif re.match(r"\s*\[\s*\{", text):
            found.requirements = [f"{one['name']}=={one['version']}" for one in json.loads(text)]
        else:
            _lines(text, path, found, 0)
    except (
        yaml.YAMLError,
        tomllib.TOMLDecodeError,
        json.JSONDecodeError,
        KeyError,
        TypeError,
    ) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"{path} is not a whole list of packages ({cause}). Export it again."
        ) from None
    if not found.requirements:
        raise InputError(
            f"{path} names no package that can be installed. Give what `pip freeze` prints."
        )
    return found


def _lines(text: str, path: Path, found: Freeze, depth: int) -> None:
    lines = text.replace("\u00a0", " ").split("\n")
    for number, whole in enumerate(lines, 1):
        line = re.sub(r"(^|\s)(#|--hash[= ]).*|\\\s*$", "", whole).strip()
        if not line or HEADING.fullmatch(line):
            continue
        if include := re.fullmatch(r"(?:-r|--requirement)[= ]*(.+)", line):
            if depth > MAX_INCLUDES:
                raise InputError(f"{path} includes files over {MAX_INCLUDES} deep. Merge them.")
            _lines(
                read_text(path.parent / include[1], MAX_BYTES),
                path.parent / include[1],
                found,
                depth + 1,
            )
        elif line.endswith(".whl") and (path.parent / line).is_file():
            found.requirements.append(str(path.parent / line))
        elif line.startswith(("-", ".", "/", "git+", "http:", "https:")) or _is_local(line):
            found.left_out.append(hidden_in_variable("", line))
        elif row := ROW.fullmatch(line):
            _row(*row.groups(""), found=found)
        elif conda := re.fullmatch(r"([\w.-]+)=([^=]+)(?:=(.*))?", line):
            _conda_package(*conda.groups(""), found=found)
        else:
            try:
                found.requirements.append(str(Requirement(line)))
            except InvalidRequirement:
                raise InputError(
                    f"{path}, line {number}: '{line[:80]}' is not a package and a version. "
                    "Write it as name==1.2.3, or remove it."
                ) from None


def _is_local(line: str) -> bool:
    address = re.search(r"@\s*file://([^\s#]*)", line)
    return bool(address) and not (
        address and address[1].endswith(".whl") and Path(unquote(address[1])).is_file()
    )


def _row(name: str, version: str, rest: str, *, found: Freeze) -> None:
    if rest.startswith(("/", "~")) or re.match(r"[A-Z]:\\", rest):
        found.left_out.append(f"{name} {version} (from a folder)")
    elif not rest or rest.isdigit() or "pypi" in rest:
        _pin(name, version, found)
    else:
        _conda_package(name, version, rest.split()[0], found=found)


def _pin(name: str, version: str, found: Freeze) -> None:
    if name.lower() == "python":
        found.pythons = "=={}.{}.*".format(*f"{version}.".split(".")[:2])
    else:
        found.requirements.append(f"{name}=={version}")


def _conda_package(name: str, version: str, build: str, *, found: Freeze) -> None:
    """A conda package is taken from the index only where it is known to be the same project."""
    name = CONDA_NAMES.get(name, name)
    if (
        name == "python"
        or build.startswith("py")
        or canonicalize_name(name) in modules.providers().values()
    ):
        # To conda, 1.2 means the latest 1.2.
        loose = name != "python" and not build and version.count(".") < 2 and "*" not in version
        _pin(name, f"{version}.*" if loose else version, found)
    elif name != "pip":
        found.left_out.append(f"{name}={version} (conda's own)")


def _conda_file(document: dict[str, Any], path: Path, found: Freeze) -> None:
    for entry in document["dependencies"]:
        if isinstance(entry, dict):
            _lines("\n".join(entry["pip"]), path, found, 0)
            continue
        name, relation, rest = re.split(r"([=<>!~ ]+|$)", entry.split("::")[-1], maxsplit=1)
        if relation.strip() in ("=", "==", "") and rest:
            version, _, build = rest.replace(" ", "=").partition("=")
            _conda_package(name, version, build, found=found)
        elif name == "python":
            found.pythons = relation + rest
        elif canonicalize_name(name := CONDA_NAMES.get(name, name)) in modules.providers().values():
            found.requirements.append(name + relation + rest)
        elif name != "pip":
            found.left_out.append(f"{entry} (conda's own)")


def _lock(document: dict[str, Any], found: Freeze) -> None:
    """uv.lock, poetry.lock and pylock.toml."""
    poetry = document.get("metadata", {}).get("python-versions", "").replace("^", ">=").strip("*")
    found.pythons = document.get("requires-python") or (
        poetry if re.fullmatch(r"[<>=!][<>=!\d.*, ]+", poetry) else ""
    )
    for package in document.get("package") or document["packages"]:
        source = package.get("source", {})
        kinds = {*source, source.get("type"), *package} - {"url"}
        if (
            kinds & {"editable", "virtual", "directory", "path", "file", "git", "vcs", "archive"}
            or "version" not in package
        ):
            found.left_out.append(f"{package['name']} (not from an index)")
            continue
        stated = (
            package.get("marker")
            or package.get("markers")
            or package.get("resolution-markers")
            or []
        )
        markers = (
            [stated]
            if isinstance(stated, str)
            else list(stated.values() if isinstance(stated, dict) else stated)
        )
        optional = any(re.search(r"\b(extras?|dependency_groups)\b", one) for one in markers)
        condition = (
            f" ; {' or '.join(f'({one})' for one in markers)}" if markers and not optional else ""
        )
        found.requirements.append(f"{package['name']}=={package['version']}{condition}")
