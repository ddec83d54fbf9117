"""Starting a process that can write only where it is told to."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

from workbook.host import landlock, seccomp
from workbook.host.seccomp import Access

NO_LANDLOCK = "this system has no Landlock, which needs Linux 5.19 or later"

if sys.version_info < (3, 11, 5):  # vfork holds the GIL there, so its calls could not be answered
    subprocess._USE_VFORK = False  # type: ignore[misc]


@dataclass(frozen=True)
class Sandbox:
    writable: Sequence[str]
    permits: Callable[[Access], bool] | None = None  # which hears of each write and connection
    hears_reads: bool = False
    keeps_signals_in: bool = False

    def popen(self, command: Sequence[Any], **options: Any) -> "subprocess.Popen[Any]":
        """A thread confines itself, starts the process and ends. So not one line runs unbound."""
        if not landlock.version():
            return subprocess.Popen(command, **options)
        with ThreadPoolExecutor(1) as thread:
            thread.submit(landlock.restrict_thread, self.writable, self.keeps_signals_in).result()
            if self.permits and not why_unwatched():
                own = thread.submit(threading.get_native_id).result()
                listener = thread.submit(seccomp.listen_to_thread, self.hears_reads).result()
                arguments = (listener, self.permits, own)
                threading.Thread(target=seccomp.serve, args=arguments, daemon=True).start()
            return thread.submit(lambda: subprocess.Popen(command, **options)).result()


@cache
def why_unwatched() -> str | None:
    """Why this system cannot both refuse a run's writes and tell us of them, or None."""
    if not landlock.version():
        return NO_LANDLOCK
    try:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(landlock.restrict_thread, []).result()
            os.close(thread.submit(seccomp.listen_to_thread, False).result())
    except OSError as error:
        return f"this system does not let seccomp report a run's writes ({error.strerror})"
    return None
