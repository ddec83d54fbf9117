"""Noise, and timing a command."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

Rows = Iterator[dict[str, object]]
NOISE = """
import os, random, time
parent, source, target = os.getppid(), bytearray(64 << 20), bytearray(64 << 20)
while os.getppid() == parent:
    until = time.monotonic() + random.uniform(0.2, 3)
    while time.monotonic() < until:
        target[:] = source
    time.sleep(random.uniform(0.2, 3))
"""


@contextmanager
def noise(processes: int = 2) -> Iterator[None]:
    """Processes that each alternate copying memory and sleeping, for 0.2 to 3 s at random."""
    command = [sys.executable, "-c", NOISE]
    started = [subprocess.Popen(command, start_new_session=True) for _ in range(processes)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def timed(*command: object, cwd: Path | None = None, check: bool = True) -> tuple[float, str]:
    """The seconds that a command took, and what it printed."""
    start = time.perf_counter()
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd)
    if check and result.returncode:
        raise RuntimeError(f"{command} failed:\n{result.stdout}{result.stderr}")
    return time.perf_counter() - start, result.stdout


def module(name: str) -> list[str]:
    return [sys.executable, "-m", name]


def trials(count: int, scale: float) -> int:
    return max(1, round(count * scale))
