"""A copy of a built subject, in which people can install and edit as they please."""

import os
import shutil
from pathlib import Path

from workbook.host import reaper

MAX_SCRIPT_BYTES = 100_000


def copy_of(prefix: Path, target: Path) -> Path:
    """Returns its Python. The files are real copies, since uv links them to its own cache."""
    shutil.copytree(prefix, target, symlinks=True)
    for script in (target / "bin").iterdir():
        if script.is_symlink() or not script.is_file() or script.stat().st_size > MAX_SCRIPT_BYTES:
            continue
        content = script.read_bytes()
        if b"\0" not in content:  # its first line names the Python that runs it
            script.write_bytes(content.replace(bytes(prefix), bytes(target)))
    return target / "bin" / "python"


def add_pip(python: Path) -> None:
    if not python.with_name("pip").exists():
        reaper.run([str(python), "-m", "ensurepip", "--default-pip"], os.environ, python.parent)
