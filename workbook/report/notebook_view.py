"""An executed notebook as HTML that runs no script and fetches nothing."""

import base64
import html
import re
from functools import lru_cache
from itertools import cycle

import nh3
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from workbook.notebook import columns, markup, pieces
from workbook.records.ipynb import Json, Notebook
from workbook.report.rows import Picture
from workbook.report.templating import render as render_template

MAX_TEXT, LONG_CELL = 20_000, 40  # characters
MAX_STACKED_ROWS = 20  # beyond which a phone would show nothing else for many screens
_cleaner = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS - {"area", "map"},
    attributes={**nh3.ALLOWED_ATTRIBUTES, "*": {"style"}},
    filter_style_properties={"color", "border-left", "text-align", *columns.STYLES},
    url_schemes={"http", "https", "data"},
    attribute_filter=pieces.only_embedded_images,
)


def render(notebook: Notebook) -> str:
    parts = []
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            parts.append(prose(cell["source"]))
        elif cell["cell_type"] == "code" and cell["source"].strip():
            if cell.get("execution_count") is None and not cell["outputs"]:
                parts.append('<p class="unrun">This cell did not run.</p>')
            parts += [code(cell["source"]), *map(_output_with_alert, cell["outputs"])]
    return "".join(parts)


@lru_cache(512)
def code(source: str) -> str:
    return str(highlight(source, PythonLexer(), HtmlFormatter(cssclass="code")))


@lru_cache(512)
def prose(source: str) -> str:
    """Markdown, with its tables free to scroll, by keyboard too."""
    return re.sub(r"(?s)<table>.*?</table>", lambda table: _table(table[0]), markup.to_html(source))


def _table(table: str) -> str:
    """One that holds sentences is marked, so that a phone can stack each row's cells."""
    headings = [re.sub("<.*?>", "", text) for text in re.findall(r"<th\b.*?>(.*?)</th>", table)]
    cells = re.findall(r"<td\b.*?>(.*?)</td>", table)
    is_wordy = len(headings) > 1 and max(map(len, cells), default=0) > LONG_CELL
    if is_wordy:
        labels = cycle(headings)
        table = re.sub(r"<td\b", lambda _: f'<td data-label="{next(labels)}"', table)
        table = table.replace("<table>", '<table class="wordy">')
    block, rows = f'<div class="scroll" tabindex="0">{table}</div>', table.count("<tr>") - 1
    if is_wordy and rows > MAX_STACKED_ROWS:
        return f"<details><summary>A table of {rows:,} rows</summary>{block}</details>"
    return block


def _output_with_alert(output: Json) -> str:
    reason = output.get("metadata", {}).get("workbook", {}).get("stale")
    page = _output(output)
    if reason and page:
        return f'<p class="alert">⚠ Stale: {html.escape(reason)}.</p>{page}'
    return page


def _output(output: Json) -> str:
    """The richest of an output's forms that is safe to show."""
    data = output.get("data", {})
    for mime in ("image/png", "image/jpeg", "image/svg+xml"):
        if mime in data:
            return _image(mime, data[mime], output["metadata"].get("workbook", {}))
    if page := _cleaner.clean(data.get("text/html") or "").strip():
        return f'<div class="scroll" tabindex="0">{page}</div>'
    if "text/markdown" in data:
        return prose(data["text/markdown"])
    traceback = "\n".join(output.get("traceback", []))
    text = output.get("text") or traceback or data.get("text/plain", "")
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n[… cut …]\n{text[-MAX_TEXT // 2 :]}"
    return f'<pre class="output">{html.escape(text)}</pre>' if text else ""


def _image(mime: str, content: str, entry: Json) -> str:
    title = entry.get("title", "A figure")
    if mime == "image/png":
        return render_template("picture.html", picture=Picture(content, title, entry.get("narrow")))
    if mime == "image/svg+xml":  # in an img, an SVG can neither run scripts nor fetch
        content = base64.b64encode(content.encode()).decode()
    return f'<img alt="{html.escape(title)}" src="data:{mime};base64,{html.escape(content)}">'
