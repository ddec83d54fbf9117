"""Writing every form of the report for some runs."""

from collections.abc import Sequence
from pathlib import Path

from workbook import progress
from workbook.files import write_whole
from workbook.host import lock
from workbook.report import comment, frames, page, script
from workbook.report.gather import gather
from workbook.report.matrix import Matrix
from workbook.report.sections import sections


def write_reports(sources: Sequence[Path], out: Path) -> dict[Path, list[str]]:
    """Returns each HTML report's path, with any damage found and its one-sentence answer."""
    written = {}
    with lock.shared(), progress.step("Writing the report"):
        for name, found in gather(sources).items():
            matrix = Matrix(name, found)
            standalone = script.standalone(matrix)
            content = sections(matrix, has_script=standalone is not None)
            forms = {
                "html": page.render(matrix, content, standalone),
                "md": comment.render(matrix, content, standalone),
                "csv": frames.to_csv(name, found),
            }
            for suffix, text in forms.items():
                write_whole(out / f"{name}.{suffix}", text)
            if standalone:
                write_whole(out / script.file_name(name), standalone)
            else:
                (out / script.file_name(name)).unlink(missing_ok=True)
            written[out / f"{name}.html"] = [*matrix.damage, matrix.sentence]
        write_whole(out / "index.html", page.index(out))
    return written
