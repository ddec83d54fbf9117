"""Building a source folder or a commit into a cached wheel, away from the user's checkout."""

import os
import platform
import re
import shutil
import subprocess
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache, cached_property
from pathlib import Path
from threading import Lock

from workbook import progress
from workbook.environments import modules, retry, store, uv
from workbook.environments.repository import Repository, git
from workbook.environments.resolve import pythons_of
from workbook.environments.spec import (
    NO_LIMITS,
    PYTHONS,
    Limits,
    Spec,
    pythons_within,
    specifier_or_none,
)
from workbook.errors import BuildError, InputError, Unsolvable, describe_exit
from workbook.files import cache_folder, digest, file_digest, read_text, write_whole
from workbook.host import lock, reaper

BUILD_SECONDS = 7200
MAX_FILE_BYTES = 20_000_000  # of a list or a lock
MAX_CAUSE_LENGTH = 300
NOT_SOURCE = shutil.ignore_patterns(
    ".*venv", "venv", "__pycache__", "*.egg-info", ".*_cache", ".tox", "node_modules"
)
COMPILER_VARIABLES = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "RUSTFLAGS", "CMAKE_ARGS")
_building: dict[Path, Lock] = {}


@dataclass(frozen=True)
class Source:
    """A project's folder as it stands, or at one commit."""

    folder: Path
    commit: str | None = None
    tools_of: date | None = None  # of a folder as it stands: a day whose build tools may suit it

    @property
    def day(self) -> date:
        """Its dependencies and build tools are those of the day after it was written."""
        if not self.commit:
            return date.today()
        return Repository(self.folder).day(self.commit) + timedelta(days=1)

    def __str__(self) -> str:
        name = self.folder.resolve().name
        return f"{name}@{self.commit[:10]}" if self.commit else name

    def at(self, folder: Path) -> "Source":
        """Another folder, as of the same commit if it lies in the same repository."""
        folder = folder.resolve()
        if not self._holds(folder):
            return replace(self, folder=folder, commit=None)
        if self._is_in_submodule(folder):
            return Source(self._checked_out(folder))
        return replace(self, folder=folder)

    def read(self, path: Path) -> str | None:
        """A file as its commit has it, or as it stands if it lies elsewhere. None if absent."""
        path = path.resolve()
        if self._holds(path):
            name = str(path.relative_to(self._top))
            with suppress(BuildError):  # a partial clone lacks it, and a checkout fetches it
                if git(self._top, "ls-tree", str(self.commit), "--", name):
                    return git(self._top, "cat-file", "blob", f"{self.commit}:{name}")
                if not self._is_in_submodule(path):
                    return None
            path = self._checked_out(path)
        return read_text(path, MAX_FILE_BYTES) if os.path.isfile(path) else None

    def archive(self, path: Path) -> Path | None:
        """A wheel or an sdist, likewise. One that git does not track is taken as it stands."""
        path = path.resolve()
        if self._holds(path) and os.path.isfile(then := self._checked_out(path)):
            path = cache_folder() / "wheels" / digest(file_digest(then)) / path.name
            write_whole(path, then.read_bytes())
        return path if os.path.isfile(path) else None

    def _checked_out(self, path: Path) -> Path:
        return _checkout(self._top, str(self.commit)) / path.relative_to(self._top)

    def _is_in_submodule(self, path: Path) -> bool:
        inner = (one for one in (path, *path.parents) if self._top in one.parents)
        return any(os.path.exists(folder / ".git") for folder in inner)

    def _holds(self, path: Path) -> bool:
        return bool(self.commit) and path.is_relative_to(self._top)

    @cached_property
    def _top(self) -> Path:
        return Repository(self.folder).top().resolve()

    def pythons(self) -> str:
        """The versions of Python that it states it needs."""
        text = ""
        for name in ("pyproject.toml", "setup.cfg", "setup.py"):
            with suppress(InputError):  # an old setup.py may not be UTF-8
                text += self.read(self.folder / name) or ""
        stated = re.search(
            r"""(?:requires-python|python_requires)\s*=\s*["']?([<>=!~][<>=!~\d.*, ]+)""", text
        )
        return specifier_or_none(stated[1].strip(", ")) if stated else ""

    def wheel(self, python: str, tools: Sequence[str] = (), limits: Limits = NO_LIMITS) -> Path:
        """`python` is a version or an interpreter's path. Raises BuildError, and keeps the log.

        `tools` take the place of those that it names, if some are not to be had by their names.
        """
        state: list[object]
        if self.commit:
            state = [self.commit, Repository(self.folder).place()]
        else:
            state = [[name, file_digest(self.folder / name)] for name in _files(self.folder)]
            state += self._state_of_the_rest()
        flags = [os.environ.get(name) for name in COMPILER_VARIABLES]
        state += tools
        home = cache_folder() / "wheels" / digest([state, python, platform.machine(), flags])
        if not any(home.glob("*.whl")):
            with lock.shared(), progress.step(f"Building {self}", off_clock=True):
                _build_once(self, Spec(tuple(tools), python=python, limits=limits), home)
        return next(home.glob("*.whl"))

    def _state_of_the_rest(self) -> list[object]:
        """A project in a repository's subfolder may be built from files outside it."""
        repository = Repository(self.folder)
        with suppress(InputError):
            head = repository.commit("HEAD")
            if repository.place():
                top = repository.top()
                return [head, *([name, file_digest(top / name)] for name in repository.edited())]
        return []

    def copy_to(self, target: Path) -> Path:
        """A fresh copy to build in. Returns the project's folder in it."""
        shutil.rmtree(target, ignore_errors=True)
        if self.commit:
            return Repository(self.folder).check_out(self.commit, target)
        with suppress(InputError):  # its tags may be where its version comes from
            repository = Repository(self.folder)
            top, target = target, repository.check_out(repository.commit("HEAD"), target)
            _copy_files(repository.edited(), repository.top(), top)
        _copy_files(_files(self.folder), self.folder, target)
        return target


