"""Cell outputs that carry evidence in their metadata.

nbval compares an output's plain text, so that holds only what is the same on every run. Figures
that vary go in the HTML, and everything that a record needs goes in the metadata.
"""

import html
import os
import secrets
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from workbook.notebook import lineage
from workbook.records.ipynb import Json
from workbook.records.model import FORMAT, KEY, jsonable

STATUS = "WORKBOOK_STATUS"  # set by the runner, to the file that it reads progress from
STALE = '<p style="border: 2px dashed; padding: 2px 12px"><b>⚠ Stale:</b> {}. {}</p>'


@dataclass
class Shown:
    data: dict[str, str]
    metadata: Json
    change: str = ""  # for which it is marked as stale


_shown: dict[str, Shown] = {}  # by display id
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


def mark_stale() -> None:
    """Mark what is on show and has outlived its origin. An edit that is undone unmarks it."""
    present = lineage.present()
    for id, shown in _shown.items():
        change = present.change(shown.metadata[KEY]["stamp"])
        if change != shown.change:
            shown.change = change
            _publish(shown, id, update=True)


def stale_banner(change: str, advice: str) -> str:
    return STALE.format(html.escape(change), advice)


def emit(
    entry: Mapping[str, object],
    html: str = "",
    text: str = "",
    script_text: str = "",
    code: Mapping[str, str] | None = None,
) -> None:
    """Show an entry in the notebook. Outside one, print `script_text`.

    `code` is the `made_by` of a measured result.
    """
    if not are_kept():
        if script_text:
            print(script_text)
        return
    data = {"text/html": html}
    if text:
        data["text/plain"] = text
    shown, id = Shown(data, _metadata(entry, code or {})), None
    if html and _recorded is None and STATUS not in os.environ:  # so that an edit can mark it
        id = secrets.token_hex(8)
        _shown[id] = shown
        shown.change = lineage.present().change(shown.metadata[KEY]["stamp"])
    _publish(shown, id)


def emit_image(entry: Mapping[str, object], png: str) -> None:
    if are_kept():
        _publish(Shown({"image/png": png}, _metadata({"kind": "figure", **entry}, {})), None)


def _metadata(entry: Mapping[str, object], code: Mapping[str, str]) -> Json:
    stamp = lineage.stamp(code)
    if STATUS in os.environ:  # nobody edits a cell while the runner has it
        stamp = {"code": stamp["code"]}
    return {KEY: jsonable({"format": FORMAT, **entry, "stamp": stamp | {"time": time.time()}})}


def _publish(shown: Shown, id: str | None, update: bool = False) -> None:
    data = dict(shown.data)
    if shown.change:
        advice = "Run the cells from there on again."
        data["text/html"] = stale_banner(shown.change, advice) + data["text/html"]
    if _recorded is not None:
        _recorded.append({"output_type": "display_data", "data": data, "metadata": shown.metadata})
    else:
        transient = {"display_id": id} if id else None
        shell().display_pub.publish(data, shown.metadata, transient=transient, update=update)
