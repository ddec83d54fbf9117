"""One run of a script or a case, in a fresh process, from its start to its exit."""

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil

from workbook import progress
from workbook.errors import Failure
from workbook.host import reaper
from workbook.subjects import journal, stored, usage, written
from workbook.subjects.child import (
    NATIVE_LIBRARY,
    Child,
    as_last_output,
    device_facts,
    encoded,
    on_failure,
    without_agent_lines,
)
from workbook.subjects.hangs import EXITING, HangLimit
from workbook.subjects.journal import Journal
from workbook.subjects.opened import Opened
from workbook.subjects.run import ELSEWHERE, EXIT, NOWHERE, START, Output, Place, Run
from workbook.subjects.stored import Learned, Made
from workbook.subjects.traces import Traces
from workbook.subjects.workload import Case

POLL_SECONDS = 0.03
ENDLESS_SECONDS = 2  # how long a loop that is meant never to end gets
TAIL_BYTES = 3000
TELLING_SECONDS = 2  # between words of a long run's progress
WHOLE_RUN = "run"  # as a task with a hang limit


@dataclass(frozen=True)
class RunOptions:
    hang_limit: HangLimit
    values_folder: Path | None = None  # with none, no value and no file is read
    variables: Sequence[str] = ()  # to read at the end
    traced: Mapping[int, list[str]] = field(default_factory=dict)  # to read after each line
    seed: int | None = None
    to_exit: bool = False  # whether to wait for the process to end by itself
    compiles_bytecode: bool = False  # which makes imports slow, and is no hang
    profiled: Place | None = None
    profiles_operators: bool = False  # with torch's profiler, in place of Python's
    skews_meters: bool = False  # whether its clocks and memory gauges are made to read wrong
    watches_draws: bool = False  # to see whether any library draws random numbers
    is_bare: bool = False  # whether it runs as by hand, with none of its statements watched
    shows_cells: bool = False  # whether a notebook gives each cell's outputs, as Jupyter has them
    may_be_stored: bool = True  # which a run that is timed may not
    call: str = ""  # the name of the step that calls a function, if that is not its own


class Ending(NamedTuple):
    seconds: float
    status: int | None = None  # if it ended by itself
    stop: Failure | None = None  # why we stopped it, if that is a failure
    endless_mib: float = 0  # its memory, if we stopped it in a loop that is meant never to end


def run(case: Case, options: RunOptions) -> Run:
    """In a command that searches, this may be a run that the same command has stored."""
    case, store = replace(case, traces=case.traces or Traces()), stored.current()
    # These can change how it ends. The others change only its data, and what is read of it.
    hooks = (options.traced, options.profiled, options.skews_meters, options.is_bare, options.call)
    if store and options.may_be_stored and stored.can_vouch_for(case):
        reading = (
            bool(options.values_folder),
            sorted(options.variables),
            options.profiles_operators,
            options.watches_draws,
        )
        watching = (hooks, reading, options.seed, options.to_exit)
        make = partial(_make, case, options, store.reports)
        made = store.run(case, watching, options.values_folder, make)
        if listener := on_failure.get(case.workload.filename):  # which a stored run has not told
            for failure in made.run.failures.values():
                listener(case.subject, failure)
    else:
        made = _make(case, options)
    result = made.run
    if store:
        store.note_ending(case, hooks, result)
    _note_usage(case, made.learned)
    note_times(options.hang_limit, result)
    if case.traces and not result.was_stopped:
        case.traces.longest_run = max(case.traces.longest_run, result.seconds)
    return result


def _make(case: Case, options: RunOptions, reports: Sequence[str] | None = None) -> Made:
    child = case.child(case.kind)
    try:
        events = Journal()
        ending = _run_to_the_end(child, case, options, events, reports)
        events.read_on(child.scratch / "journal")
        modules = list(map(child.copy.as_original, events.local_modules))
        usage.note_inputs(case.workload.filename, Opened(modules=set(map(Path, modules))))
        result = _read(child, case, options, events, ending)
    finally:
        child.close()
    libraries = list(filter(NATIVE_LIBRARY.search, events.libraries))
    learned = Learned(events.facts, modules, libraries, child.read)
    return Made(result, learned, child.confinement.reached)


def _run_to_the_end(
    child: Child, case: Case, options: RunOptions, events: Journal, reports: Sequence[str] | None
) -> Ending:
    try:
        _start(child, case, options, reports)
        return _wait(child, case, options, events)
    except KeyboardInterrupt as interrupt:
        child.ask_where()
        interrupt.add_note(f"On {case.subject.label}:\n{_tail(child.scratch / 'errors')}")
        raise
    finally:
        child.stop()


