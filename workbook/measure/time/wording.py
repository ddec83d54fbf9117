"""The words for findings of time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from workbook.measure.result import Bars, Listing, Words
from workbook.measure.wording import how_often, labels, what_was_cut, where
from workbook.text import format_number, format_ratio, format_time

if TYPE_CHECKING:
    from workbook.measure.time.ratios import Timing, Trend
    from workbook.measure.time.samples import TimedSide
    from workbook.measure.time.scripts import ScriptTimes
    from workbook.measure.time.series import Sweep, Variants
    from workbook.measure.time.statement import Statement
    from workbook.measure.time.statistics import Estimate

MAX_STATEMENTS, MAX_OTHERS_SLOWER, MAX_REMARKS = 5, 3, 4
NOTABLE_SECONDS = 1e-3  # a shorter statement is left out of the table


def times(estimate: Estimate) -> str:
    ratio, interval = format_ratio(estimate.ratio, estimate.interval)
    return f"{ratio} ({interval})"


def of_timing(timing: Timing) -> Words:
    good, bad = labels(timing.sides)
    ratio, interval = format_ratio(timing.ratio, timing.interval)
    costs = f"{_cost(timing, timing.bad_time)} against {_cost(timing, timing.good_time)}"
    if not timing.unit:
        costs += " a call"
    sentence = (
        f"{bad} takes {ratio} the time of {good} (99% interval {interval}): {costs}, in"
        f" {_pairs(timing)}."
    )
    if first := timing.first_call:
        later = f"After that, {sentence}"
        unsettled = [] if first.is_worse else ["That is not settled: raise the budget."]
        return Words([_first_call(timing, first), *unsettled, later])
    if timing.is_under_the_bar:
        return Words([sentence, _lower_threshold(timing.estimate)])
    return Words([sentence, *_doubts(timing)])


def of_trend(trend: Trend) -> Words:
    def change(side: TimedSide) -> str:
        early, late = side.typical(trend.first_fifth), side.typical(trend.last_fifth)
        return f"{_cost(trend, early)} to {_cost(trend, late)}"

    ratio, interval = format_ratio(trend.ratio, trend.interval)
    samples = trend.bad.pairs[0]
    sentence = (
        f"Over {samples.calls * len(samples.wall):,} calls, {trend.bad.label} goes from"
        f" {change(trend.bad)} a call and {trend.good.label} from {change(trend.good)}: a relative"
        f" growth of {ratio} (99% interval {interval}, {_pairs(trend)})."
    )
    return Words([sentence, *_doubts(trend)])


def _cost(timing: Timing, cost: float) -> str:
    return f"{format_number(cost)} {timing.unit}" if timing.unit else format_time(cost)


def _pairs(timing: Timing) -> str:
    used, run = len(timing.log_ratios), len(timing.good.pairs)
    if used == run:
        return f"{used} pairs of processes"
    return f"the {used} undisturbed of {run} pairs of processes"


def _first_call(timing: Timing, first: Statement) -> str:
    good, bad = labels(timing.sides)
    good_time, bad_time = first.typical.map(format_time)
    return (
        f"The first call takes {bad_time} with {bad} and {good_time} with {good}:"
        f" {times(first.estimate)} the time."
    )


def _doubts(timing: Timing) -> list[str]:
    if spells := timing.slow_spells:
        return [
            "But that is the typical call.",
            f"{timing.bad.label} has slow spells in {how_often(spells.bad)} pairs, and"
            f" {timing.good.label} in {spells.good.events}; with them it takes"
            f" {timing.ratio_with_spells:.2f}× the time.",
        ]
    if timing.verdict == "inconclusive":
        return [
            f"That does not settle a threshold of {timing.threshold:g}×: raise the budget or use"
            " a quieter machine."
        ]
    return []


def of_variants(variants: Variants) -> Words:
    first = variants.first
    baseline = f"{first.good.label} ({_cost(first, first.good_time)})"
    each = "; ".join(f"{label} {timing.times}" for label, timing in variants.items())
    return Words([f"Time relative to {baseline}, with 99% intervals: {each}."])


def of_sweep(sweep: Sweep) -> Words:
    lowest, highest = min(sweep.timings), max(sweep.timings)
    first, last = sweep.timings[lowest], sweep.timings[highest]
    at_lowest, _ = format_ratio(first.ratio, first.interval)
    at_highest, _ = format_ratio(last.ratio, last.interval)
    ends = (
        f"{first.bad.label} takes {at_lowest} the time of {first.good.label} at {sweep.argument}"
        f" = {format_number(lowest)}, and {at_highest} at {format_number(highest)}."
    )
    if sweep.crossover is None:
        return Words([ends, "They do not clearly cross in this range."])
    return Words([ends, f"They cross near {format_number(sweep.crossover)}."])


def of_script(found: ScriptTimes) -> Words:
    sentences, remarks = _script_sentences(found), _other_statements(found)
    if found.verdict != "reproduced":
        return Words(sentences, remarks)
    good, bad = labels(found.sides)
    rows, added_ms = [], {}
    for statement in found.statements[:MAX_STATEMENTS]:
        name, typical = where(found.sides, statement.place).replace("`", ""), statement.typical
        added_ms[name] = 1e3 * (typical.bad - typical.good)
        if max(typical) > NOTABLE_SECONDS:
            rows.append((name, *typical.map(format_time), f"{statement.estimate.ratio:.2f}×"))
    return Words(
        sentences,
        remarks,
        listing=Listing(["Statement", good, bad, "Ratio"], rows),
        bars=Bars(f"The time that {bad} adds to {good}", "Added time, cold (ms)", added_ms),
    )


def _script_sentences(found: ScriptTimes) -> list[str]:
    lead = found.lead
    if not lead:
        return ["No statement ran through on both sides, so none was timed."]
    if any(unseen.kind == "device" for unseen in found.unseen):
        return ["The clock cannot wait for this device.", "Define case() and synchronize()."]
    if lead.is_worse:
        return [_statement(found, lead)]
    if found.blind_to:
        cut = ["The script does not run to its end, so not everything was timed."]
        return what_was_cut(found) or cut
    if lead.is_worse is None:
        advice = "That is not settled: raise the budget or use a quieter machine."
        return [_statement(found, lead), advice]
    if found.is_under_the_bar:
        return [_statement(found, lead), _under_the_bar(lead)]
    good, bad = labels(found.sides)
    good_total, bad_total = found.totals.map(format_time)
    return [
        "No statement is slower by enough to count.",
        f"In all, {bad} takes {bad_total} and {good} {good_total}, cold, in {found.pairs} pairs of"
        " runs.",
    ]


def _statement(found: ScriptTimes, statement: Statement) -> str:
    good, bad = labels(found.sides)
    place, pauses = where(found.sides, statement.place), statement.pauses
    good_time, bad_time = statement.typical.map(format_time)
    if pauses.bad.is_sometimes and not statement.is_slower:
        slowest = format_time(max(statement.walls.bad))
        return (
            f"At {place}, {bad} takes far longer than the usual {good_time} (up to {slowest}) in"
            f" {how_often(pauses.bad)} runs, and {good} in {how_often(pauses.good)}."
        )
    ratio, interval = format_ratio(statement.estimate.ratio, statement.estimate.interval)
    return (
        f"At {place}, {bad} takes {ratio} the time of {good} (99% interval {interval}):"
        f" {bad_time} against {good_time}, cold, in {len(statement.costs)} pairs of runs."
    )


def _other_statements(found: ScriptTimes) -> list[str]:
    slower = [one for one in found.statements if one.is_worse and one is not found.lead]
    remarks = [_statement(found, statement) for statement in slower[:MAX_OTHERS_SLOWER]]
    lesser = [one for one in found.statements if one.is_under_the_bar and one is not found.lead]
    remarks += [f"{_statement(found, one)} {_under_the_bar(one)}" for one in lesser]
    return remarks[:MAX_REMARKS]


def _under_the_bar(statement: Statement) -> str:
    if statement.typical.bad - statement.typical.good < statement.least_added:
        return "That is too short to count: mark it with %timeit to time it closely."
    return _lower_threshold(statement.estimate)


def _lower_threshold(estimate: Estimate) -> str:
    threshold = math.floor(1000 * estimate.low) / 1000
    return f"That is too little to count, but with `--threshold {threshold:g}` it would."
