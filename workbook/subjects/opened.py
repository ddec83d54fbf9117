"""Which of the files that a process opened are its inputs."""

import os
import re
from pathlib import Path

from workbook.files import cache_folder

SYSTEM = re.compile(r"/(proc|sys|dev|etc|run|bin|lib\w*|usr/(?!src/)\w+)/|.*/(site|dist)-packages/")
BYTECODE = re.compile(r"/__pycache__/([^/.]+)\.[^/]*\.pyc$")
OWN = Path(__file__).parents[1]


def inputs(log: Path) -> list[Path]:
    """Those that it read and never wrote, and that no installed version accounts for."""
    lines = os.fsdecode(log.read_bytes()).split("\0") if log.exists() else []
    written = {line[1:] for line in lines if line.startswith("w")}
    read = {line[1:] for line in lines if line.startswith("r")} - written
    paths = {Path(BYTECODE.sub(r"/\1.py", name)) for name in read if not SYSTEM.match(name)}
    return sorted(filter(_is_input, paths))


def _is_input(path: Path) -> bool:
    # Hidden folders at home hold settings and caches, unless the work itself is in one.
    hidden = str(path).startswith(f"{Path.home()}/.") and not path.is_relative_to(Path.cwd())
    ours = path.is_relative_to(OWN) or path.is_relative_to(cache_folder())
    # An empty file is only a flag.
    return not (hidden or ours) and os.path.isfile(path) and path.stat().st_size > 0
