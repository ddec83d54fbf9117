"""A copy of a built subject, in which people can install and edit as they please."""

import filecmp
import os
import shutil
from importlib.metadata import PathDistribution
from pathlib import Path

from workbook.environments.installed import Environment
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


def link_modules(original: Environment, copy: Path, project: Path) -> None:
    """Have the copy run a project's own Python files, so that an edit of them counts at once."""
    for dist_info in original.distributions().values():
        if not (dist_info / "direct_url.json").exists():  # it is a release from an index
            continue
        installed = copy / dist_info.parent.relative_to(original.prefix)
        for name in PathDistribution(dist_info).files or ():
            for own in (project / name, project / "src" / name):
                is_module = name.suffix == ".py" and own.is_file()
                if is_module and filecmp.cmp(own, installed / name, shallow=False):
                    (installed / name).unlink()
                    (installed / name).symlink_to(own.resolve())


def add_pip(python: Path) -> None:
    if not python.with_name("pip").exists():
        reaper.run([str(python), "-m", "ensurepip", "--default-pip"], os.environ, python.parent)
