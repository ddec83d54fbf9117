"""The smallest script as its reader will run it, with no seed, hook or measure of ours."""

import ast
from dataclasses import replace
from typing import NamedTuple

from workbook.host import lock
from workbook.measure.comparison.measures import MEMORY, TIME
from workbook.measure.sides import Sides
from workbook.subjects import launch
from workbook.subjects.hangs import HangLimit
from workbook.subjects.run import Run
from workbook.subjects.workload import Case
from workbook.triage.shrink import edits, flat
from workbook.triage.shrink.smallest import Smallest

HANG_SECONDS = 10
PEAK = "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"
# For a cost: the import, and the lines that go before and after the statement.
GAUGES = {
    TIME.name: (
        "import time",
        "start = time.perf_counter()",
        'print(f"{time.perf_counter() - start:.3f} s")',
    ),
    MEMORY.name: (
        "import resource",
        f"before = {PEAK}  # in KiB, on Linux",
        f'print(f"peak memory rose by {{({PEAK} - before) / 1024:.0f}} MiB")',
    ),
}


class Showing(NamedTuple):
    source: str
    runs: Sides[Run]


def of(smallest: Smallest, cases: Sides[Case], measure: str) -> Showing:
    source = smallest.source
    statement = flat.statement_at(ast.parse(source), smallest.line)
    if statement and measure in GAUGES:
        first, before, after = GAUGES[measure]
        lines, span = source.split("\n"), edits.lines_of(statement)
        lines.insert(span.stop - 1, " " * statement.col_offset + after)
        lines.insert(span.start - 1, " " * statement.col_offset + before)
        source = "\n".join(lines if first in lines else [first, *lines])
    limit = HangLimit.for_runs(HANG_SECONDS)
    return Showing(source, cases.map(lambda case: bare_run(case, source, limit)))


def bare_run(case: Case, source: str, limit: HangLimit, has_arguments: bool = True) -> Run:
    workload = case.workload.frozen()
    workload.rewrite(source)
    if not has_arguments:
        workload.argv = ()
    with lock.exclusive():
        options = launch.RunOptions(limit, to_exit=True)
        return launch.run(replace(case, workload=workload), options)


def printed(run: Run) -> str:
    return "".join(text for output, text in run.texts.items() if output.kind != "stderr")
