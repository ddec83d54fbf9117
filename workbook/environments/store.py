"""The cache of built subjects.

Environments cannot be moved, so each is built in place, and counts only once its manifest exists.
A process that has used one shares its lock until it ends, which keeps pruning away.
That lock's file has the time of the last use.
"""

import fcntl
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TypedDict, cast

from workbook import progress
from workbook.environments import build, bytecode, installed, retry, soundness, uv
from workbook.environments.installed import Environment
from workbook.environments.resolve import Resolution, release_of
from workbook.environments.soundness import Breakage
from workbook.environments.spec import Spec, exact_version, package_of
from workbook.errors import BuildError, InputError
from workbook.files import cache_folder, digest, write_whole
from workbook.host import lock
from workbook.text import listed

MANIFEST = "workbook-subject.json"
MAX_CHECKED = 3  # of a long list of pins, the first are the ones in question
BYTECODE_DONORS = 3  # the latest of the subjects that this process uses
LIMIT_VARIABLE, DEFAULT_LIMIT_GB = "WORKBOOK_CACHE_GB", 50
_in_use: dict[Path, int] = {}


class Manifest(TypedDict):
    description: str
    python: str
    import_path: tuple[str, ...]
    as_of: str | None
    base: str | None  # the key of the environment that holds its Python
    broken: str | None
    size: int  # in bytes, as it was built


@dataclass(frozen=True)
class Entry:
    prefix: Path
    description: str
    python: str
    size: int  # in bytes, as it was built

    def last_used(self) -> float:
        with suppress(FileNotFoundError):
            return self.prefix.with_suffix(".use").stat().st_mtime
        return 0


def _size_of(prefix: Path) -> int:
    paths = (os.path.join(top, name) for top, _, names in os.walk(prefix) for name in names)
    return sum(os.lstat(path).st_size for path in paths)


def require_writable() -> None:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder}: {error.strerror}. Set WORKBOOK_CACHE to another folder."
        ) from None


def ensure(spec: Spec) -> Environment:
    """The environment for a specification, built if need be."""
    prefix = prefix_of(spec.key)
    try:
        _keep_from_pruning(prefix)
        built = lookup(spec.key) or _build(spec, prefix)
        if not spec.is_closed:
            return built
        broken = breakage(built, spec.checked) if spec.checked else None
        return replace(built, as_of=spec.as_of, broken=broken.sentence if broken else None)
    except OSError as error:
        raise BuildError(
            f"Cannot build {spec} in {_folder()}: {error.strerror}. Free some space "
            "(`workbook envs --prune`), or set WORKBOOK_CACHE to a folder that you can write."
        ) from None


def keep(prefix: Path) -> None:
    """For a built subject that someone names by its folder. Any other folder is left alone."""
    if prefix.resolve().parent == _folder().resolve():
        _keep_from_pruning(prefix_of(prefix.resolve().name))
        lookup(prefix.resolve().name)  # which keeps the one that holds its Python


def prefix_of(key: str) -> Path:
    return _folder() / key


def lookup(key: str) -> Environment | None:
    """A subject that was built whole, and whose Python is still there."""
    prefix = prefix_of(key)
    manifest = _manifest(prefix)
    if not manifest:
        return None
    if manifest["base"]:
        _keep_from_pruning(_folder() / manifest["base"])
        if not lookup(manifest["base"]):
            return None
    python = prefix / "bin" / "python"
    if manifest["python"] and not python.exists():
        return None
    import_path = tuple(manifest["import_path"])
    return Environment(
        prefix,
        python,
        manifest["python"],
        import_path,
        key,
        manifest["as_of"],
        manifest.get("broken"),
    )


