"""A pytest file that needs no workbook. It is offered only once it has been run on both sides."""

import ast
import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.sides import Sides
from workbook.measure.values.result import Values
from workbook.measure.warnings import Warnings
from workbook.subjects.hangs import HangLimit
from workbook.subjects.traces import Traces
from workbook.subjects.workload import Case
from workbook.triage.handover import showing
from workbook.triage.handover.discretion import Discretion
from workbook.triage.handover.literals import WRITER
from workbook.triage.handover.showing import HANG_SECONDS, Showing
from workbook.triage.shrink import edits, flat
from workbook.triage.shrink.smallest import Smallest

NAME = "test_regression"
LOOSEST_TOLERANCE = 1e-7
MESSAGE_START = 60  # characters by which a warning is known
PROCESS_SECONDS = 20
CODE = re.compile(r"\.(py|pyc|so)$")  # which is imported, and so found from any folder
# For a script that writes in its working folder, which is the reader's project: pytest's fixtures,
# and what stands in for them when we run the test.
FIXTURES = "tmp_path, monkeypatch"
STAND_INS = "__import__('pathlib').Path(__import__('tempfile').mkdtemp()), __import__('os')"
# Ways to see a value, the most exact first. One of them must show the fault.
VIEWS = (
    "result",
    "np.asarray(result, dtype=float).tolist()",
    "np.asarray(result).tolist()",
    "str(result)",
    "repr(result)",
)
PROBE = f"""{WRITER}
def _probe(result):
    import json
    try:
        import numpy as np
    except ImportError:
        np = None
    written = {{}}
    for view in {VIEWS!r}:
        try:
            written[view] = _written(eval(view, {{"np": np, "result": result}}))
        except Exception:
            pass
    print("\\n" + json.dumps(written))
"""


def of(smallest: Smallest, shown: Showing, fault: Finding) -> str | None:
    """For a cost it is a benchmark, which passes on both sides: an assertion would be flaky."""
    cases, limit = fault.cases, HangLimit.for_runs(HANG_SECONDS)

    parameters, first_lines, arguments = "", "", ""
    if any(case.traces and case.traces.changes_its_folder for case in cases):
        parameters, arguments = FIXTURES, STAND_INS
        first_lines = _moving_apart(shown.traces, cases.good.view().working.resolve())

    def outcome(case: Case, test: str) -> bool | None:
        """Whether it passes. None if it would touch its reader's files."""
        case = showing.with_source(case, f"{test}\n{NAME}({arguments})")
        case.workload.kind = replace(case.workload.kind, argv=())
        failures = showing.bare_run(case, limit).failures
        assert case.traces and case.workload.original_effects is not None
        if case.traces.changes_its_folder or case.traces.beyond(case.workload.original_effects):
            return None
        return not failures

    is_benchmark = not isinstance(fault, Errors | Values | Warnings)
    about = _docstring(fault, is_benchmark)
    for imports, body in _drafts(smallest, shown, fault, cases):
        function = f"def {NAME}({parameters}):\n{_indented(first_lines + body)}\n"
        test = "\n".join([about, "", *imports, "", "", function])
        if outcome(cases.good, test) and outcome(cases.bad, test) == is_benchmark:
            return test
    return None


def _docstring(fault: Finding, is_benchmark: bool) -> str:
    good, bad = fault.sides.map(lambda side: side.label.replace('"', "'").replace("\\", "/"))
    if is_benchmark:
        return f'"""A benchmark: run it with `pytest -s`. {bad} costs more than {good}."""'
    return f'"""It passes with {good}, and fails with {bad}."""'


def _moving_apart(traces: Traces, working: Path) -> str:
    """Lines that move to `tmp_path`, with the script's data and the folders that it uses."""

    def within(paths: Iterable[str]) -> list[Path]:
        inside = (Path(path) for path in sorted(paths) if Path(path).is_relative_to(working))
        return [path.relative_to(working) for path in inside if not CODE.search(str(path))]

    data = [path for path in within(traces.inputs or ()) if (working / path).is_file()]
    used = [*data, *within(effect.path for effect in traces.effects)]
    folders = {
        path.parent for path in used if path.parent.name and (working / path.parent).is_dir()
    }
    lines = [f"(tmp_path / {str(folder)!r}).mkdir(parents=True)" for folder in sorted(folders)]
    for name in map(str, data):
        lines.append(f"(tmp_path / {name!r}).write_bytes(open({name!r}, 'rb').read())")
    return "\n".join([*lines, "monkeypatch.chdir(tmp_path)\n"])


