"""A folder of scripts as it was at a commit. What git does not track, such as data, stays."""

import shutil
from functools import lru_cache
from pathlib import Path
from weakref import finalize

from workbook.environments.repository import Repository
from workbook.environments.wheels import Source
from workbook.host import reaper
from workbook.subjects import tree
from workbook.subjects.tree import Listing

KEPT_CHECKOUTS = 4  # a search needs the good end's, and those of its latest steps


class Checkout:
    """Its files go once nothing holds it."""

    def __init__(self, commit: Source) -> None:
        scratch = reaper.scratch_folder().resolve()
        finalize(self, shutil.rmtree, scratch, ignore_errors=True)
        self.folder = commit.copy_to(scratch / "checkout")


@lru_cache(KEPT_CHECKOUTS)
def checkout(commit: Source) -> Checkout:
    return Checkout(commit)


def laid_over(entries: Listing, commit: Source) -> Listing:
    own, then = str(commit.folder.resolve()), str(checkout(commit).folder)
    tracked = {f"{own}/{name}" for name in Repository(commit.folder).tracked()}
    laid = {path: entry for path, entry in entries.items() if path not in tracked}
    for path, entry in tree.listing([Path(then)], lambda path: path.endswith("/.git")).items():
        if path.startswith(f"{then}/"):
            target = entry.target.replace(then, own)
            laid[own + path.removeprefix(then)] = entry._replace(source=path, target=target)
    return laid
