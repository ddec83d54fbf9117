"""What a recheck found."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from workbook.measure.result import Figures, Measurement, Verdict, Words
from workbook.measure.sides import Sides


@dataclass
class Seen:
    """Sentences, which each check adds to."""

    faults: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # each says what to do
    remarks: list[str] = field(default_factory=list)
    tests: dict[str, Verdict] = field(default_factory=dict)  # that fail, or no longer run
    runs: int = 0


@dataclass(frozen=True, repr=False, kw_only=True)
class Recheck(Measurement):
    kind = "recheck"

    labels: Sides[str]
    seen: Seen
    had_fault: bool  # whether the answer found any

    @property
    def verdict(self) -> Verdict:
        if self.seen.faults:
            return "reproduced"
        return "inconclusive" if self.seen.doubts else "not_reproduced"

    @property
    def tests(self) -> dict[str, Verdict]:
        return self.seen.tests

    def describe(self) -> Words:
        good, bad = self.labels
        seen = self.seen
        if seen.faults:
            sentences = [f"It is not mended with {bad}.", *seen.faults, *seen.doubts]
        elif seen.doubts:
            sentences = [f"Whether it is mended with {bad} is not settled.", *seen.doubts]
        else:
            opening = "It is mended" if self.had_fault else "There is still no fault"
            sentences = [f"{opening}: with {bad} it now does as well as it did with {good}."]
        return Words(_distinct(sentences), _distinct(seen.remarks))

    def record(self) -> Figures:
        return {"tests": self.tests, "runs": self.seen.runs}


def _distinct(sentences: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(sentences))
