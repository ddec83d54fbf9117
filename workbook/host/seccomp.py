"""Hearing which files and addresses a process reaches for, through any program or compiled code.

Landlock refuses a write without telling anyone. So a seccomp filter holds each such system call
until a thread of ours has read its arguments. That only observes: Landlock is what protects.
"""

import ctypes
import errno
import fcntl
import os
import platform
import select
import socket
import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from workbook.host.landlock import system_call

Verb = Literal[
    "read",
    "look for",
    "create",  # and fail if it exists
    "overwrite",
    "append to",
    "update",  # in place, if at all
    "remove",
    "link to",
    "set attributes of",
    "connect to",
    "hide",  # a call whose arguments cannot be read
]
WRITES = ("create", "overwrite", "append to", "update")
NETWORK = "the network"  # in place of a path


class Access(NamedTuple):
    verb: Verb
    path: str  # absolute, as the process spelled it


class Target(NamedTuple):
    """Which of a call's arguments name a file: a folder's descriptor, a path from it, or both."""

    verb: Verb
    folder: int | None
    path: int | None


class Call(NamedTuple):
    x86_64: int
    aarch64: int | None
    targets: tuple[Target, ...] = ()


OPEN, OPENAT, OPENAT2 = Call(2, None), Call(257, 56), Call(437, 437)
CONNECT, SENDTO, SENDMSG, SENDMMSG = Call(42, 203), Call(44, 206), Call(46, 211), Call(307, 269)
BIND = Call(49, 200)
SECCOMP = Call(317, 277)
_MOVE_AT = (Target("remove", 0, 1), Target("overwrite", 2, 3))
_SET, _SET_AT = (Target("set attributes of", None, 0),), (Target("set attributes of", 0, 1),)
_SET_OPEN = (Target("set attributes of", 0, None),)
CHANGES = {
    "creat": Call(85, None, (Target("overwrite", None, 0),)),
    "truncate": Call(76, 45, (Target("overwrite", None, 0),)),
    "mkdir": Call(83, None, (Target("create", None, 0),)),
    "mkdirat": Call(258, 34, (Target("create", 0, 1),)),
    "mknod": Call(133, None, (Target("create", None, 0),)),
    "mknodat": Call(259, 33, (Target("create", 0, 1),)),
    "symlink": Call(88, None, (Target("create", None, 1),)),
    "symlinkat": Call(266, 36, (Target("create", 1, 2),)),
    "link": Call(86, None, (Target("link to", None, 0), Target("create", None, 1))),
    "linkat": Call(265, 37, (Target("link to", 0, 1), Target("create", 2, 3))),
    "rmdir": Call(84, None, (Target("remove", None, 0),)),
    "unlink": Call(87, None, (Target("remove", None, 0),)),
    "unlinkat": Call(263, 35, (Target("remove", 0, 1),)),
    "rename": Call(82, None, (Target("remove", None, 0), Target("overwrite", None, 1))),
    "renameat": Call(264, 38, _MOVE_AT),
    "renameat2": Call(316, 276, _MOVE_AT),
    "chmod": Call(90, None, _SET),
    "fchmod": Call(91, 52, _SET_OPEN),
    "fchmodat": Call(268, 53, _SET_AT),
    "fchmodat2": Call(452, 452, _SET_AT),
    "chown": Call(92, None, _SET),
    "lchown": Call(94, None, _SET),
    "fchown": Call(93, 55, _SET_OPEN),
    "fchownat": Call(260, 54, _SET_AT),
    "utime": Call(132, None, _SET),
    "utimes": Call(235, None, _SET),
    "utimensat": Call(280, 88, _SET_AT),
    "setxattr": Call(188, 5, _SET),
    "lsetxattr": Call(189, 6, _SET),
    "fsetxattr": Call(190, 7, _SET_OPEN),
    "removexattr": Call(197, 14, _SET),
    "lremovexattr": Call(198, 15, _SET),
    "fremovexattr": Call(199, 16, _SET_OPEN),
}
LOOKUPS = {
    "stat": Call(4, None, (Target("look for", None, 0),)),
    "lstat": Call(6, None, (Target("look for", None, 0),)),
    "newfstatat": Call(262, 79, (Target("look for", 0, 1),)),
    "statx": Call(332, 291, (Target("look for", 0, 1),)),
    "access": Call(21, None, (Target("look for", None, 0),)),
    "faccessat": Call(269, 48, (Target("look for", 0, 1),)),
    "faccessat2": Call(439, 439, (Target("look for", 0, 1),)),
    "chdir": Call(80, 49, (Target("look for", None, 0),)),
    "readlink": Call(89, None, (Target("look for", None, 0),)),
    "readlinkat": Call(267, 78, (Target("look for", 0, 1),)),
    "execve": Call(59, 221, (Target("look for", None, 0),)),
}

