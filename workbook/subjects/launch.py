"""One run of a script or a case, in a fresh process, from its start to its exit."""

import os
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import psutil

from workbook.errors import Failure, InputError
from workbook.host import reaper
from workbook.subjects import journal, ledger, opened
from workbook.subjects.agent import reads, wire
from workbook.subjects.journal import EXIT, Output, Place, Run
from workbook.subjects.outline import Outline
from workbook.subjects.process import AGENT, NATIVE_LIBRARY, device_facts, surround
from workbook.subjects.workload import Case

POLL_SECONDS = 0.03
ENDLESS_SECONDS = 2  # how long a loop that is meant never to end gets
MAX_PRINTED = 200_000_000  # bytes; a run that prints more is taken to be looping
MAX_BESIDE, MAX_COPIED = 2000, 20_000_000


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


def run(case: Case, orders: Orders) -> Run:
    with reaper.scratch() as scratch:
        (scratch / "tmp").mkdir()
        environment, mark = surround(case.subject, scratch / "tmp")
        environment.setdefault("MPLBACKEND", "Agg")
        case.workload.note_use()
        if ledger.is_first(case.subject, case.workload.source + case.purpose):
            environment[reads.VARIABLE] = str(scratch / "reads")
        if orders.seed is not None:
            environment.setdefault("PYTHONHASHSEED", str(orders.seed))
        filename = _mirror(case, scratch / "home") if case.form else case.workload.filename
        _write_request(case, orders, filename, scratch)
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
                cwd=Path(filename).parent if case.form else None,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=errors,
                start_new_session=True,
            )
        try:
            endless = (
                Outline(case.workload.source, case.workload.folder).endless if case.form else set()
            )
            hung, children, held = _wait(child, scratch, orders, endless)
            seconds, status = time.monotonic() - began, child.poll()
        except KeyboardInterrupt as interrupt:
            _ask_where(child)
            interrupt.add_note(f"On {case.subject.label}:\n{_tail(scratch / 'errors')}")
            raise
        finally:
            reaper.kill(mark, child.pid)
            child.wait()
        found = journal.read(scratch / "journal", (scratch / "out").read_bytes())
        found.seconds, found.children_mib = seconds, max(found.children_mib, children)
        if held:
            step = found.steps[found.place]
            step.wall, step.after, step.peak = 0, held, held
            found.finished = found.stopped = True
            found.unread[Output("text", found.place)] = "an endless loop"
        _add_ending(found, case, scratch, hung, status)
        if orders.to_exit:
            _add_teardown(found, scratch)
        if case.form:
            _add_writings(found, Path(filename), scratch)
        found.files += map(str, opened.inputs(scratch / "reads"))
        _restore_paths(found, case, str(Path(filename).parent))
    ledger.note_workload(case.subject, Path(case.workload.filename).name, found.facts, found.files)
    ledger.note_libraries(case.subject, list(filter(NATIVE_LIBRARY.search, found.libraries)))
    return found


