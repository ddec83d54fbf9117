"""What an environment holds, read from its files."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PathDistribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from workbook.environments.spec import minor_version
from workbook.errors import BuildError

NOTES_LABEL = re.compile(r"(?i)change.?log|changes|release.?notes|what.?s.?new|history|^news$")
_DESCRIBE = "import json, sys; print(json.dumps([sys.prefix, sys.version.split()[0], sys.path]))"


@dataclass(frozen=True)
class Environment:
    prefix: Path
    python: Path
    python_version: str  # empty where it holds only a driver
    import_path: tuple[str, ...]
    key: str | None = None  # in the cache of built subjects
    as_of: str | None = None
    broken: str | None = None  # why one of its pinned packages cannot be imported

    def packages(self) -> dict[str, str]:
        """Package name to version, for pip's packages and conda's."""
        versions = self._conda_packages()
        # In reverse, so that the copy that Python would import wins.
        for folder in filter(os.path.isdir, reversed(self.import_path)):
            for entry in os.listdir(folder):
                stem = entry.rpartition(".")[0]
                if entry.endswith((".dist-info", ".egg-info")) and "-" in stem:
                    name, version, *_ = stem.split("-")
                    versions[str(canonicalize_name(name))] = version
        return dict(sorted(versions.items()))

    def _conda_packages(self) -> dict[str, str]:
        parts = (path.stem.rsplit("-", 2) for path in self.prefix.glob("conda-meta/*-*-*.json"))
        return {name: version for name, version, _ in parts}

    def distributions(self) -> dict[str, Path]:
        """Each package's .dist-info folder."""
        folders: dict[str, Path] = {}
        for path in reversed(self.import_path):
            for folder in Path(path).glob("*-*.dist-info"):
                folders[canonicalize_name(folder.name.split("-")[0])] = folder
        return folders

    def portable(self) -> dict[str, str]:
        """The Python packages that came from an index, and not from a folder or a file."""
        versions = self.packages()
        return {
            name: versions[name]
            for name, folder in self.distributions().items()
            if not (folder / "direct_url.json").exists() or name in self._conda_packages()
        }

    def needs(self) -> dict[str, list[Requirement]]:
        """What each package requires of the others."""
        markers = {
            "python_version": minor_version(self.python_version),
            "python_full_version": self.python_version.rstrip("+"),
            "extra": "",
        }
        needs: dict[str, list[Requirement]] = {}
        for name, folder in self.distributions().items():
            headers = (folder / "METADATA").read_text(errors="replace").partition("\n\n")[0]
            for text in re.findall(r"(?m)^Requires-Dist: (.*)", headers):
                with suppress(ValueError):  # old releases state some in a form that is now invalid
                    need = Requirement(text)
                    if not need.marker or need.marker.evaluate(markers):
                        needs.setdefault(name, []).append(need)
        return needs

    def release_notes(self, package: str) -> str | None:
        """The address that the package's own metadata gives for them, or for its releases."""
        folder = self.distributions().get(package)
        entries = PathDistribution(folder).metadata.get_all("Project-URL") if folder else None
        for entry in entries or []:
            label, _, address = map(str.strip, entry.partition(","))
            if NOTES_LABEL.search(label) and re.fullmatch(r"https?://[^\s<>]+", address):
                return address
        on_github = re.search(
            r"https://github\.com/(?!sponsors/)[\w-]+/[\w-]+(?![\w.-])", str(entries)
        )
        return f"{on_github[0]}/releases" if on_github else None

    def modules(self) -> dict[str, str]:
        """Each top-level module that is installed, and the package that it belongs to."""
        folders = filter(os.path.isdir, self.import_path)
        owners = {entry.partition(".")[0]: "" for folder in folders for entry in os.listdir(folder)}
        for package, folder in self.distributions().items():
            with suppress(OSError):
                record = (folder / "RECORD").read_text(errors="replace")
                modules = re.findall(r"(?m)^(\w+)(?:/|\.py,|\.[\w.-]*so,)", record)
                owners |= dict.fromkeys(modules, package)
        return owners


@cache
def existing(python: Path = Path(sys.executable)) -> Environment:
    """The environment of an interpreter that is already there."""
    return inspect(python)


def inspect(python: Path) -> Environment:
    try:
        command = [str(python), "-E", "-c", _DESCRIBE]
        answer = subprocess.run(command, capture_output=True, check=True, timeout=60, cwd="/")
        prefix, version, path = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        raise BuildError(
            f"{python} does not run as Python. Give an interpreter's path, or a version."
        ) from None
    return Environment(Path(prefix), python, version, tuple(filter(None, path)))


def minor_of(python: str) -> str:
    """Of a version, or of an interpreter's path."""
    version = existing(Path(python)).python_version if "/" in python else python
    return minor_version(version)
