"""From what went wrong with a lock to the packages that are held back for it."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from packaging.version import Version

from workbook.environments.spec import package_of
from workbook.errors import Unsolvable
from workbook.measure.comparison.result import Comparison
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.triage.answer import Answer
from workbook.triage.check import passing
from workbook.triage.holds import Hold, Outcome
from workbook.triage.locking.contents import Versions


def for_faults(answer: Answer, subjects: Sides[Subject], outcome: Outcome) -> Iterator[Hold]:
    """Of culprits that bring a fault only together, one is enough."""
    for block in answer.faults:
        upgrades = [culprit for culprit in block.culprits if culprit.is_upgrade]
        searched = [one.releases for one in upgrades if one.releases and one.releases.last_good]
        hold: Hold | None
        if searched:
            hold = Hold(searched[0].package, str(searched[0].last_good), searched[0].first_bad)
        elif upgrades:
            hold = Hold(upgrades[0].name, str(upgrades[0].change.good), None)
        else:
            hold = _of_bringer({culprit.name for culprit in block.culprits}, subjects, outcome)
        if hold:
            yield hold._replace(tests=block.tests, block=block, answer=answer)


def for_uninstallable(subjects: Sides[Subject], locked: Versions) -> Iterator[Hold]:
    """A release that cannot be had here was replaced with the old lock's, so it was never run."""
    for name, version in subjects.bad.packages.items():
        later = [one for one in locked.get(name, []) if one > Version(version)]
        if later and Version(version) not in locked[name]:
            reason = f"{name} {later[0]} cannot be installed for this Python and platform."
            yield Hold(name, version, str(later[0]), reason=reason)


def for_dropped(found: Comparison, outcome: Outcome) -> Iterator[Hold]:
    """A comparison blames no release for a module whose package is simply not there."""
    subjects = found.cases.map(lambda case: case.subject)
    packages = subjects.good.environment.modules()
    importers: dict[str, list[str]] = {}
    for run in passing.whole_runs(found).bad:
        for place, failure in run.failures.items():
            package = packages.get(failure.missing_module)
            if package and package not in subjects.bad.packages:
                importers.setdefault(package, []).append(place.name)
    for package, places in importers.items():
        if hold := _of_bringer({package}, subjects, outcome):
            reason = (
                f"The command imports {package}, which later releases of {hold.name} do not bring."
                f" To end that hold, add {package} to {outcome.lock.source}."
            )
            yield hold._replace(tests=places if found.survey else [], reason=reason)


def _of_bringer(changed: set[str], subjects: Sides[Subject], outcome: Outcome) -> Hold | None:
    """A package that came or went has no release to stay on, so the upgrade behind that is held."""
    name = _upgraded_user(changed, subjects)
    if not name:
        return None
    old, bad = (Version(subject.packages[name]) for subject in subjects)
    wanted = changed & subjects.good.packages.keys()
    with suppress(Unsolvable):
        while bad > old:
            locked = outcome.lock.versions(outcome.locked_with(f"{name}<{bad}"))
            if name not in locked:
                break
            if changed & locked.keys() == wanted:
                return Hold(name, str(locked[name][-1]), str(bad))
            bad = locked[name][-1]
    return Hold(name, str(old), None)


def _upgraded_user(packages: Collection[str], subjects: Sides[Subject]) -> str | None:
    """The nearest that requires one of them, on either side."""
    good, bad = subjects.map(lambda subject: subject.packages)
    needs = [one for subject in subjects for one in subject.environment.needs().items()]
    reached = set(packages)
    while True:
        users = {name for name, its in needs if reached & {package_of(one.name) for one in its}}
        if users <= reached:
            return None
        for name in sorted(users & good.keys() & bad.keys()):
            if Version(good[name]) < Version(bad[name]):
                return name
        reached |= users
