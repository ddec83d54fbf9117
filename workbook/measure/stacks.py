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
from collections.abc import Callable, Sequence
from itertools import dropwhile, groupby
from pathlib import Path
from typing import NamedTuple

from workbook.errors import Site
from workbook.host import reaper
from workbook.subjects.process import Process
from workbook.subjects.workload import Case

# Faster than this, py-spy falls behind with native frames and samples one moment many times.
RATE = 100
RUST_ESCAPES = {
    "$LT$": "<",
    "$GT$": ">",
    "$C$": ",",
    "$RF$": "&",
    "$u20$": " ",
    "$u7b$": "{",
    "$u7d$": "}",
}


class Frame(NamedTuple):
    function: str
    file: str

    def __str__(self) -> str:
        return f"{self.function} ({self.file})" if self.file else self.function


# Each stack, outermost frame first, with its weight.
Stacks = dict[tuple[Frame, ...], float]
Profiler = Callable[[Process, Case, int, float], Stacks]


class CannotAttach(Exception):
    """py-spy may not sample here, for the reason given."""


def with_py_spy(process: Process, case: Case, calls: int, limit: float) -> Stacks:
    """Samples for at most `limit` seconds: unwinding huge libraries can all but halt a subject."""
    folders = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    if not (py_spy := shutil.which("py-spy", path=folders)):
        raise CannotAttach("py-spy is not installed")
    process.request("allow_profiler")
    with reaper.scratch() as folder:
        # Idle samples count, since waiting for a device or a lock is wall time too.
        command = [py_spy, "record", "--idle", "--format=raw", f"--rate={RATE}"]
        command += ["--native"] if sys.platform == "linux" else []
        command += [f"--pid={process.pid}", f"--output={folder / 'stacks'}"]
        with (
            (folder / "errors").open("w") as errors,
            subprocess.Popen(
                command,
                env=reaper.marked(os.environ)[0],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            ) as spy,
        ):
            stop = threading.Timer(limit, spy.send_signal, [signal.SIGINT])
            try:
                # It prints its first line once it has attached.
                assert spy.stdout
                if select.select([spy.stdout], [], [], 60)[0] and spy.stdout.readline():
                    stop.start()
                    case.time_on(process, calls)
                    spy.send_signal(signal.SIGINT)
                    spy.communicate(timeout=60)
            except subprocess.TimeoutExpired:
                pass
            finally:
                stop.cancel()
                spy.kill()
        output = folder / "stacks"
        if output.exists() and (stacks := _parse(output.read_text(errors="replace"))):
            return stacks
        complaint = (folder / "errors").read_text().split("Stack backtrace")[0]
        raise CannotAttach(" ".join(complaint.split())[:200] or "it took no samples")


def frames_of(chain: Sequence[Site]) -> list[Frame]:
    return [Frame(name, Path(file).name.strip("~")) for file, _, name in chain]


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
    file = re.sub(r"(-[0-9a-f]{8}|\.cpython-|\.abi3|-[\d.]+(?=\.so)|(?<=\.so)\.).*", "", file)
    function = re.sub(r"::h[0-9a-f]{16}$", "", function)
    if "$" in function:
        function = re.sub(r"_?(\$\w+\$)", lambda m: RUST_ESCAPES.get(m[1], m[1]), function)
        function = function.replace("..", "::")
    while (shorter := re.sub(r"(?<=\w)<[^<>]*>", "", function)) != function:
        function = shorter  # template arguments
    return Frame("unnamed code" if function.startswith("0x") else function, file)


def _below_the_agent(frames: list[Frame]) -> tuple[Frame, ...]:
    """The frames of the timed call. Stacks of other threads, and of waiting, give none."""
    timed = list(dropwhile(lambda frame: frame != ("time_calls", "serve.py"), frames))
    return tuple(frame for frame, _ in groupby(timed[1:]))
