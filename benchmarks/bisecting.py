"""Bisecting a 10% step among 32 real wheels, under noise."""

import os
import random
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import workbook as wb
from benchmarks import workloads
from benchmarks.common import Rows, noise, trials
from tests.support import publish_wheels

VERSIONS = 32


def run(scale: float) -> Rows:
    outcomes: Counter[str] = Counter()
    start, count = time.monotonic(), trials(20, scale)
    for trial in range(count):
        step, project = random.Random(trial).randrange(1, VERSIONS), f"planted{trial}"
        units = {f"1.{i}": workloads.units_for(1.1 if i >= step else 1) for i in range(VERSIONS)}
        sources = {version: workloads.source("Python loop", n) for version, n in units.items()}
        index = publish_wheels("index", project, sources)
        variables = {"UV_DEFAULT_INDEX": index, "WORKBOOK_CACHE": str(Path("cache").absolute())}
        with patch.dict(os.environ, variables), noise():
            work = wb.Workload(source=f"from {project} import case")
            blamed = wb.bisect(work, project, "1.0", f"1.{VERSIONS - 1}", budget=10).first_bad
        outcomes["right" if blamed == f"1.{step}" else "wrong" if blamed else "unsure"] += 1
    counts = {name: outcomes[name] for name in ("right", "unsure", "wrong")}
    yield {"trials": count, **counts, "mean seconds": round((time.monotonic() - start) / count, 1)}
