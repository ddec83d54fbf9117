"""One point, from its notebook to an executed notebook that holds everything about the run."""

import json
import os
import re
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import workbook
from workbook.batch import inputs, reuse
from workbook.batch.plan import Plan, Point, kernel_subject
from workbook.environments import modules
from workbook.errors import WorkbookError
from workbook.files import digest
from workbook.host import lock, machine, memory, reaper
from workbook.progress import Listener, Update
from workbook.records import extraction, ipynb
from workbook.records.ipynb import Notebook
from workbook.records.model import (
    FORMAT,
    KEY,
    Depends,
    Ending,
    FailedCell,
    KernelEntry,
    Status,
    SubjectEntry,
    jsonable,
    stored_parameters,
)
from workbook.records.privacy import scrub_notebook
from workbook.records.provenance import subject_entry
from workbook.subjects import opened, writable
from workbook.subjects.agent import reads
from workbook.subjects.subject import Subject
from workbook.subjects.usage import Use, local_inputs

if TYPE_CHECKING:
    from nbformat import NotebookNode

    from workbook.batch.cells import Fault

MISSING_MODULE = re.compile(r"No module named '(\w+)'")


@dataclass(frozen=True)
class Task:
    plan: Plan
    point: Point
    run: str  # the same for all the points of one command
    request: str = (
        ""  # a digest of the notebook's source, the parameters and the names under `files:`
    )
    files: tuple[Path, ...] = ()
    beside: str | None = None  # the digest of the data beside the notebook, before the run

    @property
    def label(self) -> str:
        return f"{self.plan.name} {self.point.label}".strip()


def new_run() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"


def execute(
    task: Task,
    environment: Mapping[str, str],
    cancelled: Callable[[], bool],
    report: Listener = lambda update: None,
) -> Notebook:
    """Run the point. Whatever happens to it is in the notebook that comes back."""
    from workbook.batch import kernel  # which `compare`, `bisect` and `why` need not load

    plan, began = task.plan, time.monotonic()
    elsewhere = inputs.absolute(plan.notebook, task.point.parameters)
    named = reuse.NamedFiles([*task.files, *elsewhere], certain=plan.files)
    subjects: dict[str, SubjectEntry] = {}
    wheels: dict[str, str | None] = {}
    python, variables = Path(sys.executable), dict(environment)
    report(Update("waiting for the machine"))
    with lock.shared() as share, reaper.scratch() as scratch:
        try:
            if task.point.kernel:
                report(Update("building the kernel's subject", off_clock=True))
                subject = kernel_subject_of(task.point.kernel)
                python, variables = subject.environment.python, subject.variables(environment)
                subjects[subject.identity] = subject_entry(Use(subject))
                wheels = local_inputs(subject)
        except WorkbookError as error:
            return not_run(task, "error", str(error))
        holding: tuple[int, ...] = ()
        if share is not None:
            variables[lock.SHARE] = str(share)
            holding = (share,)
        variables[reads.VARIABLE] = str(scratch / "reads")
        variables[writable.VARIABLE] = os.pathsep.join(plan.allow_write)
        if plan.memory:  # the point's own limit stands in for that of each run
            variables[memory.VARIABLE] = "inf"
        limits = kernel.Limits(plan.timeout, plan.memory, cancelled)
        kernel_started = time.time()
        # With `kernel:`, the notebook is itself the workload.
        own = [str(plan.folder), str(scratch), *plan.allow_write] if task.point.kernel else None
        with kernel.started(python, variables, plan.folder, holding, own) as running:
            from workbook.batch import cells  # papermill loads while the kernel does

            notebook = cells.parameterized(plan.notebook, task.point.parameters)
            fault = cells.execute(notebook, running, limits, report)

        usage = [entry for _, entry in extraction.entries(notebook) if entry["kind"] == "usage"]
        read = opened.read_log(scratch / "reads")
        files = named.inputs() | reuse.as_read(read, kernel_started)
        all_subjects = list(subjects.values())
        for entry in usage:
            files |= {Path(file["path"]): file["digest"] for file in entry["files"]}
            all_subjects += entry["subjects"].values()
        files |= {Path(path): content for path, content in wheels.items()}
        depends = Depends(
            request=task.request,
            files=reuse.file_entries(files, plan.folder),
            setting=reuse.surroundings(all_subjects, environment),
            beside=task.beside,
            written=_written_in(plan.folder.resolve(), read.written - read.data),
        )
        ending = _mark_fault(notebook, fault) if fault else extraction.ending(notebook)
        if task.point.kernel and (refusals := writable.refusals_in(ending["reason"] or "")):
            ending["reason"] = writable.advice(refusals[0])
        elif task.point.kernel and (lacking := MISSING_MODULE.search(ending["reason"] or "")):
            package = modules.provider(lacking[1]) or "its package"
            ending["reason"] = f"{ending['reason']}. Add {package} to `pip:` under `kernel:`."
        seconds = round(time.monotonic() - began, 2)
        return _finished(
            task, notebook, ending, subjects=subjects, seconds=seconds, depends=depends
        )