def _start(child: Child, case: Case, options: RunOptions, reports: Sequence[str] | None) -> None:
    scratch = child.scratch
    with (scratch / "out").open("ab") as out, (scratch / "errors").open("ab") as errors:
        (scratch / "journal").touch()
        (scratch / "request").write_bytes(encoded(_request(child, case, options)))
        if case.kind.runs_its_source:
            _script_path(child, case).parent.mkdir(parents=True, exist_ok=True)
            _script_path(child, case).write_text(case.workload.source, encoding="utf-8")
        defaults = {"MPLBACKEND": "Agg"}
        if options.seed is not None and not options.is_bare:
            defaults["PYTHONHASHSEED"] = str(options.seed)
        arguments, streams = ("observe", scratch / "request"), (out.fileno(), errors.fileno())
        child.start(
            arguments, *streams, defaults, values_folder=options.values_folder, reports=reports
        )


def _script_path(child: Child, case: Case) -> Path:
    if case.kind.is_script:
        return child.copy.path(case.workload.folder.resolve()) / case.workload.script_name
    return Path(case.workload.filename_in(child.copy))


def _request(child: Child, case: Case, options: RunOptions) -> dict[str, object]:
    return {
        **case.kind.with_seed(options.seed or 0).request(),
        "ipython": case.kind.lent_ipython(case.subject),
        "source": case.workload.source,
        "filename": str(_script_path(child, case)),
        "folder": str(child.copy.path(case.workload.folder.resolve())),
        "function": case.function,
        "call": options.call or f"{case.function}()",
        "arguments": case.arguments,
        "import_path": [str(child.copy.path(path)) for path in case.import_path()],
        "tests": [list(case.tests.names), case.tests.with_others],
        "device": device_facts(case.subject),
        "journal": str(child.scratch / "journal"),
        "keep_values": options.values_folder is not None,
        "values": str(options.values_folder or child.scratch),
        "variables": set(options.variables),
        "trace": dict(options.traced),
        "seed": None if options.is_bare else options.seed,
        "is_bare": options.is_bare,
        "watches_draws": options.watches_draws,
        "shows_cells": options.shows_cells,
        "skews_meters": options.skews_meters,
        "profile": list(options.profiled) if options.profiled else None,
        "profiles_operators": options.profiles_operators,
    }


def _wait(child: Child, case: Case, options: RunOptions, events: Journal) -> Ending:
    began = limit_began = told = time.monotonic()
    endless_lines = case.workload.script.endless if case.kind.is_script else set()
    place = START
    while not child.wait(POLL_SECONDS):
        reaper.raise_if_stopped()
        printed = sum((child.scratch / name).stat().st_size for name in ("out", "errors"))
        stop = child.meter.excess(printed)
        events.read_on(child.scratch / "journal")
        now = time.monotonic()
        has_own_limit = events.place == EXIT or events.place.line in endless_lines
        if events.place != place and has_own_limit:
            limit_began = now
        place = events.place
        is_import = place == START or events.steps[place].kind == "import"
        if now - told > TELLING_SECONDS:
            told = now
            progress.detail(_how_far(events, now - began))
        if place == EXIT and not options.to_exit:
            return Ending(now - began)
        spent = now - limit_began
        if place.line in endless_lines and spent > ENDLESS_SECONDS:
            held = psutil.Process(child.pid).memory_info().rss
            return Ending(now - began, endless_mib=held / 2**20)
        task = EXITING if place == EXIT else WHOLE_RUN
        is_set_up = is_import and options.compiles_bytecode
        limit = min(options.hang_limit.seconds(task, place, is_set_up), case.workload.time_limit)
        if not stop and spent > limit:
            stop = child.meter.out_of_time(spent)
        if stop:
            child.ask_where()
            return Ending(now - began, stop=stop)
    return Ending(time.monotonic() - began, child.status)


def _how_far(events: Journal, seconds: float) -> str:
    if not (events.tests and events.tests_begun):
        return f"{seconds:.0f} s so far"
    return f"test {events.tests_begun:,} of {events.tests:,}"