def _write_request(case: Case, orders: Orders, filename: str, scratch: Path) -> None:
    (scratch / "journal").touch()
    request = {
        "form": case.form or "case",
        "source": case.workload.source,
        "filename": filename,
        "folder": str(case.workload.folder),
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


def _mirror(case: Case, home: Path) -> str:
    """The script's folder and its parent as links, so that no run sees what another wrote."""
    source, folder = case.workload.source, case.workload.folder.resolve()
    stem = Path(case.workload.filename).stem.strip("<>")
    name = f"{stem}.py"
    if f"import {stem}" in source or f"from {stem} " in source:  # it would import itself
        name = f"{stem}_script.py"
    hidden = {Path(case.workload.filename).name, name, "__pycache__"}
    hidden |= {f"{one}{end}" for one in case.subject.own_modules for end in ("", ".py")}
    inner = home / (folder.name or "root")
    inner.mkdir(parents=True)
    for real, copy in ((folder, inner), (folder.parent, home)):
        names = os.listdir(real) if real == folder or ".." in source or ".parent" in source else []
        for entry in sorted(names, key=lambda entry: entry not in source)[:MAX_BESIDE]:
            if entry in hidden or (copy / entry).exists():
                continue
            # A file that it names may be one that it writes.
            if (
                entry in source
                and (real / entry).is_file()
                and (real / entry).stat().st_size < MAX_COPIED
            ):
                shutil.copy2(real / entry, copy / entry)
            else:
                (copy / entry).symlink_to(real / entry)
    (inner / name).write_text(source, encoding="utf-8")
    return str(inner / name)


def _wait(
    child: "subprocess.Popen[bytes]", scratch: Path, orders: Orders, endless: set[int]
) -> tuple[float, float, float]:
    """Returns the seconds after which it counted as hung, if it did; its children's peak MiB; and
    its own MiB if it was stopped in an endless loop."""
    began, children, size = time.monotonic(), 0.0, 0
    place, kind = journal.START, "import"
    # With a timeout, Popen.wait polls, and sees an exit up to 15 ms late.
    waiting = threading.Thread(target=child.wait, daemon=True)
    waiting.start()
    while True:
        waiting.join(POLL_SECONDS)
        if not waiting.is_alive():
            return 0, children, 0
        children = max(children, children_mib(child.pid))
        if (grown := (scratch / "journal").stat().st_size) > size:
            size, so_far = grown, journal.read(scratch / "journal", b"")
            if so_far.place != place and (so_far.place == EXIT or so_far.place.line in endless):
                began = time.monotonic()
            place = so_far.place
            kind = so_far.steps[place].kind if place in so_far.steps else kind
        if place == EXIT and not orders.to_exit:
            return 0, children, 0
        if place.line in endless and time.monotonic() - began > ENDLESS_SECONDS:
            return 0, children, psutil.Process(child.pid).memory_info().rss / 2**20
        flood = sum((scratch / name).stat().st_size for name in ("out", "errors")) > MAX_PRINTED
        if (spent := time.monotonic() - began) > orders.limit(place, kind) or flood:
            _ask_where(child)
            return spent, children, 0


def children_mib(pid: int) -> float:
    total = 0
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                total += child.memory_info().rss
    return total / 2**20


def _ask_where(child: "subprocess.Popen[bytes]") -> None:
    child.send_signal(signal.SIGUSR1)
    time.sleep(0.1)


def _add_ending(found: Run, case: Case, scratch: Path, hung: float, status: int | None) -> None:
    """The failures that the agent could not write down, and the last output of all."""
    written = (scratch / "errors").read_bytes()
    errors, earlier = (
        part.decode(errors="replace") for part in (written, written[: found.teardown])
    )
    last = "\n".join(filter(None, [_tail(scratch / "out"), _tail(scratch / "errors")]))
    last = f"Its last output:\n{last}" if last else ""
    ending = Failure("hung", found.place == EXIT, frames=journal.frames_in(errors), seconds=hung)
    if hung and not (found.failures and found.place == EXIT and case.form != "session"):
        found.failures[found.place] = ending
    elif not hung and (status or (status == 0 and not found.finished and not case.form)):
        found.failures[found.place] = replace(ending, kind="ended", status=status or 0)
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


def _add_writings(found: Run, script: Path, scratch: Path) -> None:
    """Standard error, and the files that the script wrote beside itself."""
    if errors := _tail(scratch / "errors"):
        found.texts[Output("stderr", Place(0))] = errors
    started = (scratch / "request").stat().st_mtime_ns
    for path in sorted(script.parent.iterdir()):
        if (
            not path.is_symlink()
            and path.is_file()
            and path != script
            and path.stat().st_mtime_ns >= started
        ):
            output, content = Output("file", Place(0), path.name), b"\0"
            if path.stat().st_size <= journal.MAX_TEXT:
                content = path.read_bytes()
            if b"\0" in content:
                found.opaque[output] = "binary or large file"
            else:
                found.texts[output] = content.decode(errors="replace")


def _tail(path: Path) -> str:
    lines = path.read_bytes()[-3000:].decode(errors="replace").splitlines()
    return "\n".join(line for line in lines if str(AGENT) not in line).strip()


def _restore_paths(found: Run, case: Case, mirror: str) -> None:
    """Speak of the script's own folder, and not of its mirror."""
    if not case.form:
        return
    folder = str(case.workload.folder)
    found.files = [path.replace(mirror, folder) for path in found.files]
    for place, failure in found.failures.items():
        frames = tuple(
            (file.replace(mirror, folder), line, name) for file, line, name in failure.frames
        )
        details = failure.details.replace(f"{mirror}/", "")
        found.failures[place] = replace(failure, details=details, frames=frames)
