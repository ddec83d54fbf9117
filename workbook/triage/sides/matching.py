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

from workbook import progress
from workbook.environments import installed, listings, wheels
from workbook.environments.repository import Repository
from workbook.environments.resolve import PYTHONS, pythons_of, release_of, resolve
from workbook.environments.spec import (
    applies,
    checked_requirement,
    exact_version,
    is_direct,
    minor_version,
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
LIST_SUFFIXES = (".txt", ".lock", ".toml", ".yml", ".yaml", ".json", ".in")
LOOKUP_THREADS = 8


@dataclass
class Wanted:
    """One side, as it was asked for."""

    requirements: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    frozen: list[str] = field(default_factory=list)  # a whole environment
    pythons: str = ""  # as a specifier
    interpreter: Path | None = None
    name: str = ""  # of the file or environment
    left_out: list[str] = field(default_factory=list)

    @property
    def pins(self) -> list[str]:
        return [*self.frozen, *self.requirements]

    def built_requirements(self, python: str) -> list[str]:
        """Its requirements, after a wheel built from each of its sources."""
        return [*(str(source.wheel(python)) for source in self.sources), *self.requirements]


def read(words: Words) -> Wanted:
    if isinstance(words, str | Path):
        words = [words]
    side = Wanted()
    for word in map(str, words or []):
        if word:
            _add_word(side, word)
    names = list(map(package_of, side.requirements))
    for name in names:
        if names.count(name) > 1:
            raise InputError(
                f"One side names {name} twice. Keep one, or use `workbook bisect` for a range."
            )
    return side


def _add_word(side: Wanted, word: str) -> None:
    path = Path(word).expanduser()
    folder, _, revision = word.rpartition("@")
    if word.endswith(".whl") and os.path.isfile(path):
        side.requirements.append(checked_requirement(str(path)))
    elif interpreter := _interpreter_at(path):
        side.interpreter = interpreter.absolute()
        side.name = Subject(python=side.interpreter).label
    elif os.path.isfile(path):
        freeze = freezes.read(path)
        side.frozen += map(checked_requirement, freeze.requirements)
        side.left_out += freeze.left_out
        side.pythons, side.name = freeze.pythons or side.pythons, word
    elif any(os.path.isfile(path / name) for name in ("pyproject.toml", "setup.py")):
        side.sources.append(Source(path.absolute()))
    elif folder and os.path.isdir(Path(folder).expanduser()):
        checkout = Path(folder).expanduser()
        side.sources.append(Source(checkout.absolute(), Repository(checkout).commit(revision)))
    else:
        side.requirements.append(_requirement(word))


def _interpreter_at(path: Path) -> Path | None:
    """Given an environment's folder, or the interpreter itself."""
    if os.path.isfile(path / "bin" / "python"):
        return path / "bin" / "python"
    if os.path.isfile(path) and re.match(r"(python|pypy)[\d.]*t?$", path.name):
        return path
    return None


def _requirement(word: str) -> str:
    if re.fullmatch(r"v?[\d.]+", word):
        raise InputError(f"'{word}' names no package. Write it as pandas=={word.lstrip('v')}.")
    if os.path.isdir(word) and "/" in word:
        raise InputError(
            f"{word} holds no pyproject.toml, setup.py or bin/python. Give a project's folder."
        )
    if "://" not in word and ("/" in word or word.endswith((".whl", *LIST_SUFFIXES))):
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
    good_side, bad_side = read(good), read(bad)
    shared = Shared(python, requirements, env)
    if workload is None:
        return _subjects(good_side, bad_side, shared)
    shared = pairing.as_stated(shared, workload, [good_side.requirements, bad_side.requirements])

    def subjects_with(more: Sequence[str]) -> tuple[Subject, Subject]:
        fuller = replace(shared, requirements=[*shared.requirements, *more])
        return _subjects(good_side, bad_side, fuller)

    (good_subject, bad_subject), added = imports.with_imports(workload, subjects_with)
    if added:
        versions = [f"{name} {bad_subject.packages.get(name, '')}".strip() for name in added]
        bad_subject.remarks.append(
            f"Added to both sides, since the script needs them: {listed(versions)}."
        )
    return good_subject, bad_subject


def _subjects(good: Wanted, bad: Wanted, shared: Shared) -> tuple[Subject, Subject]:
    if any(side.frozen or side.interpreter for side in (good, bad)):
        good_python, bad_python = _choose_pythons(good, bad, shared)
        subjects = (
            _whole_environment(good, shared, good_python),
            _whole_environment(bad, shared, bad_python),
        )
    elif good.sources or bad.sources:
        subjects = _from_sources(good, bad, shared)
    else:
        return pairing.pair(good.requirements, bad.requirements, shared)
    for side, subject in zip((good, bad), subjects, strict=True):
        subject.label = side.name or ", ".join(map(str, side.sources)) or subject.label
        subject.sources = side.sources
    return subjects


def _from_sources(good: Wanted, bad: Wanted, shared: Shared) -> tuple[Subject, Subject]:
    sources = [*good.sources, *bad.sources]
    python = str(shared.python or wheels.python_for(sources))
    good_wheels, bad_wheels = good.built_requirements(python), bad.built_requirements(python)
    # Where one side is a release, the date comes from that.
    days = [source.day for source in sources] if good.sources and bad.sources else []
    return pairing.of_their_time(good_wheels, bad_wheels, replace(shared, python=python), days)


def _whole_environment(side: Wanted, shared: Shared, python: str) -> Subject:
    """A side that a file or an interpreter describes, with any other words laid over it."""
    own = side.built_requirements(python)
    if side.interpreter and not (own or side.frozen):
        return Subject(python=side.interpreter, env=shared.env)
    if not (own or side.frozen or shared.requirements or shared.python):
        return Subject(env=shared.env)
    frozen = side.frozen
    if not frozen and side.interpreter:
        frozen = list(Subject(python=side.interpreter).pins.values())
    kept, left_out = _installable(frozen, python)
    last_pins = {package_of(pin): pin for pin in kept}
    # The side's own words override its frozen pins, and both override what is shared.
    pins = shared.beside(Shared(requirements=list(last_pins.values())).beside(own))
    subject = Subject(*pins, python=python, env=shared.env)
    subject.spec = replace(subject.spec, checked=())  # it is to be as it was, even if broken
    try:
        resolve(pins, _minor(python))
    except BuildError:
        if not frozen or not all(exact_version(pin) or is_direct(pin) for pin in pins):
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


def _choose_pythons(good: Wanted, bad: Wanted, shared: Shared) -> tuple[str, str]:
    """The same for both, unless they state different ones. It is the one that loses fewest pins."""
    if shared.python:
        return str(good.interpreter or shared.python), str(bad.interpreter or shared.python)
    pins = [*good.pins, *bad.pins]
    with (
        progress.step("Looking up the pins", off_clock=True),
        ThreadPoolExecutor(LOOKUP_THREADS) as pool,
    ):
        looked_up = zip(pins, pool.map(release_of, pins), strict=True)
        releases = {pin: release for pin, release in looked_up if release}
    days = filter(None, (release.released() for release in releases.values()))
    order = pythons_of(max(days, default=date.today()), list(PYTHONS))
    for_good, for_bad = _best_pythons(good, releases, order), _best_pythons(bad, releases, order)
    common = [python for python in for_good if python in for_bad]
    if common:
        for_good = for_bad = common
    return str(good.interpreter or for_good[0]), str(bad.interpreter or for_bad[0])


def _best_pythons(
    side: Wanted, releases: dict[str, listings.Release], order: list[str]
) -> list[str]:
    """Of those that a side allows, the ones for which fewest of its pins lack a wheel."""
    if side.interpreter:
        allowed = [_minor(str(side.interpreter))]
    else:
        allowed = wheels.pythons_within(side.pythons)
    if not allowed:
        raise InputError(
            f"{side.name} asks for Python {side.pythons}. Give one from 3.6 on with --python."
        )
    lost = {}
    for python in allowed:
        applying = [pin for pin in side.pins if applies(pin, python) and pin in releases]
        lost[python] = sum(not releases[pin].suits(python) for pin in applying)
    fewest = min(lost.values())
    return [python for python in order if lost.get(python) == fewest]


def _installable(pins: list[str], python: str) -> tuple[list[str], list[str]]:
    """The pins that can be installed here, and the others with the reason for each."""
    kept, left_out, minor = [], [], _minor(python)
    for pin in pins:
        if not applies(pin, minor):
            continue
        requirement, version, release = Requirement(pin), exact_version(pin), release_of(pin)
        requirement.marker = None
        if release and not release.suits(minor):
            left_out.append(f"{requirement} (no wheel for this platform and Python {minor})")
        elif version and not release and _index_answers(pin):
            left_out.append(f"{requirement} (not on the index)")
        elif release and version != release.version:  # such as 2.1.0+cpu, where the index has 2.1.0
            kept.append(f"{requirement.name}=={release.version}")
        else:
            kept.append(str(requirement))
    return kept, left_out


def _index_answers(pin: str) -> bool:
    """Whether the indexes answer at all. If they do not, uv gets to try."""
    with suppress(BuildError):
        listings.releases(package_of(pin))
        return True
    return False


def _minor(python: str) -> str:
    """Of a version, or of an interpreter's path."""
    version = installed.existing(Path(python)).python_version if "/" in python else python
    return minor_version(version)
