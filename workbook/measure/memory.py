"""Memory that keeps growing with the calls, or peaks higher."""

import math
from dataclasses import dataclass, replace
from statistics import median

from workbook import progress
from workbook.errors import at_least
from workbook.host import lock
from workbook.measure import footprint
from workbook.measure.result import (
    Figures,
    Measurement,
    Settings,
    Verdict,
    side_records,
    verdict_of,
)
from workbook.measure.trial import Measure, Trial
from workbook.subjects.limits import children_of, resident_mib
from workbook.subjects.process import Patience, Process
from workbook.subjects.workload import Case, prepare

READINGS = 10
QUANTITIES = ("steady_growth", "peak", "footprint")
# Steady growth above this may be a slow leak, so the run is made up to this many times longer.
HINT_MIB, LONGEST_STRETCH = 0.5, 20


@dataclass(frozen=True)
class Trace:
    """One process's resident memory in MiB, above where it stood after warm-up."""

    readings: list[float]
    peak: float
    footprint: float  # the most that it held up to the end of warm-up
    returned: float  # what trimming the heap gave back, once all was measured

    @property
    def steady_growth(self) -> float:
        """Growth at the pace of the slower half of the run, so that a cache filling is no leak."""
        middle = self.readings[len(self.readings) // 2]
        return 2 * min(middle, self.readings[-1] - middle)


@dataclass(frozen=True, repr=False)
class Memory(Measurement):
    kind = "memory"
    cases: list[Case]
    labels: list[str]
    good: list[Trace]
    bad: list[Trace]
    calls: int
    floor_mib: float
    focus: object = None

    @property
    def good_growth(self) -> float:
        return median(trace.readings[-1] for trace in self.good)

    @property
    def bad_growth(self) -> float:
        return median(trace.readings[-1] for trace in self.bad)

    def _exceeds(self, quantity: str) -> bool | None:
        """Whether every bad process is above every good one by the floor; None if only some are."""
        gaps = [getattr(b, quantity) - getattr(g, quantity) for g in self.good for b in self.bad]
        floor = self.floor_mib
        if quantity == "footprint":
            floor = max(floor, footprint.IMPORTS_SHARE * median(one.footprint for one in self.good))
        if min(gaps) > floor:
            return True
        return None if max(gaps) > floor else False

    @property
    def _signs(self) -> dict[str, bool | None]:
        return {name: self._exceeds(name) for name in QUANTITIES if self.focus in (None, name)}

    @property
    def _quantity(self) -> str:
        return next((name for name, sign in self._signs.items() if sign), QUANTITIES[0])

    def _medians(self, quantity: str) -> list[float]:
        return [median(getattr(one, quantity) for one in side) for side in (self.good, self.bad)]

    @property
    def verdict(self) -> Verdict:
        signs = list(self._signs.values())
        return verdict_of(True if any(signs) else None if None in signs else False)

    @property
    def sentence(self) -> str:
        good, bad = self.labels
        text = (
            f"Over {self.calls:,} calls after warm-up, {bad} grows by {self.bad_growth:.1f} MiB and"
            f" {good} by {self.good_growth:.1f} MiB ({len(self.bad)} processes each; the floor is"
            f" {self.floor_mib:g} MiB)."
        )
        if self._exceeds("steady_growth"):
            pace = (self.bad_growth - self.good_growth) / self.calls
            size = f"{pace:.3g} MiB" if pace >= 1 else f"{pace * 1024:.3g} KiB"
            return f"{text} It keeps growing, by {size} a call."
        if self._quantity == "footprint":
            before = self._medians("footprint")
            return (
                f"{bad} peaks at {before[1]:.1f} MiB in set-up and warm-up, and {good}"
                f" {before[0]:.1f} MiB. {text}"
            )
        peaks = self._medians("peak")
        return f"{text} Their peaks are {peaks[1]:.1f} and {peaks[0]:.1f} MiB."

    @property
    def remarks(self) -> list[str]:
        if not self._exceeds("steady_growth"):
            return []
        returned = self._medians("returned")[1]
        if returned < self.bad_growth / 2:
            return ["Collecting garbage and trimming the heap do not give that memory back."]
        return [
            f"Collecting garbage and trimming the heap (malloc_trim) give {returned:.0f} MiB of "
            "that back, so it is mostly fragmentation or garbage, and not memory in use."
        ]

    def for_steps(self, settings: Settings) -> Settings:
        return replace(settings, focus=self._quantity)

    def record(self) -> Figures:
        sides = side_records(self.cases, self.labels)
        for side, traces in zip(sides, (self.good, self.bad), strict=True):
            side["processes"] = [
                {"mib": trace.readings, "peak_mib": trace.peak} for trace in traces
            ]
        good, bad = self._medians(self._quantity)
        growing = self._quantity == "steady_growth"
        return {
            "value": self.bad_growth - self.good_growth if growing else bad - good,
            "unit": "MiB more",
            "threshold": self.floor_mib,
            "calls": self.calls,
            "sides": sides,
        }


def compare_memory(
    good: Case, bad: Case, *, calls: int | None = None, floor_mib: float = 8, repeats: int = 3
) -> Memory:
    """Does `bad` keep growing, or peak higher, by more than the floor?

    Without `calls`, it makes as many as take about a second, and at least twenty; or more,
    if memory grows steadily but stays under the floor.
    """
    at_least(1, calls=calls, repeats=repeats)
    at_least(0, floor_mib=floor_mib)
    return _watch(good, bad, Settings(calls=calls, runs=repeats), floor_mib)


def _watch(good: Case, bad: Case, settings: Settings, floor_mib: float) -> Memory:
    labels, calls, repeats = prepare([good, bad]), settings.calls, settings.runs
    patience = Patience(settings.timeout)
    traces: list[list[Trace]] = [[], []]
    with lock.shared(), progress.step(f"Watching the memory of {labels[1]}") as detail:
        step = (
            max(1, calls // READINGS) if calls else min(_step(good, patience), _step(bad, patience))
        )
        for repeat in range(repeats):
            detail(f"process {repeat + 1} of {repeats}")
            pair = _trace(good, step, patience), _trace(bad, step, patience)
            excess = pair[1].steady_growth - pair[0].steady_growth
            if not calls and not repeat and HINT_MIB < excess < 1.5 * floor_mib:
                step *= min(math.ceil(2 * floor_mib / excess), LONGEST_STRETCH)
                pair = _trace(good, step, patience), _trace(bad, step, patience)
            for side, trace in zip(traces, pair, strict=True):
                side.append(trace)
    return Memory(
        [good, bad], labels, traces[0], traces[1], step * READINGS, floor_mib, settings.focus
    )


def _step(case: Case, patience: Patience) -> int:
    """Calls between readings: a tenth of a second's worth, or fewer if memory goes fast."""
    with case.launch(patience).ready() as process:
        case.time_on(process, 1)
        calls, before = 2, _resident(process)[0]
        while case.time_on(process, calls) < 0.07 and _resident(process)[0] - before < 32:
            calls *= 2
        return calls


def _trace(case: Case, step: int, patience: Patience) -> Trace:
    with case.launch(patience).ready() as process:
        case.time_on(process, step)
        base, before = _resident(process)
        readings, peak = [0.0], 0.0
        for _ in range(READINGS):
            case.time_on(process, step)
            now, highest = _resident(process)
            readings.append(now - base)
            peak = max(peak, highest - base)
        process.request("trim")
        return Trace(readings, peak, before, now - _resident(process)[0])


def _resident(process: Process) -> tuple[float, float]:
    """MiB now and at their peak since the last reading, children included."""
    (now, peak), children = process.request("memory"), resident_mib(children_of(process.pid))
    return now + children, peak + children


def _compare(trial: Trial) -> Measurement:
    if trial.plain:
        return footprint.compare(trial)
    return _watch(*trial.cases, replace(trial.settings, runs=3), footprint.FLOOR_MIB)


SCRIPT = """
import resource as _resource

_call(_calls or 20)
_peak = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss
print("peak memory %.1f MiB" % (_peak / (2**20 if sys.platform == "darwin" else 2**10)))
"""
STATEMENT = "{bad} uses more memory than {good}"
MEMORY = Measure("memory", STATEMENT, "Extra memory (MiB)", _compare, SCRIPT, noisy=True)
