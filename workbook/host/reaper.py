"""Leave no process behind, even after `kill -9`.

Every child carries marks in an environment variable, which its own children inherit. A shell waits
on a pipe from this process; when the pipe closes, it runs this file to kill whatever is marked.
"""

import atexit
import contextlib
import math
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

MARKS = "WORKBOOK_MARKS"
SCRATCH = "WORKBOOK_SCRATCH"  # a folder that our owner removes, in case it kills our watcher too
SCRATCH_SIGN = ".workbook-scratch"  # a file that marks our temporary folders
KILL_WAIT_SECONDS = 5
POLL_SECONDS = 0.1
# A socket's path holds 103 bytes on macOS. Our folders add 24, and multiprocessing's names 32.
MAX_TMPDIR_BYTES = 47
MAX_OWNERS_FOLDER_BYTES = MAX_TMPDIR_BYTES + 20  # what one owner makes of that
_OWN_MARK = secrets.token_hex(8)
_starting = threading.Lock()
_thread = threading.local()


class _Watcher(NamedTuple):
    shell: subprocess.Popen[bytes]
    folder: str
    owner: int  # a pid, since a forked child must not sweep for its parent


_watcher: _Watcher | None = None


def scratch_root() -> Path:
    return _watch()


def scratch_folder() -> Path:
    """A new folder that goes away with this process, at the latest."""
    return Path(tempfile.mkdtemp(prefix="", dir=_watch()))


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    folder = scratch_folder()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def marked(environment: Mapping[str, str]) -> tuple[dict[str, str], str]:
    """The environment for a child that must not outlive us, and the mark that finds its family."""
    _watch()
    mark = secrets.token_hex(8)
    return {**environment, MARKS: f"{os.environ.get(MARKS, '')}:{_OWN_MARK}:{mark}"}, mark


def family(mark: str) -> list[int]:
    """The live processes that carry a mark."""
    if not os.path.exists("/proc/self/environ"):
        import psutil

        return [
            process.pid
            for process in psutil.process_iter(["environ"])
            if mark in (process.info["environ"] or {}).get(MARKS, "")
        ]
    pids = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/environ", "rb", 0) as file:
            if mark.encode() in file.read():
                pids.append(int(name))
    return pids


def kill(mark: str, leader: int | None = None) -> None:
    """Kill a marked family, and its process groups in case a child cleared its environment."""
    if leader:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
    deadline = time.monotonic() + KILL_WAIT_SECONDS
    while (pids := family(mark)) and time.monotonic() < deadline:
        for pid in pids:
            with contextlib.suppress(OSError):
                group = os.getpgid(pid)
                if group != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)


def run(
    command: list[str],
    environment: Mapping[str, str],
    cwd: Path,
    holding: tuple[int, ...] = (),
    timeout: float | None = None,
    start: Callable[..., subprocess.Popen[str]] = subprocess.Popen,
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end, with its output captured. It keeps the locks in `holding`."""
    child_environment, mark = marked(environment)
    with start(
        command,
        env=child_environment,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
        pass_fds=holding,
    ) as child:
        try:
            output, errors = _communicate(child, timeout)
        except subprocess.TimeoutExpired:
            kill(mark)
            output, errors = child.communicate()
            errors += f"\nIt was stopped after {timeout:g} s."
        finally:
            kill(mark)
    return subprocess.CompletedProcess(command, child.returncode, output, errors)


def _communicate(child: subprocess.Popen[str], timeout: float | None) -> tuple[str, str]:
    deadline = time.monotonic() + (timeout or math.inf)
    while time.monotonic() < deadline:
        raise_if_stopped()
        with contextlib.suppress(subprocess.TimeoutExpired):
            return child.communicate(timeout=POLL_SECONDS)
    return child.communicate(timeout=0)


def stop_on(events: list[threading.Event]) -> None:
    """Only the main thread hears an interrupt. For this one, any of these stands for it."""
    _thread.stops = events


def stops() -> list[threading.Event]:
    return getattr(_thread, "stops", [])


def raise_if_stopped() -> None:
    if any(event.is_set() for event in stops()):
        raise KeyboardInterrupt


def sweep() -> None:
    """Kill all that this process has started, just before it ends."""
    if not _watcher or _watcher.owner != os.getpid():
        return
    _sweep(_OWN_MARK, _watcher.folder)
    if threading.active_count() == 1:  # or else another thread may yet start something
        _watcher.shell.kill()
        _watcher.shell.communicate()


def _watch() -> Path:
    """Start the watcher if there is none yet. Returns the folder that it will remove."""
    global _watcher
    with _starting:
        if _watcher is None:
            _watcher = _start_watcher()
            atexit.register(sweep)
        os.makedirs(_watcher.folder, 0o700, exist_ok=True)  # /tmp cleaners visit long-lived kernels
        return Path(_watcher.folder)


def _start_watcher() -> _Watcher:
    parent, room = tempfile.gettempdir(), MAX_TMPDIR_BYTES
    if os.environ.get(SCRATCH):
        parent, room = os.environ[SCRATCH], MAX_OWNERS_FOLDER_BYTES
    if len(os.fsencode(parent)) > room or not os.path.isdir(parent):
        parent = "/tmp"
    folder = tempfile.mkdtemp(prefix="wb", dir=parent)
    Path(folder, SCRATCH_SIGN).touch()
    command = [sys.executable, "-P", __file__, _OWN_MARK, folder]
    shell = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r line; exec "$@"', "sh", *command],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )
    return _Watcher(shell, folder, os.getpid())


def _sweep(mark: str, folder: str) -> None:
    kill(mark)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _sweep(*sys.argv[1:])
