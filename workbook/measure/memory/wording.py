"""The words for findings of memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbook.measure.quantity import Quantity
from workbook.measure.result import Bars, Words
from workbook.measure.sides import Side, Sides
from workbook.measure.wording import labels, sizes, what_was_cut, where

if TYPE_CHECKING:
    from workbook.measure.memory.growth import Memory
    from workbook.measure.memory.scripts import Footprint

NAMES = {
    "held": "most memory held before the run ends or is stopped",
    "final": "final memory (without imports)",
    "peak": "peak memory (without imports)",
    "gpu": "peak memory on the GPU",
    "children": "peak memory of its child processes",
    "imports": "memory that its imports take",
}
MAX_BARS = 8


def name_of(quantity: Quantity, sides: Sides[Side]) -> str:
    if quantity.place:
        return f"growth over {where(sides, quantity.place)}"
    return NAMES[quantity.name]


def of_script(footprint: Footprint) -> Words:
    sides = footprint.sides
    good, bad = labels(sides)

    def sizes_of(quantity: Quantity) -> list[str]:
        return sizes(quantity, name_of(quantity, sides), sides)

    if footprint.is_worse and footprint.quantity:
        added = {
            name_of(quantity, sides).replace("`", ""): quantity.added
            for quantity in footprint.quantities[-MAX_BARS:]
        }
        bars = Bars(f"The memory that {bad} adds to {good}", "Added memory (MiB)", added)
        return Words(sizes_of(footprint.quantity), bars=bars)
    if cut := what_was_cut(footprint):
        return Words(cut)
    if footprint.unseen or not footprint.quantities or not footprint.peaks:
        return Words(["The script fails, so its memory was not compared."])
    if footprint.unsettled:
        return Words([*sizes_of(footprint.unsettled), "That is not settled: raise the budget."])
    if leak := footprint.slow_leak:
        advice = f"That is under the floor of {leak.floor:.0f} MiB: make the loop longer."
        return Words([*sizes_of(leak), advice])
    peaks = footprint.peaks
    at_most = f"{bad} peaks at {peaks.bad:.0f} MiB and {good} at {peaks.good:.0f} MiB."
    return Words(["Nothing grows by enough to count.", at_most])


def of_calls(memory: Memory) -> Words:
    good, bad = labels(memory.sides)
    growth = (
        f"Over {memory.calls:,} calls after warm-up, {bad} grows by {memory.bad_growth:.1f} MiB and"
        f" {good} by {memory.good_growth:.1f} MiB ({len(memory.traces.bad)} processes each; the"
        f" floor is {memory.floor_mib:g} MiB)."
    )
    if memory.keeps_growing:
        pace = (memory.bad_growth - memory.good_growth) / memory.calls
        size = f"{pace:.3g} MiB" if pace >= 1 else f"{pace * 1024:.3g} KiB"
        return Words([growth, f"It keeps growing, by {size} a call."], [_trimming(memory)])
    if memory.quantity and memory.quantity.name == "set_up":
        held = memory.quantity.medians
        set_up = (
            f"{bad} peaks at {held.bad:.1f} MiB in set-up and warm-up, and {good}"
            f" {held.good:.1f} MiB."
        )
        return Words([set_up, growth])
    if memory.may_leak and not memory.is_worse:
        advice = "That growth is steady, but under the floor: have each call do more of the work."
        return Words([growth, advice])
    peaks = memory.medians("peak")
    return Words([growth, f"Their peaks are {peaks.bad:.1f} and {peaks.good:.1f} MiB."])


def _trimming(memory: Memory) -> str:
    returned = memory.medians("returned").bad
    if returned < memory.bad_growth / 2:
        return "Collecting garbage and trimming the heap do not give that memory back."
    return (
        f"Collecting garbage and trimming the heap (malloc_trim) give {returned:.0f} MiB of "
        "that back, so it is mostly fragmentation or garbage, and not memory in use."
    )
