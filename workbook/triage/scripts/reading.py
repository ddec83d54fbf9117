"""A script as its reporter wrote it: a program, a pasted session, tests or a notebook."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from workbook.environments.spec import checked_requirement
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.files import read_text
from workbook.subjects.kinds import Function, Session
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.workload import Workload
from workbook.triage.lists import pyproject
from workbook.triage.lists.freeze import Origin
from workbook.triage.scripts import notebooks, snippets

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
    text = text_of(Path(path)) if source is None else source
    notebook = notebooks.Reading(text, str(path)) if notebooks.is_its_text(text) else None
    code = notebook.source if notebook else snippets.to_source(text, str(path))
    script = ScriptSource(code, Path(path).parent)
    kind = notebook.kind(script) if notebook else Function().for_case("case", script)
    if kind.marks_statements and not notebook and snippets.is_session(text):
        kind = Session()
    if source is None or Path(path).is_file():
        workload = Workload(path, source=code, kind=kind)
    else:
        workload = Workload(source=code, name=Path(path).stem.strip("<>"), kind=kind)
    workload.supply(customary_imports(script))
    workload.remarks += notebook.remarks if notebook else []
    add_stated_needs(workload, text)
    return workload


def add_stated_needs(workload: Workload, text: str) -> None:
    stated = _block(text, workload.name)
    workload.needs = list(map(checked_requirement, stated.get("dependencies", [])))
    workload.pythons = stated.get("requires-python", "")


def stated_origins(workload: Workload) -> list[Origin]:
    """Of its own block, and of that of any script that its command names."""
    texts = {workload.path or workload.folder / workload.name: workload.source}
    for word in workload.kind.command:
        if word.endswith(".py") and os.path.isfile(word):
            texts[Path(word)] = read_text(Path(word))
    return [
        origin
        for path, text in texts.items()
        for origin in pyproject.origins_in(_block(text, path.name), path, Source(path.parent))
    ]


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