# From linux/audit.h, linux/filter.h and linux/seccomp.h.
ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
LOAD, JUMP_IF_EQUAL, JUMP_IF_ANY_BIT, RETURN = 0x20, 0x15, 0x45, 0x06
AT_NUMBER, AT_ARCHITECTURE, AT_ARGUMENTS = 0, 4, 16
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
SET_FILTER, NEW_LISTENER, WAIT_KILLABLE = 1, 1 << 3, 1 << 5
KEEP_SPECULATION = 1 << 2  # or some kernels would slow the process with a guard against Spectre
RECEIVE, SEND, CONTINUE = 0xC0502100, 0xC0182101, 1
SET_FLAGS, WAKE_ON_ONE_CORE = 0x40082104, 1
NOTICE, REPLY = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI")
WORKING_FOLDER, EMPTY_PATH, MAX_PATH = -100, 0x1000, 4096
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

MACHINE = platform.machine()


def _number(call: Call) -> int | None:
    return call.x86_64 if MACHINE == "x86_64" else call.aarch64


_CALLS = [OPEN, OPENAT, OPENAT2, BIND, CONNECT, SENDTO, SENDMSG, SENDMMSG]
_BY_NUMBER = {_number(call): call for call in (*_CALLS, *CHANGES.values(), *LOOKUPS.values())}


def listen_to_thread(hears_reads: bool) -> int:
    """A descriptor for `serve`, which hears this thread and all that it starts."""
    if MACHINE not in ARCHITECTURES:
        raise OSError(errno.ENOSYS, f"the system calls of {MACHINE} are not known")
    instructions = list(_filter(hears_reads))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *one) for one in instructions))
    program = struct.pack("HP", len(instructions), ctypes.addressof(code))
    flags = NEW_LISTENER | WAIT_KILLABLE | KEEP_SPECULATION
    return system_call(_number(SECCOMP) or 0, SET_FILTER, flags, program)


def _filter(hears_reads: bool) -> Iterator[tuple[int, int, int, int]]:
    """Each instruction is an operation, how many to skip if true and if false, and an operand."""
    # These count only if one argument has one of these bits: flags that write, or any address.
    conditions = {SENDTO: (4, 0xFFFFFFFF)}
    if not hears_reads:
        conditions |= {OPEN: (1, WRITING), OPENAT: (2, WRITING)}
    yield LOAD, 0, 0, AT_ARCHITECTURE
    yield JUMP_IF_EQUAL, 1, 0, ARCHITECTURES[MACHINE]
    yield RETURN, 0, 0, ALLOW
    yield LOAD, 0, 0, AT_NUMBER
    for number, call in _BY_NUMBER.items():
        if number is None or (call in LOOKUPS.values() and not hears_reads):
            continue
        if call == LOOKUPS["newfstatat"]:  # which is also how glibc asks about an open file
            yield JUMP_IF_EQUAL, 0, 4, number
            yield LOAD, 0, 0, AT_ARGUMENTS + 8 * 3
            yield JUMP_IF_ANY_BIT, 0, 1, EMPTY_PATH
            yield RETURN, 0, 0, ALLOW
        elif call in conditions:
            argument, bits = conditions[call]
            yield JUMP_IF_EQUAL, 0, 4, number
            yield LOAD, 0, 0, AT_ARGUMENTS + 8 * argument
            yield JUMP_IF_ANY_BIT, 1, 0, bits
            yield RETURN, 0, 0, ALLOW
        else:
            yield JUMP_IF_EQUAL, 0, 1, number
        yield RETURN, 0, 0, NOTIFY
    yield RETURN, 0, 0, ALLOW


