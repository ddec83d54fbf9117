"""What a project's settings for uv, Poetry and PDM say of its packages, but for which it needs.

uv could read its own, but it would build a folder that they name inside that folder.
"""

import json
import re
import tomllib
from collections.abc import Collection
from glob import glob
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from workbook.environments.indexes import Address, Indexes
from workbook.environments.spec import Limits, applies, checked_requirement
from workbook.environments.wheels import Source
from workbook.errors import BuildError, InputError
from workbook.triage.intake.lists import poetry
from workbook.triage.intake.lists.freeze import Freeze, Place, Table, index_at, names_a_place

# uv gets these as they are. The sides decide the date, and which releases count as best.
PASSED_ON = (
    "allow-insecure-host",
    "build-constraint-dependencies",
    "config-settings",
    "dependency-metadata",
    "extra-build-dependencies",
    "extra-build-variables",
    "keyring-provider",
    "native-tls",
    "prerelease",
)


def read(project: Source, file: Path | None = None) -> Table:
    """Its pyproject.toml or another file, as its commit has it. Empty if there is none."""
    file = file or project.folder / "pyproject.toml"
    try:
        return tomllib.loads(project.read(file) or "")
    except tomllib.TOMLDecodeError as error:
        kind = BuildError if project.commit else InputError  # a search skips such a commit
        raise kind(f"{file} is not TOML ({error}). Mend it.") from None


def tool(document: Table, name: str) -> Table:
    return dict(document.get("tool", {}).get(name, {}))


def name_in(document: Table) -> str:
    return canonicalize_name(document.get("project", {}).get("name", ""))


def workspace_of(project: Source) -> Path | None:
    """The root of the workspace that it belongs to."""
    folder = project.folder.resolve()
    for root in (folder, *folder.parents):
        if folder in _members(project, root):
            return root
    return None


def add_settings(freeze: Freeze, python: str, chosen: Collection[str] = ()) -> None:
    """Those of its home, then of its workspace, and of any uv.toml in or above it.

    `chosen` are the extras and groups that get installed.
    """
    project, folder = freeze.home, freeze.home.folder.resolve()
    owners = dict.fromkeys([folder, workspace_of(project) or folder])
    files = [owner / "pyproject.toml" for owner in owners]
    add_documents({file: read(project, file) for file in files}, freeze, python, chosen)
    for place in (folder, *folder.parents):
        _add_uv_settings(read(project, place / "uv.toml"), place / "uv.toml", freeze)
    if itself := name_in(read(project)):  # its workspace has a source for it too
        freeze.limits = freeze.limits.but_for([itself])


def add_documents(
    documents: dict[Path, Table], freeze: Freeze, python: str, chosen: Collection[str] = ()
) -> None:
    """Each is a pyproject.toml or a script's block. The first that places a package counts."""
    named = {"pypi": Address("")}
    for file, document in reversed(documents.items()):
        named |= {index.name.lower(): index for index in indexes_in(document, file)}
    placed: set[str] = set()
    for file, document in documents.items():
        _add_uv_settings(tool(document, "uv"), file, freeze)
        _add_poetry_indexes(tool(document, "poetry"), file, freeze)
        add_indexes_of_pdm(document, file, freeze)
        _add_places_of_pdm(tool(document, "pdm"), file, freeze)
        for name, entry in _sources(document, python, chosen):
            if name not in placed:
                placed.add(name)
                _add_source(name, entry, named, file, freeze)


def indexes_in(document: Table, file: Path) -> list[Address]:
    tables = tool(document, "uv").get("index", []) + tool(document, "poetry").get("source", [])
    return [_index(table, file) for table in tables if "url" in table]


def _index(table: Table, file: Path) -> Address:
    is_flat = table.get("format") == "flat" or table.get("type") == "find_links"
    return index_at(table["url"], file, table.get("name", ""), is_flat)


