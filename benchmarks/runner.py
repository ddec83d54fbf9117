"""The runner, building, start-up and the harness, each beside what one would use otherwise."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy
import psutil

import workbook as wb
from benchmarks.common import Rows, module, timed
from benchmarks.peers import Asv
from tests.support import CLAIM, investigation

POINTS, CELLS = 24, 10
MICROSECOND = """
import timeit
def case(): return sum(range(100))
def by_timeit(calls): return timeit.timeit(case, number=calls)
"""


def run(scale: float) -> Rows:
    def row(
        work: str, ours: float, other: str, theirs: float, unit: str = "s"
    ) -> dict[str, object]:
        figures = {
            "workbook": round(ours, 3),
            "against": other,
            "its": round(theirs, 3),
            "unit": unit,
        }
        return {"work": work, **figures, "ratio": round(ours / theirs, 3)}

    # The loop is spared the slow, optional import that the `workbook` command avoids.
    Path("spared").mkdir()
    Path("spared/rfc3987_syntax.py").write_text("raise ImportError")
    spared = ["env", f"PYTHONPATH={Path('spared').absolute()}"]
    seconds, memory = _matrix("base", POINTS, CELLS)
    again = timed(*module("workbook"), "run", "base")[0]
    loop = sum(
        timed(*spared, *module("papermill"), "base.ipynb", "out.ipynb", "-p", "n", n)[0]
        + timed(*spared, *module("nbconvert"), "--to=html", "out.ipynb")[0]
        for n in range(POINTS)
    )
    yield row("24 points to HTML", seconds, "papermill and nbconvert", loop)
    yield row("the same, unchanged", again, "papermill and nbconvert", loop)
    for what, sizes in {"points": (10 * POINTS, CELLS), "cells": (POINTS, 10 * CELLS)}.items():
        more_seconds, more_memory = _matrix(what, *sizes)
        yield row(f"ten times the {what}", more_seconds, "24 points", seconds)
        yield row(f"ten times the {what}: memory", more_memory, "24 points", memory, "MiB")
    yield row("building a numpy subject", _build(), "asv setup", _asv_build())
    pandas = _start_up(sys.executable, "-c", "import pandas")
    yield row(
        "import workbook",
        _start_up(sys.executable, "-c", "import workbook"),
        "import pandas",
        pandas,
    )
    yield row("workbook --help", _start_up(*module("workbook"), "--help"), "import pandas", pandas)
    ours, theirs = _harness()
    yield row("a small function", ours, "timeit", theirs, "µs")


def _matrix(name: str, points: int, cells: int) -> tuple[float, float]:
    """The seconds that a run takes, and the runner's own peak memory in MiB."""
    filler = [f"total = sum(range(n + {i}))\nprint(total)" for i in range(cells - 2)]
    investigation(*filler, CLAIM, params=f"matrix: {{n: {list(range(points))}}}", name=name)
    start, peak = time.perf_counter(), 0
    quiet = subprocess.DEVNULL
    process = psutil.Popen([*module("workbook"), "run", name], stdout=quiet, stderr=quiet)
    while process.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, process.memory_info().rss)
        time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start, peak / 2**20


def _build() -> float:
    """A whole process that resolves and installs. Only the downloads and index page are kept."""
    code = f"import workbook; workbook.Subject('numpy=={numpy.__version__}').prefix"
    times = []
    with patch.dict(os.environ, WORKBOOK_CACHE=str(Path("cache").absolute())):
        for _ in range(4):
            times.append(timed(sys.executable, "-c", code)[0])
            for part in ("subjects", "resolutions"):
                shutil.rmtree(f"cache/{part}")
    return median(times[1:])


def _asv_build() -> float:
    asv, times = Asv(()), []
    for _ in range(3):
        seconds, output = asv.run("setup")
        assert any(asv.folder.glob("env/*/lib/*/site-packages/numpy")), output
        times.append(seconds)
        shutil.rmtree(asv.folder / "env")
    return median(times[1:])


def _start_up(*command: str) -> float:
    return median(timed(*command)[0] for _ in range(7))


def _harness() -> tuple[float, float]:
    """Microseconds a call, in turns in one process and in blocks of the usual size."""
    calls = 2000
    with wb.Workload(source=MICROSECOND).start(wb.Subject()) as process:
        turns = [
            (process.time(calls=calls)[0], process.call("by_timeit", calls=calls))
            for _ in range(300)
        ]
    ours, theirs = (median(side) / calls * 1e6 for side in zip(*turns, strict=True))
    return ours, theirs
