"""Evidence whose code has been edited since, in a notebook that was run by hand."""

import ast
import math
import re
from functools import cache
from pathlib import Path

from workbook.files import digest, file_digest
from workbook.records import ipynb
from workbook.records.ipynb import Json, Notebook
from workbook.subjects.usage import code_digest

OUTDATED = math.inf  # in place of a turn: no cell has run after this


def cell_digest(source: str) -> str:
    return digest(source.strip())[:6]


@cache
def sets_constants(source: str) -> bool:
    """As the parameters' cell does. A kernel is not told which cell that is."""
    cell = {"source": source}
    return bool(_names(cell, ast.Store)) and not _names(cell, ast.Load)


def mark(notebook: Notebook) -> None:
    """Give each such entry the reason, under "stale"."""
    cells = ipynb.code_cells(notebook)
    workloads = _workloads(cells)
    for cell in cells:
        for entry in ipynb.entries(cell):
            stamp = entry.get("stamp", {})
            if reason := _changed_code(stamp, workloads) or _changed_cells(stamp, cell, notebook):
                entry["stale"] = reason


def stamp_as_run_by_hand(notebook: Notebook) -> None:
    """Tie its evidence to the cells as they are, so that a later edit of them shows."""
    cells = ipynb.code_cells(notebook)
    code = {name: digests[0] for name, digests in _workloads(cells).items()}
    ran = []
    for cell in cells:
        ran.append(cell_digest(cell["source"]))
        for entry in ipynb.entries(cell):
            entry["stamp"] |= {"cells": " ".join(ran), "in_cells": list(code)}
            if entry["stamp"]["code"] and code:
                entry["stamp"]["code"] = list(code.items())


def _workloads(cells: list[Json]) -> dict[str, list[str]]:
    workloads: dict[str, list[str]] = {}
    for cell in cells:
        if match := re.match(r"\s*%%workload +(\w+).*\n?((?s:.*))", cell["source"]):
            name, code = match.groups()
            workloads.setdefault(f"<{name}>", []).append(code_digest(code))
    return workloads


def _changed_code(stamp: Json, workloads: dict[str, list[str]]) -> str:
    for name, was in stamp.get("code", []):
        shown = Path(name).name.strip("<>")
        if name in stamp.get("in_cells", []) and name not in workloads:
            return f"the workload {shown} is no longer in the notebook"
        # A file that cannot be read here is taken to be unchanged.
        if was not in (workloads.get(name) or [file_digest(Path(name)) or was]):
            return f"the workload {shown} has changed since"
    return ""


def _changed_cells(stamp: Json, cell: Json, notebook: Notebook) -> str:
    ran = stamp.get("cells", "").split()  # by the order of their last runs; the last made it
    if not ran:
        return ""
    if cell_digest(cell["source"]) != ran[-1]:
        return "the cell has been edited since it ran"
    cells, parameters = ipynb.code_cells(notebook), ipynb.parameters_cell(notebook)
    gone = set(ran) - {cell_digest(one["source"]) for one in notebook["cells"]}
    # If every cell that ran is still there, the parameters merely did not run in this kernel.
    if not (gone and parameters and parameters.get("execution_count")):
        return ""
    now = cell_digest(parameters["source"])
    if now not in ran or gone & set(stamp.get("constants", [])) & set(ran[ran.index(now) :]):
        return "the parameters have been edited since"
    if _reads_older_values(cell, cells[cells.index(parameters) :], ran):
        return "a cell above has not run since the parameters did"
    return ""


def _reads_older_values(reader: Json, cells: list[Json], ran: list[str]) -> bool:
    """Whether it reads what was made from the parameters, the first cell, before they last ran."""
    turns = {digest: turn for turn, digest in enumerate(ran)}
    parameters, *later = cells
    made: dict[str, float] = dict.fromkeys(
        _names(parameters, ast.Store), turns[cell_digest(parameters["source"])]
    )
    for cell in later:
        inputs = [made[name] for name in _names(cell, ast.Load) if name in made]
        if cell is reader:
            return OUTDATED in inputs
        if inputs and cell.get("execution_count"):
            turn = turns.get(cell_digest(cell["source"]), -1)
            made |= dict.fromkeys(_names(cell, ast.Store), turn if turn > max(inputs) else OUTDATED)
    return False


def _names(cell: Json, use: type[ast.expr_context]) -> set[str]:
    if cell["source"].lstrip().startswith("%%workload"):  # its names are a subject's
        return set()
    nodes = ast.walk(ipynb.syntax(cell["source"]))
    return {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, use)}
