"""Sparing runs the compiling of what they import."""

import filecmp
import os
import struct
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from workbook.environments.installed import Environment
from workbook.host import reaper

CACHE = "__pycache__"


def compile_in(environment: Environment, folders: Iterable[str]) -> None:
    """As Python would have, in a user's own environment, if the run had not been confined."""
    if writable := sorted(folder for folder in folders if os.access(folder, os.W_OK)):
        command = [str(environment.python), "-I", "-S", "-m", "compileall", "-qq", "-l"]
        reaper.run([*command, *writable], os.environ, Path("/"))


def pass_on(donor: Environment, heir: Environment) -> None:
    """Copy the bytecode of every file that the two have alike, as most in a search are.

    Paths are plain text here, since there are thousands, and `Path` took most of the time.
    """
    if donor.python_version != heir.python_version:
        return
    major, minor, *_ = heir.python_version.split(".")
    packages = f"{donor.prefix}/lib/python{major}.{minor}/site-packages"
    suffix = f".cpython-{major}{minor}.pyc"
    for folder, inner, _ in os.walk(packages):
        if CACHE not in inner:
            continue
        twin_folder = f"{heir.prefix}{folder.removeprefix(str(donor.prefix))}"
        for name in os.listdir(f"{folder}/{CACHE}"):
            module = name.removesuffix(suffix)
            with suppress(OSError):  # Python then compiles the file itself
                _copy(f"{folder}/{module}.py", f"{twin_folder}/{module}.py", name)


def _copy(source: str, twin: str, name: str) -> None:
    compiled, target = (f"{os.path.dirname(one)}/{CACHE}/{name}" for one in (source, twin))
    if os.path.exists(target):
        return
    is_linked = os.path.samefile(source, twin)  # as uv installs the files of one release
    if not (is_linked or filecmp.cmp(source, twin, shallow=False)):
        return
    with open(compiled, "rb") as file:
        header, code = file.read(16), file.read()
    if _stamp(source) not in header:  # it was compiled from an earlier state of the source
        return
    os.makedirs(os.path.dirname(target), exist_ok=True)
    with open(f"{target}.part", "wb") as file:
        file.write(header.replace(_stamp(source), _stamp(twin)) + code)
    os.replace(f"{target}.part", target)


def _stamp(source: str) -> bytes:
    """The time and size by which Python tells that bytecode is of this file."""
    status = os.stat(source)
    return struct.pack("<II", int(status.st_mtime) % 2**32, status.st_size % 2**32)