def _drafts(
    smallest: Smallest, shown: Showing, fault: Finding, cases: Sides[Case]
) -> Iterator[tuple[list[str], str]]:
    """The imports and the body of each test to try."""
    if isinstance(fault, Values):
        yield from _of_values(smallest, fault, cases.good, shown.discretion)
    elif isinstance(fault, Warnings) and fault.first:
        imports, body = _split(smallest.source, smallest.line)
        start = fault.first.message[:MESSAGE_START]
        if not shown.discretion.permits(fault.first.message):
            return
        yield (
            ["import warnings", "", *imports],
            "with warnings.catch_warnings(record=True) as caught:\n"
            f'    warnings.simplefilter("always")\n{_indented(body)}\n'
            f"assert not [one for one in caught if str(one.message).startswith({start!r})]",
        )
    elif isinstance(fault, Errors) and fault.first:
        failure = fault.first.failure
        if failure.kind == "raised" and fault.first.place.line:
            yield _split(smallest.source, smallest.line)
        # A crash or a hang would take pytest along, and an error in a thread would not fail it.
        script = f"SCRIPT = r'''\n{smallest.source}'''"
        yield (
            ["import subprocess", "import sys", "", script],
            'command = [sys.executable, "-c", SCRIPT]\n'
            f"ran = subprocess.run(command, stderr=subprocess.PIPE, timeout={PROCESS_SECONDS})\n"
            'assert ran.returncode == 0 and b"Traceback" not in ran.stderr, ran.stderr',
        )
    else:
        yield _split(shown.source, 0)


def _of_values(
    smallest: Smallest, fault: Values, good: Case, discretion: Discretion
) -> Iterator[tuple[list[str], str]]:
    tree = ast.parse(smallest.source)
    statement = flat.statement_at(tree, smallest.line)
    call = statement.value if isinstance(statement, ast.Expr) else None
    if not (statement and isinstance(call, ast.Call) and call.args and statement in tree.body):
        return
    value = call.args[0] if len(call.args) == 1 else ast.List(call.args, ast.Load())
    start = "\n".join(smallest.source.split("\n")[: statement.lineno - 1])
    start += f"\nresult = {ast.unparse(value)}"
    probe = showing.with_source(good, f"{PROBE}{start}\n_probe(result)")
    probed = showing.bare_run(probe, HangLimit.for_runs(HANG_SECONDS))
    views: dict[str, str] = {}
    with suppress(ValueError, IndexError):
        views = json.loads(showing.printed(probed).splitlines()[-1])
    imports, body = _split(start, 0)
    # A tenth of what went wrong, so that the test still fails for a change that small.
    tolerance = float(f"{min(LOOSEST_TOLERANCE, fault.difference.max_rel / 10 or 1):.0e}")
    for view, expected in views.items():
        if not discretion.permits(expected):
            continue
        if view == "result" and "np.array(" in expected:
            continue  # a later view compares its elements
        check = f"assert {view} == {expected}  # exactly"
        if "dtype=float" in view:
            check = f"np.testing.assert_allclose(result, {expected}, rtol={tolerance:g})"
        elif view == "result" and _is_float(expected):
            check = f"assert math.isclose(result, {expected}, rel_tol={tolerance:g})"
        elif view == "result" and _holds_floats(expected) and len(views) == len(VIEWS):
            continue  # the next view has a tolerance
        needs = ["import math"] * ("math." in check) + ["import numpy as np"] * ("np." in check)
        yield list(dict.fromkeys([*needs, *imports])), f"{body}\n{check}"


def _is_float(literal: str) -> bool:
    return type(getattr(ast.parse(literal.lstrip("-"), mode="eval").body, "value", None)) is float


def _holds_floats(literal: str) -> bool:
    nodes = ast.walk(ast.parse(literal))
    return "float(" in literal or any(type(getattr(x, "value", None)) is float for x in nodes)


def _split(source: str, line: int) -> tuple[list[str], str]:
    """The imports go above the test, unless the fault is in one."""
    body = ast.parse(source).body
    imports = [one for one in body if isinstance(one, edits.IMPORTS) and one.lineno != line]
    return list(map(ast.unparse, imports)), edits.without(source, imports).strip("\n")


def _indented(code: str) -> str:
    """The lines inside a string must stay as they are."""
    tree = ast.parse(code)
    texts = (node for node in ast.walk(tree) if isinstance(node, ast.Constant | ast.JoinedStr))
    spans_lines = any(node.lineno != node.end_lineno for node in texts)
    return textwrap.indent(ast.unparse(tree) if spans_lines else code, "    ")
