"""Giving a notebook its parameters and executing its cells, with papermill."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty

import nbformat
import zmq
from jupyter_core.utils import run_sync
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager
from papermill.parameterize import parameterize_notebook

from workbook.batch.kernel import Kernel, Limits, Watch, silent
from workbook.errors import describe_exit
from workbook.host import reaper
from workbook.progress import Listener
from workbook.records import ipynb

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
# Lines of a traceback that are about the kernel itself, and not the notebook.
KERNEL_FRAME = re.compile(r'File ".*(ipykernel/|IPython/|tornado/|asyncio/|traitlets/|guard\.py)')


@dataclass(frozen=True)
class Fault:
    reason: str
    output: str
    cell: NotebookNode | None  # the one that was running, if any


def parameterized(source: ipynb.Notebook, given: Mapping[str, object]) -> NotebookNode:
    cells = [_cleared(cell) for cell in ipynb.own_cells(source)]
    metadata = {"kernelspec": KERNEL, "papermill": {}}
    notebook: NotebookNode = nbformat.from_dict({**source, "cells": cells, "metadata": metadata})
    known = ipynb.parameter_defaults(source)
    parameters = {name: value for name, value in given.items() if name in known}
    return parameterize_notebook(notebook, parameters) if parameters else notebook


def _cleared(cell: ipynb.Json) -> ipynb.Json:
    """A copy with no outputs, and no metadata but its tags."""
    cleared = {**cell, "metadata": {"tags": ipynb.tags(cell)}}
    if cell["cell_type"] == "code":
        cleared |= {"outputs": [], "execution_count": None}
    return cleared


def execute(
    notebook: NotebookNode, kernel: Kernel, limits: Limits, report: Listener
) -> Fault | None:
    """Fill in the notebook's outputs. Returns the fault, if the kernel died or was stopped."""
    execution = NotebookExecutionManager(notebook, progress_bar=False, autosave_cell_every=0)
    execution.notebook_start()
    client = PapermillNotebookClient(execution, km=kernel.manager, log=silent, timeout=None)
    watch = Watch(kernel, limits, report)
    watch.start()
    died = False
    try:
        run_sync(_connect)(client)
        client.reset_execution_trackers()
        client.papermill_execute_cells()
    except DeadKernelError:
        died = True
    except CellTimeoutError:
        watch.reason = "its output came faster than it could be read. Show less at a time"
    finally:
        watch.finished.set()
        exit_status = kernel.process.poll()
        reaper.kill(kernel.mark, kernel.process.pid)
        watch.join()
        kernel.process.wait()
        watch.output.read_from(kernel.prints)
        if client.kc:
            client.kc.context.destroy(linger=0)
    execution.notebook_complete()
    started = [cell for cell in notebook.cells if cell.metadata.papermill["start_time"]]
    if not (died or watch.reason):
        return None
    reason = watch.reason or f"the kernel {describe_exit(exit_status or 0)}"
    lines = str(watch.output).splitlines()
    output = "\n".join(line for line in lines if not KERNEL_FRAME.search(line))
    return Fault(reason, output, started[-1] if started else None)


async def _connect(client: PapermillNotebookClient) -> None:
    """Wait until the kernel answers on both channels. jupyter_client's own way idles for 0.2 s."""
    channels = client.kc = client.km.client()
    channels.context.sockopts[zmq.RECONNECT_IVL] = 10  # milliseconds
    channels.start_channels(stdin=False, hb=False, control=False)
    channels.allow_stdin = False
    answered = True
    while await client.km.is_alive():
        with suppress(Empty):
            if answered:  # one request at a time, or their replies would pile up
                channels.kernel_info()
            answered = False
            reply = await channels.shell_channel.get_msg(timeout=0.2)
            answered = True
            client.nb.metadata["language_info"] = reply["content"]["language_info"]
            await channels.iopub_channel.get_msg(timeout=0.05)
            return
    raise DeadKernelError("The kernel did not start")
