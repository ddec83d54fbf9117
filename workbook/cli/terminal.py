"""Progress and messages. Progress goes to standard error, which leaves standard output to JSON."""

import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from workbook import credentials, named_secrets, progress
from workbook.credentials import hidden_in_text, without

QUIET_SECONDS = 20  # without a terminal, the longest that work goes on in silence
WAIT_NOTICE_SECONDS = 2  # a new build or wait is told sooner, since it may be long
MAX_LINES = 20
CONTROL_CHARACTERS = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f]"
)  # a script's text must not move the cursor


def say(text: str, *, to_stderr: bool = False) -> None:
    printable = CONTROL_CHARACTERS.sub("?", text)
    print(printable, file=sys.stderr if to_stderr else sys.stdout, flush=True)


def news(text: str, to_stderr: bool) -> str:
    """What its reader has not yet seen. Standard output that goes elsewhere gets all of it."""
    has_one_reader = to_stderr or os.path.sameopenfile(1, 2)
    return progress.untold(text) if has_one_reader else text


class Activity:
    """What each running point is doing: live in a terminal, and now and then in a log."""

    def __init__(self, live: bool) -> None:
        self._doing: dict[str, str] = {}
        self._live, self._said_at = live, time.monotonic()
        self._guard = threading.Lock()

    def update(self, name: str, update: progress.Update) -> None:
        text, off_clock, lasting = update
        # A log of this is often public.
        text = hidden_in_text(without(text, credentials.known | named_secrets.in_environment()))
        if lasting:
            is_one_of_several = "=" in name  # a point of a matrix is named by its parameters
            say(f"→ {name}: {text}" if is_one_of_several else f"→ {text}", to_stderr=True)
            return
        with self._guard:
            if not text:
                self._doing.pop(name, None)
                return
            is_new_wait = off_clock and text != self._doing.get(name)
            self._doing[name] = text
            silence = WAIT_NOTICE_SECONDS if is_new_wait else QUIET_SECONDS
            if not self._live and time.monotonic() - self._said_at > silence:
                self._said_at = time.monotonic()
                say(_line(name, text), to_stderr=True)

    def __rich__(self) -> Group:
        with self._guard:
            lines = [_line(name, text) for name, text in self._doing.items()][:MAX_LINES]
        return Group(*(Text(line, "dim", no_wrap=True, overflow="ellipsis") for line in lines))


def _line(name: str, text: str) -> str:
    return f"  … {name}: {text}" if name else f"  … {text}"


@contextmanager
def activity() -> Iterator[Activity]:
    console = Console(stderr=True)
    shown = Activity(live=sys.stderr.isatty())
    main = threading.current_thread()

    def listener(update: progress.Update) -> None:
        if threading.current_thread() is main:
            shown.update("", update)

    progress.listen(listener)
    try:
        if sys.stderr.isatty():
            with Live(
                shown, console=console, transient=True, refresh_per_second=2, redirect_stdout=False
            ):
                yield shown
        else:
            yield shown
    finally:
        progress.listen(None)


def agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
