"""Cell outputs that carry evidence in their metadata.

nbval compares an output's plain text, so that holds only what is the same on every run. Figures
that vary go in the HTML, and everything that a record needs goes in the metadata.
"""

import math
import sys
from typing import Any

FORMAT = 1
KEY = "workbook"


def shell() -> Any:
    """The running IPython shell, or None."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def emit(entry: dict[str, Any], html: str = "", text: str = "", script_text: str = "") -> None:
    """Show an entry in the notebook. Outside one, print `script_text`."""
    if not hasattr(shell(), "kernel"):
        if script_text:
            print(script_text)
        return
    data = {"text/html": html} | ({"text/plain": text} if text else {})
    shell().display_pub.publish(data, {KEY: {"format": FORMAT, **jsonable(entry)}})


def emit_image(png: str, title: str, owner: str | None) -> None:
    if hasattr(shell(), "kernel"):
        entry = {"format": FORMAT, "kind": "figure", "title": title, "of": owner}
        shell().display_pub.publish({"image/png": png}, {KEY: entry})


def jsonable(value: Any) -> Any:
    """Strict JSON: NaN becomes null, and infinities become text."""
    if isinstance(value, dict):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None if math.isnan(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    return jsonable(value.tolist()) if hasattr(value, "tolist") else str(value)
