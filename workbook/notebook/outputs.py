"""Cell outputs that carry evidence in their metadata.

nbval compares an output's plain text, so that holds only what is the same on every run. Figures
that vary go in the HTML, and everything that a record needs goes in the metadata.
"""

import sys
from collections.abc import Mapping
from typing import Any

from workbook.records.model import FORMAT, KEY, jsonable


def shell() -> Any:
    """The running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def emit(
    entry: Mapping[str, object], html: str = "", text: str = "", script_text: str = ""
) -> None:
    """Show an entry in the notebook. Outside one, print `script_text`."""
    if not hasattr(shell(), "kernel"):
        if script_text:
            print(script_text)
        return
    data = {"text/html": html} | ({"text/plain": text} if text else {})
    shell().display_pub.publish(
        data, {KEY: {"format": FORMAT, **{k: jsonable(v) for k, v in entry.items()}}}
    )


def emit_image(png: str, title: str, owner: str | None) -> None:
    if hasattr(shell(), "kernel"):
        entry = {"format": FORMAT, "kind": "figure", "title": title, "of": owner}
        shell().display_pub.publish({"image/png": png}, {KEY: entry})
