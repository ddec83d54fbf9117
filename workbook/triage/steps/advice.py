"""The smallest change to the bad side that was run and found good."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

from workbook import progress
from workbook.errors import BuildError, IndexDown, SubjectError
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import ERROR, VALUE
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Weight
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject, differences
from workbook.subjects.workload import Case
from workbook.triage.answer import Answer, Block, Culprit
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
        if inquiry.workload.kind.has_parts:
            _advise_for_a_suite(inquiry, answer, undone, depth)
        else:
            _advise_for_a_script(inquiry, answer)


def _advise_for_a_script(inquiry: Inquiry, answer: Answer) -> None:
    """One that changes another result gives way to the next, unless they all do."""
    curing = (one for one in _remedies(inquiry, answer) if _cures(one, inquiry, answer))
    flawed: list[tuple[Remedy, str]] = []
    for remedy in chain(curing, filter(None, [answer.advice])):
        if flaw := _what_still_differs(remedy.cured, inquiry):
            flawed.append((remedy, flaw))
            continue
        passed_over = [f"Passed over: {one.choice}. There: {how}" for one, how in flawed]
        answer.advice = replace(remedy, notes=[*remedy.notes, *passed_over])
        return
    remedy, flaw = flawed[0]
    answer.advice = replace(remedy, notes=[*remedy.notes, f"Something still differs. {flaw}"])


def _advise_for_a_suite(inquiry: Inquiry, answer: Answer, undone: Subject, depth: int) -> None:
    """Its searches ran only a few tests, so each remedy gets the whole of it."""
    question = answer.blocks[0].ends.question
    # Whoever came with failing tests is not sent to older releases for a test's cost.
    if all(block.lead.measure == ERROR.name for block in answer.blocks):
        question = replace(question, measure=ERROR.name)
    failing = None
    for remedy in _remedies(inquiry, answer):
        if _are_alike(remedy.cured, undone):
            answer.advice = remedy
            return
        whole = compare.comparison_of(_cases(remedy.cured, inquiry), question)
        if whole.results[whole.lead].verdict == "not_reproduced":
            answer.advice = replace(remedy, notes=[*remedy.notes, *whole.lost_tests])
            return
        failing = remedy, whole
    if failing and answer.advice and failing[1].verdict == "reproduced":
        answer.advice = replace(answer.advice, not_enough=failing[0].releases)
        if depth < MAX_EARLIER_FAULTS:
            _follow_earlier_faults(failing[1], inquiry, answer, depth + 1)


def _remedies(inquiry: Inquiry, answer: Answer) -> Iterator[Remedy]:
    """Those to try, the best first. One change of a group is enough, best one that is fixed."""
    searches = {one.name: one.releases for one in answer.culprits if one.releases}
    last_good = {name: one.stay_on for name, one in searches.items() if one.stay_on}
    fixed = {name: one.upgrade_to for name, one in searches.items() if one.upgrade_to}
    partly = [one.about_the_fix()[0] for one in searches.values() if one.is_partly_fixed]

    def preference(culprit: Culprit) -> tuple[bool, bool]:
        return culprit.name in fixed, culprit.name in last_good

    one_of_each = [max(block.culprits, key=preference) for block in answer.blocks]
    tried: list[dict[str, str]] = [{}]
    for culprits, known in [
        (one_of_each, last_good | fixed),
        (one_of_each, last_good),
        (answer.culprits, last_good),
    ]:
        versions = {one.name: known[one.name] for one in culprits if one.name in known}
        if versions in tried:
            continue
        tried.append(versions)
        try:
            cured = _bad_side_with(versions, culprits, inquiry, answer.used)
            remedy = Remedy.between(inquiry.subjects, cured)
        except (BuildError, IndexDown):  # of which the search of releases has told
            continue
        fixes = [name for name in versions if versions[name] == fixed.get(name)]
        yield replace(remedy, releases=versions, fixed=fixes, notes=partly)


def _bad_side_with(
    versions: Mapping[str, str],
    culprits: list[Culprit],
    inquiry: Inquiry,
    used: list[str],
) -> Subject:
    """Those of the culprits that have no release to go to are undone."""
    mixes = inquiry.mixes
    back = mixes.subject(mixes.without([culprit.change for culprit in culprits]))
    keeps_python = back.environment.python_version == mixes.bad.environment.python_version
    if keeps_python and versions.items() <= back.packages.items():
        return back  # which the good side shows to install, with a wheel or without
    others = [culprit.change for culprit in culprits if culprit.name not in versions]
    home = mixes.subject(mixes.without(others)) if others else mixes.bad
    return with_releases(home, versions, used, "the advice")


def _cases(cured: Subject, inquiry: Inquiry) -> Sides[Case]:
    return Sides(inquiry.subjects.good, cured).map(inquiry.workload.on)


def _cures(remedy: Remedy, inquiry: Inquiry, answer: Answer) -> bool:
    """Whether it has none of the faults that were followed."""
    assert answer.advice
    known_good = [answer.advice.cured, *_confirmed_good(answer)]
    if any(_are_alike(remedy.cured, subject) for subject in known_good):
        return True
    oracles = (Oracle(block.lead, partial(_cases, inquiry=inquiry)) for block in answer.blocks)
    return all(oracle.confirm_good(remedy.cured).judged == "good" for oracle in oracles)


def _what_still_differs(cured: Subject, inquiry: Inquiry) -> str:
    """A sentence on any failure, or result that the script shows. Empty if there is none."""
    if _are_alike(cured, inquiry.subjects.good):
        return ""
    glance = inquiry.question.for_a_glance().with_effort(min_runs=2, reuses_runs=True)
    cases = _cases(cured, inquiry)
    for name in cases.bad.benchmarks or [""]:
        part = cases.map(partial(Case.benchmark, function=name)) if name else cases
        for measure in (ERROR, VALUE):
            with progress.step("Checking the advice"), suppress(SubjectError):
                found = compare.finding_of(part, replace(glance, measure=measure.name))
                if found.verdict == "reproduced" and found.weight is Weight.FULL:
                    return found.words.sentences[0]
    return ""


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
