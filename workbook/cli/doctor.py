"""What this machine can run, and what to do about each lack."""

import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from workbook.environments import listings, store, uv
from workbook.environments.spec import PYTHONS
from workbook.errors import InputError, WorkbookError
from workbook.files import cache_folder
from workbook.host import machine, sandbox
from workbook.measure.profiles import profilers
from workbook.subjects import devices
from workbook.subjects.kinds import Probe
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload

ENOUGH_GB = 10
COMMON_PROJECT = "pip"  # which every mirror has


Check = tuple[bool, str]  # whether all is well, and what to say


def checks() -> dict[str, Check]:
    probes: dict[str, Callable[[], Check]] = {
        **{name: partial(_device, name) for name in devices.KINDS},
        "confinement": _confinement,
        "compiler": _compiler,
        "git": _git,
        "profiler": _profiler,
        "pythons": _pythons,
        "index": _index,
        "cache": _cache,
    }
    with ThreadPoolExecutor(len(probes)) as pool:
        running = {name: pool.submit(probe) for name, probe in probes.items()}
    return {name: check.result() for name, check in running.items()}


def _device(name: str) -> Check:
    try:
        hardware = devices.named(name).probe()
    except WorkbookError as reason:
        fix = "Its points are skipped: run them on another machine, or over a cluster."
        return False, f"{str(reason).rstrip('.')}. {fix}"
    if name == "cpu":
        return True, f"{machine.describe()['processor']}, {machine.cores()} cores"
    capability = f"compute capability {hardware.capability}" if hardware.capability else ""
    return True, ", ".join(filter(None, [hardware.name, hardware.driver, capability]))


def _confinement() -> Check:
    if reason := sandbox.why_unwatched():
        return False, f"No script is shrunk, since {reason}."
    return True, "Runs can write only to their copy, caches and devices."


def _compiler() -> Check:
    compilers = [os.environ.get("CC") or "cc", "c++"]
    if all(shutil.which(command.split()[0]) for command in compilers):
        return True, " and ".join(compilers)
    lack = "Compiled commits and some investigations need C and C++. Install gcc and g++."
    return False, lack


def _git() -> Check:
    if shutil.which("git"):
        return True, "Commits can be bisected."
    return False, "Bisecting commits needs it. Install git."


def _profiler() -> Check:
    case = Workload(source="import time\ndef case(): time.sleep(0.2)", kind=Probe()).on(Subject())
    try:
        with case.workload.start(case.subject) as process:
            profilers.with_py_spy(process, case, calls=1, limit=2)
    except profilers.CannotAttach as reason:
        fix = "Allow ptrace (in Docker: --cap-add SYS_PTRACE)."
        lack = f"py-spy cannot attach ({reason}). cProfile stands in, without native frames."
        return False, f"{lack} {fix}"
    return True, "py-spy can attach."


def _pythons() -> Check:
    found = [version for version in PYTHONS if uv.local_python(version)]
    return True, f"{', '.join(found)}. Others come from conda-forge when they are needed."


def _index() -> Check:
    try:
        releases = listings.fresh(COMMON_PROJECT)
    except WorkbookError as error:
        return False, str(error)
    if any(file.uploaded for file in releases):
        return True, "It answers, and gives upload times."
    fix = "Old releases will get today's dependencies. Point UV_DEFAULT_INDEX at one that does."
    return False, f"It gives no upload times for {COMMON_PROJECT}. {fix}"


def _cache() -> Check:
    folder = cache_folder()
    try:
        store.require_writable()
    except InputError as error:
        return False, str(error)
    free_gb = shutil.disk_usage(folder).free / 1e9
    room = f"{folder} has {free_gb:,.0f} GB free."
    if free_gb >= ENOUGH_GB:
        return True, room
    fix = "Run `workbook envs --prune`, or set WORKBOOK_CACHE to a larger disk."
    return False, f"{room} {fix}"
