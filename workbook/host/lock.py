"""The machine lock: timed phases hold it alone; builds and running points share it.

Everyone passes a gate to take it, and a timer keeps the gate shut while it waits, so sharers cannot
starve it. These are `flock` locks, which death releases. The runner takes a point's share and hands
the descriptor to the kernel, which gives the share up before it asks for the whole.
"""

import fcntl
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workbook import progress
from workbook.errors import WorkbookError

SHARE = "WORKBOOK_LOCK_SHARE"  # the variable that tells a kernel the descriptor of its share
_held = threading.local()


def open_lock(path: Path) -> int:
    """Open a lock file so that every user of the machine can lock it too."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o644)  # NFS locks only what is writable
    except OSError:
        if not path.exists():
            raise
        return os.open(path, os.O_RDONLY)  # another user's
    with suppress(OSError):
        os.fchmod(descriptor, 0o644)
    return descriptor


def acquire(descriptor: int, mode: int, waiting_for: str) -> None:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        with progress.step(f"Waiting for {waiting_for}", off_clock=True):
            fcntl.flock(descriptor, mode)


@contextmanager
def shared() -> Iterator[int | None]:
    """Keep timed phases off the machine. Yields the descriptor, if this call took the share."""
    is_covered = SHARE in os.environ or getattr(_held, "relies", False)
    if is_covered or getattr(_held, "descriptor", None) is not None:
        yield None
        return
    with _own_descriptor() as descriptor:
        _take(descriptor, fcntl.LOCK_SH)
        yield descriptor


@contextmanager
def exclusive() -> Iterator[None]:
    """Have the machine alone, as far as workbook's processes go."""
    assert not getattr(_held, "relies", False), "work that goes side by side is never timed"
    if getattr(_held, "alone", False):
        yield
        return
    share = _inherited_share() if SHARE in os.environ else getattr(_held, "descriptor", None)
    if share is not None:  # or else we would wait for ourselves
        fcntl.flock(share, fcntl.LOCK_UN)
    try:
        with _own_descriptor() as descriptor:
            _take(descriptor, fcntl.LOCK_EX)
            _held.alone = True
            yield
    finally:
        _held.alone = False
        if share is not None:
            _take(share, fcntl.LOCK_SH)


def rely_on_another_thread() -> None:
    """Its share covers this thread, which must not queue behind a timer that waits for that."""
    _held.relies = True


def _path(suffix: str = "") -> Path:
    # Not the temporary folder of the moment: that differs between users and jobs.
    return Path(os.environ.get("WORKBOOK_LOCK", "/tmp/workbook-machine.lock") + suffix)


@contextmanager
def _own_descriptor() -> Iterator[int]:
    before = getattr(_held, "descriptor", None)
    descriptor = _held.descriptor = open_lock(_path())
    try:
        yield descriptor
    finally:
        _held.descriptor = before
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def _take(descriptor: int, mode: int) -> None:
    gate = open_lock(_path(".gate"))
    try:
        acquire(gate, fcntl.LOCK_EX, "another timed phase")
        acquire(descriptor, mode, "other work on this machine")
    finally:
        os.close(gate)


def _inherited_share() -> int:
    with suppress(OSError, ValueError):
        descriptor = int(os.environ[SHARE])
        if os.path.samestat(os.fstat(descriptor), _path().stat()):
            return descriptor
    raise WorkbookError(
        "A process started by a running point cannot time anything: it would wait for that point "
        "for ever. Call the measurement from the notebook itself."
    )
