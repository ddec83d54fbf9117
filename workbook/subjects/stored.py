"""The runs that a search stores, so that the same command goes on from them.

A run is known by all that went into it, and by how many such runs the command has asked for before.
So a repeat within a command is a real second run, and the next command finds both.
"""

import os
import re
import shutil
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import NamedTuple

from workbook.environments import store
from workbook.files import cache_folder, digest, own_source, write_whole
from workbook.host import machine, reaper, sandbox
from workbook.subjects import devices, lending, pickles, writable
from workbook.subjects.opened import Opened
from workbook.subjects.reached import Reach, Reached, State, state_of
from workbook.subjects.run import Run
from workbook.subjects.traces import Traces
from workbook.subjects.workload import Case

FORMAT = 1
MAX_CALLS = 50_000  # to hear more of a run would take seconds
MAX_VALUE_BYTES = 10**9  # of one command
# They name a terminal or a login, are set anew for each run, or are our own business.
PASSING_VARIABLE = re.compile(
    r"_|(OLD)?PWD|SHLVL|STY|TMUX(_PANE)?|WINDOWID|GPG_TTY|(I?TERM|XDG)_SESSION_ID"
    r"|SSH_(CLIENT|CONNECTION|TTY|AUTH_SOCK)|WORKBOOK_(FORCE|JOBS|LOCK|MARKS|SCRATCH)"
)
OF_A_BUSY_MACHINE = ("MemoryError", "OSError", "BlockingIOError", "TimeoutError", "TimeoutExpired")
PROCESS_FILES = ("/proc/self/limits", "/proc/self/status")
FROM_OUTSIDE = (-2, -9, -15)  # as the status of a run that someone has ended


class Learned(NamedTuple):
    """What a run adds to the record of what was used."""

    facts: dict[str, str]
    modules: list[str]
    libraries: list[str]
    read: Opened


class Made(NamedTuple):
    run: Run
    learned: Learned
    reached: Reached | None = None


@dataclass(frozen=True)
class Stored:
    run: Run
    learned: Learned
    traces: Traces
    states: dict[Reach, State]
    period: tuple[float, float]  # in which it ran, as timestamps
    scratch: str  # its command's temporary folder, which it may have printed


class Store:
    """One command's runs of one day, since a result can rest on the date."""

    def __init__(self, command: object, reports: Sequence[Path], force: bool) -> None:
        self._folder = cache_folder() / "runs" / f"{date.today()}-{digest(command)}"
        self.reports = list(map(os.path.realpath, reports))
        self.is_open, self.has_grown = True, False
        self.used: list[Stored] = []
        self._asked: Counter[str] = Counter()
        self._endings: dict[str, object] = {}
        self._states: dict[Reach, State] = {}  # as they have been since the last real run
        self._value_bytes = 0
        self._lock = threading.Lock()
        self._setting = digest([own_source(), machine.describe(), _limits()])
        for folder in store.stored_runs():
            if not folder.name.startswith(str(date.today())) or (force and folder == self._folder):
                shutil.rmtree(folder, ignore_errors=True)
        files = self._folder.glob("*.run")
        loaded = {file.stem: pickles.load(file, Stored, FORMAT) for file in files}
        self._earlier = {name: one for name, one in loaded.items() if one}
        self.scratches = {one.scratch for one in self._earlier.values()}

    def run(
        self, case: Case, watching: object, values: Path | None, make: Callable[[], Made]
    ) -> Made:
        """`watching` is how it is to be run and watched, and `values` is where those belong."""
        assert case.traces
        name = self._next_name(case, watching)
        earlier = self._earlier.get(name)
        if earlier and self._still_holds(earlier) and self._restore_values(earlier.run, values):
            self.used.append(earlier)
            case.traces.add(earlier.traces)
            return Made(earlier.run, earlier.learned)
        began = datetime.now().timestamp()
        made = make()
        self._states = {}
        assert made.reached
        if made.reached.calls > MAX_CALLS:
            self.forget()
        elif made.reached.is_whole and _is_its_own_doing(made.run) and can_vouch_for(case):
            period, scratch = (began, datetime.now().timestamp()), str(reaper.scratch_root())
            stored = Stored(
                made.run, made.learned, case.traces, made.reached.states, period, scratch
            )
            with suppress(OSError):  # it is then made again, and the answer is no worse
                self._save(name, stored, values)
        return made

    def note_ending(self, case: Case, watching: object, run: Run) -> None:
        """Whatever its seed, the same work must always end in the same way."""
        ending = {at: run.failures[at].exception for at in run.failed_places}
        if self._endings.setdefault(_work(case, watching), ending) != ending:
            self.forget()

    def ends_at(self, point: object, is_late: bool) -> bool:
        mark = self._folder / f"{digest(point)}.end"
        if is_late:
            with suppress(OSError):  # there is no folder if no run was stored
                mark.touch()
        return is_late or mark.exists()

    def forget(self) -> None:
        with self._lock:
            self.is_open = False
            shutil.rmtree(self._folder, ignore_errors=True)

    def _next_name(self, case: Case, watching: object) -> str:
        assert case.traces
        variables = case.subject.variables()
        view = case.view()
        files = replace(view, commit=None).listing()  # the work holds the commit
        content = digest(
            [
                self._setting,
                [str(date.today()), str(datetime.now(UTC).date())],
                _work(case, watching),
                {
                    name: variables[name]
                    for name in variables
                    if not PASSING_VARIABLE.fullmatch(name)
                },
                str(view.working),
                {path: files[path] for path in files if not self._is_a_report(path)},
                case.traces.as_text(),
            ]
        )
        with self._lock:
            self._asked[content] += 1
            return f"{content}-{self._asked[content]}"

    def _is_a_report(self, path: str) -> bool:
        return path.startswith(tuple(self.reports)) and writable.is_under(path, self.reports)

    def _still_holds(self, earlier: Stored) -> bool:
        now = self._states
        for reach, state in earlier.states.items():
            if reach not in now:
                now[reach] = state_of(reach)
            if now[reach] != state:
                return False
        return True

    def _restore_values(self, run: Run, values: Path | None) -> bool:
        try:
            for name in _values_of(run):
                if values and not (values / name).exists():
                    write_whole(values / name, (self._folder / name).read_bytes())
        except OSError:  # the cache has been pruned
            return False
        return True

    def _save(self, name: str, stored: Stored, values: Path | None) -> None:
        with self._lock:
            files = [values / one for one in _values_of(stored.run)] if values else []
            new = [file for file in files if not (self._folder / file.name).exists()]
            size = self._value_bytes + sum(file.stat().st_size for file in new)
            if self.is_open and size <= MAX_VALUE_BYTES:
                self._value_bytes, self.has_grown = size, True
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                for file in new:
                    write_whole(self._folder / file.name, file.read_bytes())
                pickles.save(self._folder / f"{name}.run", stored, FORMAT)


