"""How much memory some processes hold, and how much they may."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from workbook.errors import InputError

VARIABLE = "WORKBOOK_MEMORY_GB"
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
SMALL_RUN = 10**9  # bytes; less than this is not what fills a machine
MAX_HELD_PER_AVAILABLE = 5  # a run may hold this many times the memory that is still available


def limit() -> float:
    """The bytes that one run may hold: half of the machine's, unless the user has said."""
    if not (text := os.environ.get(VARIABLE)):
        return total() / 2
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise InputError(f"{VARIABLE} is '{text}'. Make it a number of gigabytes, such as 12.")


@cache
def total() -> int:
    with suppress(OSError, ValueError):  # outside a container, or in one with no limit
        return min(psutil.virtual_memory().total, int(CONTAINER_LIMIT.read_text()))
    return psutil.virtual_memory().total


def allowance(held: int) -> float:
    """The limit for a run that holds so many bytes. Other programs may leave it less."""
    if held < SMALL_RUN or os.environ.get(VARIABLE):
        return limit()
    return min(limit(), MAX_HELD_PER_AVAILABLE * psutil.virtual_memory().available)


def held_by(pids: Sequence[int]) -> int:
    """Their resident bytes, without mapped files, which the system can take back."""
    sizes = {}
    for pid in pids:
        with suppress(psutil.Error):
            sizes[pid] = psutil.Process(pid).memory_info().rss - _mapped_files(pid)
    held = sum(sizes.values())
    # Forked processes share pages. Counting those once is slow, so it waits until it matters.
    # A process that ends during the count hands its share to the others, so there are two counts.
    if len(sizes) > 1 and held > allowance(held):
        return min(_with_pages_shared(sizes), _with_pages_shared(sizes))
    return held


def _with_pages_shared(sizes: dict[int, int]) -> int:
    held = 0
    for pid, size in sizes.items():
        with suppress(psutil.Error):  # it has ended, and holds nothing
            held += min(size, getattr(psutil.Process(pid).memory_full_info(), "pss", size))
    return held


def _mapped_files(pid: int) -> int:
    with suppress(OSError):
        if match := re.search(rb"RssFile:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_bytes()):
            return 1024 * int(match[1])
    return 0
