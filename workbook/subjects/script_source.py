"""What a workload's source says about it, without running it."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from workbook.credentials import without_known

MAX_QUOTE_LENGTH = 70
FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
# These describe the set-up, which is what the sides are known to differ in.
# Each pattern is for the dotted name of something in a module.
VERSIONS = re.compile(
    r".*\.(_+version_*|_*VERSION_*|_*version_(info|tuple)_*|get_distribution|python_version)"
    r"|(sys|platform|.*metadata|.*\.version)\.version"
)
PLACES = re.compile(r".*\.(__file__|__path__)|(sys|platform)\.(executable|prefix|platform)")
LISTINGS = re.compile(
    r".*\.(show_(versions|config|runtime)|print_versions|collect_env|get_pretty_env_info"
    r"|print_environment_info)"
)
SETTINGS = re.compile(r".*\.(environ|getenv)")
ENDINGS = ("print", "sys", "exit", "quit", "SystemExit")
CONVERSIONS = re.compile(
    r"print|str|int|float|bool|tuple|list|map|get|split|strip|lower|join|format|parse|\w*Version"
)


class ScriptSource:
    def __init__(self, source: str, folder: Path) -> None:
        self.source, self.lines, self._folder = source, source.split("\n"), folder

    @cached_property
    def tree(self) -> ast.Module:
        """Empty if it does not parse."""
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.parse(self.source)
        return ast.Module([], [])

    def quote(self, line: int) -> str:
        return quoted("".join(self.lines[line - 1 : line]))

    @property
    def line_for_ipython(self) -> int | None:
        """The first that plain Python cannot run: a magic's call, or an `await` at the top."""
        awaits = ast.Await | ast.AsyncFor | ast.AsyncWith
        lines = [node.lineno for node in _outside_functions(self.tree) if isinstance(node, awaits)]
        names = [node for node in ast.walk(self.tree) if isinstance(node, ast.Name)]
        return min(lines + [one.lineno for one in names if one.id == "get_ipython"], default=None)

    @property
    def defines_case(self) -> bool:
        return self._has_case or bool(self.benchmarks)

    @property
    def benchmarks(self) -> list[str]:
        """Its `case_*` functions, unless it has case(), or is a program that calls them itself."""
        names = [
            node.name
            for node in self.tree.body
            if isinstance(node, FUNCTIONS)
            and node.name.startswith("case_")
            and len(node.args.args) == len(node.args.defaults)
        ]
        if self._has_case or _names_in(self.tree).intersection(names):
            return []
        return list(dict.fromkeys(names))

    def through(self, function: str) -> str:
        """The source up to the end of one function."""
        ends = (node.end_lineno for node in self.tree.body if getattr(node, "name", "") == function)
        return "\n".join(self.lines[: next(ends, None)]) + "\n"

    @property
    def _has_case(self) -> bool:
        """A script that itself uses a `case` which it imports or assigns means something else."""
        nodes = list(_outside_functions(self.tree))
        if any(isinstance(node, FUNCTIONS) and node.name == "case" for node in nodes):
            return True
        names = [node for node in ast.walk(self.tree) if isinstance(node, ast.Name)]
        if any(name.id == "case" and isinstance(name.ctx, ast.Load) for name in names):
            return False
        for node in nodes:
            if isinstance(node, ast.Assign) and "case" in map(ast.unparse, node.targets):
                return isinstance(node.value, ast.Lambda | ast.Call | ast.Name | ast.Attribute)
            if isinstance(node, ast.ImportFrom):
                imported, beside = bound_in(node), self._folder / f"{node.module}.py"
                if "case" in imported:
                    return True
                if "*" in imported and beside.is_file() and b"def case(" in beside.read_bytes():
                    return True
        return not self.tree.body  # what does not parse is explained where it is loaded

    @property
    def is_tests(self) -> bool:
        """Whether it defines tests, and leaves running them to pytest."""
        used = _names_in(self.tree)
        for node in ast.walk(self.tree):  # timeit takes its code as text
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                used.update(re.findall(r"\b(\w+)\(", node.value))
        return any(
            _is_test(node) and node.name not in used
            for node in self.tree.body
            if isinstance(node, FUNCTIONS | ast.ClassDef)
        )

    @cached_property
    def imports(self) -> list[str]:
        """The dotted names that it needs installed. Those inside a `try` are taken as optional."""
        needed: list[str] = []
        trees, followed = [self.tree], set[str]()
        while trees:
            for name in _imported(trees.pop()):
                top = name.split(".")[0]
                files = self._local_files(top)
                if not files:
                    needed.append(name)
                elif top not in followed:  # what a local module imports is needed too
                    followed.add(top)
                    for file in files:
                        source = file.read_text(errors="replace")
                        trees.append(ScriptSource(source, self._folder).tree)
        needed = list(dict.fromkeys(needed))
        if not self.defines_case and self.is_tests:
            needed.append("pytest")
        return [name for name in needed if name.split(".")[0] not in sys.stdlib_module_names]

    def _local_files(self, module: str) -> list[Path]:
        """Of a module that lies beside the script. A project's checkout is not one."""
        package = self._folder / module
        if any((package / name).exists() for name in ("setup.py", "pyproject.toml")):
            return []
        return list(filter(Path.is_file, [self._folder / f"{module}.py", *package.glob("*.py")]))

    @cached_property
    def variables(self) -> list[str]:
        """The names that it assigns, but for those that only describe the set-up."""
        names = {
            node.id
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
        }
        return sorted(names - self._about_set_up(VERSIONS, PLACES, SETTINGS) - {"_"})

    def _about_set_up(self, *sources: re.Pattern[str]) -> set[str]:
        """The names that are assigned nothing but what a source gives."""
        names: set[str] = set()
        for node in ast.walk(self.tree):
            if not isinstance(node, ast.Assign):
                continue
            if _only_reads(node.value, sources, set(), self._imported_names):
                names.update(*map(_names_in, node.targets))
        return names

    @property
    def endless(self) -> set[int]:
        """The lines of `while True` loops with no way out, as reports of leaks have them."""
        catching = list(filter(_catches_errors, ast.walk(self.tree)))
        if any("main" in _names_in(node) for node in catching):
            return set()
        caught = {part for node in catching for part in ast.walk(node)}
        loops = {line: node for line, node in self._statements.items() if _is_endless(node)}
        return {line for line, node in loops.items() if node not in caught}

    @property
    def undefined(self) -> list[str]:
        """The names that it uses, and neither assigns nor imports in time."""
        bound = {*dir(builtins), "_", "display", "__file__", *bound_in(self.tree)}
        if "*" in bound:  # it may have imported any of them
            return []
        bound -= self._imported_too_late
        used = dict.fromkeys(node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name))
        return [name for name in used if name not in bound]

    @property
    def _imported_too_late(self) -> set[str]:
        """A session that was pasted from its middle can use a name, and import it again later."""
        bound, unbound, late = set(dir(builtins)), set[str](), set[str]()
        for statement in self.tree.body:
            bound |= bound_in(statement)
            if isinstance(statement, ast.Expr | ast.Assign):
                unbound |= _names_in(statement) - bound
            if isinstance(statement, ast.Import | ast.ImportFrom):
                late |= unbound & bound_in(statement)
        return late

    def with_imports(self, imports: list[str]) -> str:
        """The source with more imports, on its first line if that can take them."""
        first, *rest = self.lines
        if not imports or any("__future__" in line for line in self.lines):
            return "\n".join(self.lines)
        statements = [*imports, first] if first.strip() else imports
        joined = "\n".join(["; ".join(statements), *rest])  # this keeps the line numbers
        if ScriptSource(joined, self._folder).tree.body:
            return joined
        return "\n".join(["; ".join(imports), *self.lines])

    def names_by_line(self) -> dict[int, list[str]]:
        """The variables that each statement mentions, and so may change."""
        return {
            line: sorted(_names_in(node).intersection(self.variables))
            for line, node in self._statements.items()
        }

    def describes_set_up(self, line: int) -> bool:
        """Whether a statement shows nothing but versions and paths."""
        node = self._statements.get(line)
        if not isinstance(node, ast.Expr):
            return False
        known = self._about_set_up(VERSIONS, PLACES)
        return _only_reads(node.value, (VERSIONS, PLACES, LISTINGS), known, self._imported_names)

    def has_work_after(self, line: int) -> bool:
        """Whether a run whose last statement was on this line has skipped any real work."""
        later = _statements_after(line, self.tree)
        return any(_names_in(statement).difference(ENDINGS) for statement in later)

    @cached_property
    def _imported_names(self) -> set[str]:
        aliases = [node for node in ast.walk(self.tree) if isinstance(node, ast.alias)]
        return {(alias.asname or alias.name).split(".")[0] for alias in aliases}

    @cached_property
    def _statements(self) -> dict[int, ast.stmt]:
        """The outermost statement on each line, imports aside."""
        statements = {}
        for node in reversed(list(ast.walk(self.tree))):
            if isinstance(node, ast.stmt) and not isinstance(node, ast.Import | ast.ImportFrom):
                statements[node.lineno] = node
        return statements


