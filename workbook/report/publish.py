"""Writing every form of the report for some runs."""

import base64
from collections.abc import Sequence
from pathlib import Path

from workbook import progress
from workbook.files import write_whole
from workbook.host import lock
from workbook.report import comment, first_screen, frames, page, script
from workbook.report.first_screen import FirstScreen
from workbook.report.gather import gather
from workbook.report.matrix import Matrix
from workbook.report.sections import sections


def write_reports(sources: Sequence[Path], out: Path) -> dict[Path, tuple[Matrix, FirstScreen]]:
    """Returns each HTML report's path, with what it reports on and how it opens."""
    written = {}
    with lock.shared(), progress.step("Writing the report"):
        for name, found in gather(sources).items():
            matrix = Matrix(name, found)
            screen, standalone = first_screen.of(matrix), script.standalone(matrix)
            content = sections(matrix, has_script=standalone is not None)
            offered = {
                script.file_name(name): standalone,
                f"{name}.csv": frames.to_csv(name, found),
            }
            files = {
                f"{name}.html": page.render(matrix, screen, content, offered),
                f"{name}.md": comment.render(matrix, screen, content),
                f"{name}.png": base64.b64decode(screen.plot.png) if screen.plot else None,
                **offered,
            }
            for file, text in files.items():
                if text is None:
                    (out / file).unlink(missing_ok=True)
                else:
                    write_whole(out / file, text)
            written[out / f"{name}.html"] = matrix, screen
        write_whole(out / "index.html", page.index(out))
    return written
