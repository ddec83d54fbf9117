"""One run of a script or a case, in a fresh process, from its start to its exit."""

import os
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import psutil

from workbook.errors import Failure, InputError
from workbook.host import reaper
from workbook.subjects import folder, journal, opened, usage, written
from workbook.subjects.agent import reads, wire
from workbook.subjects.folder import Copy
from workbook.subjects.journal import EXIT, Output, Place, Run
from workbook.subjects.limits import Meter
from workbook.subjects.process import AGENT, NATIVE_LIBRARY, device_facts, surround
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.workload import Case

POLL_SECONDS = 0.03
ENDLESS_SECONDS = 2  # how long a loop that is meant never to end gets
TAIL_BYTES = 3000


@dataclass(frozen=True)
class Orders:
    values: Path  # the folder that values are written to
    limit: Callable[[Place, str], float]  # the seconds after which a run at this step has hung
    variables: Sequence[str] = ()
    seed: int | None = None
    to_exit: bool = True  # whether to wait for the process to end by itself
    keep_values: bool = True
    profile: Place | None = None
    trace: Mapping[int, list[str]] = field(default_factory=dict)  # variables to read after a line


class Waited(NamedTuple):
    stop: Failure | None = None  # why we stopped it
    endless_mib: float = 0  # its memory, if we stopped it in a loop that is meant never to end


def run(case: Case, orders: Orders) -> Run:
    with reaper.scratch() as scratch, folder.take(case.view()) as copy:
        (scratch / "tmp").mkdir()
        environment, mark = surround(case.subject, scratch / "tmp", copy.working)
        environment.setdefault("MPLBACKEND", "Agg")
        case.workload.note_use()
        if usage.is_first(case.subject, case.workload.source + case.purpose):
            environment[reads.VARIABLE] = str(scratch / "reads")
        if orders.seed is not None:
            environment.setdefault("PYTHONHASHSEED", str(orders.seed))
        filename = case.workload.filename_in(copy)
        if case.form:
            filename = str(copy.working / case.workload.script_name)
            Path(filename).write_text(case.workload.source, encoding="utf-8")
        _write_request(case, orders, filename, copy, scratch)
        with (scratch / "out").open("ab") as out, (scratch / "errors").open("ab") as errors:
            began = time.monotonic()
            child = subprocess.Popen(
                [
                    case.subject.environment.python,
                    "-u",
                    AGENT / "start.py",
                    "observe",
                    scratch / "request",
                ],
                env=environment,
                cwd=copy.working,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                start_new_session=True,
            )
        try:
            endless = (
                ScriptSource(case.workload.source, case.workload.folder).endless
                if case.form
                else set()
            )
            meter = Meter(child.pid, scratch)
            stop, held = _wait(child, meter, scratch, orders, endless)
            seconds, status = time.monotonic() - began, child.poll()
        except KeyboardInterrupt as interrupt:
            _ask_where(child)
            interrupt.add_note(f"On {case.subject.label}:\n{_tail(scratch / 'errors')}")
            raise
        finally:
            reaper.kill(mark, child.pid)
            child.wait()
        found = journal.read(scratch / "journal", (scratch / "out").read_bytes())
        found.seconds, found.children_mib = seconds, max(found.children_mib, meter.children_mib)
        if held:
            step = found.steps[found.place]
            step.wall, step.after, step.peak = 0, held, held
            found.finished = found.stopped = True
            found.unread[Output("text", found.place)] = "an endless loop"
        _add_ending(found, case, scratch, stop, status)
        if orders.to_exit:
            _add_teardown(found, scratch)
        if case.form:
            if logged := _tail(scratch / "errors"):
                found.texts[Output("stderr", Place(0))] = logged
            if orders.keep_values:
                written.add_to(found, copy, script=Path(filename))
        _speak_of_originals(found, copy)
        read = opened.read_log(scratch / "reads", copy.as_original)
    name = Path(case.workload.filename).name
    usage.note_workload(case.subject, name, found.facts, found.files)
    usage.note_inputs(name, read)
    usage.note_libraries(case.subject, list(filter(NATIVE_LIBRARY.search, found.libraries)))
    return found


