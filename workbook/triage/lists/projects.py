"""What the project in a folder needs: itself, its dependencies, and those of its tests."""

import configparser
import os
import re
import tomllib
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from workbook.environments import installed
from workbook.environments.spec import checked_requirement, latest_patch, package_of
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.files import read_text
from workbook.triage.lists import pip
from workbook.triage.lists.freeze import Freeze, is_project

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


def requirements(folder: Path, python: str, for_tests: bool, day: date | None = None) -> list[str]:
    """A package comes first, as a wheel. If today's tools cannot build it, those of `day` try."""
    wheel = Source(folder, tools_of=day).wheel(python) if is_package(folder) else None
    stated = _Stated(folder, wheel, installed.minor_of(python))
    needs = stated.dependencies() or _listed(folder / "requirements.txt")
    if for_tests:
        needs += stated.group(FOR_TESTS) or _of_tox(folder) or stated.group(FOR_DEVELOPMENT)
    itself = [str(wheel)] if wheel else []
    return list(dict.fromkeys(map(checked_requirement, [*itself, *needs])))


def package_in(needs: list[str]) -> str:
    """The project's own name, given what it needs. Empty if it is no package."""
    return package_of(needs[0]) if needs and "file://" in needs[0] else ""


class _Stated:
    """In the wheel's metadata, which is right whatever built it, or else in pyproject.toml."""

    def __init__(self, folder: Path, wheel: Path | None, python: str) -> None:
        self._folder, self._document = folder, _pyproject(folder)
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
                needs += _listed(self._folder / f"{stem}.in") or _listed(
                    self._folder / f"{stem}.txt"
                )
        return [need for need in needs if need not in self.dependencies()]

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


def _listed(path: Path) -> list[str]:
    freeze = Freeze()
    if path.is_file():
        pip.add_lines(read_text(path, pip.MAX_BYTES), path, freeze)
    return freeze.requirements


def _of_tox(folder: Path) -> list[str]:
    """The lines that hold for all of its environments."""
    settings, needs = configparser.ConfigParser(interpolation=None, strict=False), []
    with suppress(configparser.Error):
        settings.read(folder / "tox.ini")
    for line in settings.get("testenv", "deps", fallback="").splitlines():
        with suppress(InvalidRequirement):
            needs.append(str(Requirement(line.partition("#")[0].strip())))
    return needs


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
