"""What a script's reader must bring: the user's files that it read, and the folders it used."""

import os
from pathlib import Path
from typing import NamedTuple

from workbook.subjects import opened
from workbook.subjects.workload import Case
from workbook.text import abridged
from workbook.triage.shrink.permitted import OF_AN_OUTPUT

FILE = "repro.py"
MAX_NAMED = 10


class Luggage(NamedTuple):
    working: Path
    home: Path  # the folder in which the script is saved
    files: list[Path]
    folders: list[Path]  # which may be empty

    @classmethod
    def of(cls, case: Case) -> "Luggage":
        """`case` has run among the user's files, and its reads were heard."""
        assert case.traces
        view, own = case.view(), case.workload.folder.resolve()
        working = view.working.resolve()
        read = {Path(opened.BYTECODE.sub(r"/\1.py", one)) for one in case.traces.inputs or ()}
        effects = [effect for effect in case.traces.effects if effect.is_in_copy]
        read |= {
            Path(one.path) for one in effects if one.verb not in OF_AN_OUTPUT
        }  # as in renaming
        files = [
            path
            for path in sorted(read)
            if path.is_file() and opened.is_the_users(path) and str(path) not in view.hidden
            if any(map(path.is_relative_to, view.roots))
        ]
        used = {Path(effect.path).parent for effect in effects}
        folders = sorted(filter(Path.is_dir, used - {working, own}))
        return cls(working, own if files else working, files, folders)

    def name(self, path: Path) -> str:
        return os.path.relpath(path, self.working)

    @property
    def script(self) -> str:
        return self.name(self.home / FILE)

    @property
    def roots(self) -> tuple[Path, ...]:
        """For a `View`. A file that is not there brings just its folder."""
        return (*self.files, *(folder / ".no-such-file" for folder in self.folders))

    def sentences(self) -> list[str]:
        names = [f"`{self.name(path)}`" for path in self.files]
        names += [f"the folder `{self.name(path)}`" for path in self.folders]
        if not names:
            return []
        script = "The script" if self.script == FILE else f"The script, saved as `{self.script}`,"
        return [f"{script} also needs {abridged(names, MAX_NAMED)}."]
