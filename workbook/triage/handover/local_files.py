"""The user's own copies of what is handed over. A record holds only copies that are fit to share.

They go from the kernel to the command through a folder, which also outlasts an interrupt.
"""

import os
from pathlib import Path

from workbook.files import write_whole
from workbook.host import reaper

VARIABLE = "WORKBOOK_LOCAL_FILES"


def expect() -> None:
    os.environ[VARIABLE] = str(reaper.scratch_folder())


def keep(name: str, text: str) -> None:
    if folder := os.environ.get(VARIABLE):
        write_whole(Path(folder, name), text)


def kept(name: str) -> bytes | None:
    folder = os.environ.get(VARIABLE)
    return Path(folder, name).read_bytes() if folder and Path(folder, name).exists() else None
