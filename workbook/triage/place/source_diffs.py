"""How a function's source differs between two subjects, read from their installed packages."""

import ast
import difflib
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from workbook.errors import Site
from workbook.subjects.subject import Subject

Function = ast.FunctionDef | ast.AsyncFunctionDef
MAX_LINES = 60
MAX_TRIED = 8  # edits, of which each costs a run


@dataclass(frozen=True)
class Edit:
    function: str  # with its class
    file: str  # from the package's folder
    diff: str
    undone: str  # the bad side's file, with the good side's function in it. Empty if that has none.

    @property
    def bare_name(self) -> str:
        return self.function.split(".")[-1]


def installed_path(file: str, subject: Subject) -> Path | None:
    """A file of an installed package, from the folder that holds the packages."""
    for root in subject.environment.import_path:
        if "-packages" in root and Path(file).is_relative_to(root):
            return Path(file).relative_to(root)
    return None


def edits(sites: Iterable[Site], good: Subject, bad: Subject) -> list[Edit]:
    """Those of the bad side's functions whose code has changed or is new, until too many are."""
    in_libraries = [(installed_path(file, bad), line) for file, line, _ in sites]
    places = [(path, line) for path, line in in_libraries if path and path.suffix == ".py"]
    found: dict[tuple[Path, int], Edit] = {}
    for path in dict.fromkeys(path for path, _ in places):  # one at a time, as trees are large
        if len({edit for edit in found.values() if edit.undone}) > MAX_TRIED:
            break
        old, new = _File(path, good), _File(path, bad)
        if old.text == new.text:
            continue
        names = {line: new.function_at(line) for other, line in places if other == path}
        changed = {name: _edit(name, path, old, new) for name in set(names.values()) if name}
        for line, name in names.items():
            if name and (edit := changed[name]):
                found[path, line] = edit
    return list(dict.fromkeys(found[place] for place in places if place in found))


def _edit(name: str, path: Path, old: "_File", new: "_File") -> Edit | None:
    if old.lines_of(name) == new.lines_of(name) or old.meaning_of(name) == new.meaning_of(name):
        return None
    diff = difflib.unified_diff(old.lines_of(name), new.lines_of(name), lineterm="", n=2)
    lines = list(diff)[2:]  # without its two empty file names
    # The diff's own line numbers count from the excerpt, and would mislead.
    heading = f"@@ in {name}, from line {new.functions[name].lineno} @@"
    lines = [heading if line.startswith("@@") else line for line in lines]
    if len(lines) > MAX_LINES:
        lines = [*lines[:MAX_LINES], f"… and {len(lines) - MAX_LINES} more lines"]
    head = [f"--- {path} ({old.label})", f"+++ {path} ({new.label})"]
    return Edit(name, str(path), "\n".join([*head, *lines]), new.with_function_of(old, name))


def is_inner(site: Site, subject: Subject) -> bool:
    """Whether it lies in a function within another, as a decorator's wrapper does."""
    file, line, function = site
    path = installed_path(file, subject)
    outer = _File(path, subject).function_at(line) if path else None
    return bool(outer) and str(outer).split(".")[-1] != function


class _File:
    """Empty where the subject lacks it."""

    def __init__(self, path: Path, subject: Subject) -> None:
        self.label, self.text = subject.label, ""
        for root in subject.environment.import_path:
            with suppress(OSError):
                self.text = Path(root, path).read_text(errors="replace")
                break

    @cached_property
    def tree(self) -> ast.Module:
        try:
            return ast.parse(self.text)
        except (SyntaxError, ValueError):
            return ast.Module([], [])

    @cached_property
    def functions(self) -> dict[str, Function]:
        return dict(_functions_in(self.tree))  # of each name the last, after any overloads

    def function_at(self, line: int) -> str | None:
        for name, node in self.functions.items():
            if line - 1 in _span(node):
                return name
        return None

    def meaning_of(self, name: str) -> list[str]:
        """Equal for two functions that differ only in their layout, comments, types and docs."""
        node = self.functions.get(name)
        if not node:
            return []
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        parts = [*self._constants_of(node), *defaults, *_body(node)]
        return [ast.dump(_WithoutTypes().visit(deepcopy(part))) for part in parts]

    def with_function_of(self, other: "_File", name: str) -> str:
        """Its text, with the other's version of a function and of the constants that it uses."""
        if name not in other.functions:
            return ""
        function, lines = other.functions[name], self.text.split("\n")
        replacements: list[tuple[ast.stmt, ast.stmt]] = [(self.functions[name], function)]
        own = {ast.dump(one.targets[0]): one for one in self._constants_of(self.functions[name])}
        for constant in other._constants_of(function):
            if ours := own.pop(ast.dump(constant.targets[0]), None):
                replacements.append((ours, constant))
        # From the end, so that each leaves the line numbers of the next as they were.
        for old, new in sorted(replacements, key=lambda pair: -pair[0].lineno):
            indented = textwrap.indent(ast.unparse(new), " " * old.col_offset, lambda _: True)
            lines[_span(old).start : _span(old).stop] = indented.split("\n")
        return "\n".join(lines)

    def lines_of(self, name: str) -> list[str]:
        """Without its docstring, and with the constants that it uses."""
        node = self.functions.get(name)
        if not node:
            return []
        lines, shown = self.text.split("\n"), []
        for constant in self._constants_of(node):
            shown += lines[constant.lineno - 1 : constant.end_lineno]
        # The max() is for a function that is all on the line of its `def`.
        shown += lines[node.lineno - 1 : max(node.body[0].lineno - 1, node.lineno)]
        if body := _body(node):
            shown += lines[max(body[0].lineno - 1, node.lineno) : node.end_lineno]
        return shown

    @cached_property
    def _assignments(self) -> list[tuple[ast.Assign, set[str]]]:
        statements = [one for one in self.tree.body if isinstance(one, ast.Assign)]
        return [(one, set().union(*map(_names, one.targets))) for one in statements]

    def _constants_of(self, function: Function) -> list[ast.Assign]:
        """The module's assignments that it uses, directly or through others."""
        constants, used = [], _names(function)
        for statement, assigned in reversed(self._assignments):
            if used & assigned:
                constants.append(statement)
                used |= _names(statement.value)
        return constants[::-1]


class _WithoutTypes(ast.NodeTransformer):
    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return ast.Assign([node.target], node.value) if node.value else ast.Pass()

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)


def _functions_in(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from _functions_in(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from _functions_in(child, prefix)


def _span(node: ast.stmt) -> range:
    """The indices of its lines, with any decorators."""
    first_line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
    return range(first_line - 1, node.end_lineno or 0)


def _body(function: Function) -> list[ast.stmt]:
    has_docstring = ast.get_docstring(function) is not None
    return function.body[1:] if has_docstring else function.body


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
