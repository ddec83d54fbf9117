"""Any script as a flat program, with one statement to a line, that shows its own fault."""

import ast
import re
from itertools import takewhile
from typing import NamedTuple

from workbook.measure.finding import Finding
from workbook.measure.memory.growth import Memory
from workbook.measure.time.ratios import Timing
from workbook.measure.values.result import Values
from workbook.subjects.workload import Case
from workbook.triage.shrink import edits

TIMED_SECONDS, LEAKED_MIB = 0.3, 20  # that the calls of a function are to take on the bad side
# For each module: the sign that a script draws from it, and the import and function that seed it.
SEEDS = {
    "random": (r"(?<![\w.])random\.", "import random", "random.seed"),
    "numpy": (r"\b(np|numpy)\.random\.(?!default_rng)", "import numpy as np", "np.random.seed"),
    "torch": (r"\btorch\.rand|\bnn\.", "import torch", "torch.manual_seed"),
}


class Flat(NamedTuple):
    source: str
    line: int  # at which the fault shows; 0 if that is no one line


def of(case: Case, fault: Finding) -> Flat:
    tree = ast.parse(case.workload.source)
    if case.kind.is_script:
        target = _shown_place(tree, fault)
        _inline_main(tree)
    else:
        target = _call_for_the_fault(tree, case, fault)
    if "display" in edits.names_in(tree) - set().union(*map(edits.bound_by, tree.body)):
        _print_for_display(tree)
    if isinstance(fault, Values):
        _seed(tree, fault.pairs[0].seed or 0)
    for block in edits.blocks_of(tree):  # a docstring would take several lines
        block[:] = [one for one in block if not _is_text(one)] or [ast.Pass()]
    source = ast.unparse(ast.fix_missing_locations(tree))
    pairs = zip(_statements(tree), _statements(ast.parse(source)), strict=True)
    return Flat(source, next((new.lineno for old, new in pairs if old is target), 0))


def tidied(source: str, original: str) -> str:
    """Without the gaps that cutting left, and with any untouched statement as it was written."""
    written, lines = {}, original.encode().splitlines(keepends=True)
    for statement in ast.parse(original).body:
        if not getattr(statement, "decorator_list", None):
            written[ast.dump(statement)] = _segment(lines, statement)
    parts, previous = [], None
    for statement in ast.parse(source).body:
        ends_imports = isinstance(previous, edits.IMPORTS) and not isinstance(
            statement, edits.IMPORTS
        )
        is_apart = any(isinstance(one, edits.DEFINITIONS) for one in (previous, statement))
        if previous and (ends_imports or is_apart):
            parts.append("")
        parts.append(written.get(ast.dump(statement)) or ast.unparse(statement))
        previous = statement
    return "\n".join(parts) + "\n"


def _segment(lines: list[bytes], statement: ast.stmt) -> str:
    """`ast.get_source_segment` would split the whole script again for each statement."""
    own = lines[statement.lineno - 1 : statement.end_lineno]
    own[-1] = own[-1][: statement.end_col_offset]
    return b"".join(own)[statement.col_offset :].decode()


def moved(flat: Flat, source: str) -> Flat:
    """The same program, laid out otherwise."""
    pairs = zip(_statements(ast.parse(flat.source)), _statements(ast.parse(source)), strict=True)
    return Flat(source, next((new.lineno for old, new in pairs if old.lineno == flat.line), 0))


def statement_at(tree: ast.AST, line: int) -> ast.stmt | None:
    """Of those that share a line, the last: imports may have been put in front of it."""
    on_the_line = [one for one in _statements(tree) if line in (one.lineno, edits.lines_of(one)[0])]
    outermost = [one for one in on_the_line if not any(_holds(x, one) for x in on_the_line)]
    return outermost[-1] if outermost else None


def _holds(outer: ast.stmt, inner: ast.stmt) -> bool:
    return outer is not inner and any(node is inner for node in ast.walk(outer))


