"""Judges the timed calls of two sides: their ratio, or how that grows over a run."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean, median

from workbook.measure.fault import Fault
from workbook.measure.finding import Finding, MoreRuns, Weight
from workbook.measure.question import Question
from workbook.measure.rate import RATE_ERROR, Rate
from workbook.measure.result import RATIO, Figures, Words
from workbook.measure.settling import until_next_look
from workbook.measure.sides import Sides
from workbook.measure.time import statistics
from workbook.measure.time.samples import (
    ALL_BLOCKS,
    Reading,
    Samples,
    TimedSide,
    counted,
    median_of_blocks,
)
from workbook.measure.time.statement import THRESHOLD, Statement
from workbook.measure.time.statistics import Estimate
from workbook.measure.wording import how_often, labels
from workbook.subjects.run import Place
from workbook.text import format_number, format_ratio, format_time

FIRST_CALL, LATER_CALLS = Place(0, "the first call"), Place(0, "the later calls")
SLIGHT_RATIO = 1.08
NOTABLE_RATIO = 1.005  # under this, even identical code can differ from one folder to the next
# A process has had a slow spell if its total is this far above what the typical call implies.
SPELL_RATIO = 1.3
# Spells put a "no" in doubt from this number on, and from this share of the pairs, provided that
# the bad side has over this many times the good side's.
MIN_SPELLS, SPELL_SHARE, SPELL_FACTOR = 2, 1 / 8, 3
UNIT_OF_TIME = re.compile(r"([mµμun]?s|(milli|micro|nano)?sec(ond)?s?|min(ute)?s?)\b")
THOROUGH_PAIRS, LONG_PAIRS = 12, 4  # before `compare` says no
LEAST_WORKING_SHARE = 0.1  # the waits of several threads can add up to more than a block's time


@dataclass(frozen=True, repr=False, kw_only=True)
class Timing(Finding):
    """How many times longer `bad` takes than `good`, with a 99% interval."""

    kind = "timing"

    sides: Sides[TimedSide]
    threshold: float
    error: float  # the part of the 1% that its look was allowed
    unit: str | None  # if the workload measured itself
    seconds: float  # spent measuring
    log_ratios: list[float]  # one for each pair of processes that counts
    estimate: Estimate
    slow_spells: Rate | None = None  # if they, and not the typical call, gave the verdict
    first_call: Statement | None = None  # likewise

    @property
    def good(self) -> TimedSide:
        return self.sides.good

    @property
    def bad(self) -> TimedSide:
        return self.sides.bad

    @property
    def ratio(self) -> float:
        return self.estimate.ratio

    @property
    def interval(self) -> tuple[float, float]:
        return self.estimate.interval

    @property
    def times(self) -> str:
        """The ratio and its interval, for a sentence: "2.1× (1.9 to 2.3)"."""
        return str(self.estimate)

    @property
    def good_time(self) -> float:
        return self.good.typical()

    @property
    def bad_time(self) -> float:
        return self.bad.typical()

    @property
    def cpu_ratio(self) -> float:
        good, bad = self.sides.map(lambda side: median(median(one.cpu) for one in side.pairs))
        return bad / good if good else math.nan

    def describe(self) -> Words:
        costs = f"{self.written(self.bad_time)} against {self.written(self.good_time)}"
        if not self.unit:
            costs += " a call"
        typical = f"{self.estimate.as_clause(self.sides)}: {costs}, in {self._pairs_used()}."
        if self.first_call:
            return Words([*self._of_first_call(self.first_call), f"After that, {typical}"])
        return Words([typical, *self._reservations()])

    def written(self, cost: float) -> str:
        return f"{format_number(cost)} {self.unit}" if self.unit else format_time(cost)

    def _pairs_used(self) -> str:
        used, run = len(self.log_ratios), len(self.good.pairs)
        if used == run:
            return f"{used} pairs of processes"
        return f"the {used} undisturbed of {run} pairs of processes"

    def _of_first_call(self, first: Statement) -> list[str]:
        good, bad = labels(self.sides)
        good_time, bad_time = first.typical.map(format_time)
        sentence = (
            f"The first call takes {bad_time} with {bad} and {good_time} with {good}:"
            f" {first.estimate} the time."
        )
        if first.is_worse:
            return [sentence]
        return [sentence, "That is not settled: raise the budget."]

    def _reservations(self) -> list[str]:
        if self.is_under_the_bar:
            return [self.estimate.threshold_advice()]
        if spells := self.slow_spells:
            ratio = math.exp(fmean(_total_log_ratios(self.sides)))
            return [
                "But that is the typical call.",
                f"{self.bad.label} has slow spells in {how_often(spells.bad)} pairs, and"
                f" {self.good.label} in {spells.good.events}; with them it takes"
                f" {ratio:.2f}× the time.",
            ]
        if self.verdict == "inconclusive":
            return [
                f"That does not settle a threshold of {self.threshold:g}×: raise the budget or use"
                " a quieter machine."
            ]
        return []

    def record(self) -> Figures:
        estimate = self.first_call.estimate if self.first_call else self.estimate
        return super().record() | {
            "value": estimate.ratio,
            "ratio": estimate.ratio,
            "interval": list(estimate.interval),
            "unit": RATIO,
            "threshold": self.threshold,
            "cpu_ratio": self.cpu_ratio,
            "figure": self.unit,
            "seconds": self.seconds,
        }


@dataclass(frozen=True, repr=False, kw_only=True)
class Trend(Timing):
    """How much more `bad` slows down than `good`, from the first fifth of a run to the last."""

    kind = "trend"

    first_fifth: slice
    last_fifth: slice

    @cached_property
    def late(self) -> Timing:
        """The time of `bad` over that of `good`, in the last fifth of the run."""

        def last_part(side: TimedSide) -> TimedSide:
            return replace(side, pairs=[samples.part(self.last_fifth) for samples in side.pairs])

        late = judge(self.sides.map(last_part), self.threshold, self.error, self.unit, self.seconds)
        return replace(late, made_by=self.made_by)

    def describe(self) -> Words:
        def change(side: TimedSide) -> str:
            early, late = side.typical(self.first_fifth), side.typical(self.last_fifth)
            return f"{self.written(early)} to {self.written(late)}"

        ratio, interval = format_ratio(self.ratio, self.interval)
        samples = self.bad.pairs[0]
        sentence = (
            f"Over {samples.calls * len(samples.wall):,} calls, {self.bad.label} goes from"
            f" {change(self.bad)} a call and {self.good.label} from {change(self.good)}: a relative"
            f" growth of {ratio} (99% interval {interval}, {self._pairs_used()})."
        )
        return Words([sentence, *self._reservations()])


def judge(
    sides: Sides[TimedSide], threshold: float, error: float, unit: str | None, seconds: float
) -> Timing:
    pairs = len(sides.good.pairs)
    log_ratios = counted([_log_ratio(sides, pair, ALL_BLOCKS) for pair in range(pairs)])
    estimate = statistics.estimate(log_ratios, error, _resolution(sides, unit) if unit else 0)
    is_slower = is_worse = estimate.reaches(threshold)
    if not is_slower:
        spells = _slow_spells(sides, estimate.ratio, threshold)
        if not _are_suspect(spells):  # short processes may all have ended before a pause
            spells = _slow_spells(sides.map(_long_pairs), estimate.ratio, threshold)
        if _are_suspect(spells):
            is_worse = True if _sign_test(spells) <= RATE_ERROR else None
    return Timing(
        sides=sides,
        is_worse=is_worse,
        unseen=(),  # a process that fails, or whose clock cannot wait, raises an error instead
        more_runs=until_next_look(pairs) if is_worse is None else None,
        weight=Weight.SLIGHT if estimate.ratio < SLIGHT_RATIO else Weight.FULL,
        fault=Fault(place=LATER_CALLS),
        is_under_the_bar=is_worse is False and estimate.low > NOTABLE_RATIO,
        slowdown=estimate.ratio if is_slower else None,
        threshold=threshold,
        error=error,
        unit=unit,
        seconds=seconds,
        log_ratios=log_ratios,
        estimate=estimate,
        slow_spells=spells if is_worse != is_slower else None,
    )


def thoroughly(question: Question, timing: Timing) -> Timing:
    """`compare` says no only after more and longer pairs, since a slow spell may be rare."""
    if question.fault != Fault(place=LATER_CALLS):
        timing = _with_first_call(timing, is_followed=question.fault is not None)
    if timing.slow_spells and timing.more_runs:
        return replace(timing, more_runs=timing.more_runs._replace(longer=True))
    if timing.verdict != "not_reproduced" or not question.effort.extra_seconds:
        return timing
    pairs, long = len(timing.good.pairs), len(_long_pairs(timing.good).pairs)
    lacking = max(THOROUGH_PAIRS - pairs, LONG_PAIRS - long)
    if lacking > 0:
        return replace(timing, more_runs=MoreRuns(pairs=lacking, longer=True))
    return timing


def _with_first_call(timing: Timing, is_followed: bool) -> Timing:
    """It is judged as a plain script's statement is, and speaks where the later calls do not."""
    if timing.is_worse and not is_followed:
        return timing
    # The first pair of processes may have compiled bytecode.
    pairs = list(zip(timing.good.pairs, timing.bad.pairs, strict=True))[1:]
    costs = [
        Sides(good.first_call, bad.first_call)
        for good, bad in pairs
        if good.first_call and bad.first_call
    ]
    first = Statement(FIRST_CALL, costs, max(THRESHOLD, timing.threshold), timing.error)
    if not (first.is_slower or first.seems_slower):
        return replace(timing, is_worse=False, more_runs=None) if is_followed else timing
    return replace(
        timing,
        is_worse=first.is_slower or None,
        more_runs=None if first.is_slower else until_next_look(len(pairs) + 1),
        weight=Weight.FULL,
        is_under_the_bar=False,
        fault=Fault(place=FIRST_CALL),
        slowdown=None,
        first_call=first,
    )


