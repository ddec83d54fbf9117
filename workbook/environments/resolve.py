"""From a few requirements to a Python and exact pins, as they were when the newest pin came out."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass
from datetime import date, timedelta

from packaging.requirements import Requirement
from packaging.version import Version

from workbook import progress
from workbook.environments import listings, namesakes, uv
from workbook.environments.indexes import USUAL
from workbook.environments.spec import (
    NO_LIMITS,
    PYTHONS,
    Limits,
    applies,
    changeable,
    exact_version,
    is_direct,
    latest_patch,
    minor_version,
    package_of,
)
from workbook.errors import BuildError, IndexDown, Unsolvable
from workbook.files import cache_folder, digest, write_whole
from workbook.host import reaper

CURRENT_PYTHON = "{}.{}".format(*sys.version_info)
# How long after a Python's release most packages have wheels for it.
WHEELS_LAG = timedelta(days=180)
MAX_PYTHONS_TRIED = 3
LATER_DAYS = (30, 365)  # how far to move the date when the packages of the time do not work
NEIGHBOURS_SHOWN = 3  # releases on each side of one that does not exist
EXEMPT = "--exclude-newer-package={}=false"
# Whatever the user's uv.toml asks for, the output is to hold pins alone.
BARE_PINS = [
    f"--no-{what}"
    for what in (
        "header",
        "annotate",
        "generate-hashes",
        "emit-index-url",
        "emit-find-links",
        "emit-build-options",
        "emit-marker-expression",
        "emit-index-annotation",
        "universal",
    )
]


@dataclass(frozen=True)
class Resolution:
    python: str
    pins: dict[str, str]  # package name to its exact requirement
    as_of: str | None  # the date that the dependencies are from; None for today's


@dataclass(frozen=True)
class _Asked:
    requirements: Sequence[str]
    prefer: Mapping[str, str]
    limits: Limits


def suitable_pythons(requirements: Sequence[str], limits: Limits = NO_LIMITS) -> list[str]:
    """The Pythons that have wheels for every exact pin, the likeliest to work first."""
    looked_up = {text: release_of(text, limits) for text in requirements}
    known = {text: release for text, release in looked_up.items() if release}
    suitable, days = [], []
    for python in PYTHONS:
        releases = [release for text, release in known.items() if applies(text, python)]
        days += [release.released() for release in releases]
        if all(release.suits(python) for release in releases):
            suitable.append(python)
    return pythons_of(max(filter(None, days), default=date.today()), suitable)


def nearest_pythons(python: str, suitable: Iterable[str]) -> list[str]:
    """In the order of their distance from one, and the later of two that are as far."""
    released = PYTHONS.get(minor_version(python), date.today())
    return sorted(suitable, key=lambda other: abs(PYTHONS[other] - released - timedelta(days=30)))


def pythons_of(day: date, suitable: Sequence[str]) -> list[str]:
    """In the order in which they are likely to work with the packages of that day."""
    settled = [python for python in reversed(suitable) if PYTHONS[python] + WHEELS_LAG <= day]
    settled.sort(key=lambda python: python != CURRENT_PYTHON)  # it needs no download
    return settled + [python for python in suitable if python not in settled]


def resolve(
    requirements: Sequence[str],
    python: str | None = None,
    as_of: str | None = None,
    prefer: Mapping[str, str] | None = None,
    limits: Limits = NO_LIMITS,
) -> Resolution:
    """Pin everything. `prefer` holds pins to keep wherever they fit. Results are stored."""
    return next(resolutions(requirements, python, as_of, prefer, limits))


def resolutions(
    requirements: Sequence[str],
    python: str | None = None,
    as_of: str | None = None,
    prefer: Mapping[str, str] | None = None,
    limits: Limits = NO_LIMITS,
) -> Iterator[Resolution]:
    """The best resolution, and then others of later dates, in case its packages do not import."""
    namesakes.require_none(requirements, limits)
    question = [sorted(requirements), changeable(requirements), python, as_of, prefer]
    question.append(astuple(limits))
    stored = cache_folder() / "resolutions" / f"{digest(question)}.json"
    known = []
    with suppress(OSError, ValueError, TypeError):
        known = [Resolution(**fields) for fields in json.loads(stored.read_text())]
    yield from known
    for new in _search(_Asked(requirements, prefer or {}, limits), python, as_of):
        if all((old.python, old.pins) != (new.python, new.pins) for old in known):
            known.append(new)
            write_whole(stored, json.dumps(list(map(asdict, known))))
            yield new


def as_given(pins: Sequence[str], python: str, limits: Limits) -> Resolution:
    """Exact pins, unresolved. As under pip, one that lacks a wheel is built from source."""
    python = minor_version(python)
    pinned = pinned_releases(pins, python, limits)
    if not all(one.has_wheel(python) or one.has_source(python) for one in pinned.values()):
        raise Unsolvable(_no_wheels(pinned, python))
    return Resolution(python, {package_of(pin): pin for pin in pins}, None)


def found_at(address: str, limits: Limits) -> str | None:
    """What an address holds, as NAME @ ADDRESS. None if uv cannot fetch or read it."""
    with reaper.scratch() as folder:
        (folder / "in.txt").write_text(address)
        arguments = ["pip", "compile", "--no-deps", "--python", sys.executable, *BARE_PINS]
        result = uv.call([*arguments, str(folder / "in.txt")], (), None, limits.indexes.variables())
    return None if result.returncode else result.stdout.strip()


def _search(asked: _Asked, python: str | None, as_of: str | None) -> Iterator[Resolution]:
    requirements = asked.requirements
    pythons = [minor_version(python)] if python else suitable_pythons(requirements, asked.limits)
    best = pythons[0] if pythons else CURRENT_PYTHON
    pinned = pinned_releases(requirements, best, asked.limits)
    if not pythons or not all(release.suits(best) for release in pinned.values()):
        raise BuildError(_no_wheels(pinned, python))

    def day_for(python: str, days_later: int = 0) -> str | None:
        """The day that was asked for, or else the one after the newest pin came out."""
        if as_of:
            return str(date.fromisoformat(as_of))
        days = filter(None, (release.released(python) for release in pinned.values()))
        newest = max(days, default=None)
        return str(newest + timedelta(days=1 + days_later)) if newest else None

    if pinned and not day_for(best):
        progress.tell(
            f"The index gives no date for {', '.join(pinned)}, so dependencies are today's."
        )
    # Packages of the time come first. Later attempts give up a little; the record has the date.
    attempts = [(candidate, day_for(candidate)) for candidate in pythons[:MAX_PYTHONS_TRIED]]
    attempts += [(best, day_for(best, days)) for days in LATER_DAYS]
    attempts.append((best, as_of))
    solved = False
    for candidate, day in dict.fromkeys(attempts):
        with suppress(Unsolvable):
            yield _from_wheels(asked, candidate, day)
            solved = True
    if not solved:  # the last hope is to build from source what lacks a wheel for this Python
        try:
            yield _compile(asked, best, day_for(best), wheels_only=False)
        except Unsolvable:
            yield _compile_or_explain(asked, best, as_of)


def _from_wheels(asked: _Asked, python: str, as_of: str | None) -> Resolution:
    """Only a release that has no wheel for this platform is taken as source."""
    try:
        return _compile(asked, python, as_of, wheels_only=True)
    except Unsolvable:
        resolution = _compile(asked, python, as_of, wheels_only=False)
        pinned = pinned_releases(list(resolution.pins.values()), python, asked.limits)
        if all(release.suits(python) for release in pinned.values()):
            return resolution
        raise


def _compile_or_explain(asked: _Asked, python: str, as_of: str | None) -> Resolution:
    """If it fails over a release that does not exist, the error names some that do."""
    try:
        return _compile(asked, python, as_of, wheels_only=False)
    except Unsolvable:
        for text in asked.requirements:
            name, version = Requirement(text).name, exact_version(text)
            if version and not release_of(text, asked.limits):
                known = listings.releases(name, asked.limits.indexes_for(text))
                if known:
                    raise BuildError(no_such_release(name, version, list(known))) from None
        raise


def _compile(asked: _Asked, python: str, as_of: str | None, wheels_only: bool) -> Resolution:
    requirements = asked.requirements
    options = ["--python", sys.executable, "--python-version", latest_patch(python)]
    if wheels_only:
        options += ["--only-binary", ":all:"]
    if as_of:
        options += map(EXEMPT.format, undated(requirements, asked.limits))
    listings.require_no_stall(asked.limits.indexes)
    with reaper.scratch() as folder:
        # uv keeps the pins that it finds in its output file, wherever they fit.
        (folder / "out.txt").write_text("\n".join(asked.prefer.values()))
        options += [*date_options(requirements, as_of), "-o", str(folder / "out.txt")]
        namesakes.compile_pins(
            [*BARE_PINS, *options],
            requirements,
            asked.limits,
            goal=f"resolve {', '.join(requirements)} for Python {python}",
        )
        lines = (folder / "out.txt").read_text().splitlines()
    return Resolution(python, {package_of(line): line for line in lines if line.strip()}, as_of)


def date_options(requirements: Sequence[str], as_of: str | None) -> list[str]:
    """Exact pins are exempt from the date."""
    if not as_of:
        return []
    pinned = dict.fromkeys(package_of(text) for text in requirements if exact_version(text))
    return ["--exclude-newer", f"{as_of}T23:59:59Z", *map(EXEMPT.format, pinned)]


def undated(requirements: Sequence[str], limits: Limits) -> list[str]:
    """The packages of the files' own indexes that have no upload times. A date would hide them."""
    settled = {package_of(text) for text in requirements if exact_version(text) or is_direct(text)}
    tied = [package_of(origin.need) for origin in limits.origins if "==" not in origin.need]
    found = []
    for name in dict.fromkeys([*map(package_of, requirements), *tied]):
        indexes = limits.indexes_for(name)
        if name in settled or indexes == USUAL:
            continue
        with suppress(BuildError, IndexDown):  # uv says so, if it needs the package
            releases = listings.releases(name, indexes).values()
            if releases and not any(release.released() for release in releases):
                found.append(name)
    return found


