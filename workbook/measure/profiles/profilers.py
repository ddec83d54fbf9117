"""Call stacks from a subject: by py-spy with native frames, or by cProfile."""

import os
import re
import select
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import dropwhile, groupby
from pathlib import Path

from workbook.host import reaper
from workbook.measure.profiles.stacks import UNNAMED, Frame, Stack, Stacks, frames_of
from workbook.subjects.process import Process
from workbook.subjects.workload import Case

# Faster than this, py-spy falls behind with native frames and samples one moment many times.
RATE = 100
ANSWER_SECONDS = 60  # for py-spy to attach, and to write its file
COMPLAINT_ROOM = 200
# What follows a library's name in its file's: a hash, a Python's tag or a version.
BUILD_SUFFIX = re.compile(r"(-[0-9a-f]{8}|\.cpython-|\.abi3|-[\d.]+(?=\.so)|(?<=\.so)\.).*")
RUST_ESCAPES = {
    "$LT$": "<",
    "$GT$": ">",
    "$C$": ",",
    "$RF$": "&",
    "$u20$": " ",
    "$u7b$": "{",
    "$u7d$": "}",
}


# It makes so many calls in a live process, within so many seconds.
Profiler = Callable[[Process, Case, int, float], Stacks]


class CannotAttach(Exception):
    """py-spy may not sample here, for the reason given."""


def with_py_spy(process: Process, case: Case, calls: int, limit: float) -> Stacks:
    """Samples for at most `limit` seconds: unwinding huge libraries can all but halt a subject."""
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    py_spy = shutil.which("py-spy", path=folders)
    if not py_spy:
        raise CannotAttach("py-spy is not installed")
    process.request("allow_profiler")
    with reaper.scratch() as folder:
        output, errors = folder / "stacks", folder / "errors"
        # Idle samples count, since waiting for a device or a lock is wall time too.
        command = [py_spy, "record", "--idle", "--format=raw", f"--rate={RATE}"]
        command += [f"--pid={process.pid}", f"--output={output}"]
        if sys.platform == "linux":
            command.append("--native")
        _sample_during(lambda: case.time_on(process, calls), command, errors, limit)
        if output.exists() and (stacks := _parse(output.read_text(errors="replace"))):
            return stacks
        complaint, _, _ = errors.read_text().partition("Stack backtrace")
        raise CannotAttach(" ".join(complaint.split())[:COMPLAINT_ROOM] or "it took no samples")


def _sample_during(
    work: Callable[[], object], command: list[str], errors: Path, limit: float
) -> None:
    variables, _ = reaper.marked(os.environ)
    with errors.open("w") as error_file:
        spy = subprocess.Popen(
            command,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=error_file,
            start_new_session=True,
        )
    assert spy.stdout
    stop = threading.Timer(limit, spy.send_signal, [signal.SIGINT])
    with spy, suppress(subprocess.TimeoutExpired):
        try:
            has_spoken, _, _ = select.select([spy.stdout], [], [], ANSWER_SECONDS)
            if has_spoken and spy.stdout.readline():  # which it prints once it has attached
                stop.start()
                work()
                spy.send_signal(signal.SIGINT)
                spy.communicate(timeout=ANSWER_SECONDS)
        finally:
            stop.cancel()
            spy.kill()


def with_cprofile(process: Process, case: Case, calls: int, limit: float) -> Stacks:
    stacks: Stacks = defaultdict(float)
    for chain, seconds in process.request("profile_calls", case.function, case.arguments, calls):
        frames = frames_of(chain)
        if stack := _below_the_agent(frames):
            stacks[stack] += seconds
    return stacks


def _parse(collapsed: str) -> Stacks:
    stacks: Stacks = defaultdict(float)
    for line in collapsed.splitlines():
        text, _, count = line.rpartition(" ")
        frames = [_frame(part) for part in re.split(r"(?<=\));", text)]
        if stack := _below_the_agent(frames):
            stacks[stack] += int(count)
    return stacks


def _frame(text: str) -> Frame:
    """A frame without what differs between two builds: addresses, hashes, lines and versions."""
    function, _, place = text.removesuffix(")").rpartition(" (")
    file = Path(re.sub(r":\d+$", "", place)).name
    file = BUILD_SUFFIX.sub("", file)
    function = re.sub(r"::h[0-9a-f]{16}$", "", function)
    if "$" in function:
        function = re.sub(r"_?(\$\w+\$)", lambda m: RUST_ESCAPES.get(m[1], m[1]), function)
        function = function.replace("..", "::")
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>", "", function)) != function:
        function = shorter  # template arguments
    return Frame(UNNAMED if function.startswith("0x") else function, file)


def _below_the_agent(frames: list[Frame]) -> Stack:
    """The frames of the timed call. Stacks of other threads, and of waiting, give none."""
    timed = list(dropwhile(lambda frame: frame != ("time_calls", "serve.py"), frames))
    return tuple(frame for frame, _ in groupby(timed[1:]))
