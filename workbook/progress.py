"""One line that says what long work is doing. The terminal, notebook or runner shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with the text, and whether this time should be left out of a point's timeout.
Listener = Callable[[str, bool], None]

_listener: Listener | None = None
_steps: list[tuple[str, bool]] = []


def listen(listener: Listener | None) -> None:
    global _listener
    _listener = listener


@contextmanager
def step(text: str, off_clock: bool = False) -> Iterator[Callable[[str], None]]:
    """Announce a step for as long as it runs. Yields a function that adds detail."""
    depth = len(_steps)

    def detail(more: str) -> None:
        _steps[depth:] = [(f"{text}: {more}" if more else text, off_clock)]
        _tell()

    detail("")
    try:
        yield detail
    finally:
        del _steps[depth:]
        _tell()


def _tell() -> None:
    if _listener:
        _listener(" · ".join(text for text, _ in _steps), any(off for _, off in _steps))
