"""Editing a script that has one statement to a line. No edit moves a line, so lines name places."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator

Block = list[ast.stmt]
DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
IMPORTS = ast.Import | ast.ImportFrom
SEEDING = re.compile(r"(?i)seed|random_?state|default_rng|\bRandom\b|PRNGKey")
DRAWING = re.compile(r"(?i)rand|shuffle|sample|nn\.")


def lines_of(statement: ast.stmt) -> range:
    """Counted from one, with any decorators."""
    decorators = getattr(statement, "decorator_list", [])
    first = min(node.lineno for node in (statement, *decorators))
    return range(first, (statement.end_lineno or first) + 1)


def blocks_of(tree: ast.AST) -> Iterator[Block]:
    for node in ast.walk(tree):
        for name in ("body", "orelse", "finalbody"):
            block = getattr(node, name, None)
            if isinstance(block, list) and block:
                yield block


def names_in(node: ast.AST) -> set[str]:
    """With those of parameters, by which a test asks for its fixtures."""
    parts = list(ast.walk(node))
    parameters = {part.arg for part in parts if isinstance(part, ast.arg)}
    return parameters | {part.id for part in parts if isinstance(part, ast.Name)}


def uses_and_bindings(nodes: Iterable[ast.AST]) -> tuple[Counter[str], Counter[str]]:
    uses, bindings = Counter[str](), Counter[str]()
    for part in (part for node in nodes for part in ast.walk(node)):
        if isinstance(part, ast.Name):
            (uses if isinstance(part.ctx, ast.Load) else bindings)[part.id] += 1
        elif isinstance(part, ast.alias):
            bindings[name_of(part)] += 1
        elif isinstance(part, ast.arg):
            bindings[part.arg] += 1
        elif isinstance(part, DEFINITIONS):
            bindings[part.name] += 1
    return uses, bindings


def bound_by(statement: ast.stmt) -> set[str]:
    """The names that it assigns, defines or imports."""
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    bound = set()
    for node in ast.walk(statement):
        if isinstance(node, ast.alias):
            bound.add(name_of(node))
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
    return bound


def name_of(alias: ast.alias) -> str:
    return (alias.asname or alias.name).split(".")[0]


def root_of(node: ast.AST) -> str:
    """`a`, for `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def without(source: str, statements: Iterable[ast.stmt]) -> str:
    lines = source.split("\n")
    for statement in statements:
        for number in lines_of(statement):
            lines[number - 1] = ""
    return "\n".join(lines)


def replaced(source: str, old: ast.expr | ast.stmt, new: ast.AST | str) -> str:
    """`old` lies on one line."""
    lines = source.split("\n")
    line = lines[old.lineno - 1].encode()  # ast counts columns in bytes
    text = new if isinstance(new, str) else ast.unparse(new)
    lines[old.lineno - 1] = (
        line[: old.col_offset] + text.encode() + line[old.end_col_offset :]
    ).decode()
    return "\n".join(lines)


def unwrapped(source: str, statement: ast.stmt, block: Block) -> str:
    """With one of a compound statement's blocks in its place."""
    lines, kept = source.split("\n"), range(lines_of(block[0]).start, lines_of(block[-1]).stop)
    indent = block[0].col_offset - statement.col_offset
    for number in lines_of(statement):
        lines[number - 1] = lines[number - 1][indent:] if number in kept else ""
    return "\n".join(lines)


def size_of(source: str) -> tuple[int, int, float]:
    """What shrinking lowers: the lines, then the characters, then the numbers."""
    lines = list(filter(str.strip, source.split("\n")))
    return len(lines), sum(map(len, lines)), sum(map(float, re.findall(r"\b\d{1,15}\b", source)))
