"""What a repository itself can tell of a commit, with no network."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from workbook.environments.repository import Repository, git
from workbook.errors import BuildError

# As GitHub and GitLab write them in a merge, and as GitHub ends a squashed commit's title.
MERGED = re.compile(
    r"\AMerge pull request (#\d+)|^See merge request \S*(!\d+)|\A.* \((#\d+)\)$", re.M
)
REMOTE = re.compile(r"(?:(?:https?|ssh|git)://)?(?:[^@/]+@)?([\w-]+(?:\.[\w-]+)+)(?::\d+)?[:/](.+)")
MAX_MERGES = 50


@dataclass(frozen=True)
class Commit:
    hash: str
    title: str
    day: date
    files: list[str]
    pull_request: str | None  # as in #243
    home: str | None  # the address of the repository's page

    @property
    def address(self) -> str | None:
        return f"{self.home}/commit/{self.hash}" if self.home else None

    @property
    def pull_request_address(self) -> str | None:
        if not (self.home and self.pull_request):
            return None
        page = "pull" if self.pull_request.startswith("#") else "-/merge_requests"
        return f"{self.home}/{page}/{self.pull_request[1:]}"


def described(folder: Path, commit: str) -> Commit:
    repository = Repository(folder)
    files = []
    with suppress(BuildError):  # a partial clone may lack the trees
        files = git(
            folder, "diff", "--name-only", "--no-renames", f"{commit}^", commit
        ).splitlines()
    return Commit(
        commit,
        repository.title(commit),
        repository.day(commit),
        files,
        _pull_request(folder, commit),
        home_of(folder),
    )


def _pull_request(folder: Path, commit: str) -> str | None:
    """The one that it is, or else the first merge that brought it from a branch."""
    committer, _, message = git(folder, "log", "-1", "--format=%cn%n%B", commit).partition("\n")
    own = _number_in(message)
    if own and committer == "GitHub":  # in anyone else's title, the number may be an issue's
        return own
    later = ["rev-list", "--ancestry-path", "--topo-order", "--reverse", "--all", f"^{commit}"]
    descendants = {commit, *git(folder, *later).split()}
    merges = map(str.split, git(folder, *later, "--merges", "--parents").splitlines())
    bringing = [merge for merge, first_parent, *_ in merges if first_parent not in descendants]
    for merge in bringing[:MAX_MERGES]:
        if number := _number_in(git(folder, "log", "-1", "--format=%B", merge)):
            return number
    return own


def _number_in(message: str) -> str | None:
    found = MERGED.search(message)
    return next(filter(None, found.groups())) if found else None


def home_of(folder: Path) -> str | None:
    """A fork's pull requests are its upstream's. Any login in the address is left out."""
    settings = git(folder, "config", "--list")
    for remote in ("upstream", "origin"):
        address = re.search(rf"(?m)^remote\.{remote}\.url=(.*)", settings)
        if address and (parts := REMOTE.fullmatch(address[1])):
            return f"https://{parts[1]}/{parts[2].rstrip('/').removesuffix('.git')}"
    return None
