"""Leave no process behind, even after `kill -9`.

Every child carries marks in an environment variable, which its own children inherit. A shell waits
on a pipe from this process; when the pipe closes, it runs this file to kill whatever is marked.
"""

import atexit
import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

MARKS = "WORKBOOK_MARKS"
SCRATCH = "WORKBOOK_SCRATCH"  # a folder that our owner removes, in case it kills our watcher too
SCRATCH_SIGN = ".workbook-scratch"  # a file that marks our temporary folders
_OWN_MARK = secrets.token_hex(8)
_starting = threading.Lock()


class _Watcher(NamedTuple):
    shell: subprocess.Popen[bytes]
    folder: str
    owner: int


_watcher: _Watcher | None = None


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

        everyone = psutil.process_iter(["environ"])
        return [one.pid for one in everyone if mark in (one.info["environ"] or {}).get(MARKS, "")]
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError), open(f"/proc/{name}/environ", "rb", 0) as file:
            if mark.encode() in file.read():
                found.append(int(name))
    return found


def kill(mark: str, leader: int | None = None) -> None:
    """Kill a marked family, and its process groups in case a child cleared its environment."""
    if leader:
        with contextlib.suppress(OSError):
            os.killpg(leader, signal.SIGKILL)
    deadline = time.monotonic() + 5
    while (pids := family(mark)) and time.monotonic() < deadline:
        for pid in pids:
            with contextlib.suppress(OSError):
                if (group := os.getpgid(pid)) != os.getpgrp():
                    os.killpg(group, signal.SIGKILL)
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.001)


def run(
    command: list[str],
    environment: Mapping[str, str],
    cwd: Path,
    holding: tuple[int, ...] = (),
    timeout: float | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a tool to its end, with its output captured. It keeps the locks in `holding`."""
    child_environment, mark = marked(environment)
    with subprocess.Popen(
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
            output, errors = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            kill(mark)
            output, errors = child.communicate()
            errors += f"\nIt was stopped after {timeout:g} s."
        finally:
            kill(mark)
    return subprocess.CompletedProcess(command, child.returncode, output, errors)


def sweep() -> None:
    """Kill all that this process has started, just before it ends."""
    if not _watcher or _watcher.owner != os.getpid():
        return
    _sweep(_OWN_MARK, _watcher.folder)
    if threading.active_count() == 1:  # or else another thread may yet start something
        _watcher.shell.kill()
        _watcher.shell.communicate()


def _watch() -> Path:
    global _watcher
    with _starting:
        if _watcher is None:
            # Kernels keep their sockets here, and a socket's path holds about 100 bytes.
            parent = os.environ.get(SCRATCH) or tempfile.gettempdir()
            usable = len(os.fsencode(parent)) < 65 and os.path.isdir(parent)
            folder = tempfile.mkdtemp(prefix="wb", dir=parent if usable else "/tmp")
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
            _watcher = _Watcher(shell, folder, os.getpid())
            atexit.register(sweep)
        os.makedirs(_watcher.folder, 0o700, exist_ok=True)  # /tmp cleaners visit long-lived kernels
        return Path(_watcher.folder)


def _sweep(mark: str, folder: str) -> None:
    kill(mark)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _sweep(*sys.argv[1:])
