"""Which lines of a text, and which cells of a table, are not the same on another side."""

import html
import re
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from workbook.notebook.pieces import comparable

ROW = re.compile(r"(?s)<tr>.*?</tr>")
CELL = re.compile(r"(?s)<(t[dh])\b([^>]*)>(.*?)</\1>")
MAX_ALIGNED = 2000  # lines, since aligning more can take seconds


class Cell(NamedTuple):
    """A heading has only a row or only a column."""

    row: str | None
    column: str | None
    text: str


def differing_lines(text: str, others: Sequence[str]) -> set[int]:
    lines, differing = comparable(text).split("\n"), set()
    for other in others:
        theirs = comparable(other).split("\n")
        if max(len(lines), len(theirs)) > MAX_ALIGNED:
            same = {n for n, (a, b) in enumerate(zip(lines, theirs, strict=False)) if a == b}
        else:
            blocks = SequenceMatcher(None, lines, theirs, autojunk=False).get_matching_blocks()
            same = {block.a + n for block in blocks for n in range(block.size)}
        differing |= set(range(len(lines))) - same
    return differing


def differing_cells(table: str, others: Sequence[str]) -> dict[int, Cell]:
    """By where each starts in the HTML.

    Cells are paired by their headings, so that one more column does not mark all that follow it.
    Where that finds nothing, as when only the order differs, they are paired by position.
    """
    cells = cells_of(table)
    differing: dict[int, Cell] = {}
    for other in others:
        theirs = list(cells_of(other).values())
        known = set(theirs)
        if known == set(cells.values()):
            pairs = zip(cells.items(), theirs, strict=False)
            differing |= {start: cell for (start, cell), their in pairs if cell != their}
        else:
            differing |= {start: cell for start, cell in cells.items() if cell not in known}
    return differing


def cells_of(table: str) -> dict[int, Cell]:
    """From HTML that has been cleaned, in which every tag is closed."""
    cells: dict[int, Cell] = {}
    columns: list[str] = []  # from the right, since headings of rows may span several rows
    seen: Counter[str] = Counter()
    for row in ROW.finditer(table):
        found = list(CELL.finditer(table, row.start(), row.end()))
        values = [cell for cell in found if cell[1] == "td"]
        headings = [cell for cell in found if cell[1] == "th"]
        if not values:
            names = [_text(cell) for cell in reversed(headings) for _ in range(_span(cell))]
            above = columns or [""] * len(names)
            columns = [f"{a} {b}".strip() for a, b in zip(above, names, strict=False)]
            cells |= {cell.start(): Cell(None, _text(cell), _text(cell)) for cell in headings}
            continue
        name = " ".join(map(_text, headings))
        seen[name] += 1
        if seen[name] > 1 or not name:
            name = f"{name} ({seen[name]})".strip()
        cells |= {cell.start(): Cell(name, None, _text(cell)) for cell in headings}
        for place, cell in enumerate(reversed(values)):
            column = columns[place] if place < len(columns) else f"({len(values) - place})"
            cells[cell.start()] = Cell(name, column, _text(cell))
    return dict(sorted(cells.items()))


def _text(cell: re.Match[str]) -> str:
    return comparable(html.unescape(re.sub(r"<[^>]*>", "", cell[3]))).strip()


def _span(cell: re.Match[str]) -> int:
    span = re.search(r'colspan="(\d{1,3})"', cell[2])
    return int(span[1]) if span else 1
