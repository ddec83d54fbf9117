"""The two sides as people have them: requirements, folders, commits, files or interpreters."""

import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from workbook import progress
from workbook.environments import installed, listings, wheels
from workbook.environments.repository import Repository
from workbook.environments.resolve import PYTHONS, pythons_of, release_of, resolve
from workbook.environments.spec import (
    applies,
    checked_requirement,
    exact_version,
    is_direct,
    package_of,
)
from workbook.environments.wheels import Source
from workbook.errors import BuildError, InputError
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.text import listed
from workbook.triage.scripts import imports
from workbook.triage.sides import freezes, pairing
from workbook.triage.sides.pairing import Shared

Words = str | Path | Sequence[str | Path] | None
LISTS = (".txt", ".lock", ".toml", ".yml", ".yaml", ".json", ".in")


@dataclass
class Wanted:
    """One side, as it was asked for."""

    requirements: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)  # a whole environment
    pythons: str = ""
    interpreter: Path | None = None
    name: str = ""  # of the file or environment
    left_out: list[str] = field(default_factory=list)


def read(words: Words) -> Wanted:
    side = Wanted()
    for word in map(str, [words] if isinstance(words, str | Path) else words or []):
        path, (folder, at, revision) = Path(word).expanduser(), word.rpartition("@")
        if not word:
            continue
        if word.endswith(".whl") and os.path.isfile(path):
            side.requirements.append(checked_requirement(str(path)))
        elif os.path.isfile(path / "bin" / "python") or (
            os.path.isfile(path) and re.match(r"(python|pypy)[\d.]*t?$", path.name)
        ):
            side.interpreter = (path / "bin" / "python" if path.is_dir() else path).absolute()
            side.name = Subject(python=side.interpreter).label
        elif os.path.isfile(path):
            freeze = freezes.read(path)
            side.frozen += map(checked_requirement, freeze.requirements)
            side.left_out += freeze.left_out
            side.pythons, side.name = freeze.pythons or side.pythons, word
        elif any(os.path.isfile(path / name) for name in ("pyproject.toml", "setup.py")):
            side.sources.append(Source(path.absolute()))
        elif at and folder and os.path.isdir(home := Path(folder).expanduser()):
            side.sources.append(Source(home.absolute(), Repository(home).commit(revision)))
        else:
            side.requirements.append(_requirement(word))
    names = list(map(package_of, side.requirements))
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"One side names {twice} twice. Keep one, or use `workbook bisect` for a range."
        )
    return side


def _requirement(word: str) -> str:
    if re.fullmatch(r"v?[\d.]+", word):
        raise InputError(f"'{word}' names no package. Write it as pandas=={word.lstrip('v')}.")
    if os.path.isdir(word) and "/" in word:
        raise InputError(
            f"{word} holds no pyproject.toml, setup.py or bin/python. Give a project's folder."
        )
    if "://" not in word and ("/" in word or word.endswith((".whl", *LISTS))):
        raise InputError(f"There is no {Path(word).absolute()}. Check the path.")
    return checked_requirement(word)


def matched_subjects(
    good: Words,
    bad: Words,
    *,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
    workload: Workload | None = None,
) -> tuple[Subject, Subject]:
    """A subject for each side, on one Python and the same dependencies wherever that works.

    A side is a requirement, a wheel, a source folder, FOLDER@REVISION, a freeze file, an
    interpreter, or a list of those. With none, it has only `requirements`, or else is the current
    environment. Given a `workload`, the packages that it imports are added.
    """
    sides, shared = (read(good), read(bad)), Shared(python, requirements, env)
    if workload is None:
        return _subjects(sides, shared)
    shared = pairing.as_stated(shared, workload, [side.requirements for side in sides])
    subjects, added = imports.with_imports(
        workload,
        lambda more: _subjects(sides, replace(shared, requirements=[*shared.requirements, *more])),
    )
    if versions := [f"{name} {subjects[1].packages.get(name, '')}".strip() for name in added]:
        subjects[1].remarks.append(
            f"Added to both sides, since the script needs them: {listed(versions)}."
        )
    return subjects


