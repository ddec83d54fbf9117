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
from workbook.report.matrix import Picture
from workbook.report.templating import render as render_template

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
            parts.append(prose(cell["source"]))
        elif cell["cell_type"] == "code" and cell["source"].strip():
            if cell.get("execution_count") is None and not cell["outputs"]:
                parts.append('<p class="unrun">This cell did not run.</p>')
            parts += [code(cell["source"]), *map(_marked, cell["outputs"])]
    return "".join(parts)


@lru_cache(512)
def code(source: str) -> str:
    return str(highlight(source, PythonLexer(), HtmlFormatter(cssclass="code")))


@lru_cache(512)
def prose(source: str) -> str:
    """Markdown, with its tables free to scroll, by keyboard too."""
    page = markup.to_html(source).replace("<table>", '<div class="scroll" tabindex="0"><table>')
    return page.replace("</table>", "</table></div>")


def _marked(output: Json) -> str:
    reason = output.get("metadata", {}).get("workbook", {}).get("stale")
    page = _output(output)
    return (
        f'<p class="alert">⚠ Stale: {html.escape(reason)}.</p>{page}' if reason and page else page
    )


def _output(output: Json) -> str:
    data = output.get("data", {})
    if "image/svg+xml" in data:  # in an img, an SVG can neither run scripts nor fetch
        data = data | {"image/svg+xml": base64.b64encode(data["image/svg+xml"].encode()).decode()}
    for mime in ("image/png", "image/jpeg", "image/svg+xml"):
        if mime in data:
            entry = output["metadata"].get("workbook", {})
            title = entry.get("title", "A figure")
            if mime == "image/png":
                return render_template(
                    "picture.html", picture=Picture(data[mime], title, entry.get("narrow"))
                )
            return (
                f'<img alt="{html.escape(title)}"'
                f' src="data:{mime};base64,{html.escape(data[mime])}">'
            )
    if page := data.get("text/html") and _cleaner.clean(data["text/html"]).strip():
        return f'<div class="scroll" tabindex="0">{page}</div>'
    if "text/markdown" in data:
        return prose(data["text/markdown"])
    text = (
        output.get("text") or "\n".join(output.get("traceback", [])) or data.get("text/plain", "")
    )
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n[… cut …]\n{text[-MAX_TEXT // 2 :]}"
    return f'<pre class="output">{html.escape(text)}</pre>' if text else ""
