"""One line that says what long work is doing. The terminal, notebook or runner shows it."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Update(NamedTuple):
    text: str
    off_clock: bool = False  # whether this time should be left out of a point's timeout
    lasting: bool = False  # a finding, which stays on show


Listener = Callable[[Update], None]

_listener: Listener | None = None
_told: list[tuple[str, ...]] = []


class _Own(threading.local):
    def __init__(self) -> None:
        self.steps: list[tuple[str, bool]] = []
        self.details: list[Callable[[str], None]] = []
        self.kept: list[tuple[str, ...]] | None = None  # what a quiet thread would have told


_own = _Own()


def listen(listener: Listener | None) -> None:
    global _listener
    _listener = listener


def keep_quiet(told: list[tuple[str, ...]]) -> None:
    """This thread shows no steps from now on, and adds its findings to that list."""
    _own.kept = told


@contextmanager
def step(text: str, off_clock: bool = False) -> Iterator[Callable[[str], None]]:
    """Announce a step for as long as it runs. Yields a function that adds detail.

    `off_clock` marks a build, a download or a wait, which does not count towards a point's timeout.
    """
    depth = len(_own.steps)

    def detail(more: str) -> None:
        _own.steps[depth:] = [(f"{text}: {more}" if more else text, off_clock)]
        _refresh()

    detail("")
    _own.details.append(detail)
    try:
        yield detail
    finally:
        del _own.steps[depth:], _own.details[-1]
        _refresh()


def detail(more: str) -> None:
    """Say how far the innermost step has got."""
    if _own.details:
        _own.details[-1](more)


def tell_first(finding: str) -> None:
    """So that nobody waits for the end of a long notebook to hear its main verdict."""
    if not _told:
        tell(finding)


def tell(*sentences: str) -> None:
    """A finding. Give it in the words of the closing summary, which can then leave it out."""
    if _own.kept is not None:
        _own.kept.append(sentences)
        return
    if _listener and sentences and sentences not in _told:
        _listener(Update(" ".join(sentences), lasting=True))
    _told.append(sentences)


def untold(text: str) -> str:
    """Without the sentences that have been told."""
    for sentences in _told:
        for sentence in sentences:
            text = re.sub(rf"(^|(?<=[.:] )){re.escape(sentence)}( |$)", "", text)
    return text.strip()


def _refresh() -> None:
    if _listener and _own.kept is None:
        _listener(
            Update(" · ".join(text for text, _ in _own.steps), any(off for _, off in _own.steps))
        )
