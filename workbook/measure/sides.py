"""The good and the bad side of a comparison."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from workbook.measure.result import Figures
from workbook.subjects.run import Place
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


def unzipped(pairs: Sequence[Sides[U]]) -> Sides[list[U]]:
    return Sides([pair.good for pair in pairs], [pair.bad for pair in pairs])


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

    def locate(self, place: Place) -> Figures:
        """For a record: its line as the user counts it, and in a notebook its cell."""
        cell, line = self.case.kind.cell_and_line(place.line)
        if cell and place.line:
            return {"line": line, "cell": cell}
        return {"line": place.line}

    def record(self) -> Figures:
        return {
            "label": self.label,
            "subject": self.case.subject.identity,
            "function": self.case.function,
            "digest": self.case.digest,
        }


def are_scripts(sides: Sides[Side]) -> bool:
    return sides.good.is_script and sides.bad.is_script