def _add_uv_settings(settings: Table, file: Path, freeze: Freeze) -> None:
    for table in settings.get("index", []):
        if not table.get("explicit"):
            freeze.look_in(_index(table, file), is_default=bool(table.get("default")))
    for table in (settings, settings.get("pip", {})):
        for url in table.get("extra-index-url", []):
            freeze.look_in(index_at(url, file))
        for url in table.get("find-links", []):
            freeze.look_in(index_at(url, file, is_flat=True))
        if "index-url" in table:
            freeze.look_in(index_at(table["index-url"], file), is_default=True)
        are_off, strategy = bool(table.get("no-index")), table.get("index-strategy", "")
        freeze.limits |= Limits(Indexes(are_off=are_off, strategy=strategy))
    freeze.limits |= Limits(
        constraints=tuple(map(checked_requirement, settings.get("constraint-dependencies", []))),
        overrides=tuple(map(checked_requirement, settings.get("override-dependencies", []))),
        excluded=tuple(map(canonicalize_name, settings.get("exclude-dependencies", []))),
        settings=tuple((name, _as_toml(settings[name])) for name in PASSED_ON if name in settings),
    )


def _as_toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)} = {_as_toml(one)}" for key, one in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_as_toml, value)) + "]"
    return json.dumps(value)


def _add_poetry_indexes(settings: Table, file: Path, freeze: Freeze) -> None:
    """A primary source takes the place of the public index, unless that is named too."""
    for table in settings.get("source", []):
        priority = table.get("priority", "supplemental" if table.get("secondary") else "primary")
        if priority != "explicit":
            index = _index(table, file) if "url" in table else Address("")
            freeze.look_in(index, is_default="url" in table and priority in ("primary", "default"))


def add_indexes_of_pdm(document: Table, file: Path, freeze: Freeze) -> None:
    for table in tool(document, "pdm").get("source", []):
        if "url" not in table:
            raise InputError(
                f"{file} has a source, {table['name']}, whose address only PDM's own settings hold."
                " Give it a url there."
            )
        freeze.look_in(_index(table, file), is_default=table.get("name") == "pypi")
        for name in table.get("include_packages", []):
            if "*" not in name:
                freeze.tie(canonicalize_name(name), _index(table, file))


def _add_places_of_pdm(settings: Table, file: Path, freeze: Freeze) -> None:
    for lines in settings.get("dev-dependencies", {}).values():
        for line in lines:  # as in "-e name @ file:///${PROJECT_ROOT}/folder"
            before = re.search(r"([\w.-]+)(?:\[.*\])? *@ *(\S+:\S+)", line)
            after = re.search(r"(\S+)#egg=([\w.-]+)", line)
            if before:
                freeze.reserve(before[1], freeze.place_at(before[2], file.parent), file)
            elif after:
                freeze.reserve(after[2], freeze.place_at(after[1], file.parent), file)


def _sources(document: Table, python: str, chosen: Collection[str]) -> list[tuple[str, Table]]:
    """The entries that hold here, of uv's sources and of Poetry's dependencies."""
    found = []
    for name, stated in tool(document, "uv").get("sources", {}).items():
        for entry in stated if isinstance(stated, list) else [stated]:
            only_in = entry.get("extra") or entry.get("group")
            if not only_in or only_in in chosen:
                found.append((name, entry, entry.get("marker", "")))
    for name, entry in poetry.all_entries(tool(document, "poetry")):
        if "source" in entry or names_a_place(entry):
            found.append((name, entry, poetry.marker_of(name, entry)))
    return [
        (canonicalize_name(name), entry)
        for name, entry, marker in found
        if not marker or applies(f"{name} ; {marker}", python)
    ]


def _add_source(
    name: str, entry: Table, named: dict[str, Address], file: Path, freeze: Freeze
) -> None:
    index = entry.get("index") or entry.get("source")
    if index and index.lower() in named:
        freeze.tie(name, named[index.lower()])
    elif entry.get("workspace"):
        freeze.reserve(name, _member(name, freeze.home), file)
    else:
        freeze.reserve(name, freeze.place_in(entry, file.parent), file)


def _member(name: str, project: Source) -> Place:
    root = workspace_of(project)
    for member in _members(project, root) if root else []:
        if name_in(read(project, member / "pyproject.toml")) == name:
            return project.at(member)
    return None


def _members(project: Source, root: Path) -> list[Path]:
    """With the root itself. Empty if there is no workspace there."""
    workspace = tool(read(project, root / "pyproject.toml"), "uv").get("workspace")
    if workspace is None:
        return []
    names = [name for text in workspace.get("members", []) for name in glob(text, root_dir=root)]
    return [root, *((root / name).resolve() for name in names)]
