"""Cell outputs that carry evidence in their metadata.

nbval compares an output's plain text, so that holds only what is the same on every run. Figures
that vary go in the HTML, and everything that a record needs goes in the metadata.
"""

import os
import secrets
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

from workbook.records.ipynb import Json
from workbook.records.model import FORMAT, KEY, jsonable
from workbook.records.staleness import cell_digest, sets_constants
from workbook.subjects import usage

STATUS = "WORKBOOK_STATUS"  # set by the runner, to the file that it reads progress from
MAX_CELLS = 200
STALE = (
    '<p style="border: 2px dashed; padding: 2px 12px"><b>⚠ Stale:</b> the workload {} has changed'
    " since this ran. Measure it again.</p>"
)


class Shown(NamedTuple):
    data: dict[str, str]
    metadata: dict[str, object]
    code: Mapping[str, str]


_cells: dict[str, str] = {}  # the cells that have run, by digest, with the running one last
_shown: dict[str, Shown] = {}  # by display id
_workloads: dict[str, str] = {}  # the digest of each %%workload cell as it last ran
_recorded: list[Json] | None = None


def shell() -> Any:
    """The running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


@contextmanager
def recording() -> Iterator[list[Json]]:
    """With no kernel: gathers the outputs that a cell would have."""
    global _recorded
    _recorded = []
    try:
        yield _recorded
    finally:
        _recorded = None


def are_kept() -> bool:
    return _recorded is not None or hasattr(shell(), "kernel")


def note_cell(source: str) -> None:
    _cells.pop(cell_digest(source), None)
    _cells[cell_digest(source)] = source


def running_cell() -> str:
    return next(reversed(_cells.values()), "")


def note_workload(filename: str, content: str) -> None:
    """Mark what is on show and rests on other code, and unmark it if the edit was undone."""
    changed = _workloads.get(filename, content) != content
    _workloads[filename] = content
    for id, shown in _shown.items():
        if changed and filename in shown.code:
            _publish(shown, id, update=True)


def emit(
    entry: Mapping[str, object],
    html: str = "",
    text: str = "",
    script_text: str = "",
    code: Mapping[str, str] | None = None,
) -> None:
    """Show an entry in the notebook. Outside one, print `script_text`.

    `code` holds the digests of the workloads that it rests on.
    """
    if not are_kept():
        if script_text:
            print(script_text)
        return
    data = {"text/html": html}
    if text:
        data["text/plain"] = text
    shown, id = Shown(data, _metadata(entry, code or {}), code or {}), None
    if code and html and STATUS not in os.environ:  # so that an edit can mark it as stale
        id = secrets.token_hex(8)
        _shown[id] = shown
    _publish(shown, id)


def emit_image(entry: Mapping[str, object], png: str) -> None:
    if are_kept():
        metadata = _metadata({"kind": "figure", **entry}, usage.code_in_use())
        _publish(Shown({"image/png": png}, metadata, {}), None)


def _metadata(entry: Mapping[str, object], code: Mapping[str, str]) -> dict[str, object]:
    stamp: dict[str, object] = {"time": time.time(), "code": list(code.items())}
    if STATUS not in os.environ:  # nobody edits a cell while the runner has it
        stamp["cells"] = " ".join(list(_cells)[-MAX_CELLS:])
        stamp["constants"] = [one for one, source in _cells.items() if sets_constants(source)]
        stamp["in_cells"] = list(_workloads)
    return {KEY: jsonable({"format": FORMAT, **entry, "stamp": stamp})}


def _publish(shown: Shown, id: str | None, update: bool = False) -> None:
    edited = [name for name, was in shown.code.items() if _workloads.get(name, was) != was]
    data = dict(shown.data)
    if edited and data["text/html"]:
        data["text/html"] = STALE.format(edited[0].strip("<>")) + data["text/html"]
    if _recorded is not None:
        _recorded.append({"output_type": "display_data", "data": data, "metadata": shown.metadata})
    else:
        transient = {"display_id": id} if id else None
        shell().display_pub.publish(data, shown.metadata, transient=transient, update=update)