@cache
def _checkout(top: Path, commit: str) -> Path:
    return Repository(top).check_out(commit, reaper.scratch_folder() / "checkout")


def _copy_files(names: list[str], folder: Path, target: Path) -> None:
    """One that the folder lacks is deleted."""
    for name in names:
        (target / name).unlink(missing_ok=True)  # or a committed link would be written through
        if (folder / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(folder / name, target / name)


def python_for(sources: Sequence[Source], stated: str = "") -> str:
    """One Python for all: of the oldest one's time, and among those that each says it needs."""
    specifiers = [stated, *(source.pythons() for source in sources)]
    suitable = pythons_within(",".join(filter(None, specifiers))) or list(PYTHONS)
    return pythons_of(min(source.day for source in sources), suitable)[0]


def _files(folder: Path) -> list[str]:
    """What git would see, if it is a checkout: that leaves stale build products behind."""
    with suppress(BuildError):
        listing = git(folder, "ls-files", "-z", "--cached", "--recurse-submodules")
        listing += git(folder, "ls-files", "-z", "--others", "--exclude-standard")
        names = [name for name in listing.split("\0") if (folder / name).is_file()]
        if {"pyproject.toml", "setup.py"} & set(names):
            return sorted(name for name in names if not name.startswith("outputs/"))
    names = []
    for top, folders, files in os.walk(folder):
        dropped = NOT_SOURCE(top, folders) | {".git"}
        if top == str(folder):  # further down, these names may be the project's own packages
            dropped |= {"build", "dist", "outputs"}
        folders[:] = [name for name in folders if name not in dropped]
        names += [
            os.path.relpath(Path(top, name), folder) for name in files if Path(top, name).is_file()
        ]
    return sorted(names)


def _build_once(source: Source, tools: Spec, home: Path) -> None:
    """Two sides that are built at once may need the same wheel, and must get the same bytes."""
    with _building.setdefault(home, Lock()), reaper.scratch() as scratch:
        if not any(home.glob("*.whl")):
            built = _build(source, tools, scratch, home / "build.log")
            write_whole(home / built.name, built.read_bytes())


def _build(source: Source, tools: Spec, scratch: Path, log: Path) -> Path:
    """With the tools of its day, or else today's. Tools that it forgets to name are added."""
    outputs: list[str] = []

    def attempt(day: str | None) -> Path:
        forgotten: list[str] = []
        while True:
            project = source.copy_to(scratch / "source")
            result = _run_build(project, tools, day, forgotten, scratch / "dist")
            outputs.append(result.stdout + result.stderr)
            write_whole(log, "".join(outputs))
            if not result.returncode:
                return next((scratch / "dist").glob("*.whl"))
            missing = re.search(r"No module named '(\w+)'", result.stderr)
            package = modules.requirement(missing[1]) if missing else None
            if not package or package in forgotten:
                cause = _cause(outputs[-1], result.returncode)
                raise Unsolvable(f"{source} does not build: {cause}. Its log is {log}.")
            forgotten.append(package)

    days = [str(source.day) if source.commit else None]
    days += [str(source.tools_of)] if source.tools_of else []
    return retry.with_tools_of(days, attempt)


def _cause(output: str, status: int) -> str:
    errors = re.findall(r"(?m)^.*(?:\berror\b:|Error:).*$", output)
    last_lines = output.strip().splitlines()[-1:]
    line = next(iter(errors or last_lines), f"uv {describe_exit(status)}")
    return uv.without_addresses(" ".join(line.split()))[:MAX_CAUSE_LENGTH]


def _run_build(
    project: Path, tools: Spec, day: str | None, forgotten: list[str], target: Path
) -> subprocess.CompletedProcess[str]:
    options = ["--exclude-newer", f"{day}T23:59:59Z"] if day else []
    builder = Spec(python=tools.python)
    if forgotten or tools.pip:  # an isolated build would get only the names that the project has
        stated = tools.pip or _stated_tools(project)
        builder = replace(tools, pip=(*stated, *forgotten), as_of=day)
        options.append("--no-build-isolation")
    interpreter = store.ensure(builder).python
    arguments = ["build", "--wheel", "--no-sources", "--python", str(interpreter)]
    arguments += ["--out-dir", str(target), *options, str(project)]
    arguments += ["--no-index"] if tools.limits.indexes.are_off else []
    return uv.call(arguments, timeout=BUILD_SECONDS, variables=tools.limits.indexes.variables())


def _stated_tools(project: Path) -> list[str]:
    with suppress(OSError, KeyError, tomllib.TOMLDecodeError):
        document = tomllib.loads((project / "pyproject.toml").read_text())
        return [*document["build-system"]["requires"], "wheel"]
    return ["setuptools", "wheel"]
