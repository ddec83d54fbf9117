"""From a few requirements to a Python and exact pins, as they were when the newest pin came out."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import partial
from importlib.metadata import PathDistribution

from packaging.requirements import Requirement
from packaging.version import Version

from workbook import progress
from workbook.environments import listings, namesakes, retry, uv
from workbook.environments.spec import (
    NO_LIMITS,
    PYTHONS,
    Limits,
    applies,
    changeable,
    exact_pins,
    exact_version,
    is_direct,
    latest_patch,
    minor_version,
    package_of,
)
from workbook.errors import BuildError, Unsolvable
from workbook.files import cache_folder, digest, write_whole
from workbook.host import reaper

CURRENT_PYTHON = "{}.{}".format(*sys.version_info)
# How long after a Python's release most packages have wheels for it.
WHEELS_LAG = timedelta(days=180)
MAX_PYTHONS_TRIED = 3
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
    undated: Sequence[str] = ()  # packages that the date does not bind, as their index has none
    passed_over: str | None = None  # a newer release, which comes as source and does not build


@dataclass(frozen=True)
class _Asked:
    requirements: Sequence[str]
    prefer: Mapping[str, str]
    limits: Limits
    undated: Sequence[str] = ()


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
    written: date | None = None,
) -> Iterator[Resolution]:
    """The best resolution, and then others, in case its packages do not build or import.

    Only `as_of` is binding. `written` is the date of a wheel that was built from a commit.
    """
    namesakes.require_none(requirements, limits)
    question = [sorted(requirements), changeable(requirements), python, as_of, prefer]
    question += [astuple(limits), str(written)]
    stored = cache_folder() / "resolutions" / f"{digest(question)}.json"
    known = []
    with suppress(OSError, ValueError, TypeError):
        known = [Resolution(**fields) for fields in json.loads(stored.read_text())]
    yield from known
    for new in _search(_Asked(requirements, prefer or {}, limits), python, as_of, written):
        if all((old.python, old.pins) != (new.python, new.pins) for old in known):
            known.append(new)
            if not as_of or _is_over(as_of):  # or more may yet come out on that day
                write_whole(stored, json.dumps(list(map(asdict, known))))
            yield new


def _is_over(day: str) -> bool:
    """Both here and for the index, whose times are in UTC."""
    return date.fromisoformat(day) < min(date.today(), datetime.now(UTC).date())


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


def _search(
    asked: _Asked, python: str | None, as_of: str | None, written: date | None
) -> Iterator[Resolution]:
    requirements = asked.requirements
    pythons = [minor_version(python)] if python else suitable_pythons(requirements, asked.limits)
    best = pythons[0] if pythons else CURRENT_PYTHON
    pinned = pinned_releases(requirements, best, asked.limits)
    if not pythons or not all(release.suits(best) for release in pinned.values()):
        raise BuildError(_no_wheels(pinned, python))

    def days_for(python: str) -> list[str | None]:
        """The day that was asked for, or else those from the one after the newest pin came out."""
        if as_of:
            return [str(date.fromisoformat(as_of))]
        days = filter(None, (release.released(python) for release in pinned.values()))
        newest = max(days, default=None)
        return retry.days_of_dependencies(written or (newest and newest + timedelta(days=1)))

    own_day, *later_days = days_for(best)
    if pinned and not own_day:
        progress.tell(
            f"The index gives no date for {', '.join(pinned)}, so dependencies are today's."
        )
    if own_day and _may_lack_dates(asked, as_of):
        asked = replace(asked, undated=_undated(asked, best))
    # Packages of the time come first. Later attempts give up a little; the record has the date.
    attempts = [(candidate, days_for(candidate)[0]) for candidate in pythons[:MAX_PYTHONS_TRIED]]
    attempts += [(best, day) for day in later_days]
    solved = False
    for candidate, day in attempts:
        for resolution in _installable(asked, candidate, day):
            solved = True
            yield resolution
    if not solved:  # the last hope is to build from source what lacks a wheel for this Python
        try:
            yield _compile(asked, best, own_day)
        except Unsolvable:
            yield _compile_or_explain(asked, best, as_of)


def _may_lack_dates(asked: _Asked, as_of: str | None) -> bool:
    """Finding out takes a look at each package, so the usual index is mostly taken on trust."""
    limits = asked.limits
    indexes = [limits.indexes, *(origin.indexes for origin in limits.origins)]
    places = {address for one in indexes for address in one.addresses()}
    return len(places) > 1 or bool(as_of and not all(map(_is_settled, asked.requirements)))


def _undated(asked: _Asked, python: str) -> list[str]:
    """The packages whose index has no upload times. A date would hide all of their releases."""
    settled = {package_of(text) for text in asked.requirements if _is_settled(text)}
    with suppress(Unsolvable):
        pins = asked.prefer or _compile(asked, python, None).pins
        unsettled = [pin for name, pin in pins.items() if name not in settled]
        releases = pinned_releases(unsettled, python, asked.limits)
        return [name for name, release in releases.items() if not release.released()]
    return []


def _is_settled(requirement: str) -> bool:
    return bool(exact_version(requirement)) or is_direct(requirement)


def _installable(asked: _Asked, python: str, as_of: str | None) -> Iterator[Resolution]:
    """What a user would get, and then, in case some source does not build, wheels alone."""
    from_wheels, passed_over = None, None
    with suppress(Unsolvable):
        from_wheels = _compile(asked, python, as_of, only_wheels_of=[":all:"])
    with_wheels = set(from_wheels.pins.values() if from_wheels else ())
    if not from_wheels or not with_wheels <= {*asked.requirements, *asked.prefer.values()}:
        try:
            yield _with_source(asked, python, as_of, with_wheels)
        except uv.Unbuildable as error:
            if error.pin in exact_pins(asked.requirements):  # no other date will do without it
                raise
            passed_over = error.pin
        except Unsolvable:
            pass
    if from_wheels:
        yield replace(from_wheels, passed_over=passed_over)


def _with_source(
    asked: _Asked, python: str, as_of: str | None, with_wheels: set[str]
) -> Resolution:
    """Only a release that has no wheel for this platform is taken as source."""
    only_wheels_of: set[str] = set()
    while True:
        resolution = _compile(asked, python, as_of, sorted(only_wheels_of))
        others = [pin for pin in resolution.pins.values() if pin not in with_wheels]
        releases = pinned_releases(others, python, asked.limits)
        unsuited = {name for name, release in releases.items() if not release.suits(python)}
        if unsuited <= only_wheels_of:
            return resolution
        only_wheels_of |= unsuited


def _compile_or_explain(asked: _Asked, python: str, as_of: str | None) -> Resolution:
    """If it fails over a release that does not exist, the error names some that do."""
    try:
        return _compile(asked, python, as_of)
    except Unsolvable:
        for text in asked.requirements:
            name, version = Requirement(text).name, exact_version(text)
            if version and not release_of(text, asked.limits):
                known = listings.releases(name, asked.limits.indexes_for(text))
                if known:
                    raise BuildError(no_such_release(name, version, list(known))) from None
        raise


def _compile(
    asked: _Asked, python: str, as_of: str | None, only_wheels_of: Sequence[str] = ()
) -> Resolution:
    """To read what a source release needs, uv builds it, and the date also binds the build tools.

    So one that fails is built by itself with other tools, and uv is told what it needs.
    """
    while True:
        try:
            return _run_uv(asked, python, as_of, only_wheels_of)
        except uv.Unbuildable as error:
            days = days_of_tools([error.pin], python, asked.limits)
            needs = retry.with_tools_of(days, partial(_needs_of, error.pin, python, asked.limits))
            limits = _with_needs(asked.limits, error.pin, needs)
            if limits == asked.limits:
                raise
            asked = replace(asked, limits=limits)


def _needs_of(pin: str, python: str, limits: Limits, tools_of: str | None) -> list[str]:
    with reaper.scratch() as folder:
        options = [
            "--python",
            str(uv.local_python(python) or sys.executable),
            "--no-require-hashes",
        ]
        options += ["--target", str(folder), *date_options([pin], tools_of)]
        namesakes.install(options, [pin], limits, f"build {pin}", ())
        return PathDistribution(next(folder.glob("*.dist-info"))).requires or []


def _with_needs(limits: Limits, pin: str, needs: list[str]) -> Limits:
    name, _, version = pin.partition("==")
    entry = f'{{name = "{name}", version = "{version}", requires-dist = {json.dumps(needs)}}}'
    stated = dict(reversed(limits.settings)).get("dependency-metadata", "[]")
    if entry in stated:
        return limits
    setting = "dependency-metadata", f"[{entry}, {stated[1:]}"
    return replace(limits, settings=(setting, *limits.settings))


def days_of_tools(pins: Sequence[str], python: str, limits: Limits) -> list[str]:
    """The day after each came out, of those that have to be built."""
    releases = pinned_releases(pins, python, limits).values()
    days = (release.released() for release in releases if not release.has_wheel(python))
    return [str(day + timedelta(days=1)) for day in days if day]


def _run_uv(
    asked: _Asked, python: str, as_of: str | None, only_wheels_of: Sequence[str] = ()
) -> Resolution:
    requirements = asked.requirements
    options = ["--python", sys.executable, "--python-version", latest_patch(python)]
    options += [f"--only-binary={name}" for name in only_wheels_of]
    options += map(EXEMPT.format, asked.undated)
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
    pins = {package_of(line): line for line in lines if line.strip()}
    return Resolution(python, pins, as_of, [name for name in asked.undated if name in pins])


def date_options(requirements: Sequence[str], as_of: str | None) -> list[str]:
    """Exact pins are exempt from the date. Today has no end, wherever the clocks are set."""
    if not as_of or date.fromisoformat(as_of) >= date.today():
        return []
    pinned = dict.fromkeys(package_of(text) for text in requirements if exact_version(text))
    return ["--exclude-newer", f"{as_of}T23:59:59Z", *map(EXEMPT.format, pinned)]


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