_store: Store | None = None


@contextmanager
def for_command(command: object, reports: Sequence[Path], force: bool) -> Iterator[Store]:
    """`reports` are our own files among the user's, which each command writes anew."""
    global _store
    _store = Store(command, reports, force)
    try:
        if writable.allowed() or sandbox.why_unwatched():
            _store.forget()
        yield _store
    finally:
        has_grown, _store = _store.has_grown, None
        if has_grown:
            store.keep_within_limit()


def current() -> Store | None:
    return _store if _store and _store.is_open else None


def forget() -> None:
    """Runs vary, so each is a sample. None of this search's may stand for one of the next."""
    if _store:
        _store.forget()


def is_out_of_time(point: object, is_late: bool) -> bool:
    """Stored runs take no time, so a budget also ends at the point where it ended before."""
    return _store.ends_at(point, is_late) if _store else is_late


def earlier_scratches() -> set[str]:
    return _store.scratches if _store else set()


def earlier_periods() -> list[tuple[float, float]]:
    return [one.period for one in _store.used] if _store else []


def can_vouch_for(case: Case) -> bool:
    """Whether its runs have kept to their copies, with no network, shared file or GPU."""
    assert case.traces
    refused = {refusal.path for refusal in case.traces.refusals}
    kept_in = all(one.is_private or one.path in refused for one in case.traces.effects)
    has_gpu = devices.named(case.subject.device).kind.needs_gpu
    return kept_in and not (has_gpu or case.traces.borrowed)


def _is_its_own_doing(run: Run) -> bool:
    for failure in run.failures.values():
        if failure.exception in OF_A_BUSY_MACHINE or failure.status in FROM_OUTSIDE:
            return False
    return not (run.was_stopped or run.was_endless or run.cuda_start)


def _work(case: Case, watching: object) -> str:
    subject, workload = case.subject, case.workload
    effects = workload.original_effects
    parts = [
        (subject.environment, subject.settings),
        (workload.source, workload.filename, workload.folder, workload.script_name),
        (case.kind, case.function, case.arguments, case.tests),
        None if effects is None else sorted(effects),
        watching,
    ]
    return digest(lending.as_in_its_lender(repr(parts)))


def _values_of(run: Run) -> set[str]:
    return {Path(name).name for names in run.values.values() for name in names}


def _limits() -> list[str]:
    """Those that a run inherits, such as of `ulimit`, `umask` and `taskset`."""
    texts = [file.read_text() for file in map(Path, PROCESS_FILES) if file.exists()]
    return re.findall(r"(?m)^(?:Max |Umask|Uid|Groups|Cpus_allowed).*", "".join(texts))
