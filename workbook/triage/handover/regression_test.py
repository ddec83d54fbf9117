"""Drafts of a pytest file that needs no workbook. `check/files.py` runs them."""

import ast
import json
import textwrap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.values.result import Values
from workbook.measure.warnings import Warnings
from workbook.subjects.workload import Case
from workbook.triage.handover import by_hand, showing
from workbook.triage.handover.discretion import Discretion
from workbook.triage.handover.literals import MAX_LENGTH, WRITER
from workbook.triage.handover.luggage import Luggage
from workbook.triage.handover.showing import GAUGES, Showing
from workbook.triage.shrink import edits, flat
from workbook.triage.shrink.flat import Flat
from workbook.triage.shrink.same_fault import HANG_SECONDS

NAME = "test_regression"
LOOSEST_TOLERANCE = 1e-7
MESSAGE_START = 60  # characters by which a warning is known
PROCESS_SECONDS = 20
NO_DRAFT = "what differs is too long to write out, is no printed value, or may be private"
CODE = (".py", ".so")  # which is imported, and so found from any folder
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


Draft = tuple[list[str], str]  # a test's imports, and its body


@dataclass(frozen=True)
class Writer:
    script: Flat
    fault: Finding
    good: Case  # the script, as it was heard to run among the user's files
    discretion: Discretion
    reader: by_hand.Reader

    def drafts(self, shown: Showing | None, measure: str) -> Iterator[str]:
        """The plainest first. For a cost it is a benchmark, since an assertion would be flaky."""
        fixtures, first_lines = [], ""
        cases = (self.good, *self.fault.cases)
        if any(case.traces and case.traces.changes_its_folder for case in cases):
            fixtures, first_lines = ["tmp_path", "monkeypatch"], _moving_apart(self.reader.luggage)
        about = _docstring(self.fault, measure in GAUGES)
        for imports, body in self._bodies(shown, measure):
            parameters = ", ".join(fixtures + ["capsys"] * ("capsys." in body))
            function = f"def {NAME}({parameters}):\n{_indented(first_lines + body)}\n"
            yield "\n".join([about, "", *imports, "", "", function])

    def _bodies(self, shown: Showing | None, measure: str) -> Iterator[Draft]:
        (source, line), fault = self.script, self.fault
        if measure in GAUGES:
            yield _split(next(showing.drafts(self.script, fault, measure)), 0)
        elif isinstance(fault, Values):
            yield from self._of_value(fault)
            yield from self._of_text(shown) if shown else ()
        elif isinstance(fault, Warnings) and fault.first:
            yield from self._of_warning(fault.first.message)
        elif isinstance(fault, Errors) and fault.first:
            if fault.first.failure.kind == "raised" and fault.first.place.line:
                yield _split(source, line)
            seconds = HANG_SECONDS if fault.is_hang else PROCESS_SECONDS
            # A crash or a hang would take pytest along, and an error in a thread would not fail it.
            yield (
                ["import subprocess", "import sys", "", f"SCRIPT = r'''\n{source}'''"],
                'command = [sys.executable, "-c", SCRIPT]\n'
                "ran = subprocess.run(command, stderr=subprocess.PIPE,"
                f" timeout={seconds})\n"
                'assert ran.returncode == 0 and b"Traceback" not in ran.stderr,'
                " ran.stderr.decode()",
            )

    def _of_warning(self, message: str) -> Iterator[Draft]:
        if self.discretion.permits(message):
            (imports, body), start = _split(*self.script), message[:MESSAGE_START]
            yield (
                ["import warnings", "", *imports],
                "with warnings.catch_warnings(record=True) as caught:\n"
                f'    warnings.simplefilter("always")\n{_indented(body)}\n'
                f"assert not [one for one in caught if str(one.message).startswith({start!r})]",
            )

    def _of_text(self, shown: Showing) -> Iterator[Draft]:
        """For what is printed in a loop, in a function or by a library."""
        expected = showing.printed(shown.runs.good)
        if len(expected) <= MAX_LENGTH and self.discretion.permits(expected):
            imports, body = _split(shown.source, 0)
            yield imports, f"{body}\nassert capsys.readouterr().out == {expected!r}"

    def _of_value(self, fault: Values) -> Iterator[Draft]:
        tree = ast.parse(self.script.source)
        statement = flat.statement_at(tree, self.script.line)
        printed = showing.printed_by(statement)
        if not (statement and printed and statement in tree.body):
            return
        value = printed[0] if len(printed) == 1 else ast.List(printed, ast.Load())
        start = "\n".join(self.script.source.split("\n")[: statement.lineno - 1])
        start += f"\nresult = {ast.unparse(value)}"
        probe = f"{PROBE}{start}\n_probe(result)"
        _, probed = by_hand.among_the_users_files(self.good, probe, self.reader.limit)
        views: dict[str, str] = {}
        with suppress(ValueError, IndexError):
            views = json.loads(showing.printed(probed).splitlines()[-1])
        imports, body = _split(start, 0)
        # A tenth of what went wrong, so that the test still fails for a change that small.
        tolerance = float(f"{min(LOOSEST_TOLERANCE, fault.difference.max_rel / 10 or 1):.0e}")
        for view, expected in views.items():
            if not self.discretion.permits(expected):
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


def _docstring(fault: Finding, is_benchmark: bool) -> str:
    good, bad = fault.sides.map(lambda side: side.label.replace('"', "'").replace("\\", "/"))
    if is_benchmark:
        return f'"""A benchmark: run it with `pytest -s`. {bad} costs more than {good}."""'
    return f'"""It passes with {good}, and fails with {bad}."""'


def _moving_apart(luggage: Luggage) -> str:
    """Lines that move to `tmp_path`, with the script's data and the folders that it uses."""
    data = [path for path in luggage.files if path.suffix not in CODE]
    data = [path for path in data if path.is_relative_to(luggage.working)]
    lines = []
    for folder in sorted({*luggage.folders, *(path.parent for path in data)}):
        if luggage.working in folder.parents:
            lines.append(f"(tmp_path / {luggage.name(folder)!r}).mkdir(parents=True)")
    for name in map(luggage.name, data):
        lines.append(f"(tmp_path / {name!r}).write_bytes(open({name!r}, 'rb').read())")
    return "\n".join([*lines, "monkeypatch.chdir(tmp_path)\n"])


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
