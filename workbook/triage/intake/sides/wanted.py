"""One side as it was asked for: requirements, folders, commits, files or an interpreter."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from workbook.environments import store
from workbook.environments.repository import Repository
from workbook.environments.spec import checked_requirement, package_of
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.subjects.subject import Subject
from workbook.triage.intake.lists import projects, reading
from workbook.triage.intake.lists.freeze import Freeze
from workbook.triage.intake.lists.projects import Needs

Words = str | Path | Sequence[str | Path] | None
DATE = re.compile(r"\d{4}-\d+(-\d+)?|\d+([/-])\d+\2\d+")
LIST_SUFFIXES = (".txt", ".lock", ".toml", ".yml", ".yaml", ".json", ".in")


@dataclass
class Wanted(Freeze):
    """What was typed, over what its files ask for."""

    requirements: list[str] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    interpreter: Path | None = None
    name: str = ""  # of the file or environment
    day: date | None = None
    files: Source | None = None  # a folder of scripts, which is no package
    locked: Source | None = None  # the project whose own lock it follows

    @property
    def pins(self) -> list[str]:
        return [*self.frozen, *self.requirements]

    @property
    def is_whole(self) -> bool:
        return bool(self.name)

    def built(self, python: str) -> Needs:
        """Its requirements, after a wheel of each of its sources and what those take with them."""
        needs = projects.of_sources(self.sources, python)
        typed = list(map(package_of, self.requirements))
        wheels, others = (
            needs.requirements[: len(self.sources)],
            needs.requirements[len(self.sources) :],
        )
        others = [text for text in others if package_of(text) not in typed]
        return Needs([*wheels, *self.requirements, *others], needs.limits | self.limits)


def as_list(words: Words) -> list[str]:
    return [str(words)] if isinstance(words, str | Path) else list(map(str, words or []))


def read(words: Words) -> Wanted:
    side = Wanted()
    for word in as_list(words):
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
    file, _, extras = str(path).removesuffix("]").rpartition("[")
    if word == "today" or DATE.fullmatch(word):
        side.day = _day(word)
    elif word.endswith(".whl") and os.path.isfile(path):
        side.requirements.append(checked_requirement(str(path)))
    elif interpreter := _interpreter_at(path):
        side.interpreter = interpreter.absolute()
        store.keep(side.interpreter.parent.parent)
        side.name = Subject(python=side.interpreter).label
    elif os.path.isfile(path):
        side.name = word
        reading.add(path, side)
    elif file.endswith(LIST_SUFFIXES) and os.path.isfile(file):
        side.name = word
        reading.add(Path(file), side, re.findall(r"[\w.-]+", extras))
    elif projects.is_package(path):
        side.sources.append(Source(path.absolute()))
    elif folder and os.path.isdir(Path(folder).expanduser()):
        checkout = Path(folder).expanduser()
        source = Source(checkout.absolute(), Repository(checkout).commit(revision))
        if projects.is_package(checkout):
            side.sources.append(source)
        else:
            side.files = source
    elif os.path.exists(path / ".git") and ("/" in word or word.startswith(".")):
        side.files = Source(path.absolute())
    else:
        side.requirements.append(_requirement(word))


def _day(word: str) -> date:
    try:
        day = date.today() if word == "today" else date.fromisoformat(word)
    except ValueError:
        raise InputError(f"'{word}' is no date. Write it as 2024-03-01, or today.") from None
    if day > date.today():
        raise InputError(f"{day} is yet to come. Give an earlier date, or today.")
    return day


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
