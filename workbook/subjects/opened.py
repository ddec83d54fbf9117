"""Which of the files that a process opened are its inputs."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from workbook.files import cache_folder
from workbook.subjects.agent import reads

SYSTEM = re.compile(
    r"/(proc|sys|dev(?!/shm/)|etc|run(?!/media/)|bin|lib(32|64)?|usr/(?!src/)\w+)(/|$)"
    r"|.*/(site|dist)-packages(/|$)"
)
BYTECODE = re.compile(r"/__pycache__/([^/.]+)\.[^/]*\.pyc$")
WORKBOOK_FOLDER = Path(__file__).parents[1]


@dataclass
class Opened:
    """Without what the process made itself, and what an installed version accounts for."""

    modules: set[Path] = field(default_factory=set)
    data: set[Path] = field(default_factory=set)
    listed: set[Path] = field(default_factory=set)  # folders
    written: set[Path] = field(default_factory=set)
    has_unseen: bool = False  # whether data may also have come from compiled code or elsewhere

    @property
    def inputs(self) -> set[Path]:
        return self.modules | self.data | self.listed


def read_log(log: Path, as_original: Callable[[str], str] = str) -> Opened:
    opened = Opened()
    created: set[Path] = set()
    entries = os.fsdecode(log.read_bytes()).split("\0")[:-1] if log.exists() else []
    for entry in entries:
        kind, name = entry[0], as_original(entry[1:])
        path = Path(BYTECODE.sub(r"/\1.py", name))
        if kind == reads.UNSEEN:
            opened.has_unseen = True
        elif kind in (reads.CREATED, reads.WRITTEN):
            opened.written.add(Path(name))
            if kind == reads.CREATED:
                created.add(Path(name))
        elif path in created or path.is_relative_to(log.parent) or not is_the_users(path):
            continue  # the log lies in the process's own temporary folder
        elif kind == reads.LISTED and os.path.isdir(path):
            opened.listed.add(path)
        elif os.path.isfile(path):
            if kind == reads.IMPORTED:
                opened.modules.add(path)
            else:
                opened.data.add(path)
    return opened


def is_the_users(path: Path) -> bool:
    ours = path.is_relative_to(WORKBOOK_FOLDER) or path.is_relative_to(cache_folder())
    return not ours and not SYSTEM.match(str(path))
