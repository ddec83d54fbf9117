"""One point, from its notebook to an executed notebook that holds everything about the run."""

import json
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import workbook
from workbook.batch import reuse
from workbook.batch.plan import Plan, Point
from workbook.errors import WorkbookError
from workbook.evidence import notebooks, records
from workbook.evidence.notebooks import Notebook
from workbook.evidence.outputs import FORMAT, KEY, jsonable
from workbook.evidence.privacy import scrub_notebook
from workbook.subjects import lock, machine
from workbook.subjects.subject import Subject

KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}


@dataclass(frozen=True)
class Task:
    plan: Plan
    point: Point
    request: str  # a digest of the notebook's source, the parameters and the names under `files:`
    files: tuple[Path, ...]

    @property
    def label(self) -> str:
        return f"{self.plan.name} {self.point.label}".strip()


def execute(
    task: Task,
    environment: Mapping[str, str],
    cancelled: Callable[[], bool],
    report: Callable[[str], None] = lambda text: None,
) -> Notebook:
    """Run the point. Whatever happens to it is in the notebook that comes back."""
    from workbook.batch import kernel

    plan, notebook, began = task.plan, _parameterized(task), time.monotonic()
    named = reuse.NamedFiles(task.files, certain=plan.files)
    subjects: dict[str, Any] = {}
    python, variables = Path(sys.executable), dict(environment)
    report("waiting for the machine")
    with lock.shared() as share:
        try:
            if task.point.kernel:
                report("building the kernel's subject")
                subject = _kernel_subject(task.point.kernel)
                python, variables = subject.environment.python, subject.variables(environment)
                subjects[subject.identity] = subject.describe()
        except WorkbookError as error:
            return not_run(task, "error", str(error))
        variables |= {} if share is None else {lock.SHARE: str(share)}
        holding = () if share is None else (share,)
        limits = kernel.Limits(plan.timeout, plan.memory, cancelled)
        fault = kernel.execute(notebook, python, variables, plan.folder, holding, limits, report)

        used = [entry for _, entry in records.entries(notebook) if entry["kind"] == "usage"]
        files = {
            Path(one["path"]): one["digest"] for entry in used for one in entry["files"]
        } | named.inputs()
        described = [
            one for entry in [{"subjects": subjects}, *used] for one in entry["subjects"].values()
        ]
        facts = records.outcome(notebook) | (_mark_fault(notebook, fault) if fault else {})
        facts |= {"subjects": subjects, "seconds": round(time.monotonic() - began, 2)}
        facts["depends"] = {
            "request": task.request,
            "files": reuse.file_entries(files, plan.folder),
            "setting": reuse.setting(described, environment),
        }
        return _finished(task, notebook, facts)


def not_run(task: Task, status: str, reason: str) -> Notebook:
    return _finished(
        task, _parameterized(task), {"status": status, "reason": reason, "failure": None}
    )


def _parameterized(task: Task) -> Any:
    import nbformat
    from papermill.parameterize import parameterize_notebook

    source = task.plan.notebook
    cells: list[dict[str, Any]] = [
        {**cell, "metadata": {"tags": notebooks.tags(cell)}}
        | ({"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {})
        for cell in notebooks.own_cells(source)
    ]
    metadata = {"kernelspec": KERNEL, "papermill": {}}
    notebook = nbformat.from_dict({**source, "cells": cells, "metadata": metadata})
    known = notebooks.parameter_defaults(source)
    parameters = {name: value for name, value in task.point.parameters.items() if name in known}
    return parameterize_notebook(notebook, parameters) if parameters else notebook


def _kernel_subject(arguments: dict[str, Any]) -> Subject:
    pip, options = arguments["pip"], {k: v for k, v in arguments.items() if k != "pip"}
    plain = Subject(*pip, **options)
    built = pip or options["conda"] or (options["python"] and not plain.spec.interpreter)
    subject = Subject(*pip, "ipykernel", **options, label=plain.label) if built else plain
    if "ipykernel" not in subject.packages:
        raise WorkbookError(
            f"{subject.label} lacks ipykernel. Install it there, or list `pip:` packages."
        )
    return subject


def _mark_fault(notebook: Any, fault: Any) -> dict[str, Any]:
    """Put the fault in the cell that was running, where papermill would call it completed."""
    cell, failure = fault.cell, {"cell": None, "source": "", "output": fault.output}
    if cell is not None and cell.cell_type == "code":
        errors = [line for output in cell.outputs for line in output.get("traceback", [])]
        numbers = [i for i, one in enumerate(notebooks.code_cells(notebook), 1) if one is cell]
        output = "\n".join([fault.output, *errors]).strip()[-12_000:]
        failure = {"cell": numbers[0] if numbers else None, "source": cell.source, "output": output}
        error = {
            "ename": "Fault",
            "evalue": fault.reason,
            "traceback": [fault.reason, fault.output],
        }
        cell.outputs.append({"output_type": "error", **error})
        cell.metadata.papermill.update(status="failed", exception=True)
        notebook.metadata.papermill["exception"] = True
    return {"status": "error", "reason": fault.reason, "failure": failure}


def _finished(task: Task, notebook: Any, facts: dict[str, Any]) -> Notebook:
    for cell in notebook.cells:
        state = cell.metadata.setdefault("papermill", {})
        if not state.get("start_time"):
            state["status"] = "pending"
    notebook.metadata.papermill["parameters"] = jsonable(
        notebook.metadata.papermill.get("parameters", {})
    )
    notebook.metadata[KEY] = {
        "format": FORMAT,
        "workbook": workbook.__version__,
        "investigation": task.plan.name,
        "parameters": jsonable(task.point.parameters),
        "axes": list(task.point.axes),
        "kernel": task.point.kernel,
        "rerun": task.plan.rerun,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": machine.describe(),
        **facts,
    }
    plain: Notebook = scrub_notebook(json.loads(json.dumps(notebook)), task.plan.folder)
    plain["metadata"][KEY]["outputs_digest"] = notebooks.outputs_digest(plain)
    return plain
