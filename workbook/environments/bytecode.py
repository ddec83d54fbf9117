"""Sparing runs the compiling of what they import."""

import filecmp
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from workbook.environments.installed import Environment
from workbook.host import reaper


def compile_in(environment: Environment, folders: Iterable[str]) -> None:
    """As Python would have, in a user's own environment, if the run had not been confined."""
    if writable := sorted(folder for folder in folders if os.access(folder, os.W_OK)):
        command = [str(environment.python), "-I", "-S", "-m", "compileall", "-qq", "-l"]
        reaper.run([*command, *writable], os.environ, Path("/"))


def pass_on(donor: Environment, heir: Environment) -> None:
    """Copy the bytecode of every file that the two have alike, as most in a search are."""
    if donor.python_version != heir.python_version:
        return
    major, minor, *_ = heir.python_version.split(".")
    packages = Path("lib", f"python{major}.{minor}", "site-packages")
    suffix = f".cpython-{major}{minor}.pyc"
    for compiled in (donor.prefix / packages).rglob(f"*{suffix}"):
        source = compiled.parent.with_name(compiled.name.removesuffix(suffix) + ".py")
        twin = heir.prefix / source.relative_to(donor.prefix)
        with suppress(OSError):  # Python then compiles the file itself
            _copy(compiled, source, twin)


def _copy(compiled: Path, source: Path, twin: Path) -> None:
    target = twin.parent / "__pycache__" / compiled.name
    if target.exists() or not filecmp.cmp(source, twin, shallow=False):
        return
    content = compiled.read_bytes()
    header, code = content[:16], content[16:]
    if _stamp(source) not in header:  # it was compiled from an earlier state of the source
        return
    target.parent.mkdir(exist_ok=True)
    unfinished = target.with_suffix(".part")
    unfinished.write_bytes(header.replace(_stamp(source), _stamp(twin)) + code)
    unfinished.replace(target)


def _stamp(source: Path) -> bytes:
    """The time and size by which Python tells that bytecode is of this file."""
    status = source.stat()
    return struct.pack("<II", int(status.st_mtime) % 2**32, status.st_size % 2**32)