def serve(listener: int, permits: Callable[[Access], bool], own_thread: int) -> None:
    """Answer until the last process has ended. A call that is not permitted fails."""
    with suppress(OSError):  # from Linux 6.6 on, the two can take turns without waiting for a core
        fcntl.ioctl(listener, SET_FLAGS, WAKE_ON_ONE_CORE)
    poller = select.poll()
    poller.register(listener, select.POLLIN)
    try:
        while not poller.poll()[0][1] & (select.POLLHUP | select.POLLNVAL):
            with suppress(OSError):  # the caller may be killed at any moment
                notice = fcntl.ioctl(listener, RECEIVE, bytes(NOTICE.size))
                id, thread, _, number, _, _, *arguments = NOTICE.unpack(notice)
                accesses = [] if thread == own_thread else _accesses(thread, number, arguments)
                if all(list(map(permits, accesses))):
                    fcntl.ioctl(listener, SEND, REPLY.pack(id, 0, 0, CONTINUE))
                else:
                    fcntl.ioctl(listener, SEND, REPLY.pack(id, 0, -errno.EACCES, 0))
    finally:
        os.close(listener)


def _accesses(thread: int, number: int, arguments: list[int]) -> list[Access]:
    try:
        with open(f"/proc/{thread}/mem", "rb", buffering=0) as memory:
            return _Caller(thread, memory.fileno(), arguments).accesses(_BY_NUMBER[number])
    except PermissionError:
        return [Access("hide", "")]
    except (OSError, OverflowError, struct.error):  # it has ended, or its arguments are wrong
        return []


class _Caller(NamedTuple):
    thread: int
    memory: int  # a descriptor
    arguments: list[int]

    def accesses(self, call: Call) -> list[Access]:
        if call == OPEN:
            return [_opening(self.path(None, 0), self.arguments[1])]
        if call == OPENAT:
            return [_opening(self.path(0, 1), self.arguments[2])]
        if call == OPENAT2:
            return [_opening(self.path(0, 1), self.word_at(self.arguments[2]))]
        if call == CONNECT:
            return self.connecting(self.arguments[1])
        if call == BIND:
            return self.binding(self.arguments[1])
        if call == SENDTO:
            return self.connecting(self.arguments[4])
        if call in (SENDMSG, SENDMMSG):
            return self.connecting(self.word_at(self.arguments[1]))
        return [Access(verb, self.path(folder, path)) for verb, folder, path in call.targets]

    def binding(self, address: int) -> list[Access]:
        """Only a port that it chose itself can be one that another program wants."""
        family, port = struct.unpack("HH", os.pread(self.memory, 4, address))
        is_chosen = family in (socket.AF_INET, socket.AF_INET6) and port
        return [Access("connect to", NETWORK)] if is_chosen else []

    def connecting(self, address: int) -> list[Access]:
        if not address:
            return []
        (family,) = struct.unpack("H", os.pread(self.memory, 2, address))
        if family in (socket.AF_INET, socket.AF_INET6):
            return [Access("connect to", NETWORK)]
        name = self.text_at(address + 2) if family == socket.AF_UNIX else ""
        return [Access("connect to", self.absolute(WORKING_FOLDER, name))] if name else []

    def path(self, folder: int | None, path: int | None) -> str:
        name = "" if path is None else self.text_at(self.arguments[path])
        if folder is None:
            return self.absolute(WORKING_FOLDER, name)
        descriptor, _ = struct.unpack("ii", struct.pack("Q", self.arguments[folder]))
        return self.absolute(descriptor, name)

    def absolute(self, descriptor: int, name: str) -> str:
        if name.startswith("/"):
            return name
        link = "cwd" if descriptor == WORKING_FOLDER else f"fd/{descriptor}"
        start = os.readlink(f"/proc/{self.thread}/{link}")
        if not start.startswith("/"):  # a pipe or a socket
            return os.devnull
        return os.path.join(start, name) if name else start

    def text_at(self, address: int) -> str:
        content = os.pread(self.memory, MAX_PATH, address) if address else b""
        return os.fsdecode(content.partition(b"\0")[0])

    def word_at(self, address: int) -> int:
        return int.from_bytes(os.pread(self.memory, 8, address), "little")


def _opening(path: str, flags: int) -> Access:
    if not flags & WRITING:
        return Access("read", path)
    if flags & os.O_TMPFILE == os.O_TMPFILE:
        return Access("create", os.path.join(path, "a nameless file"))
    if flags & os.O_EXCL:
        return Access("create", path)
    if flags & os.O_TRUNC:
        return Access("overwrite", path)
    return Access("append to" if flags & os.O_APPEND else "update", path)
