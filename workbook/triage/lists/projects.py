"""What the project in a folder needs: itself, its dependencies, and those of its tests."""

import configparser
import os
import re
import tomllib
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any, NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from workbook.environments import installed, namesakes
from workbook.environments.spec import (
    Limits,
    applies,
    checked_requirement,
    exact_pins,
    is_direct,
    latest_patch,
    package_of,
)
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.files import read_text
from workbook.triage.lists import origins, pip, pyproject
from workbook.triage.lists.freeze import UNNAMED, Freeze, Origin, is_project

# What projects call the extra, group or file for their tests. `dev` serves where there is none.
FOR_TESTS, FOR_DEVELOPMENT = ("test", "tests", "testing"), ("dev",)
FILE_NAMES = ["requirements-{}", "requirements_{}", "{}-requirements", "{}_requirements"]
FILE_NAMES += ["requirements/{}", "{}/requirements"]


def is_package(folder: Path) -> bool:
    """A pyproject.toml may also hold only settings, or the dependencies of some scripts."""
    document = _pyproject(folder)
    tools = document.get("tool", {})
    if tools.get("uv", {}).get("package") is False:
        return False
    if tools.get("poetry", {}).get("package-mode") is False:
        return False
    if "build-system" in document or os.path.isfile(folder / "setup.py"):
        return True
    module = canonicalize_name(document.get("project", {}).get("name", "")).replace("-", "_")
    return bool(module) and any((folder / one).exists() for one in ("src", module, f"{module}.py"))


def is_any(folder: Path) -> bool:
    return is_project(folder) or os.path.isfile(folder / "requirements.txt")


def stated_python(folder: Path) -> str | None:
    with suppress(OSError):
        if stated := re.match(r"3\.\d+", (folder / ".python-version").read_text()):
            return stated[0]
    return None


class Needs(NamedTuple):
    requirements: list[str]
    limits: Limits


def needs_of(folder: Path, python: str, for_tests: bool, day: date | None = None) -> Needs:
    """Its requirements, each from where its files say."""
    files = Freeze(root=folder)
    stated = requirements(folder, python, for_tests, day, files)
    built = of_sources([Source(one) for one in files.folders if one != folder.resolve()], python)
    others = [*(stated[1:] if is_package(folder) else stated), *built.requirements]
    found = pyproject.origins_of(Source(folder, tools_of=day)) + files.origins
    found += origins.of_direct(others, folder)
    followed = from_their_origins(stated + built.requirements, found, python)
    constraints = Limits(tuple(map(checked_requirement, files.constraints)))
    return Needs(followed.requirements, followed.limits | built.limits | constraints)


def requirements(
    folder: Path, python: str, for_tests: bool, day: date | None = None, files: Freeze | None = None
) -> list[str]:
    """A package comes first, as a wheel. If today's tools cannot build it, those of `day` try.

    `files` is given all that its requirements files say besides.
    """
    wheel = wheel_of(Source(folder, tools_of=day), python) if is_package(folder) else None
    stated = _Stated(folder, wheel, installed.minor_of(python), files)
    needs = stated.dependencies()
    if needs:  # a requirements file may still say where they come from
        with suppress(InputError):
            stated.listed(folder / "requirements.txt")
    else:
        needs = stated.listed(folder / "requirements.txt")
    if for_tests:
        needs += stated.group(FOR_TESTS) or stated.of_tox() or stated.group(FOR_DEVELOPMENT)
    itself = [str(wheel)] if wheel else []
    return list(dict.fromkeys(map(checked_requirement, [*itself, *needs])))


def wheel_of(source: Source, python: str) -> Path:
    """The tools of a build come from the indexes, whatever the project says."""
    limits = origins.limits_of(pyproject.origins_of(source))
    namesakes.require_none(pyproject.build_tools(source), limits)
    return source.wheel(python)


def of_sources(sources: Sequence[Source], python: str, seen: Sequence[Path] = ()) -> Needs:
    """A wheel of each, and then what it takes from elsewhere: a wheel does not say that."""
    wheels, others, limits = [], [], Limits()
    for source in sources:
        wheel = wheel_of(source, python)
        wheels.append(checked_requirement(str(wheel)))
        needs = _Stated(source.folder, wheel, installed.minor_of(python)).dependencies()
        found, above = pyproject.origins_of(source), [*seen, source.folder.resolve()]
        followed = from_their_origins(needs, found, python, above)
        others += [text for text in followed.requirements if is_direct(text) and text not in needs]
        limits |= followed.limits
    others = [text for text in others if package_of(text) not in map(package_of, wheels)]
    return Needs(wheels + others, limits.but_for_direct(wheels + others))


def from_their_origins(
    needs: Sequence[str], found: Sequence[Origin], python: str, seen: Sequence[Path] = ()
) -> Needs:
    """Each need that has a folder or an address is taken from there."""
    minor, limits = installed.minor_of(python), origins.limits_of(found)
    followed, others = [], []
    for text in needs:
        need, origin = Requirement(text), origins.find(package_of(text), found, minor)
        if origin and not need.url and applies(text, minor):
            if origin.kind == "address":
                need.url = origin.place
            elif origin.folder and origin.folder.folder.resolve() not in seen:
                built = of_sources([origin.folder], python, seen)
                need.url = Requirement(built.requirements[0]).url
                others += built.requirements[1:]
                limits |= built.limits
        if need.url:
            need.specifier = SpecifierSet()
        followed.append(checked_requirement(str(need)))
    limits |= Limits(on_first_index=exact_pins(followed))
    return Needs(list(dict.fromkeys(followed + others)), limits)