def _written_in(folder: Path, written: set[Path]) -> list[str]:
    paths = (Path(os.path.realpath(path)) for path in written)
    return sorted(str(path.relative_to(folder)) for path in paths if path.is_relative_to(folder))


def not_run(task: Task, status: Status, reason: str) -> Notebook:
    from workbook.batch import cells

    notebook = cells.parameterized(task.plan.notebook, task.point.parameters)
    return _finished(task, notebook, Ending(status=status, reason=reason, failure=None))


def kernel_subject_of(entry: KernelEntry) -> Subject:
    subject = kernel_subject(entry)
    # We add ipykernel to an environment that we build, and never to one of the user's.
    if entry["pip"] or entry["conda"] or (entry["python"] and not subject.spec.interpreter):
        subject = kernel_subject(entry, "ipykernel").replace(label=subject.label)
    if "ipykernel" not in subject.packages:
        raise WorkbookError(
            f"{subject.label} lacks ipykernel. Install it there, or list `pip:` packages."
        )
    return subject


def _mark_fault(notebook: "NotebookNode", fault: "Fault") -> Ending:
    """Put the fault in the cell that was running, where papermill would call it completed."""
    cell, failure = fault.cell, FailedCell(cell=None, source="", output=fault.output)
    if cell is not None and cell.cell_type == "code":
        errors = [line for output in cell.outputs for line in output.get("traceback", [])]
        numbered = enumerate(ipynb.code_cells(notebook), 1)
        number = next((number for number, other in numbered if other is cell), None)
        output = "\n".join([fault.output, *errors]).strip()[-extraction.MAX_FAILURE_OUTPUT :]
        failure = FailedCell(cell=number, source=cell.source, output=output)
        error = {
            "ename": "Fault",
            "evalue": fault.reason,
            "traceback": [fault.reason, fault.output],
        }
        cell.outputs.append({"output_type": "error", **error})
        cell.metadata.papermill.update(status="failed", exception=True)
        notebook.metadata.papermill["exception"] = True
    return {"status": "error", "reason": fault.reason, "failure": failure}


def _finished(task: Task, notebook: "NotebookNode", ending: Ending, **facts: object) -> Notebook:
    for cell in notebook.cells:
        state = cell.metadata.setdefault("papermill", {})
        if not state.get("start_time"):
            state["status"] = "pending"
    return sealed(task, notebook, ending, **facts)


def sealed(task: Task, notebook: Notebook, ending: Ending, **facts: object) -> Notebook:
    """With all that the runner knows of it, and fit to share."""
    papermill = notebook["metadata"]["papermill"]
    papermill["parameters"] = jsonable(papermill.get("parameters", {}))
    notebook["metadata"][KEY] = {
        "format": FORMAT,
        "workbook": workbook.__version__,
        "investigation": task.plan.name,
        "run": task.run,
        "parameters": stored_parameters(task.point.parameters),
        "identity": digest(ipynb.parameter_defaults(task.plan.notebook) | task.point.parameters),
        "axis_digests": [digest(task.point.parameters[axis])[:6] for axis in task.point.axes],
        "axes": list(task.point.axes),
        "kernel": task.point.kernel,
        "rerun": task.plan.rerun,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "machine": machine.describe(),
        **ending,
        **facts,
    }
    scrubbed: Notebook = scrub_notebook(json.loads(json.dumps(notebook)), task.plan.folder)
    scrubbed["metadata"][KEY]["outputs_digest"] = ipynb.outputs_digest(scrubbed)
    return scrubbed
