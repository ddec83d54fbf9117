"""The cold time of each statement of a plain script."""

import math
from dataclasses import astuple, dataclass, replace
from functools import cached_property
from itertools import count
from statistics import median

from workbook.measure import statistics
from workbook.measure.result import RATIO, Bars, Figures, Listing, Measurement, Settings, Verdict
from workbook.measure.statistics import Estimate
from workbook.measure.trial import MAX_PAIRS, Pair, Trial
from workbook.subjects.agent import watcher
from workbook.subjects.journal import Place, Run, Spent
from workbook.text import format_ratio, format_time

THRESHOLD, FLOOR = 1.5, 0.02  # a statement counts from this ratio, and from so many seconds more
SHORTEST = 1e-6
FEW_PAIRS = 8
WHOLE = Place(0, watcher.WHOLE)


@dataclass(frozen=True)
class Statement:
    """One statement's cost in each pair of runs."""

    place: Place
    good: list[Spent]
    bad: list[Spent]
    threshold: float
    error: float

    @cached_property
    def _net(self) -> list[tuple[float, float]]:
        """Without the time spent waiting for a core."""
        return [
            (max(g.wall - g.waited, SHORTEST), max(b.wall - b.waited, SHORTEST))
            for g, b in zip(self.good, self.bad, strict=True)
        ]

    @cached_property
    def _walls(self) -> list[tuple[float, float]]:
        return [
            (max(g.wall, SHORTEST), max(b.wall, SHORTEST))
            for g, b in zip(self.good, self.bad, strict=True)
        ]

    @property
    def floor(self) -> float:
        return max(0.001, FLOOR * min(1, (self.threshold - 1) / (THRESHOLD - 1)))

    def _bar(self, good: float) -> float:
        return max(self.threshold * good, good + self.floor)

    def _ratio(self, times: list[tuple[float, float]]) -> Estimate:
        return statistics.estimate([math.log(bad / good) for good, bad in times], self.error / 2)

    def _over_bar(self, times: list[tuple[float, float]]) -> Estimate:
        # The floor on both sides keeps the jitter of a short statement from widening the interval.
        logs = [
            math.log((bad + self.floor) / (self._bar(good) + self.floor)) for good, bad in times
        ]
        return statistics.estimate(logs, self.error / 2)

    def _is_slower(self, times: list[tuple[float, float]]) -> bool:
        return self._over_bar(times).ratio >= 1 and self._ratio(times).low > math.sqrt(
            self.threshold
        )

    @cached_property
    def _counted(self) -> list[tuple[float, float]]:
        """Waiting counts where it alone shows a slowdown: a side can start too many threads."""
        return (
            self._walls
            if not self._is_slower(self._net) and self._is_slower(self._walls)
            else self._net
        )

    @cached_property
    def estimate(self) -> Estimate:
        return self._ratio(self._counted)

    @property
    def typical(self) -> tuple[float, float]:
        good, bad = zip(*self._counted, strict=True)
        return median(good), median(bad)

    @cached_property
    def pauses(self) -> tuple[list[bool], list[bool]]:
        """For each side, the runs that took far longer than the good side usually does."""
        usual = median(good for good, _ in self._net)
        bar = max(self._bar(usual), 2.5 * usual, usual + 2.5 * self.floor)
        return [good > bar for good, _ in self._net], [bad > bar for _, bad in self._net]

    @property
    def is_slower(self) -> bool:
        return self._is_slower(self._counted)

    @cached_property
    def verdict(self) -> Verdict:
        good, bad = self.pauses
        if self.is_slower or statistics.chance(good, bad) <= statistics.RATE_ERROR / 4:
            return "reproduced"
        quietest = [min(side) for side in zip(*self._walls, strict=True)]
        suspect = sum(bad) > max(2 * sum(good), len(bad) / 20) or quietest[1] > self._bar(
            quietest[0]
        )
        return (
            "not_reproduced"
            if self._over_bar(self._net).high < 1 and not suspect
            else "inconclusive"
        )


