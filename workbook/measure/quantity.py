"""An amount that was read from each run, such as its peak memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

from workbook.measure.rate import Rate
from workbook.measure.sides import Sides
from workbook.subjects.run import Place, Run


@dataclass(frozen=True)
class Quantity:
    name: str
    unit: str
    good: Sequence[float]
    bad: Sequence[float]
    floor: float  # a run is high if it is this far above the good side's median
    place: Place | None = None  # if it is of one statement

    @classmethod
    def of(
        cls,
        runs: Sides[list[Run]],
        read: Callable[[Run], float],
        *,
        name: str,
        unit: str,
        floor: float,
    ) -> "Quantity":
        return cls(name, unit, list(map(read, runs.good)), list(map(read, runs.bad)), floor)

    @property
    def medians(self) -> Sides[float]:
        return Sides(median(self.good), median(self.bad))

    @property
    def added(self) -> float:
        return self.medians.bad - self.medians.good

    @property
    def high(self) -> Rate:
        bar = self.medians.good + self.floor
        return Rate.of((size > bar for size in self.good), (size > bar for size in self.bad))
