"""A project's lock: what it is now, what uv makes of it under some bounds, and replacing it."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from workbook import progress
from workbook.environments import installed, uv, wheels
from workbook.environments.repository import Repository
from workbook.environments.spec import minor_version
from workbook.environments.wheels import MAX_FILE_BYTES, Source
from workbook.errors import IndexDown, InputError, Unsolvable, WorkbookError
from workbook.files import read_text, write_whole
from workbook.host import reaper
from workbook.subjects.subject import Subject
from workbook.text import abridged
from workbook.triage.intake.lists import projects
from workbook.triage.locking import contents, recipes
from workbook.triage.locking.contents import Versions
from workbook.triage.locking.places import Places

MAX_NAMED = 8
UNREACHED = re.compile(r"https://(pypi|files\.pythonhosted)\.org/")  # in one of uv's errors


class Lockfile:
    """That of the project in the working folder. Only `replace` touches the user's files."""

    def __init__(self, given: str | Path | None = None, python: str | Path | None = None) -> None:
        self._folder = Path.cwd().resolve()
        self.path = recipes.find(self._folder, given)
        self.name = self.path.relative_to(self._folder)
        self.text = read_text(self.path, MAX_FILE_BYTES)
        self._recipe = recipes.of(self.name, self.text)
        self.source = self._recipe.source
        self.python = str(python or self._usual_python())
        self._copy = Source(self._folder).copy_to(reaper.scratch_folder() / "project")
        self._places = Places(self._copy, self.path, self.text, installed.minor_of(self.python))

    def _usual_python(self) -> str:
        """The one that uv would use here."""
        if stated := self._recipe.python or projects.stated_python(self._folder):
            return minor_version(stated)
        found = uv.call(["python", "find", "--show-version", "--directory", str(self._folder)])
        if found.returncode:  # it would download one
            return wheels.python_for([Source(self._folder)])
        return minor_version(found.stdout.strip())

    def versions(self, text: str) -> Versions:
        return contents.versions(self.path, text)

    def at(self, revision: str) -> str:
        text = Source(self._folder, Repository(self._folder).commit(revision)).read(self.path)
        if text is None:
            raise InputError(f"{revision} has no {self.name}. Give a revision that has it.")
        return f"{text}\n"

    def require_current(self) -> None:
        try:
            renewed = self.renewed()
        except Unsolvable as error:
            raise InputError(f"{self.name} does not match {self.source}. {error}") from None
        if names := contents.differing(self.versions(self.text), self.versions(renewed)):
            raise InputError(
                f"{self.name} does not match {self.source}: locking it again with Python"
                f" {self.python} changes {abridged(names, MAX_NAMED)}. Lock it again first, or give"
                " the Python that it is for with --python."
            )

    def renewed(self, upgrades: Sequence[str] = ()) -> str:
        """Each package that is named goes to the newest release that its requirement allows."""
        recipe, lock = self._recipe, self._copy / self.name
        write_whole(lock, self.text)
        interpreter = Subject(python=self.python).environment.python
        arguments = ["--quiet", *recipe.arguments, "--python", str(interpreter)]
        arguments += ["--directory", str(self._copy / recipe.folder)]
        arguments += [f"--upgrade-package={one}" for one in upgrades]
        if "\n--" in f"\n{recipe.header}":  # the lines that name its indexes
            write_whole(indexes := reaper.scratch_folder() / "indexes.txt", recipe.header)
            arguments.append(f"--constraint={indexes}")
        variables = self._places.variables() | {"UV_FROZEN": "0", "UV_LOCKED": "0"}
        if "UV_EXCLUDE_NEWER" in os.environ:
            variables["UV_EXCLUDE_NEWER"] = os.environ["UV_EXCLUDE_NEWER"]
        with progress.step(f"Locking {self.source}", off_clock=True):
            result = uv.call(arguments, variables=variables)
        if result.returncode and self._places.hides_mirror and UNREACHED.search(result.stderr):
            raise IndexDown(
                f"{self.name} names the public index, and uv cannot reach that. This machine's"
                " mirror would put its own address in the lock, so it was not used. Run this where"
                " the public index can be reached, or lock the project on the mirror first."
            )
        uv.require_success(result, f"renew {self.name}")
        # uv writes some folders with their whole path.
        text = recipe.header + lock.read_text().replace(str(self._copy), str(self._folder))
        self._places.require_kept(contents.releases(self.path, text))
        return text

    def replace(self, text: str) -> None:
        if not self.path.is_file() or read_text(self.path, MAX_FILE_BYTES) != self.text:
            raise WorkbookError(
                f"{self.name} has changed since it was read, so it was not written. Run this again."
            )
        target = self.path.resolve()
        write_whole(target, text, mode=target.stat().st_mode)
