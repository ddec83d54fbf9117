"""Where a run may write, besides its copy and its temporary folder."""

import os
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from workbook.errors import InputError
from workbook.files import cache_folder
from workbook.host import landlock
from workbook.host.seccomp import WRITES
from workbook.subjects.traces import Refusal

VARIABLE = "WORKBOOK_ALLOW_WRITE"  # by which a params file's paths reach the kernel
# These keep their caches elsewhere at home, and fail or crawl without. They move to the cache
# folder, unless the user has set the variable.
MOVED_CACHES = {"CUDA_CACHE_PATH": "nvidia", "CUPY_CACHE_DIR": "cupy", "TRITON_CACHE_DIR": "triton"}
CACHE_VARIABLES = (
    *MOVED_CACHES,
    *("MPLCONFIGDIR", "NUMBA_CACHE_DIR", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME"),
)
# In the cache folder. They hold downloads, or code under the digest of all that made it, so no
# side's result can reach the other through them.
LIBRARY_CACHES = (
    *MOVED_CACHES.values(),
    *("matplotlib", "fontconfig", "numba", "mesa_shader_cache", "mesa_shader_cache_db"),
    *("huggingface/hub", "huggingface/xet", "torch/hub", "torch/kernels", "pip", "uv"),
)
DENIED_PATH = re.compile(r"Permission denied: '(/[^']*)'")

_allowed: list[str] = []


def allow_write(*paths: str | Path) -> None:
    """Let runs write to these files and folders too, in place of any that were named before."""
    _allowed[:] = checked(paths)


def checked(paths: Iterable[str | Path], folder: Path = Path()) -> list[str]:
    real = []
    for path in paths:
        full = folder / Path(path).expanduser()
        if not str(path) or not full.exists():
            raise InputError(
                f"Cannot allow writes to '{path}', since it does not exist. Make it first, or name"
                " the folder that it will be in."
            )
        real.append(os.path.realpath(full))
    return real


def allowed() -> list[str]:
    return [*_allowed, *filter(None, os.environ.get(VARIABLE, "").split(os.pathsep))]


def by_hand(verb: str, path: str) -> bool:
    """Whether it would work outside workbook, so that it is Landlock alone which refuses it."""
    if verb == "set attributes of":
        return False
    if os.path.lexists(path) and verb in WRITES:
        return os.access(path, os.W_OK) and not os.path.isdir(path)
    folder = os.path.join(os.path.dirname(path), "")  # with the slash, no file passes for one
    return os.access(folder, os.W_OK) and (verb in WRITES or os.path.lexists(path))


def refusals_in(error: str) -> list[Refusal]:
    """Those that Python's own message names. Their folders serve, whatever was tried."""
    paths = map(os.path.realpath, DENIED_PATH.findall(error) if landlock.version() else [])
    refused = [path for path in paths if os.access(path, os.W_OK) or by_hand("overwrite", path)]
    return [Refusal(path, os.path.dirname(path), is_housekeeping=False) for path in refused]


def advice(refusal: Refusal) -> str:
    first, place = "", refusal.place
    if place == os.path.realpath(Path.home()) and not os.path.lexists(refusal.path):
        first, place = "create it and ", refusal.path  # which spares the rest of the home
    return (
        f"workbook refused a write to `{refusal.path}`, outside the run's copy of your files: to"
        f" permit it, {first}give `--allow-write {shlex.quote(place)}` (in a notebook,"
        " `wb.allow_write`; in a params file, `allow_write:`)."
    )


def cache_defaults(variables: Mapping[str, str]) -> dict[str, str]:
    """For a run with these variables, whose own values win."""
    cache = _user_caches(variables)[0]
    defaults = {name: str(cache / folder) for name, folder in MOVED_CACHES.items()}
    settings = Path(variables.get("XDG_CONFIG_HOME") or home(variables) / ".config")
    if not os.path.isdir(settings / "matplotlib"):  # it would list every font again in each run
        defaults["MPLCONFIGDIR"] = str(cache / "matplotlib")
    return defaults


def shared(variables: Mapping[str, str]) -> list[str]:
    """The places that outlast a run. Built subjects keep their bytecode in theirs."""
    with suppress(OSError):
        _user_caches(variables)[0].mkdir(exist_ok=True)  # which a run could not make
    folders = [*_user_caches(variables), *_named_caches(variables).values(), _built_subjects()]
    return [*map(os.path.realpath, folders), landlock.SHARED_MEMORY, *allowed()]


def library_caches(variables: Mapping[str, str]) -> list[str]:
    folders = [cache / name for cache in _user_caches(variables) for name in LIBRARY_CACHES]
    # Besides downloads, HF_HOME holds the results of `datasets.map`.
    for name, folder in _named_caches(variables).items():
        folders.append(folder / "hub" if name == "HF_HOME" else folder)
    return list(map(os.path.realpath, [*folders, _built_subjects()]))


def _named_caches(variables: Mapping[str, str]) -> dict[str, Path]:
    """A relative path leads into the run's copy."""
    folders = {name: Path(variables.get(name, "")) for name in CACHE_VARIABLES}
    return {name: folder for name, folder in folders.items() if folder.is_absolute()}


def _built_subjects() -> Path:
    return cache_folder() / "subjects"


def home(variables: Mapping[str, str]) -> Path:
    return Path(variables.get("HOME") or Path.home())


def _user_caches(variables: Mapping[str, str]) -> list[Path]:
    """Many libraries use ~/.cache, whatever the variable says."""
    chosen = variables.get("XDG_CACHE_HOME", "")
    return [*([Path(chosen)] if os.path.isabs(chosen) else []), home(variables) / ".cache"]


def is_under(path: str, places: Iterable[str]) -> bool:
    return any(f"{path}/".startswith(os.path.join(place, "")) for place in places)
