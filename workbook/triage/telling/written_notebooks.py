"""The notebooks that a command writes once it has its answer. No kernel runs them."""

import json
import os
import platform
import re
import traceback
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import cast

from workbook import named_secrets
from workbook.batch import task
from workbook.batch.plan import Plan
from workbook.credentials import without
from workbook.errors import Skipped, WorkbookError
from workbook.measure.result import Measurement
from workbook.notebook import notes, outputs, shell
from workbook.records import extraction, ipynb, staleness
from workbook.records.ipynb import Json, Notebook
from workbook.records.model import KEY, CheckoutEntry
from workbook.triage.intake.request import is_report
from workbook.triage.telling.conclusion import conclude

READING = re.compile(r"(?m)^workload = .*\n")  # the line of each bundled notebook
CLOSING = """## Carry on

Edit the script or the parameters, and choose **Run ▸ Run All Cells**. To write the report again,
save this notebook, and run this in its folder:

```sh
workbook report {}.ipynb --out .
```"""


def executed(
    plan: Plan,
    found: Measurement | None,
    error: BaseException | None,
    seconds: float,
    remarks: Sequence[str] = (),
    checkout: CheckoutEntry | None = None,
) -> Notebook:
    """The bundled notebook, just as papermill would leave it after finding this."""
    notebook, (point,) = deepcopy(plan.notebook), plan.points
    with outputs.recording() as shown:
        try:
            if found:
                conclude(found, attach=cast(list[str], point.parameters.get("attach", [])))
                notes.note("limits", list(remarks))
        except WorkbookError as failure:
            error = error or failure
        shell.record_usage()
        if isinstance(error, Skipped):
            outputs.emit({"kind": "skip", "reason": str(error)}, text=f"Skipped: {error}")
        elif error:
            shown.append(_error_output(error))
    cells = notebook["cells"]
    cells[-1]["outputs"] = shown
    injected = _code("injected", _assignments(point.parameters))
    injected["metadata"]["tags"] = ["injected-parameters"]
    cells.insert(cells.index(ipynb.parameters_cell(notebook)) + 1, injected)
    for count, cell in enumerate((cell for cell in cells if cell["cell_type"] == "code"), 1):
        cell["execution_count"] = count
    notebook["metadata"]["papermill"] = {"parameters": point.parameters}
    notebook["metadata"]["language_info"] = {"name": "python", "version": platform.python_version()}
    done = task.Task(plan, point, task.new_run())
    ending = extraction.ending(notebook)
    return task.sealed(done, notebook, ending, seconds=round(seconds, 2), checkout=checkout)


def _error_output(error: BaseException) -> Json:
    lines = traceback.format_exception(error)
    if isinstance(error, WorkbookError | KeyboardInterrupt):  # which need no traceback of ours
        lines = [f"{type(error).__name__}: {error}".removesuffix(": ")]
    name = type(error).__name__
    return {"output_type": "error", "ename": name, "evalue": str(error), "traceback": lines}


def _assignments(values: Json) -> str:
    """Variables are written as papermill has them, since scrubbing knows a short secret so."""
    lines = []
    for key, value in values.items():
        literal = json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else repr(value)
        lines.append(f"{key} = {literal}")
    return "\n".join(lines)


def to_carry_on_in(executed: Notebook, plan: Plan, out: Path) -> Notebook:
    """The same, as a person writes it: with the script in a cell, as it was written."""
    cells = deepcopy(ipynb.own_cells(executed))
    parameters = ipynb.parameters_cell({"cells": cells})
    assert parameters
    values = ipynb.parameter_defaults(executed) | executed["metadata"][KEY]["parameters"]
    script, _, command = (values.pop(key) for key in ("script", "source", "command"))
    source = str(plan.points[0].parameters["source"])
    parameters["source"] = _assignments(values)

    first = cells[cells.index(parameters) + 1]
    first["source"] = READING.sub("", first["source"]).removeprefix("import workbook as wb\n\n")
    if command:
        workload = f"workload = wb.read_command({command!r})"
    elif named_secrets.in_code(source) and not is_report(
        Path(str(plan.points[0].parameters["script"]))
    ):
        workload = f"workload = wb.read_script({script!r})  # it holds a secret, so it stays there"
    else:
        code = without(source, named_secrets.stand_ins(named_secrets.in_code(source)))
        workload = f"%%workload workload {script}\n{code.rstrip()}"
    position = cells.index(first)
    way = _way_back(out)
    start = f"import workbook as wb\n\nwb.work_in({way!r})  # where the command ran"
    cells[position:position] = [_code("start", start), _code("workload", workload)]
    closing = CLOSING.format(plan.name)
    cells.append({"cell_type": "markdown", "id": "closing", "metadata": {}, "source": closing})

    metadata = {key: executed["metadata"][key] for key in ("kernelspec", "language_info")}
    notebook = executed | {"cells": cells, "metadata": metadata}
    for count, cell in enumerate(ipynb.code_cells(notebook), 1):
        cell["execution_count"] = count
    staleness.stamp_as_run_by_hand(notebook, way)
    return notebook


def _way_back(out: Path) -> str:
    """The way back to the command's folder, told without the user's name."""
    working, home = Path.cwd().resolve(), Path.home().resolve()
    if out.resolve().is_relative_to(working):
        return os.path.relpath(working, out.resolve())
    if working.is_relative_to(home):
        return f"~/{working.relative_to(home)}"
    return str(working)


def _code(id: str, source: str) -> Json:
    return {
        "cell_type": "code",
        "execution_count": 1,
        "id": id,
        "metadata": {},
        "outputs": [],
        "source": source,
    }
