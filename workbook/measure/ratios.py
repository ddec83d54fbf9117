"""What timing returns."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median

from workbook.measure import statistics
from workbook.measure.interleave import MIN_CALM, Block, Samples, is_calm
from workbook.measure.result import RATIO, Figures, Measurement, Settings, Verdict
from workbook.subjects.workload import Case
from workbook.text import format_number, format_ratio, format_time

MIN_CALM_PAIRS = 4
SPELL, SLIGHT = 1.3, 1.08
QUIETEST = 0.05  # a quantile of a side's blocks


def _resolution(costs: list[float]) -> float:
    """The share by which rounding may have moved a ratio of figures that a workload reports."""
    places = max(len(f"{cost:.12f}".rstrip("0").partition(".")[2]) for cost in costs)
    return 10.0**-places / median(costs) if places else 0


def _calm_median(samples: list[tuple[float, bool]]) -> tuple[float, bool]:
    """The median of the calm samples if there are enough, or else of all; and whether there are."""
    calm = [value for value, undisturbed in samples if undisturbed]
    enough = len(calm) >= min(MIN_CALM, len(samples))
    return median(calm if enough else [value for value, _ in samples]), enough


def _counted(pairs: list[tuple[float, bool]]) -> list[float]:
    """The figures of the calm pairs if there are enough, and otherwise of all."""
    calm = [figure for figure, undisturbed in pairs if undisturbed]
    enough = len(calm) >= max(MIN_CALM_PAIRS, len(pairs) / 3)
    return calm if enough else [figure for figure, _ in pairs]


@dataclass(frozen=True)
class Side:
    label: str
    case: Case
    pairs: list[Samples]

    @cached_property
    def own_wait(self) -> float:
        """The share of a block that its own threads may make it wait: twice its quietest share."""
        shares = sorted(
            waited / wall
            for blocks in self.pairs
            for wall, waited in zip(blocks.wall, blocks.waited, strict=True)
        )
        return 2 * shares[int(QUIETEST * len(shares))]

    def samples(self, pair: int, part: slice) -> list[tuple[float, bool]]:
        """Each block's cost in one process, and whether it was calm."""
        blocks = self.pairs[pair]
        return [
            (wall, is_calm(wall, waited - self.own_wait * wall))
            for wall, waited in zip(blocks.wall[part], blocks.waited[part], strict=True)
        ]

    def costs(self, part: slice = slice(None)) -> list[float]:
        """One for each process that counts. Like the ratio, they leave out waiting for a core."""
        return _counted([_calm_median(self.samples(i, part)) for i in range(len(self.pairs))])

    def typical(self, part: slice = slice(None)) -> float:
        return median(self.costs(part))

    def record(self) -> Figures:
        def short(samples: list[float]) -> list[float]:
            return [float(f"{sample:.6g}") for sample in samples]

        return {
            "label": self.label,
            "subject": self.case.subject.identity,
            "function": self.case.function,
            "typical": self.typical(),
            "pairs": [
                {"calls": blocks.calls}
                | {name: short(getattr(blocks, name)) for name in Block._fields}
                for blocks in self.pairs
            ],
        }