def breakage(environment: Environment, packages: Sequence[str]) -> Breakage | None:
    """Why one of these does not import in a built subject. The answer is kept with it."""
    stored = environment.prefix / f"workbook-imports-{digest(packages)}.json"
    if not stored.exists():
        with lock.shared(), progress.step(f"Importing {listed(packages)}", off_clock=True):
            broken = soundness.check(environment, packages)
        write_whole(stored, json.dumps(asdict(broken) if broken else None))
    fields = json.loads(stored.read_text())
    return Breakage(**fields) if fields else None


def entries() -> Iterator[Entry]:
    for prefix in filter(Path.is_dir, _our_files_in(_folder())):
        if manifest := _manifest(prefix):
            size = manifest.get("size") or _size_of(prefix)
            yield Entry(prefix, manifest["description"], manifest["python"], size)
        else:
            yield Entry(prefix, "(half-built)", "", 0)


def remove(entry: Entry) -> bool:
    """Remove a subject, unless some process is using it."""
    descriptor = lock.open_lock(entry.prefix.with_suffix(".use"))
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _erase(entry.prefix)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True


def stored_runs() -> list[Path]:
    """A folder for each command that searched, the oldest day first."""
    return _our_files_in(cache_folder() / "runs")


def keep_within_limit() -> None:
    _keep_within(_limit())


def _keep_within(limit: float) -> None:
    """Remove those that were used longest ago, as far as they are not in use, and then runs."""
    built, runs = list(entries()), stored_runs()
    with suppress(FileNotFoundError):  # another command is dropping its runs
        limit -= sum(map(_size_of, runs))
    excess = sum(entry.size for entry in built) - limit
    for entry in sorted(built, key=Entry.last_used) if excess > 0 else []:
        if excess > 0 and remove(entry):
            excess -= entry.size
    for folder in runs if excess > 0 else []:
        shutil.rmtree(folder, ignore_errors=True)


def _limit() -> float:
    text = os.environ.get(LIMIT_VARIABLE) or DEFAULT_LIMIT_GB
    with suppress(ValueError):
        if float(text) > 0:
            return float(text) * 1e9
    raise InputError(f"{LIMIT_VARIABLE} is '{text}'. Make it a number of gigabytes, such as 20.")


def forget_the_rest() -> None:
    """Remove all that is cached besides subjects."""
    for path in [*_our_files_in(cache_folder() / "wheels"), *stored_runs()]:
        shutil.rmtree(path, ignore_errors=True)
    for name in ("index", "resolutions", "folders", "left", "answers"):
        for path in _our_files_in(cache_folder() / name):
            path.unlink(missing_ok=True)


def _our_files_in(folder: Path) -> list[Path]:
    """Those named by a digest. WORKBOOK_CACHE may be a folder that holds other things too."""
    digest_name = re.compile(r"(.+-)?[0-9a-f]{16}(\.json)?")
    return sorted(path for path in folder.glob("*") if digest_name.fullmatch(path.name))


def _build(spec: Spec, prefix: Path) -> Environment:
    limit = _limit()
    # The share comes first: holding the build lock while a timer blocks us could deadlock.
    with lock.shared(), progress.step(f"Building {spec}", off_clock=True):
        building = lock.open_lock(prefix.with_suffix(".build"))
        try:
            lock.acquire(building, fcntl.LOCK_EX, "the process that is building it")
            if built_meanwhile := lookup(spec.key):
                return built_meanwhile
            try:
                _erase(prefix)
                manifest = _install(spec, prefix, locks=(building,))
                write_whole(prefix / MANIFEST, json.dumps(manifest))
            except BaseException:
                _erase(prefix)
                raise
        finally:
            os.close(building)
        _keep_within(limit)
    built = lookup(spec.key)
    assert built
    return built


