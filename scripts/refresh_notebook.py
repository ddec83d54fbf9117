"""Run notebooks with their default parameters and store the outputs that nbval compares."""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from workbook.files import write_whole
from workbook.records.privacy import scrub_notebook


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    resources = {"metadata": {"path": str(path.parent)}}
    NotebookClient(
        notebook, kernel_name="python3", resources=resources, record_timing=False
    ).execute()
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    write_whole(path, nbformat.writes(scrub_notebook(notebook, path.parent)) + "\n")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        refresh(Path(name))
