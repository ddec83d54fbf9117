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
        if match := re.match(r"\s*%%workload +(\w+).*\n?((?s:.*))", cell["source"]):
            name, code = match.groups()
            workloads.setdefault(f"<{name}>", []).append(code_digest(code))
    parameters = ipynb.parameters_cell(notebook)
    present = {cell_digest(cell["source"]) for cell in cells}
    for cell in cells:
        for output in cell.get("outputs", []):
            entry = output.get("metadata", {}).get(KEY) or {}
            if reason := _changed(entry.get("stamp", {}), cell, parameters, workloads, present):
                entry["stale"] = reason


def _changed(
    stamp: Json,
    cell: Json,
    parameters: Json | None,
    workloads: dict[str, list[str]],
    present: set[str],
) -> str:
    """What has changed since an entry was stamped, in words. Empty if nothing has."""
    for name, was in stamp.get("code", []):
        # A file that cannot be read here is taken to be unchanged.
        now = workloads.get(name) or [file_digest(Path(name)) or was]
        if was not in now:
            return f"the workload {Path(name).name.strip('<>')} has changed since"
    ran = stamp.get("cells", "").split()  # the digests of the cells that ran; the last made it
    if not ran:
        return ""
    if cell_digest(cell["source"]) != ran[-1]:
        return "the cell has been edited since it ran"
    # If every cell that ran is still there, the parameters merely did not run in this kernel.
    if parameters is None or present.issuperset(ran):
        return ""
    if parameters.get("execution_count") and cell_digest(parameters["source"]) not in ran:
        return "the parameters have been edited since"
    return ""
