"""What "do this" needs: the whole workload ran that way, and did as well as on the good side."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from workbook import progress
from workbook.environments.resolve import release_of
from workbook.errors import BuildError, SubjectError, WorkbookError
from workbook.measure.comparison import compare, measures
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding, Weight
from workbook.measure.sides import Sides
from workbook.measure.values.result import Values
from workbook.subjects.run import Place
from workbook.subjects.subject import Subject, differences
from workbook.subjects.workload import Case
from workbook.text import listed
from workbook.triage.answer import Answer, Block
from workbook.triage.check import nothing
from workbook.triage.inquiry import Inquiry
from workbook.triage.oracle import Oracle
from workbook.triage.remedy import Remedy


class Tried(NamedTuple):
    remedy: Remedy
    whole: Comparison  # of the good side with what the remedy installs
    cures: bool  # all the faults that were followed
    flaw: str  # a sentence on anything else that makes it worse than the good side
    remarks: list[str]  # on lesser differences


def choose(remedies: Iterable[Remedy], inquiry: Inquiry, answer: Answer) -> list[Tried]:
    """Advise the first with no flaw or, failing that, the first that cures. Returns those run."""
    tried: list[Tried] = []
    refusals = []
    for remedy in remedies:
        if yanked := _yanked(remedy):
            refusals.append(f"{listed(yanked)} was yanked, so it is not advised.")
            continue
        try:
            with progress.step("Checking the advice"):
                tried.append(_try(remedy, inquiry, answer))
        except (BuildError, SubjectError) as error:
            refusals.append(error.headline)
            continue
        if tried[-1].cures and not tried[-1].flaw:
            break
    curing = [one for one in tried if one.cures]
    if not curing:
        raise WorkbookError(" ".join(refusals[-1:]) or "Nothing that was tried cures it.")
    best = min(curing, key=lambda one: bool(one.flaw))
    notes = [*best.remedy.notes, *best.remarks]
    if best.flaw:
        notes.append(f"Something still differs. {best.flaw}")
    elif not best.whole.survey:  # for a suite, the faults of those are followed in their turn
        notes += [
            f"{one.remedy.choice} cures it too, but is passed over. {one.flaw}"
            for one in curing[:-1]
        ]
    answer.advice = replace(best.remedy, notes=notes)
    return tried


def try_out(remedy: Remedy, inquiry: Inquiry, answer: Answer) -> Tried | None:
    """None if it may not be advised, or cannot be run."""
    if _yanked(remedy):
        return None
    try:
        return _try(remedy, inquiry, answer)
    except (BuildError, SubjectError):
        return None


def _yanked(remedy: Remedy) -> list[str]:
    releases = {pin: release_of(pin, remedy.cured.spec.limits) for pin in remedy.pins}
    return [pin for pin, release in releases.items() if release and release.is_yanked]


def _try(remedy: Remedy, inquiry: Inquiry, answer: Answer) -> Tried:
    cases = _cases(remedy.cured.replace(label=remedy.choice), inquiry)
    question = replace(inquiry.question, measure=measures.ALL).for_one_pair()
    # Whoever came with failing tests is not sent to older releases for a test's cost.
    are_errors = all(block.lead.measure == measures.ERROR.name for block in answer.blocks)
    if inquiry.workload.kind.has_parts and are_errors:
        question = replace(question, measure=measures.ERROR.name)
    whole = compare.comparison_of(cases, question)
    parts = whole.benchmarks.values() or [whole]
    findings = [finding for part in parts for finding in part.results.values()]
    worse = [finding for finding in findings if finding.verdict == "reproduced"]
    grave = [finding for finding in worse if is_grave(finding, whole)]
    cures = _is_as_told(remedy, inquiry.subjects.bad) and all(
        _is_cured(block, remedy.cured, inquiry, whole) for block in answer.blocks
    )
    remarks = [gap.what for gap in nothing.unequal_work(whole)]
    if worse and not grave:
        remarks.append(f"Something small still differs. {worse[0].words.sentences[0]}")
    elif whole.verdict == "inconclusive":
        remarks.append(f"That is not known to give the good side's results. {whole.sentence}")
    return Tried(remedy, whole, cures, grave[0].words.sentences[0] if grave else "", remarks)


def is_grave(finding: Finding, whole: Comparison) -> bool:
    """Whether it is reason enough to stay on an older release."""
    if isinstance(finding, Values):  # a file's bytes may differ only in how it is compressed
        weights = [
            finding.weight_of(one) for one in finding.differing if not finding.is_opaque(one)
        ]
        return Weight.FULL in weights
    is_warning = finding is whole.results.get(measures.WARNING.name)
    return finding.weight is Weight.FULL or is_warning or bool(whole.survey)


def _is_as_told(remedy: Remedy, bad: Subject) -> bool:
    """Whether what ran is what its reader gets by following it."""
    cured = remedy.cured
    is_named = all(cured.packages.get(name) == one for name, one in remedy.releases.items())
    moved = {name for name, pin in cured.pins.items() if bad.pins.get(name, pin) != pin}
    is_installed = all(cured.pins.get(name) == pin for name, pin in remedy.to_install.items())
    return is_named and is_installed and (bool(remedy.device) or moved <= remedy.to_install.keys())


def _is_cured(block: Block, cured: Subject, inquiry: Inquiry, whole: Comparison) -> bool:
    """A time or a rate needs more runs than the look at the whole gives it."""
    good = inquiry.subjects.good
    if cured.pins == good.pins and not differences(cured, good) and cured.settings == good.settings:
        return True
    if whole.survey and block.lead.is_steady and block.lead.measure == measures.ERROR.name:
        followed = {Place(0, name) for name in block.lead.finding.cases.bad.tests.names}
        if followed and followed <= set(whole.survey.passed.bad):
            return True
    oracle = Oracle(block.lead, partial(_cases, inquiry=inquiry), lambda one: one.label)
    return bool(next(oracle.are_good([cured])))


def _cases(cured: Subject, inquiry: Inquiry) -> Sides[Case]:
    return Sides(inquiry.subjects.good, cured).map(inquiry.workload.on)
