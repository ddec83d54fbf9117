"""Where each fault shows: the script's line, and the library's function."""

from workbook import progress
from workbook.triage.answer import Answer
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.place import locate


def find_line(inquiry: Inquiry, answer: Answer) -> None:
    for block in answer.blocks:
        with looking_for("line", answer):
            if not block.divergence or block.divergence.sides is not block.closest.sides:
                block.divergence = locate.find(block.closest, block.lead.question, inquiry.profile)
            if not answer.is_told_in_blocks:  # where it stands under its own culprit
                progress.tell("Where:", *block.divergence.in_short(), *block.divergence.announced())
