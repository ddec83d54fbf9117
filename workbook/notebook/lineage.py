"""What a kernel's variables came from, and so what the evidence of the running cell rests on."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from workbook.records import staleness, variables
from workbook.records.ipynb import Json
from workbook.subjects import usage
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case, Workload

MAX_FILES = 200  # since every output carries the list


class Part(NamedTuple):
    key: Literal["code", "files", "variables"]  # of a stamp
    name: str
    digest: str


_cells: dict[str, str] = {}  # the text of each cell that has run, by its id, the running one last
_origins: dict[str, set[Part]] = {}  # of each variable, and of each cell under its text
_needs: dict[str, set[str]] = {}  # the variables that each function reads when it is called
_before: dict[str, int] = {}  # the id of each variable's value when the running cell began


def running_cell() -> str:
    return next(reversed(_cells.values()), "")


def present() -> staleness.Present:
    """As far as the kernel knows it: it hears of an edit only when the cell runs."""
    return staleness.Present(list(_cells.values()), Path())


def begin(cell: str, cell_id: str | None, values: Mapping[str, object]) -> None:
    _cells.pop(cell_id or cell, None)
    _cells[cell_id or cell] = cell
    _before.clear()
    _before.update((name, id(value)) for name, value in values.items())
    outside = {name for line in re.findall(r"(?m)^%.*", cell) for name in _expanded_in(line)}
    own: set[str] = set()
    for statement in variables.statements(cell):
        outside |= statement.reads - own
        own |= statement.sets
    _origins[cell] = _origin_of(outside)


def _expanded_in(magic: str) -> list[str]:
    return re.findall(r"[${](\w+)", magic)


def rest_on(*cells: str) -> None:
    """The running cell's evidence also rests on these earlier cells, which set no variable."""
    for cell in set(cells) & set(_cells.values()):  # any other has run again, with new text
        whole = Part("variables", staleness.WHOLE_CELL, staleness.cell_digest(cell))
        _origins[running_cell()] |= _origins.get(cell, set()) | {whole}


def end(values: Mapping[str, object], has_failed: bool = False) -> None:
    """Each variable that the cell has set takes on the origin of what it was made from."""
    cell, measured = running_cell(), _measured()
    for statement in variables.statements(cell):
        is_function = isinstance(statement.node, variables.FUNCTIONS)
        origin = set() if is_function else _origin_of(statement.reads)
        if statement.calls and not is_function:
            origin |= measured
        for name in statement.sets & values.keys():
            if has_failed and _before.get(name) == id(values[name]):
                continue
            parts = origin | {Part("variables", name, staleness.definitions(cell)[name])}
            if isinstance(values[name], Subject | Workload | Case):  # which hold no result
                parts = {part for part in parts if part.key == "variables"}
            _origins[name], _needs[name] = parts, statement.reads if is_function else set()


def stamp(made_by: Mapping[str, str]) -> Json:
    """A measured result knows its own workloads, which are then the only ones that count."""
    parts = _origins.get(running_cell(), set()) | _measured()
    if made_by:
        parts = {part for part in parts if part.key != "code"}
        parts |= {Part("code", *pair) for pair in made_by.items()}
    lists: dict[str, list[tuple[str, str]]] = {"code": [], "files": [], "variables": []}
    for key, name, digest in sorted(parts):
        lists[key].append((name, digest))
    modules_first = sorted(lists["files"], key=lambda pair: not pair[0].endswith(".py"))
    return lists | {
        "files": modules_first[:MAX_FILES],
        "cells": running_cell() and staleness.cell_digest(running_cell()),
        "in_cells": list(present().workloads),
    }


def _origin_of(names: Iterable[str]) -> set[Part]:
    reached, new = set[str](), set(names)
    while new:
        reached |= new
        new = {need for name in new for need in _needs.get(name, ())} - reached
    return {part for name in reached for part in _origins.get(name, ())}


def _measured() -> set[Part]:
    """The workloads that the running cell has run so far, and the files that they read."""
    code, files = usage.of_this_cell()
    return {Part("code", *pair) for pair in code} | {Part("files", *pair) for pair in files}