def pinned_releases(
    requirements: Sequence[str], python: str, limits: Limits = NO_LIMITS
) -> dict[str, listings.Release]:
    """Of the exact pins that apply. Whether one that no listing has exists is for uv to say."""
    releases = {}
    for text in requirements:
        release = release_of(text, limits) if applies(text, python) else None
        if release:
            releases[package_of(text)] = release
    return releases


def release_of(requirement: str, limits: Limits = NO_LIMITS) -> listings.Release | None:
    version = exact_version(requirement)
    if not version:
        return None
    return listings.find(package_of(requirement), version, limits.indexes_for(requirement))


def no_such_release(name: str, version: Version, known: list[Version]) -> str:
    final = [release for release in known if not release.is_prerelease] or known
    earlier = [release for release in final if release < version]
    later = [release for release in final if release > version]
    near = earlier[-NEIGHBOURS_SHOWN:] + later[:NEIGHBOURS_SHOWN]
    return f"{name} has no release {version}. Use one that exists: {', '.join(map(str, near))}."


def _no_wheels(pinned: dict[str, listings.Release], python: str | None) -> str:
    offers = []
    for name, release in pinned.items():
        if not python or not release.suits(python):
            pythons = ", ".join(filter(release.suits, PYTHONS)) or "no Python from 3.6"
            offers.append(f"{name} {release.version} has wheels on this platform for {pythons}")
    problem = f"Python {python} does not suit" if python else "No one Python suits"
    return f"{problem} these pins: {'; '.join(offers)}. Choose another Python or release."
