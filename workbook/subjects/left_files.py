"""Which side wrote each file that a workload has left in a cache or an allowed path.

The list is stored, since the files outlive the command: its next run would find them too.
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
        return {path for path, writer in self._writers().items() if writer != self._side}

    def note(self, paths: Collection[str]) -> None:
        if paths:
            writers = self._writers() | dict.fromkeys(paths, self._side)
            write_whole(self._list, json.dumps(writers))

    def _writers(self) -> dict[str, str]:
        with suppress(OSError, ValueError):
            writers = json.loads(self._list.read_bytes())
            return {path: writer for path, writer in writers.items() if os.path.exists(path)}
        return {}


def is_among(path: str, left: Collection[str]) -> bool:
    """A folder is listed if it was moved into place whole."""
    return any(str(place) in left for place in (path, *Path(path).parents))
