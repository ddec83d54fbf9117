"""Which releases a lock names, and where it takes them from."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook.errors import InputError
from workbook.triage.intake.lists.pip import NAME, VERSION

PIN = re.compile(rf"(?m)^({NAME})(?:\[.*\])?==({VERSION})")
Versions = Mapping[str, list[Version]]  # a lock may have one for each Python, the oldest first


class Locked(NamedTuple):
    name: str
    version: Version
    registry: str = ""  # where the lock says that
    host: str = ""  # of its files, likewise


def releases(path: Path, text: str) -> list[Locked]:
    """Only those from an index: a folder, an address or a commit has no releases to move along."""
    try:
        if path.suffix in (".lock", ".toml"):
            return list(_of_tables(text))
        return [Locked(canonicalize_name(name), Version(one)) for name, one in PIN.findall(text)]
    except (ValueError, KeyError) as error:
        raise InputError(f"{path.name} cannot be read ({error}). Lock the project again.") from None


def _of_tables(text: str) -> Iterator[Locked]:
    document = tomllib.loads(text)
    for package in document.get("package", []):
        if index := package.get("source", {}).get("registry"):
            yield Locked(package["name"], Version(package["version"]), index)
    for package in document.get("packages", []):
        if files := [*package.get("wheels", []), *filter(None, [package.get("sdist")])]:
            host = urlsplit(files[0].get("url", "")).hostname or ""
            yield Locked(
                package["name"], Version(package["version"]), package.get("index", ""), host
            )


def versions(path: Path, text: str) -> Versions:
    found: dict[str, list[Version]] = {}
    for name, version in sorted({(one.name, one.version) for one in releases(path, text)}):
        found.setdefault(name, []).append(version)
    return found


def differing(one: Versions, other: Versions) -> list[str]:
    return [name for name in sorted({*one, *other}) if one.get(name) != other.get(name)]
