"""Reading someone's git repository. Nothing here writes to it."""

import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from workbook.errors import BuildError, InputError
from workbook.host import reaper

OPTIONS = ["-c", "core.hooksPath=/dev/null", "-c", "protocol.file.allow=always"]
POINTERS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")  # as inside a hook


def git(folder: Path, *arguments: str) -> str:
    variables = {name: value for name, value in os.environ.items() if name not in POINTERS}
    variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    try:
        result = reaper.run(["git", *OPTIONS, *arguments], variables, folder)
    except FileNotFoundError:
        raise BuildError("Reading a repository needs git. Install it.") from None
    if result.returncode:
        raise BuildError(f"git {arguments[0]} failed: {' '.join(result.stderr.split())[:400]}")
    return result.stdout.strip()


@dataclass(frozen=True)
class Repository:
    folder: Path  # the project's, which may lie inside the repository

    def commit(self, revision: str) -> str:
        """The full hash."""
        if not self.folder.is_dir():
            raise InputError(f"There is no folder {self.folder}. Give the path of a git checkout.")
        try:
            return git(
                self.folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except BuildError as error:
            raise InputError(
                f"{self.folder} has no revision '{revision}' ({error}). Give a commit, tag or "
                "branch of a git checkout, and fetch it first if need be."
            ) from None

    def tag_of(self, version: str) -> str | None:
        spelled = re.escape(version).replace(r"\.", "[._]")
        tags = git(self.folder, "tag").split()
        return min(
            (tag for tag in tags if re.search(rf"(?<![\d.])(?<!\d_){spelled}$", tag)),
            key=len,
            default=None,
        )

    def day(self, commit: str) -> date:
        return date.fromisoformat(git(self.folder, "log", "-1", "--format=%cs", commit))

    def title(self, commit: str) -> str:
        return git(self.folder, "log", "-1", "--format=%s", commit)

    def history(self, good: str, bad: str) -> dict[str, list[str]]:
        """The parents of each commit that `bad` has and `good` lacks, oldest first."""
        listing = git(
            self.folder, "rev-list", "--topo-order", "--reverse", "--parents", bad, f"^{good}", "--"
        )
        return {commit: parents for commit, *parents in map(str.split, listing.splitlines())}

    def since(self, commit: str) -> list[str]:
        """The commits of the current branch that came after one, oldest first."""
        descendants = set(
            git(self.folder, "rev-list", "--ancestry-path", f"{commit}..HEAD", "--").split()
        )
        line = git(self.folder, "rev-list", "--first-parent", "--reverse", f"{commit}..HEAD", "--")
        return [one for one in line.split() if one in descendants]

    def place(self) -> str:
        return git(self.folder, "rev-parse", "--show-prefix")

    def check_out(self, commit: str, target: Path) -> Path:
        """A clone with its tags and submodules. Returns the project's folder in it."""
        _clone(self.folder / git(self.folder, "rev-parse", "--git-common-dir"), commit, target)
        return target / self.place()


def _clone(store: Path, commit: str, target: Path) -> None:
    git(
        target.parent,
        "clone",
        "--quiet",
        "--shared",
        "--no-checkout",
        "--",
        str(store.resolve()),
        str(target),
    )
    git(target, "checkout", "--quiet", "--detach", commit)
    if not (target / ".gitmodules").exists():
        return
    settings = git(target, "config", "--file", ".gitmodules", "--list")
    for name, path in re.findall(r"(?m)^submodule\.(.*)\.path=(.*)$", settings):
        if not (entry := git(target, "ls-tree", "HEAD", "--", path)):
            continue
        # The user's own copy needs no network.
        copies = (store / "modules" / name, store.parent / path / ".git")
        if local := next((one for one in copies if _holds(one, entry.split()[2])), None):
            _clone(local, entry.split()[2], target / path)
        else:
            if origin := re.search(
                r"(?m)^remote\.origin\.url=(.*)", git(store, "config", "--list")
            ):
                git(target, "remote", "set-url", "origin", origin[1])  # for relative addresses
            else:
                git(target, "remote", "set-url", "origin", str(store.resolve().parent))
            git(target, "submodule", "update", "--quiet", "--init", "--recursive", "--", path)


def _holds(store: Path, commit: str) -> bool:
    try:
        return store.is_dir() and git(store, "cat-file", "-t", commit) == "commit"
    except BuildError:
        return False
