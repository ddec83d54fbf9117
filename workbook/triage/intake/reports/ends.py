"""The good and the bad release of a report, checked against the releases that exist."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from packaging.version import Version

from workbook.environments import listings
from workbook.environments.resolve import resolve
from workbook.errors import BuildError
from workbook.triage.intake.reports.mentions import Mention
from workbook.triage.intake.reports.reading import Reading


class Understood(NamedTuple):
    package: str
    good: Version | None = None
    bad: Version | None = None
    mentioned: Sequence[str] = ()


def of(report: Reading) -> Understood:
    """Of the package that the report says most about. Ties go to the one that is imported first."""
    named = [mention.package for mention in report.mentions if mention.package]
    packages = [name for name in dict.fromkeys([*report.pins, *named]) if name != "python"]
    readings = [_of_package(name, report) for name in packages if name != "other"]

    def completeness(one: Understood) -> tuple[bool, bool, int]:
        return bool(one.good and one.bad), bool(one.bad), named.count(one.package)

    return max(readings, key=completeness, default=Understood("PACKAGE"))


def _of_package(package: str, report: Reading) -> Understood:
    # A version with no name is taken only for a package that the code uses.
    names = (package, "") if package in report.pins else (package,)
    about_it = [mention for mention in report.mentions if mention.package in names]
    stated = report.listed.get(package, [])
    if not about_it and not stated:
        return Understood(package)
    known = list(listings.releases(package))
    series = {mention: _releases_meant(mention.version, known) for mention in about_it}
    series = {mention: meant for mention, meant in series.items() if meant}
    installed = [meant[0] for text in stated if (meant := _releases_meant(text, known))]
    sure = {mention: meant for mention, meant in series.items() if mention.is_sure}
    # Each reading takes more on trust than the one before it.
    readings = [_choose(some, sorted(set(installed)), known) for some in (sure, series)]
    readings += [_by_order(some, installed) for some in (sure, series)]
    good, bad = next(filter(all, readings), readings[1])
    mentioned = [*(mention.version for mention in series), *map(str, installed)]
    return Understood(package, good, bad, list(dict.fromkeys(mentioned)))


def _releases_meant(text: str, known: list[Version]) -> list[Version]:
    """That very one, or else those of its series: people write 2.1 for any 2.1.x."""
    version = Version(text)
    if text in map(str, known) or (version in known and text.count(".") > 1):
        return [known[known.index(version)]]
    length = len(version.release)
    return [
        one
        for one in known
        if not one.is_prerelease and (*one.release, 0, 0)[:length] == version.release
    ]


def _choose(
    series: dict[Mention, list[Version]], installed: list[Version], known: list[Version]
) -> tuple[Version | None, Version | None]:
    def called(role: str | None) -> list[list[Version]]:
        return sorted(meant for mention, meant in series.items() if mention.role == role)

    firsts = [meant[0] for meant in called("first_bad")]
    goods = called("good")
    goods += [[one] for one in _last_before(firsts[0], known)] if firsts and not goods else []
    # Versions of which nothing is said: a good one is the earlier, and the reporter's own is bad.
    spoken_for = {version for meant in [*goods, *called("fixed")] for version in meant[-1:]}
    plain = [meant for meant in called(None) if meant[-1] not in spoken_for]
    own = [version for version in installed if version not in spoken_for]
    bads = [meant[0] for meant in called("bad")] or firsts
    if not bads:
        ends = sorted({*(meant[0] for meant in plain), *own})
        above = [version for version in ends if not goods or version > goods[0][0]]
        is_clear = goods or own or len(ends) <= 2
        bads = above[-1:] if is_clear else []
    if not bads:
        return (goods[-1][-1] if goods else None), None
    bad = min(bads)
    # "Since 2.1" is sure only of the 2.1.x that the reporter has.
    bad = next((one for one in own if one > bad and one.release[:2] == bad.release[:2]), bad)
    earlier = [_good_of(meant, bad) for meant in goods if meant[0] < bad]
    if earlier:
        return max(earlier), bad
    if goods:  # it says that a later one works
        return goods[0][-1], bad
    others = [*plain, *([version] for version in own)]
    return min((_good_of(meant, bad) for meant in others if meant[0] < bad), default=None), bad


def _by_order(
    series: dict[Mention, list[Version]], installed: list[Version]
) -> tuple[Version | None, Version | None]:
    """Of just two releases, the earlier is the good one. "Fine" may be said of something else."""
    roles = {(meant[0], mention.role) for mention, meant in series.items()}
    ends = sorted({*(version for version, role in roles if role != "fixed"), *installed})
    if len(ends) != 2 or roles & {(ends[0], "bad"), (ends[0], "first_bad")}:
        return None, None
    return ends[0], ends[1]


def _good_of(meant: list[Version], bad: Version) -> Version:
    return meant[-1] if meant[-1] < bad else meant[0]


def _last_before(version: Version, known: list[Version]) -> list[Version]:
    return [one for one in known if one < version and not one.is_prerelease][-1:]


def companions(report: Reading, understood: Understood) -> list[str]:
    """The reporter's releases of what else the code imports. The suspect's own needs go by date."""
    pins = [
        f"{name}=={versions[-1]}"
        for name, versions in report.pins.items()
        if versions and name != understood.package
    ]
    ends = [f"{understood.package}=={end}" for end in (understood.good, understood.bad)]
    with suppress(BuildError):
        needed = resolve(ends[1:]).pins if pins else {}
        pins = [pin for pin in pins if pin.partition("==")[0] not in needed]
        for end in ends if pins else []:
            resolve([end, *pins])
        return pins
    return []
