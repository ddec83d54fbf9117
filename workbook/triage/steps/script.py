"""The smallest script that shows the leading fault, and a regression test made of it."""

from workbook import progress
from workbook.triage.answer import Answer
from workbook.triage.handover import regression_test, showing
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.shrink.smallest import Shrinker


def find_smallest(inquiry: Inquiry, answer: Answer) -> None:
    block = answer.blocks[0]
    case = block.closest.cases.bad
    if not (inquiry.shrink and case.kind.can_be_shrunk) or case.arguments:
        return
    with looking_for("smallest script", answer):
        case.kind.require_plain_script(case.workload.script)
        fixed = answer.advice.cured if answer.advice and answer.advice.fixed else None
        shrinker = Shrinker(block.closest, block.lead.question, fixed)
        try:
            block.smallest = shrinker.run()
        except KeyboardInterrupt:
            block.smallest = shrinker.unconfirmed()
            raise
        if block.smallest:
            progress.tell(block.smallest.sentence)


def write_test(inquiry: Inquiry, answer: Answer) -> None:
    block = answer.blocks[0]
    if not (block.smallest and block.smallest.confirmation):
        return
    with looking_for("regression test", answer):
        script, fault = block.smallest, block.smallest.confirmation
        block.shown = showing.of(script, fault.cases, block.lead.measure, block.closest)
        block.test = regression_test.of(script, block.shown, fault)
