"""Whether the results change too, which whoever sees a warning or a cost asks first."""

from contextlib import suppress
from dataclasses import replace

from workbook import progress
from workbook.errors import WorkbookError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR, SCORE, VALUE
from workbook.triage.answer import Answer
from workbook.triage.inquiry import Inquiry


def compare_results(inquiry: Inquiry, answer: Answer) -> None:
    block = answer.blocks[0]
    if block.lead.measure in (ERROR.name, SCORE.name, VALUE.name):
        return
    if not inquiry.workload.kind.has_own_lines:
        return
    with progress.step("Comparing the results"), suppress(WorkbookError):
        values = block.ends.results.get(VALUE.name)
        if not values or values.verdict != "not_reproduced":
            question = replace(inquiry.question, measure=VALUE.name).for_a_glance()
            values = compare.finding_of(block.closest.cases, question)
        if values.verdict == "not_reproduced":
            block.notes.append("Apart from that, the results are the same with both.")
        elif values.verdict == "reproduced":
            block.notes.append(f"The results change too. {values.words.sentences[0]}")
        for note in block.notes:
            progress.tell(note)
