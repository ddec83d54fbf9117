"""Choosing the reader of a file that lists packages. The format is chosen once for a file."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from workbook.environments.wheels import MAX_FILE_BYTES, Source
from workbook.errors import BuildError, InputError
from workbook.files import read_text
from workbook.triage.intake.lists import conda, pip, pyproject
from workbook.triage.intake.lists.freeze import Freeze
from workbook.triage.intake.lists.locks import Lock

MAX_CAUSE_LENGTH = 200
BROKEN = (yaml.YAMLError, ValueError, KeyError, TypeError)
LOCK_NAMES = ("uv.lock", "pylock.toml", "pdm.lock", "poetry.lock", "Pipfile.lock")


def add(path: Path, freeze: Freeze, extras: Sequence[str] = ()) -> None:
    """`extras` names the extras and groups of a lock file to install, beyond its default ones."""
    add_text(read_text(path, MAX_FILE_BYTES).replace("\u00a0", " "), path, freeze, extras)


def add_text(
    text: str, path: Path, freeze: Freeze, extras: Sequence[str] = (), if_known: Sequence[str] = ()
) -> None:
    """As if it stood in that file."""
    is_lock = bool(re.search(r'(?m)^\[\[packages?\]\]|\A\s*\{\s*"_meta"', text))
    if extras and not is_lock:
        raise InputError(f"{path} is no lock file, so it has no extras. Give its name alone.")
    before = len([*freeze.frozen, *freeze.conda, *freeze.projects])
    with _naming_if_broken(path):
        if is_lock:
            Lock(path, freeze, extras, if_known).add(text)
        else:
            _add_list(text, path, freeze)
    if len([*freeze.frozen, *freeze.conda, *freeze.projects]) == before:
        raise InputError(
            f"{path} names no package that can be installed. Give what"
            " `pip list --format=freeze` prints."
        )


def lock_of(project: Source, groups: Sequence[str]) -> Freeze | None:
    """Its own lock or its workspace's, as of its commit, and the first of these groups it has."""
    root = pyproject.workspace_of(project) or project.folder
    for path in (root / name for name in LOCK_NAMES):
        if text := project.read(path):
            freeze, member = Freeze(home=project), pyproject.name_in(pyproject.read(project))
            try:
                with _naming_if_broken(path):
                    Lock(path, freeze, (), if_known=groups).add(text, member)
            except InputError as error:  # a search skips such a commit
                raise BuildError(f"{project}: {error}") from None
            return freeze
    return None


@contextmanager
def _naming_if_broken(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except BROKEN as error:
        cause = " ".join(str(error).split())[:MAX_CAUSE_LENGTH]
        raise InputError(
            f"{path} is not a whole list of packages ({cause}). Export it again."
        ) from None


def _add_list(text: str, path: Path, freeze: Freeze) -> None:
    if re.search(r"(?m)^dependencies:", text):
        conda.add_environment_file(yaml.load(text, yaml.BaseLoader), path, freeze)
    elif re.match(r"\s*\[\s*\{", text):  # `pip list --format=json`, or `conda list --json`
        for row in json.loads(text):
            name, version = row["name"], row["version"]
            if "editable_project_location" in row:
                freeze.lose(name, f"{name} {version}", "it was installed from a folder", path)
            else:
                conda.add_row(name, version, row.get("build_string", "pypi"), freeze)
    elif re.search(r"(?m)^(\[(project|packages|tool\.\w+)\]|package:$|environments:$)", text):
        raise InputError(
            f"{path} is in a format that workbook does not read. Give the project's folder, or what"
            " `pip freeze` or `conda list` prints in its environment."
        )
    elif conda.is_listing(text):
        conda.add_listing(text, path, freeze)
    else:
        pip.add_lines(text, path, freeze)
