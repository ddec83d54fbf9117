"""Whether evidence has outlived what it came from, in a notebook that is run by hand.

An entry's stamp is its identity: the digests of the workloads, files and variables that it rests
on. One rule holds it against the notebook as it is now, both in the kernel and in a report.
"""

import ast
import os
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from workbook.files import digest, recent_digest
from workbook.records import ipynb, variables
from workbook.records.ipynb import Json, Notebook
from workbook.subjects.usage import code_digest

WHOLE_CELL = ""  # in place of a variable's name


def cell_digest(source: str) -> str:
    return digest(source.strip())[:6]


@lru_cache(512)
def definitions(cell: str) -> dict[str, str]:
    """For each variable, the digest of the statements that set it. Other edits leave that alone."""
    texts: dict[str, str] = {}
    for statement in variables.statements(cell):
        for name in statement.sets:
            texts[name] = texts.get(name, "") + ast.unparse(statement.node)
    return {name: cell_digest(text) for name, text in (texts | {WHOLE_CELL: cell}).items()}


def workload_in(cell: str) -> dict[str, str]:
    """The name and digest of a `%%workload` cell. Empty for any other."""
    match = re.match(r"\s*%%workload +(\w+).*\n?((?s:.*))", cell)
    return {f"<{match[1]}>": code_digest(match[2])} if match else {}


class Present:
    """The notebook as it is now. Of several cells for one workload, the last counts."""

    def __init__(self, cells: Sequence[str], folder: Path) -> None:
        self._folder = folder
        self._definitions = {pair for cell in cells for pair in definitions(cell).items()}
        self.workloads = dict(pair for cell in cells for pair in workload_in(cell).items())

    def change(self, stamp: Json) -> str:
        """What has changed, if anything."""
        for name, was in stamp.get("code", []):
            shown = Path(name).name.strip("<>")
            if name in stamp.get("in_cells", []) and name not in self.workloads:
                return f"the workload {shown} is no longer in the notebook"
            if self.workloads.get(name, was) != was:
                return f"the workload {shown} has changed since"
        for name, was in [*stamp.get("code", []), *stamp.get("files", [])]:
            # A file that cannot be read here is taken to be unchanged.
            if recent_digest(self._folder / os.path.expanduser(name)) not in (was, None):
                return f"{Path(name).name} has changed since it was read"
        for name, was in stamp.get("variables", []):
            if (name, was) not in self._definitions:
                cell = f"the cell that set {name}" if name else "a cell that it rests on"
                return f"{cell} has been edited since"
        return ""


def mark(notebook: Notebook, folder: Path) -> None:
    """Give each such entry the reason, under "stale". `folder` is the notebook's."""
    cells = ipynb.code_cells(notebook)
    in_turn = sorted(notebook["cells"], key=_last_run)
    present = Present([cell["source"] for cell in in_turn if cell["cell_type"] == "code"], folder)
    for cell in cells:
        for entry in ipynb.entries(cell):
            stamp = entry.get("stamp", {})
            if reason := present.change(stamp):
                entry["stale"] = reason
            elif stamp.get("cells") and not stamp["cells"].endswith(cell_digest(cell["source"])):
                entry["stale"] = "the cell has been edited since it ran"


def _last_run(cell: Json) -> tuple[float, int]:
    """Execution counts start again with the kernel, so they only order what has no time."""
    return last_evidence(cell), cell.get("execution_count") or 0


def last_evidence(*cells: Json) -> float:
    """When the newest entry of these cells was made."""
    times = [entry.get("stamp", {}).get("time", 0) for entry in ipynb.entries(*cells)]
    return float(max(times, default=0))


def stamp_as_run_by_hand(notebook: Notebook, way: str) -> None:
    """Tie its evidence to all of its cells. `way` leads to the folder of the command."""
    sources = [cell["source"] for cell in ipynb.code_cells(notebook)]
    code = Present(sources, Path()).workloads
    set_in_cells = [pair for cell in sources for pair in definitions(cell).items() if pair[0]]
    for cell in ipynb.code_cells(notebook):
        for stamp in (entry["stamp"] for entry in ipynb.entries(cell)):
            scripts = dict(stamp["code"])
            stamp["files"] = [pair for pair in stamp.get("files", []) if pair[0] not in scripts]
            stamp["code"] = list(
                (code or scripts).items()
            )  # a cell stands in for the script's file
            for key in ("code", "files"):
                stamp[key] = [(re.sub(r"^\.(?=/)", lambda _: way, n), was) for n, was in stamp[key]]
            stamp |= {"cells": cell_digest(cell["source"]), "in_cells": list(code)}
            stamp["variables"] = set_in_cells
