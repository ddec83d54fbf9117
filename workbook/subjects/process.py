"""A live process of a subject, which calls a workload's functions when it is asked to."""

import math
import os
import select
import signal
import time
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn

from workbook.errors import Failure, SubjectError, WorkbookError
from workbook.host.capture import Capture
from workbook.subjects import usage
from workbook.subjects.agent import pools, wire
from workbook.subjects.child import (
    NATIVE_LIBRARY,
    Child,
    as_last_output,
    device_facts,
    encoded,
    raised,
    without_agent_lines,
)
from workbook.subjects.hangs import HangLimit

METER_SECONDS = 0.2  # between readings of a process's memory and output
DYING_SECONDS = 5  # from closing its pipe to having an exit status
MAX_READ = 1 << 20  # bytes


class Process:
    """Any failure to answer, an interrupt included, kills the process and its children."""

    def __init__(
        self,
        child: Child,
        source: str,
        filename: str,
        folder: Path,
        hang_limit: HangLimit | None,
        ipython: str | None,
    ) -> None:
        self.subject, self._child = child.subject, child
        self._name, self._hang_limit = Path(filename).name, hang_limit
        its_requests, self._requests = os.pipe()
        self._replies, its_replies = os.pipe()
        self._prints, its_prints = os.pipe()
        try:
            arguments = ["serve", str(its_requests), str(its_replies)]
            child.start(arguments, its_prints, its_prints, pipes=(its_requests, its_replies))
        finally:
            for descriptor in (its_requests, its_replies, its_prints):
                os.close(descriptor)
        for descriptor in (self._requests, self._replies, self._prints):
            os.set_blocking(descriptor, False)
        self.pid = child.pid
        self._is_open = self._can_print = True
        self._output, self._printed_before = Capture(), 0
        self._deadline = self._limit = math.inf
        self._next_reading = time.monotonic() + METER_SECONDS
        self._send("load", source, filename, str(folder), device_facts(self.subject), ipython)

    def ready(self) -> "Process":
        """Wait for the workload's set-up."""
        try:
            self._receive("load")
            if self._name not in usage.note_subject(self.subject).workloads:
                described = self.request("describe")
                modules = list(map(self._child.copy.as_original, described["files"]))
                usage.note_workload(
                    self.subject, self._child.workload_file, described["facts"], modules
                )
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
        return tuple(self.request("time_calls", function, arguments, calls))

    def libraries(self) -> list[str]:
        """The paths of the BLAS and OpenMP libraries that are really loaded. Linux only."""
        return list(filter(NATIVE_LIBRARY.search, pools.mapped_libraries(self.pid)))

    def request(self, operation: str, *arguments: Any) -> Any:
        self._send(operation, *arguments)
        return self._receive(operation)

    def pause(self) -> None:
        """Stop every thread, since idle OpenMP and BLAS threads spin. A request resumes them."""
        self._child.signal_group(signal.SIGSTOP)

    def close(self) -> None:
        if not self._is_open:
            return
        self._is_open = False
        try:
            usage.note_libraries(self.subject, self.libraries())
        finally:
            self._child.stop()
            self._output.read_from(self._prints)
            self._child.confinement.note_output(str(self._output))
            for descriptor in (self._requests, self._replies, self._prints):
                os.close(descriptor)
            self._child.close()

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, *message: Any) -> None:
        if not self._is_open:
            raise WorkbookError("This process has ended. Start another with workload.start().")
        unsent = memoryview(encoded(list(message)))
        self._child.signal_group(signal.SIGCONT)
        try:
            while unsent:
                try:
                    unsent = unsent[os.write(self._requests, unsent) :]
                except BlockingIOError:
                    self._wait_for(self._requests, select.POLLOUT)
        except BrokenPipeError:
            self._fail_as_ended()
        except BaseException:
            self.close()
            raise

    def _receive(self, operation: str) -> Any:
        began = time.monotonic()
        if self._hang_limit:
            self._limit = self._hang_limit.seconds(operation, is_set_up=operation == "load")
        self._deadline = began + self._limit
        self._child.meter.restart()
        self._printed_before = self._output.size
        reply = self._read_reply()
        self._deadline = math.inf
        if "value" not in reply:
            self._output.read_from(self._prints)
            reply["details"] = f"{reply['details']}\n{self._last_output()}".strip()
            self._fail(raised(reply))
        if self._hang_limit:
            self._hang_limit.note(operation, time.monotonic() - began)
        return reply["value"]

    def _read_reply(self) -> Any:
        try:
            return wire.loads(self._read)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"On {self.subject.label}:\n{self._stop_with_traceback()}")
            raise
        except (ValueError, TypeError, LookupError) as error:
            failure = Failure("unreadable", message=str(error))
            raise SubjectError(self.subject.label, failure) from None
        except BaseException:
            self.close()
            raise

    def _read(self, size: int) -> bytes:
        chunks = []
        while size:
            self._wait_for(self._replies, select.POLLIN)
            chunk = os.read(self._replies, min(size, MAX_READ))
            if not chunk:
                self._fail_as_ended()
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)

    def _wait_for(self, descriptor: int, event: int) -> None:
        """Block until the pipe is ready, reading the workload's prints meanwhile."""
        while True:
            poller = select.poll()
            poller.register(descriptor, event)
            if self._can_print:
                poller.register(self._prints, select.POLLIN)
            ready = dict(poller.poll(1000 * METER_SECONDS))
            if self._prints in ready:
                self._can_print = self._output.read_from(self._prints)
            if stop := self._excess():  # also between answers, since short calls can leak too
                self._fail(replace(stop, details=self._stop_with_traceback()))
            if descriptor in ready:
                return
            if self._child.status is not None:  # a forked child can hold the pipe open
                self._fail_as_ended()
            if time.monotonic() > self._deadline:
                stop = self._child.meter.out_of_time(self._limit)
                self._fail(replace(stop, details=self._stop_with_traceback()))

    def _excess(self) -> Failure | None:
        if time.monotonic() < self._next_reading:
            return None
        self._next_reading = time.monotonic() + METER_SECONDS
        return self._child.meter.excess(self._output.size - self._printed_before)

    def _fail(self, failure: Failure) -> NoReturn:
        raise SubjectError(self.subject.label, self._child.as_told(failure))

    def _fail_as_ended(self) -> NoReturn:
        self._child.wait(DYING_SECONDS)
        self.close()
        self._fail(Failure("ended", status=self._child.status or 0, details=self._last_output()))

    def _stop_with_traceback(self) -> str:
        try:
            self._child.ask_where()
        finally:
            self.close()
        return self._last_output()

    def _last_output(self) -> str:
        return as_last_output(without_agent_lines(str(self._output)))
