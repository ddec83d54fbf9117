"""What the project in a folder needs: itself, its dependencies, and those of its tests."""

import configparser
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import PathDistribution
from pathlib import Path
from typing import NamedTuple

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from workbook.environments import installed
from workbook.environments.spec import (
    NO_LIMITS,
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
from workbook.triage.intake.lists import pip, poetry, pyproject
from workbook.triage.intake.lists.freeze import UNNAMED, Freeze, is_project

# What projects call the extra, group or file for their tests. `dev` serves where there is none.
FOR_TESTS, FOR_DEVELOPMENT = ("test", "tests", "testing"), ("dev",)
FILE_NAMES = ["requirements-{}", "requirements_{}", "{}-requirements", "{}_requirements"]
FILE_NAMES += ["requirements/{}", "{}/requirements"]


class Needs(NamedTuple):
    requirements: list[str]
    limits: Limits = NO_LIMITS


def is_package(folder: Path) -> bool:
    """A pyproject.toml may also hold only settings, or the dependencies of some scripts."""
    document = pyproject.read(Source(folder))
    if pyproject.tool(document, "uv").get("package") is False:
        return False
    if pyproject.tool(document, "poetry").get("package-mode") is False:
        return False
    if "build-system" in document or os.path.isfile(folder / "setup.py"):
        return True
    module = pyproject.name_in(document).replace("-", "_")
    return bool(module) and any((folder / one).exists() for one in ("src", module, f"{module}.py"))


def is_any(folder: Path) -> bool:
    return is_project(folder) or os.path.isfile(folder / "requirements.txt")


def stated_python(folder: Path) -> str | None:
    with suppress(OSError):
        if stated := re.match(r"3\.\d+", (folder / ".python-version").read_text()):
            return stated[0]
    return None


def package_in(needs: list[str]) -> str:
    """The project's own name, given what it needs. Empty if it is no package."""
    return package_of(needs[0]) if needs and "file://" in needs[0] else ""


def needs_of(project: Source, python: str, for_tests: bool, is_revised: bool = False) -> Needs:
    """Its requirements, each from where its files say. A package comes first, as a wheel.

    If it `is_revised`, another wheel will take that one's place, and ask for its own dependencies.
    """
    wheel = wheel_of(project, python) if is_package(project.folder) else None
    stated = _Stated(project, wheel, python)
    needs = stated.dependencies()
    if needs:
        pip.add_places(project.folder / "requirements.txt", stated.files)
    else:
        needs = stated.listed(project.folder / "requirements.txt")
    if for_tests:
        needs += stated.groups(FOR_TESTS) or stated.of_tox() or stated.groups(stated.default_groups)
    pyproject.add_settings(stated.files, stated.python, stated.chosen)
    pip.reserve_direct(needs, project.folder / "pyproject.toml", stated.files)
    found = followed(needs, stated.files, python, [project.folder.resolve()])
    itself = [checked_requirement(str(wheel))] if wheel else []
    replaced = [text for text in stated.dependencies() if is_revised and not is_direct(text)]
    return Needs(itself + [one for one in found.requirements if one not in replaced], found.limits)


def wheel_of(source: Source, python: str) -> Path:
    """Its build tools come from where it says, too."""
    files, document = Freeze(home=source), pyproject.read(source)
    pyproject.add_settings(files, installed.minor_of(python))
    tools = list(map(checked_requirement, document.get("build-system", {}).get("requires", [])))
    placed = {*files.places, *(origin.need for origin in files.limits.origins)}
    if placed.isdisjoint(map(package_of, tools)):
        return source.wheel(python, limits=files.limits)
    return source.wheel(python, *followed(tools, files, python, [source.folder.resolve()]))


def of_sources(sources: Sequence[Source], python: str, seen: Sequence[Path] = ()) -> Needs:
    """A wheel of each, and then what it takes from elsewhere: a wheel does not say that."""
    wheels, others, limits = [], [], NO_LIMITS
    for source in sources:
        wheel = wheel_of(source, python)
        wheels.append(checked_requirement(str(wheel)))
        stated = _Stated(source, wheel, python)
        if not seen:  # the requirements file of a dependency is for its own developers
            pip.add_places(source.folder / "requirements.txt", stated.files)
        pyproject.add_settings(stated.files, stated.python)
        needs = stated.dependencies()
        found = followed(needs, stated.files, python, [*seen, source.folder.resolve()])
        others += [text for text in found.requirements if is_direct(text) and text not in needs]
        limits |= found.limits
    others = [text for text in others if package_of(text) not in map(package_of, wheels)]
    return Needs(wheels + others, limits.but_for_settled(wheels + others))


def places_around(folder: Path, python: str) -> Limits:
    """Where the nearest project at or above a folder takes its packages from."""
    folder = folder.resolve()
    homes = (one for one in (folder, *folder.parents) if os.path.isfile(one / "pyproject.toml"))
    files = Freeze(home=Source(next(homes, folder)))
    pyproject.add_settings(files, installed.minor_of(python))
    return files.limits.of_places()


def followed(needs: Sequence[str], files: Freeze, python: str, seen: Sequence[Path] = ()) -> Needs:
    """The needs as the files amend them. Each that has a folder or an address is taken from there.

    `seen` are the folders that are being built, which may need each other.
    """
    for reserved in files.limits.reserved:
        if reserved.package == UNNAMED:
            raise InputError(reserved.refusal)
    minor, limits = installed.minor_of(python), files.limits
    unbuilt = [one for one in files.projects if one.folder.resolve() not in seen]
    built = [of_sources(unbuilt, python, seen)]
    overrides = {package_of(text): text for text in limits.overrides if applies(text, minor)}
    taken = []
    for text in needs:
        name = package_of(text)
        need, place = Requirement(overrides.get(name, text)), files.places.get(name)
        if name in limits.excluded or not applies(text, minor):
            continue
        if place and (need.url or "").startswith("file:"):  # Poetry's wheels name the build's copy
            limits |= Limits(overrides=(name,))
        if isinstance(place, str):
            need.url = place
        elif place and place.folder.resolve() not in seen:
            built.append(of_sources([place], python, seen))
            need.url = Requirement(built[-1].requirements.pop(0)).url
        elif place:
            continue
        if need.url:
            need.specifier = SpecifierSet()
        taken.append(checked_requirement(str(need)))
    limits |= Limits(on_first_index=exact_pins(taken))
    for more in built:
        taken += more.requirements
        limits |= replace(more.limits, constraints=())  # as under uv, only the root's count
    return Needs(list(dict.fromkeys(taken)), limits)


class _Stated:
    """In the wheel's metadata, which is right whatever built it, or else in pyproject.toml."""

    def __init__(self, project: Source, wheel: Path | None, python: str) -> None:
        self.python = installed.minor_of(python)
        self.files = Freeze(home=project)  # all that its files say besides requirements
        self.chosen: list[str] = []  # the extras and groups that were read
        self._folder, self._document = project.folder, pyproject.read(project)
        self._uv = pyproject.tool(self._document, "uv")
        self._poetry = pyproject.tool(self._document, "poetry")
        stated_groups = self._uv.get("default-groups", FOR_DEVELOPMENT)
        self._groups = self._document.get("dependency-groups", {})
        self.default_groups = list(self._groups if stated_groups == "all" else stated_groups)
        table = self._document.get("project", {})
        self._name, self._texts = table.get("name", ""), table.get("dependencies", [])
        self._extras = table.get("optional-dependencies", {})
        if wheel:
            info = next(one for one in zipfile.Path(wheel).iterdir() if ".dist-info" in one.name)
            built = PathDistribution(info)
            self._name, self._texts, self._extras = built.name, built.requires or [], {}
        elif not self._texts and self._poetry:
            self._texts = poetry.dependencies(self._poetry)
            extras = self._poetry.get("extras", {})
            self._extras = {name: poetry.dependencies(self._poetry, name) for name in extras}

    def dependencies(self) -> list[str]:
        return list(self._applying(self._texts, extra=""))

    def groups(self, names: Sequence[str]) -> list[str]:
        """Of the extras, groups and requirements files that have one of these names."""
        needs = []
        for name in names:
            needs += self._extra(name, seen=set())
            needs += self._applying(self._group(name), extra="")
            for stem in (pattern.format(name) for pattern in FILE_NAMES):
                # A .txt beside a .in is compiled from it, and would hold every date to one.
                written, compiled = self._folder / f"{stem}.in", self._folder / f"{stem}.txt"
                needs += self.listed(written) or self.listed(compiled)
        own = self.dependencies()
        return [need for need in needs if need not in own]

    def listed(self, path: Path) -> list[str]:
        return self._of_lines(self.files.home.read(path) or "", path)

    def of_tox(self) -> list[str]:
        """The lines that hold for all of its environments."""
        path = self._folder / "tox.ini"
        settings = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):
            settings.read_string(self.files.home.read(path) or "")
        text = settings.get("testenv", "deps", fallback="")
        lines = re.sub(r"\{tox(inidir|_root)\}", ".", text).replace("{/}", "/").splitlines()
        unconditional = [line for line in lines if not re.match(r".*\{|[\w!,. -]+:(?!//)", line)]
        return self._of_lines("\n".join(unconditional), path)

    def _of_lines(self, text: str, path: Path) -> list[str]:
        """A package that is lost is still needed, so that the command stops for want of it."""
        files = self.files
        files.frozen, files.left_out = [], []
        pip.add_lines(text, path, files)
        pip.reserve_direct(files.frozen, path, files)
        return files.frozen + [one.package for one in files.left_out if one.package in files.places]

    def _group(self, name: str) -> list[str]:
        texts = poetry.group(self._poetry, name)
        if name == "dev":
            texts += self._uv.get("dev-dependencies", [])
        lines = pyproject.tool(self._document, "pdm").get("dev-dependencies", {}).get(name, [])
        texts += self._of_lines("\n".join(lines), self._folder / "pyproject.toml")
        if name in self._groups:
            try:
                texts += resolve_dependency_groups(self._groups, name)
            except (ExceptionGroup, ValueError) as error:
                raise InputError(
                    f"The group {name} of {self._folder} cannot be read ({error}). Mend it."
                ) from None
        return texts

    def _extra(self, name: str, seen: set[str]) -> list[str]:
        if name in seen:
            return []
        self.chosen.append(name)
        texts = [*self._texts, *self._extras.get(name, [])]
        return list(self._applying(texts, name, seen | {name}))

    def _applying(
        self, texts: list[str], extra: str, seen: set[str] | None = None
    ) -> Iterator[str]:
        markers = {"python_version": self.python, "python_full_version": latest_patch(self.python)}
        for text in texts:
            need = Requirement(checked_requirement(text))
            if need.marker and not need.marker.evaluate(markers | {"extra": extra}):
                continue
            if need.marker and "extra" in str(need.marker):
                need.marker = None
            if package_of(text) != canonicalize_name(self._name):
                yield str(need)
                continue
            for other in need.extras:  # one extra may name others
                yield from self._extra(other, seen or set())