@dataclass(frozen=True, repr=False)
class ColdTimes(Measurement):
    kind = "cold_times"
    trial: Trial
    pairs: list[Pair]
    error: float

    @cached_property
    def statements(self) -> list[Statement]:
        """Those that ran through in the pairs, by the time that they add."""
        settings, found = self.trial.settings, []
        for place in dict.fromkeys(place for pair in self.pairs for place in pair.bad.steps):
            whole = [
                pair
                for pair in self.pairs
                if all(place in run.steps and place not in run.failures for run in pair[:2])
            ]
            if len(whole) >= 3 and settings.focus in (None, place):
                good, bad = (
                    [run.steps[place] for run in side]
                    for side in zip(*(pair[:2] for pair in whole), strict=True)
                )
                found.append(
                    Statement(place, good, bad, settings.threshold or THRESHOLD, self.error)
                )
        found += [self._whole] if self._whole and settings.focus in (None, WHOLE) else []
        tests = sum(max(x.wall for x in one.good + one.bad) > one.floor for one in found)
        shared = [replace(one, error=self.error / max(tests, 1) / settings.tries) for one in found]
        if settings.focus is None:
            slower = [one for one in shared if one.is_slower and one.bad[0].kind != "import"]
            if [one.place for one in slower] != [WHOLE]:  # it speaks only where no statement does
                shared = [one for one in shared if one.place != WHOLE]
        return sorted(shared, key=lambda one: one.typical[0] - one.typical[1])

    @cached_property
    def _whole(self) -> Statement | None:
        """All but the imports: a thread's work, or many small losses, show in no one statement."""

        def total(run: Run) -> Spent:
            steps = [one for one in run.steps.values() if one.kind != "import"]
            return Spent("other", sum(x.wall for x in steps), sum(x.waited for x in steps))

        sound = [pair for pair in self.pairs if not (pair.good.failures or pair.bad.failures)]
        if len(sound) < 3 or self._endless:
            return None
        good, bad = [total(pair.good) for pair in sound], [total(pair.bad) for pair in sound]
        return Statement(WHOLE, good, bad, self.trial.settings.threshold or THRESHOLD, self.error)

    @cached_property
    def lead(self) -> Statement | None:
        """The statement to speak of. One in the body comes before an import."""

        def rank(one: Statement) -> tuple[bool, bool, bool]:
            found = one.verdict == "reproduced"
            return not found, found and one.bad[0].kind == "import", one.verdict != "inconclusive"

        return min(self.statements, key=rank, default=None)

    @property
    def verdict(self) -> Verdict:
        if not self.lead or not all(pair.bad.can_wait for pair in self.pairs):
            return "inconclusive"
        cut_short = (self.trial.blocked or self._endless) and self.trial.settings.focus is None
        return (
            "inconclusive"
            if cut_short and self.lead.verdict == "not_reproduced"
            else self.lead.verdict
        )

    @property
    def _endless(self) -> bool:
        return any(pair.bad.stopped for pair in self.pairs)

    @property
    def incidental(self) -> bool:
        return self.lead is not None and self.lead.bad[0].kind == "import"

    def _account(self, one: Statement) -> str:
        good, bad = self.trial.labels
        ratio, interval = format_ratio(one.estimate.ratio, (one.estimate.low, one.estimate.high))
        if any(one.pauses[1]) and not one.is_slower and not all(one.pauses[1]):
            slowest = format_time(max(spent.wall for spent in one.bad))
            counts = [f"{sum(side)} of {len(side)}" for side in one.pauses]
            return (
                f"At {self.trial.where(one.place)}, {bad} takes far longer than the usual"
                f" {format_time(one.typical[0])} (up to {slowest}) in {counts[1]} runs, and {good}"
                f" in {counts[0]}."
            )
        return (
            f"At {self.trial.where(one.place)}, {bad} takes {ratio} the time of {good} (99%"
            f" interval {interval}): {format_time(one.typical[1])} against"
            f" {format_time(one.typical[0])}, cold, in {len(one.bad)} pairs of runs."
        )

    @property
    def sentence(self) -> str:
        if not (lead := self.lead):
            return "No statement ran through on both sides, so none was timed."
        if not all(pair.bad.can_wait for pair in self.pairs):
            return "The clock cannot wait for this device. Define case() and synchronize()."
        if lead.verdict == "reproduced":
            return self._account(lead)
        if self.trial.blocked or self._endless:
            return "The script does not run to its end, so not everything was timed."
        if lead.verdict == "inconclusive":
            return (
                f"{self._account(lead)} That is not settled: raise the budget or use a quieter"
                " machine."
            )
        totals = [format_time(sum(one.typical[side] for one in self.statements)) for side in (0, 1)]
        text = (
            f"No statement takes {lead.threshold:.3g}× as long and {format_time(lead.floor)} more."
            f" In all, {self.trial.labels[1]} takes {totals[1]} and {self.trial.labels[0]}"
            f" {totals[0]}, cold, in {len(self.pairs)} pairs of runs."
        )
        return text

    @property
    def remarks(self) -> list[str]:
        others = [
            one for one in self.statements if one is not self.lead or one.verdict != "reproduced"
        ]
        found = [self._account(one) for one in others if one.verdict == "reproduced"][:3]
        for one in others:
            if (
                one.verdict == "not_reproduced"
                and one.estimate.low > 1.5
                and one.typical[1] > 1e-3
                and one.bad[0].kind != "import"
            ):
                found.append(
                    f"{self._account(one)} That is too short to count: mark it with %timeit to time"
                    " it closely."
                )
        return found[:4]

    def listing(self) -> Listing | None:
        rows = [
            (
                self.trial.where(one.place).replace("`", ""),
                *map(format_time, one.typical),
                f"{one.estimate.ratio:.2f}×",
            )
            for one in self.statements[:5]
            if max(one.typical) > 1e-3
        ]
        return (
            Listing(["Statement", *self.trial.labels, "Ratio"], rows)
            if self.verdict == "reproduced"
            else None
        )

    def bars(self) -> Bars | None:
        added = {
            self.trial.where(one.place).replace("`", ""): 1e3 * (one.typical[1] - one.typical[0])
            for one in self.statements[:5]
        }
        title = f"The time that {self.trial.labels[1]} adds to {self.trial.labels[0]}"
        return Bars(title, "Added time, cold (ms)", added) if self.verdict == "reproduced" else None

    def for_steps(self, settings: Settings) -> Settings:
        assert self.lead
        settings = replace(settings, focus=self.lead.place)
        if not self.lead.is_slower:
            return replace(settings, runs=round(6 * len(self.lead.bad) / sum(self.lead.pauses[1])))
        return replace(settings, threshold=math.sqrt(self.lead.estimate.ratio), patience=0)

    def record(self) -> Figures:
        statements = [
            {"line": one.place.line, "name": one.place.name, "verdict": one.verdict}
            | {"good": [x.wall for x in one.good], "bad": [x.wall for x in one.bad]}
            for one in self.statements[:10]
        ]
        figures: Figures = {"statements": statements, "sides": self.trial.sides()}
        if self.lead and (
            self.lead.verdict != "not_reproduced" or max(self.lead.typical) > self.lead.floor
        ):
            ratio, low, high = astuple(self.lead.estimate)
            figures |= {"value": ratio, "ratio": ratio, "interval": [low, high], "unit": RATIO}
            figures |= {"threshold": self.lead.threshold, "line": self.lead.place.line}
        return figures


def compare(trial: Trial) -> ColdTimes:
    trial.explore()
    counter, ready = count(1), len(trial.pairs) - 1  # the first pair compiled bytecode

    def next_pair() -> None:
        if next(counter) > ready:
            trial.add()

    def settled(error: float) -> bool:
        found = ColdTimes(trial, trial.pairs[1:], error)
        return (
            bool(trial.blocked)
            or not found.lead
            or found.lead.verdict != "inconclusive"
            or len(trial.pairs) >= MAX_PAIRS
        )

    # A slow script gets past its budget for the few pairs without which little can be settled.
    needed = (FEW_PAIRS - ready) * trial.spent / max(ready, 1)
    left = max(trial.settings.budget - trial.spent, min(needed, 3 * trial.settings.budget))
    error = statistics.run_until_settled(
        next_pair, settled, left, ready if trial.blocked else max(ready, 4)
    )
    return ColdTimes(trial, trial.pairs[1:], error)
