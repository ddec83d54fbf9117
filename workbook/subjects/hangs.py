"""How long a subject's process may take before it counts as hung."""

from workbook.subjects.run import Place

HOUR = 3600
SET_UP_SECONDS = 60  # a first import compiles its bytecode, which is no hang
LONGEST_EXIT, SHORTEST_EXIT = 10, 1  # seconds that a process gets to end, once its work is done
HANG_AGAIN_SECONDS = 2  # at a place that has hung before, if other runs do end
# The very first run has no other to go by, so it gets several timeouts, and at least so long.
FIRST_RUN_TIMEOUTS, FIRST_RUN_SECONDS = 4, 30
# So many times the longest that the same task has taken. Whole runs all do the same work, whereas
# a live process is asked for ever larger blocks of calls.
RUN_FACTOR, REQUEST_FACTOR = 5, 200
EXITING = "exit"  # a task, as are a whole run and each kind of request to a live process


class HangLimit:
    """The processes of one measurement share it, so the good side's time says what a hang is."""

    def __init__(self, timeout: float, first_timeout: float, factor: float) -> None:
        self._timeout, self._first_timeout, self._factor = timeout, first_timeout, factor
        self._longest: dict[str, float] = {}  # by task
        self._hung_at: set[Place] = set()

    @classmethod
    def for_runs(cls, timeout: float, is_patient: bool = False) -> "HangLimit":
        """If it `is_patient`, the first run may be a job that takes an hour."""
        least = HOUR if is_patient else FIRST_RUN_SECONDS
        return cls(timeout, max(FIRST_RUN_TIMEOUTS * timeout, least), RUN_FACTOR)

    @classmethod
    def for_requests(cls, timeout: float) -> "HangLimit":
        return cls(timeout, max(timeout, HOUR), REQUEST_FACTOR)

    def seconds(self, task: str, place: Place | None = None, is_set_up: bool = False) -> float:
        """The limit for a task, now that it has got to a place in the script."""
        if task not in self._longest:
            return self._first_timeout
        timeout, longest = self._timeout, self._longest[task]
        if place in self._hung_at and any(self._longest.values()):
            timeout = min(timeout, HANG_AGAIN_SECONDS)
        if task == EXITING:
            timeout = max(min(timeout, LONGEST_EXIT), SHORTEST_EXIT)
        if is_set_up:
            timeout = max(timeout, SET_UP_SECONDS)
        # A large factor stops at an hour, unless the task is known to need about that long.
        ceiling = max(HOUR, RUN_FACTOR * longest)
        return max(timeout, min(self._factor * longest, ceiling))

    def note(self, task: str, seconds: float) -> None:
        """A task that was stopped is noted with 0: that says nothing of how long it needs."""
        self._longest[task] = max(seconds, self._longest.get(task, 0))

    def note_hang(self, place: Place) -> None:
        self._hung_at.add(place)
