"""What a workload's source says about it, without running it."""

import ast
import builtins
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
# What these give differs from one run to the next, by construction.
VARYING = re.compile(
    r"(time|perf_counter|monotonic|process_time|thread_time)(_ns)?|default_timer|timeit|timer|Timer"
    r"|clock|now|utcnow|today|ctime|asctime|strftime|elapsed_time|blocked_autorange|autorange"
    r"|getpid|getppid|get_ident|id|uuid[14]|data_ptr|mk[ds]temp|gettempdir|getcwd|\w*Temporary\w+"
    r"|memory_(full_)?info|virtual_memory|getrusage|get_traced_memory|memory_usage|take_snapshot"
)
# These describe the set-up, which is what the sides are known to differ in.
VERSIONS = re.compile(r"_*(version|VERSION)(_info|_tuple)?_*|get_distribution|python_version")
PLACES = re.compile(r"__file__|__path__|executable|prefix|platform")
LISTINGS = re.compile(
    r"show_(versions|config|runtime)|print_versions|collect_env|get_pretty_env_info|print_environment_info"
)
SETTINGS = re.compile(r"environ|getenv")
CONVERSIONS = re.compile(
    r"print|str|int|float|bool|tuple|list|map|get|split|strip|lower|join|format|parse|\w*Version"
)


class ScriptSource:
    def __init__(self, source: str, folder: Path) -> None:
        self.lines, self._folder = source.split("\n"), folder
        self.tree = ast.Module([], [])
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            self.tree = ast.parse(source)

    def quote(self, line: int) -> str:
        text = self.lines[line - 1].strip() if 0 < line <= len(self.lines) else ""
        text = re.sub(r"^((import|from) [^;]*; *)+(?!import |from )(?=\S)", "", text)
        return text if len(text) <= 70 else f"{text[:69]}…"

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
        used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}
        return [] if self._has_case or used.intersection(names) else list(dict.fromkeys(names))

    def through(self, function: str) -> str:
        """The source up to the end of one function."""
        ends = (node.end_lineno for node in self.tree.body if getattr(node, "name", "") == function)
        return "\n".join(self.lines[: next(ends, None)]) + "\n"

    @property
    def _has_case(self) -> bool:
        for node in _outside_functions(self.tree):
            if isinstance(node, FUNCTIONS) and node.name == "case":
                return True
            if isinstance(node, ast.Assign) and "case" in map(ast.unparse, node.targets):
                return isinstance(node.value, ast.Lambda | ast.Call | ast.Name | ast.Attribute)
            if isinstance(node, ast.ImportFrom):
                names = {alias.asname or alias.name for alias in node.names}
                beside = self._folder / f"{node.module}.py"
                if "case" in names or (
                    "*" in names and beside.is_file() and b"def case(" in beside.read_bytes()
                ):
                    return True
        return not self.tree.body  # what does not parse is explained where it is loaded

    @property
    def is_tests(self) -> bool:
        """Whether it defines tests, and leaves running them to pytest."""
        nodes = list(ast.walk(self.tree))
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        for node in nodes:  # timeit takes its code as text
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                names.update(re.findall(r"(\w+)\(", node.value))
        return any(
            node.name not in names
            and (
                node.name.startswith("test")
                if isinstance(node, FUNCTIONS)
                else any(getattr(part, "name", "").startswith("test") for part in node.body)
            )
            for node in self.tree.body
            if isinstance(node, FUNCTIONS | ast.ClassDef)
        )

    @cached_property
    def imports(self) -> list[str]:
        """The dotted names that it needs installed. Those inside a `try` are taken as optional."""
        found: dict[str, None] = {}
        trees, seen = [self.tree], set[str]()
        while trees:
            for name in _imported(trees.pop()):
                top = name.split(".")[0]
                files = [self._folder / f"{top}.py", *(self._folder / top).glob("*.py")]
                checkout = any(
                    (self._folder / top / x).exists() for x in ("setup.py", "pyproject.toml")
                )
                if checkout or not (beside := list(filter(Path.is_file, files))):
                    found[name] = None
                elif top not in seen:
                    seen.add(top)
                    trees += [
                        ScriptSource(x.read_text(errors="replace"), self._folder).tree
                        for x in beside
                    ]
        tests = ["pytest"] if not self.defines_case and self.is_tests else []
        return [
            name for name in [*found, *tests] if name.split(".")[0] not in sys.stdlib_module_names
        ]

    @cached_property
    def variables(self) -> list[str]:
        """The names that it assigns, but for those that only describe the set-up."""
        names = {
            n.id
            for n in ast.walk(self.tree)
            if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        }
        return sorted(names - self._about_set_up(VERSIONS, PLACES, SETTINGS) - {"_"})

    def _about_set_up(self, *sources: re.Pattern[str]) -> set[str]:
        return {
            name
            for node in ast.walk(self.tree)
            if isinstance(node, ast.Assign) and _only_reads(node.value, sources, set())
            for name in _targets(node)
        }

    @property
    def endless(self) -> set[int]:
        """The lines of `while True` loops with no way out, as reports of leaks have them."""
        return {
            node.lineno
            for node in self._statements.values()
            if isinstance(node, ast.While)
            and getattr(node.test, "value", False) in (True, 1)
            and not any(isinstance(x, ast.Break | ast.Return | ast.Raise) for x in ast.walk(node))
        }

    @property
    def undefined(self) -> list[str]:
        """The names that it uses, and neither assigns nor imports."""
        nodes, bound = list(ast.walk(self.tree)), {*dir(builtins), "_", "display", "__file__"}
        for node in nodes:
            if isinstance(node, ast.alias):
                bound.add((node.asname or node.name).split(".")[0])
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                bound.add(node.id)
            elif not isinstance(node, ast.keyword):
                bound.add(str(getattr(node, "arg", None) or getattr(node, "name", "")))
        used = dict.fromkeys(node.id for node in nodes if isinstance(node, ast.Name))
        return [] if "*" in bound else [name for name in used if name not in bound]

    def with_imports(self, imports: list[str]) -> str:
        """The source with more imports, on its first line if that can take them."""
        first, *rest = self.lines
        if not imports or any("__future__" in line for line in self.lines):
            return "\n".join(self.lines)
        joined = "\n".join(["; ".join([*imports, first] if first.strip() else imports), *rest])
        return (
            joined
            if ScriptSource(joined, self._folder).tree.body
            else "\n".join(["; ".join(imports), *self.lines])
        )

    def names_by_line(self) -> dict[int, list[str]]:
        """The variables that each statement mentions, and so may change."""
        return {
            line: sorted(
                {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}.intersection(
                    self.variables
                )
            )
            for line, node in self._statements.items()
        }

    def describes_set_up(self, line: int) -> bool:
        """Whether a statement shows nothing but versions and paths."""
        node = self._statements.get(line)
        known = self._about_set_up(VERSIONS, PLACES)
        return isinstance(node, ast.Expr) and _only_reads(
            node.value, (VERSIONS, PLACES, LISTINGS), known
        )

    def varies_by_nature(self, line: int, variable: str) -> bool:
        """Whether a variable or a statement's output may come from a clock or the like."""
        return self._touched_by(VARYING, self._varying, line, variable)

    def shows_versions(self, line: int, variable: str) -> bool:
        return self._touched_by(VERSIONS, self._versioned, line, variable)

    @cached_property
    def _varying(self) -> set[str]:
        return self._spread(VARYING)

    @cached_property
    def _versioned(self) -> set[str]:
        return self._spread(VERSIONS)

    @cached_property
    def _statements(self) -> dict[int, ast.stmt]:
        nodes = reversed(list(ast.walk(self.tree)))  # so that the outermost on a line wins
        body = (x for x in nodes if not isinstance(x, ast.Import | ast.ImportFrom))
        return {node.lineno: node for node in body if isinstance(node, ast.stmt)}

    def _touched_by(
        self, source: re.Pattern[str], names: set[str], line: int, variable: str
    ) -> bool:
        if variable:
            return variable in names
        node = self._statements.get(line)
        return node is not None and _mentions(node, source, names)

    def _spread(self, source: re.Pattern[str]) -> set[str]:
        """Every name whose value may depend on a source."""
        names: set[str] = set()
        while True:
            reached = {
                name
                for node in ast.walk(self.tree)
                if (targets := _targets(node)) and _mentions(node, source, names)
                for name in targets
            }
            if reached <= names:
                return names
            names |= reached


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