def _statements(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def _is_text(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def _shown_place(tree: ast.Module, fault: Finding) -> ast.stmt | None:
    """A value that the script only computes gets printed."""
    if not isinstance(fault, Values):
        return statement_at(tree, fault.place.line) if fault.place else None
    output = (fault.fault and fault.fault.output) or fault.differing[0]
    target = statement_at(tree, output.place.line)
    if output.kind == "variable" and output.name.isidentifier():
        target = ast.parse(f"print({output.name})").body[0]
        tree.body.append(target)
    elif output.kind == "expression" and isinstance(target, ast.Expr):
        target.value = _printing(target.value)
    return target


def _printing(value: ast.expr) -> ast.Call:
    return ast.Call(ast.Name("print", ast.Load()), [value], [])


def _seed(tree: ast.Module, seed: int) -> None:
    """Our runs seed these generators from outside, and its reader's would not."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and ast.unparse(node).endswith("default_rng()"):
            node.args = [ast.Constant(seed)]
    source, lines = ast.unparse(tree), []
    heading = list(takewhile(lambda one: isinstance(one, edits.IMPORTS), tree.body))
    plain = [one for one in ast.walk(tree) if isinstance(one, ast.Import)]
    imported = {alias.name.partition(".")[0] for one in plain for alias in one.names}
    for module, (sign, needed, call) in SEEDS.items():
        if module in imported and re.search(sign, source) and f"{call}(" not in source:
            lines += [needed] * (needed not in map(ast.unparse, heading)) + [f"{call}({seed})"]
    tree.body[len(heading) : len(heading)] = ast.parse("\n".join(lines)).body


def _print_for_display(tree: ast.Module) -> None:
    """Only IPython has `display` without an import."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and node.id == "display":
            node.id = "print"


def _inline_main(tree: ast.Module) -> None:
    for statement in list(tree.body):
        if isinstance(statement, ast.If) and "__name__ ==" in ast.unparse(statement.test):
            if "Pool" in ast.unparse(tree) or "Process" in ast.unparse(tree):
                return  # its children import it
            _put_in_place(tree, statement, statement.body)
    main = _flat_function(tree, "main")
    calls = [one for one in tree.body if ast.unparse(one) == "main()"]
    if main and len(calls) == 1 and not any(isinstance(one, ast.Return) for one in main.body):
        tree.body.remove(main)
        _put_in_place(tree, calls[0], main.body)


def _put_in_place(tree: ast.Module, old: ast.stmt, new: list[ast.stmt]) -> None:
    index = tree.body.index(old)
    tree.body[index : index + 1] = new


def _flat_function(tree: ast.Module, name: str) -> ast.FunctionDef | None:
    """If its body could stand at the top level, but for a `return` at its very end."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == name:
            inner = [part for part in ast.walk(node) if part is not node.body[-1]]
            needs_it = ast.Return | ast.Yield | ast.YieldFrom | ast.Global | ast.Nonlocal
            is_plain = not (node.decorator_list or ast.unparse(node.args))
            return node if is_plain and not any(isinstance(x, needs_it) for x in inner) else None
    return None


def _call_for_the_fault(tree: ast.Module, case: Case, fault: Finding) -> ast.stmt:
    """Has the function's result printed, or its work repeated. Returns where the fault shows."""
    arguments = ", ".join(f"{name}={value!r}" for name, value in case.arguments.items())
    body = ast.parse(f"{case.function}({arguments})").body
    if function := _flat_function(tree, case.function):
        tree.body.remove(function)
        body = function.body
        if isinstance(body[-1], ast.Return):
            body[-1] = ast.Expr(body[-1].value or ast.Constant(None))
    if isinstance(fault, Values) and isinstance(body[-1], ast.Expr):
        body[-1].value = _printing(body[-1].value)
    if isinstance(fault, Timing | Memory):
        loop = ast.parse(f"for _ in range({_calls(fault)}): pass").body[0]
        assert isinstance(loop, ast.For)
        loop.body, body = body, [loop]
    tree.body += body
    return body[-1]


def _calls(fault: Timing | Memory) -> int:
    if isinstance(fault, Memory):
        leaked = fault.bad_growth - fault.good_growth
        calls = fault.calls * LEAKED_MIB / leaked if fault.keeps_growing else 1
    else:
        calls = TIMED_SECONDS / fault.bad.typical()
    return max(1, int(float(f"{calls:.1g}")))  # a round number
