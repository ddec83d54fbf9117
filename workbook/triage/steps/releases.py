"""Which release of a culprit brought the fault, and which release of anything mends it."""

from collections.abc import Iterable, Iterator, Sequence

from packaging.version import Version

from workbook import progress
from workbook.environments import listings
from workbook.environments.spec import is_direct, package_of
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.triage import search
from workbook.triage.answer import Answer, Block, Culprit
from workbook.triage.bisect import Bisector
from workbook.triage.candidates import releases
from workbook.triage.inquiry import Inquiry, looking_for
from workbook.triage.intake.scripts import imports
from workbook.triage.oracle import Oracle


def find_first_bad(inquiry: Inquiry, answer: Answer, find_fix: bool = True) -> None:
    for block, culprit in answer.with_history():
        if not culprit.is_upgrade:
            continue
        with looking_for(f"release of {culprit.name}", answer):
            history = releases.within(inquiry.workload, culprit.change, culprit.home, answer.used)
            bisector = Bisector(history, block.ends, block.lead)
            if block.broken:
                bisector.likeliest = _largest_step(history.labels[: history.bad_end + 1])
            try:
                found = bisector.run(find_fix)
            finally:
                culprit.releases = bisector.found
            progress.tell(*(found.about_the_fix() if found.last_good else [found.blame]))


def _largest_step(labels: Sequence[str]) -> int | None:
    """The release that opens a new series, if there is just one. That is where most tests break."""
    versions = list(map(Version, labels))
    for series in ([one.major for one in versions], [one.release[:2] for one in versions]):
        if steps := [
            index for index in range(1, len(series)) if series[index] != series[index - 1]
        ]:
            return steps[0] if len(steps) == 1 else None
    return None


def find_adapted(inquiry: Inquiry, answer: Answer) -> None:
    """Where the one culprit keeps its change, a package that uses it may have followed."""
    if len(answer.culprits) != 1 or not inquiry.workload.kind.has_own_lines:
        return
    (culprit,), bad = answer.culprits, inquiry.subjects.bad
    if not (culprit.releases and culprit.releases.first_bad) or culprit.releases.recovery:
        return
    needs = bad.environment.needs()
    for user in imports.packages_of(inquiry.workload.source, bad):
        is_user = culprit.name in {package_of(need.name) for need in needs.get(user, [])}
        if is_user and user in bad.pins and not is_direct(bad.pins[user]) and not culprit.adapted:
            with looking_for(f"fix in {user}", answer):
                culprit.adapted = _first_adapted(
                    inquiry, answer.blocks[0], culprit, user, answer.used
                )


def _first_adapted(
    inquiry: Inquiry, block: Block, culprit: Culprit, user: str, used: list[str]
) -> tuple[str, str] | None:
    """The first later release of `user` that works with the bad side's release of the culprit."""
    good, bad = inquiry.subjects
    own = Version(bad.packages[user])
    known = listings.releases(user, bad.spec.limits.indexes_for(user))
    later = [one for one in known if one > own and not one.is_prerelease]
    versions = list(map(str, [own, *later]))

    def name(index: int) -> str:
        return f"{user} {versions[index]}"

    def with_release(index: int) -> Sides[Case]:
        pins = {user: versions[index], culprit.name: bad.packages[culprit.name]}
        return Sides(good, releases.with_releases(bad, pins, used, name(index))).map(
            inquiry.workload.on
        )

    def work(indices: Iterable[int]) -> Iterator[bool]:
        """One that cannot be tried is no use either, and a stride gets past it."""
        return map(bool, oracle.are_good(indices))

    oracle = Oracle(block.lead, with_release, name)
    suspects = search.boundary_ahead(0, len(versions), work)
    if suspects and oracle.confirm_good(suspects[-1]).judged == "good":
        return user, versions[suspects[-1]]
    return None
