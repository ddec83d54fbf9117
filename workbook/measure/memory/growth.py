"""Judges the memory of a function: whether it keeps growing with the calls, or peaks higher."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from workbook.measure.fault import Fault
from workbook.measure.finding import Finding
from workbook.measure.memory.scripts import IMPORTS_SHARE
from workbook.measure.quantity import Quantity
from workbook.measure.result import Figures, Words
from workbook.measure.sides import Side, Sides
from workbook.measure.wording import labels

LEAST_GROWTH_MIB = 0.1  # less may be a few pages that an allocator happened to touch


@dataclass(frozen=True)
class Trace:
    """One process's resident memory in MiB, above where it stood after warm-up."""

    readings: list[float]
    peak: float
    set_up: float  # the most that it held up to the end of warm-up
    returned: float  # what trimming the heap gave back, once all was measured

    @property
    def steady_growth(self) -> float:
        """Growth at the pace of the slower half of the run, so that a cache filling is no leak."""
        middle = self.readings[len(self.readings) // 2]
        return 2 * min(middle, self.readings[-1] - middle)


@dataclass(frozen=True, repr=False, kw_only=True)
class Memory(Finding):
    kind = "memory"

    traces: Sides[Sequence[Trace]]
    calls: int
    floor_mib: float
    keeps_growing: bool
    may_leak: bool  # whether it grows steadily in every process, however little

    @property
    def good_growth(self) -> float:
        return median(trace.readings[-1] for trace in self.traces.good)

    @property
    def bad_growth(self) -> float:
        return median(trace.readings[-1] for trace in self.traces.bad)

    def describe(self) -> Words:
        good, bad = labels(self.sides)
        growth = (
            f"Over {self.calls:,} calls after warm-up, {bad} grows by {self.bad_growth:.1f} MiB and"
            f" {good} by {self.good_growth:.1f} MiB ({len(self.traces.bad)} processes each; the"
            f" floor is {self.floor_mib:g} MiB)."
        )
        if self.keeps_growing:
            pace = (self.bad_growth - self.good_growth) / self.calls
            size = f"{pace:.3g} MiB" if pace >= 1 else f"{pace * 1024:.3g} KiB"
            return Words([growth, f"It keeps growing, by {size} a call."], [self._trimming()])
        if self.quantity and self.quantity.name == "set_up":
            good_peak, bad_peak = self.quantity.medians
            set_up = f"{bad} peaks at {bad_peak:.1f} MiB in set-up and warm-up"
            return Words([f"{set_up}, and {good} {good_peak:.1f} MiB.", growth])
        if self.may_leak and not self.is_worse:
            advice = "have each call do more of the work"
            return Words([growth, f"That growth is steady, but under the floor: {advice}."])
        peaks = self.traces.map(lambda side: median(trace.peak for trace in side))
        return Words([growth, f"Their peaks are {peaks.bad:.1f} and {peaks.good:.1f} MiB."])

    def _trimming(self) -> str:
        returned = median(trace.returned for trace in self.traces.bad)
        if returned < self.bad_growth / 2:
            return "Collecting garbage and trimming the heap do not give that memory back."
        return (
            f"Collecting garbage and trimming the heap (malloc_trim) give {returned:.0f} MiB of "
            "that back, so it is mostly fragmentation or garbage, and not memory in use."
        )

    def record(self) -> Figures:
        sides = []
        for side, traces in zip(self.sides, self.traces, strict=True):
            processes = [{"mib": trace.readings, "peak_mib": trace.peak} for trace in traces]
            sides.append(side.record() | {"processes": processes})
        return {
            "value": self.quantity.added if self.quantity else self.bad_growth - self.good_growth,
            "unit": "MiB more",
            "threshold": self.floor_mib,
            "calls": self.calls,
            "sides": sides,
        }


def judge(
    sides: Sides[Side],
    traces: Sides[Sequence[Trace]],
    calls: int,
    floor_mib: float,
    followed: Fault | None = None,
) -> Memory:
    def quantity(name: str, share: float = 0) -> Quantity:
        good, bad = traces.map(lambda side: [getattr(trace, name) for trace in side])
        return Quantity(name, "MiB", good, bad, max(floor_mib, share * median(good)))

    growth = quantity("steady_growth")
    quantities = [growth, quantity("peak"), quantity("set_up", IMPORTS_SHARE)]
    quantities = [one for one in quantities if not followed or one.name == followed.cost]
    larger = next(filter(_is_always_larger, quantities), None)
    is_worse: bool | None = bool(larger)
    may_leak = growth in quantities and min(growth.bad) > max(*growth.good, 0) + LEAST_GROWTH_MIB
    if not larger and (may_leak or any(map(_is_ever_larger, quantities))):
        is_worse = None
    return Memory(
        sides=sides,
        is_worse=is_worse,
        unseen=(),  # a process that fails raises an error instead
        quantity=None if larger is growth else larger,  # growth is given whole, and not its pace
        fault=Fault(cost=larger.name) if larger else None,
        traces=traces,
        calls=calls,
        floor_mib=floor_mib,
        keeps_growing=_is_always_larger(growth),
        may_leak=may_leak,
    )


# There are too few processes for a rate, so each bad one is held against each good one.
def _is_always_larger(quantity: Quantity) -> bool:
    return min(quantity.bad) - max(quantity.good) > quantity.floor


def _is_ever_larger(quantity: Quantity) -> bool:
    return max(quantity.bad) - min(quantity.good) > quantity.floor
