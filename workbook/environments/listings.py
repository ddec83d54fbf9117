"""What the package index says about a project: its releases, their dates and their Pythons."""

import json
import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import date
from functools import cache
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import platform_tags
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from workbook.environments import indexes
from workbook.environments.indexes import Address
from workbook.errors import BuildError
from workbook.files import cache_folder, digest, write_whole

if TYPE_CHECKING:
    import pypi_simple


@dataclass(frozen=True)
class File:
    name: str
    uploaded: str | None
    requires_python: str | None

    def suits(self, python: str) -> bool:
        """Whether this is a wheel for that Python on this platform."""
        if not self.name.endswith(".whl"):
            return False
        with suppress(InvalidSpecifier):
            if f"{python}.99" not in SpecifierSet(self.requires_python or ""):
                return False
        minor = int(python.split(".")[1])
        for tag in parse_wheel_filename(self.name)[3]:
            match = re.fullmatch(r"(cp|py)3(\d*)", tag.interpreter)
            if match and tag.platform in _platforms() and not tag.abi.endswith("t"):
                built_for = int(match[2] or 0)
                later_too = match[1] == "py" or tag.abi == "abi3"
                if built_for == minor or (later_too and built_for < minor):
                    return True
        return False


@dataclass(frozen=True)
class Release:
    version: Version
    files: tuple[File, ...]

    @property
    def has_wheels(self) -> bool:
        return any(file.name.endswith(".whl") for file in self.files)

    def suits(self, python: str) -> bool:
        return not self.has_wheels or any(file.suits(python) for file in self.files)

    def released(self, python: str | None = None) -> date | None:
        """The day of the first upload; given a Python, of the first wheel for it."""
        files = [file for file in self.files if python and file.suits(python)] or self.files
        days = [date.fromisoformat(file.uploaded[:10]) for file in files if file.uploaded]
        return min(days, default=None)


def releases(project: str, wanted: Version | None = None) -> dict[Version, Release]:
    """Every release on any index, yanked ones too, oldest first. Empty if there is no such project.

    A stored listing serves when it holds `wanted`, or when its index cannot be reached.
    """
    return _group([file for files in _by_index(project, wanted) for file in files])


def find(project: str, version: Version) -> Release | None:
    """What `==version` means: 1.0 also matches 1.0+cpu. None if it cannot be looked up."""
    try:
        known = releases(project, version)
    except BuildError:
        return None  # uv may have credentials that we lack
    alike = (one for one in known.values() if one.version.public == version.public)
    return known.get(version) or next(alike, None)


def fresh(project: str) -> list[File]:
    """A project's files on the default index, asked for now."""
    return _fetch(project, indexes.addresses()[-1])


def is_shadowed(project: str, version: Version) -> bool:
    """Whether uv would stop at an index that has the project, but not this release of it."""
    with suppress(BuildError):
        holding = [_group(files) for files in _by_index(project, version) if files]
        return bool(holding[1:]) and not _holds(holding[0], version)
    return False


def _holds(known: Iterable[Version], version: Version | None) -> bool:
    return version is not None and any(one.public == version.public for one in known)


def _by_index(project: str, wanted: Version | None) -> list[list[File]]:
    project, addresses = canonicalize_name(project), indexes.addresses()
    folders = [entry for entry in os.environ.get("UV_FIND_LINKS", "").split(",") if entry]
    stored = cache_folder() / "index" / f"{project}-{digest(indexes.identity())}.json"
    known: list[list[File]] = [[] for _ in addresses]
    with suppress(OSError, ValueError, TypeError):
        known = [[File(*row) for row in rows] for rows in json.loads(stored.read_text())]
    if not any(_holds(_group(files), wanted) for files in known):
        try:
            known = [_fetch(project, address) for address in addresses]
            write_whole(stored, json.dumps([list(map(astuple, files)) for files in known]))
        except BuildError:
            if not any(known) and not _local_files(project, folders):
                raise
    local = [
        _local_files(project, [f"{one.url}/{project}"] if one.url else []) for one in addresses
    ]
    return [*map(add, known, local), _local_files(project, folders)]


def client_for(address: Address) -> "pypi_simple.PyPISimple":
    import pypi_simple
    from requests.adapters import HTTPAdapter, Retry

    url = address.url or pypi_simple.PYPI_SIMPLE_ENDPOINT
    client = pypi_simple.PyPISimple(url, address.credentials)
    client.s.verify = os.environ.get("SSL_CERT_FILE") or True  # uv reads these two as well
    client.s.cert = os.environ.get("SSL_CLIENT_CERT")
    busy = (429, 500, 502, 503, 504)
    retry = Retry(3, connect=1, other=0, backoff_factor=0.3, status_forcelist=busy)
    client.s.mount(url, HTTPAdapter(max_retries=retry))
    return client


def _fetch(project: str, address: Address) -> list[File]:
    import pypi_simple

    url = address.url or pypi_simple.PYPI_SIMPLE_ENDPOINT
    if not url.startswith("http"):
        return []
    try:
        if os.environ.get("UV_OFFLINE", "").lower() in ("1", "true"):
            raise ConnectionError
        with client_for(address) as client:
            page = client.get_project_page(project, timeout=(10, 60))
    except pypi_simple.NoSuchProjectError:
        return []
    except (OSError, ValueError, pypi_simple.UnsupportedRepoVersionError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 403 and address != indexes.addresses()[-1]:
            return []  # how some hosts of nightly builds say that they lack a project
        raise BuildError(f"Cannot look up {project}: {_explain(error, status)}") from None
    return [
        File(
            file.filename,
            file.upload_time.isoformat() if file.upload_time else None,
            file.requires_python,
        )
        for file in page.packages
    ]


def _explain(error: Exception, status: int | None) -> str:
    if status in (401, 403):
        return (
            f"the package index answered {status}. Give it credentials in its address, in "
            "~/.netrc or in UV_INDEX_NAME_USERNAME and UV_INDEX_NAME_PASSWORD."
        )
    if "certificate" in str(error).lower():
        return (
            "the package index's certificate is not trusted. Set SSL_CERT_FILE to a bundle that"
            " holds its authority."
        )
    return (
        f"the package index gave no listing ({status or type(error).__name__}). Check the network "
        "and UV_DEFAULT_INDEX; subjects that are already built work offline."
    )


def _local_files(project: str, folders: list[str]) -> list[File]:
    paths = [path for folder in folders for path in Path(folder.removeprefix("file://")).glob("*")]
    ours = [path for path in paths if canonicalize_name(path.name.split("-")[0]) == project]
    return [File(path.name, None, None) for path in ours]


def _group(rows: list[File]) -> dict[Version, Release]:
    files: dict[Version, list[File]] = {}
    for row in rows:
        if version := _version_in(row.name):
            files.setdefault(version, []).append(row)
    return {version: Release(version, tuple(files[version])) for version in sorted(files)}


@cache
def _version_in(name: str) -> Version | None:
    """A search reads the same thousands of names at each of its steps."""
    parse = parse_wheel_filename if name.endswith(".whl") else parse_sdist_filename
    try:
        return parse(name)[1]
    except ValueError:  # eggs, installers and versions from before PEP 440
        return None


@cache
def _platforms() -> frozenset[str]:
    return frozenset(["any", *platform_tags()])
