"""How long a subject's process may take before it counts as hung."""

from collections.abc import Hashable

from workbook.subjects.run import EXIT

HOUR = 3600
SET_UP_SECONDS = 60  # a first import compiles its bytecode, which is no hang
EXIT_SECONDS = 10
HANG_AGAIN_SECONDS = 2  # at a place that has hung before, and that another run got through
# So many times the longest that the same work has taken. Whole runs all do the same work, whereas
# a live process is asked for ever larger blocks of calls.
RUN_FACTOR, ANSWER_FACTOR = 5, 200


class HangLimit:
    """The processes of one measurement share it, so the good side's time says what a hang is."""

    def __init__(self, least: float, first: float, factor: float) -> None:
        self._least, self._first, self._factor = least, first, factor
        self._longest: dict[Hashable, float] = {}
        self._hung_at: set[Hashable] = set()

    @classmethod
    def for_runs(cls, timeout: float) -> "HangLimit":
        return cls(timeout, first=max(4 * timeout, SET_UP_SECONDS / 2), factor=RUN_FACTOR)

    @classmethod
    def for_answers(cls, timeout: float) -> "HangLimit":
        return cls(timeout, first=max(timeout, HOUR), factor=ANSWER_FACTOR)

    def seconds(self, work: Hashable, place: Hashable = None, is_set_up: bool = False) -> float:
        """The limit for one kind of work, now that it has got to a place."""
        if work not in self._longest:
            return self._first
        least, longest = self._least, self._longest[work]
        if place in self._hung_at and any(self._longest.values()):
            least = min(least, HANG_AGAIN_SECONDS)
        if work == EXIT:
            least = max(min(least, EXIT_SECONDS), 1)
        if is_set_up:
            least = max(least, SET_UP_SECONDS)
        return max(least, RUN_FACTOR * longest, min(self._factor * longest, HOUR))

    def note(self, work: Hashable, seconds: float) -> None:
        """Work that was stopped is noted with 0: it says nothing of how long the work needs."""
        self._longest[work] = max(seconds, self._longest.get(work, 0))

    def note_hang(self, place: Hashable) -> None:
        self._hung_at.add(place)
