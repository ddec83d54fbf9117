"""What one cell showed on several sides, drawn next to each other with the differences marked.

The styles are inline and their colours translucent, so the same HTML suits JupyterLab, a report,
and a light or a dark theme. Columns wrap, and so stand under each other on a phone.
"""

import html
import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby
from typing import NamedTuple

from workbook.notebook import marks, pieces
from workbook.notebook.pieces import Piece
from workbook.records.ipynb import Json
from workbook.text import abridged, listed, plural

Band = dict[str, list[Piece]]  # for each side's label, a stretch of what it showed
MAX_LINES, MAX_LINE, MAX_IN_SENTENCE = 200, 2000, 120  # the last two are characters
SIDE_COLOURS = ("#2f8ad0", "#e07b1a", "#1aa37a", "#c565a0", "#8c7ae6")
GREY = "rgba(128, 128, 128, 0.4)"
MARKED = "background-color: rgba(255, 190, 0, 0.3); font-weight: bold"
TINTS = {"warning": "rgba(128, 128, 128, 0.12)", "error": "rgba(230, 60, 80, 0.14)"}
TEXT = "margin: 4px 0; padding: 2px 6px; overflow-wrap: break-word; word-break: normal"
# All that is used here, for whoever cleans a page that holds a drawing.
STYLES = {"display", "flex", "flex-wrap", "gap", "min-width", "overflow", "overflow-wrap", "margin"}
STYLES |= {"padding", "border-top", "background-color", "font-weight", "opacity", "white-space"}
STYLES |= {"word-break"}


class Drawing(NamedTuple):
    html: str  # which begins with the sentence
    sentence: str  # on how they differ, with code between backticks
    differs: bool


def draw(outputs: Mapping[str, Sequence[Json]]) -> Drawing:
    """For each side's label, its outputs as nbformat has them. None of them is trusted."""
    shown = {label: pieces.of(own) for label, own in outputs.items()}
    everywhere = "both sides" if len(shown) == 2 else f"all {len(shown)} sides"
    same = f"The same on {everywhere}"
    if len(_alike(shown)) == 1:
        page = _shared(same, shown) if any(shown.values()) else ""
        return Drawing(page, f"{same}.", False)
    bands = _bands(shown)
    sentence = f"Differs: {_how(bands)}."
    words = re.sub("`([^`]+)`", r"<code>\1</code>", html.escape(sentence.removeprefix("Differs:")))
    parts = [f'<p class="tex2jax_ignore" style="margin: 4px 0"><b>Differs:</b>{words}</p>']
    parts += [_columns(band) if len(_alike(band)) > 1 else _shared(same, band) for band in bands]
    return Drawing("".join(parts), sentence, True)


def _alike(band: Band) -> list[list[str]]:
    """The labels, with those together whose sides showed the same."""
    groups: dict[tuple[Piece, ...], list[str]] = {}
    for label, own in band.items():
        groups.setdefault(tuple(own), []).append(label)
    return list(groups.values())


def _bands(shown: Band) -> list[Band]:
    """Stretches that all sides share, and in turn those between them."""
    common, *others = shown.values()
    for other in others:
        blocks = SequenceMatcher(None, common, other, autojunk=False).get_matching_blocks()
        common = [piece for start, _, size in blocks for piece in common[start : start + size]]
    steps, rest = [], dict(shown)
    for piece in common:
        steps.append({label: own[: own.index(piece)] for label, own in rest.items()})
        steps.append({label: [piece] for label in rest})
        rest = {label: own[own.index(piece) + 1 :] for label, own in rest.items()}
    steps = [step for step in [*steps, rest] if any(step.values())]
    runs = [list(run) for _, run in groupby(steps, lambda step: len(_alike(step)) > 1)]
    return [
        {label: [one for step in run for one in step[label]] for label in shown} for run in runs
    ]


def _counterparts(band: Band, label: str, place: int) -> list[Piece]:
    """On the other sides, the piece of the same kind that has as many of that kind before it."""
    piece = band[label][place]
    before = sum(one.kind == piece.kind for one in band[label][:place])
    of_kind = ([one for one in own if one.kind == piece.kind] for own in band.values())
    return [own[before] for own in of_kind if len(own) > before and own[before] != piece]


def _how(bands: list[Band]) -> str:
    """The gravest difference. The columns show the others."""
    differing = [band for band in bands if len(_alike(band)) > 1]
    shown = {label: [one for band in differing for one in band[label]] for label in bands[0]}
    for kind in ("error", "table", "text", "figure", "page", "print", "warning"):
        band = {label: [one for one in own if one.kind == kind] for label, own in shown.items()}
        if len(_alike(band)) > 1:
            return _how_in(kind, band)
    return "the same outputs come in another order"