def _targets(node: ast.AST) -> list[str]:
    """The names that a statement gives a value to, or adds one to."""
    if isinstance(node, FUNCTIONS | ast.ClassDef):
        return [node.name]
    places: list[ast.expr] = []
    if isinstance(node, ast.Assign):
        places = node.targets
    elif isinstance(node, ast.AugAssign | ast.AnnAssign | ast.NamedExpr):
        places = [node.target]
    elif isinstance(node, ast.withitem) and node.optional_vars:
        places = [node.optional_vars]
    elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") in (
        "append",
        "extend",
        "update",
    ):
        places = [node.func]
    return [part.id for place in places for part in ast.walk(place) if isinstance(part, ast.Name)]


def _word(node: ast.AST) -> str:
    return str(getattr(node, "attr", None) or getattr(node, "id", ""))


def _mentions(node: ast.AST, source: re.Pattern[str], names: set[str]) -> bool:
    for part in ast.walk(node):
        if isinstance(part, ast.Name) and part.id in names:
            return True
        # A column named time is no clock, so a clock counts only where it is called.
        read = part.func if isinstance(part, ast.Call) else None if source is VARYING else part
        if read and source.fullmatch(_word(read)):
            return True
    return False


def _only_reads(node: ast.AST, sources: tuple[re.Pattern[str], ...], known: set[str]) -> bool:
    """Whether an expression reads a source, and at most converts or labels what it read."""

    def reads(part: ast.AST) -> bool:
        if isinstance(part, ast.Call):
            return reads(part.func)
        named = isinstance(part, ast.Name) and part.id in known
        if named or (
            isinstance(part, ast.Attribute) and any(x.fullmatch(part.attr) for x in sources)
        ):
            return True
        return isinstance(part, ast.Name) and part.id in ("__file__", "getenv", "environ")

    def harmless(part: ast.AST) -> bool:
        if reads(part):
            return True
        if isinstance(part, ast.Call):
            if not CONVERSIONS.fullmatch(_word(part.func)):
                return False
            owner = [part.func.value] if isinstance(part.func, ast.Attribute) else []
            return all(map(harmless, [*owner, *part.args]))
        if isinstance(part, ast.Name):
            return bool(CONVERSIONS.fullmatch(part.id))
        computes = isinstance(part, ast.IfExp | ast.Attribute) or (
            isinstance(part, ast.BinOp) and not isinstance(part.op, ast.Add | ast.Mod)
        )
        return not computes and all(map(harmless, ast.iter_child_nodes(part)))

    return any(map(reads, ast.walk(node))) and harmless(node)
