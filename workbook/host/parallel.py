"""Work that goes side by side, one piece to a core. Each is a thread that waits for processes."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import psutil

from workbook import progress
from workbook.errors import InputError, at_least
from workbook.host import lock, reaper

T = TypeVar("T")
U = TypeVar("U")
Expect = Callable[[Sequence[T], Sequence[T]], None]
VARIABLE = "WORKBOOK_JOBS"
CONTAINER_QUOTA = Path("/sys/fs/cgroup/cpu.max")
_thread = threading.local()
_most: int | None = None


def jobs() -> int:
    """How many pieces may go at once."""
    if _most:
        return _most
    if text := os.environ.get(VARIABLE):
        if not (text.isdecimal() and int(text) > 0):
            raise InputError(f"--jobs or {VARIABLE} is '{text}'. Make it 1 or more.")
        return int(text)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
    with suppress(OSError, ValueError):  # outside a container, or in one with no quota
        quota, period = map(int, CONTAINER_QUOTA.read_text().split())
        cores = min(cores or 1, quota // period)
    return cores or 1


@contextmanager
def at_most(count: int | None) -> Iterator[None]:
    """In place of the variable, for one call."""
    global _most
    at_least(1, jobs=count)
    _most = count
    try:
        yield
    finally:
        _most = None


def is_in_company() -> bool:
    """Whether this thread's work is one of several pieces."""
    return getattr(_thread, "is_in_company", False)


def each(function: Callable[[T], U], items: Sequence[T]) -> list[U]:
    """All at once, so give no more than `jobs`. An interrupt stops them all."""
    if len(items) < 2 or jobs() == 1:
        return list(map(function, items))
    stop, was_in_company = threading.Event(), is_in_company()
    stops, told = [*reaper.stops(), stop], list[tuple[str, ...]]()

    def beside(item: T) -> U:
        _go_beside(stops, told)
        return function(item)

    with lock.shared(), ThreadPoolExecutor(len(items) - 1) as threads:
        try:
            others = [threads.submit(beside, item) for item in items[1:]]
            _thread.is_in_company = True
            results = [function(items[0])]  # in this thread, whose progress is shown
            results += [other.result() for other in others]
        finally:
            _thread.is_in_company = was_in_company
            stop.set()
    for sentences in told:
        progress.tell(*sentences)
    return results


@contextmanager
def ahead(function: Callable[[T], object], cores: int) -> Iterator[Expect[T]]:
    """Work that may soon be needed. Whoever needs it does it again, and then meets any error.

    Yields a function that takes what is needed now, and what may be next. The rest is stopped.
    """
    if cores < 1:
        yield lambda now, later: None
        return
    stops: dict[T, threading.Event] = {}

    def beside(item: T, own_stops: list[threading.Event]) -> None:
        _go_beside(own_stops, told=[])
        reaper.raise_if_stopped()
        function(item)

    def expect(now: Sequence[T], later: Sequence[T]) -> None:
        for item in stops.keys() - {*now, *later}:
            stops.pop(item).set()
        for item in later:
            if item not in stops:
                stops[item] = threading.Event()
                threads.submit(beside, item, [*reaper.stops(), stops[item]])

    with lock.shared(), ThreadPoolExecutor(cores) as threads:
        try:
            yield expect
        finally:
            expect([], [])


def _go_beside(stops: list[threading.Event], told: list[tuple[str, ...]]) -> None:
    _thread.is_in_company = True
    reaper.stop_on(stops)
    lock.rely_on_another_thread()
    progress.keep_quiet(told)
