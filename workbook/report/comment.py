"""The report as Markdown that fits in a GitHub comment: the first screen, and the rest folded."""

from urllib.parse import quote

from workbook.notebook.markup import escape, fenced, inert, sentence, table
from workbook.report import grid, script
from workbook.report.first_screen import FirstScreen
from workbook.report.matrix import Matrix
from workbook.report.sections import Section, as_markdown

LIMIT = 60_000  # bytes; GitHub takes 65,536 characters
MAX_ROWS, MAX_LINE = 80, 2000


def render(matrix: Matrix, screen: FirstScreen, sections: list[Section]) -> str:
    opening = [f"## {sentence(matrix.title[:300])}"]
    opening += [f"> ⚠ {sentence(alert[:MAX_LINE])}" for alert in screen.alerts]
    opening += [f"**{name}:** {sentence(text[:MAX_LINE])}" for name, text in screen.lines.items()]
    if screen.issue:
        opening.append(f"The report: <{screen.issue}>")
    if screen.plot:
        opening.append(f"![{escape(screen.plot.title)}]({quote(matrix.name)}.png)")
    sections = [*sections, Section("Every point", [f"{matrix.tally}.", _grid(matrix)])]
    if standalone := script.standalone(matrix, whole=False):
        sections.append(Section("The standalone script", [fenced(standalone, "python")]))
    groups = {
        section.title: [
            f"#{text}" if text.startswith("### ") else text
            for text in map(inert, map(as_markdown, section.blocks))
        ]
        for section in sections
    }

    # Whole blocks are left out, the largest first, so that no table or fence is cut in two.
    sizes = sorted(len(block.encode()) + 2 for blocks in groups.values() for block in blocks)
    largest, room = LIMIT, LIMIT - 2000 - len("".join(opening).encode())
    while sizes and sum(sizes) > room:
        largest = sizes.pop() - 3
    parts = opening
    for title, blocks in groups.items():
        kept = [block for block in blocks if len(block.encode()) <= largest]
        cut = "*Left out for length: see the HTML report.*" if len(kept) < len(blocks) else ""
        parts += [f"<details><summary>{title}</summary>", *kept, cut, "</details>"]
    return "\n\n".join(filter(None, parts)) + "\n"


def _grid(matrix: Matrix) -> str:
    if not (found := grid.verdicts(matrix)):
        return ""

    def text(cell: grid.Cell) -> str:
        if not cell.verdict:
            return cell.figure
        if not found.worded:
            return f"{cell.look.sign} {'' if found.legend else cell.figure}"
        return f"{cell.look.sign} {cell.look.word} {cell.figure}"

    body = [[*heads, *map(text, cells)] for heads, cells in found.rows[:MAX_ROWS]]
    heads = [", ".join(lines).replace(", (", " (") for lines in found.corner + found.columns]
    parts = [table(heads, body)]
    parts += [] if found.worded else [" · ".join(f"{x.sign} {x.word}" for x in found.looks)]
    if more := len(found.rows) - len(body):
        parts.append(f"{more:,} more rows are in the HTML report.")
    return "\n\n".join(parts)
