"""What this machine can run, and what to do about each lack."""

import os
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from workbook.environments import build, listings
from workbook.environments.spec import PYTHONS
from workbook.errors import WorkbookError
from workbook.files import cache_folder
from workbook.host import machine, sandbox
from workbook.measure.profiles import profilers
from workbook.subjects import devices
from workbook.subjects.kinds import Probe
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload

ENOUGH_GB = 10
COMMON_PROJECT = "pip"  # which every mirror has


class Check(NamedTuple):
    name: str
    ok: bool
    text: str


def checks() -> list[Check]:
    probes: list[Callable[[], Check]] = [partial(_device, name) for name in devices.KINDS]
    probes += [_confinement, _compiler, _git, _profiler, _pythons, _index, _cache]
    with ThreadPoolExecutor(len(probes)) as pool:
        return list(pool.map(lambda probe: probe(), probes))


def _device(name: str) -> Check:
    try:
        hardware = devices.named(name).probe()
    except WorkbookError as reason:
        return Check(
            name,
            False,
            f"{str(reason).rstrip('.')}. Its points are skipped: run them on another machine, or"
            " over a cluster.",
        )
    if name == "cpu":
        return Check(name, True, f"{machine.describe()['processor']}, {machine.cores()} cores")
    capability = f"compute capability {hardware.capability}" if hardware.capability else ""
    return Check(name, True, ", ".join(filter(None, [hardware.name, hardware.driver, capability])))


def _confinement() -> Check:
    if reason := sandbox.why_unwatched():
        return Check("confinement", False, f"No script is shrunk, since {reason}.")
    return Check("confinement", True, "Runs can write only to their copy, caches and devices.")


def _compiler() -> Check:
    compilers = [os.environ.get("CC") or "cc", "c++"]
    if all(shutil.which(command.split()[0]) for command in compilers):
        return Check("compiler", True, " and ".join(compilers))
    lack = "Compiled commits and some investigations need C and C++. Install gcc and g++."
    return Check("compiler", False, lack)


def _git() -> Check:
    if shutil.which("git"):
        return Check("git", True, "Commits can be bisected.")
    return Check("git", False, "Bisecting commits needs it. Install git.")


def _profiler() -> Check:
    case = Workload(source="import time\ndef case(): time.sleep(0.2)", kind=Probe()).on(Subject())
    try:
        with case.workload.start(case.subject) as process:
            profilers.with_py_spy(process, case, calls=1, limit=2)
    except profilers.CannotAttach as reason:
        fix = (
            "cProfile stands in, without native frames. Allow ptrace (in Docker: --cap-add"
            " SYS_PTRACE)."
        )
        return Check("profiler", False, f"py-spy cannot attach ({reason}). {fix}")
    return Check("profiler", True, "py-spy can attach.")


def _pythons() -> Check:
    found = [version for version in PYTHONS if build.local_python(version)]
    return Check(
        "pythons", True, f"{', '.join(found)}. Others come from conda-forge when they are needed."
    )


def _index() -> Check:
    try:
        releases = listings.fresh(COMMON_PROJECT)
    except WorkbookError as error:
        return Check("index", False, str(error))
    if any(file.uploaded for file in releases):
        return Check("index", True, "It answers, and gives upload times.")
    fix = "Old releases will get today's dependencies. Point UV_DEFAULT_INDEX at one that does."
    return Check("index", False, f"It gives no upload times for {COMMON_PROJECT}. {fix}")


def _cache() -> Check:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Check(
            "cache",
            False,
            f"Cannot write in {folder}: {error.strerror}. Set WORKBOOK_CACHE to another folder.",
        )
    free_gb = shutil.disk_usage(folder).free / 1e9
    room = f"{folder} has {free_gb:,.0f} GB free."
    if free_gb >= ENOUGH_GB:
        return Check("cache", True, room)
    fix = "Run `workbook envs --prune`, or set WORKBOOK_CACHE to a larger disk."
    return Check("cache", False, f"{room} {fix}")
