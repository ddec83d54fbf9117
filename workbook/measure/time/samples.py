"""The timed blocks of calls that live processes give, and which of them count.

A block is calm if it ran without waiting for a core. Calm ones are preferred, but where a machine
gives too few, all count.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median
from typing import NamedTuple

from workbook.measure.result import Figures
from workbook.measure.sides import Side
from workbook.subjects.run import StepCost

CALM_SHARE = 0.1  # of a block's time, which it may wait and still be calm
MIN_CALM_BLOCKS = 3
MIN_CALM_PAIRS, CALM_SHARE_OF_PAIRS = 4, 1 / 3
QUIETEST = 0.05  # a quantile of a side's blocks
ALL_BLOCKS = slice(None)


class Reading(NamedTuple):
    value: float
    is_calm: bool


@dataclass(frozen=True)
class Samples:
    """One process's samples: seconds a call in each of its blocks."""

    calls: int
    wall: list[float]
    cpu: list[float]
    waited: list[float]  # for a core, by all threads
    first_call: StepCost | None = None  # which comes before the blocks, and is no part of them
    is_long: bool = False  # whether the process was kept going, to meet a pause that is rare

    def part(self, blocks: slice) -> "Samples":
        return Samples(self.calls, self.wall[blocks], self.cpu[blocks], self.waited[blocks])

    def record(self) -> Figures:
        def short(samples: list[float]) -> list[float]:
            return [float(f"{sample:.6g}") for sample in samples]

        return {
            "calls": self.calls,
            "wall": short(self.wall),
            "cpu": short(self.cpu),
            "waited": short(self.waited),
        }


@dataclass(frozen=True)
class TimedSide(Side):
    pairs: Sequence[Samples]  # from its process in each pair

    @cached_property
    def own_wait(self) -> float:
        """The share of a block that its own threads may make it wait: twice its quietest share."""
        shares = sorted(
            waited / wall
            for samples in self.pairs
            for wall, waited in zip(samples.wall, samples.waited, strict=True)
        )
        return 2 * shares[int(QUIETEST * len(shares))]

    def readings(self, pair: int, blocks: slice) -> list[Reading]:
        """The cost of each block in one process."""
        samples = self.pairs[pair].part(blocks)
        return [
            Reading(wall, is_calm(wall, waited - self.own_wait * wall))
            for wall, waited in zip(samples.wall, samples.waited, strict=True)
        ]

    def costs(self, blocks: slice = ALL_BLOCKS) -> list[float]:
        """One for each process that counts. Like the ratio, they leave out waiting for a core."""
        pairs = range(len(self.pairs))
        return counted([median_of_blocks(self.readings(pair, blocks)) for pair in pairs])

    def typical(self, blocks: slice = ALL_BLOCKS) -> float:
        return median(self.costs(blocks))

    def record(self) -> Figures:
        pairs = [samples.record() for samples in self.pairs]
        return super().record() | {"typical": self.typical(), "pairs": pairs}


def is_calm(wall: float, waited: float) -> bool:
    return waited <= CALM_SHARE * wall


def median_of_blocks(blocks: list[Reading]) -> Reading:
    calm = [block.value for block in blocks if block.is_calm]
    if len(calm) >= min(MIN_CALM_BLOCKS, len(blocks)):
        return Reading(median(calm), is_calm=True)
    return Reading(median(block.value for block in blocks), is_calm=False)


def counted(pairs: list[Reading]) -> list[float]:
    calm = [pair.value for pair in pairs if pair.is_calm]
    if len(calm) >= max(MIN_CALM_PAIRS, CALM_SHARE_OF_PAIRS * len(pairs)):
        return calm
    return [pair.value for pair in pairs]
