"""What `why` was asked, which every step can read."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from workbook import progress
from workbook.errors import WorkbookError
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Case, Workload
from workbook.triage.answer import Answer
from workbook.triage.candidates.changes import Mixes
from workbook.triage.candidates.suspects import Evidence


@dataclass(frozen=True)
class Inquiry:
    workload: Workload
    subjects: Sides[Subject]
    question: Question
    repo: Path | None = None  # a checkout of the likely culprit
    profile: bool = True
    shrink: bool = True
    suspects: Sequence[str] = ()  # packages to try before the others that the workload loads

    @property
    def cases(self) -> Sides[Case]:
        return self.subjects.map(self.workload.on)

    @cached_property
    def mixes(self) -> Mixes:
        return Mixes.of(*self.subjects)

    @cached_property
    def evidence(self) -> Evidence:
        changed = {change.name for change in self.mixes.changes if change.kind == "package"}
        good, bad = self.subjects.map(lambda subject: subject.environment.modules())
        owners = [*good.items(), *bad.items()]
        return Evidence({module: package for module, package in owners if package in changed})


@contextmanager
def looking_for(goal: str, answer: Answer) -> Iterator[None]:
    """A step that cannot be taken becomes a remark, and leaves the others standing."""
    try:
        with progress.step(f"Looking for the {goal}"):
            yield
    except WorkbookError as error:
        answer.remarks.append(f"The {goal} was not found. {error.headline}")
