"""What a file that lists packages asks for, whatever its format."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from workbook.credentials import hidden_in_variable
from workbook.environments.spec import minor_version, specifier_or_none
from workbook.environments.wheels import Source

PROJECT_FILES = ("pyproject.toml", "setup.py")
UNNAMED = ""  # the package of a line that gives only a place


class LeftOut(NamedTuple):
    """A line that cannot be followed here. What its author had is then unknown, and not absent."""

    package: str  # empty if the line does not say
    line: str
    reason: str

    def __str__(self) -> str:
        return f"{self.line} ({self.reason})"


Kind = Literal["index", "default index", "links", "no index", "address", "folder", "lost"]


@dataclass(frozen=True)
class Origin:
    """Where a file takes a package from, or where it looks for every package."""

    need: str  # a package's name, with any marker, or EVERY_PACKAGE
    file: Path
    place: str  # a path or an address, as far as the file says
    kind: Kind
    folder: Source | None = None


@dataclass
class Freeze:
    requirements: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)  # on what is installed for other reasons
    folders: list[Path] = field(default_factory=list)  # of projects to build
    conda: list[str] = field(default_factory=list)
    other_channels: list[str] = field(default_factory=list)  # that it wants besides conda-forge
    pythons: str = ""  # as a specifier
    left_out: list[LeftOut] = field(default_factory=list)
    origins: list[Origin] = field(default_factory=list)
    root: Path = field(default_factory=Path.cwd)  # where pip would be run

    def pin(self, name: str, version: str) -> None:
        if name.lower() == "python":
            self.pythons = specifier_or_none(f"=={minor_version(version)}.*")
            return
        try:
            self.requirements.append(f"{name}=={Version(version)}")
        except InvalidVersion:
            self.leave_out(name, f"{name} {version}", "no index has such a version")

    def leave_out(self, package: str, line: str, reason: str) -> None:
        shown = hidden_in_variable("", line)
        self.left_out.append(LeftOut(canonicalize_name(package), shown, reason))

    def lose(self, package: str, line: str, reason: str, file: Path) -> None:
        """Leave out a package that is on no index, and keep the indexes from supplying it."""
        self.leave_out(package, line, reason)
        self.origins.append(Origin(package or UNNAMED, file, line, "lost"))


def is_project(folder: Path) -> bool:
    return any(os.path.isfile(folder / name) for name in PROJECT_FILES)
