"""The smallest change to the bad side that was run and found good."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from workbook.errors import BuildError, IndexDown
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR
from workbook.measure.comparison.result import Comparison
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, differences
from workbook.triage.answer import Answer, Block
from workbook.triage.candidates.releases import with_releases
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.oracle import Lead, Oracle
from workbook.triage.remedy import Remedy
from workbook.triage.steps import changes, releases

MAX_EARLIER_FAULTS = 2


def find_advice(inquiry: Inquiry, answer: Answer, depth: int = 0) -> None:
    """The fixed releases if they cure it, else the last good ones, else the good side's."""
    if not answer.changes or answer.changes.doubt:
        return
    with looking_for("advice", answer):
        undone = inquiry.mixes.subject(inquiry.mixes.without(answer.changes.changes))
        answer.advice = Remedy.between(inquiry.subjects, undone)  # the search has run that one
        searches = {one.name: one.releases for one in answer.culprits if one.releases}
        last_good = {name: one.last_good for name, one in searches.items() if one.last_good}
        fixed = {name: one.good_again for name, one in searches.items() if one.good_again}
        partly = [one.about_the_fix()[0] for one in searches.values() if one.is_partly_fixed]
        options = [last_good | fixed, last_good] if fixed else [last_good]
        whole = None
        for versions in filter(None, options):
            with suppress(BuildError, IndexDown):  # of which the search of releases has told
                cured = _bad_side_with(versions, undone, inquiry, answer)
                is_good, whole = _try(cured, undone, inquiry, answer)
                if is_good:
                    fixes = [name for name in fixed if versions[name] == fixed[name]]
                    advice = Remedy.between(inquiry.subjects, cured)
                    answer.advice = replace(advice, releases=versions, fixed=fixes, notes=partly)
                    return
        if whole and whole.verdict == "reproduced":
            answer.advice = replace(answer.advice, not_enough=last_good)
            if depth < MAX_EARLIER_FAULTS:
                _follow_earlier_faults(whole, inquiry, answer, depth + 1)


def _bad_side_with(
    versions: Mapping[str, str], undone: Subject, inquiry: Inquiry, answer: Answer
) -> Subject:
    """Any other culprit is undone."""
    mixes = inquiry.mixes
    keeps_python = undone.environment.python_version == mixes.bad.environment.python_version
    if keeps_python and versions.items() <= undone.packages.items():
        return undone  # which the good side shows to install, with a wheel or without
    others = [culprit.change for culprit in answer.culprits if culprit.name not in versions]
    home = mixes.subject(mixes.without(others)) if others else mixes.bad
    return with_releases(home, versions, answer.used, "the advice")


def _try(
    cured: Subject, undone: Subject, inquiry: Inquiry, answer: Answer
) -> tuple[bool, Comparison | None]:
    """Whether it is good. For a suite, also the comparison of all its tests."""
    cases = Sides(inquiry.subjects.good, cured).map(inquiry.workload.on)
    if _are_alike(cured, undone):
        return True, None
    if cases.bad.is_whole_suite:
        question = answer.blocks[0].ends.question
        # Whoever came with failing tests is not sent to older releases for a test's cost.
        if all(block.lead.measure == ERROR.name for block in answer.blocks):
            question = replace(question, measure=ERROR.name)
        whole = compare.comparison_of(cases, question)
        return whole.verdict == "not_reproduced", whole
    if any(_are_alike(cured, subject) for subject in _confirmed_good(answer)):
        return True, None
    oracles = (Oracle[str](block.lead, lambda _: cases) for block in answer.blocks)
    return all(oracle.confirm_good("the advice").judged == "good" for oracle in oracles), None


def _confirmed_good(answer: Answer) -> list[Subject]:
    """The search of a sole culprit has compared the two good sides of its boundaries in full."""
    searched = answer.culprits[0].releases
    if len(answer.culprits) > 1 or not searched:
        return []
    boundaries = [one for one in (searched.onset, searched.recovery) if one and not one.doubt]
    return [boundary.cases.good.subject for boundary in boundaries]


def _are_alike(one: Subject, other: Subject) -> bool:
    return one.pins == other.pins and one.env == other.env and not differences(one, other)


def _follow_earlier_faults(whole: Comparison, inquiry: Inquiry, answer: Answer, depth: int) -> None:
    """The releases that are the last good ones for some tests may already fail others."""
    subjects = whole.cases.map(lambda case: case.subject)
    further = replace(inquiry, subjects=subjects, suspects=[one.name for one in answer.culprits])
    earlier = Answer(whole, [Block(whole, Lead.of(whole, inquiry.question))])
    changes.find_culprits(further, earlier)
    releases.find_first_bad(further, earlier, find_fix=False)
    find_advice(further, earlier, depth)
    answer.earlier = earlier.blocks + earlier.earlier
    answer.remarks += earlier.remarks
    if earlier.advice and answer.advice:
        kept = earlier.advice.cured.packages.items()
        given_up = dict(one for one in answer.advice.not_enough.items() if one not in kept)
        better = Remedy.between(inquiry.subjects, earlier.advice.cured)
        answer.advice = replace(better, not_enough=given_up)
