"""From each fault's culprits to the package that is held back for it."""

from collections.abc import Iterator

from packaging.version import Version

from workbook.environments.spec import package_of
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.triage.answer import Answer, Block
from workbook.triage.holds import Hold
from workbook.triage.inquiry import Inquiry
from workbook.triage.locking.contents import Versions


def for_faults(inquiry: Inquiry, answer: Answer) -> Iterator[Hold]:
    """Of culprits that bring a fault only together, one is enough."""
    for block in answer.faults:
        upgrades = [culprit for culprit in block.culprits if culprit.is_upgrade]
        searched = [one.releases for one in upgrades if one.releases and one.releases.last_good]
        if searched:
            search = searched[0]
            yield Hold(search.package, str(search.last_good), search.first_bad, block, answer)
        elif upgrades:
            yield Hold(upgrades[0].name, str(upgrades[0].change.good), None, block, answer)
        else:
            yield from _of_bringers(inquiry, block, answer)


def for_uninstallable(subjects: Sides[Subject], locked: Versions) -> Iterator[Hold]:
    """A release that cannot be had here was replaced with the old lock's, so it was never run."""
    for name, version in subjects.bad.packages.items():
        if name in locked and Version(version) not in locked[name]:
            later = [one for one in locked[name] if one > Version(version)]
            yield from (Hold(name, version, str(one)) for one in later[:1])


def _of_bringers(inquiry: Inquiry, block: Block, answer: Answer) -> Iterator[Hold]:
    """A package that came or went has no release to stay on, so the upgrade behind that is held."""
    good, bad = inquiry.subjects.map(lambda subject: subject.packages)
    needs = [one for subject in inquiry.subjects for one in subject.environment.needs().items()]
    moved = {culprit.name for culprit in block.culprits}
    while users := {
        name for name, its in needs if moved & {package_of(one.name) for one in its}
    }.difference(moved):
        on_both = sorted(users & good.keys() & bad.keys())
        if upgraded := [name for name in on_both if Version(good[name]) < Version(bad[name])]:
            yield from (Hold(name, good[name], None, block, answer) for name in upgraded)
            return
        moved |= users
