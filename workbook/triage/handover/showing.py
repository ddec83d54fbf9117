"""Drafts of a script that shows its fault to a reader, who has no measure of ours."""

import ast
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from workbook.measure.comparison.measures import MEMORY, TIME
from workbook.measure.finding import Finding
from workbook.measure.sides import Sides
from workbook.measure.values.result import Values
from workbook.measure.warnings import Warnings
from workbook.subjects.run import Run
from workbook.subjects.script_source import ScriptSource
from workbook.triage.handover.discretion import Discretion
from workbook.triage.shrink import edits, flat
from workbook.triage.shrink.flat import Flat

PEAK = "resource.getrusage(resource.RUSAGE_SELF).ru_maxrss"
PER_MIB = '2**20 if sys.platform == "darwin" else 2**10'
# For a cost: the import, and the lines that go before and after the statement.
GAUGES = {
    TIME.name: (
        "import time",
        "began = time.perf_counter()",
        'print(f"took {time.perf_counter() - began:.4f} s")',
    ),
    MEMORY.name: (
        "import resource, sys",
        f"peak_before = {PEAK}",
        f"rise = {PEAK} - peak_before\n"
        f"rise /= {PER_MIB}  # macOS counts bytes, and Linux KiB\n"
        'print(f"peak memory rose by {rise:.0f} MiB")',
    ),
}
READING = re.compile(r"(?m)(?:took|peak memory rose by) ([\d.]+) (?:s|MiB)$")
ENDLESS_SECONDS = 2
IN_FULL = ("({}).tolist()", "({}).to_numpy().tolist()")  # since arrays and frames print rounded


class Showing(NamedTuple):
    """A script, and what it did when it was run by hand."""

    source: str
    file: str  # as which it was saved
    command: list[str]
    runs: Sides[Run]
    discretion: Discretion  # on what it printed


def drafts(script: Flat, fault: Finding, measure: str) -> Iterator[str]:
    """The plainest first."""
    tree = ast.parse(script.source)
    statement = flat.statement_at(tree, script.line)
    if measure in GAUGES:
        yield _finite(_with_gauge(script.source, statement, measure))
        return
    if not (isinstance(fault, Warnings) and fault.first and fault.first.is_hidden):
        yield script.source
    if isinstance(fault, Warnings):
        yield _beginning_with(script.source, "import warnings", 'warnings.simplefilter("default")')
    elif isinstance(fault, Values) and (printed := printed_by(statement)):
        for form in IN_FULL:
            shown = ast.parse(f"print({form.format(ast.unparse(printed[-1]))})")
            assert statement
            yield _with_lines_for(script.source, statement, ast.unparse(shown))


def printed_by(statement: ast.stmt | None) -> list[ast.expr]:
    call = statement.value if isinstance(statement, ast.Expr) else None
    return call.args if isinstance(call, ast.Call) and edits.root_of(call) == "print" else []


def _with_lines_for(source: str, statement: ast.stmt, new: str) -> str:
    lines, span = source.split("\n"), edits.lines_of(statement)
    lines[span.start - 1 : span.stop - 1] = [" " * statement.col_offset + new]
    return "\n".join(lines)


def _with_gauge(source: str, statement: ast.stmt | None, measure: str) -> str:
    """Around the statement, or else around the whole script."""
    needed, before, after = GAUGES[measure]
    if not statement:
        return f"{_beginning_with(source, needed, before)}{after}\n"
    lines, span = source.split("\n"), edits.lines_of(statement)
    lines.insert(span.stop - 1, textwrap.indent(after, " " * statement.col_offset))
    lines.insert(span.start - 1, " " * statement.col_offset + before)
    return _beginning_with("\n".join(lines), needed)


def _finite(source: str) -> str:
    """A leak is often shown by a loop without end, after which nothing would be printed."""
    endless, lines = ScriptSource(source, Path()).endless, source.split("\n")
    for number in sorted(endless, reverse=True):
        indent, _, rest = lines[number - 1].partition("while")
        lines[number - 1 : number] = [
            f"{indent}deadline = time.monotonic() + {ENDLESS_SECONDS}",
            f"{indent}while time.monotonic() < deadline:{rest.partition(':')[2]}",
        ]
    return _beginning_with("\n".join(lines), "import time") if endless else source


def _beginning_with(source: str, *first: str) -> str:
    lines = source.split("\n")
    start = sum(line.startswith("from __future__") for line in lines)
    lines[start:start] = [line for line in first if line not in lines[: start + 1]]
    return "\n".join(lines)


def cost(run: Run) -> float:
    """What its gauge printed."""
    return sum(map(float, READING.findall(printed(run))))


def printed(run: Run) -> str:
    texts = run.texts.items()
    return "".join(text for output, text in texts if output.kind not in ("stderr", "file"))
