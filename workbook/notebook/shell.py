"""What `import workbook` adds to IPython: `%%workload`, rich results, progress and skipping."""

import ast
import html
import os
import re
import secrets
import time
import traceback
from pathlib import Path
from typing import Any

import workbook
from workbook import progress
from workbook.credentials import without_known
from workbook.errors import InputError, Skipped, advise_arguments
from workbook.host import machine
from workbook.measure.result import Measurement, Result
from workbook.notebook import display, lineage, outputs
from workbook.notebook.outputs import STATUS
from workbook.progress import Update
from workbook.records import ipynb, variables
from workbook.records.model import FORMAT, KEY, FileEntry
from workbook.records.provenance import subject_entry
from workbook.subjects import usage
from workbook.subjects.kinds import Function
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.text import listed

REDRAW_SECONDS = 0.25
STATUS_BYTES = 500  # findings follow the status, a line each
# A subject's Python may be newer or older than the kernel's, and then takes these.
OTHER_PYTHONS = re.compile(r"^\s*(type \w|(def|class) \w+\[|except .*,)|\b[ft]['\"]|\basync\s*=")

_FIRST_FOLDER = Path.cwd()
_workloads: dict[str, Workload] = {}


def install() -> None:
    if not (shell := outputs.shell()):
        return
    shell.register_magic_function(workload, "cell")
    if not hasattr(shell, "kernel"):
        return
    advise_arguments()
    displays = shell.display_formatter.ipython_display_formatter
    displays.for_type(Result, display.show_result)
    displays.for_type(Subject, lambda subject: display.show_subjects([subject]))
    # The runner interrupts a point that is late, and then wants to hear where it was.
    shell.set_custom_exc(
        (Skipped,) if STATUS in os.environ else (Skipped, KeyboardInterrupt), _stopped
    )
    # The parameters usually run before workbook is imported.
    for source in shell.history_manager.input_hist_raw[1:]:
        lineage.end(shell.user_ns)
        lineage.begin(source, None, {})
    shell.events.register("pre_run_cell", _before_cell)
    shell.events.register("post_run_cell", _after_cell)
    progress.listen(_tell_runner if STATUS in os.environ else _CellProgress())


def _before_cell(cell: Any) -> None:
    cell_id = getattr(cell, "cell_id", None)  # which IPython has from 8.3 on
    lineage.begin(cell.raw_cell, cell_id, outputs.shell().user_ns)


def _after_cell(result: Any) -> None:
    if result and not result.info.raw_cell.strip():  # IPython does not begin an empty cell
        return
    values, has_failed = outputs.shell().user_ns, not (result and result.success)
    if not has_failed:
        _tell_of_assigned_answer(values)
    lineage.end(values, has_failed)
    record_usage()
    outputs.mark_stale()


def _tell_of_assigned_answer(values: dict[str, object]) -> None:
    """Python shows nothing for a last line such as `cause = wb.why(...)`."""
    for last in variables.statements(lineage.running_cell())[-1:]:
        for name in sorted(last.sets) if isinstance(last.node, ast.Assign) else ():
            if isinstance(found := values.get(name), Measurement):
                display.show_headline(found, name)


def workload(line: str, cell: str) -> None:
    """Keep the rest of this cell as a workload, in the variable that is named after the magic.

    It is read as a reporter's script is. A path after the name is the file that it stands in for.
    """
    name, _, file = line.strip().partition(" ")
    if not name.isidentifier():
        raise InputError("Name the workload, as in `%%workload layouts`.")
    magic, _, as_typed = lineage.running_cell().lstrip().partition("\n")
    if magic.split()[:2] == ["%%workload", name]:  # IPython has taken a session's prompts away
        cell = f"{as_typed.rstrip()}\n"
    stamp = {f"<{name}>": usage.code_digest(cell)}
    banner = "" if name in _workloads else _about_saved_results(stamp)
    outputs.emit({"kind": "workload"}, banner)  # whose time tells which cell of that name counts
    text = cell if file else f"\n{cell}"  # with the magic's line, lines count as the cell's do
    made = Workload(source=text, name=name)
    try:
        made = _read(file.strip(), text, name)
    except InputError:
        if not _may_suit_another_python(text):
            raise
    finally:  # whatever it holds, its earlier code must not run again
        kept = _workloads.setdefault(name, made)
        kept.become(made, stamp)
        outputs.shell().user_ns[name] = kept


