"""Which commit of a culprit brought the fault, and which one mended it."""

from pathlib import Path

from workbook import progress
from workbook.environments.commit import Commit
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.triage import search
from workbook.triage.answer import Answer, Block, Culprit
from workbook.triage.bisect import Bisector
from workbook.triage.candidates import commits
from workbook.triage.candidates.history import History
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.whole import limits_within
from workbook.triage.oracle import Oracle


def find_first_bad(inquiry: Inquiry, answer: Answer) -> None:
    for block, culprit in answer.with_history():
        with looking_for(f"commit of {culprit.name}", answer):
            history = _history_of_the_fault(inquiry, culprit, _shared(culprit, answer.used))
            if not history or history.package != culprit.name:  # it is another culprit's
                continue
            bisector = Bisector.from_the_ends(history, block.lead.question)
            try:
                found = bisector.run(find_fix=False)
            finally:
                culprit.commits = bisector.found
            if not found.last_good:
                progress.tell(found.blame)


def _history_of_the_fault(inquiry: Inquiry, culprit: Culprit, shared: Shared) -> History | None:
    """Between the revisions that the sides were built from, or else the two closest releases."""
    good, bad = inquiry.subjects.map(lambda subject: next(iter(subject.sources), subject.files))
    if good and bad and good.commit and good.folder == bad.folder:
        last = bad.commit or "HEAD"
        return commits.between(inquiry.workload, good.folder, good.commit, last, shared)
    change, onset = culprit.change, culprit.releases and culprit.releases.onset
    if not (inquiry.repo and change.good and change.bad):
        return None
    versions = Sides(change.good, change.bad)
    if onset and not onset.doubt:
        versions = Sides(onset.before.label, onset.after.label)
    return _between_releases(inquiry, inquiry.repo, culprit, versions, shared)


def _between_releases(
    inquiry: Inquiry, repo: Path, culprit: Culprit, versions: Sides[str], shared: Shared
) -> History:
    tags = commits.tags_of(repo, culprit.name, versions, str(shared.python))
    return commits.between(inquiry.workload, repo, *tags, shared)


def _shared(culprit: Culprit, used: list[str]) -> Shared:
    """What every commit gets: the other packages that the workload uses, as they are."""
    home = culprit.home
    if culprit.change.kind == "folder" and not home.environment.key:  # nothing needs building
        return Shared(home.spec.python, [], home.env, device=home.device)
    pins = [pin for name, pin in home.pins.items() if name in used and name != culprit.name]
    python = home.spec.python or str(home.environment.python)
    return Shared(python, pins, home.env, device=home.device, limits=limits_within(home))


def find_fix(inquiry: Inquiry, answer: Answer) -> None:
    for block, culprit in answer.with_history():
        recovery = culprit.releases and culprit.releases.recovery
        if not (inquiry.repo and recovery and recovery.is_exact):
            continue
        with looking_for(f"fixing commit of {culprit.name}", answer):
            versions = Sides(recovery.before.label, recovery.after.label)
            shared = _shared(culprit, answer.used)
            history = _between_releases(inquiry, inquiry.repo, culprit, versions, shared)
            if history.package == culprit.name:
                culprit.fixing_commit = _first_good(history, recovery.cases.good, block)


def _first_good(history: History, good: Case, block: Block) -> Commit | None:
    """This history starts with a bad commit, and its `bad_end` is a good one."""

    def case_at(index: int) -> Case:
        return history.cases(0, index).bad

    oracle = Oracle(block.lead, lambda index: Sides(good, case_at(index)), history.short)
    first, *others = search.boundary(history.parents, history.bad_end, oracle.are_good)
    before = history.parents[first][0]
    if others or not oracle.confirm(lambda: Sides(case_at(first), case_at(before))).is_bad:
        return None
    return history.commit(first)
