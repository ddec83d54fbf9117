"""The ways to make a script smaller. Each gives candidates, the boldest first, and runs nothing."""

import ast
import copy
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import filterfalse
from typing import TypeVar

from workbook.triage.shrink import edits
from workbook.triage.shrink.edits import DEFINITIONS, IMPORTS, SEEDING

T = TypeVar("T")
# Given a script and the line at which its fault shows, which is 0 if that is no one line.
Pass = Callable[[str, int], Iterator[str]]
PYTESTS_HOOKS = ("setup_", "teardown_", "setUp", "tearDown", "pytest_")
SMALLEST_SIZE = 4  # a number up to this is more likely an axis or a value than a size


def drop_other_tests(source: str, line: int) -> Iterator[str]:
    """For a pytest file. The fixtures that only those needed go with them."""
    tree = ast.parse(source)
    tests = list(filter(_is_test, tree.body))
    for holder in tree.body:
        if isinstance(holder, ast.ClassDef) and line in edits.lines_of(holder):
            tests += filter(_is_test, holder.body)
    yield edits.without(source, (one for one in tests if line not in edits.lines_of(one)))


def _is_test(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ClassDef) and any(map(_is_test, statement.body)):
        return True
    return isinstance(statement, DEFINITIONS) and statement.name.startswith("test")


def keep_what_feeds_the_line(source: str, line: int) -> Iterator[str]:
    """For a long script, most of which has nothing to do with the fault."""
    body = ast.parse(source).body
    holder = next((one for one in body if line in edits.lines_of(one)), None)
    if not holder:
        return
    earlier = body[: body.index(holder)]
    for follows_calls in (False, True):
        kept = _feeding(holder, earlier, follows_calls)
        yield edits.without(source, (one for one in body if one not in kept))


def _feeding(last: ast.stmt, earlier: list[ast.stmt], follows_calls: bool) -> set[ast.stmt]:
    """With `follows_calls`, whatever mentions a value that is needed may have changed it."""
    imported = set().union(*(edits.bound_by(one) for one in earlier if isinstance(one, IMPORTS)))
    touching = defaultdict(list)  # by name
    for statement in earlier:
        touched = edits.bound_by(statement) | (_changed_by(statement) - imported)
        if follows_calls and not isinstance(statement, DEFINITIONS):
            touched |= (edits.names_in(statement) - imported) | _changed_by(statement)
        for name in touched:
            touching[name].append(statement)
    kept: set[ast.stmt] = set()
    pending = [last, *filter(_only_seeds, earlier), *touching["*"]]
    while pending:
        statement = pending.pop()
        if statement not in kept:
            kept.add(statement)
            for name in edits.names_in(statement):
                pending += touching.pop(name, [])
    return kept


def _changed_by(statement: ast.stmt) -> set[str]:
    """As `a` is by `a[0] = 1` and by `a.fit()`."""
    changed = set()
    for node in [] if isinstance(statement, DEFINITIONS) else ast.walk(statement):
        is_store = isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        if is_store and isinstance(node, ast.Attribute | ast.Subscript):
            changed.add(edits.root_of(node))
        elif isinstance(node, ast.Expr) and isinstance(
            getattr(node.value, "func", 0), ast.Attribute
        ):
            changed.add(edits.root_of(node.value))
    return changed


