"""What `import workbook` adds to IPython: `%%workload`, rich results, progress and skipping."""

import html
import os
import secrets
import sys
import time
from typing import Any

from workbook import progress
from workbook.errors import InputError, Skipped
from workbook.evidence import outputs

STATUS = "WORKBOOK_STATUS"


def install() -> None:
    if not (shell := outputs.shell()):
        return
    shell.register_magic_function(workload, "cell")
    if not hasattr(shell, "kernel"):
        return
    displays = shell.display_formatter.ipython_display_formatter
    displays.for_type_by_name("workbook.measure.result", "Result", _show_result)
    displays.for_type_by_name("workbook.subjects.subject", "Subject", _show_subject)
    shell.set_custom_exc((Skipped,), _skipped)
    shell.events.register("post_run_cell", _record_usage)
    progress.listen(_tell_runner if STATUS in os.environ else _CellProgress())


def workload(line: str, cell: str) -> None:
    """Keep the rest of this cell as a workload, in the variable that is named after the magic."""
    from workbook.subjects.workload import Workload

    if not (name := line.strip()).isidentifier():
        raise InputError("Name the workload, as in `%%workload layouts`.")
    # The blank line stands for the magic's own, so that tracebacks count as the cell does.
    outputs.shell().user_ns[name] = Workload(source=f"\n{cell}", name=name)


def _show_result(result: Any) -> None:
    from workbook.evidence.display import show_result

    show_result(result)


def _show_subject(subject: Any) -> None:
    from workbook.evidence.display import show_subjects

    show_subjects([subject])


def _skipped(shell: Any, _: object, reason: Skipped, *__: object, **___: object) -> None:
    """Stop as `sys.exit(0)` does, which stock papermill takes for success."""
    outputs.emit({"kind": "skip", "reason": str(reason)}, text=f"Skipped: {reason}")
    stop: Any = SystemExit(0)
    stop._render_traceback_ = lambda: [f"Skipped: {reason}"]
    shell.showtraceback((SystemExit, stop, None))


def _record_usage(_: object) -> None:
    usage = sys.modules.get("workbook.subjects.usage")
    subjects, files = usage.drain() if usage else ({}, {})
    if subjects or files:
        from workbook.subjects import machine

        used = [{"path": path, "digest": digest} for path, digest in files.items()]
        entry = {"subjects": subjects, "files": used, "machine": machine.describe()}
        outputs.emit({"kind": "usage", **entry})


def _tell_runner(text: str, off_clock: bool) -> None:
    """The runner made this file at full size, so writing it works on a full disk too."""
    with open(os.environ[STATUS], "r+b") as file:
        file.write(f"{off_clock:d}{text}".encode()[:500].ljust(500))


class _CellProgress:
    """One line under the cell, which is emptied when the work is done."""

    def __init__(self) -> None:
        self._id: str | None = None
        self._shown_at = 0.0

    def __call__(self, text: str, off_clock: bool) -> None:
        if text and self._id and not off_clock and time.monotonic() - self._shown_at < 0.25:
            return
        if text or self._id:
            update, self._id = bool(self._id), self._id or secrets.token_hex(8)
            data = {"text/html": text and f"<i>{html.escape(text)} …</i>"}
            outputs.shell().display_pub.publish(
                data, transient={"display_id": self._id}, update=update
            )
            self._shown_at = 0.0 if off_clock else time.monotonic()
            self._id = self._id if text else None
