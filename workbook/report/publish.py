"""Writing every form of the report for some runs."""

import base64
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbook import progress
from workbook.errors import InputError
from workbook.host import lock
from workbook.records import owned
from workbook.records.model import COMMENT, SMALLEST, TEST
from workbook.records.privacy import PLACEHOLDER
from workbook.report import comment, first_screen, frames, page, script
from workbook.report.first_screen import FirstScreen
from workbook.report.gather import gather
from workbook.report.matrix import Matrix
from workbook.report.sections import sections
from workbook.text import listed

INDEX = "index.html"
NOT_AS_IT_RAN = (
    "# Private text was replaced here, so this copy has not been run. Put that text back."
)


def write_reports(sources: Sequence[Path], out: Path) -> dict[Path, tuple[Matrix, FirstScreen]]:
    """Returns each HTML report's path, with what it reports on and how it opens."""
    written = {}
    investigations = gather(sources)
    with owned.locked(out), lock.shared(), progress.step("Writing the report"):
        check_names(investigations, out)
        for name, gathered in investigations.items():
            matrix = Matrix(name, gathered)
            screen, standalone = first_screen.of(matrix), script.standalone(matrix)
            content = sections(matrix, has_script=standalone is not None, out=out)
            downloads = {
                name_beside(name, COMMENT): _comment(matrix)
                or comment.render(matrix, screen, content),
                **_code(matrix, SMALLEST),
                **_code(matrix, TEST),
                script.file_name(name): standalone,
                f"{name}.csv": frames.to_csv(name, gathered),
            }
            files = {
                f"{name}.html": page.render(matrix, screen, content, downloads),
                f"{name}.png": base64.b64decode(screen.plot.png) if screen.plot else None,
                **downloads,
            }
            owned.replace(out, {out / file: text for file, text in files.items()})
            written[out / f"{name}.html"] = matrix, screen
        owned.replace(out, {out / INDEX: page.index(out)})
    return written


def _comment(matrix: Matrix) -> str | None:
    """The notebook's own, unless GitHub would refuse it for its length."""
    text = matrix.attachments.get(COMMENT)
    if text and len(text) > comment.LIMIT + comment.MARKUP_BYTES:
        return None
    if text and (matrix.is_altered(COMMENT) or PLACEHOLDER.search(text)):
        return f"{text}\nPrivate text was replaced above. The script may need it put back.\n"
    return text


def _code(matrix: Matrix, attachment: str) -> dict[str, str | None]:
    """A copy that is no longer the code that ran says so, and leaves the user's own file alone."""
    own = name_beside(matrix.name, attachment)
    shared, text = f"{own.removesuffix('.py')}-shared.py", matrix.attachments.get(attachment)
    if text and matrix.is_altered(attachment):
        return {shared: f"{NOT_AS_IT_RAN}\n{text}"}
    return {own: text, shared: None}


def name_beside(report: str, attachment: str) -> str:
    """No such name begins with test_, which a project's own pytest would collect."""
    return f"{report}.md" if attachment == COMMENT else f"{report}-{attachment}"


def check_names(reports: Iterable[str], out: Path) -> None:
    """Refuse if someone else's file has a name that these reports need.

    A folder may have lost its list of our files, or be older than such lists. So the files beside a
    page of ours count as ours. They are set aside, since we cannot tell if they were edited.
    """
    needed = [] if any(map(page.summary_of, out.glob("*.html"))) else [INDEX]
    for name in reports:
        if not page.summary_of(out / f"{name}.html"):
            needed += [f"{name}{end}" for end in (".html", ".md", ".png", ".csv")]
            needed.append(script.file_name(name))
    ours = owned.listed_in(out)
    taken = [name for name in needed if os.path.lexists(out / name) and out / name not in ours]
    if taken:
        raise InputError(
            f"The report would replace {listed(taken)} in {out}, which workbook did not write."
            " Nothing was changed. Give another folder with --out."
        )
