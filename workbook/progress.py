"""One line that says what long work is doing. The terminal, notebook or runner shows it."""

import re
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
_steps: list[tuple[str, bool]] = []
_details: list[Callable[[str], None]] = []


def listen(listener: Listener | None) -> None:
    global _listener
    _listener = listener


@contextmanager
def step(text: str, off_clock: bool = False) -> Iterator[Callable[[str], None]]:
    """Announce a step for as long as it runs. Yields a function that adds detail.

    `off_clock` marks a build, a download or a wait, which does not count towards a point's timeout.
    """
    depth = len(_steps)

    def detail(more: str) -> None:
        _steps[depth:] = [(f"{text}: {more}" if more else text, off_clock)]
        _refresh()

    detail("")
    _details.append(detail)
    try:
        yield detail
    finally:
        del _steps[depth:], _details[-1]
        _refresh()


def detail(more: str) -> None:
    """Say how far the innermost step has got."""
    if _details:
        _details[-1](more)


def tell_first(finding: str) -> None:
    """So that nobody waits for the end of a long notebook to hear its main verdict."""
    if not _told:
        tell(finding)


def tell(*sentences: str) -> None:
    """A finding. Give it in the words of the closing summary, which can then leave it out."""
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
    if _listener:
        _listener(Update(" · ".join(text for text, _ in _steps), any(off for _, off in _steps)))