def _subjects(sides: tuple[Wanted, Wanted], shared: Shared) -> tuple[Subject, Subject]:
    if any(side.frozen or side.interpreter for side in sides):
        pythons = _pythons(sides, shared)
        good, bad = (_whole(side, shared, one) for side, one in zip(sides, pythons, strict=True))
    elif sources := [source for side in sides for source in side.sources]:
        python = str(shared.python or wheels.python_for(sources))
        own = [
            [*(str(one.wheel(python)) for one in side.sources), *side.requirements]
            for side in sides
        ]
        dated = [one.day for one in sources] if all(side.sources for side in sides) else []
        good, bad = pairing.of_their_time(own[0], own[1], replace(shared, python=python), dated)
    else:
        return pairing.pair(sides[0].requirements, sides[1].requirements, shared)
    for side, subject in zip(sides, (good, bad), strict=True):
        subject.label = side.name or ", ".join(map(str, side.sources)) or subject.label
        subject.sources = side.sources
    return good, bad


def _whole(side: Wanted, shared: Shared, python: str) -> Subject:
    """A side that a file or an interpreter describes, with any other words laid over it."""
    own = [*(str(source.wheel(python)) for source in side.sources), *side.requirements]
    if side.interpreter and not (own or side.frozen):
        return Subject(python=side.interpreter, env=shared.env)
    if not (own or side.frozen or shared.requirements or shared.python):
        return Subject(env=shared.env)
    frozen = side.frozen or list(
        Subject(python=side.interpreter).pins.values() if side.interpreter else []
    )
    kept, left_out = _installable(frozen, python)
    named = Shared(requirements=[*{package_of(one): one for one in kept}.values()]).beside(own)
    pins = shared.beside(named)
    subject = Subject(*pins, python=python, env=shared.env)
    subject.spec = replace(subject.spec, checked=())  # it is to be as it was, even if broken
    try:
        resolve(pins, _minor(python))
    except BuildError:
        if not frozen or not all(exact_version(one) or is_direct(one) for one in pins):
            raise
        subject = subject.with_pins(pins, python, subject.label)
        subject.remarks.append(
            f"The pins of {side.name} conflict, so they were installed as they are."
        )
    if lines := [*side.left_out, *left_out]:
        subject.remarks.append(
            f"Left out of {side.name}, as they cannot be installed here: {'; '.join(lines)}."
        )
    return subject


def _pythons(sides: tuple[Wanted, Wanted], shared: Shared) -> list[str]:
    """The same for both, unless they state different ones. It is the one that loses fewest pins."""
    if shared.python:
        return [str(side.interpreter or shared.python) for side in sides]
    pins = [one for side in sides for one in [*side.frozen, *side.requirements]]
    with progress.step("Looking up the pins", off_clock=True), ThreadPoolExecutor(8) as pool:
        known = dict(zip(pins, pool.map(release_of, pins), strict=True))
    allowed = [
        [_minor(str(side.interpreter))]
        if side.interpreter
        else [
            x
            for x in PYTHONS
            if f"{x}.99" in SpecifierSet(side.pythons) or f"{x}.0" in SpecifierSet(side.pythons)
        ]
        for side in sides
    ]
    days = [day for release in known.values() if release and (day := release.released())]

    def lost(python: str, side: Wanted) -> int:
        applying = (
            known[pin] for pin in [*side.frozen, *side.requirements] if applies(pin, python)
        )
        return sum(not release.suits(python) for release in applying if release)

    order = pythons_of(max(days, default=date.today()), list(PYTHONS))
    best = []
    for side, own in zip(sides, allowed, strict=True):
        if not own:
            raise InputError(
                f"{side.name} asks for Python {side.pythons}. Give one from 3.6 on with --python."
            )
        fewest = min(lost(python, side) for python in own)
        best.append([python for python in order if python in own and lost(python, side) == fewest])
    common = [python for python in best[0] if python in best[1]]
    return [
        str(side.interpreter or (common or own)[0]) for side, own in zip(sides, best, strict=True)
    ]


def _installable(pins: list[str], python: str) -> tuple[list[str], list[str]]:
    kept, left_out, minor = [], [], _minor(python)
    for pin in (pin for pin in pins if applies(pin, minor)):
        requirement, version, release = Requirement(pin), exact_version(pin), release_of(pin)
        requirement.marker = None
        if release and not release.suits(minor):
            left_out.append(f"{requirement} (no wheel for this platform and Python {minor})")
        elif version and not release and _is_listed_without(pin):
            left_out.append(f"{requirement} (not on the index)")
        else:
            kept.append(
                f"{requirement.name}=={release.version}"
                if release and version != release.version
                else str(requirement)
            )
    return kept, left_out


def _is_listed_without(pin: str) -> bool:
    """Whether the indexes answer at all. If they do not, uv gets to try."""
    with suppress(BuildError):
        listings.releases(package_of(pin))
        return True
    return False


def _minor(python: str) -> str:
    version = installed.existing(Path(python)).python_version if "/" in python else python
    return ".".join(version.split(".")[:2])
