"""Words, Markdown and HTML that notebooks and reports share."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from workbook.measure.result import Listing
from workbook.text import format_number

if TYPE_CHECKING:
    import pandas as pd
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

COLOURS = {
    "fault": "#b34700",
    "clear": "#0065a0",
    "known": "#6f42c1",
    "good": "#0a7040",
    "unsure": "#7d6400",
    "absent": "#6b6b6b",
    "broken": "#a3123a",
}


class Look(NamedTuple):
    """A sign and a word, so that no verdict relies on colour alone."""

    sign: str
    word: str
    tone: str

    @property
    def colour(self) -> str:
        return COLOURS[self.tone]


VERDICTS = {
    "reproduced": Look("●", "reproduced", "fault"),
    "not_reproduced": Look("○", "not reproduced", "clear"),
    "inconclusive": Look("?", "inconclusive", "unsure"),
    "skipped": Look("–", "skipped", "absent"),
    "error": Look("✕", "failed", "broken"),
}
BY_ROLE = {
    ("cause", "reproduced"): Look("◆", "confirmed", "known"),
    ("cause", "not_reproduced"): Look("◇", "not confirmed", "clear"),
    ("remedy", "reproduced"): Look("✓", "works", "good"),
    ("remedy", "not_reproduced"): Look("✗", "does not work", "fault"),
    ("check", "reproduced"): Look("✓", "passes", "good"),
    ("check", "not_reproduced"): Look("✗", "fails", "broken"),
}
MAX_TABLE_ROWS = 60


def look(verdict: str, role: str = "symptom") -> Look:
    """A symptom that holds is bad news, and a remedy that holds is good news."""
    return BY_ROLE.get((role, verdict)) or VERDICTS[verdict]


def verdict_text(verdict: str, role: str = "symptom") -> str:
    return " ".join(look(verdict, role)[:2])


def basis_text(basis: str | None, stand_in: object) -> str:
    words = {"reported": "the real software", "model": "a model", "stand_in": "a stand-in"}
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
        return "" if value is None else _in_table(str(value))

    lines = [[cell(name) for name in header], ["---"] * len(header)]
    lines += [[cell(value) for value in row] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _in_table(text: str) -> str:
    """Code stays code in a cell, unless a bar in it would split the cell."""
    return escape(text) if "|" in text else sentence(" ".join(text.split()))


def inert(markdown: str) -> str:
    """An author's Markdown with its HTML tags and mentions made plain text, outside code."""
    code = r"(?P<ticks>(?<![`\\])`+)(?s:.+?)(?<!`)(?P=ticks)(?!`)"

    def defuse(found: re.Match[str]) -> str:
        return {"<": r"\<", "@": "@\u2060"}.get(found[0], found[0])

    return re.sub(rf"{code}|\\.|<(?!https?:)(?=[A-Za-z/!])|(?<![\w/])@(?=\w)", defuse, markdown)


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
    """Rendered Markdown. Any HTML in it stays text. JupyterLab would align tables to the right."""
    return re.sub("<(t[dh])>", r'<\1 style="text-align:left">', _renderer().render(markdown))


def to_text(markdown: str) -> str:
    """Its words alone, for a terminal. Code keeps its backticks, as in a result's sentence."""
    lines = (block.children or [block] for block in _renderer().parse(markdown) if block.content)
    return "\n".join("".join(map(_words_of, line)) for line in lines)


def _words_of(token: "Token") -> str:
    marks = token.markup if token.type == "code_inline" else ""
    return f"{marks}{token.content}{marks}"


@cache
def _renderer() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")


def language_of(name: str) -> str:
    return {"py": "python", "patch": "diff", "diff": "diff"}.get(name.rpartition(".")[2], "text")
