"""What a bisection needs of the things that it chooses among."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import ClassVar

from workbook.environments.commit import Commit
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, build_all
from workbook.subjects.workload import Case, Workload
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.search import Parents


@dataclass(frozen=True)
class History:
    """The states of one package, oldest first. The first is the good end."""

    noun: ClassVar[str]
    workload: Workload
    package: str
    labels: Sequence[str]  # versions, or the hashes of commits
    parents: Parents
    bad_end: int
    shared: Shared

    def short(self, index: int) -> str:
        return self.labels[index]

    def commit(self, index: int) -> Commit | None:
        """What its repository tells of it, if it is one."""
        return None

    def is_yanked(self, index: int) -> bool:
        return False

    def day(self, index: int) -> date | None:
        """When it came out, or was committed."""
        raise NotImplementedError

    def subjects(self, good: int, bad: int) -> tuple[Subject, Subject]:
        """Two of them, alike in all else that can be."""
        raise NotImplementedError

    def build(self, index: int) -> None:
        """As a search will need it, beside the good end."""
        build_all(self.subjects(0, index))

    def cases(self, good: int, bad: int) -> Sides[Case]:
        return Sides(*self.subjects(good, bad)).map(self.workload.on)
