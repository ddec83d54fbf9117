"""A script as its reporter wrote it: a program, a pasted session, tests or a notebook."""

import ast
import re
import tomllib
from pathlib import Path

from workbook.environments.spec import checked_requirement
from workbook.errors import InputError
from workbook.files import read_text
from workbook.intake import snippets
from workbook.records import ipynb
from workbook.subjects.outline import Outline
from workbook.subjects.workload import Workload
from workbook.text import listed

METADATA = re.compile(r"(?m)^# /// script\s*$\n((?:^#(?: .*)?$\n)+?)^# ///\s*$")
# Reports so often leave these imports out that every reader supplies them.
CUSTOMARY = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "pl": "import polars as pl",
    "pa": "import pyarrow as pa",
    "xr": "import xarray as xr",
    "nx": "import networkx as nx",
    "plt": "import matplotlib.pyplot as plt",
    "sns": "import seaborn as sns",
    "jnp": "import jax.numpy as jnp",
    "tf": "import tensorflow as tf",
} | {name: f"import {name}" for name in ("numpy", "pandas", "scipy", "torch", "jax", "time", "io")}


def text_of(path: Path) -> str:
    """A file's text; of a notebook, its code cells."""
    if path.suffix != ".ipynb":
        return read_text(path)
    cells = [cell["source"] for cell in ipynb.code_cells(ipynb.read(path))]
    code = [re.sub(r"^%%(time|capture|prun)\b.*", "", cell) for cell in cells]
    python = [cell for cell in code if not cell.startswith("%%") or cell.startswith("%%timeit")]
    return "".join(f"# %% cell {i}\n{cell}\n" for i, cell in enumerate(python, 1))


def read_script(path: str | Path, source: str | None = None) -> Workload:
    """A workload from a program, a pasted session, a pytest file, a notebook or a marked snippet.

    With `source`, that text stands in for the file's.
    """
    text = text_of(Path(path)) if source is None else source
    code, supplied = with_customary_imports(snippets.to_source(text, str(path)))
    workload = (
        Workload(path, source=code)
        if source is None or Path(path).is_file()
        else Workload(source=code, name=Path(path).stem)
    )
    outline = Outline(code, workload.folder)
    if not outline.defines_case:
        workload.form = (
            "tests" if outline.is_tests else "session" if snippets.is_session(text) else "program"
        )
    if supplied:
        workload.remarks.append(
            f"The script lacks {listed([f'`{one}`' for one in supplied])}, which was supplied."
        )
    if block := METADATA.search(text):
        try:
            stated = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1]))
        except tomllib.TOMLDecodeError as error:
            raise InputError(
                f"{path}: its `# /// script` block is not TOML ({error}). Mend it."
            ) from None
        workload.needs = list(map(checked_requirement, stated.get("dependencies", [])))
        workload.pythons = stated.get("requires-python", "")
    return workload


def with_customary_imports(source: str) -> tuple[str, list[str]]:
    tree = ast.parse(source)
    nodes = list(ast.walk(tree))
    used = {
        node.value.id
        for node in nodes
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name)
    }
    bound = {
        node.id
        for node in nodes
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load)
    }
    bound |= {
        (node.asname or node.name).split(".")[0] for node in nodes if isinstance(node, ast.alias)
    }
    bound |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    lacking = [line for name, line in CUSTOMARY.items() if name in used - bound]
    if not lacking or "*" in bound or "__future__" in source:
        return source, []
    # Line numbers stay as they were, unless the first line cannot take the imports.
    first, newline, rest = source.partition("\n")
    joined = "; ".join([*lacking, first]) if first.strip() else "; ".join(lacking)
    kept = f"{joined}{newline}{rest}"
    return kept if snippets.parses(kept) else f"{'; '.join(lacking)}\n{source}", lacking
