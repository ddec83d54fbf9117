"""Storing a notebook's outputs in it, for nbval to compare."""

import json
from pathlib import Path

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from workbook.batch.cells import KERNEL
from workbook.errors import WorkbookError
from workbook.files import write_whole
from workbook.host import reaper
from workbook.records import ipynb
from workbook.records.privacy import scrub_notebook


def refresh(path: Path) -> None:
    notebook = nbformat.from_dict(ipynb.read(path))
    resources = {"metadata": {"path": str(path.parent)}}
    try:
        with reaper.scratch() as scratch:
            manager = AsyncKernelManager(transport="ipc", ip=str(scratch / "k"))
            client = NotebookClient(notebook, km=manager, resources=resources, record_timing=False)
            client.execute(cleanup_kc=True)
    except CellExecutionError as error:
        raise WorkbookError(
            f"{path} was left as it is, since a cell failed: {error.ename}: {error.evalue}"
        ) from None
    notebook.metadata = {"kernelspec": KERNEL, "language_info": {"name": "python"}}
    shared = scrub_notebook(json.loads(json.dumps(notebook)), path.parent)
    for cell, own in zip(shared["cells"], notebook.cells, strict=True):
        cell["source"] = own["source"]  # the author's code is not ours to alter
    write_whole(path, nbformat.writes(nbformat.from_dict(shared)) + "\n")
