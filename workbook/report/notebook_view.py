"""An executed notebook as HTML that runs no script and fetches nothing."""

import base64
import html
from functools import lru_cache

import nh3
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from workbook.notebook import markup
from workbook.records.ipynb import Json, Notebook

MAX_TEXT = 20_000
_cleaner = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"img", "area", "map"},
    attributes={**nh3.ALLOWED_ATTRIBUTES, "*": {"style"}},
    filter_style_properties={"color", "border-left", "padding", "margin", "text-align"},
)


def render(notebook: Notebook) -> str:
    parts = []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            parts.append(_prose(cell["source"]))
        elif cell["cell_type"] == "code" and cell["source"].strip():
            if cell.get("execution_count") is None and not cell["outputs"]:
                parts.append('<p class="unrun">This cell did not run.</p>')
            parts += [code(cell["source"]), *map(_output, cell["outputs"])]
    return "".join(parts)


@lru_cache(512)
def code(source: str) -> str:
    return str(highlight(source, PythonLexer(), HtmlFormatter(cssclass="code")))


@lru_cache(512)
def _prose(source: str) -> str:
    return markup.to_html(source)


def _output(output: Json) -> str:
    data = output.get("data", {})
    if "image/svg+xml" in data:  # in an img, an SVG can neither run scripts nor fetch
        data = data | {"image/svg+xml": base64.b64encode(data["image/svg+xml"].encode()).decode()}
    for mime in ("image/png", "image/jpeg", "image/svg+xml"):
        if mime in data:
            title = output["metadata"].get("workbook", {}).get("title", "A figure")
            return (
                f'<img alt="{html.escape(title)}"'
                f' src="data:{mime};base64,{html.escape(data[mime])}">'
            )
    if page := data.get("text/html") and _cleaner.clean(data["text/html"]).strip():
        return f'<div class="scroll">{page}</div>'
    if "text/markdown" in data:
        return markup.to_html(data["text/markdown"])
    text = (
        output.get("text") or "\n".join(output.get("traceback", [])) or data.get("text/plain", "")
    )
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n[… cut …]\n{text[-MAX_TEXT // 2 :]}"
    return f'<pre class="output">{html.escape(text)}</pre>' if text else ""