def _read(child: Child, case: Case, options: RunOptions, events: Journal, ending: Ending) -> Run:
    if ending.endless_mib:
        _end_in_the_loop(events, ending.endless_mib)
    failures = _failures(events, case, child.scratch, ending)
    if options.to_exit and not failures:
        failures = _failures_in_teardown(events, child.scratch)
    result = events.as_run((child.scratch / "out").read_bytes())
    texts = dict(result.texts)
    if logged := _tail(child.scratch / "errors"):
        texts[Output("stderr", NOWHERE)] = logged
    printed = logged or _tail(child.scratch / "out")
    messages = [one.message for one in result.warnings] + [one.summary for one in failures.values()]
    child.confinement.note_output("\n".join([*texts.values(), *messages]))
    result = replace(
        result,
        texts=texts,
        warnings=[*result.warnings, *journal.warnings_elsewhere(logged)],
        left_early=not (failures or options.is_bare) and _left_early(events, case),
        last_words=child.copy.as_original(printed.rpartition("\n")[2]),
        pid=child.pid,
        has_drawn=result.has_drawn or case.kind.takes_a_seed,
        failures={at: child.as_told(failure) for at, failure in failures.items()},
        seconds=ending.seconds,
        children_mib=max(result.children_mib, child.meter.children_mib),
        was_endless=bool(ending.endless_mib),
    )
    if options.values_folder:
        script = _script_path(child, case)
        return written.added_to(result, child.copy, script, options.values_folder)
    return result


def _left_early(events: Journal, case: Case) -> bool:
    if not case.kind.marks_statements or events.place != EXIT:
        return False
    return case.workload.script.has_work_after(events.last_line)


def _note_usage(case: Case, learned: Learned) -> None:
    """All that a record needs, and every secret to keep out of it, whenever the run was made."""
    case.note_use()
    usage.note_workload(case.subject, case.workload.filename, learned.facts, learned.modules)
    usage.note_libraries(case.subject, learned.libraries)
    usage.note_inputs(case.workload.filename, learned.read)


def _end_in_the_loop(events: Journal, held_mib: float) -> None:
    """The loop has a size but no time, and how much it printed depends on when we stopped it."""
    loop = events.steps[events.place]
    events.steps[events.place] = loop._replace(wall=0, mib_after=held_mib, mib_peak=held_mib)
    events.unread[Output("text", events.place)] = "an endless loop"
    events.finished = True


def _failures(events: Journal, case: Case, scratch: Path, ending: Ending) -> dict[Place, Failure]:
    """Those in the journal, and those that the agent could not write down."""
    errors = (scratch / "errors").read_bytes()
    failures = case.kind.explained(events.failures, errors.decode(errors="replace"))
    at_exit = events.place == EXIT
    frames = journal.frames_in(errors.decode(errors="replace"))
    # A script may leave through os._exit(0), but a function has to return.
    left_early = ending.status == 0 and not events.finished and not case.kind.is_script
    # A program that has failed may leave threads waiting. A session goes on after a failure.
    hangs_from_failure = bool(failures) and at_exit and not case.kind.goes_on_after_failure
    if ending.stop and not hangs_from_failure:
        # If it had failed there already, it was stopped while we read its variables.
        failures.setdefault(events.place, replace(ending.stop, at_exit=at_exit, frames=frames))
    elif ending.status or left_early:
        failures[events.place] = Failure("ended", at_exit, frames=frames, status=ending.status or 0)
    elif not failures:
        elsewhere = journal.failure_elsewhere(errors[: events.teardown].decode(errors="replace"))
        return {ELSEWHERE: elsewhere} if elsewhere else {}
    last = as_last_output(f"{_tail(scratch / 'out')}\n{_tail(scratch / 'errors')}".strip())
    return {
        place: replace(failure, details=f"{failure.details}\n{last}".strip())
        for place, failure in failures.items()
    }


def _failures_in_teardown(events: Journal, scratch: Path) -> dict[Place, Failure]:
    """An error in a finalizer, once the work is done."""
    if events.teardown is None:
        return {}
    errors = (scratch / "errors").read_bytes()[events.teardown :].decode(errors="replace")
    failure = journal.failure_elsewhere(errors)
    if not failure:
        return {}
    os.truncate(scratch / "errors", events.teardown)  # or it would count as output too
    return {EXIT: failure}


def note_times(limit: HangLimit, result: Run) -> None:
    ended = not result.was_stopped
    limit.note(WHOLE_RUN, result.seconds if ended else 0)
    limit.note(EXITING, result.steps[EXIT].wall if ended and EXIT in result.steps else 0)
    for place, failure in result.failures.items():
        if failure.kind == "hung":
            limit.note_hang(place)


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        return without_agent_lines(file.read().decode(errors="replace"))