def _only_seeds(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and "seed(" in ast.unparse(statement)


def drop_statements(source: str, line: int) -> Iterator[str]:
    """For what is left: runs of statements, in the bodies of functions and loops too."""
    tree = ast.parse(source)
    all_uses, all_bindings = edits.uses_and_bindings([tree])

    def is_needed(chunk: Sequence[ast.stmt]) -> bool:
        """It alone gives a name that the rest uses. To ask so takes no look at the rest."""
        uses, bindings = edits.uses_and_bindings(chunk)
        given = (name for name in bindings if bindings[name] == all_bindings[name])
        return any(uses[name] < all_uses[name] for name in given)

    for block in edits.blocks_of(tree):
        droppable = [one for one in block if line not in edits.lines_of(one)]
        for chunk in filterfalse(is_needed, _chunks(droppable)):
            candidate = edits.without(source, chunk)
            if len(chunk) == len(block):
                candidate = _with_pass(candidate, chunk[0])
            # workbook's own seed would hide that a reader gets other numbers.
            if not (any(map(_only_seeds, chunk)) and edits.DRAWING.search(candidate)):
                yield candidate


def _with_pass(source: str, at: ast.stmt) -> str:
    lines = source.split("\n")
    lines[at.lineno - 1] = " " * at.col_offset + "pass"
    return "\n".join(lines)


def unwrap_blocks(source: str, line: int) -> Iterator[str]:
    """For a fault that needs one round of a loop, or one branch, and no handler."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.If | ast.With | ast.Try | ast.For | ast.While):
            for block in filter(None, (node.body, getattr(node, "orelse", None))):
                yield edits.unwrapped(source, node, block)


def drop_elements(source: str, line: int) -> Iterator[str]:
    """For data that is written out: rows, columns and entries."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.List | ast.Tuple | ast.Set) and not _is_stored(node):
            for chunk in _chunks(node.elts):
                smaller = copy.copy(node)
                smaller.elts = [element for element in node.elts if element not in chunk]
                if smaller.elts:
                    yield edits.replaced(source, node, smaller)
        elif isinstance(node, ast.Dict):
            for dropped in _chunks(range(len(node.keys))):
                kept = [index for index in range(len(node.keys)) if index not in dropped]
                keys, values = [node.keys[i] for i in kept], [node.values[i] for i in kept]
                if kept:
                    yield edits.replaced(source, node, ast.Dict(keys, values))


def _is_stored(node: ast.AST) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


def drop_arguments(source: str, line: int) -> Iterator[str]:
    """For options that play no part, and labels that are only printed. Seeds stay."""
    for node in ast.walk(ast.parse(source)):
        if not isinstance(node, ast.Call) or SEEDING.search(ast.unparse(node.func)):
            continue
        optional: list[ast.AST] = [
            one for one in node.keywords if not SEEDING.search(one.arg or "")
        ]
        if len(node.args) > 1:
            optional += node.args if edits.root_of(node.func) == "print" else node.args[-1:]
        for argument in optional:
            arguments = [one for one in node.args if one is not argument]
            keywords = [one for one in node.keywords if one is not argument]
            yield edits.replaced(source, node, ast.Call(node.func, arguments, keywords))


def drop_fixtures(source: str, line: int) -> Iterator[str]:
    """For a test that asks for more than it still uses."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef) and _is_test(node):
            uses, _ = edits.uses_and_bindings([node])
            for unused in (one for one in node.args.args if not uses[one.arg]):
                smaller = copy.copy(node.args)
                smaller.args = [one for one in node.args.args if one is not unused]
                lines = source.split("\n")
                heading = f"def {node.name}({ast.unparse(smaller)}):"
                lines[node.lineno - 1] = " " * node.col_offset + heading
                yield "\n".join(lines)


def lower_sizes(source: str, line: int) -> Iterator[str]:
    """For arrays and loops that are larger than the fault needs. Equal sizes go down together."""
    tree = ast.parse(source)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call | ast.keyword)]
    seeds = [node for node in calls if SEEDING.search(_title(node))]
    spared = {part for node in seeds for part in ast.walk(node)}
    numbers = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    numbers = [node for node in numbers if type(node.value) is int and node not in spared]
    sizes = {node.value for node in numbers if isinstance(node.value, int)}
    for size in sorted((size for size in sizes if size > SMALLEST_SIZE), reverse=True):
        places = [node for node in numbers if node.value == size]
        for smaller in dict.fromkeys(max(2, size // step) for step in (size, 10, 2)):
            candidate = source
            for node in sorted(places, key=lambda node: -node.col_offset):
                candidate = edits.replaced(candidate, node, str(smaller))
            yield candidate


def _title(node: ast.Call | ast.keyword) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else node.arg or ""


def without_unused(source: str, line: int) -> str:
    """After any cut: imports and definitions that nothing mentions any more."""
    tree = ast.parse(source)
    mentions = Counter(name for statement in tree.body for name in edits.names_in(statement))
    unused = []
    for statement in reversed(tree.body):  # so a helper goes with the only function that used it
        if not isinstance(statement, DEFINITIONS | IMPORTS) or _needs_no_mention(statement, line):
            continue
        used = {name for name in edits.bound_by(statement) if mentions[name] or name == "*"}
        if not used:
            unused.append(statement)
            mentions.subtract(edits.names_in(statement))
        elif isinstance(statement, IMPORTS) and used != edits.bound_by(statement):
            statement.names = [alias for alias in statement.names if edits.name_of(alias) in used]
            source = edits.replaced(source, statement, statement)
    return edits.without(source, unused)


def _needs_no_mention(statement: ast.stmt, line: int) -> bool:
    if line in edits.lines_of(statement) or getattr(statement, "module", "") == "__future__":
        return True
    if not isinstance(statement, DEFINITIONS):
        return False
    is_automatic = any("autouse" in ast.unparse(one) for one in statement.decorator_list)
    return is_automatic or _is_test(statement) or statement.name.startswith(PYTESTS_HOOKS)


def _chunks(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """All of them, then halves, quarters and so on. Later ones go first, as they feed fewer."""
    length = len(items)
    while length:
        for start in reversed(range(0, len(items), length)):
            yield items[start : start + length]
        length = (length + 1) // 2 if length > 1 else 0


PASSES: list[Pass] = [
    drop_statements,
    unwrap_blocks,
    drop_elements,
    drop_arguments,
    drop_fixtures,
    lower_sizes,
]
