"""The resident memory of a plain script: at its peak, at its end, and over each loop."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from workbook.measure import result, statistics
from workbook.measure.result import Bars, Figures, Measurement, Settings, Verdict
from workbook.measure.trial import Trial
from workbook.subjects.journal import EXIT, Place, Run

FLOOR_MIB = 8
# A larger footprint also has to pass this share of the good side's, since allocators wander.
BODY_SHARE, IMPORTS_SHARE = 0.1, 0.25
IMPORTS = "memory that its imports take"
EXHAUSTED = "most memory held before the run ends or is stopped"
SLIGHT_MIB = 64
LOOP_HINT_MIB = 2  # a loop that keeps this much more may be a slow leak


@dataclass(frozen=True)
class Gauge:
    """One quantity in MiB, in each run of each side."""

    name: str
    good: list[float]
    bad: list[float]
    floor: float

    @property
    def added(self) -> float:
        return median(self.bad) - median(self.good)

    @property
    def high(self) -> tuple[list[bool], list[bool]]:
        bar = median(self.good) + self.floor
        return [mib > bar for mib in self.good], [mib > bar for mib in self.bad]


def _imported(run: Run, upto: Place | None = None) -> float:
    """What imports have added, by the end of a step or of the run."""
    total = 0.0
    for place, spent in run.steps.items():
        total += spent.after - spent.before if spent.kind == "import" and spent.after else 0
        if place == upto:
            break
    return total


def _peak(run: Run) -> float:
    body = {place: spent for place, spent in run.steps.items() if spent.kind in ("loop", "other")}
    return max((spent.peak - _imported(run, place) for place, spent in body.items()), default=0)


def _ran_out(run: Run) -> bool:
    return any(x.kind == "memory" or x.exception == "MemoryError" for x in run.failures.values())


def _most_held(run: Run) -> float:
    stopped_at = [one.size / 2**20 for one in run.failures.values() if one.kind == "memory"]
    return max([*stopped_at, *(spent.peak for spent in run.steps.values())], default=0)


def _final(run: Run) -> float:
    afters = [spent.after for spent in run.steps.values() if spent.kind != "exit" and spent.after]
    return afters[-1] - _imported(run) if afters else 0


@dataclass(frozen=True, repr=False)
class Footprint(Measurement):
    kind = "footprint"
    trial: Trial
    good: list[Run]
    bad: list[Run]

    @cached_property
    def _exhausted(self) -> list[Gauge]:
        """A run that is stopped for its memory has no end to measure, only what it held."""
        ran_out = any(_ran_out(pair.bad) for pair in self.trial.pairs)
        if not ran_out and self.trial.settings.focus != EXHAUSTED:
            return []
        good = [_most_held(pair.good) for pair in self.trial.pairs]
        bad = [_most_held(pair.bad) for pair in self.trial.pairs]
        return [Gauge(EXHAUSTED, good, bad, max(SLIGHT_MIB, median(good)))]

    def _gauge(self, name: str, read: Callable[[Run], float], share: float) -> Gauge:
        good, bad = list(map(read, self.good)), list(map(read, self.bad))
        return Gauge(name, good, bad, max(FLOOR_MIB, share * median(good)))

    @cached_property
    def _loops(self) -> list[Gauge]:
        runs = self.good + self.bad
        places = [
            at
            for at, x in (runs[0].steps if runs else {}).items()
            if x.kind == "loop" and all(at in run.steps for run in runs)
        ]

        def growth(place: Place) -> Gauge:
            name = f"growth over {self.trial.where(place)}"
            return self._gauge(
                name, lambda run: run.steps[place].after - run.steps[place].before, BODY_SHARE
            )

        return list(map(growth, places))

    @cached_property
    def gauges(self) -> list[Gauge]:
        if not self.good:
            return self._exhausted
        found = [
            *self._exhausted,
            *self._loops,
            self._gauge("final memory (without imports)", _final, BODY_SHARE),
            self._gauge("peak memory (without imports)", _peak, BODY_SHARE),
            self._gauge(
                "peak memory of its child processes", lambda run: run.children_mib, IMPORTS_SHARE
            ),
            self._gauge(IMPORTS, _imported, IMPORTS_SHARE),
        ]
        return [one for one in found if self.trial.settings.focus in (None, one.name)]

    @cached_property
    def larger(self) -> list[Gauge]:
        tests, sure = len(self.gauges), self.trial.sure
        return [
            one for one in self.gauges if statistics.more_often(*one.high, tests=tests, sure=sure)
        ]

    @property
    def suspects(self) -> list[Gauge]:
        return [one for one in self.gauges if sum(one.high[1]) > 2 * sum(one.high[0])]

    @property
    def _creeping(self) -> list[Gauge]:
        return [
            one
            for one in self._loops
            if one in self.gauges and min(one.bad) > max(one.good) + LOOP_HINT_MIB
        ]

    @property
    def verdict(self) -> Verdict:
        if self.larger:
            return "reproduced"
        return (
            "inconclusive"
            if self.suspects or self._creeping or not self.gauges or self.trial.blocked
            else "not_reproduced"
        )

    @property
    def incidental(self) -> bool:
        return [one.name for one in self.larger] == [IMPORTS]

    @property
    def slight(self) -> bool:
        return self.incidental or all(one.added < SLIGHT_MIB for one in self.larger)

    @property
    def heaviest(self) -> Place:
        """The statement whose peak rises most over what the good side's does."""
        if stopped := [pair.bad for pair in self.trial.pairs if _ran_out(pair.bad)]:
            return next(iter(stopped[0].failures))
        good, bad = self.good[0].steps, max(self.bad, key=_peak).steps
        rises = {
            at: (one.peak - one.before) - (good[at].peak - good[at].before)
            for at, one in bad.items()
            if at in good
        }
        return max(rises, key=rises.__getitem__)

    def _account(self, gauge: Gauge) -> str:
        good, bad = self.trial.labels
        text = (
            f"The {gauge.name} is {median(gauge.bad):.1f} MiB with {bad} and"
            f" {median(gauge.good):.1f} MiB with {good}."
        )
        if any(gauge.high[1]) and not all(gauge.high[1]):
            counts = [f"{sum(side)} of {len(side)}" for side in gauge.high]
            text += (
                f" It is high (up to {max(gauge.bad):.0f} MiB) in {counts[1]} runs, against"
                f" {counts[0]}."
            )
        return text

    @property
    def sentence(self) -> str:
        if not self.gauges or (self.trial.blocked and not self.larger):
            return "The script fails, so its memory was not compared."
        if self.larger:
            return self._account(self.larger[0])
        if self.suspects:
            return f"{self._account(self.suspects[0])} That is not settled: raise the budget."
        if self._creeping:
            return (
                f"{self._account(self._creeping[0])} That is under the floor of {FLOOR_MIB} MiB:"
                " make the loop longer."
            )
        good, bad = (
            median(max(x.peak for x in run.steps.values()) for run in side)
            for side in (self.good, self.bad)
        )
        return (
            f"Nothing grows by enough to count. {self.trial.labels[1]} peaks at {bad:.0f} MiB and"
            f" {self.trial.labels[0]} at {good:.0f} MiB."
        )

    def bars(self) -> Bars | None:
        title = f"The memory that {self.trial.labels[1]} adds to {self.trial.labels[0]}"
        added = {one.name.replace("`", ""): one.added for one in self.gauges[-8:]}
        return Bars(title, "Added memory (MiB)", added) if self.larger else None

    def for_steps(self, settings: Settings) -> Settings:
        always = all(self.larger[0].high[1])
        return replace(
            result.screening(settings) if always else settings, focus=self.larger[0].name
        )

    def record(self) -> Figures:
        gauges = [{"name": one.name, "good": one.good, "bad": one.bad} for one in self.gauges]
        figures: Figures = {"gauges": gauges, "sides": self.trial.sides()}
        if lead := next(iter(self.larger), None) or max(
            self.gauges, key=lambda one: one.added, default=None
        ):
            figures |= {"value": lead.added, "unit": "MiB more", "threshold": lead.floor}
        return figures


def compare(trial: Trial) -> Footprint:
    def so_far() -> Footprint:
        pairs = (
            trial.pairs[1:] if trial.pairs[trial.sure :] else trial.pairs
        )  # compiling takes memory
        whole = [
            pair
            for pair in pairs
            if pair.good.finished
            and pair.bad.finished
            and pair.good.failures.keys() - {EXIT} == pair.bad.failures.keys() - {EXIT}
        ]
        return Footprint(trial, [pair.good for pair in whole], [pair.bad for pair in whole])

    trial.explore()
    while len(trial.pairs) <= trial.sure and so_far().suspects:
        trial.add()
    trial.settle(lambda: bool(so_far().suspects) and not so_far().larger)
    return so_far()
