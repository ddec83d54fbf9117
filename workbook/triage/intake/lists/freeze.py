"""What a file that lists packages asks for, whatever its format."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbook.credentials import hidden_in_variable
from workbook.environments.indexes import USUAL, Address, Indexes
from workbook.environments.spec import (
    NO_LIMITS,
    Limits,
    Origin,
    Reserved,
    checked_requirement,
    exact_pins,
    may_apply,
    minor_version,
    pythons_within,
    specifier_or_none,
)
from workbook.environments.wheels import Source
from workbook.errors import option

Table = dict[str, Any]
Place = Source | str | None  # a project's folder or an address. None if it is not on this machine.
PROJECT_FILES = ("pyproject.toml", "setup.py")
UNNAMED = ""  # the package of a line that gives only a place
NOT_HERE = "it is a path on another machine"


class LeftOut(NamedTuple):
    """A line that cannot be followed here. What its author had is then unknown, and not absent."""

    package: str  # empty if the line does not say
    line: str
    reason: str

    def __str__(self) -> str:
        return f"{self.line} ({self.reason})"


@dataclass
class Freeze:
    frozen: list[str] = field(default_factory=list)  # requirements
    projects: list[Source] = field(default_factory=list)  # folders to build
    places: dict[str, Place] = field(default_factory=dict)  # of packages that may not be needed
    limits: Limits = NO_LIMITS
    conda: list[str] = field(default_factory=list)
    pythons: str = ""  # as a specifier
    left_out: list[LeftOut] = field(default_factory=list)
    untested: list[str] = field(default_factory=list)
    # Where pip would be run, and the commit as of which files are read.
    home: Source = field(default_factory=lambda: Source(Path.cwd()))

    def require(self, text: str, marker: str = "") -> None:
        self.frozen.append(checked_requirement(f"{text} ; {marker}" if marker else text))
        self.limits |= Limits(on_first_index=exact_pins(self.frozen[-1:]))

    def pin(self, name: str, version: str) -> None:
        if name.lower() == "python":
            self.pythons = specifier_or_none(f"=={minor_version(version)}.*")
            return
        try:
            self.require(f"{name}=={Version(version)}")
        except InvalidVersion:
            self.leave_out(name, f"{name} {version}", "no index has such a version")

    def take(self, name: str, place: Place, marker: str, line: str, file: Path) -> None:
        """Require a package from a folder or an address."""
        if marker and not may_apply(f"any ; {marker}"):
            return
        if isinstance(place, Source):
            self.projects = list(dict.fromkeys([*self.projects, place]))
        elif place and name:
            self.require(f"{name} @ {place}", marker)
        else:
            self.lose(name, line, NOT_HERE, file)

    def tie(self, need: str, index: Address) -> None:
        """Have a package, or one release of it, come from that index and no other."""
        indexes = USUAL if index.is_public else Indexes(only=index)
        self.limits |= Limits(origins=(Origin(need, indexes),))

    def look_in(self, index: Address, is_default: bool = False) -> None:
        if not (is_default and index.is_public):  # which is where uv looks anyway
            indexes = Indexes(default=(index,)) if is_default else Indexes(extra=(index,))
            self.limits |= Limits(indexes)

    def expect(self, pin: str, hashes: Iterable[str]) -> None:
        """A lock has the files only of its own Pythons, and a search may need another."""
        options = " ".join(f"--hash={value}" for value in hashes)
        marker = " or ".join(f"python_version == '{one}'" for one in pythons_within(self.pythons))
        if options and marker:
            lines = tuple(f"{release} ; {marker} {options}" for release in exact_pins([pin]))
            self.limits |= Limits(hashed=lines)

    def leave_out(self, package: str, line: str, reason: str) -> None:
        shown = hidden_in_variable("", line)
        self.left_out.append(LeftOut(canonicalize_name(package), shown, reason))

    def lose(self, package: str, line: str, reason: str, file: Path) -> None:
        """Leave out a package that is on no index, and keep the indexes from supplying it."""
        self.leave_out(package, line, reason)
        if package:
            self.reserve(package, None, file)
            return
        refusal = (
            f"{file} has the line `{self.left_out[-1].line}`, which cannot be followed and names no"
            " package, so an index might supply someone else's in its place. Write it as"
            " NAME @ ADDRESS, or remove it."
        )
        self.limits |= Limits(reserved=(Reserved(UNNAMED, refusal),))

    def reserve(self, package: str, place: Place, file: Path) -> None:
        """If the package is needed, it comes from there or the command stops."""
        name = canonicalize_name(package)
        refusal = (
            f"{file} takes {name} from elsewhere than an index, and an index's {name} may be"
            f" someone else's project. Give its folder, its wheel or `{name} @ ADDRESS` with"
            f" {option('--with')} or as part of a side. If the index's is the one you mean,"
            " say so in that file."
        )
        self.places.setdefault(name, place)
        address = place if isinstance(place, str) else ""
        self.limits |= Limits(reserved=(Reserved(name, refusal, address),))

    def place_at(self, location: str, base: Path) -> Place:
        """Of a path, counted from `base`, or of an address."""
        if "://" in location and not location.startswith("file:"):
            return location
        bare = re.sub(r"^file:(//)?(/\$\{PROJECT_ROOT\}/?)?|#.*", "", location)  # as PDM has it
        path = base / os.path.expanduser(unquote(bare))
        if any(self.home.read(path / name) is not None for name in PROJECT_FILES):
            return self.home.at(path)
        archive = self.home.archive(path)
        return archive.as_uri() if archive else None

    def place_in(self, entry: Mapping[str, Any], base: Path) -> Place:
        """uv, Poetry, PDM and Pipenv say where a package is from with much the same keys."""
        location = entry.get("url") or entry.get("path") or entry.get("file") or ""
        if "git" in entry:
            remote = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", entry["git"])
            states = (entry.get(key) for key in ("revision", "ref", "rev", "tag", "branch"))
            location = f"git+{remote.removeprefix('git+')}"
            if state := next(filter(None, states), None):
                location += f"@{state}"
        place = self.place_at(location, base) if location else None
        if isinstance(place, str) and entry.get("subdirectory"):
            return f"{place}#subdirectory={entry['subdirectory']}"
        return place


def names_a_place(entry: Mapping[str, Any]) -> bool:
    return any(key in entry for key in ("git", "url", "path", "file", "hg", "svn", "bzr"))


def index_at(url: str, file: Path, name: str = "", is_flat: bool = False) -> Address:
    """A path counts from the file that gives it."""
    url = os.path.expandvars(url)
    if "://" not in url:
        url = (file.parent / url).resolve().as_uri()
    return Address(url, name, is_flat)


def is_project(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in PROJECT_FILES)
