"""Lock files. Each holds more than its tool installs: other platforms, extras and groups."""

import json
import re
import tomllib
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook.environments import indexes, uv
from workbook.environments.spec import exact_version, package_of, specifier_or_none
from workbook.errors import InputError, suggest
from workbook.host import reaper
from workbook.triage.lists import origins, pip
from workbook.triage.lists.freeze import Freeze, Origin

Table = dict[str, Any]
NOT_FROM_AN_INDEX = {
    "directory",
    "file",
    "git",
    "url",
    "vcs",
    "archive",
    "path",
    "hg",
    "svn",
    "bzr",
}
# The public index, and its mirrors, keep each file in folders that spell out its hash.
PUBLIC_FILE = re.compile(r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/")
CHOICE = re.compile(
    r"""extra\s*==\s*["'](.*?)["']|["']([\w.-]+)["']\s+in\s+(?:extras|dependency_groups)"""
)
ALWAYS, NEVER = "python_version >= '0'", "python_version < '0'"


def add(text: str, path: Path, extras: Sequence[str], freeze: Freeze) -> None:
    document = tomllib.loads(text)
    freeze.pythons = specifier_or_none(document.get("requires-python", ""))
    if "packages" in document:
        _add_pylock(document, path, extras, freeze)
    elif "version" in document:
        _add_uv_lock(document, text, path, extras, freeze)
    elif "lock_version" in document.get("metadata", {}):
        raise InputError(
            f"{path} is PDM's lock file, which does not say which index each package is from. Give"
            " what `pdm export` prints."
        )
    else:
        _add_poetry_lock(document, path, extras, freeze)


def _add_uv_lock(
    document: Table, text: str, path: Path, extras: Sequence[str], freeze: Freeze
) -> None:
    roots = [one for one in document["package"] if "." in one.get("source", {}).values()]
    root = roots[0] if roots else {}
    groups = root.get("dev-dependencies", {})
    _require_known(extras, [*root.get("optional-dependencies", {}), *groups], path)
    options = [f"--group={name}" if name in groups else f"--extra={name}" for name in extras]
    project = _project_beside(path, root.get("name", ""))
    if root and not project:  # any folder that the file lies in is then someone else's
        options.append("--no-emit-project")
        if "editable" in root["source"]:
            freeze.lose(root["name"], root["name"], "the project's own folder is not here", path)
    if default_groups := project.get("tool", {}).get("uv", {}).get("default-groups"):
        options.append("--no-default-groups")
        chosen = groups if default_groups == "all" else default_groups
        options += [f"--group={name}" for name in chosen]
    pip.add_lines(_exported(text, root.get("name"), options, path), path, freeze)
    _add_uv_origins(document["package"], path, freeze)


def _add_uv_origins(packages: list[Table], path: Path, freeze: Freeze) -> None:
    """What uv exports has neither the indexes, nor the names of what is in a folder."""
    pins = [text for text in freeze.requirements if "==" in text and exact_version(text)]
    exported = {(package_of(pin), exact_version(pin)): pin for pin in pins}
    for package in packages:
        name, source = package["name"], package.get("source", {})
        folder = source.get("editable") or source.get("directory") or source.get("path")
        if folder and not (path.parent / folder).exists():
            freeze.origins.append(Origin(name, path, folder, "lost"))
        elif "registry" in source and (pin := exported.get((name, Version(package["version"])))):
            freeze.origins.append(origins.of_index(pin, path, source["registry"]))


def _project_beside(path: Path, name: str) -> Table:
    with suppress(OSError, KeyError, ValueError):
        project = tomllib.loads(path.with_name("pyproject.toml").read_text())
        if canonicalize_name(project["project"]["name"]) == name:
            return project
    return {}


def _exported(lock: str, project: str | None, options: list[str], path: Path) -> str:
    """uv wants a project beside the lock file, and takes nothing from it but the name."""
    stub = "[tool.uv.workspace]"
    if project:
        stub = f'[project]\nname = {json.dumps(project)}\nversion = "0"'
    else:
        options = [*options, "--all-packages"]
    with reaper.scratch() as folder:
        (folder / "uv.lock").write_text(lock)
        (folder / "pyproject.toml").write_text(stub)
        plain = ["--frozen", "--offline", "--no-hashes", "--no-header", "--no-annotate"]
        result = uv.call(["export", "--project", str(folder), *plain, *options])
    if result.returncode:
        cause = " ".join(result.stderr.removeprefix("error:").split())
        raise InputError(f"uv cannot read {path}: {cause}. Give what `uv export` prints for it.")
    return result.stdout


def _add_pylock(document: Table, path: Path, extras: Sequence[str], freeze: Freeze) -> None:
    _require_known(extras, document.get("extras", []) + document.get("dependency-groups", []), path)
    chosen = [*extras, *document.get("default-groups", [])]
    for package in document["packages"]:
        is_on_an_index = NOT_FROM_AN_INDEX.isdisjoint(package)
        index = _index_in_pylock(package) if is_on_an_index else None
        _add_package(package, index, package.get("marker", ""), chosen, path, freeze)


def _index_in_pylock(package: Table) -> str | None:
    """It need not name one. The addresses of the files then have to tell."""
    files = [*package.get("wheels", []), *filter(None, [package.get("sdist")])]
    places = [file.get("url", "") for file in files]
    if "index" in package or all(map(PUBLIC_FILE.search, places)):
        return str(package.get("index", ""))
    for index in indexes.addresses():
        if all(
            indexes.plain(one).startswith(f"{indexes.plain(index.location)}/") for one in places
        ):
            return index.location
    return None


def _add_poetry_lock(document: Table, path: Path, extras: Sequence[str], freeze: Freeze) -> None:
    _require_known(extras, document.get("extras", {}), path)
    stated = document.get("metadata", {}).get("python-versions", "")
    freeze.pythons = specifier_or_none(re.sub(r"^(?=\d)", "==", stated.replace("^", ">=")))
    for package in document["package"]:
        marker = package.get("markers", "")
        if isinstance(marker, dict):  # by group. A group that has none always needs the package.
            by_group = [marker.get(group, ALWAYS) for group in package.get("groups", marker)]
            marker = " or ".join(f"({one})" for one in by_group)
        if package.get("optional") and not extras:
            continue
        source = package.get("source", {})
        index = None if source.get("type") in NOT_FROM_AN_INDEX else source.get("url", "")
        _add_package(package, index, marker, extras, path, freeze)


def _add_package(
    package: Table,
    index: str | None,
    marker: str,
    chosen: Collection[str],
    path: Path,
    freeze: Freeze,
) -> None:
    """`index` is empty for the public one, and None for a package that is on none."""
    name = package["name"]
    if index is None or "version" not in package:
        source = package.get("source") or package.get("vcs") or {}
        state = source.get("resolved_reference") or source.get("commit-id") or ""
        line = " ".join(filter(None, [name, package.get("version"), state]))
        freeze.lose(name, line, "it is not from an index", path)
        return
    marker = CHOICE.sub(lambda one: ALWAYS if (one[1] or one[2]) in chosen else NEVER, marker)
    pin = f"{name}=={package['version']}"
    freeze.requirements.append(f"{pin} ; {marker}" if marker else pin)
    if index:
        freeze.origins.append(origins.of_index(freeze.requirements[-1], path, index))


def add_pipfile(document: Table, path: Path, freeze: Freeze) -> None:
    """As `pipenv sync` installs it: without the packages for development."""
    if python := document["_meta"].get("requires", {}).get("python_version"):
        freeze.pin("python", python)
    urls = {source["name"]: source["url"] for source in document["_meta"].get("sources", [])}
    for name, entry in document["default"].items():
        package = {"name": name, "version": entry.get("version", "").lstrip("=")}
        index = urls.get(entry.get("index"), next(iter(urls.values()), ""))
        if "version" not in entry or not NOT_FROM_AN_INDEX.isdisjoint(entry):
            index = None
        _add_package(package, index, entry.get("markers", ""), (), path, freeze)


def _require_known(extras: Sequence[str], known: Collection[str], path: Path) -> None:
    for name in extras:
        if name not in known:
            raise InputError(f"{path} has no extra or group '{name}'. {suggest(name, known)}")
