"""Executing a notebook with papermill, in a kernel that is watched and always cleaned up."""

import logging
import os
import re
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty

import psutil
import zmq
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import NotebookExecutionManager

from workbook.errors import describe_exit
from workbook.host import reaper
from workbook.host.capture import Capture
from workbook.notebook.outputs import STATUS
from workbook.notebook.shell import STATUS_BYTES
from workbook.progress import Listener, Update
from workbook.records.ipynb import code_cells

GUARD = Path(__file__).with_name("guard.py")
GRACE_SECONDS, POLL_SECONDS = 2.0, 0.1
_silent = logging.getLogger("workbook.kernel")
_silent.addHandler(logging.NullHandler())
_silent.propagate = False


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: int | None
    cancelled: Callable[[], bool]


@dataclass(frozen=True)
class Fault:
    reason: str
    output: str
    cell: NotebookNode | None  # the one that was running, if any


class _Manager(AsyncKernelManager):
    spec: KernelSpec

    @property
    def kernel_spec(self) -> KernelSpec:
        return self.spec


def execute(
    notebook: NotebookNode,
    python: Path,
    environment: Mapping[str, str],
    folder: Path,
    holding: tuple[int, ...],
    limits: Limits,
    report: Listener,
) -> Fault | None:
    """Fill in the notebook's outputs. Returns the fault, if the kernel died or was stopped."""
    execution = NotebookExecutionManager(notebook, progress_bar=False, autosave_cell_every=0)
    execution.notebook_start()
    with reaper.scratch() as scratch:
        status = scratch / "status"
        status.write_bytes(b"0".ljust(STATUS_BYTES))
        variables, mark = reaper.marked(
            {**environment, STATUS: str(status), reaper.SCRATCH: str(scratch)}
        )
        # Sockets in a private folder have no port to race for.
        address = {"ip": str(scratch / "k"), "connection_file": str(scratch / "kernel.json")}
        manager = _Manager(transport="ipc", log=_silent, **address)
        manager.spec = KernelSpec(argv=[str(python), str(GUARD), "-f", "{connection_file}"])
        client = PapermillNotebookClient(execution, km=manager, log=_silent, timeout=None)
        prints, printed = os.pipe()
        try:
            pipes = {"stdout": printed, "stderr": printed, "pass_fds": holding}
            run_sync(manager.start_kernel)(env=variables, cwd=str(folder), **pipes)
        finally:
            os.close(printed)
        process = manager.provisioner.process  # type: ignore[union-attr]
        watch = _Watch(
            process,
            mark,
            prints,
            status,
            limits,
            lambda update: report(_at(notebook, update)),
        )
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
            exit_status = process.poll()
            reaper.kill(mark, process.pid)
            watch.join()
            process.wait()
            watch.output.read_from(prints)
            os.close(prints)
            _disconnect(client, manager)
    execution.notebook_complete()
    started = [cell for cell in notebook.cells if cell.metadata.papermill["start_time"]]
    if not (died or watch.reason):
        return None
    reason = watch.reason or f"the kernel {describe_exit(exit_status or 0)}"
    ours = re.compile(r'File ".*(ipykernel/|IPython/|tornado/|asyncio/|traitlets/|guard\.py)')
    output = "\n".join(line for line in str(watch.output).splitlines() if not ours.search(line))
    return Fault(reason, output, started[-1] if started else None)


async def _connect(client: PapermillNotebookClient) -> None:
    """Wait until the kernel answers on both channels. jupyter_client's own way idles for 0.2 s."""
    channels = client.kc = client.km.client()
    channels.context.sockopts[zmq.RECONNECT_IVL] = 10
    channels.start_channels(stdin=False, hb=False, control=False)
    channels.allow_stdin = False
    answered = True
    while await client.km.is_alive():
        with suppress(Empty):
            if answered:
                channels.kernel_info()
            answered = False
            reply = await channels.shell_channel.get_msg(timeout=0.2)
            answered = True
            client.nb.metadata["language_info"] = reply["content"]["language_info"]
            await channels.iopub_channel.get_msg(timeout=0.05)
            return
    raise DeadKernelError("The kernel did not start")


