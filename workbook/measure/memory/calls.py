"""Collects the memory of live processes over many calls of a function."""

import math
from dataclasses import replace

from workbook import progress
from workbook.errors import at_least
from workbook.host import lock
from workbook.measure.collector import code_of, prepared
from workbook.measure.memory import growth
from workbook.measure.memory.growth import Memory, Trace
from workbook.measure.memory.scripts import FLOOR_MIB
from workbook.measure.question import Question
from workbook.measure.sides import Sides, unzipped
from workbook.subjects.hangs import HangLimit
from workbook.subjects.limits import children_of, private_mib
from workbook.subjects.process import Process
from workbook.subjects.workload import Case

READINGS = 10
# The calls between two readings double until they take this long, or this much memory.
STRIDE_SECONDS, STRIDE_MIB = 0.07, 32
# Steady growth above this may be a slow leak, so the run is made up to this many times longer.
SLOW_LEAK_MIB, MAX_STRETCH = 0.5, 20
CLEAR_OF_FLOOR = 1.5  # times the floor, from which a longer run would add nothing


def compare_memory(
    good: Case, bad: Case, *, calls: int | None = None, floor_mib: float = 8, repeats: int = 3
) -> Memory:
    """Does `bad` keep growing, or peak higher, by more than the floor?

    Without `calls`, it makes as many as take about a second, and at least twenty; or more,
    if memory grows steadily but stays under the floor.
    """
    at_least(1, calls=calls, repeats=repeats)
    at_least(0, floor_mib=floor_mib)
    question = Question().with_effort(memory_pairs=repeats)
    return finding_of(Sides(good, bad), question, calls, floor_mib)


def finding_of(
    cases: Sides[Case],
    question: Question,
    calls: int | None = None,
    floor_mib: float = FLOOR_MIB,
) -> Memory:
    sides, repeats = Sides(*prepared(cases)), question.effort.memory_pairs
    hang_limit = HangLimit.for_requests(question.effort.timeout)
    pairs: list[Sides[Trace]] = []

    def trace_both(stride: int) -> Sides[Trace]:
        return sides.map(lambda side: _trace(side.case, stride, hang_limit))

    with lock.shared(), progress.step(f"Watching the memory of {sides.bad.label}") as detail:
        if calls:
            stride = max(1, calls // READINGS)
        else:
            stride = min(_stride(side.case, hang_limit) for side in sides)
        for repeat in range(repeats):
            detail(f"process {repeat + 1} of {repeats}")
            pair = trace_both(stride)
            excess = pair.bad.steady_growth - pair.good.steady_growth
            if not calls and not pairs and SLOW_LEAK_MIB < excess < CLEAR_OF_FLOOR * floor_mib:
                stride *= min(math.ceil(2 * floor_mib / excess), MAX_STRETCH)
                pair = trace_both(stride)
            pairs.append(pair)
    memory = growth.judge(sides, unzipped(pairs), stride * READINGS, floor_mib, question.fault)
    return replace(memory, made_by=code_of(sides))


def _stride(case: Case, hang_limit: HangLimit) -> int:
    """The calls between two readings."""
    with case.launch(hang_limit).ready() as process:
        case.time_on(process, 1)
        calls, (before, _) = 2, _resident(process)
        while case.time_on(process, calls) < STRIDE_SECONDS:
            now, _ = _resident(process)
            if now - before >= STRIDE_MIB:
                break
            calls *= 2
        return calls


def _trace(case: Case, stride: int, hang_limit: HangLimit) -> Trace:
    with case.launch(hang_limit).ready() as process:
        case.time_on(process, stride)
        base, set_up_peak = _resident(process)
        readings, peak = [0.0], 0.0
        for _ in range(READINGS):
            case.time_on(process, stride)
            now, highest = _resident(process)
            readings.append(now - base)
            peak = max(peak, highest - base)
        process.request("trim")
        trimmed, _ = _resident(process)
        return Trace(readings, peak, set_up_peak, returned=now - trimmed)


def _resident(process: Process) -> tuple[float, float]:
    """MiB now and at their peak since the last reading, children included."""
    now, peak = process.request("memory")
    children = private_mib(children_of(process.pid))
    return now + children, peak + children
