"""Reading someone's git repository. Nothing here writes to it."""

import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from workbook.errors import BuildError, InputError
from workbook.host import reaper

OPTIONS = ["-c", "core.hooksPath=/dev/null", "-c", "protocol.file.allow=always"]
# Set inside a git hook, these would send our commands to another repository.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
MAX_CAUSE_LENGTH = 400


def git(folder: Path, *arguments: str) -> str:
    variables = {
        name: value for name, value in os.environ.items() if name not in LOCATION_VARIABLES
    }
    variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    try:
        result = reaper.run(["git", *OPTIONS, *arguments], variables, folder)
    except FileNotFoundError:
        raise BuildError("Reading a repository needs git. Install it.") from None
    if result.returncode:
        cause = " ".join(result.stderr.split())[:MAX_CAUSE_LENGTH]
        raise BuildError(f"git {arguments[0]} failed: {cause}")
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
        """The shortest tag that ends in a version, as v1.2 and rel_1_2 do, but not v0.1.2."""
        spelled = re.escape(version).replace(r"\.", "[._]")
        ending = re.compile(rf"(?<![\d.])(?<!\d_){spelled}$")
        tags = git(self.folder, "tag").split()
        return min(filter(ending.search, tags), key=len, default=None)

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
        return [later for later in line.split() if later in descendants]

    def place(self) -> str:
        """The project's folder, from the top of the repository."""
        return git(self.folder, "rev-parse", "--show-prefix")

    def check_out(self, commit: str, target: Path) -> Path:
        """A clone with its tags and submodules. Returns the project's folder in it."""
        _clone(self.folder / git(self.folder, "rev-parse", "--git-common-dir"), commit, target)
        return target / self.place()


def _clone(git_folder: Path, commit: str, target: Path) -> None:
    options = ["--quiet", "--shared", "--no-checkout"]
    git(target.parent, "clone", *options, "--", str(git_folder.resolve()), str(target))
    git(target, "checkout", "--quiet", "--detach", commit)
    if (target / ".gitmodules").exists():
        settings = git(target, "config", "--file", ".gitmodules", "--list")
        for name, path in re.findall(r"(?m)^submodule\.(.*)\.path=(.*)$", settings):
            _clone_submodule(git_folder, name, path, target)


def _clone_submodule(git_folder: Path, name: str, path: str, target: Path) -> None:
    entry = git(target, "ls-tree", "HEAD", "--", path)
    if not entry:
        return
    commit = entry.split()[2]
    # The user's own copy needs no network.
    for copy in (git_folder / "modules" / name, git_folder.parent / path / ".git"):
        if _holds(copy, commit):
            _clone(copy, commit, target / path)
            return
    # A submodule's address may be relative to that of the user's origin.
    origin = re.search(r"(?m)^remote\.origin\.url=(.*)", git(git_folder, "config", "--list"))
    address = origin[1] if origin else str(git_folder.resolve().parent)
    git(target, "remote", "set-url", "origin", address)
    git(target, "submodule", "update", "--quiet", "--init", "--recursive", "--", path)


def _holds(git_folder: Path, commit: str) -> bool:
    try:
        return git_folder.is_dir() and git(git_folder, "cat-file", "-t", commit) == "commit"
    except BuildError:
        return False