def _disconnect(client: PapermillNotebookClient, manager: _Manager) -> None:
    if client.kc:
        client.kc.context.destroy(linger=0)
    run_sync(manager.cleanup_resources)()


def _at(notebook: NotebookNode, update: Update) -> Update:
    if update.lasting:
        return update
    code = code_cells(notebook)
    running = sum(cell["metadata"]["papermill"]["start_time"] is not None for cell in code)
    return update._replace(
        text=" · ".join(filter(None, [f"cell {running} of {len(code)}", update.text]))
    )


class _Watch(threading.Thread):
    """Reads the kernel's prints and status, and stops it when it passes a limit."""

    def __init__(
        self,
        process: "subprocess.Popen[bytes]",
        mark: str,
        prints: int,
        status: Path,
        limits: Limits,
        report: Listener,
    ) -> None:
        super().__init__(daemon=True)
        self.finished = threading.Event()
        self.output = Capture()
        self.reason: str | None = None
        self._told = 0
        self._process, self._mark, self._prints = process, mark, prints
        self._status, self._limits, self._report = status, limits, report
        os.set_blocking(prints, False)

    def run(self) -> None:
        spent, last = 0.0, time.monotonic()
        while not self._wait(POLL_SECONDS):
            off_clock, now = self._pass_on_status(), time.monotonic()
            spent, last = spent + (0 if off_clock else now - last), now
            if self._limits.cancelled():
                self.reason = "cancelled"
            elif spent > self._limits.timeout:
                self.reason = f"timed out after {self._limits.timeout:g} s, the point's timeout"
            elif self._limits.memory:
                self._enforce_memory(self._limits.memory)
            if self.reason:
                self._stop()
                return
        self._pass_on_status()

    def _pass_on_status(self) -> bool:
        """Returns whether the kernel is off the clock."""
        content = b"0"
        with suppress(OSError):
            content = self._status.read_bytes()
        for line in content[STATUS_BYTES:].split(b"\n")[self._told : -1]:
            self._report(Update(line.decode(), lasting=True))
            self._told += 1
        off_clock = content.startswith(b"1")
        self._report(Update(content[1:STATUS_BYTES].decode(errors="ignore").strip(), off_clock))
        return off_clock

    def _wait(self, seconds: float) -> bool:
        """Sleep, unless the kernel's pipe needs emptying. True once the notebook has ended."""
        deadline, poller = time.monotonic() + seconds, select.poll()
        poller.register(self._prints, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0 and not self.finished.is_set():
            if poller.poll(1000 * min(left, POLL_SECONDS)) and not self.output.read_from(
                self._prints
            ):
                self.finished.wait(left)  # the pipe has closed
        return self.finished.is_set()

    def _enforce_memory(self, limit: int) -> None:
        sizes = {}
        for pid in reaper.family(self._mark):
            with suppress(psutil.Error):
                sizes[pid] = psutil.Process(pid).memory_info().rss
        if (used := sum(sizes.values())) > limit:
            self.reason = (
                f"used {used / 1e6:,.0f} MB, over the memory limit of {limit / 1e6:,.0f} MB, and "
                "was killed by SIGKILL"
            )
            with suppress(OSError):
                os.kill(max(sizes, key=sizes.__getitem__), signal.SIGKILL)

    def _stop(self) -> None:
        """Interrupt first, which makes the cell and its subjects say where they are."""
        for number, patience in ((signal.SIGINT, GRACE_SECONDS), (signal.SIGUSR1, 0.2)):
            self._process.send_signal(number)
            if self._wait(patience):
                return
        reaper.kill(self._mark, self._process.pid)
