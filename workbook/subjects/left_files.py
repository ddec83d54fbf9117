"""Which side wrote each file that a workload has left in a cache or an allowed path.

The list is stored, since the files outlive the command: its next run would find them too. A file
that anyone else has changed since is the user's own.
"""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from workbook.files import cache_folder, digest, write_whole


class LeftFiles:
    def __init__(self, workload: object, side: object) -> None:
        self._list = cache_folder() / "left" / f"{digest(workload)}.json"
        self._side = digest(side)

    def of_other_sides(self) -> set[str]:
        return {path for path, (writer, _) in self._writers().items() if writer != self._side}

    def note(self, paths: Collection[str]) -> None:
        if paths:
            writers = self._writers() | {path: (self._side, _age(path)) for path in paths}
            write_whole(self._list, json.dumps(writers))

    def _writers(self) -> dict[str, tuple[str, int | None]]:
        with suppress(OSError, ValueError):
            writers = json.loads(self._list.read_bytes())
            return {path: one for path, one in writers.items() if one[1] and one[1] == _age(path)}
        return {}


def _age(path: str) -> int | None:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else None


def is_among(path: str, left: Collection[str]) -> bool:
    """A folder is listed if it was moved into place whole."""
    return any(str(place) in left for place in (path, *Path(path).parents))
