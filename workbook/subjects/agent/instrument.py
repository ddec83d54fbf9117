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
WRITING_METHODS = ("write", "write_text", "write_bytes", "writerow")


def instrumented(source: str, filename: str, keep_going: bool, entry: str) -> "Any":
    return compiled(marked(ast.parse(source, filename), keep_going, entry), filename)


def compiled(code: "Any", filename: str, mode: str = "exec") -> "Any":
    flags = getattr(ast, "PyCF_ALLOW_TOP_LEVEL_AWAIT", 0)
    return compile(code, filename, mode, flags, dont_inherit=True)


def marked(tree: "Any", keep_going: bool = False, entry: str = "main") -> "Any":
    """With `keep_going`, a statement that raises ends only itself."""
    # The docstring and any __future__ imports must stay first.
    start = 1 if ast.get_docstring(tree) is not None else 0
    while start < len(tree.body) and getattr(tree.body[start], "module", "") == "__future__":
        start += 1
    uses = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == entry]
    runs_once = len(uses) == 1 or entry != "main"  # any other entry is called by workbook
    body = tree.body[:start]
    statement: "Any"
    for statement in tree.body[start:]:
        if runs_once and _is_undecorated_function(statement, entry):
            keep = _watcher_statement("try: pass\nfinally: {}.keep(locals())", statement)
            keep.body = _block(statement.body, session=False)
            statement.body = [keep]
        block = _block([statement], session=keep_going)
        if keep_going:
            guard = _watcher_statement(
                "try: pass\nexcept Exception as __error: {}.fail(__error)", statement
            )
            guard.body = block
            block = [guard]
        body += block
    tree.body = body
    return ast.fix_missing_locations(tree)


def _is_undecorated_function(node: "Any", name: str) -> bool:
    return isinstance(node, FUNCTIONS) and node.name == name and not node.decorator_list


def _block(statements: "List[Any]", session: bool, in_loop: bool = False) -> "List[Any]":
    """A loop counts as one step, so inside it only what is printed is watched."""
    marked = []
    node: "Any"
    for node in statements:
        if not in_loop and not isinstance(node, ast.Global):
            marked.append(_beginning(node, statements))
        if isinstance(node, ast.Expr):
            _watch_expression(node, session, in_loop)
        elif isinstance(node, ast.Return) and node.value and not in_loop:
            call = _watcher_statement("{}.returned()", node).value
            call.args.append(node.value)
            node.value = call
        elif not isinstance(node, (*FUNCTIONS, ast.ClassDef)):
            _mark_inner_blocks(node, in_loop or isinstance(node, LOOPS))
        marked.append(node)
    return marked


def _beginning(node: "Any", neighbours: "List[Any]") -> "Any":
    """The call that tells the watcher that a statement begins."""
    kind, name = "other", ""
    if isinstance(node, LOOPS):
        kind = "loop"
    elif isinstance(node, IMPORTS):
        kind = "import"
        # A step is known by its line, so imports that share theirs with other code need a name.
        on_its_line = [other for other in neighbours if other.lineno == node.lineno]
        if not all(isinstance(other, IMPORTS) for other in on_its_line):
            name = "the imports"
    return _watcher_statement("{{}}.begin({}, {!r}, {!r})".format(node.lineno, kind, name), node)


def _mark_inner_blocks(node: "Any", in_loop: bool) -> None:
    for clause in [node, *getattr(node, "handlers", [])]:
        for field in ("body", "orelse", "finalbody"):
            statements = getattr(clause, field, None)
            if statements:
                setattr(clause, field, _block(statements, session=False, in_loop=in_loop))


def _watch_expression(node: "Any", session: bool, in_loop: bool) -> None:
    value = node.value
    if isinstance(value, ast.Call) and getattr(value.func, "id", "") in ("print", "display"):
        value.args.insert(0, value.func)
        value.func = _watcher_statement("{}.show", node).value
    elif not in_loop and not _writes(value):
        node.value = _watcher_statement("{{}}.value({!r})".format(session), node).value
        node.value.args.append(value)


def _writes(value: "Any") -> bool:
    """Such a call returns a length. What it wrote is compared where it went."""
    return isinstance(value, ast.Call) and getattr(value.func, "attr", "") in WRITING_METHODS


def _watcher_statement(template: str, at: "Any") -> "Any":
    """A statement that calls the watcher, on the line of another. `{}` stands for the watcher."""
    statement = ast.parse(template.format(WATCHER)).body[0]
    for node in ast.walk(statement):
        if hasattr(node, "lineno"):
            vars(node).update(
                lineno=at.lineno, end_lineno=at.lineno, col_offset=0, end_col_offset=0
            )
    return statement
