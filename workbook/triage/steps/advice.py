"""The smallest change to the bad side that was run and found good."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from packaging.version import Version

from workbook import progress
from workbook.environments import listings
from workbook.errors import BuildError, IndexDown
from workbook.measure.comparison.result import Comparison
from workbook.measure.comparison.survey import Survey
from workbook.subjects.subject import Subject
from workbook.triage.answer import Answer, Block, Culprit
from workbook.triage.bisection import Bisection
from workbook.triage.candidates.changes import Change, names_of
from workbook.triage.candidates.releases import with_releases
from workbook.triage.check import advice
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.oracle import Lead
from workbook.triage.remedy import Remedy
from workbook.triage.steps import changes, releases

MAX_EARLIER_FAULTS = 2
MAX_GUESSES = 2  # each of which is a run of the whole suite


def guess_pins(inquiry: Inquiry, answer: Answer) -> None:
    """Undo at once what the failures of a suite point to, for pins to work with meanwhile."""
    survey = answer.comparison.survey
    undone: list[Change] = []
    for _ in range(MAX_GUESSES):
        if not survey:
            return
        names = inquiry.evidence.of_tests(survey)
        named = [one for one in inquiry.mixes.without(undone) if one.name in names]
        if not named:
            return
        undone += named
        survey = _offer_without(undone, inquiry, answer)


def offer_pins(inquiry: Inquiry, answer: Answer) -> None:
    """The search for a suite's culprits ends with a whole run without them."""
    are_failures = all(block.broken for block in answer.blocks)
    if are_failures and answer.changes and not answer.changes.doubt:
        _offer_without(answer.changes.changes, inquiry, answer)


def _offer_without(undone: Collection[Change], inquiry: Inquiry, answer: Answer) -> Survey | None:
    """If the whole suite passes, that is the advice until there is better. Returns what it gave."""
    with looking_for(f"set of pins with the old {names_of(undone)}", answer):
        remedy = _undoing(undone, inquiry)
        quick = replace(inquiry, question=inquiry.question.with_effort(steady_runs=1))
        if tried := advice.try_out(remedy, quick, answer):
            if tried.cures and not (tried.flaw or tried.remarks):
                answer.advice = remedy
                progress.tell(f"No test newly fails if you {remedy.how}. The search goes on.")
            return tried.whole.survey
    return None


def _undoing(changes: Collection[Change], inquiry: Inquiry) -> Remedy:
    return Remedy.between(inquiry.subjects, inquiry.mixes.subject(inquiry.mixes.without(changes)))


def find_advice(inquiry: Inquiry, answer: Answer, depth: int = 0) -> None:
    """The fixed releases if they cure it, else the last good ones, else the good side's."""
    if not answer.changes or answer.changes.doubt:
        return
    with looking_for("advice", answer):
        tried = advice.choose(_remedies(inquiry, answer), inquiry, answer)
        # Some tests may already fail on the releases that are the last good ones for others.
        failing = [one for one in tried if one.remedy.releases and one.whole.survey and one.flaw]
        if failing and answer.advice and not answer.advice.releases:
            answer.advice = replace(answer.advice, not_enough=failing[-1].remedy.releases)
            if depth < MAX_EARLIER_FAULTS:
                _follow_earlier_faults(failing[-1].whole, inquiry, answer, depth + 1)


def _remedies(inquiry: Inquiry, answer: Answer) -> Iterator[Remedy]:
    """Those to try, the best first. One change of a group is enough, best one that is fixed."""
    searches = answer.releases
    last_good = {name: _stay_on(one, inquiry) for name, one in searches.items() if one.last_good}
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
    assert answer.changes
    yield _undoing(answer.changes.changes, inquiry)


def _stay_on(search: Bisection, inquiry: Inquiry) -> str:
    """If all the good ones were yanked, the last before them that was not."""
    if search.stay_on:
        return search.stay_on
    indexes = inquiry.subjects.good.spec.limits.indexes_for(search.package)
    first = Version(search.candidates[0].label)
    earlier = [
        version
        for version, release in listings.releases(search.package, indexes).items()
        if version < first and not (version.is_prerelease or release.is_yanked)
    ]
    return str(max(earlier, default=first))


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
