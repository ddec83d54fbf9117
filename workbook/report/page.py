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
from workbook.records.model import COMMENT, SMALLEST, TEST
from workbook.report import grid, notebook_view, plots
from workbook.report.cells import Drawn
from workbook.report.first_screen import FirstScreen
from workbook.report.matrix import Matrix
from workbook.report.rows import Picture, Row
from workbook.report.sections import Content, Section
from workbook.report.templating import render as render_template

# Executed notebooks fill the page up to this many bytes, and are named after that.
SIZE_BUDGET = 4_500_000
MAX_NOTEBOOKS, MAX_DOWNLOAD = 30, 1_600_000
NOTEBOOK_MARKUP_BYTES = 500  # of the fold around each
# The summary must lie within the start of the page, which is all that the index reads.
MAX_TITLE, MAX_SENTENCE, PAGE_START = 300, 1000, 20_000


def render(
    matrix: Matrix, screen: FirstScreen, sections: list[Section], files: dict[str, str | None]
) -> str:
    """`files` are offered as downloads, with the patches and the notebook."""
    first_line = next(iter(screen.lines.values()))
    title = screen.title or matrix.title
    summary = {
        "title": title[:MAX_TITLE],
        "sentence": first_line[:MAX_SENTENCE],
        "tally": matrix.tally,
    }
    finished = max((row.record.get("finished", "") for row in matrix.rows), default="")
    introduction = matrix.rows[0].record["introduction"] if matrix.rows else ""
    shown: list[Picture] = []

    def once(block: Content) -> str:
        """A block as HTML, unless it is a picture that the page already has."""
        if isinstance(block, str):
            return notebook_view.prose(block)
        if isinstance(block, Drawn):
            return block.html
        if block in shown:
            return ""
        shown.append(block)
        return render_template("picture.html", picture=block)

    across_matrix = plots.across_matrix(matrix)
    values = {
        "matrix": matrix,
        "title": _inline(title),
        "plain_title": title,
        "summary": json.dumps(summary),
        "date": finished[:10],
        "version": workbook.__version__,
        "blocks": [
            (_inline(title), {name: _inline(text) for name, text in lines.items()})
            for title, lines in screen.blocks
        ],
        "links": screen.links,
        "comment": files.get(f"{matrix.name}.md"),
        "alerts": list(map(_inline, screen.alerts)),
        "issue": screen.issue if re.match("https?://", screen.issue or "") else None,
        "plot": once(screen.plot) if screen.plot else "",
        "downloads": _downloads(matrix, files),
        "introduction": markup.to_html(introduction),
        "sections": [(section, "".join(map(once, section.blocks))) for section in sections],
        "key_plot": once(across_matrix) if across_matrix else "",
        "grid": grid.verdicts(matrix),
    }
    room = SIZE_BUDGET - len(render_template("report.html", notebooks=[], **values).encode())
    return render_template("report.html", notebooks=_notebooks(matrix, room), **values)


def _inline(text: str) -> str:
    return markup.to_html(markup.sentence(text)).strip().removeprefix("<p>").removesuffix("</p>")


def _downloads(matrix: Matrix, files: dict[str, str | None]) -> dict[str, str]:
    """Each file in base64, as far as there is room."""
    renamed = (COMMENT, SMALLEST, TEST)  # which are among the files, under other names
    patches = {name: text for name, text in matrix.attachments.items() if name not in renamed}
    files = {**patches, **files}
    notebook = matrix.lead.read_notebook() if matrix.rows else None
    if notebook:
        if len(json.dumps(notebook)) > MAX_DOWNLOAD / 2:  # then it goes without its outputs
            for cell in notebook["cells"]:
                if "outputs" in cell:
                    cell |= {"outputs": [], "execution_count": None}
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
        report = summary_of(path)
        if report and not owned.SET_ASIDE.search(path.name):
            report |= {"link": quote(path.stem), "sentence": _inline(report["sentence"])}
            reports.append(report)
    return render_template("index.html", reports=reports)


def summary_of(path: Path) -> dict[str, str] | None:
    """What a report says of itself. None for any other file."""
    with suppress(OSError, ValueError), path.open(encoding="utf-8", errors="replace") as file:
        if match := re.search(r'<meta name="workbook" content="([^"]*)"', file.read(PAGE_START)):
            return dict(json.loads(html.unescape(match[1])))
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
            size = len(page.encode()) + NOTEBOOK_MARKUP_BYTES
            if size <= room:
                rendered[row] = page
                room -= size
    return [(row, rendered[row]) for row in matrix.rows if row in rendered]
