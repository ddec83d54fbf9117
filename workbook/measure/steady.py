"""The short way to a fault that comes in every run: few runs, and both sides at once."""

import math
from collections.abc import Sequence

from workbook.measure.collector import Collector
from workbook.measure.finding import Finding, MoreRuns, Weight
from workbook.measure.measure import Measure
from workbook.measure.runs import Pair
from workbook.measure.values.judge import drew_alike

SHORT_SECONDS = 3  # a longer run is repeated less often


def fault(measures: Sequence[Measure], collector: Collector) -> Finding | None:
    """None as soon as the runs agree or vary, which leaves it to the long way."""
    if not collector.runs.pairs:
        collector.add_pair(MoreRuns(), together=True)
    first = collector.runs.pairs[0]
    needed = _runs_needed(collector, first)
    while drew_alike(first) and (measure := _probable(measures, collector)):
        found = _judged(measure, collector, needed)
        if found.verdict == "reproduced":
            collector.believe(needed)
            return collector.signed(found)
        if not found.more_runs:
            break
        collector.add_pair(found.more_runs, together=True)
    collector.forget_what_company_may_have_done()
    return None


def _probable(measures: Sequence[Measure], collector: Collector) -> Measure | None:
    for measure in measures:
        found = _judged(measure, collector, sure_runs=1)
        is_steady = found.verdict == "reproduced" and found.rate and found.rate.is_steady
        # A lesser fault must wait to be ranked against time and memory.
        if is_steady and (found.weight is Weight.FULL or not collector.question.is_open):
            return measure
    return None


def _judged(measure: Measure, collector: Collector, sure_runs: int) -> Finding:
    return measure.judge(collector.runs, collector.question.with_effort(sure_runs=sure_runs))


def _runs_needed(collector: Collector, first: Pair) -> int:
    effort = collector.question.effort
    runs = min(effort.steady_runs, effort.sure_runs)
    imports = [cost.wall for cost in first.good.steps.values() if cost.kind == "import"]
    seconds = max(first.good.seconds, first.bad.seconds) - sum(imports)  # which compiled bytecode
    # Which side fails may then be up to the seed, and only more seeds can tell.
    may_be_luck = first.has_failures and first.good.has_drawn
    if seconds <= SHORT_SECONDS or may_be_luck:
        return runs
    return max(runs // 2, math.ceil(runs * SHORT_SECONDS / seconds))
