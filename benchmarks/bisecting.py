"""Bisecting among 32 real wheels, under noise: a 10% step, and a flaky error."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from unittest.mock import patch

import workbook as wb
from benchmarks import workloads
from benchmarks.common import Rows, noise, trials
from tests.support import publish_wheels

VERSIONS = 32
FLAKY = "import os\ndef case():\n    assert os.urandom(1)[0] >= {} * 256"
CHANCES = (1, 0.9, 0.5)  # that a run of a bad release fails


def run(scale: float) -> Rows:
    def source(is_bad: bool) -> str:
        return workloads.source("Python loop", workloads.units_for(1.1 if is_bad else 1))

    yield _searches("slower", source, trials(20, scale))


def flaky(scale: float) -> Rows:
    for chance in CHANCES:
        source = partial(_failing, chance)
        name = f"fails{chance * 100:.0f}"
        yield {"fails in": f"{chance:.0%}"} | _searches(name, source, trials(20, scale), "error")


def _failing(chance: float, is_bad: bool) -> str:
    return FLAKY.format(chance if is_bad else 0)


def _searches(
    name: str, source: Callable[[bool], str], count: int, measure: str | None = None
) -> dict[str, object]:
    outcomes: Counter[str] = Counter()
    start = time.monotonic()
    for trial in range(count):
        step, project = random.Random(trial).randrange(1, VERSIONS), f"{name}x{trial}"
        sources = {f"1.{index}": source(index >= step) for index in range(VERSIONS)}
        index = publish_wheels("index", project, sources)
        variables = {"UV_DEFAULT_INDEX": index, "WORKBOOK_CACHE": str(Path("cache").absolute())}
        with patch.dict(os.environ, variables), noise():
            work, ends = (
                wb.Workload(source=f"from {project} import case"),
                ("1.0", f"1.{VERSIONS - 1}"),
            )
            blamed = wb.bisect(work, project, *ends, measure=measure, budget=10).first_bad
        outcomes["right" if blamed == f"1.{step}" else "wrong" if blamed else "unsure"] += 1
    counts = {name: outcomes[name] for name in ("right", "unsure", "wrong")}
    return {"trials": count, **counts, "mean seconds": round((time.monotonic() - start) / count, 1)}
