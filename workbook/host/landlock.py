"""Landlock, by which Linux refuses the writes of a thread and of all that it starts.

`kernel:` subjects run this too, so it needs only the standard library of Python 3.6.
"""

import ctypes
import os
import struct
import sys
from typing import Iterable

CREATE_RULESET, ADD_RULE, RESTRICT_SELF = 444, 445, 446  # the same on every processor
ASK_VERSION, PATH_BENEATH, NO_NEW_PRIVILEGES = 1, 1, 38
WRITE_FILE, TRUNCATE = 1 << 1, 1 << 14
MAKE_REMOVE_AND_MOVE = sum(1 << bit for bit in range(4, 14))
SCOPE_SIGNALS = 1 << 1
# Version 1 refuses every move from one folder to another, which would break ordinary programs.
LOWEST_VERSION, VERSION_WITH_TRUNCATE, VERSION_WITH_SIGNALS = 2, 3, 6
# Their files can be written, but none made or removed. CUDA names its threads in /proc.
DEVICES = ("/dev", "/proc")
SHARED_MEMORY = "/dev/shm"  # where multiprocessing keeps its locks

libc = ctypes.CDLL(None, use_errno=True)


def system_call(number: int, *arguments: "int | bytes | None") -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = libc.syscall(number, *words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def version() -> int:
    """0 where this system has no Landlock that we can use."""
    if sys.platform != "linux":
        return 0
    try:
        found = system_call(CREATE_RULESET, None, 0, ASK_VERSION)
    except OSError:
        return 0
    return found if found >= LOWEST_VERSION else 0


def restrict_thread(writable: Iterable[str], keeps_signals_in: bool = False) -> None:
    """From now on it writes only to devices, and under these paths. That cannot be undone."""
    known = version()
    file_rights = WRITE_FILE | (TRUNCATE if known >= VERSION_WITH_TRUNCATE else 0)
    all_rights = file_rights | MAKE_REMOVE_AND_MOVE
    scope = SCOPE_SIGNALS if keeps_signals_in and known >= VERSION_WITH_SIGNALS else 0
    handled = struct.pack("QQQ", all_rights, 0, scope)
    ruleset = system_call(CREATE_RULESET, handled, len(handled), 0)
    try:
        for path in DEVICES:
            _allow(ruleset, path, file_rights)
        for path in (SHARED_MEMORY, *writable):
            _allow(ruleset, path, all_rights if os.path.isdir(path) else file_rights)
        libc.prctl(NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        system_call(RESTRICT_SELF, ruleset, 0)
    finally:
        os.close(ruleset)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH)
    except OSError:  # there is nothing to write to
        return
    try:
        system_call(ADD_RULE, ruleset, PATH_BENEATH, struct.pack("=Qi", rights, descriptor), 0)
    finally:
        os.close(descriptor)
