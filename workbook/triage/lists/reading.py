"""Choosing the reader of a file that lists packages. The format is chosen once for a file."""

import json
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

import yaml

from workbook.errors import InputError
from workbook.files import read_text
from workbook.triage.lists import conda, locks, pip
from workbook.triage.lists.freeze import Freeze

MAX_CAUSE_LENGTH = 200
BROKEN = (yaml.YAMLError, tomllib.TOMLDecodeError, json.JSONDecodeError, KeyError, TypeError)


def read(path: Path, extras: Sequence[str] = ()) -> Freeze:
    """`extras` names the extras and groups of a lock file to install, beyond its default ones."""
    freeze, text = Freeze(), read_text(path, pip.MAX_BYTES).replace("\u00a0", " ")
    is_lock = bool(re.search(r"(?m)^\[\[packages?\]\]", text))
    if extras and not is_lock:
        raise InputError(f"{path} is no lock file, so it has no extras. Give its name alone.")
    try:
        if is_lock:
            locks.add(text, path, extras, freeze)
        else:
            _add_list(text, path, freeze)
    except BROKEN as error:
        cause = " ".join(str(error).split())[:MAX_CAUSE_LENGTH]
        raise InputError(
            f"{path} is not a whole list of packages ({cause}). Export it again."
        ) from None
    if not (freeze.requirements or freeze.conda or freeze.folders):
        raise InputError(
            f"{path} names no package that can be installed. Give what"
            " `pip list --format=freeze` prints."
        )
    return freeze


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
    elif re.match(r'\s*\{\s*"_meta"', text):
        locks.add_pipfile(json.loads(text), path, freeze)
    elif re.search(r"(?m)^(\[(project|packages|tool\.\w+)\]|package:$|environments:$)", text):
        raise InputError(
            f"{path} is in a format that workbook does not read. Give the project's folder, or what"
            " `pip freeze` or `conda list` prints in its environment."
        )
    elif conda.is_listing(text):
        conda.add_listing(text, path, freeze)
    else:
        pip.add_lines(text, path, freeze)
