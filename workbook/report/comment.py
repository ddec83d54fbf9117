"""The report as Markdown that fits in a GitHub comment."""

from workbook.notebook.markup import VERDICTS, escape, fenced, table, verdict_text
from workbook.report import grid
from workbook.report.matrix import Matrix
from workbook.report.sections import Section, as_markdown, reported_beside_measured

LIMIT = 60_000  # bytes; GitHub takes 65,536 characters
MAX_ROWS = 80


def render(matrix: Matrix, sections: list[Section], script: str | None) -> str:
    opening = [
        f"## {escape(matrix.title[:300])}",
        f"**{escape(matrix.sentence[:2000])}** {matrix.tally}.",
    ]
    if rows := [list(row.values()) for row in reported_beside_measured(matrix)]:
        opening.append(table(["Claim", "Reported", "Measured", ""], rows))
    groups: list[tuple[str, list[str], str]] = [("", [*opening, _grid(matrix)], "")]
    if script:
        sections = [*sections, Section("The standalone script", [fenced(script, "python")], True)]
    for section in sections:
        blocks = [
            f"#{text}" if text.startswith("### ") else text
            for text in map(as_markdown, section.blocks)
        ]
        if section.folded:
            groups.append((f"<details><summary>{section.title}</summary>", blocks, "</details>"))
        else:
            groups.append((f"### {section.title}", blocks, ""))

    # Whole blocks are left out, the largest first, so that no table or fence is cut in two.
    sizes = sorted((len(block.encode()) + 2 for _, blocks, _ in groups for block in blocks))
    largest = LIMIT
    while sum(sizes) > LIMIT - 2000:
        largest = sizes.pop() - 3
    parts = []
    for before, blocks, after in groups:
        kept = [block for block in blocks if len(block.encode()) <= largest]
        cut = "*Left out for length: see the HTML report.*" if len(kept) < len(blocks) else ""
        parts += [before, *kept, cut, after]
    return "\n\n".join(filter(None, parts)) + "\n"


def _grid(matrix: Matrix) -> str:
    if not (found := grid.verdicts(matrix)):
        return ""

    def text(cell: grid.Cell) -> str:
        if cell.verdict and not found.worded:
            return f"{VERDICTS[cell.verdict][0]} {'' if found.legend else cell.figure}"
        return f"{verdict_text(cell.verdict) if cell.verdict else ''} {cell.figure}"

    body = [[*heads, *map(text, cells)] for heads, cells in found.rows[:MAX_ROWS]]
    parts = [table([", ".join(lines) for lines in found.corner + found.columns], body)]
    parts += [] if found.worded else [" · ".join(map(verdict_text, VERDICTS))]
    if more := len(found.rows) - len(body):
        parts.append(f"{more:,} more rows are in the HTML report.")
    return "\n\n".join(parts)
