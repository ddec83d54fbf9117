"""Whoever sees a warning or a cost asks first whether the numbers are still right."""

import math
from contextlib import suppress
from dataclasses import replace

from workbook import progress
from workbook.errors import WorkbookError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR, VALUE
from workbook.measure.values.outputs import name_of
from workbook.measure.values.result import Values
from workbook.text import abridged, listed, plural
from workbook.triage.answer import Answer
from workbook.triage.inquiry import Inquiry

MAX_NAMED = 3
SLIGHT_DIGITS = 6  # to which results agree, if their change is slight


def compare_results(inquiry: Inquiry, answer: Answer) -> None:
    block = answer.blocks[0]
    if block.lead.measure in (ERROR.name, VALUE.name) or not inquiry.workload.kind.has_own_lines:
        return
    with progress.step("Comparing the results"), suppress(WorkbookError):
        values = block.ends.results.get(VALUE.name)
        if not values or values.verdict != "not_reproduced":
            question = replace(inquiry.question, measure=VALUE.name).for_a_glance()
            values = compare.finding_of(block.closest.cases, question)
        if isinstance(values, Values) and values.verdict != "inconclusive":
            block.notes.append(_sentence(values))
            progress.tell(block.notes[-1])


def _sentence(values: Values) -> str:
    if values.verdict == "not_reproduced":
        return "Apart from that, the results are the same with both."
    size = _size_of_change(values)
    digits = math.floor(-math.log10(size)) if size else 0
    if digits < 1:
        return "The results of your example change too."
    names = abridged([name_of(one, values.sides) for one in values.differing], MAX_NAMED)
    releases = listed([side.label for side in values.sides])
    only = "only " if digits < SLIGHT_DIGITS else ""
    how_far = plural(digits, "significant digit")
    return f"In your example, {releases} agree on {names} to {only}{how_far}."


def _size_of_change(values: Values) -> float | None:
    """Of all outputs, if nothing but numbers changes."""
    found = [values.outcomes[output].difference for output in values.differing]
    if any(one.changed_forms or one.changes_text for one in found):
        return None
    if any(part.summary.sizeless for one in found for part in one.elements):
        return None
    return max(one.max_rel for one in found)
