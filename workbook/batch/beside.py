"""Whether any data beside a notebook has changed, since compiled code can read it unannounced.

A record holds only the digest of a listing. The listing names the user's files, so it stays in the
cache.
"""

import json
import os
import stat
from contextlib import suppress
from pathlib import Path

from workbook.batch.plan import Plan
from workbook.errors import InputError
from workbook.files import cache_folder, digest, write_whole
from workbook.records import archive, ipynb, owned
from workbook.subjects import above, tree

NOT_DATA_SIGNS = tree.ENVIRONMENT_SIGNS | {"CACHEDIR.TAG"}
NOT_DATA = (".git", "__pycache__", ".ipynb_checkpoints")
CODE = (".py", ".ipynb")  # Python announces these as it reads them


def snapshot(plan: Plan) -> str | None:
    """The digest of the data as it stands. None if there is too much to list, or no need to."""
    if not plan.params_file:
        return None
    with suppress(InputError, OSError):
        stamps = _stamps(plan, plan.params_file)
        key = digest(stamps)
        if not _listing_path(key).exists():
            write_whole(_listing_path(key), json.dumps(stamps))
        return key
    return None


def changes(before: str | None, now: str | None) -> set[str] | None:
    """The files that differ between two snapshots, or None if that cannot be known."""
    if not (before and now):
        return None
    if before == now:
        return set()
    with suppress(OSError, ValueError):
        old, new = (json.loads(_listing_path(key).read_bytes()) for key in (before, now))
        return {name for name, _ in old.items() ^ new.items()}
    return None


def _listing_path(key: str) -> Path:
    return cache_folder() / "folders" / f"{key}.json"


def _stamps(plan: Plan, params_file: Path) -> dict[str, str]:
    """For each data file in reach of the notebook, a text that changes when the file does."""
    folder = plan.folder.resolve()
    code = [cell["source"] for cell in ipynb.code_cells(plan.notebook)]
    code += {repr(point.parameters) for point in plan.points}
    roots = [folder, *above.reached(folder, "\n".join(code))]
    listing = tree.listing(roots, lambda path: os.path.basename(path) in NOT_DATA, NOT_DATA_SIGNS)
    ours = {str(params_file.resolve())}
    for path in listing:
        if os.path.basename(path) == owned.LIST:
            ours.update(map(str, [path, *owned.listed_in(Path(path).parent)]))
    return {
        os.path.relpath(path, folder): str(entry)
        for path, entry in listing.items()
        if (entry.size or stat.S_ISLNK(entry.mode))  # an empty file is only a flag
        and not path.endswith(CODE)
        and path not in ours
        and not archive.is_ours(path)
    }
