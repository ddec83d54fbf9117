"""Marks a script's statements for the watcher, and leaves all that they do as it was.

Only straight-line code is touched: the top level, and a main() that is called once. Other
functions stay as they are, since compilers such as numba read them.
"""

import ast

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, List

WATCHER = "__workbook__"
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
IMPORTS = (ast.Import, ast.ImportFrom)
LOOPS = (ast.For, ast.AsyncFor, ast.While)


def instrumented(source: str, filename: str, keep_going: bool, entry: str) -> "Any":
    """The script's code. With `keep_going`, a statement that raises ends only itself."""
    tree = ast.parse(source, filename)
    start = 1 if ast.get_docstring(tree) is not None else 0
    while start < len(tree.body) and getattr(tree.body[start], "module", "") == "__future__":
        start += 1
    uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == entry]
    body = tree.body[:start]
    for statement in tree.body[start:]:
        if (
            isinstance(statement, FUNCTIONS)
            and statement.name == entry
            and (len(uses) == 1 or entry != "main")
            and not statement.decorator_list
        ):
            keep = _parsed("try: pass\nfinally: {}.keep(locals())", statement)
            keep.body = _block(statement.body, False)
            statement.body = [keep]
        marked = _block([statement], keep_going)
        if keep_going:
            guard = _parsed("try: pass\nexcept Exception as __error: {}.fail(__error)", statement)
            guard.body = marked
            marked = [guard]
        body += marked
    tree.body = body
    flags = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
    return compile(ast.fix_missing_locations(tree), filename, "exec", flags, dont_inherit=True)


def _block(statements: "List[Any]", session: bool, in_loop: bool = False) -> "List[Any]":
    marked = []
    node: "Any"
    for node in statements:
        if isinstance(node, ast.Global):
            marked.append(node)
            continue
        if not in_loop:
            kind = "import" if isinstance(node, IMPORTS) else "other"
            kind = "loop" if isinstance(node, LOOPS) else kind
            shares_line = kind == "import" and any(
                other.lineno == node.lineno and not isinstance(other, IMPORTS)
                for other in statements
            )
            call = "{{}}.begin({}, {!r}, {!r})".format(
                node.lineno, kind, "the imports" if shares_line else ""
            )
            marked.append(_parsed(call, node))
        if isinstance(node, ast.Expr):
            _watch_expression(node, session, in_loop)
        elif isinstance(node, ast.Return) and node.value and not in_loop:
            call = _parsed("{}.returned()", node).value
            call.args.append(node.value)
            node.value = call
        elif not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            inside = in_loop or isinstance(node, LOOPS)
            for holder in [node, *getattr(node, "handlers", [])]:
                for part in ("body", "orelse", "finalbody"):
                    if getattr(holder, part, None):
                        setattr(holder, part, _block(getattr(holder, part), False, inside))
        marked.append(node)
    return marked


def _watch_expression(node: "Any", session: bool, in_loop: bool) -> None:
    value = node.value
    if isinstance(value, ast.Call) and getattr(value.func, "id", "") in ("print", "display"):
        value.args.insert(0, value.func)
        value.func = _parsed("{}.show", node).value
    elif not in_loop:
        node.value = _parsed("{{}}.value({!r})".format(session), node).value
        node.value.args.append(value)


def _parsed(template: str, at: "Any") -> "Any":
    """A statement that calls the watcher, on the line of another."""
    statement = ast.parse(template.format(WATCHER)).body[0]
    for node in ast.walk(statement):
        if hasattr(node, "lineno"):
            vars(node).update(
                lineno=at.lineno, end_lineno=at.lineno, col_offset=0, end_col_offset=0
            )
    return statement