def package_in(needs: list[str]) -> str:
    """The project's own name, given what it needs. Empty if it is no package."""
    return package_of(needs[0]) if needs and "file://" in needs[0] else ""


class _Stated:
    """In the wheel's metadata, which is right whatever built it, or else in pyproject.toml."""

    def __init__(
        self, folder: Path, wheel: Path | None, python: str, files: Freeze | None = None
    ) -> None:
        self._folder, self._document = folder, _pyproject(folder)
        self._files = files or Freeze(root=folder)
        self._markers = {"python_version": python, "python_full_version": latest_patch(python)}
        self._poetry = self._document.get("tool", {}).get("poetry", {})
        table = self._document.get("project", {})
        self._name, self._texts = table.get("name", ""), list(table.get("dependencies", []))
        self._extras = table.get("optional-dependencies", {})
        if wheel:
            info = next(one for one in zipfile.Path(wheel).iterdir() if ".dist-info" in one.name)
            built = PathDistribution(info)
            self._name, self._texts, self._extras = built.name, built.requires or [], {}
        elif not self._texts:
            self._texts = _of_poetry(self._poetry)

    def dependencies(self) -> list[str]:
        return list(self._applying(self._texts, extra=""))

    def group(self, names: tuple[str, ...]) -> list[str]:
        needs = []
        for name in names:
            needs += self._extra(name, seen=set())
            needs += self._applying(self._dependency_group(name, seen=set()), extra="")
            needs += _of_poetry(self._poetry.get("group", {}).get(name, {}))
            for stem in (pattern.format(name) for pattern in FILE_NAMES):
                # A .txt beside a .in is compiled from it, and would hold every date to one.
                written, compiled = self._folder / f"{stem}.in", self._folder / f"{stem}.txt"
                needs += self.listed(written) or self.listed(compiled)
        return [need for need in needs if need not in self.dependencies()]

    def listed(self, path: Path) -> list[str]:
        return self._of_lines(read_text(path, pip.MAX_BYTES), path) if path.is_file() else []

    def of_tox(self) -> list[str]:
        """The lines that hold for all of its environments."""
        settings, path = configparser.ConfigParser(interpolation=None, strict=False), "tox.ini"
        with suppress(configparser.Error):
            settings.read(self._folder / path)
        text = settings.get("testenv", "deps", fallback="")
        lines = re.sub(r"\{tox(inidir|_root)\}", ".", text).replace("{/}", "/").splitlines()
        needs = []
        for line in lines:
            if not re.match(r".*\{|[\w!,. -]+:(?!//)", line):
                with suppress(InputError):
                    needs += self._of_lines(line, self._folder / path)
        return needs

    def _of_lines(self, text: str, path: Path) -> list[str]:
        freeze = Freeze(root=self._folder)
        pip.add_lines(text, path, freeze)
        needs = list(map(checked_requirement, freeze.requirements))
        self._files.constraints += freeze.constraints
        self._files.folders += freeze.folders
        self._files.origins += freeze.origins + origins.of_direct(needs, path)
        placed = {origin.need for origin in freeze.origins} - {UNNAMED}
        return needs + [line.package for line in freeze.left_out if line.package in placed]

    def _extra(self, name: str, seen: set[str]) -> list[str]:
        if name in seen:
            return []
        return list(
            self._applying([*self._texts, *self._extras.get(name, [])], name, seen | {name})
        )

    def _dependency_group(self, name: str, seen: set[str]) -> list[str]:
        texts = []
        for entry in self._document.get("dependency-groups", {}).get(name, []):
            if isinstance(entry, str):
                texts.append(entry)
            elif name not in seen:
                texts += self._dependency_group(entry["include-group"], seen | {name})
        return texts

    def _applying(
        self, texts: list[str], extra: str, seen: set[str] | None = None
    ) -> Iterator[str]:
        for text in texts:
            need = Requirement(checked_requirement(text))
            if need.marker and not need.marker.evaluate(self._markers | {"extra": extra}):
                continue
            if need.marker and "extra" in str(need.marker):
                need.marker = None
            if package_of(text) != canonicalize_name(self._name):
                yield str(need)
                continue
            for other in need.extras:  # one extra may name others
                yield from self._extra(other, seen or set())


def _pyproject(folder: Path) -> dict[str, Any]:
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(read_text(path)) if os.path.isfile(path) else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML ({error}). Mend it.") from None


def _of_poetry(table: dict[str, Any]) -> list[str]:
    needs = []
    for name, stated in table.get("dependencies", {}).items():
        version = str(stated.get("version", "") if isinstance(stated, dict) else stated)
        if name != "python":
            needs.append(name + _as_specifier(version))
    return needs


def _as_specifier(version: str) -> str:
    """Poetry's ^1.2 allows any later 1.x, its ^0.2 any 0.2.x, and its ~1.2 any 1.2.x."""
    if loose := re.fullmatch(r"\^((0\.)*\d+)[\d.]*|~(\d+(\.\d+)?)[\d.]*", version):
        return f">={version[1:]},=={loose[1] or loose[3]}.*"
    if version[:1].isdigit():
        return f"=={version}"
    return version if re.fullmatch(r"[<>=!~][<>=!~\w.*, ]+", version) else ""
