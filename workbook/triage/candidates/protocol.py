"""What a bisection needs of the things that it chooses among."""

from collections.abc import Sequence
from datetime import date
from typing import ClassVar, Protocol

from workbook.environments.commit import Commit
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload


class Candidates(Protocol):
    """The states of one package, oldest first. The first is the good end."""

    noun: ClassVar[str]

    @property
    def workload(self) -> Workload: ...

    @property
    def package(self) -> str: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def parents(self) -> Sequence[Sequence[int]]:
        """For each, the indices of those that it directly follows."""

    def short(self, label: str) -> str:
        """A commit's hash is cut, and a version never is."""

    def commit(self, index: int) -> Commit | None:
        """What its repository tells of it, if it is one."""

    def day(self, index: int) -> date | None:
        """When it came out, or was committed."""

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        """Two of them, alike in all else that can be."""
