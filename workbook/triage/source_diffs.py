"""How a function's source differs between two subjects, read from their installed packages."""

import ast
import difflib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workbook.errors import Site
from workbook.subjects.subject import Subject

Function = ast.FunctionDef | ast.AsyncFunctionDef
MAX_LINES = 60


@dataclass(frozen=True)
class Edit:
    function: str  # with its class
    file: str  # from the package's folder
    diff: str


def installed_path(file: str, subject: Subject) -> Path | None:
    """A file of an installed package, from the folder that holds the packages."""
    roots = [root for root in subject.environment.import_path if "-packages" in root]
    return next(
        (Path(file).relative_to(root) for root in roots if Path(file).is_relative_to(root)), None
    )


def edits(sites: Iterable[Site], good: Subject, bad: Subject) -> list[Edit]:
    """Those of the bad side's functions whose code has changed, or is new."""
    found: dict[tuple[Path, str], Edit | None] = {}
    files: dict[Path, tuple[_File, _File]] = {}
    for file, line, _ in sites:
        if (path := installed_path(file, bad)) and path.suffix == ".py":
            if path not in files:
                files[path] = _File(path, good), _File(path, bad)
            old, new = files[path]
            if (
                old.text != new.text
                and (name := new.function_at(line))
                and (path, name) not in found
            ):
                found[path, name] = _edit(name, path, old, new)
    return list(filter(None, found.values()))


def _edit(name: str, path: Path, old: "_File", new: "_File") -> Edit | None:
    (before, was), (after, now) = old.code_of(name), new.code_of(name)
    if was == now:
        return None
    lines = list(difflib.unified_diff(before, after, lineterm="", n=2))[2:]
    start = new.functions[name].lineno
    body = [
        f"@@ in {name}, from line {start} @@" if line.startswith("@@") else line for line in lines
    ]
    cut = [f"… and {len(body) - MAX_LINES} more lines"] if body[MAX_LINES:] else []
    head = [f"--- {path} ({old.label})", f"+++ {path} ({new.label})"]
    return Edit(name, str(path), "\n".join([*head, *body[:MAX_LINES], *cut]))


class _File:
    def __init__(self, path: Path, subject: Subject) -> None:
        self.label, self.text, self.tree = subject.label, "", ast.Module([], [])
        for root in subject.environment.import_path:
            with suppress(OSError, SyntaxError, ValueError):
                self.text = Path(root, path).read_text(errors="replace")
                self.tree = ast.parse(self.text)
                break
        self.functions: dict[str, Function] = {}
        self._collect(self.tree, "")

    def _collect(self, node: ast.AST, prefix: str) -> None:
        for child in ast.iter_child_nodes(node):
            if isinstance(child, Function):
                self.functions[prefix + child.name] = child  # the last, after any overloads
            else:
                self._collect(
                    child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
                )

    def function_at(self, line: int) -> str | None:
        for name, node in self.functions.items():
            if (
                min(part.lineno for part in [node, *node.decorator_list])
                <= line
                <= (node.end_lineno or 0)
            ):
                return name
        return None

    def code_of(self, name: str) -> tuple[list[str], list[str]]:
        """Its lines and its meaning: without its docstring, and with the constants that it uses."""
        if not (node := self.functions.get(name)):
            return [], []
        body = node.body[1:] if ast.get_docstring(node) is not None else node.body
        constants, used = list[ast.stmt](), _names(node)
        for statement in reversed(self.tree.body):
            if isinstance(statement, ast.Assign) and used & set().union(
                *map(_names, statement.targets)
            ):
                constants.insert(0, statement)
                used |= _names(statement.value)
        lines = self.text.split("\n")
        shown = [line for one in constants for line in lines[one.lineno - 1 : one.end_lineno]]
        shown += lines[node.lineno - 1 : max(node.body[0].lineno - 1, node.lineno)]
        shown += lines[max(body[0].lineno - 1, node.lineno) : node.end_lineno] if body else []
        return shown, list(map(ast.dump, [*constants, *node.args.defaults, *body]))


def _names(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
