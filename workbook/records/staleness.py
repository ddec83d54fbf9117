"""Evidence whose code has been edited since, in a notebook that was run by hand."""

import re
from pathlib import Path

from workbook.files import digest, file_digest
from workbook.records import ipynb
from workbook.records.ipynb import Json, Notebook
from workbook.records.model import KEY
from workbook.subjects.usage import code_digest


def cell_digest(source: str) -> str:
    return digest(source.strip())[:6]


def mark(notebook: Notebook) -> None:
    """Give each such entry the reason, under "stale"."""
    cells = ipynb.code_cells(notebook)
    workloads: dict[str, list[str]] = {}
    for cell in cells:
        if found := re.match(r"\s*%%workload +(\w+).*\n?((?s:.*))", cell["source"]):
            workloads.setdefault(f"<{found[1]}>", []).append(code_digest(found[2]))
    parameters = [cell for cell in cells if "parameters" in ipynb.tags(cell)][:1]
    present = {cell_digest(cell["source"]) for cell in cells}
    for cell in cells:
        for output in cell.get("outputs", []):
            entry = output.get("metadata", {}).get(KEY) or {}
            if reason := _changed(entry.get("stamp", {}), cell, parameters, workloads, present):
                entry["stale"] = reason


def _changed(
    stamp: Json,
    cell: Json,
    parameters: list[Json],
    workloads: dict[str, list[str]],
    present: set[str],
) -> str:
    for name, was in stamp.get("code", []):
        now = workloads.get(name) or [file_digest(Path(name)) or was]
        if was not in now:
            return f"the workload {Path(name).name.strip('<>')} has changed since"
    if ran := stamp.get("cells", "").split():
        if cell_digest(cell["source"]) != ran[-1]:
            return "the cell has been edited since it ran"
        # If every cell that ran is still there, the parameters merely did not run in this kernel.
        if not present.issuperset(ran) and any(
            one.get("execution_count") and cell_digest(one["source"]) not in ran
            for one in parameters
        ):
            return "the parameters have been edited since"
    return ""
