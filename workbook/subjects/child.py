"""The one place that starts a workload's process, and that makes sure it ends."""

import os
import re
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbook.credentials import without_known
from workbook.environments import bytecode
from workbook.errors import Failure, InputError, Skipped
from workbook.host import reaper
from workbook.subjects import devices, opened, usage, writable
from workbook.subjects.agent import reads, wire
from workbook.subjects.confinement import Bounds, Confinement
from workbook.subjects.folder import Copy
from workbook.subjects.limits import Meter
from workbook.subjects.subject import Subject

AGENT = Path(wire.__file__).parent
NATIVE_LIBRARY = re.compile(r"/lib[\w.+-]*(blas|lapack|mkl|blis|omp|tbb|dnnl|cudnn)[\w.+-]*$")
TRACEBACK_SECONDS = 0.1  # for the agent to print where it is
# By a workload's filename: who hears of its failures at once, and may raise to end its comparison.
on_failure: dict[str, Callable[[Subject, Failure], None]] = {}


class Child:
    """The agent in a subject's Python, with any processes that it starts in turn.

    It is confined to a copy of the user's files, which it gives back when it is closed.
    """

    def __init__(
        self, subject: Subject, copy: Copy, workload_file: str, logs_reads: bool, bounds: Bounds
    ) -> None:
        self.subject, self.copy, self.workload_file = subject, copy, workload_file
        self._logs_reads, self._bounds = logs_reads, bounds
        self.scratch = reaper.scratch_folder()
        self.log_of_reads = self.scratch / "reads"
        self._process: subprocess.Popen[bytes] | None = None
        self._waiter: threading.Thread | None = None

    def start(
        self,
        arguments: Sequence[str | Path],
        stdout: int,
        stderr: int,
        defaults: Mapping[str, str] | None = None,
        pipes: Sequence[int] = (),
        values_folder: Path | None = None,
        reports: Sequence[str] | None = None,
    ) -> None:
        """`defaults` are variables that the user's own settings override."""
        variables, self._mark = reaper.marked({**(defaults or {}), **self._variables()})
        variables = writable.cache_defaults(variables) | variables
        own = [self.scratch / "tmp", self.scratch, *filter(None, [values_folder])]
        self.confinement = Confinement(self._bounds, self.copy, own, variables)
        self._process = self.confinement.sandbox(reports).popen(
            [self.subject.environment.python, "-u", AGENT / "start.py", *arguments],
            env=variables,
            cwd=self.copy.working,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            pass_fds=pipes,
            start_new_session=True,
        )
        self.pid = self._process.pid
        self.meter = Meter(self.pid, self.scratch)

    def _variables(self) -> dict[str, str]:
        temporary, working = self.scratch / "tmp", str(self.copy.working)
        temporary.mkdir(mode=0o700)
        inherited = {"XDG_RUNTIME_DIR": str(temporary), **os.environ}
        inherited |= {"TMPDIR": str(temporary), "PWD": working, "OLDPWD": working}
        variables = self.subject.variables(inherited)
        if self._logs_reads:
            variables[reads.VARIABLE] = str(self.log_of_reads)
        return variables

    @property
    def status(self) -> int | None:
        """Its exit status, or minus the signal that ended it. None while it runs."""
        return self._process.poll() if self._process else None

    def wait(self, seconds: float) -> bool:
        """Whether it ended within that time."""
        assert self._process
        if not self._waiter:  # with a timeout, Popen.wait polls, and sees an exit up to 15 ms late
            self._waiter = threading.Thread(target=self._process.wait, daemon=True)
            self._waiter.start()
        self._waiter.join(seconds)
        return not self._waiter.is_alive()

    def signal_group(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, number)

    def ask_where(self) -> None:
        """Have the agent print its traceback to standard error."""
        if self._process:
            self._process.send_signal(signal.SIGUSR1)
            time.sleep(TRACEBACK_SECONDS)

    def as_told(self, failure: Failure) -> Failure:
        """With the user's own paths, no secret, and any refused write that it may come from."""
        failure = self.copy.original_failure(self.confinement.explained(failure))
        # Here, since nothing could recognise a secret once a sentence has cut it short.
        message, details = without_known(failure.message), without_known(failure.details)
        failure = replace(failure, message=message, details=details)
        if listener := on_failure.get(self.workload_file):
            listener(self.subject, failure)
        return failure

    def stop(self) -> None:
        """End it and its family. What it wrote can still be read."""
        if self._process:
            self.signal_group(signal.SIGKILL)
            self._process.wait()
            reaper.kill(self._mark)

    def close(self) -> None:
        """Once it is stopped: note what it did and read, and remove what it wrote."""
        try:
            if self._process:
                self.confinement.conclude()
                self._compile_for_later_runs()
            self.note_reads()
        finally:
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.copy.give_back()

    def note_reads(self) -> None:
        self.read = opened.read_log(self.log_of_reads, self.copy.as_original)
        usage.note_inputs(self.workload_file, self.read)

    def _compile_for_later_runs(self) -> None:
        environment = self.subject.environment
        installed = list(
            map(os.path.realpath, filter(None, [str(AGENT), *environment.import_path]))
        )
        lacking = [one for one in self.confinement.uncompiled if writable.is_under(one, installed)]
        bytecode.compile_in(environment, lacking)


def encoded(request: object) -> bytes:
    """A request to the agent. The user's own arguments are in it, and may not be fit to send."""
    try:
        return wire.dumps(request)
    except TypeError as error:
        raise InputError(str(error)) from None


def device_facts(subject: Subject) -> dict[str, object]:
    kind = devices.named(subject.device).kind
    return {"needs_gpu": kind.needs_gpu, "waits": kind.waits}


def raised(reply: dict[str, Any]) -> Failure:
    """What the agent said of an exception. Raises Skipped if the workload asked for that."""
    if reply.pop("unavailable"):
        raise Skipped(reply["message"])
    reply["frames"] = tuple(map(tuple, reply["frames"]))
    if cause := reply.get("cause"):
        reply["cause"] = raised(cause | {"unavailable": False, "details": ""})
    return Failure("raised", **reply)


def without_agent_lines(output: str) -> str:
    return "\n".join(line for line in output.splitlines() if str(AGENT) not in line).strip()


def as_last_output(output: str) -> str:
    """As it goes under a failure's traceback."""
    return f"Its last output:\n{output}" if output else ""
