"""The notebook that a command leaves to carry on in: the one that it ran, as a person writes it."""

import os
import re
from copy import deepcopy
from pathlib import Path

from workbook import named_secrets
from workbook.records import ipynb, staleness
from workbook.records.ipynb import Json, Notebook
from workbook.records.model import Parameters
from workbook.triage.plans import REPORTS

READING = re.compile(r"(?m)^workload = .*\n")  # the line of each bundled notebook
CLOSING = """## Carry on

Edit the script or the parameters, and choose **Run ▸ Run All Cells**. To write the report again,
save this notebook, and run this in its folder:

```sh
workbook report {}.ipynb --out .
```"""


def of(executed: Notebook, values: Parameters, name: str, out: Path) -> Notebook:
    """`values` are the parameters as the record has them, but with the script as it was written."""
    cells = deepcopy(ipynb.own_cells(executed))
    parameters = ipynb.parameters_cell({"cells": cells})
    assert parameters
    values = ipynb.parameter_defaults(executed) | values
    script, source, command = (values.pop(key) for key in ("script", "source", "command"))
    parameters["source"] = "\n".join(f"{key} = {value!r}" for key, value in values.items())

    first = cells[cells.index(parameters) + 1]
    first["source"] = READING.sub("", first["source"]).removeprefix("import workbook as wb\n\n")
    if command:
        workload = f"workload = wb.read_command({command!r})"
    elif named_secrets.in_code(str(source)) and Path(str(script)).suffix.lower() not in REPORTS:
        workload = f"workload = wb.read_script({script!r})  # it holds a secret, so it stays there"
    else:
        workload = f"%%workload workload {script}\n{str(source).rstrip()}"
    position = cells.index(first)
    cells[position:position] = [_code("start", _start(out)), _code("workload", workload)]
    cells.append(
        {"cell_type": "markdown", "id": "closing", "metadata": {}, "source": CLOSING.format(name)}
    )

    metadata = {key: executed["metadata"][key] for key in ("kernelspec", "language_info")}
    notebook = executed | {"cells": cells, "metadata": metadata}
    for cell in cells:
        cell["metadata"].pop("papermill", None)
    for count, cell in enumerate(ipynb.code_cells(notebook), 1):
        cell["execution_count"] = cell["execution_count"] and count
    staleness.stamp_as_run_by_hand(notebook)
    return notebook


def _start(out: Path) -> str:
    """The way back to the command's folder, told without the user's name."""
    working, home = Path.cwd().resolve(), Path.home().resolve()
    if out.resolve().is_relative_to(working):
        way = os.path.relpath(working, out.resolve())
    elif working.is_relative_to(home):
        way = f"~/{working.relative_to(home)}"
    else:
        way = str(working)
    return f"import workbook as wb\n\nwb.work_in({way!r})  # where the command ran"


def _code(id: str, source: str) -> Json:
    return {
        "cell_type": "code",
        "execution_count": 1,
        "id": id,
        "metadata": {},
        "outputs": [],
        "source": source,
    }
