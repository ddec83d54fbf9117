"""A point's kernel: started, watched, and always cleaned up."""

import json
import logging
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync

from workbook.batch.guard import WRITABLE
from workbook.host import landlock, memory, reaper
from workbook.host.capture import Capture
from workbook.notebook.outputs import STATUS
from workbook.notebook.shell import STATUS_BYTES
from workbook.progress import Listener, Update
from workbook.subjects import writable

GUARD = Path(__file__).with_name("guard.py")
POLL_SECONDS = 0.1
INTERRUPT_WAIT_SECONDS, TRACEBACK_WAIT_SECONDS = 2.0, 0.2
silent = logging.getLogger("workbook.kernel")
silent.addHandler(logging.NullHandler())
silent.propagate = False


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: int | None
    cancelled: Callable[[], bool]


@dataclass(frozen=True)
class Kernel:
    manager: AsyncKernelManager
    process: "subprocess.Popen[bytes]"
    mark: str
    prints: int  # the pipe of its standard output and error
    # A file: 1 or 0 for whether it is off the clock, then what it is doing, up to STATUS_BYTES;
    # after those, a line for each finding.
    status: Path


class _Manager(AsyncKernelManager):
    spec: KernelSpec

    @property
    def kernel_spec(self) -> KernelSpec:
        return self.spec


@contextmanager
def started(
    python: Path,
    environment: Mapping[str, str],
    folder: Path,
    holding: tuple[int, ...],
    confined_to: list[str] | None = None,
) -> Iterator[Kernel]:
    """A kernel that is on its way up. Nothing here waits for it to answer."""
    with reaper.scratch() as scratch:
        status = scratch / "status"
        status.write_bytes(b"0".ljust(STATUS_BYTES))
        variables, mark = reaper.marked(
            {**environment, STATUS: str(status), reaper.SCRATCH: str(scratch)}
        )
        if confined_to is not None and landlock.version():
            variables = _confined(variables, scratch, confined_to)
        # Sockets in a private folder have no port to race for.
        address = {"ip": str(scratch / "k"), "connection_file": str(scratch / "kernel.json")}
        manager = _Manager(transport="ipc", log=silent, **address)
        manager.spec = KernelSpec(argv=[str(python), str(GUARD), "-f", "{connection_file}"])
        prints, write_end = os.pipe()
        try:
            pipes = {"stdout": write_end, "stderr": write_end, "pass_fds": holding}
            run_sync(manager.start_kernel)(env=variables, cwd=str(folder), **pipes)
        finally:
            os.close(write_end)
        process = manager.provisioner.process  # type: ignore[union-attr]
        try:
            yield Kernel(manager, process, mark, prints, status)
        finally:
            process.kill()
            process.wait()
            reaper.kill(mark)
            os.close(prints)
            run_sync(manager.cleanup_resources)()


def _confined(variables: dict[str, str], scratch: Path, paths: list[str]) -> dict[str, str]:
    temporary = scratch / "tmp"
    temporary.mkdir()
    variables = writable.cache_defaults(variables) | variables
    allowed = json.dumps([str(scratch), *paths, *writable.shared(variables)])
    return variables | {"TMPDIR": str(temporary), "IPYTHONDIR": str(temporary), WRITABLE: allowed}


class Watch(threading.Thread):
    """Reads the kernel's prints and status, and stops it when it passes a limit."""

    def __init__(self, kernel: Kernel, limits: Limits, report: Listener) -> None:
        super().__init__(daemon=True)
        self.finished = threading.Event()
        self.output = Capture()
        self.reason: str | None = None
        self._lines_reported = 0
        self._process, self._mark, self._prints = kernel.process, kernel.mark, kernel.prints
        self._status, self._limits, self._report = kernel.status, limits, report
        os.set_blocking(kernel.prints, False)

    def run(self) -> None:
        spent, last_poll = 0.0, time.monotonic()
        while not self._wait(POLL_SECONDS):
            off_clock = self._pass_on_status()
            now = time.monotonic()
            if not off_clock:
                spent += now - last_poll
            last_poll = now
            if self._limits.cancelled():
                self.reason = "cancelled"
            elif spent > self._limits.timeout:
                self.reason = f"timed out after {self._limits.timeout:g} s, the point's timeout"
            elif self._limits.memory:
                self._enforce_memory(reaper.family(self._mark), self._limits.memory)
            else:  # by default the kernel has a limit of its own, as each run of a subject has
                kernel = [self._process.pid]
                self._enforce_memory(kernel, memory.allowance(memory.held_by(kernel)))
            if self.reason:
                self._stop()
                return
        self._pass_on_status()

    def _pass_on_status(self) -> bool:
        """Returns whether the kernel is off the clock."""
        content = b"0"
        with suppress(OSError):
            content = self._status.read_bytes()
        *whole_lines, _ = content[STATUS_BYTES:].split(b"\n")
        for line in whole_lines[self._lines_reported :]:
            self._report(Update(line.decode(), lasting=True))
            self._lines_reported += 1
        off_clock = content.startswith(b"1")
        doing = content[1:STATUS_BYTES].decode(errors="ignore").strip()
        self._report(Update(doing or "running", off_clock))
        return off_clock

    def _wait(self, seconds: float) -> bool:
        """Sleep, unless the kernel's pipe needs emptying. True once the notebook has ended."""
        deadline, poller = time.monotonic() + seconds, select.poll()
        poller.register(self._prints, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0 and not self.finished.is_set():
            is_readable = poller.poll(1000 * min(left, POLL_SECONDS))
            if is_readable and not self.output.read_from(self._prints):
                self.finished.wait(left)  # the pipe has closed
        return self.finished.is_set()

    def _enforce_memory(self, pids: list[int], limit: float) -> None:
        sizes = {pid: memory.held_by([pid]) for pid in pids}
        used = sum(sizes.values())
        if used > limit:
            self.reason = (
                f"used {used / 1e6:,.0f} MB, over the memory limit of {limit / 1e6:,.0f} MB, and "
                "was killed by SIGKILL"
            )
            with suppress(OSError):
                os.kill(max(sizes, key=sizes.__getitem__), signal.SIGKILL)

    def _stop(self) -> None:
        """Interrupt first, which makes the cell and its subjects say where they are."""
        self._process.send_signal(signal.SIGINT)
        if self._wait(INTERRUPT_WAIT_SECONDS):
            return
        self._process.send_signal(signal.SIGUSR1)  # guard.py prints a traceback at this
        if self._wait(TRACEBACK_WAIT_SECONDS):
            return
        reaper.kill(self._mark, self._process.pid)
