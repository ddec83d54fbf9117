"""Storing a notebook's outputs in it, for nbval to compare."""

import json
from pathlib import Path

import nbformat
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from workbook.batch.cells import KERNEL
from workbook.errors import WorkbookError
from workbook.files import file_digest, write_whole
from workbook.host import reaper
from workbook.records import ipynb
from workbook.records.privacy import scrub_notebook, without_temporary_folders


def refresh(path: Path) -> None:
    """Only the outputs change. The author's cells and metadata are not ours to alter."""
    digest_before, original = file_digest(path), ipynb.read(path)
    notebook = nbformat.from_dict(original)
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
    if file_digest(path) != digest_before:
        raise WorkbookError(
            f"{path} was edited while it ran, and is left as it is. Run this again."
        )
    scrubbed = scrub_notebook(json.loads(json.dumps(notebook)), path.parent)
    scrubbed = json.loads(without_temporary_folders(json.dumps(scrubbed)))
    for cell, executed in zip(original["cells"], scrubbed["cells"], strict=True):
        cell |= {key: executed[key] for key in ("outputs", "execution_count") if key in executed}
    original["metadata"].setdefault("kernelspec", KERNEL)
    original["metadata"].setdefault("language_info", {"name": "python"})
    mode = path.stat().st_mode
    write_whole(path.resolve(), nbformat.writes(nbformat.from_dict(original)) + "\n")
    path.chmod(mode)
