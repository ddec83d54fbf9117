"""The statements that have run on the sides, and those of them that a later cell needs."""

import ast
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from workbook.records import ipynb
from workbook.subjects.live import Outcome
from workbook.subjects.script_source import ScriptSource

ONLY_SHOWING = ("print", "display")


class Statement(NamedTuple):
    """A whole line at least, at the top level of a cell."""

    cell: int  # counts the cells that have run
    place: int  # in its cell
    code: str
    sides: frozenset[str]  # the labels of those on which it ran to its end
    was_shown: bool  # whether it is a last expression, whose value the cell showed


def statements(cell: int, code: str, outcomes: dict[str, Outcome]) -> list[Statement]:
    """Without those that no side finished."""
    lines = code.split("\n")
    nodes = [] if code.startswith("%%") else ipynb.syntax(code).body
    starts = {node.lineno for node in nodes if node.col_offset > 0}  # after a semicolon
    ends = sorted({node.end_lineno or 0 for node in nodes[:-1]} - starts | {len(lines)})
    ends = [end for end in ends if not any(_spans(node, end) for node in nodes)]
    kinds = [output["output_type"] for outcome in outcomes.values() for output in outcome.outputs]
    found = []
    for start, end in zip([0, *ends], ends, strict=False):
        sides = [label for label, one in outcomes.items() if one.line is None or one.line > end]
        was_shown = end == len(lines) and "execute_result" in kinds and not starts
        if sides:
            own = "\n".join(lines[start:end])
            found.append(Statement(cell, start, own, frozenset(sides), was_shown))
    return found


def _spans(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line < (node.end_lineno or 0)


def as_cells(history: Iterable[Statement]) -> dict[int, str]:
    """By their counts. Blank lines stand for what is left out, so each line keeps its place."""
    cells: dict[int, list[str]] = {}
    for one in sorted(history, key=lambda one: one[:2]):
        lines = cells.setdefault(one.cell, [])
        lines += [""] * (one.place - len(lines)) + one.code.split("\n")
    return {cell: "\n".join(lines) for cell, lines in cells.items()}


def undefined(code: str) -> set[str]:
    """The names that it reads, and never sets."""
    return set(ScriptSource(ast.unparse(ipynb.syntax(code)), Path()).undefined)


def needed(history: Sequence[Statement], code: str) -> list[Statement]:
    """Those that make or change what the code reads, going by names. So it is only a guess."""
    wanted, kept = _read(ipynb.syntax(code)), []
    for statement in reversed(history):
        tree = ipynb.syntax(statement.code)
        if not statement.was_shown and wanted & _changed(tree):
            kept.append(statement)
            wanted = (wanted - _replaced(tree)) | _read(tree)
    return kept


def can_repeat(code: str, line: int | None) -> bool:
    """Whether, going by names, a cell that failed at this line left what it starts from alone."""
    if line is None or code.startswith("%%"):
        return False
    nodes = [node for node in ipynb.syntax(code).body if node.lineno <= line]
    if nodes and isinstance(nodes[-1], ast.Expr):  # which it has not finished
        nodes.pop()
    own: set[str] = set()
    taken: set[str] = set()
    for node in nodes:
        tree = ast.Module([node], [])
        taken |= _read(tree) - own
        if taken & _changed(tree):
            return False
        own |= _changed(tree) if isinstance(node, ast.Import | ast.ImportFrom) else _replaced(tree)
    return True


def shows_something(statement: Statement) -> bool:
    return statement.was_shown or not _read(ipynb.syntax(statement.code)).isdisjoint(ONLY_SHOWING)


def _read(tree: ast.AST) -> set[str]:
    names = [node for node in ast.walk(tree) if isinstance(node, ast.Name)]
    updated = [node.target for node in ast.walk(tree) if isinstance(node, ast.AugAssign)]
    read = {name.id for name in names if not isinstance(name.ctx, ast.Store) or name in updated}
    texts = [str(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    return read | set(re.findall(r"\w+", " ".join(texts)))  # a query or a formula names variables


def _replaced(tree: ast.Module) -> set[str]:
    """The names whose earlier values it is sure to drop."""
    targets = [one for node in tree.body if isinstance(node, ast.Assign) for one in node.targets]
    return {target.id for target in targets if isinstance(target, ast.Name)}


def _changed(tree: ast.Module) -> set[str]:
    """What it binds or assigns into, and all that takes part in a call whose result is unused."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(getattr(node, "ctx", None), ast.Store | ast.Del) or _is_an_action(node):
            names |= {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
    return names


def _is_an_action(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        return ast.unparse(node.value.func) not in ONLY_SHOWING
    return False
