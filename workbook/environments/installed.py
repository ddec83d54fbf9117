"""What an environment holds, read from its files."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.utils import canonicalize_name

from workbook.errors import BuildError

_ASK = "import json, sys; print(json.dumps([sys.prefix, sys.version.split()[0], sys.path]))"


@dataclass(frozen=True)
class Environment:
    prefix: Path
    python: Path
    python_version: str  # empty where it holds only a driver
    import_path: tuple[str, ...]
    key: str | None = None  # in the cache of built subjects
    as_of: str | None = None

    def packages(self) -> dict[str, str]:
        """Package name to version, for pip's packages and conda's."""
        found = {}
        for path in self.prefix.glob("conda-meta/*-*-*.json"):
            name, version, _ = path.stem.rsplit("-", 2)
            found[name] = version
        for folder in filter(os.path.isdir, reversed(self.import_path)):
            for entry in os.listdir(folder):
                if entry.endswith((".dist-info", ".egg-info")) and "-" in entry.rsplit(".", 1)[0]:
                    name, version, *_ = entry.rsplit(".", 1)[0].split("-")
                    found[str(canonicalize_name(name))] = version
        return dict(sorted(found.items()))


@cache
def existing(python: Path = Path(sys.executable)) -> Environment:
    """The environment of an interpreter that is already there."""
    return inspect(python)


def inspect(python: Path) -> Environment:
    try:
        command = [str(python), "-E", "-c", _ASK]
        answer = subprocess.run(command, capture_output=True, check=True, timeout=60, cwd="/")
        prefix, version, path = json.loads(answer.stdout.splitlines()[-1])
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        raise BuildError(
            f"{python} does not run as Python. Give an interpreter's path, or a version."
        ) from None
    return Environment(Path(prefix), python, version, tuple(filter(None, path)))
