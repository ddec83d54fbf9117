"""A notebook's cells in a report, with each side's outputs where they differ."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from workbook.notebook import columns, pieces
from workbook.notebook.markup import fenced, sentence
from workbook.records.model import ComparedCell, ComparedCells
from workbook.report import notebook_view

MAX_TEXT = 1500  # characters of one side's output in a comment
HEADINGS = {
    "differs": "Code cell {} differs",
    "form": "Code cell {} has the same values in another form",
    "unsettled": "Code cell {} may differ",
}


class Drawn(NamedTuple):
    """What a page shows one way, and a comment another."""

    html: str
    markdown: str


def blocks(compared: ComparedCells) -> Iterator[str | Drawn]:
    for is_same, run in groupby(compared["cells"], lambda cell: cell["state"] == "same"):
        cells = list(run)
        if is_same:
            yield Drawn(_folded(cells), "")
            continue
        for cell in cells:
            yield f"### {HEADINGS[cell['state']].format(cell['cell'])}"
            yield fenced(cell["source"], "python")
            if cell["outputs"]:
                yield Drawn(columns.draw(cell["outputs"]).html, _as_text(cell))


def _folded(cells: list[ComparedCell]) -> str:
    first, last = cells[0]["cell"], cells[-1]["cell"]
    name = f"Code cell {first}" if first == last else f"Code cells {first} to {last}"
    code = "".join(notebook_view.code(cell["source"]) for cell in cells)
    return f'<details class="more"><summary>{name}</summary>{code}</details>'


def _as_text(cell: ComparedCell) -> str:
    parts = []
    for label, outputs in cell["outputs"].items():
        plain = [_without_pages(output) for output in outputs if output.get("name") != "stderr"]
        text = "\n".join(piece.key for piece in pieces.of(plain))
        parts += [sentence(f"Output with {label}:"), fenced(text[:MAX_TEXT] or "(none)", "text")]
    return "\n\n".join(parts)


def _without_pages(output: dict[str, object]) -> dict[str, object]:
    data = output.get("data")
    if not isinstance(data, dict):
        return output
    return output | {"data": {"text/plain": data.get("text/plain", "")}}
