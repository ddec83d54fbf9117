"""One live process of a subject, with the agent in it."""

import os
import re
import select
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from workbook.errors import Failure, InputError, Skipped, SubjectError, WorkbookError
from workbook.host import reaper
from workbook.host.capture import Capture
from workbook.subjects import devices, ledger
from workbook.subjects.agent import wire
from workbook.subjects.subject import Subject

AGENT = Path(wire.__file__).with_name("serve.py")
NATIVE_LIBRARY = re.compile(r"/lib[\w.+-]*(blas|lapack|mkl|blis|omp|tbb|dnnl|cudnn)[\w.+-]*$")


class Process:
    """Any failure to answer, an interrupt included, kills the process and its children."""

    def __init__(self, subject: Subject, source: str, filename: str, folder: Path) -> None:
        self.subject = subject
        self.timeout: float | None = None  # seconds to wait for any one answer
        self._filename = filename
        self._output = Capture()
        self._scratch = reaper.scratch_folder()
        scratch = str(self._scratch)
        inherited = {"XDG_RUNTIME_DIR": scratch, **os.environ, "TMPDIR": scratch}
        environment, self._mark = reaper.marked(subject.variables(inherited))
        (asked, self._requests), (self._replies, answers) = os.pipe(), os.pipe()
        self._prints, printed = os.pipe()
        try:
            self._child = subprocess.Popen(
                [subject.environment.python, "-u", AGENT, str(asked), str(answers)],
                env=environment,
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
        self._deadline = float("inf")
        self._send("load", source, filename, str(folder), devices.named(subject.device).kind.waits)

    def ready(self) -> "Process":
        """Wait for the workload's set-up."""
        try:
            self._receive()
            if (name := Path(self._filename).name) not in ledger.note_subject(
                self.subject
            ).workloads:
                ledger.note_workload(self.subject, name, **self.request("describe"))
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
        return self._receive()

    def pause(self) -> None:
        """Stop every thread, since idle OpenMP and BLAS threads spin. A request resumes them."""
        self._signal(signal.SIGSTOP)

    def close(self) -> None:
        if not self._open:
            return
        self._open = False
        try:
            ledger.note_libraries(self.subject, self.libraries())
        finally:
            self._signal(signal.SIGKILL)
            self._child.wait()
            reaper.kill(self._mark)
            self._output.read_from(self._prints)
            for descriptor in (self._requests, self._replies, self._prints):
                os.close(descriptor)
            shutil.rmtree(self._scratch, ignore_errors=True)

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

    def _receive(self) -> Any:
        self._deadline = time.monotonic() + (self.timeout or float("inf"))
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
            return reply["value"]
        if reply.pop("unavailable"):
            raise Skipped(reply["message"])
        self._output.read_from(self._prints)
        reply["details"] = f"{reply['details']}\n{self._printed()}".strip()
        raise SubjectError(self.subject.label, Failure("raised", **reply))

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
            if descriptor in ready:
                return
            if self._child.poll() is not None:  # a forked child can hold the pipe open
                self._ended()
            if time.monotonic() > self._deadline:
                failure = Failure("hung", seconds=self.timeout or 0, details=self._last_words())
                raise SubjectError(self.subject.label, failure)

    def _ended(self) -> NoReturn:
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout=5)
        self.close()
        failure = Failure("ended", status=self._child.returncode, details=self._printed())
        raise SubjectError(self.subject.label, failure)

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
