"""A repository's commits as the candidates of a search."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from workbook.environments import wheels
from workbook.environments.repository import Repository
from workbook.environments.spec import checked_requirement, package_of
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload
from workbook.triage.sides import pairing
from workbook.triage.sides.pairing import Shared


@dataclass(frozen=True)
class Commits:
    """The good end comes first, then the good commits that branches in the range start from."""

    noun: ClassVar[str] = "commit"
    workload: Workload
    folder: Path
    labels: Sequence[str]
    parents: Sequence[Sequence[int]]
    end: int
    shared: Shared

    @cached_property
    def package(self) -> str:
        return package_of(checked_requirement(self._wheel(0)))

    def short(self, label: str) -> str:
        return label[:10]

    def describe(self, index: int) -> str:
        title = textwrap.shorten(
            Repository(self.folder).title(self.labels[index]), 80, placeholder="…"
        )
        return f"{self.short(self.labels[index])} (“{title}”)"

    def _wheel(self, index: int) -> str:
        return str(Source(self.folder, self.labels[index]).wheel(str(self.shared.python)))

    def subjects(self, one: int, other: int) -> tuple[Subject, Subject]:
        days = [Source(self.folder, self.labels[i]).day for i in (one, other)]
        good, bad = pairing.of_their_time(
            [self._wheel(one)], [self._wheel(other)], self.shared, days
        )
        good.label, bad.label = (
            f"{self.package} {self.short(self.labels[i])}" for i in (one, other)
        )
        return good, bad


def between(workload: Workload, folder: Path, good: str, bad: str, shared: Shared) -> Commits:
    """The commits that `bad` has and `good` lacks, and then those that came after."""
    repository = Repository(folder)
    first, last = repository.commit(good), repository.commit(bad)
    if not (history := repository.history(first, last)):
        raise InputError(
            f"The good revision, {good}, must come before the bad one, {bad}. Swap them."
        )
    starts = [one for parents in history.values() for one in parents if one not in history]
    labels = list(dict.fromkeys([first, *starts, *history]))
    numbers, end = {commit: i for i, commit in enumerate(labels)}, len(labels) - 1
    # A commit without parents, such as an imported history's first, is judged against the good end.
    parents = [
        [numbers[one] for one in history[x] or [first]] if x in history else [] for x in labels
    ]
    later = repository.since(last)
    parents += [[end + i] for i in range(len(later))]
    python = shared.python or wheels.python_for(
        [Source(folder, first), Source(folder, last)], workload.pythons
    )
    return Commits(
        workload, folder.absolute(), labels + later, parents, end, replace(shared, python=python)
    )
