"""One benchmark of a script, without the set-up that only the other benchmarks use."""

import ast
import re
from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass
from itertools import pairwise

from workbook.subjects.script_source import FUNCTIONS, ScriptSource, bound_in, free_names


@dataclass(eq=False)
class Piece:
    """A statement at the top level, or one name of an import there."""

    node: ast.stmt
    sets: set[str]


def only_for(benchmark: str, script: ScriptSource) -> str:
    """Every line keeps its number. What no benchmark names stays, since it may act on them all."""
    if any(a.lineno < b.lineno == a.end_lineno for a, b in pairwise(script.tree.body)):
        return script.source  # a statement follows one of several lines, after a semicolon
    pieces = list(_pieces(script.tree))
    others = set(script.benchmarks) - {benchmark}
    theirs = _with_needs([one for one in pieces if one.sets & others], pieces)
    kept = _with_needs([one for one in pieces if one not in theirs], pieces)
    lines = list(script.lines)
    for node in (one.node for one in pieces if one not in kept):
        first = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        for number in range(first, (node.end_lineno or first) + 1):
            beside = [one.node for one in pieces if one in kept and one.node.lineno == number]
            lines[number - 1] = "; ".join(map(ast.unparse, beside))
    return "\n".join(lines)


def _pieces(tree: ast.Module) -> Iterator[Piece]:
    variables: set[str] = set()
    for node in tree.body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                single = copy(node)
                single.names = [alias]
                yield Piece(single, bound_in(alias))
        elif isinstance(node, FUNCTIONS | ast.ClassDef):
            yield Piece(node, {node.name})
        else:
            variables |= bound_in(node)
            changed = re.findall(r"^(\w+)[.\[]", ast.unparse(node))  # as in `table.sort()`
            yield Piece(node, bound_in(node) | variables.intersection(changed))


def _with_needs(start: list[Piece], pieces: list[Piece]) -> set[Piece]:
    reached, new = set[Piece](), set(start)
    while new:
        reached |= new
        names = {name for one in new for name in free_names(one.node)}
        new = {one for one in pieces if one.sets & names} - reached
    return reached
