"""One live process of a subject, with the agent in it."""

import os
import re
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from workbook.errors import Failure, InputError, Skipped, SubjectError, WorkbookError
from workbook.host import reaper
from workbook.host.capture import Capture
from workbook.subjects import devices, opened, usage
from workbook.subjects.agent import reads, wire
from workbook.subjects.folder import Copy
from workbook.subjects.limits import Meter
from workbook.subjects.subject import Subject

AGENT = Path(wire.__file__).parent
NATIVE_LIBRARY = re.compile(r"/lib[\w.+-]*(blas|lapack|mkl|blis|omp|tbb|dnnl|cudnn)[\w.+-]*$")

# With no other side to go by, an answer may take this long. Otherwise, so many times the other's.
FIRST_ANSWER, SLOWEST = 3600, 200
SET_UP_SECONDS = 60  # a first import compiles its bytecode, which is no hang
METER_SECONDS = 0.2  # between readings of a process's memory and output


class Patience:
    """How long the processes of one measurement may take to answer before they count as hung."""

    def __init__(self, seconds: float, first: float = FIRST_ANSWER) -> None:
        self._seconds, self._first = seconds, first
        self._longest: dict[str, float] = {}

    def limit(self, operation: str) -> float:
        least = max(self._seconds, SET_UP_SECONDS) if operation == "load" else self._seconds
        longest = self._longest.get(operation)
        return max(least, self._first if longest is None else min(SLOWEST * longest, self._first))

    def note(self, operation: str, seconds: float) -> None:
        self._longest[operation] = max(seconds, self._longest.get(operation, 0))


def surround(subject: Subject, scratch: Path, working: Path) -> tuple[dict[str, str], str]:
    """The variables of a subject's process, and the mark that finds its family."""
    inherited = {"XDG_RUNTIME_DIR": str(scratch), **os.environ, "TMPDIR": str(scratch)}
    inherited |= {"PWD": str(working), "OLDPWD": str(working)}
    return reaper.marked(subject.variables(inherited))


def device_facts(subject: Subject) -> dict[str, object]:
    kind = devices.named(subject.device).kind
    return {"needs_gpu": kind.needs_gpu, "waits": kind.waits}


def raised(reply: dict[str, Any]) -> Failure:
    """What the agent said of an exception. Raises Skipped if the workload asked for that."""
    if reply.pop("unavailable"):
        raise Skipped(reply["message"])
    reply["frames"] = tuple(map(tuple, reply["frames"]))
    return Failure("raised", **reply)


