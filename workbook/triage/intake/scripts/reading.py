"""A script as its reporter wrote it: a program, a pasted session, tests or a notebook."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from workbook.environments.spec import checked_requirement
from workbook.errors import InputError
from workbook.files import read_text
from workbook.subjects.kinds import Function, Kind, Session
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.workload import Stated, Workload
from workbook.triage.intake.scripts import notebooks, snippets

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
} | {name: f"import {name}" for name in ("numpy", "pandas", "scipy", "torch", "jax")}


def text_of(path: Path) -> str:
    """A file's text; of a notebook, its code cells."""
    return notebooks.text_of(path) if notebooks.is_notebook(path) else read_text(path)


def read_script(path: str | Path, source: str | None = None) -> Workload:
    """A workload from a program, a pasted session, a pytest file, a notebook or a marked snippet.

    With `source`, that text stands in for the file's.
    """
    path = Path(path)
    text = text_of(path) if source is None else source
    read = notebooks.read if notebooks.is_its_text(text) else _read_pasted
    code, kind, remarks = read(text, path)
    file = path if source is None or path.is_file() else None
    stated = stated_in(text, path.name)
    workload = Workload(file, source=code, name=path.stem.strip("<>"), kind=kind, stated=stated)
    if read is _read_pasted:
        workload.dropped, workload.given = remarks, text if snippets.parses(text) else None
    workload.supply(customary_imports(workload.script))
    workload.remarks += remarks
    return workload


def _read_pasted(text: str, path: Path) -> tuple[str, Kind, list[str]]:
    """Its source, its kind, and remarks on what was left out."""
    code = snippets.to_source(text, str(path))
    kind = Function().for_case("case", ScriptSource(code, path.parent))
    if kind.marks_statements and snippets.is_session(text):
        kind = Session()
    return code, kind, snippets.left_out(text, code)


def stated_in(text: str, name: str) -> Stated:
    block = _block(text, name)
    needs = tuple(map(checked_requirement, block.get("dependencies", [])))
    return Stated(needs, block.get("requires-python", ""))


def stated_blocks(workload: Workload) -> dict[Path, dict[str, Any]]:
    """Its own block, and that of any script that its command names."""
    texts = {workload.path or workload.folder / workload.name: workload.source}
    for word in workload.kind.command:
        if word.endswith(".py") and os.path.isfile(word):
            texts[Path(word)] = read_text(Path(word))
    return {path: _block(text, path.name) for path, text in texts.items()}


def _block(text: str, name: str) -> dict[str, Any]:
    block = METADATA.search(text)
    try:
        return tomllib.loads(re.sub(r"(?m)^# ?", "", block[1])) if block else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{name}: its `# /// script` block is not TOML ({error}). Mend it."
        ) from None


def customary_imports(script: ScriptSource) -> list[str]:
    lines = [line for name, line in CUSTOMARY.items() if name in script.undefined]
    if "scipy" in script.undefined:  # its old releases load no subpackage by themselves
        parts = re.findall(r"\bscipy\.([a-z]+)\.", "\n".join(script.lines))
        lines += [f"import scipy.{part}" for part in dict.fromkeys(parts)]
    return lines
