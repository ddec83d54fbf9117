"""Which variables the statements of a cell read and set."""

import ast
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from workbook.records import ipynb

FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
FILLING_METHODS = {"append", "extend", "insert", "add", "update", "setdefault"}
RUNS_ELSEWHERE = re.compile(r"\s*%%(workload|sides)\b")  # its names are a subject's


class Statement(NamedTuple):
    node: ast.stmt
    reads: set[str]
    sets: set[str]

    @property
    def calls(self) -> bool:
        return any(isinstance(node, ast.Call) for node in ast.walk(self.node))


@lru_cache(512)
def statements(cell: str) -> list[Statement]:
    if RUNS_ELSEWHERE.match(cell):
        return []
    body = ipynb.syntax(re.sub(r"(?m)^(\s*)%time +", r"\1", cell)).body
    return [Statement(node, _read_by(node), set(_set_by(node))) for node in body]


def _read_by(statement: ast.stmt) -> set[str]:
    """Without its own loop variables, arguments and the like."""
    nodes = list(ast.walk(statement))
    names = [node for node in nodes if isinstance(node, ast.Name)]
    own = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    if not isinstance(statement, FUNCTIONS | ast.ClassDef):
        loops = [node.target for node in nodes if isinstance(node, ast.For)]
        own -= set(_set_by(statement)).difference(*map(_set_by, loops))  # as in `n = n + 1`
    added_to = [node.target for node in nodes if isinstance(node, ast.AugAssign)]
    return {one.id for one in names if isinstance(one.ctx, ast.Load) or one in added_to} - own


def _set_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.Name(id=name, ctx=ast.Store()):
            yield name
        case ast.Subscript(whole, ctx=ast.Store()) | ast.Attribute(whole, ctx=ast.Store()):
            yield from _holder_of(whole)
        case ast.Expr(ast.Call(ast.Attribute(whole, method))) if method in FILLING_METHODS:
            yield from _holder_of(whole)
        case ast.comprehension():
            pass  # its variable ends with it
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _set_by(child)


def _holder_of(part: ast.expr) -> list[str]:
    """`a`, of `a["b"].c`."""
    while isinstance(part, ast.Subscript | ast.Attribute):
        part = part.value
    return [part.id] if isinstance(part, ast.Name) else []
