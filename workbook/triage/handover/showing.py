"""The smallest script as its reader will run it, with no seed, hook or measure of ours."""

import ast
from dataclasses import replace
from typing import NamedTuple

from workbook.host import lock
from workbook.measure.comparison.measures import MEMORY, TIME
from workbook.measure.finding import Finding
from workbook.measure.sides import Sides
from workbook.subjects import launch
from workbook.subjects.hangs import HangLimit
from workbook.subjects.run import Run
from workbook.subjects.traces import Traces
from workbook.subjects.workload import Case
from workbook.triage.handover.discretion import Discretion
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
    discretion: Discretion  # on what it printed
    traces: Traces  # of the good side, with the files that it read


def of(smallest: Smallest, cases: Sides[Case], measure: str, original: Finding) -> Showing:
    source = smallest.source
    statement = flat.statement_at(ast.parse(source), smallest.line)
    if statement and measure in GAUGES:
        first, before, after = GAUGES[measure]
        lines, span = source.split("\n"), edits.lines_of(statement)
        lines.insert(span.stop - 1, " " * statement.col_offset + after)
        lines.insert(span.start - 1, " " * statement.col_offset + before)
        source = "\n".join(lines if first in lines else [first, *lines])
    limit = HangLimit.for_runs(HANG_SECONDS)
    shown = cases.map(lambda case: with_source(case, source))
    runs = shown.map(lambda case: bare_run(case, limit))
    # Hearing its reads would blur a time that it prints, so that takes one more run.
    traces = Traces(inputs=set())
    heard = replace(shown.good, traces=traces)
    bare_run(heard, limit)
    return Showing(source, runs, Discretion.of(original, heard), traces)


def with_source(case: Case, source: str) -> Case:
    return replace(case, workload=case.workload.derived(source), traces=Traces())


def bare_run(case: Case, limit: HangLimit) -> Run:
    with lock.exclusive():
        return launch.run(case, launch.RunOptions(limit, to_exit=True))


def printed(run: Run) -> str:
    return "".join(text for output, text in run.texts.items() if output.kind != "stderr")
