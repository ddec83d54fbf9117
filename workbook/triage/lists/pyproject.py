"""Where a project's settings for uv, Poetry and PDM take its packages from."""

import os
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from glob import glob
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from workbook.environments.repository import Repository, git
from workbook.environments.spec import EVERY_PACKAGE, checked_requirement
from workbook.environments.wheels import Source
from workbook.errors import BuildError, InputError
from workbook.triage.lists import origins
from workbook.triage.lists.freeze import Kind, Origin, is_project

Table = dict[str, Any]
KIND_OF_SETTING: dict[str, Kind] = {
    "index-url": "default index",
    "extra-index-url": "index",
    "find-links": "links",
}


def origins_of(project: Source) -> list[Origin]:
    """Its own, then those of its workspace and of any uv.toml in or above it."""
    found, folder = [], project.folder.resolve()
    own = _document(project, folder / "pyproject.toml")
    for place in (folder, *folder.parents):
        document = _document(project, place / "pyproject.toml")
        if place == folder or "workspace" in document.get("tool", {}).get("uv", {}):
            found += origins_in(document, place / "pyproject.toml", project)
        found += _of_uv_indexes(_document(project, place / "uv.toml"), place / "uv.toml")
    itself = canonicalize_name(own.get("project", {}).get("name", ""))
    return [one for one in found if canonicalize_name(one.need) != itself or not itself]


def build_tools(project: Source) -> list[str]:
    document = _document(project, project.folder.resolve() / "pyproject.toml")
    return list(map(checked_requirement, document.get("build-system", {}).get("requires", [])))


def origins_in(document: Table, file: Path, project: Source) -> list[Origin]:
    """Of a pyproject.toml, or of a script's block."""
    tools = document.get("tool", {})
    uv, poetry, pdm = (tools.get(name, {}) for name in ("uv", "poetry", "pdm"))
    named = [*uv.get("index", []), *poetry.get("source", [])]
    urls = {index.get("name"): index.get("url", "") for index in named}
    groups = [group.get("dependencies", {}) for group in poetry.get("group", {}).values()]
    tables = [uv.get("sources", {}), poetry.get("dependencies", {}), *groups]
    found = [*_of_uv_indexes(uv, file), *_of_poetry_indexes(poetry, file), *_of_pdm(pdm, file)]
    for table in [*tables, poetry.get("dev-dependencies", {})]:
        for name, stated in table.items():
            for entry in _as_list(stated):
                if isinstance(entry, dict):
                    found += _of_entry(name, entry, urls, file, project)
    return found


def _of_uv_indexes(settings: Table, file: Path) -> Iterator[Origin]:
    for index in settings.get("index", []):
        if not index.get("explicit"):
            yield origins.of_index(EVERY_PACKAGE, file, index["url"], _kind_of(index))
    for table in (settings, settings.get("pip", {})):
        for name, kind in KIND_OF_SETTING.items():
            for url in _as_list(table.get(name, [])):
                yield origins.of_index(EVERY_PACKAGE, file, url, kind)
        if table.get("no-index"):
            yield Origin(EVERY_PACKAGE, file, "", "no index")


def _kind_of(index: Table) -> Kind:
    if index.get("format") == "flat" or index.get("type") == "find_links":
        return "links"
    return "default index" if index.get("default") else "index"


def _of_poetry_indexes(poetry: Table, file: Path) -> Iterator[Origin]:
    for index in poetry.get("source", []):
        if "url" in index and index.get("priority") != "explicit":
            yield origins.of_index(EVERY_PACKAGE, file, index["url"])


def _of_pdm(pdm: Table, file: Path) -> Iterator[Origin]:
    for index in pdm.get("source", []):
        url = index.get("url", index["name"])  # it may be in the user's own settings
        yield origins.of_index(EVERY_PACKAGE, file, url, _kind_of(index))
        for name in index.get("include_packages", []):
            if "*" not in name:
                yield origins.of_index(name, file, url, _kind_of(index))
    for lines in pdm.get("dev-dependencies", {}).values():
        for line in lines:  # as in "-e name @ file:///${PROJECT_ROOT}/folder"
            if named := re.search(r"([\w.-]+)(?:\[.*\])? *@ *\S+:", line) or re.search(
                r"egg=([\w.-]+)", line
            ):
                yield Origin(named[1], file, line, "lost")


def _of_entry(name: str, entry: Table, urls: Table, file: Path, project: Source) -> list[Origin]:
    """uv's sources and Poetry's dependencies have much the same keys."""
    need = f"{name} ; {entry['marker']}" if "marker" in entry else name
    if index := entry.get("index") or entry.get("source"):
        url = urls.get(index, "" if index.lower() == "pypi" else index)
        return [origins.of_index(need, file, url)] if url else []
    if "git" in entry or "url" in entry:
        return [Origin(need, file, _address(entry), "address")]
    if entry.get("workspace"):
        return [_of_path(need, _member(name, file.parent), file, project)]
    if path := entry.get("path") or entry.get("file"):
        return [_of_path(need, (file.parent / path).resolve(), file, project)]
    return []


def _address(entry: Table) -> str:
    address: str = entry.get("url", "")
    if "git" in entry:
        remote = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", entry["git"])
        revision = entry.get("rev") or entry.get("tag") or entry.get("branch")
        address = f"git+{remote.removeprefix('git+')}" + (f"@{revision}" if revision else "")
    if "subdirectory" in entry:
        address += f"#subdirectory={entry['subdirectory']}"
    return address


def _of_path(need: str, path: Path | None, file: Path, project: Source) -> Origin:
    if path and path.is_file():
        return Origin(need, file, path.as_uri(), "address")
    if not path or not is_project(path):
        return Origin(need, file, str(path or "its workspace"), "lost")
    commit = project.commit if _is_in_repository(path, project) else None
    return Origin(need, file, str(path), "folder", replace(project, folder=path, commit=commit))


def _member(name: str, folder: Path) -> Path | None:
    for root in (folder, *folder.parents):
        settings = _document(Source(root), root / "pyproject.toml").get("tool", {}).get("uv", {})
        patterns = settings.get("workspace", {}).get("members", [])
        for member in [
            root,
            *(root / one for text in patterns for one in glob(text, root_dir=root)),
        ]:
            table = _document(Source(member), member / "pyproject.toml").get("project", {})
            if canonicalize_name(table.get("name", "")) == canonicalize_name(name):
                return member
    return None


def _document(project: Source, file: Path) -> Table:
    """As the project's commit has it. Empty if there is no such file."""
    text = ""
    with suppress(BuildError, OSError):
        if _is_in_repository(file, project):
            name = os.path.relpath(file, project.folder.resolve())
            text = git(project.folder, "show", f"{project.commit}:./{name}")
        else:
            text = file.read_text()
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        kind = BuildError if project.commit else InputError  # a search skips such a commit
        raise kind(f"{file} is not TOML ({error}). Mend it.") from None


def _is_in_repository(path: Path, project: Source) -> bool:
    return bool(project.commit) and path.is_relative_to(Repository(project.folder).top().resolve())


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
