"""The good and the bad side of a comparison."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from workbook.measure.result import Figures
from workbook.subjects.script_source import ScriptSource
from workbook.subjects.workload import Case

T = TypeVar("T", covariant=True)
U = TypeVar("U")


class Sides(NamedTuple, Generic[T]):
    """One of something for each side."""

    good: T
    bad: T

    def map(self, function: Callable[[T], U]) -> "Sides[U]":
        return Sides(function(self.good), function(self.bad))


@dataclass(frozen=True)
class Side:
    """What ran, and what people call it."""

    label: str
    case: Case

    @cached_property
    def script(self) -> ScriptSource:
        return self.case.workload.script

    @cached_property
    def is_script(self) -> bool:
        """Whether it runs from top to bottom, and has no function to call."""
        return self.case.kind.is_script

    def record(self) -> Figures:
        subject = self.case.subject.identity
        return {"label": self.label, "subject": subject, "function": self.case.function}


def are_scripts(sides: Sides[Side]) -> bool:
    return sides.good.is_script and sides.bad.is_script