def quoted(line: str) -> str:
    text = without_known(line.strip())
    # Imports that were put in front of a statement are no part of it.
    text = re.sub(r"^((import|from) [^;]*; *)+(?!import |from )(?=\S)", "", text)
    return text if len(text) <= MAX_QUOTE_LENGTH else f"{text[: MAX_QUOTE_LENGTH - 1]}…"


def _names_in(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}


def free_names(node: ast.AST) -> set[str]:
    """Those that a statement takes from outside itself."""
    declared = [part.names for part in ast.walk(node) if isinstance(part, ast.Global)]
    return (_names_in(node) - bound_in(node)).union(*declared)


def bound_in(tree: ast.AST) -> set[str]:
    bound = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.alias):
            bound.add((node.asname or node.name).split(".")[0])
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            bound.add(node.id)
        elif not isinstance(node, ast.keyword):  # parameters, definitions and `except ... as`
            bound.add(str(getattr(node, "arg", None) or getattr(node, "name", "")))
    return bound


def _is_test(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(getattr(part, "name", "").startswith("test") for part in node.body)
    return node.name.startswith("test")


def _is_endless(node: ast.stmt) -> bool:
    if not isinstance(node, ast.While) or getattr(node.test, "value", False) not in (True, 1):
        return False
    ways_out = ast.Break | ast.Return | ast.Raise
    return not any(
        isinstance(part, ways_out) or _last_name(part) in ("exit", "_exit", "quit")
        for part in ast.walk(node)
    )


def _catches_errors(node: ast.AST) -> bool:
    """An exception may then be the way out of a loop. One that only Ctrl-C ends has none."""
    if isinstance(node, ast.With):
        return any("suppress(" in ast.unparse(item) for item in node.items)
    handlers = getattr(node, "handlers", [])
    return any(_last_name(handler.type) != "KeyboardInterrupt" for handler in handlers)


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, FUNCTIONS | ast.ClassDef):
            yield from _outside_functions(child)


