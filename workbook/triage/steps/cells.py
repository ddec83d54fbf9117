"""A notebook shows many results, and each that has changed may have a cause of its own."""

from dataclasses import replace

from workbook import progress
from workbook.measure.comparison.measures import VALUE
from workbook.measure.values.result import Values
from workbook.subjects.run import Output
from workbook.text import listed
from workbook.triage import cells
from workbook.triage.answer import Answer, Block
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.oracle import Lead
from workbook.triage.place import locate
from workbook.triage.steps import changes, releases

MAX_CAUSES = 6


def draw_cells(inquiry: Inquiry, answer: Answer) -> None:
    if inquiry.workload.kind.runs_cells:
        with looking_for("output of each cell", answer):
            answer.confirm(cells.with_outputs(answer.comparison))


def follow_each_result(inquiry: Inquiry, answer: Answer) -> None:
    values = answer.comparison.results.get(VALUE.name)
    if not (inquiry.workload.kind.runs_cells and isinstance(values, Values) and answer.culprits):
        return
    pending = values.changed_results
    blocks = [block for block in answer.blocks if block.lead.measure == VALUE.name]
    while pending:
        if not blocks and len(answer.blocks) >= MAX_CAUSES:
            break
        if not blocks:
            output = pending.pop(0)
            blocks = _blocks_for(output, values, inquiry, answer)
            answer.blocks += blocks
            if not blocks:
                _leave([output], values, answer)
        for block in blocks:
            with looking_for("line", answer):
                block.divergence = locate.find(block.closest, block.lead.question, inquiry.profile)
                pending = [one for one in pending if one not in block.divergence.results]
            pending = [one for one in pending if one != block.followed]
        blocks = []
    _leave(pending, values, answer)


def _blocks_for(output: Output, values: Values, inquiry: Inquiry, answer: Answer) -> list[Block]:
    """The searches of the first result again. They have most of their runs already."""
    alone = values.only(output)
    progress.tell("Also:", alone.words.sentences[0])
    ends = replace(answer.comparison, results={VALUE.name: alone}, benchmarks={})
    further = Answer(ends, [Block(ends, Lead.of(ends, inquiry.question))])
    with progress.step(f"Following {values.name(output)}"):
        changes.find_culprits(inquiry, further)
        releases.find_first_bad(inquiry, further)
    answer.remarks += further.remarks
    if answer.changes and further.changes:
        answer.changes = answer.changes.joined(further.changes)
    return further.faults


def _leave(outputs: list[Output], values: Values, answer: Answer) -> None:
    if outputs:
        names = listed(list(map(values.name, outputs)))
        answer.remarks.append(f"These change too, and were not traced to a cause: {names}.")
