"""What mended a fault: a commit of the culprit, or a release of a package that uses it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from packaging.version import Version

from workbook import progress
from workbook.environments import listings
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.triage import strategies
from workbook.triage.candidates.commits import Commits
from workbook.triage.candidates.releases import with_releases
from workbook.triage.oracle import Oracle


def first_good(history: Commits, good: Case, oracle: Oracle) -> str | None:
    """`history` starts with a bad commit, and its `bad_end` is a good one."""

    def case_at(index: int) -> Case:
        _, subject = history.subjects(0, index)
        return history.workload.on(subject)

    def is_mended(index: int) -> bool | None:
        with countdown.step(f"commit {history.short(history.labels[index])}"):
            step = oracle.screen(history.labels[index], lambda: Sides(good, case_at(index)))
        return None if step.is_bad is None else not step.is_bad

    def neighbours(index: int) -> Sides[Case]:
        return Sides(case_at(index), case_at(history.parents[index][0]))

    countdown = progress.Countdown(history.bad_end.bit_length())
    suspects = strategies.narrow_graph(history.parents, history.bad_end, is_mended)
    if len(suspects) > 1 or not oracle.confirm(partial(neighbours, suspects[0])).is_bad:
        return None
    return history.labels[suspects[0]]


def first_adapted(
    user: str, culprit: str, cases: Sides[Case], oracle: Oracle, used: Sequence[str]
) -> str | None:
    """The first later release of `user` that works with the bad side's release of `culprit`."""
    home = cases.bad.subject
    own = Version(home.packages[user])
    later = [one for one in listings.releases(user) if one > own and not one.is_prerelease]
    versions = [own, *later]

    def with_release(index: int) -> Sides[Case]:
        releases = {user: str(versions[index]), culprit: home.packages[culprit]}
        subject = with_releases(home, releases, used, f"{user} {versions[index]}")
        return Sides(cases.good, replace(cases.bad, subject=subject))

    def is_bad(index: int) -> bool:
        """One that cannot be tried is no use either, and a stride gets past it."""
        with progress.step(f"Trying {user} {versions[index]}"):
            step = oracle.screen((user, versions[index]), partial(with_release, index))
        return step.judged != "good"

    neighbours = strategies.first_good_after(0, len(versions), is_bad)
    if not neighbours:
        return None
    confirmed = oracle.confirm(partial(with_release, neighbours[1]), expects_fault=False)
    return str(versions[neighbours[1]]) if confirmed.judged == "good" else None
