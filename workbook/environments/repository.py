"""Reading someone's git repository. Nothing here writes to it."""

import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from workbook.errors import BuildError, InputError
from workbook.host import reaper

# These beat the user's own settings, which could run code or change what git prints and writes.
SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.autocrlf=false",
    "protocol.file.allow=always",
    "safe.bareRepository=all",
    "submodule.recurse=false",
    "clone.defaultRemoteName=origin",
    "clone.rejectShallow=false",
    "color.ui=false",
    "log.showSignature=false",
    "i18n.logOutputEncoding=UTF-8",
)
OPTIONS = [word for setting in SETTINGS for word in ("-c", setting)]
# Set inside a git hook, these would send our commands to another repository.
LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")
MAX_CAUSE_LENGTH = 400


def git(folder: Path, *arguments: str, may_fetch: bool = False) -> str:
    """A partial clone fetches what it lacks, and that would write to the user's repository."""
    variables = {
        name: value for name, value in os.environ.items() if name not in LOCATION_VARIABLES
    }
    variables |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
    variables["GIT_NO_LAZY_FETCH"] = "0" if may_fetch else "1"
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
        if revision.startswith("-"):
            raise InputError(f"'{revision}' is no revision. Give a commit, tag or branch.")
        try:
            return git(self.folder, "rev-parse", "--verify", f"{revision}^{{commit}}")
        except BuildError as error:
            raise InputError(
                f"{self.folder} has no revision '{revision}' ({error}). Give a commit, tag or "
                "branch of a git checkout, and fetch it first if need be."
            ) from None

    def tags_of(self, version: str) -> dict[str, str]:
        """Those that end in a version, as v1.2, v1.02 and rel_1_2 do, by what comes before it."""
        spelled = re.escape(version).replace(r"\.", "[._]0*")
        pattern = re.compile(rf"(.*)(?<![\d.])(?<!\d_){spelled}")
        matches = map(pattern.fullmatch, git(self.folder, "tag").split())
        return {match[1]: match[0] for match in matches if match}

    def day(self, commit: str) -> date:
        return date.fromisoformat(git(self.folder, "log", "-1", "--format=%cs", commit))

    def last_before(self, day: date) -> str | None:
        """The newest commit of the current branch, as that day began."""
        before = f"--before={day}T00:00:00Z"
        return git(self.folder, "rev-list", "-1", "--first-parent", before, "HEAD", "--") or None

    def title(self, commit: str) -> str:
        return git(self.folder, "log", "-1", "--format=%s", commit)

    def history(self, good: str, bad: str) -> dict[str, list[str]]:
        """The parents of each commit that `bad` has and `good` lacks, oldest first."""
        listing = git(
            self.folder, "rev-list", "--topo-order", "--reverse", "--parents", bad, f"^{good}", "--"
        )
        history = {commit: parents for commit, *parents in map(str.split, listing.splitlines())}
        is_shallow = git(self.folder, "rev-parse", "--is-shallow-repository") == "true"
        if is_shallow and not all(history.values()):  # the commits at its edge look like roots
            raise InputError(
                f"{self.folder} is a shallow clone, and lacks commits between the two revisions."
                " Run `git fetch --unshallow` in it."
            )
        return history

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

    def top(self) -> Path:
        return Path(git(self.folder, "rev-parse", "--show-toplevel"))

    def edited(self) -> list[str]:
        """The files of the whole work tree that are not as HEAD has them, from its top."""
        top = self.top()
        names = git(top, "diff-index", "-z", "--name-only", "HEAD", "--").split("\0")
        new = git(top, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        names += [name for name in new if "outputs" not in Path(name).parts]  # our own reports
        return sorted(name for name in names if name and not (top / name).is_dir())

    def tracked(self) -> list[str]:
        """From the project's folder."""
        return list(filter(None, git(self.folder, "ls-files", "-z").split("\0")))

    def first_parents(self, commit: str) -> list[str]:
        """The commits that lead to one along its own branch, the newest first."""
        return git(self.folder, "rev-list", "--first-parent", commit, "--").split()[1:]

    def check_out(self, commit: str, target: Path) -> Path:
        """A clone with its tags and submodules. Returns the project's folder in it."""
        _clone(self.folder / git(self.folder, "rev-parse", "--git-common-dir"), commit, target)
        return target / self.place()


def _clone(git_folder: Path, commit: str, target: Path) -> None:
    options = ["--quiet", "--shared", "--no-checkout"]
    git(target.parent, "clone", *options, "--", str(git_folder.resolve()), str(target))
    _copy_remotes(git_folder, target)
    git(target, "checkout", "--quiet", "--detach", commit, may_fetch=True)
    if git(target, "ls-files", "--deleted"):  # checkout ends with status 0 all the same
        raise BuildError(
            f"The repository lacks files of commit {commit[:10]}, and they could not be fetched."
            " Use a full clone, made without --filter."
        )
    if (target / ".gitmodules").exists():
        settings = git(target, "config", "--file", ".gitmodules", "--list")
        for name, path in re.findall(r"(?m)^submodule\.(.*)\.path=(.*)$", settings):
            _clone_submodule(git_folder, name, path, target)


def _copy_remotes(git_folder: Path, target: Path) -> None:
    """The user's clone may lack an old commit's files: it is partial, or they are in Git LFS.

    A submodule's address may also be relative to the origin's.
    """
    settings = git(git_folder, "config", "--list")
    if git_folder.resolve().name == ".git":
        git(target, "remote", "set-url", "origin", str(git_folder.resolve().parent))
    for name, address in re.findall(r"(?m)^(remote\.origin\.(?:lfs)?url|lfs\.url)=(.*)$", settings):
        git(target, "config", name, address)
    if "filter.lfs." in settings:  # which may be set up in that one repository
        git(target, "config", "filter.lfs.process", "git-lfs filter-process")
        git(target, "config", "filter.lfs.required", "true")
    for remote in re.findall(r"(?m)^remote\.(.*)\.promisor=true$", settings):
        address = git(git_folder, "config", f"remote.{remote}.url")
        git(target, "config", f"remote.promised-{remote}.url", address)
        git(target, "config", f"remote.promised-{remote}.promisor", "true")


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
    git(target, "submodule", "update", "--quiet", "--init", "--recursive", "--", path)


def _holds(git_folder: Path, commit: str) -> bool:
    try:
        return git_folder.is_dir() and git(git_folder, "cat-file", "-t", commit) == "commit"
    except BuildError:
        return False