@dataclass(frozen=True, repr=False)
class Timing(Measurement):
    """How many times longer `bad` takes than `good`, with a 99% interval."""

    kind = "timing"
    good: Side
    bad: Side
    threshold: float
    error: float  # the part of the 1% that the last look was allowed
    unit: str | None  # if the workload measured itself
    seconds: float  # spent measuring

    @cached_property
    def log_ratios(self) -> list[float]:
        """One for each pair of processes that counts."""
        return _counted([self._summarize(pair) for pair in range(len(self.good.pairs))])

    def _summarize(self, pair: int) -> tuple[float, bool]:
        return self._median_log_ratio(pair, slice(None))

    def _median_log_ratio(self, pair: int, part: slice) -> tuple[float, bool]:
        rounds = zip(self.good.samples(pair, part), self.bad.samples(pair, part), strict=True)
        return _calm_median([(math.log(b / g), one and other) for (g, one), (b, other) in rounds])

    @property
    def times(self) -> str:
        """The ratio and its interval, for a sentence: "2.1× (1.9 to 2.3)"."""
        return "{} ({})".format(*format_ratio(self.ratio, self.interval))

    @property
    def _pairs_text(self) -> str:
        used, run = len(self.log_ratios), len(self.good.pairs)
        return (
            f"{used} pairs of processes"
            if used == run
            else f"the {used} undisturbed of {run} pairs of processes"
        )

    @cached_property
    def _estimate(self) -> statistics.Estimate:
        costs = [cost for side in (self.good, self.bad) for one in side.pairs for cost in one.wall]
        return statistics.estimate(
            self.log_ratios, self.error, _resolution(costs) if self.unit else 0
        )

    @cached_property
    def _total_log_ratios(self) -> list[float]:
        """Of all the time in each pair, which holds the pauses that a median leaves out."""

        def total(samples: Samples) -> float:
            return sum(
                max(wall - waited, wall / 10)
                for wall, waited in zip(samples.wall, samples.waited, strict=True)
            )

        return [
            math.log(total(b) / total(g))
            for g, b in zip(self.good.pairs, self.bad.pairs, strict=True)
        ]

    @cached_property
    def slow_spells(self) -> tuple[int, int]:
        """In how many pairs each side took far longer in all than the typical ratio allows."""
        centre, far = math.log(self.ratio), math.log(max(SPELL, self.threshold / self.ratio))
        gaps = [one - centre for one in self._total_log_ratios]
        return sum(gap < -far for gap in gaps), sum(gap > far for gap in gaps)

    @property
    def ratio(self) -> float:
        return self._estimate.ratio

    @property
    def interval(self) -> tuple[float, float]:
        return self._estimate.low, self._estimate.high

    @property
    def verdict(self) -> Verdict:
        verdict = self._estimate.verdict(self.threshold)
        good, bad = self.slow_spells
        if verdict == "reproduced" or bad < max(2, 3 * good + 1, len(self.bad.pairs) / 8):
            return verdict
        # A sign test: with equal sides, a spell is as likely to fall on one as on the other.
        chance = sum(math.comb(good + bad, n) for n in range(good + 1)) / 2 ** (good + bad)
        return "reproduced" if chance <= statistics.RATE_ERROR else "inconclusive"

    @property
    def good_time(self) -> float:
        return self.good.typical()

    @property
    def bad_time(self) -> float:
        return self.bad.typical()

    @property
    def cpu_ratio(self) -> float:
        good, bad = (median(median(b.cpu) for b in side.pairs) for side in (self.good, self.bad))
        return bad / good if good else math.nan

    def format(self, cost: float) -> str:
        return f"{format_number(cost)} {self.unit}" if self.unit else format_time(cost)

    @property
    def sentence(self) -> str:
        ratio, interval = format_ratio(self.ratio, self.interval)
        return (
            f"{self.bad.label} takes {ratio} the time of {self.good.label} (99% interval "
            f"{interval}): {self.format(self.bad_time)} against {self.format(self.good_time)}"
            f"{'' if self.unit else ' a call'}, in {self._pairs_text}." + self._advice()
        )

    @property
    def slight(self) -> bool:
        return self.ratio < SLIGHT

    def for_steps(self, settings: Settings) -> Settings:
        if self._estimate.verdict(self.threshold) != "reproduced":  # only its spells are slow
            return settings
        return replace(settings, threshold=math.sqrt(self.ratio), patience=0)

    def _advice(self) -> str:
        if self.verdict != self._estimate.verdict(self.threshold):
            good, bad = self.slow_spells
            overall = math.exp(fmean(self._total_log_ratios))
            return (
                f" But that is the typical call. {self.bad.label} has slow spells in {bad} of "
                f"{len(self.bad.pairs)} pairs, and {self.good.label} in {good}; with them it takes "
                f"{overall:.2f}× the time."
            )
        if self.verdict != "inconclusive":
            return ""
        return (
            f" That does not settle a threshold of {self.threshold:g}×: raise the budget or use "
            "a quieter machine."
        )

    def record(self) -> Figures:
        return {
            "value": self.ratio,
            "ratio": self.ratio,
            "interval": list(self.interval),
            "unit": RATIO,
            "threshold": self.threshold,
            "cpu_ratio": self.cpu_ratio,
            "figure": self.unit,
            "seconds": self.seconds,
            "sides": [self.good.record(), self.bad.record()],
        }


class Trend(Timing):
    """How much more `bad` slows down than `good`, from the first fifth of a run to the last."""

    kind = "trend"

    def _fifths(self) -> tuple[slice, slice]:
        size = max(1, len(self.good.pairs[0].wall) // 5)
        return slice(size), slice(-size, None)

    @cached_property
    def late(self) -> Timing:
        """The time of `bad` over that of `good`, in the last fifth of the run."""
        last = self._fifths()[1]
        good, bad = (
            replace(side, pairs=[one.part(last) for one in side.pairs])
            for side in (self.good, self.bad)
        )
        return Timing(good, bad, self.threshold, self.error, self.unit, self.seconds)

    @property
    def slow_spells(self) -> tuple[int, int]:
        return 0, 0  # its ratio is of growth, which totals say nothing about

    def _summarize(self, pair: int) -> tuple[float, bool]:
        early, late = (self._median_log_ratio(pair, part) for part in self._fifths())
        return late[0] - early[0], early[1] and late[1]

    @property
    def sentence(self) -> str:
        ratio, interval = format_ratio(self.ratio, self.interval)
        blocks = self.bad.pairs[0]
        bad, good = (
            " to ".join(self.format(side.typical(part)) for part in self._fifths())
            for side in (self.bad, self.good)
        )
        return (
            f"Over {blocks.calls * len(blocks.wall):,} calls, {self.bad.label} goes from {bad} a "
            f"call and {self.good.label} from {good}: a relative growth of {ratio} (99% interval "
            f"{interval}, {self._pairs_text}).{self._advice()}"
        )
