"""The report as one HTML file, and the index of all reports in a folder."""

import base64
import html
import json
import re
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import workbook
from workbook.notebook import markup
from workbook.records import owned
from workbook.report import grid, notebook_view
from workbook.report.first_screen import FirstScreen
from workbook.report.key_plot import key_plot
from workbook.report.matrix import Matrix, Picture, Row
from workbook.report.sections import Classes, Content, Section
from workbook.report.templating import render as render_template

# Executed notebooks fill the page up to this many bytes, and are named after that.
SIZE_BUDGET = 4_500_000
MAX_NOTEBOOKS, MAX_DOWNLOAD = 30, 1_600_000


def render(
    matrix: Matrix, screen: FirstScreen, sections: list[Section], files: dict[str, str | None]
) -> str:
    """`files` are offered as downloads, with the patches and the notebook."""
    wrong = next(iter(screen.lines.values()))
    summary = {"title": matrix.title[:300], "sentence": wrong[:1000], "tally": matrix.tally}
    finished = max((row.record.get("finished", "") for row in matrix.rows), default="")
    shown = [screen.plot]

    def once(block: Content) -> str:
        if isinstance(block, Picture) and block in shown:
            return ""
        shown.extend([block] if isinstance(block, Picture) else [])
        return _block(block)

    values = {
        "matrix": matrix,
        "title": _inline(matrix.title),
        "summary": json.dumps(summary),
        "date": finished[:10],
        "version": workbook.__version__,
        "lines": {name: _inline(text) for name, text in screen.lines.items()},
        "alerts": list(map(_inline, screen.alerts)),
        "issue": screen.issue if re.match("https?://", screen.issue or "") else None,
        "plot": _block(screen.plot) if screen.plot else "",
        "downloads": _downloads(matrix, files),
        "introduction": markup.to_html(
            next((row.record["introduction"] for row in matrix.rows), "")
        ),
        "sections": [(section, "".join(map(once, section.blocks))) for section in sections],
        "key_plot": once(plot) if (plot := key_plot(matrix)) else "",
        "grid": grid.verdicts(matrix),
    }
    room = SIZE_BUDGET - len(render_template("report.html", notebooks=[], **values).encode())
    return render_template("report.html", notebooks=_notebooks(matrix, room), **values)


def _inline(text: str) -> str:
    return markup.to_html(markup.sentence(text)).strip().removeprefix("<p>").removesuffix("</p>")


def _downloads(matrix: Matrix, files: dict[str, str | None]) -> dict[str, str]:
    """Each file in base64, as far as there is room."""
    patches = matrix.lead.record.get("attachments", []) if matrix.rows else []
    files = {one["path"]: one.get("text") for one in patches} | files
    if notebook := matrix.rows and matrix.lead.read_notebook():
        if len(json.dumps(notebook)) > MAX_DOWNLOAD / 2:
            for cell in notebook["cells"]:
                cell |= {"outputs": [], "execution_count": None} if "outputs" in cell else {}
        files[f"{matrix.name}.ipynb"] = json.dumps(notebook)
    return {
        name: base64.b64encode(text.encode(errors="backslashreplace")).decode()
        for name, text in files.items()
        if text and len(text) <= MAX_DOWNLOAD
    }


def index(folder: Path) -> str:
    """Each report carries its own summary, so the index needs no records."""
    reports = []
    for path in sorted(folder.glob("*.html")):
        if (report := summary_of(path)) and not owned.SET_ASIDE.search(path.name):
            report |= {"link": quote(path.stem), "sentence": _inline(report["sentence"])}
            reports.append(report)
    return render_template("index.html", reports=reports)


def summary_of(path: Path) -> dict[str, str] | None:
    """What a report says of itself. None for any other file."""
    with suppress(OSError, ValueError), path.open(encoding="utf-8", errors="replace") as file:
        if found := re.search(r'<meta name="workbook" content="([^"]*)"', file.read(20_000)):
            return dict(json.loads(html.unescape(found[1])))
    return None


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
        return render_template("picture.html", picture=block)
    if isinstance(block, Classes):
        letters = dict.fromkeys(letter for row in block.rows for letter in row[1:] if letter)
        hues = {letter: round(200 + 137.5 * i) % 360 for i, letter in enumerate(letters)}
        return render_template("classes.html", classes=block, hues=hues)
    return notebook_view.prose(block)
