"""The report as Markdown that fits in a GitHub comment: the first screen, and the rest folded."""

from workbook.measure.result import ToldFault
from workbook.notebook import display
from workbook.notebook.markup import fenced, inert, sentence, table
from workbook.report import grid, script
from workbook.report.cells import Drawn
from workbook.report.first_screen import FirstScreen
from workbook.report.matrix import Matrix
from workbook.report.sections import Content, Section

LIMIT = 60_000  # bytes; GitHub takes 65,536 characters
MARKUP_BYTES = 2000  # kept free for the folds' own markup
MAX_ROWS = 80
MAX_TITLE, MAX_LINE = 300, 2000  # characters
SEPARATOR = "\n\n"
LEFT_OUT = "*Left out for length: see the HTML report.*"


def fitted(parts: list[str]) -> str:
    """The longest parts give way, each as a whole, so that no table or fence is cut in two."""
    parts = list(filter(None, parts))
    for index in sorted(range(len(parts)), key=lambda index: -len(parts[index])):
        if len(SEPARATOR.join(parts).encode(errors="replace")) > LIMIT:
            parts[index] = LEFT_OUT
    return SEPARATOR.join(parts) + "\n"


def render(matrix: Matrix, screen: FirstScreen, sections: list[Section]) -> str:
    sections = [*sections, Section("Every point", [f"{matrix.tally}.", _grid(matrix)])]
    if standalone := script.standalone(matrix, whole=False):
        sections.append(Section("The standalone script", [fenced(standalone, "python")]))
    parts = _opening(matrix, screen)
    room = LIMIT - MARKUP_BYTES - len(SEPARATOR.join(parts).encode())
    for section in sections:
        text = SEPARATOR.join(filter(None, map(_block, section.blocks)))
        if len(text.encode()) > room:  # all of it, so that no table or fence is cut in two
            text = LEFT_OUT
        room -= len(text.encode())
        parts += [f"<details><summary>{section.title}</summary>", text, "</details>"]
    return fitted(parts)


def _opening(matrix: Matrix, screen: FirstScreen) -> list[str]:
    parts = [f"## {sentence((screen.title or matrix.title)[:MAX_TITLE])}"]
    parts += [f"> ⚠ {sentence(alert[:MAX_LINE])}" for alert in screen.alerts]
    blocks = [
        ToldFault(title, {name: text[:MAX_LINE] for name, text in lines.items()})
        for title, lines in screen.blocks
    ]
    parts += display.paragraphs(blocks, screen.links)
    if screen.issue:
        parts.append(f"The report: <{screen.issue}>")
    return parts


def _block(content: Content) -> str:
    if isinstance(content, Drawn):
        content = content.markdown
    text = inert(content) if isinstance(content, str) else ""  # a comment holds no picture
    return f"#{text}" if text.startswith("### ") else text  # a heading goes one level down


def _grid(matrix: Matrix) -> str:
    verdicts = grid.verdicts(matrix)
    if not verdicts:
        return ""

    def text(cell: grid.Cell) -> str:
        if not cell.verdict:
            return cell.figure
        if not verdicts.worded:
            return f"{cell.look.sign} {'' if verdicts.legend else cell.figure}"
        return f"{cell.look.sign} {cell.look.word} {cell.figure}"

    body = [[*heads, *map(text, cells)] for heads, cells in verdicts.rows[:MAX_ROWS]]
    header = [", ".join(lines).replace(", (", " (") for lines in verdicts.corner + verdicts.columns]
    parts = [table(header, body)]
    if not verdicts.worded:
        parts.append(" · ".join(f"{look.sign} {look.word}" for look in verdicts.looks))
    if more := len(verdicts.rows) - len(body):
        parts.append(f"{more:,} more rows are in the HTML report.")
    return SEPARATOR.join(parts)