def _how_in(kind: str, band: Band) -> str:
    having = [label for label, own in band.items() if own]
    only, s = f"only {listed(having)}", "s" if len(having) == 1 else ""
    if kind == "error":
        if len(having) == len(band):
            return "the errors are not the same"
        names = dict.fromkeys(f"`{band[label][0].key.partition(':')[0]}`" for label in having)
        return f"{only} raise{s} {listed(list(names))}"
    noun = {"print": "printed text", "warning": "warning", "page": "formatted text"}.get(kind, kind)
    if len(having) < len(band):
        verbs = {"print": f"print{s} this", "warning": f"warn{s}", "text": f"show{s} this text"}
        return f"{only} {verbs.get(kind, f'show{s} this {noun}')}"
    for together in zip(*band.values(), strict=False):
        if len(set(together)) == 1:
            continue
        contents = dict(zip(band, (piece.content for piece in together), strict=True))
        if kind == "table":
            return _how_tables(contents)
        if kind in ("figure", "page"):
            return f"the {noun} is not the same"
        texts = list(contents.values())
        count = max(len(marks.differing_lines(text, texts)) for text in texts)
        length = max(text.count("\n") + 1 for text in texts)
        where = f" in {count:,} of its {length:,} lines" if 0 < count < length else ""
        return f"the {noun} is not the same{where}"
    return f"the sides do not show as many {noun}s"


def _how_tables(tables: dict[str, str]) -> str:
    cells = {label: marks.cells_of(table).values() for label, table in tables.items()}
    values = {
        label: [cell for cell in own if cell.row is not None and cell.column is not None]
        for label, own in cells.items()
    }
    for noun in ("column", "row"):
        names = {label: [getattr(cell, noun) for cell in own] for label, own in values.items()}
        shared = set.intersection(*map(set, names.values()))
        for label, own in names.items():
            if extra := [name for name in dict.fromkeys(own) if name not in shared]:
                quoted = [f"`{name[:MAX_IN_SENTENCE]}`" for name in extra]
                noun += "s" if len(extra) > 1 else ""
                lacking = next(other for other in names if extra[0] not in names[other])
                return f"{label} has the {noun} {abridged(quoted, 3)}, unlike {lacking}"
    first, *others = values.values()
    changed = {cell for other in others for cell in set(first) - set(other)}
    if changed:
        quoted = [f"`{cell.column}`" for cell in first if cell in changed]
        where = abridged(list(dict.fromkeys(quoted)), 3)
        return f"the table is not the same in {plural(len(changed), 'cell')}, under {where}"
    if any(other != first for other in others):
        return "the table has the same cells in another order"
    return "the table has the same values, but not the same headings or form"


def _shared(title: str, band: Band) -> str:
    heading = f'<div style="opacity: 0.65; margin: 2px 0"><small>{title}</small></div>'
    body = "".join(_drawn(piece, []) for piece in next(iter(band.values())))
    style = f"border-top: 1px solid {GREY}; margin: 6px 0; overflow: auto"
    return f'<div style="{style}">{heading}{body}</div>'


def _columns(band: Band) -> str:
    columns = []
    for labels in _alike(band):
        first = labels[0]
        colour = SIDE_COLOURS[list(band).index(first) % len(SIDE_COLOURS)]
        body = "".join(
            _drawn(piece, _counterparts(band, first, place))
            for place, piece in enumerate(band[first])
        )
        body = body or f'<div style="opacity: 0.65; {TEXT}"><i>Nothing</i></div>'
        columns.append(
            f'<div style="flex: 1 1 300px; min-width: 0; border-top: 3px solid {colour}">'
            f'<div style="margin: 3px 0"><b>{html.escape(listed(labels))}</b></div>'
            f'<div style="overflow: auto">{body}</div></div>'
        )
    style = "display: flex; flex-wrap: wrap; gap: 8px 20px; margin: 8px 0"
    return f'<div style="{style}">{"".join(columns)}</div>'


def _drawn(piece: Piece, counterparts: list[Piece]) -> str:
    others = [other.content for other in counterparts]
    if piece.kind == "table":
        differing = marks.differing_cells(piece.content, others)

        def marked(cell: re.Match[str]) -> str:
            return f'{cell[0]} style="{MARKED}"' if cell.start() in differing else cell[0]

        return re.sub(r"<t[dh]\b", marked, piece.content)
    if piece.kind in ("page", "figure"):
        return f"<div>{piece.content}</div>"
    if piece.kind == "error":
        error = _lines(piece.key, set(), "error")
        if not piece.content:
            return error
        traceback = _lines(piece.content, set(), "text")
        return f"{error}<details><summary>Traceback</summary>{traceback}</details>"
    return _lines(piece.content, marks.differing_lines(piece.content, others), piece.kind)


def _lines(text: str, differing: set[int], kind: str) -> str:
    """A long text keeps its ends, and the first lines that differ."""
    lines = text.split("\n")
    half = MAX_LINES // 2
    kept = {*range(half), *range(len(lines) - half, len(lines)), *sorted(differing)[:half]}
    parts = []
    for (is_kept, is_marked), run in groupby(
        range(len(lines)), lambda number: (number in kept, number in kept and number in differing)
    ):
        own = [lines[number] for number in run]
        own = [line if len(line) <= MAX_LINE else f"{line[:MAX_LINE]}…" for line in own]
        part = html.escape("\n".join(own)) if is_kept else f"[… {plural(len(own), 'line')} cut …]"
        parts.append(f'<span style="{MARKED}">{part}</span>' if is_marked else part)
    wrapping = "pre-wrap" if kind in TINTS else "pre"  # a printed table must keep its columns
    style = f"{TEXT}; white-space: {wrapping}; background-color: {TINTS.get(kind, 'transparent')}"
    body = "\n".join(parts)
    return f'<pre style="{style}">{body}</pre>'
