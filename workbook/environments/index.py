"""What the package index says about a project: its releases, their dates and their Pythons."""

import json
import os
import re
from contextlib import suppress
from dataclasses import astuple, dataclass
from datetime import date
from functools import cache
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import platform_tags
from packaging.utils import canonicalize_name, parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

from workbook.errors import BuildError
from workbook.files import cache_folder, digest, write_whole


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
    """Every release, yanked ones too, oldest first. Empty if the index has no such project.

    A stored listing serves when it holds `wanted`, or when the index cannot be reached.
    """
    project = canonicalize_name(project)
    local = _local_files(project)
    stored = cache_folder() / "index" / f"{project}-{digest(index_url())}.json"
    known: list[File] = []
    with suppress(OSError, ValueError):
        known = [File(*row) for row in json.loads(stored.read_text())]
    if wanted not in _group(known + local):
        try:
            known = _fetch(project)
            write_whole(stored, json.dumps(list(map(astuple, known))))
        except BuildError:
            if not known and not local:
                raise
    return _group(known + local)


def index_url() -> str | None:
    names = ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL")
    return next((os.environ[name] for name in names if os.environ.get(name)), None)


def has_others() -> bool:
    """Whether uv has indexes that our listing does not cover."""
    return any(os.environ.get(name) for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL"))


def _fetch(project: str) -> list[File]:
    import pypi_simple

    url = index_url() or pypi_simple.PYPI_SIMPLE_ENDPOINT
    if not url.startswith("http"):
        return []
    try:
        if os.environ.get("UV_OFFLINE", "").lower() in ("1", "true"):
            raise ConnectionError
        with pypi_simple.PyPISimple(url) as client:
            client.s.verify = os.environ.get("SSL_CERT_FILE") or True  # uv trusts this file too
            page = client.get_project_page(project, timeout=60)
    except pypi_simple.NoSuchProjectError:
        return []
    except (OSError, ValueError) as error:
        if "certificate" in str(error).lower():
            raise BuildError(
                f"Cannot look up {project}: the package index's certificate is not trusted. "
                "Set SSL_CERT_FILE to a bundle that holds its authority."
            ) from None
        raise BuildError(
            f"Cannot look up {project}: the package index did not answer ({type(error).__name__}). "
            "Check the network and UV_DEFAULT_INDEX; subjects that are already built work offline."
        ) from None
    return [
        File(
            file.filename,
            file.upload_time.isoformat() if file.upload_time else None,
            file.requires_python,
        )
        for file in page.packages
    ]


def _local_files(project: str) -> list[File]:
    folders = [entry for entry in os.environ.get("UV_FIND_LINKS", "").split(",") if entry]
    folders += [f"{index_url()}/{project}"] if index_url() else []
    paths = [path for folder in folders for path in Path(folder.removeprefix("file://")).glob("*")]
    ours = [path for path in paths if canonicalize_name(path.name.split("-")[0]) == project]
    return [File(path.name, None, None) for path in ours]


def _group(rows: list[File]) -> dict[Version, Release]:
    files: dict[Version, list[File]] = {}
    for row in rows:
        parse = parse_wheel_filename if row.name.endswith(".whl") else parse_sdist_filename
        with suppress(ValueError):  # eggs, installers and versions from before PEP 440
            files.setdefault(parse(row.name)[1], []).append(row)
    return {version: Release(version, tuple(files[version])) for version in sorted(files)}


@cache
def _platforms() -> frozenset[str]:
    return frozenset(["any", *platform_tags()])