def _write_request(case: Case, orders: Orders, filename: str, copy: Copy, scratch: Path) -> None:
    (scratch / "journal").touch()
    request = {
        "form": case.form or "case",
        "source": case.workload.source,
        "filename": filename,
        "folder": str(copy.path(case.workload.folder.resolve())),
        "function": case.function,
        "arguments": case.arguments,
        "device": device_facts(case.subject),
        "journal": str(scratch / "journal"),
        "values": str(orders.values),
        "variables": set(orders.variables),
        "seed": orders.seed,
        "keep_values": orders.keep_values,
        "profile": orders.profile and list(orders.profile),
        "trace": dict(orders.trace),
        "entry": case.workload.entry,
    }
    try:
        (scratch / "request").write_bytes(wire.dumps(request))
    except TypeError as error:
        raise InputError(str(error)) from None


def _wait(
    child: "subprocess.Popen[bytes]", meter: Meter, scratch: Path, orders: Orders, endless: set[int]
) -> Waited:
    began, size = time.monotonic(), 0
    place, kind = journal.START, "import"
    # With a timeout, Popen.wait polls, and sees an exit up to 15 ms late.
    waiting = threading.Thread(target=child.wait, daemon=True)
    waiting.start()
    while True:
        waiting.join(POLL_SECONDS)
        if not waiting.is_alive():
            return Waited()
        stop = meter.excess(sum((scratch / name).stat().st_size for name in ("out", "errors")))
        if (grown := (scratch / "journal").stat().st_size) > size:
            size, so_far = grown, journal.read(scratch / "journal", b"")
            if so_far.place != place and (so_far.place == EXIT or so_far.place.line in endless):
                began = time.monotonic()
            place = so_far.place
            kind = so_far.steps[place].kind if place in so_far.steps else kind
        if place == EXIT and not orders.to_exit:
            return Waited()
        spent = time.monotonic() - began
        if place.line in endless and spent > ENDLESS_SECONDS:
            return Waited(endless_mib=psutil.Process(child.pid).memory_info().rss / 2**20)
        if not stop and spent > orders.limit(place, kind):
            stop = meter.out_of_time(spent)
        if stop:
            _ask_where(child)
            return Waited(stop)


def _ask_where(child: "subprocess.Popen[bytes]") -> None:
    child.send_signal(signal.SIGUSR1)
    time.sleep(0.1)


def _add_ending(
    found: Run, case: Case, scratch: Path, stop: Failure | None, status: int | None
) -> None:
    """The failures that the agent could not write down, and the last output of all."""
    whole = (scratch / "errors").read_bytes()
    errors, earlier = (part.decode(errors="replace") for part in (whole, whole[: found.teardown]))
    last = "\n".join(filter(None, [_tail(scratch / "out"), _tail(scratch / "errors")]))
    last = f"Its last output:\n{last}" if last else ""
    at_exit, frames = found.place == EXIT, journal.frames_in(errors)
    if stop and not (found.failures and at_exit and case.form != "session"):
        # If it had failed there already, it was stopped while we read its variables.
        found.failures.setdefault(found.place, replace(stop, at_exit=at_exit, frames=frames))
    elif not stop and (status or (status == 0 and not found.finished and not case.form)):
        found.failures[found.place] = Failure("ended", at_exit, frames=frames, status=status or 0)
    elif not found.failures and (elsewhere := journal.failure_elsewhere(earlier)):
        found.failures[Place(0, "a thread, task or child")] = elsewhere
        return
    for place, failure in found.failures.items():
        found.failures[place] = replace(failure, details=f"{failure.details}\n{last}".strip())


def _add_teardown(found: Run, scratch: Path) -> None:
    """An error in a finalizer once the work is done. It spoils no value and no time."""
    if found.teardown is None or found.failures:
        return
    errors = (scratch / "errors").read_bytes()[found.teardown :].decode(errors="replace")
    if failure := journal.failure_elsewhere(errors):
        found.failures[EXIT] = failure
        os.truncate(scratch / "errors", found.teardown)  # or it would count as output too


def _tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - TAIL_BYTES))
        lines = file.read().decode(errors="replace").splitlines()
    return "\n".join(line for line in lines if str(AGENT) not in line).strip()


def _speak_of_originals(found: Run, copy: Copy) -> None:
    found.files = list(map(copy.as_original, found.files))
    for place, failure in found.failures.items():
        found.failures[place] = copy.original_failure(failure)