def _install(spec: Spec, prefix: Path, locks: tuple[int, ...]) -> Manifest:
    """With the first choice of dependencies under which the pinned packages import."""
    pinned = [package_of(text) for text in spec.pip if exact_version(text)]
    must_import = spec.checked is None
    checked: Sequence[str] = pinned[:MAX_CHECKED] if spec.checked is None else spec.checked
    if spec.is_closed:  # there is no other choice
        checked = ()
    held: list[tuple[Resolution, Manifest, Breakage | None]] = []  # what the folder holds now

    def install(resolution: Resolution) -> tuple[Manifest, Breakage | None]:
        if not held or held[0][0] is not resolution:
            held.clear()
            held.append((resolution, *_try_resolution(spec, resolution, prefix, locks, checked)))
        return held[0][1:]

    def forgotten(broken: Breakage) -> str | None:
        return broken.lacking if must_import and broken.lacking not in spec.pip else None

    def can_import(resolution: Resolution) -> bool:
        _, broken = install(resolution)
        return not broken or bool(forgotten(broken))

    best = retry.first_that_imports(build.resolutions_to_try(spec, prefix, locks), can_import)
    manifest, broken = install(best)
    if broken and (lacking := forgotten(broken)):
        progress.tell(f"{broken.package} needs {lacking} and does not say so. It is added.")
        return _install(_with_lacking(spec, best, broken.package, lacking), prefix, locks)
    # A release that is itself broken, or broken by another pin, may be what is being studied.
    if broken and must_import and broken.culprit not in pinned:
        raise BuildError(
            f"{broken.sentence}. No later date mends that. Pin another release of {broken.culprit}."
        )
    return manifest


def _with_lacking(spec: Spec, resolution: Resolution, package: str, lacking: str) -> Spec:
    """A companion, such as jax's jaxlib, is released in step: it gets the same version."""
    version = exact_version(resolution.pins.get(package, package))
    in_step = f"{package_of(lacking)}=={version}"
    if version and lacking.startswith(package) and release_of(in_step, spec.limits):
        return replace(spec, pip=(*spec.pip, in_step), as_of=resolution.as_of)
    return replace(spec, pip=(*spec.pip, lacking))


def _try_resolution(
    spec: Spec,
    resolution: Resolution,
    prefix: Path,
    locks: tuple[int, ...],
    checked: Sequence[str],
) -> tuple[Manifest, Breakage | None]:
    """Install it, and see whether the checked packages import."""
    base = None
    if not spec.conda:
        python = spec.interpreter or uv.local_python(resolution.python)
        if not python:
            base = ensure(Spec(conda=(f"python={resolution.python}",)))
            python = base.python
        build.create(prefix, python, resolution.python, locks)
    python = prefix / "bin" / "python"
    build.install(spec, resolution, python, locks)
    environment = installed.inspect(python) if python.exists() else None
    if environment:
        build.require_what_was_asked(spec, environment)
        built = list(filter(None, (lookup(used.name) for used in list(_in_use))))
        for donor in reversed(built[-BYTECODE_DONORS:]):
            bytecode.pass_on(donor, environment)
    broken = soundness.check(environment, checked) if environment and checked else None
    manifest: Manifest = {
        "description": str(spec),
        "python": environment.python_version if environment else "",
        "import_path": environment.import_path if environment else (),
        "as_of": resolution.as_of,
        "base": base.key if base else None,
        "broken": broken.sentence if broken else None,
        "size": _size_of(prefix),
    }
    return manifest, broken


def _keep_from_pruning(prefix: Path) -> None:
    if prefix not in _in_use:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        descriptor = lock.open_lock(prefix.with_suffix(".use"))
        lock.acquire(descriptor, fcntl.LOCK_SH, "pruning to finish")
        _in_use[prefix] = descriptor
        with suppress(OSError):  # it may be another user's
            os.utime(descriptor)


def _erase(prefix: Path) -> None:
    (prefix / MANIFEST).unlink(missing_ok=True)
    shutil.rmtree(prefix, ignore_errors=True)


def _manifest(prefix: Path) -> Manifest | None:
    try:
        return cast(Manifest, json.loads((prefix / MANIFEST).read_text()))
    except (OSError, ValueError):
        return None


def _folder() -> Path:
    return cache_folder() / "subjects"
