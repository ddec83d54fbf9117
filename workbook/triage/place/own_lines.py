"""The last line of the user's own files on the way to a fault."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from workbook.errors import Site
from workbook.subjects.script_source import quoted
from workbook.subjects.workload import Case
from workbook.triage.place.source_diffs import installed_path


class OwnLine(NamedTuple):
    file: str  # from the user's folder
    line: int
    code: str  # empty if no traceback shows it

    def __str__(self) -> str:
        code = f" (`{quoted(self.code)}`)" if self.code else ""
        return f"line {self.line}{code} of `{self.file}`"


def last_among(frames: Sequence[Site], traceback: str, case: Case) -> OwnLine | None:
    """Its code comes from the traceback, since the file may be another by now."""
    for file, line, _ in reversed(frames):
        if path := own_path(file, case):
            shown = re.search(rf'{re.escape(file)}", line {line}\b.*\n    (.*)', traceback)
            return OwnLine(path, line, shown[1].strip() if shown else "")
    return None


def own_path(file: str, case: Case) -> str:
    """Empty for a library's file. The user's project may be installed like a library."""
    folder = case.kind.working_folder(case.workload.folder).absolute()
    if path := installed_path(file, case.subject):
        package = case.subject.environment.modules().get(path.parts[0].removesuffix(".py"))
        if package != case.workload.project or not package:
            return ""
        return f"src/{path}" if (folder / "src" / path).exists() else str(path)
    is_own = Path(file).is_relative_to(folder) and "/lib/python" not in file
    return str(Path(file).relative_to(folder)) if is_own else ""