def _imported(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.Try) and node.handlers):
        for child in ast.iter_child_nodes(node):
            yield from _imported(child)


def _statements_after(line: int, node: ast.AST) -> list[ast.stmt]:
    """Those that follow a line in its block and in the blocks around it, within its function."""
    for name in ("body", "handlers", "orelse", "finalbody"):
        block = getattr(node, name, [])
        for index, statement in enumerate(block):
            if not statement.lineno <= line <= statement.end_lineno:
                continue
            inner = _statements_after(line, statement) if line > statement.lineno else []
            if name == "handlers" or isinstance(statement, FUNCTIONS):
                return inner
            return inner + [one for one in block[index + 1 :] if one.lineno > line]
    return []


def _last_name(node: ast.AST | None) -> str:
    """`c` for both `c` and `a.b.c`. Empty for any other expression."""
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _only_reads(
    node: ast.AST, sources: tuple[re.Pattern[str], ...], known: set[str], modules: set[str]
) -> bool:
    """Whether an expression reads a source, and at most converts or labels what it read."""

    def reads(part: ast.AST) -> bool:
        if isinstance(part, ast.Call):
            return reads(part.func)
        if isinstance(part, ast.Attribute):
            name = ast.unparse(part)
            is_of_module = name.split(".")[0] in modules  # an IP address has a version too
            return is_of_module and any(source.fullmatch(name) for source in sources)
        if isinstance(part, ast.Name):
            return part.id in known or part.id in ("__file__", "getenv", "environ")
        return False

    def only_converts(part: ast.AST) -> bool:
        if reads(part):
            return True
        if isinstance(part, ast.Call):
            if not CONVERSIONS.fullmatch(_last_name(part.func)):
                return False
            owner = [part.func.value] if isinstance(part.func, ast.Attribute) else []
            return all(map(only_converts, [*owner, *part.args]))
        if isinstance(part, ast.Name):
            return bool(CONVERSIONS.fullmatch(part.id))
        if isinstance(part, ast.IfExp | ast.Attribute):
            return False
        if isinstance(part, ast.BinOp) and not isinstance(part.op, ast.Add | ast.Mod):
            return False  # only + and % build text
        return all(map(only_converts, ast.iter_child_nodes(part)))

    return any(map(reads, ast.walk(node))) and only_converts(node)