def as_trend(timing: Timing) -> Trend:
    """From the same samples."""
    sides, pairs = timing.sides, len(timing.good.pairs)
    fifth = max(1, len(sides.good.pairs[0].wall) // 5)
    first_fifth, last_fifth = slice(fifth), slice(-fifth, None)
    growths = []
    for pair in range(pairs):
        early, late = _log_ratio(sides, pair, first_fifth), _log_ratio(sides, pair, last_fifth)
        growths.append(Reading(late.value - early.value, early.is_calm and late.is_calm))
    log_ratios = counted(growths)
    estimate = statistics.estimate(log_ratios, timing.error)
    is_worse = estimate.reaches(timing.threshold)
    return Trend(
        sides=sides,
        is_worse=is_worse,
        unseen=(),
        more_runs=until_next_look(pairs) if is_worse is None else None,
        threshold=timing.threshold,
        error=timing.error,
        unit=timing.unit,
        seconds=timing.seconds,
        log_ratios=log_ratios,
        estimate=estimate,
        first_fifth=first_fifth,
        last_fifth=last_fifth,
    )


def _long_pairs(side: TimedSide) -> TimedSide:
    return replace(side, pairs=[samples for samples in side.pairs if samples.is_long])


def _log_ratio(sides: Sides[TimedSide], pair: int, blocks: slice) -> Reading:
    """Of one pair of processes: the median over its turns."""
    turns = zip(sides.good.readings(pair, blocks), sides.bad.readings(pair, blocks), strict=True)
    ratios = [
        Reading(math.log(bad.value / good.value), good.is_calm and bad.is_calm)
        for good, bad in turns
    ]
    return median_of_blocks(ratios)


def _resolution(sides: Sides[TimedSide], unit: str) -> float:
    """The share by which rounding may have moved a ratio of figures that a workload reports."""
    costs = [cost for side in sides for samples in side.pairs for cost in samples.wall]
    decimals = max(len(f"{cost:.12f}".rstrip("0").partition(".")[2]) for cost in costs)
    if not decimals and not UNIT_OF_TIME.match(unit):  # a count is exact
        return 0
    return 10.0**-decimals / min(costs)


def _total_log_ratios(sides: Sides[TimedSide]) -> list[float]:
    """Of all the time in each pair, which holds the pauses that a median leaves out."""

    def total(samples: Samples) -> float:
        blocks = zip(samples.wall, samples.waited, strict=True)
        return sum(max(wall - waited, LEAST_WORKING_SHARE * wall) for wall, waited in blocks)

    pairs = zip(sides.good.pairs, sides.bad.pairs, strict=True)
    return [math.log(total(bad) / total(good)) for good, bad in pairs]


def _slow_spells(sides: Sides[TimedSide], ratio: float, threshold: float) -> Rate:
    far = math.log(max(SPELL_RATIO, threshold / ratio))
    gaps = [total - math.log(ratio) for total in _total_log_ratios(sides)]
    return Rate.of((gap < -far for gap in gaps), (gap > far for gap in gaps))


def _are_suspect(spells: Rate) -> bool:
    are_many = spells.bad.events >= max(MIN_SPELLS, SPELL_SHARE * spells.runs)
    return are_many and spells.bad.events > SPELL_FACTOR * spells.good.events


def _sign_test(spells: Rate) -> float:
    """A pair has a spell on one side at most, and with equal sides either is as likely."""
    total = spells.good.events + spells.bad.events
    ways = sum(math.comb(total, on_good) for on_good in range(spells.good.events + 1))
    return float(ways / 2**total)
