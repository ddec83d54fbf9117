"""Sees whether a library draws random numbers, or only the script itself. This slows the run."""

import os
import sys
from functools import lru_cache

from .seeding import ENTROPY, SEEDERS

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any

GENERATORS = ("Generator", "RandomState", "Random")
GO_BETWEENS = ("/random.py", "/secrets.py", "/numpy/random/", os.path.dirname(__file__))
STATES: "Any" = {
    "random": lambda module: module.getstate(),
    "numpy.random": lambda module: [module.get_state()[1].tobytes(), module.get_state()[2:]],
    "torch": lambda module: module.get_rng_state().tolist(),
}


class LibraryDraws:
    """It reads the generators wherever control passes between the script and other code."""

    def __init__(self, script: str) -> None:
        self._script = script
        self._is_in_library = False
        self._importing: "Any" = None  # the frame of an import, whose draws do not count
        self._states: "Any" = {}
        self._has_seen = False
        sys.setprofile(self._on_event)

    def has_ruled_out(self) -> bool:
        """Not if the script has set a profiler of its own, or a generator cannot be read."""
        has_watched = sys.getprofile() == self._on_event
        sys.setprofile(None)
        are_all_read = (SEEDERS.keys() - STATES.keys()).isdisjoint(sys.modules)
        return has_watched and are_all_read and not self._has_seen

    def _on_event(self, frame: "Any", event: str, _: "Any") -> None:
        if self._importing:
            if frame is self._importing and event == "return":
                self._importing, self._states = None, _states()
        elif event == "call" and "importlib._bootstrap" in frame.f_code.co_filename:
            self._pass_control(self._is_in_library)
            self._importing = frame
        elif event == "call":
            was_in_script = not self._is_in_library
            self._enter(frame)
            if was_in_script and self._is_in_library:  # it may get a generator
                kinds = {type(argument).__name__ for argument in frame.f_locals.values()}
                self._has_seen |= not kinds.isdisjoint(GENERATORS)
        elif event == "return":
            self._enter(frame.f_back)
        if self._has_seen:
            sys.setprofile(None)

    def _enter(self, frame: "Any") -> None:
        while frame and _is_a_go_between(frame.f_code.co_filename):
            frame = frame.f_back
        is_library = bool(frame) and frame.f_code.co_filename != self._script
        if is_library != self._is_in_library:
            self._pass_control(is_library)

    def _pass_control(self, to_library: bool) -> None:
        states = _states()
        if self._is_in_library and states != self._states:
            self._has_seen = True
        self._is_in_library, self._states = to_library, states


@lru_cache(maxsize=None)
def _is_a_go_between(file: str) -> bool:
    """Such code draws for whoever has called it."""
    return any(part in file for part in GO_BETWEENS)


def _states() -> "Any":
    states = {"entropy": ENTROPY.requests}
    for name in STATES.keys() & sys.modules.keys():
        try:
            states[name] = STATES[name](sys.modules[name])
        except AttributeError:  # it is still loading, or a file beside the script has that name
            continue
    return states
