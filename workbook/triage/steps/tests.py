"""Which of a suite's tests each fault's culprits break, from the whole runs that were made."""

from itertools import zip_longest

from workbook.measure.comparison.survey import Survey
from workbook.subjects.run import Place
from workbook.triage.answer import Answer, Block, BrokenTests
from workbook.triage.place import locate


def share_out(answer: Answer) -> None:
    """A block gets the tests that its search followed, and those that its undoing mended."""
    for block, following in zip_longest(answer.blocks, answer.blocks[1:]):
        survey, followed = block.ends.survey, block.lead.finding.place
        if not (survey and block.culprits):
            continue
        mended = _mended_by(block, following, survey, answer)
        for fault in sorted(survey.confirmed, key=lambda fault: followed not in fault.places):
            tests = survey.tests_of(fault)
            names = [test.name for test in tests if followed in fault.places or test in mended]
            if names:
                place = locate.in_the_suite(block.ends.sides, survey.runs, fault)
                block.broken.append(BrokenTests(names, fault.failure, place))


def _mended_by(block: Block, following: Block | None, survey: Survey, answer: Answer) -> set[Place]:
    """The following block was found with this one's culprits undone."""
    if sum(other.ends is block.ends for other in answer.blocks) > 1:
        return set()
    if following:
        return following.ends.survey.mended_of(survey) if following.ends.survey else set()
    if not answer.changes or answer.changes.doubt:
        return set()
    return {test for fault in survey.confirmed for test in survey.tests_of(fault)}
