"""Building a source folder or a commit into a cached wheel, away from the user's checkout."""

import os
import platform
import re
import shutil
import tomllib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from packaging.specifiers import SpecifierSet

from workbook import progress
from workbook.environments import modules, store, uv
from workbook.environments.repository import Repository, git
from workbook.environments.resolve import PYTHONS, pythons_of
from workbook.environments.spec import Spec
from workbook.errors import BuildError, InputError
from workbook.files import cache_folder, digest, file_digest, write_whole
from workbook.host import lock, reaper

BUILD_SECONDS = 7200
NOT_SOURCE = shutil.ignore_patterns(
    ".*venv", "venv", "__pycache__", "*.egg-info", ".*_cache", ".tox", "node_modules"
)
FLAGS = ("CC", "CXX", "CFLAGS", "CXXFLAGS", "LDFLAGS", "RUSTFLAGS", "CMAKE_ARGS")


@dataclass(frozen=True)
class Source:
    """A project's folder as it stands, or at one commit."""

    folder: Path
    commit: str | None = None

    @property
    def day(self) -> date:
        """Its dependencies and build tools are those of the day after it was written."""
        return (
            Repository(self.folder).day(self.commit) + timedelta(1) if self.commit else date.today()
        )

    def __str__(self) -> str:
        return (
            f"{self.folder.resolve().name}@{self.commit[:10]}"
            if self.commit
            else self.folder.resolve().name
        )

    def pythons(self) -> str:
        """The versions of Python that it states it needs."""
        text = ""
        for name in ("pyproject.toml", "setup.cfg", "setup.py"):
            with suppress(BuildError, OSError):
                if self.commit:
                    text += git(
                        self.folder,
                        "show",
                        f"{self.commit}:{Repository(self.folder).place()}{name}",
                    )
                else:
                    text += (self.folder / name).read_text(errors="replace")
        found = re.search(
            r"""(?:requires-python|python_requires)\s*=\s*["']?([<>=!~][<>=!~\d.*, ]+)""", text
        )
        return found[1].strip(", ") if found else ""

    def wheel(self, python: str) -> Path:
        """`python` is a version or an interpreter's path. Raises BuildError, and keeps the log."""
        state = (
            [self.commit, Repository(self.folder).place()]
            if self.commit
            else _contents(self.folder)
        )
        flags = [os.environ.get(name) for name in FLAGS]
        home = cache_folder() / "wheels" / digest([state, python, platform.machine(), flags])
        if not any(home.glob("*.whl")):
            with (
                lock.shared(),
                progress.step(f"Building {self}", off_clock=True),
                reaper.scratch() as scratch,
            ):
                built = _build(
                    lambda: self._copy(scratch / "source"),
                    self,
                    python,
                    scratch,
                    home / "build.log",
                )
                write_whole(home / built.name, built.read_bytes())
        return next(home.glob("*.whl"))

    def _copy(self, target: Path) -> Path:
        shutil.rmtree(target, ignore_errors=True)
        if self.commit:
            return Repository(self.folder).check_out(self.commit, target)
        with suppress(InputError):  # its tags may be where its version comes from
            repository = Repository(self.folder)
            target = repository.check_out(repository.commit("HEAD"), target)
            for name in git(target, "ls-files", "-z").split("\0"):
                if name and not os.path.lexists(self.folder / name):
                    (target / name).unlink(missing_ok=True)
        for name in _files(self.folder):
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            (target / name).unlink(missing_ok=True)  # or a committed link would be written through
            shutil.copy(self.folder / name, target / name)
        return target


def python_for(sources: Sequence[Source], stated: str = "") -> str:
    """One Python for all: of the oldest one's time, and among those that each says it needs."""
    needs = SpecifierSet(",".join(filter(None, [stated, *(one.pythons() for one in sources)])))
    suitable = [one for one in PYTHONS if f"{one}.99" in needs or f"{one}.0" in needs] or list(
        PYTHONS
    )
    return pythons_of(min(one.day for one in sources), suitable)[0]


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
        dropped = (
            NOT_SOURCE(top, folders)
            | {".git"}
            | ({"build", "dist", "outputs"} if top == str(folder) else set())
        )
        folders[:] = [name for name in folders if name not in dropped]
        names += [
            os.path.relpath(Path(top, name), folder) for name in files if Path(top, name).is_file()
        ]
    return sorted(names)


def _contents(folder: Path) -> list[object]:
    return [[name, file_digest(folder / name)] for name in _files(folder)]


def _build(copy: Callable[[], Path], source: Source, python: str, scratch: Path, log: Path) -> Path:
    """With the tools of its day, or else today's. Tools that it forgets to name are added."""
    text = ""
    for day in dict.fromkeys([str(source.day) if source.commit else None, None]):
        unnamed: list[str] = []
        while True:
            project = copy()
            options = ["--exclude-newer", f"{day}T23:59:59Z"] if day else []
            tools = [*_stated_tools(project), *unnamed] if unnamed else []
            options += ["--no-build-isolation"] if tools else []
            builder = store.ensure(
                Spec(tuple(tools), python=python, as_of=day if tools else None)
            ).python
            arguments = [
                "build",
                "--wheel",
                "--no-sources",
                "--python",
                str(builder),
                "--out-dir",
                str(scratch / "dist"),
            ]
            result = uv.call([*arguments, *options, str(project)], timeout=BUILD_SECONDS)
            text += result.stdout + result.stderr
            write_whole(log, text)
            if not result.returncode:
                return next((scratch / "dist").glob("*.whl"))
            missing = re.search(r"No module named '(\w+)'", result.stderr)
            if not missing or not (package := modules.provider(missing[1])) or package in unnamed:
                break
            unnamed.append(package)
    causes = re.findall(r"(?m)^.*(?:\berror\b:|Error:).*$", text) or text.strip().splitlines()[-1:]
    raise BuildError(
        f"{source} does not build: {' '.join(causes[0].split())[:300]}. Its log is {log}."
    )


def _stated_tools(project: Path) -> list[str]:
    with suppress(OSError, KeyError, tomllib.TOMLDecodeError):
        return [
            *tomllib.loads((project / "pyproject.toml").read_text())["build-system"]["requires"],
            "wheel",
        ]
    return ["setuptools", "wheel"]
