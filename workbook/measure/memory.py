"""Memory that keeps growing with the calls, or peaks higher."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import psutil

from workbook import progress
from workbook.errors import at_least
from workbook.host import lock
from workbook.measure.result import Figures, Measure, Measurement, Verdict, side_records, verdict_of
from workbook.subjects.process import Process
from workbook.subjects.workload import Case, prepare

READINGS = 10
MIB = 2**20
# Steady growth above this may be a slow leak, so the run is made up to this many times longer.
HINT_MIB, LONGEST_STRETCH = 0.5, 20


@dataclass(frozen=True)
class Trace:
    """One process's resident memory in MiB, above where it stood after warm-up."""

    readings: list[float]
    peak: float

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

    @property
    def good_growth(self) -> float:
        return median(trace.readings[-1] for trace in self.good)

    @property
    def bad_growth(self) -> float:
        return median(trace.readings[-1] for trace in self.bad)

    def _exceeds(self, quantity: str) -> bool | None:
        """Whether every bad process is above every good one by the floor; None if only some are."""
        gaps = [getattr(b, quantity) - getattr(g, quantity) for g in self.good for b in self.bad]
        return True if min(gaps) > self.floor_mib else None if max(gaps) > self.floor_mib else False

    @property
    def verdict(self) -> Verdict:
        signs = [self._exceeds("steady_growth"), self._exceeds("peak")]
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
        peaks = [median(trace.peak for trace in side) for side in (self.bad, self.good)]
        return f"{text} Their peaks are {peaks[0]:.1f} and {peaks[1]:.1f} MiB."

    def record(self) -> Figures:
        sides = side_records(self.cases, self.labels)
        for side, traces in zip(sides, (self.good, self.bad), strict=True):
            side["processes"] = [
                {"mib": trace.readings, "peak_mib": trace.peak} for trace in traces
            ]
        peaks = [median(trace.peak for trace in side) for side in (self.good, self.bad)]
        by_peak = self._exceeds("peak") and not self._exceeds("steady_growth")
        return {
            "value": peaks[1] - peaks[0] if by_peak else self.bad_growth - self.good_growth,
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
    labels = prepare([good, bad])
    traces: list[list[Trace]] = [[], []]
    with lock.shared(), progress.step(f"Watching the memory of {labels[1]}") as detail:
        step = max(1, calls // READINGS) if calls else min(_step(good), _step(bad))
        for repeat in range(repeats):
            detail(f"process {repeat + 1} of {repeats}")
            pair = _trace(good, step), _trace(bad, step)
            excess = pair[1].steady_growth - pair[0].steady_growth
            if not calls and not repeat and HINT_MIB < excess < 1.5 * floor_mib:
                step *= min(math.ceil(2 * floor_mib / excess), LONGEST_STRETCH)
                pair = _trace(good, step), _trace(bad, step)
            for side, trace in zip(traces, pair, strict=True):
                side.append(trace)
    return Memory([good, bad], labels, traces[0], traces[1], step * READINGS, floor_mib)


def _step(case: Case) -> int:
    """Calls between readings: a tenth of a second's worth, or fewer if memory goes fast."""
    with case.workload.start(case.subject) as process:
        case.time_on(process, 1)
        calls, before = 2, _resident(process)
        while case.time_on(process, calls) < 0.07 and _resident(process) - before < 32:
            calls *= 2
        return calls


def _trace(case: Case, step: int) -> Trace:
    with case.workload.start(case.subject) as process:
        case.time_on(process, step)
        base = _resident(process)
        with suppress(OSError):
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # restarts the peak
        readings, old_peak = [0.0], _peak(process)
        for _ in range(READINGS):
            case.time_on(process, step)
            readings.append(_resident(process) - base)
        # Where the peak could not be restarted, it counts only if it rose.
        peak = _peak(process) - base if _peak(process) > old_peak else 0
        return Trace(readings, max(peak, *readings))


def _resident(process: Process) -> float:
    process.request("collect")
    return psutil.Process(process.pid).memory_info().rss / MIB


def _peak(process: Process) -> float:
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


SCRIPT = """
import resource as _resource

_call(1)
_before = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss
_call(_calls or 20)
_growth = _resource.getrusage(_resource.RUSAGE_SELF).ru_maxrss - _before
print("peak memory grew by %.1f MiB" % (_growth / (2**20 if sys.platform == "darwin" else 2**10)))
"""
MEMORY = Measure(
    "memory",
    "{bad} uses more memory than {good}",
    "Extra memory (MiB)",
    lambda good, bad, settings: compare_memory(good, bad),
    SCRIPT,
    noisy=True,
)
