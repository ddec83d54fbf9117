"""The time from a command to its answer, each beside its peer or floor."""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import psutil

from benchmarks import scripts, workloads
from benchmarks.common import Rows, module, timed, trials
from benchmarks.peers import pyperf

ROOT = Path(__file__).parents[1]
LARGE = """
import os, numpy as np
x = np.random.RandomState(0).rand({})
x *= float(os.environ["FACTOR"])
"""
JOB = """
import os, time
began = time.time()
sum(range({}))
print("score", os.environ["SCORE"], f"after {{time.time() - began:.1f}} s")
"""


class Watched(NamedTuple):
    seconds: float
    first_finding: float | None
    megabytes: float  # of all its processes together


def run(scale: float) -> Rows:
    for part in (_plain, _large_array):
        yield from part(scale)


def _row(work: str, ours: float, other: str = "", theirs: float = 0) -> dict[str, object]:
    its = round(theirs, 2) if other else ""
    return {"work": work, "workbook": round(ours, 2), "against": other, "its": its}


def twofold(scale: float) -> Rows:
    for name in workloads.SET_UP:
        command = workloads.compare_command(name, 2, "--no-profile")
        runs = [watched(command, sign="the time of") for _ in range(trials(3, scale))]
        peer = pyperf(name, 2)
        whole, first = (median(one[i] for one in runs) for i in (0, 1))
        yield _row(f"2×, {name}: the command (s)", whole, f"pyperf: {peer[0]}", peer[1])
        yield _row(f"2×, {name}: its verdict (s)", first)


def _plain(scale: float) -> Rows:
    for name, (_, text) in list(scripts.SCRIPTS.items())[::3]:
        counting = f"open({str(Path('runs').absolute())!r}, 'a').write('.')"
        Path("plain.py").write_text(f"{text}{counting}\n")
        alone = median(timed(sys.executable, "plain.py")[0] for _ in range(5))
        Path("runs").write_text("")
        sides = ["--good-env=SIDE=1", "--bad-env=SIDE=2", "--allow-write=runs"]
        seconds = timed(*module("workbook"), "compare", "plain.py", *sides)[0]
        runs = len(Path("runs").read_text())
        yield _row(f"plain: {name} (s)", seconds, f"its {runs} runs alone", runs * alone)


def long_job(scale: float) -> Rows:
    """A steady job of a minute, which prints its score beside its time."""
    began = time.perf_counter()
    sum(range(10**8))
    Path("job.py").write_text(
        JOB.format(int(10**8 * 60 * min(scale, 1) / (time.perf_counter() - began)))
    )
    alone = timed("env", "SCORE=0.9", sys.executable, "job.py")[0]
    sides = ["--good-env=SCORE=0.9", "--bad-env=SCORE=0.8", "--expect=reproduced"]
    seconds = timed(*module("workbook"), "compare", "job.py", *sides)[0]
    yield _row("compare of a job whose output differs (s)", seconds, "the job alone", alone)


def _large_array(scale: float) -> Rows:
    options = ["--good-env=FACTOR=1", "--bad-env=FACTOR=1.001", "--measure=value"]
    for megabytes in (10, 100):
        Path("large.py").write_text(LARGE.format(megabytes * 10**6 // 8))
        found = watched([*module("workbook"), "compare", "large.py", *options])
        yield _row(f"a {megabytes} MB array (s)", found.seconds)
        yield _row(f"a {megabytes} MB array (MB)", found.megabytes)


def first_report(scale: float) -> Rows:
    """`make report` in a fresh clone, with empty caches."""
    timed("git", "clone", "--quiet", ROOT, "clone")
    caches = {name: Path(name).absolute() for name in ("WORKBOOK_CACHE", "UV_CACHE_DIR")}
    env = ["env", "PIP_NO_CACHE_DIR=1", *(f"{name}={path}" for name, path in caches.items())]
    found = watched([*env, "make", "--directory=clone", "report"])
    yield _row("make report (s)", found.seconds)
    yield _row("its first finding (s)", found.first_finding or found.seconds)


def watched(command: list[str], log: Path = Path("printed"), sign: str = "reproduced") -> Watched:
    """Its first finding is on the terminal once `sign` is."""
    began, first, peak = time.perf_counter(), None, 0
    with log.open("wb") as printed:
        process = psutil.Popen(command, stdout=printed, stderr=subprocess.STDOUT)
    while process.poll() is None:
        time.sleep(0.1)
        if first is None and sign in log.read_text(errors="ignore"):
            first = time.perf_counter() - began
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(one.memory_info().rss for one in family))
    assert process.returncode == 0, log.read_text()
    return Watched(time.perf_counter() - began, first, peak / 1e6)
