"""Starts ipykernel with its output bounded, and with a traceback on any fault.

This runs in `kernel:` subjects too, so it needs only ipykernel, on Python 3.6 and later.
"""

import faulthandler
import json
import os
import resource
import signal
import sys
from typing import Any

HEAD = TAIL = 50_000  # characters of a cell's prints
MAX_DISPLAY, MAX_CELL_DISPLAYS = 5_000_000, 10_000_000  # characters, with a charge for each one
DISPLAY_CHARGE = 10_000
MAX_TRACEBACK_LINES = 200
MAX_ECHO = 4000  # characters of each print that also go to the runner's pipe
DISPLAYS = ("display_data", "update_display_data", "execute_result")
WRITABLE = "WORKBOOK_WRITABLE"  # the paths that a `kernel:` subject is confined to
M_ARENA_MAX = -8  # from glibc's malloc.h


class Shown:
    """What the running cell has shown so far."""

    def __init__(self) -> None:
        self.printed = self.displayed = self.dropped = 0
        self.tail = ""

    def admit_print(self, text: str) -> str:
        room = max(0, HEAD - self.printed)
        self.printed += len(text)
        if len(text) > room:
            self.tail = (self.tail + text[max(room, len(text) - TAIL) :])[-TAIL:]
        return text[:room]

    def admit_display(self, content: "dict[str, Any]", update: bool) -> bool:
        size = sum(map(size_of, content["data"].values()))
        if not update:  # an update takes the place of an earlier display
            self.displayed += min(size, MAX_DISPLAY) + DISPLAY_CHARGE
        over = self.displayed > MAX_CELL_DISPLAYS
        if over and "workbook" not in (content.get("metadata") or {}):  # evidence is never dropped
            self.dropped += 1
            return False
        if size > MAX_DISPLAY:
            text = content["data"].get("text/plain", "")
            content["data"] = {"text/plain": clip(text) + "\n[… a display was too large to keep …]"}
        return True

    def closing_text(self) -> str:
        cut = self.printed - HEAD - len(self.tail)
        text = self.tail
        if cut > 0:
            text = f"\n[… {cut:,} characters cut …]\n" + text
        if self.dropped:
            text += f"\n[… {self.dropped:,} displays cut …]\n"
        return text


def size_of(value: object) -> int:
    if isinstance(value, (str, bytes)):
        return len(value)
    return len(json.dumps(value, default=str))


def clip(text: str) -> str:
    return text if len(text) <= HEAD + TAIL else text[:HEAD] + "\n[… cut …]\n" + text[-TAIL:]


def guard(app: Any, runner_pipe: int) -> None:
    shown = Shown()
    send = app.session.send
    write = type(sys.stdout).write

    def limited_write(stream: Any, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError("write() argument must be str, not " + type(text).__name__)
        # The runner keeps the end of this pipe, for when the kernel dies with prints unsent.
        os.write(runner_pipe, text[-MAX_ECHO:].encode(errors="replace"))
        admitted = shown.admit_print(text)
        if admitted:
            write(stream, admitted)
        return len(text)

    def limited_send(
        stream: Any, message: Any, content: Any = None, *rest: Any, **named: Any
    ) -> Any:
        if isinstance(message, dict):
            kind, body = message["msg_type"], message["content"]
        else:
            kind, body = message, content
        if kind in DISPLAYS and not shown.admit_display(body, kind.startswith("update")):
            return None
        if body and "evalue" in body:
            body["evalue"] = clip(body["evalue"])
            body["traceback"] = [clip(line) for line in body["traceback"][-MAX_TRACEBACK_LINES:]]
        return send(stream, message, content, *rest, **named)

    def end_cell(*_: Any) -> None:
        nonlocal shown
        closing = shown.closing_text()
        shown = Shown()
        if closing:
            write(sys.stdout, closing)

    type(sys.stdout).write = limited_write  # type: ignore[method-assign]
    app.session.send = limited_send
    app.shell.events.register("post_run_cell", end_cell)


def save_address_space() -> None:
    """glibc reserves 64 MB for each of a kernel's dozen threads, which `ulimit -v` counts."""
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        import ctypes

        libc = ctypes.CDLL(None)
        if hasattr(libc, "mallopt"):
            libc.mallopt(M_ARENA_MAX, 1)


def own_module(path: str) -> "dict[str, Any]":
    """workbook itself may not be installed here."""
    package = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    names: "dict[str, Any]" = {"__file__": os.path.join(package, path)}
    with open(names["__file__"]) as source:
        exec(source.read(), names)
    return names


if __name__ == "__main__":
    save_address_space()
    del sys.path[0]  # this folder's modules must shadow nothing
    runner_pipe = os.dup(2)

    reads = own_module("subjects/agent/reads.py")
    if WRITABLE in os.environ:  # before any thread starts, since each would stay free
        own_module("host/landlock.py")["restrict_thread"](json.loads(os.environ.pop(WRITABLE)))

    from ipykernel.kernelapp import IPKernelApp

    sys.modules["debugpy"] = None  # type: ignore[assignment]  # slow to load, and unused in a batch
    application = IPKernelApp.instance()
    application.initialize([*sys.argv[1:], "--HistoryManager.enabled=False"])
    del sys.modules["debugpy"]
    guard(application, runner_pipe)
    faulthandler.enable(runner_pipe, all_threads=False)
    faulthandler.register(signal.SIGUSR1, runner_pipe, all_threads=False)
    reads["watch"]()
    application.start()