class Process:
    """Any failure to answer, an interrupt included, kills the process and its children."""

    def __init__(
        self, subject: Subject, copy: Copy, source: str, filename: str, folder: Path, watched: bool
    ) -> None:
        """It runs in a copy of the user's files, and gives that back when it ends."""
        self.subject = subject
        self.patience: Patience | None = None
        self._copy, self._filename = copy, filename
        self._output = Capture()
        self._scratch = reaper.scratch_folder()
        environment, self._mark = surround(subject, self._scratch, copy.working)
        if watched:
            environment[reads.VARIABLE] = str(self._scratch / ".reads")
        (asked, self._requests), (self._replies, answers) = os.pipe(), os.pipe()
        self._prints, printed = os.pipe()
        try:
            self._child = subprocess.Popen(
                [
                    subject.environment.python,
                    "-u",
                    AGENT / "start.py",
                    "serve",
                    str(asked),
                    str(answers),
                ],
                env=environment,
                cwd=copy.working,
                stdin=subprocess.DEVNULL,
                stdout=printed,
                stderr=printed,
                pass_fds=(asked, answers),
                start_new_session=True,
            )
        finally:
            for descriptor in (asked, answers, printed):
                os.close(descriptor)
        for descriptor in (self._requests, self._replies, self._prints):
            os.set_blocking(descriptor, False)
        self.pid = self._child.pid
        self._open = self._printing = True
        self._deadline = self._limit = float("inf")
        self._next_reading = time.monotonic() + METER_SECONDS
        self._meter, self._printed_before = Meter(self.pid, self._scratch), 0
        self._send("load", source, filename, str(folder), device_facts(subject))

    def ready(self) -> "Process":
        """Wait for the workload's set-up."""
        try:
            self._receive("load")
            if (name := Path(self._filename).name) not in usage.note_subject(
                self.subject
            ).workloads:
                described = self.request("describe")
                modules = list(map(self._copy.as_original, described["files"]))
                usage.note_workload(self.subject, name, described["facts"], modules)
        except BaseException:
            self.close()
            raise
        return self

    def call(self, function: str = "case", /, **arguments: Any) -> Any:
        """The result of one of the workload's functions, bit for bit."""
        return self.request("call", function, arguments)

    def time(
        self, function: str = "case", /, calls: int = 1, **arguments: Any
    ) -> tuple[float, ...]:
        """Wall and CPU seconds for some calls, until the device has finished them."""
        return self.time_calls(function, arguments, calls)

    def time_calls(self, function: str, arguments: dict[str, Any], calls: int) -> tuple[float, ...]:
        return tuple(self.request("time_calls", function, arguments, calls))

    def libraries(self) -> list[str]:
        """The paths of the BLAS and OpenMP libraries that are really loaded. Linux only."""
        try:
            lines = Path(f"/proc/{self.pid}/maps").read_text(errors="replace").splitlines()
        except OSError:
            return []
        paths = {line.split(maxsplit=5)[-1] for line in lines if ".so" in line}
        return sorted(filter(NATIVE_LIBRARY.search, paths))

    def request(self, operation: str, *arguments: Any) -> Any:
        self._send(operation, *arguments)
        return self._receive(operation)

    def pause(self) -> None:
        """Stop every thread, since idle OpenMP and BLAS threads spin. A request resumes them."""
        self._signal(signal.SIGSTOP)

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        try:
            usage.note_libraries(self.subject, self.libraries())
            read = opened.read_log(self._scratch / ".reads", self._copy.as_original)
            usage.note_inputs(Path(self._filename).name, read)
        finally:
            self._signal(signal.SIGKILL)
            self._child.wait()
            reaper.kill(self._mark)
            self._output.read_from(self._prints)
            for descriptor in (self._requests, self._replies, self._prints):
                os.close(descriptor)
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._copy.give_back()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def _send(self, *message: Any) -> None:
        if not self._open:
            raise WorkbookError("This process has ended. Start another with workload.start().")
        try:
            data = memoryview(wire.dumps(list(message)))
        except TypeError as error:
            raise InputError(str(error)) from None
        self._signal(signal.SIGCONT)
        try:
            while data:
                try:
                    data = data[os.write(self._requests, data) :]
                except BlockingIOError:
                    self._wait(self._requests, select.POLLOUT)
        except BrokenPipeError:
            self._ended()
        except BaseException:
            self.close()
            raise

    def _receive(self, operation: str) -> Any:
        began = time.monotonic()
        self._limit = self.patience.limit(operation) if self.patience else float("inf")
        self._deadline = began + self._limit
        self._meter.restart()
        self._printed_before = self._output.size
        try:
            reply = wire.loads(self._read)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"On {self.subject.label}:\n{self._last_words()}")
            raise
        except (ValueError, TypeError, LookupError) as error:
            raise SubjectError(
                self.subject.label, Failure("unreadable", message=str(error))
            ) from None
        except BaseException:
            self.close()
            raise
        self._deadline = float("inf")
        if "value" in reply:
            if self.patience:
                self.patience.note(operation, time.monotonic() - began)
            return reply["value"]
        self._output.read_from(self._prints)
        reply["details"] = f"{reply['details']}\n{self._printed()}".strip()
        self._fail(raised(reply))

    def _read(self, size: int) -> bytes:
        chunks = []
        while size:
            self._wait(self._replies, select.POLLIN)
            if not (chunk := os.read(self._replies, min(size, 1 << 20))):
                self._ended()
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)

    def _wait(self, descriptor: int, event: int) -> None:
        """Block until the pipe is ready, reading the workload's prints meanwhile."""
        while True:
            poller = select.poll()
            poller.register(descriptor, event)
            if self._printing:
                poller.register(self._prints, select.POLLIN)
            ready = dict(poller.poll(200))
            if self._prints in ready:
                self._printing = self._output.read_from(self._prints)
            if stop := self._excess():  # also between answers, since short calls can leak too
                self._fail(replace(stop, details=self._last_words()))
            if descriptor in ready:
                return
            if self._child.poll() is not None:  # a forked child can hold the pipe open
                self._ended()
            if time.monotonic() > self._deadline:
                stop = self._meter.out_of_time(self._limit)
                self._fail(replace(stop, details=self._last_words()))

    def _excess(self) -> Failure | None:
        if time.monotonic() < self._next_reading:
            return None
        self._next_reading = time.monotonic() + METER_SECONDS
        return self._meter.excess(self._output.size - self._printed_before)

    def _fail(self, failure: Failure) -> NoReturn:
        raise SubjectError(self.subject.label, self._copy.original_failure(failure))

    def _ended(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout=5)
        self.close()
        self._fail(Failure("ended", status=self._child.returncode, details=self._printed()))

    def _last_words(self) -> str:
        """Have the agent print where it is, and end it."""
        try:
            self._child.send_signal(signal.SIGUSR1)
            time.sleep(0.1)
        finally:
            self.close()
        return self._printed()

    def _printed(self) -> str:
        lines = [line for line in str(self._output).splitlines() if str(AGENT) not in line]
        return "\n".join(["Its last output:", *lines]) if lines else ""
