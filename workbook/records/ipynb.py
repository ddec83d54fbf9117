"""What can be read from a notebook without running it."""

import ast
import json
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbook.errors import DamagedFile, InputError
from workbook.files import digest, read_text
from workbook.records.model import KEY

Json = dict[str, Any]  # a part of Jupyter's format
Notebook = Json
MAX_BYTES = 1_000_000_000
# Python 3.11's parser can fail when two threads are in it (python/cpython#106905).
_PARSING = threading.Lock()


def read(path: Path) -> Notebook:
    """The notebook as plain JSON, with each text in one string."""
    try:
        notebook: Notebook = json.loads(read_text(path, limit=MAX_BYTES))
        if notebook["nbformat"] != 4 or not isinstance(notebook["metadata"], dict):
            raise ValueError
        for cell in notebook["cells"]:
            cell["source"] = "".join(cell["source"])
            for output in cell.get("outputs", []):
                _join_lines(output, "text")
                for mime in output.get("data", {}):
                    if not mime.endswith("json"):
                        _join_lines(output["data"], mime)
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise DamagedFile(
            f"{path} is not a whole Jupyter notebook (version 4). Save it again from JupyterLab."
        ) from None
    return notebook


def _join_lines(holder: Json, key: str) -> None:
    if isinstance(holder.get(key), list):
        holder[key] = "".join(holder[key])


def tags(cell: Json) -> list[str]:
    return list(cell.get("metadata", {}).get("tags", []))


def entry_of(output: Json) -> Json:
    """The evidence that an output carries. Empty if it has none."""
    entry: Json = output.get("metadata", {}).get(KEY, {})
    return entry


def entries(*cells: Json) -> list[Json]:
    """The evidence in some cells' outputs, from the top down."""
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return list(filter(None, map(entry_of, outputs)))


def own_cells(notebook: Notebook) -> list[Json]:
    """The cells that the author wrote, without those that papermill adds."""
    added = {"injected-parameters", "papermill-error-cell-tag"}
    return [cell for cell in notebook["cells"] if not added & set(tags(cell))]


def code_cells(notebook: Notebook) -> list[Json]:
    return [cell for cell in own_cells(notebook) if cell["cell_type"] == "code"]


def source_digest(notebook: Notebook) -> str:
    return digest([[cell["cell_type"], cell["source"], tags(cell)] for cell in own_cells(notebook)])


def outputs_digest(notebook: Notebook) -> str:
    return digest([[cell["source"], cell.get("outputs")] for cell in notebook["cells"]])


def imported_modules(source: str) -> list[str]:
    """The top-level modules that some code imports, other than the standard library's."""
    names = []
    for node in ast.walk(syntax(source)):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names.append(node.module)
    top_level = dict.fromkeys(name.split(".")[0] for name in names)
    return [name for name in top_level if name not in sys.stdlib_module_names]


def syntax(source: str) -> ast.Module:
    """A cell's syntax tree, ignoring magics. Empty if it does not parse."""
    for text in (source, re.sub(r"(?m)^(\s*)[%!].*$", r"\1pass", source)):
        with _PARSING, suppress(SyntaxError, ValueError):
            return ast.parse(text)
    return ast.Module([], [])


def parameters_cell(notebook: Notebook) -> Json | None:
    return next((cell for cell in code_cells(notebook) if "parameters" in tags(cell)), None)


def parameter_defaults(notebook: Notebook) -> dict[str, object]:
    """The names that the cell tagged "parameters" sets. A default that is no literal is None."""
    cell = parameters_cell(notebook)
    if cell is None:
        return {}
    defaults: dict[str, object] = {}
    for node in syntax(cell["source"]).body:
        if isinstance(node, ast.Assign):
            for target in node.targets:
                defaults.update(_assigned(target, node.value))
        elif isinstance(node, ast.AnnAssign) and node.value:
            defaults.update(_assigned(node.target, node.value))
    return defaults


def _assigned(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[str, object]]:
    if isinstance(target, ast.Tuple | ast.List):
        values = getattr(value, "elts", [])
        for i, inner in enumerate(target.elts):
            yield from _assigned(inner, values[i] if i < len(values) else None)
    elif isinstance(target, ast.Name):
        default = None
        with suppress(ValueError, TypeError):
            default = json.loads(json.dumps(ast.literal_eval(value))) if value else None
        yield target.id, default


def declared_claims(*cells: Json) -> dict[str, Json]:
    """The claims whose id is a literal, so that a skipped point can list what it did not check."""
    declared: dict[str, Json] = {}
    for cell in cells:
        for texts in _claim_arguments(cell["source"]):
            if "id" in texts:
                defaults = {"statement": texts["id"], "basis": "reported", "role": "symptom"}
                declared[texts["id"]] = declared.get(texts["id"], defaults) | texts
    return declared


def _claim_arguments(source: str) -> Iterator[dict[str, str]]:
    """For each call of `claim`, the arguments that are literals, as text."""
    if "claim(" not in source:
        return
    for node in ast.walk(syntax(source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func).split(".")[-1] == "claim":
            given = dict(zip(("id", "statement"), node.args, strict=False))
            given |= {str(keyword.arg): keyword.value for keyword in node.keywords}
            texts = {
                name: str(argument.value)
                for name, argument in given.items()
                if isinstance(argument, ast.Constant)
            }
            if "stand_in" in given:
                texts.setdefault("basis", "stand_in")
            yield texts


def heading(notebook: Notebook) -> tuple[str | None, str]:
    """The title and the introduction, from the first Markdown cell."""
    texts = (cell["source"] for cell in own_cells(notebook) if cell["cell_type"] == "markdown")
    match = re.match(r"\s*# (.*)\n?((?s:.*))", next(texts, ""))
    if not match:
        return None, ""
    title, introduction = match.groups()
    return title.strip(), introduction.strip()