def _about_saved_results(workload: dict[str, str]) -> str:
    """A new kernel cannot reach the outputs of the one before it, so this cell says it for them."""
    ((name, now),) = workload.items()
    try:
        notebook = ipynb.read(_FIRST_FOLDER / Path(os.environ["JPY_SESSION_NAME"]).name)
    except (KeyError, InputError):  # it is not open in Jupyter, or has been renamed
        return ""
    numbers = []
    for number, cell in enumerate(ipynb.code_cells(notebook), 1):
        code = [dict(entry.get("stamp", {}).get("code", [])) for entry in ipynb.entries(cell)]
        if any(one.get(name, now) != now for one in code):
            numbers.append(str(number))
    if not numbers:
        return ""
    cells = f"code {'cells' if len(numbers) > 1 else 'cell'} {listed(numbers)}"
    change = f"the saved results of {cells} are of an earlier {name.strip('<>')}"
    return outputs.stale_banner(change, "Run those again.")


def _read(file: str, text: str, name: str) -> Workload:
    made: Workload = workbook.read_script(file or f"<{name}>", text)
    if not file and made.kind.is_any_python:
        made.kind = Function()  # each case settles that, by the function it names
    return made


def _may_suit_another_python(text: str) -> bool:
    try:
        ast.parse(text)
    except SyntaxError as error:
        return bool(OTHER_PYTHONS.search(error.text or "")) or "f-string" in error.msg
    return False


def work_in(folder: str) -> None:
    """Change the working folder. The path starts from the notebook's, however often this runs."""
    path = _FIRST_FOLDER / Path(folder).expanduser()
    if not path.is_dir():
        raise InputError(f"There is no folder {path}. Give the one that holds your files.")
    os.chdir(path)


def _stopped(shell: Any, kind: type, error: Any, trace: Any, **_: object) -> None:
    if isinstance(error, Skipped):
        _skipped(shell, error)
        return
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(trace))
    is_ours = any(name.startswith("workbook.") for name in modules)
    if is_ours and not hasattr(error, "_render_traceback_"):
        error._render_traceback_ = lambda: ["Interrupted. Run the cell again to measure."]
    shell.showtraceback((kind, error, trace))


def _skipped(shell: Any, reason: Skipped) -> None:
    """Stop as `sys.exit(0)` does, which stock papermill takes for success."""
    outputs.emit({"kind": "skip", "reason": str(reason)}, text=f"Skipped: {reason}")
    stop: Any = SystemExit(0)
    stop._render_traceback_ = lambda: [f"Skipped: {reason}"]
    shell.showtraceback((SystemExit, stop, None))


def record_usage() -> None:
    uses, files = usage.drain()
    if uses or files:
        subjects = {use.subject.identity: subject_entry(use) for use in uses}
        used = [FileEntry(path=path, digest=digest) for path, digest in files.items()]
        outputs.emit(
            {"kind": "usage", "subjects": subjects, "files": used, "machine": machine.describe()}
        )


def _tell_runner(update: Update) -> None:
    """The runner made room for the status, so writing that works on a full disk too."""
    update = update._replace(text=without_known(update.text))
    with open(os.environ[STATUS], "r+b") as file:
        if update.lasting:
            file.seek(0, os.SEEK_END)
            file.write(" ".join(update.text.split()).encode(errors="replace") + b"\n")
        else:
            status = f"{update.off_clock:d}{update.text}".encode(errors="replace")
            file.write(status[:STATUS_BYTES].ljust(STATUS_BYTES))


class _CellProgress:
    """One line under the cell, which is emptied when the work is done."""

    def __init__(self) -> None:
        self._id: str | None = None
        self._shown_at = 0.0

    def __call__(self, news: Update) -> None:
        text, off_clock, lasting = news
        if lasting:
            return  # the cell shows its own findings
        is_showing = self._id is not None
        is_too_soon = time.monotonic() - self._shown_at < REDRAW_SECONDS
        if text and is_showing and is_too_soon and not off_clock:
            return
        if not text and not is_showing:
            return
        self._id = self._id or secrets.token_hex(8)
        data = {"text/html": f"<i>{html.escape(text)} …</i>" if text else ""}
        transient = {"display_id": self._id}
        # If this is saved, the work was cut off.
        metadata = {KEY: {"format": FORMAT, "kind": "progress"}} if text else {}
        outputs.shell().display_pub.publish(data, metadata, transient=transient, update=is_showing)
        # A build or a wait can be long, so whatever follows it must be shown.
        self._shown_at = 0.0 if off_clock else time.monotonic()
        if not text:
            self._id = None
