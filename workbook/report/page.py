"""The report as one HTML file, and the index of all reports in a folder."""

import html
import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import workbook
from workbook.notebook import markup
from workbook.report import grid, notebook_view
from workbook.report.key_plot import key_plot
from workbook.report.matrix import Matrix, Picture, Row
from workbook.report.sections import Classes, Content, Section, reported_beside_measured
from workbook.report.templating import render as render_template

# Executed notebooks fill the page up to this many bytes, and are named after that.
SIZE_BUDGET = 4_500_000
MAX_NOTEBOOKS = 30


def render(matrix: Matrix, sections: list[Section], script: str | None) -> str:
    summary = {
        "title": matrix.title[:300],
        "sentence": matrix.sentence[:1000],
        "tally": matrix.tally,
    }
    finished = max((row.record.get("finished", "") for row in matrix.rows), default="")
    values = {
        "matrix": matrix,
        "summary": json.dumps(summary),
        "date": finished[:10],
        "version": workbook.__version__,
        "comparison": reported_beside_measured(matrix),
        "introduction": markup.to_html(
            next((row.record["introduction"] for row in matrix.rows), "")
        ),
        "key_plot": _block(plot) if (plot := key_plot(matrix)) else "",
        "sections": [(section, "".join(map(_block, section.blocks))) for section in sections],
        "script": script and notebook_view.code(script),
        "verdicts": markup.VERDICTS,
        "grid": grid.verdicts(matrix),
    }
    room = SIZE_BUDGET - len(render_template("report.html", notebooks=[], **values).encode())
    return render_template("report.html", notebooks=_notebooks(matrix, room), **values)


def index(folder: Path) -> str:
    """Each report carries its own summary, so the index needs no records."""
    reports = []
    for path in sorted(folder.glob("*.html")):
        with suppress(OSError, ValueError), path.open(encoding="utf-8", errors="replace") as file:
            if found := re.search(r'<meta name="workbook" content="([^"]*)"', file.read(20_000)):
                reports.append(json.loads(html.unescape(found[1])) | {"link": quote(path.stem)})
    return render_template("index.html", reports=reports)


def _notebooks(matrix: Matrix, room: int) -> list[tuple[Row, str]]:
    """As many as fit: failures first, then one of each pattern of verdicts, then the rest."""
    patterns = {tuple(map(row.verdict, matrix.claims)): row for row in reversed(matrix.by_merit)}
    typical = set(patterns.values())
    order = sorted(matrix.by_merit, key=lambda row: (row.status != "error", row not in typical))
    rendered = {}
    for row in order[:MAX_NOTEBOOKS]:
        if notebook := row.read_notebook():
            page = notebook_view.render(notebook)
            if (size := len(page.encode()) + 500) <= room:
                rendered[row], room = page, room - size
    return [(row, rendered[row]) for row in matrix.rows if row in rendered]


def _block(block: Content) -> str:
    if isinstance(block, Picture):
        return (
            f'<img alt="{html.escape(block.title)}"'
            f' src="data:image/png;base64,{html.escape(block.png)}">'
        )
    if isinstance(block, Classes):
        letters = dict.fromkeys(letter for row in block.rows for letter in row[1:] if letter)
        hues = {letter: round(200 + 137.5 * i) % 360 for i, letter in enumerate(letters)}
        return render_template("classes.html", classes=block, hues=hues)
    page = markup.to_html(block)
    return page.replace("<table>", '<div class="scroll"><table>').replace(
        "</table>", "</table></div>"
    )
