"""Words, Markdown and HTML that notebooks and reports share."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from workbook.measure.result import Listing
from workbook.text import format_number

if TYPE_CHECKING:
    import pandas as pd
    from markdown_it import MarkdownIt

# A sign, a word and a colour, so that no verdict relies on colour alone.
VERDICTS = {
    "reproduced": ("●", "reproduced", "#b34700"),
    "not_reproduced": ("○", "not reproduced", "#0065a0"),
    "inconclusive": ("?", "inconclusive", "#7d6400"),
    "skipped": ("–", "skipped", "#6b6b6b"),
    "error": ("✕", "failed", "#a3123a"),
}
MAX_TABLE_ROWS = 60


def verdict_text(verdict: str) -> str:
    return " ".join(VERDICTS[verdict][:2])


def basis_text(basis: str | None, stand_in: object) -> str:
    words = {"reported": "the reported software", "model": "a model", "stand_in": "a stand-in"}
    return words.get(basis or "", "nothing run") + (f" ({stand_in})" if stand_in else "")


def escape(text: object) -> str:
    """Text that stays text in Markdown: in a table cell too, and mentioning nobody."""
    flat = " ".join(str(text).split())
    flat = re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])|^[#+-](?=\s|#)", r"\\\g<0>", flat)
    return re.sub(r"(?<!\w)@(?=\w)", "@\u2060", flat)


def sentence(text: str) -> str:
    """As `escape`, but what stands between backticks is code."""
    parts = re.split(r"`([^`\n]+)`", text)
    marked = (
        f"`{part}`" if i % 2 else re.sub(r"\S(.*\S)?", lambda m: escape(m[0]), part, flags=re.S)
        for i, part in enumerate(parts)
    )
    return "".join(marked).strip()


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    def cell(value: object) -> str:
        if isinstance(value, float):
            return "" if math.isnan(value) else format_number(value)
        return "" if value is None else escape(value)

    lines = [[cell(name) for name in header], ["---"] * len(header)]
    lines += [[cell(value) for value in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def frame_listing(frame: "pd.DataFrame") -> Listing:
    """A pandas frame or series as the rows of a table."""
    frame = frame.to_frame() if frame.ndim == 1 else frame
    header = [" ".join(map(str, name)) if isinstance(name, tuple) else name for name in frame]
    shown = frame.head(MAX_TABLE_ROWS)
    rows = [list(row) for row in shown.astype(object).itertuples(index=False)]
    if any(frame.index.names) or frame.index.dtype.kind != "i":
        header = [*frame.index.names, *header]
        keys = [key if frame.index.nlevels > 1 else [key] for key in shown.index]
        rows = [[*key, *row] for key, row in zip(keys, rows, strict=True)]
    if more := len(frame) - len(shown):
        rows.append([f"{more:,} more rows are not shown."])
    return Listing(header, rows)


def to_html(markdown: str) -> str:
    """Rendered Markdown. Any HTML in it stays text."""
    return str(_renderer().render(markdown))


def to_text(markdown: str) -> str:
    """Its words alone, for a terminal."""
    lines = (block.children or [block] for block in _renderer().parse(markdown) if block.content)
    return "\n".join("".join(token.content for token in line) for line in lines)


@cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
