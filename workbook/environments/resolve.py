"""From a few requirements to a Python and exact pins, as they were when the newest pin came out."""

import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, timedelta
from functools import partial

from packaging.requirements import Requirement
from packaging.version import Version

from workbook import progress
from workbook.environments import indexes, listings, uv
from workbook.environments.spec import applies, changeable, exact_version, package_of
from workbook.errors import BuildError, Unsolvable
from workbook.files import cache_folder, digest, write_whole
from workbook.host import reaper

PYTHONS = {"3.6": date(2016, 12, 23), "3.7": date(2018, 6, 27)} | {
    f"3.{minor}": date(2011 + minor, 10, 15) for minor in range(8, 16)
}
CURRENT_PYTHON = "{}.{}".format(*sys.version_info)
# How long after a Python's release most packages have wheels for it.
WHEELS_LAG = timedelta(days=180)
LATER_DAYS = (30, 365)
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


def suitable_pythons(requirements: Sequence[str]) -> list[str]:
    """The Pythons that have wheels for every exact pin, the likeliest to work first."""
    known = {text: release for text in requirements if (release := release_of(text))}
    pinned = {one: [x for text, x in known.items() if applies(text, one)] for one in PYTHONS}
    days = (release.released() for releases in pinned.values() for release in releases)
    suitable = [one for one in PYTHONS if all(release.suits(one) for release in pinned[one])]
    return pythons_of(max(filter(None, days), default=date.today()), suitable)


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
) -> Resolution:
    """Pin everything. `prefer` holds pins to keep wherever they fit. Results are stored."""
    return next(resolutions(requirements, python, as_of, prefer))


def resolutions(
    requirements: Sequence[str],
    python: str | None = None,
    as_of: str | None = None,
    prefer: Mapping[str, str] | None = None,
) -> Iterator[Resolution]:
    """The best resolution, and then others of later dates, in case its packages do not import."""
    question = [sorted(requirements), changeable(requirements), python, as_of, prefer]
    stored, given = cache_folder() / "resolutions" / f"{digest(question)}.json", []
    with suppress(OSError, ValueError, TypeError):
        given = [Resolution(**one) for one in json.loads(stored.read_text())]
    yield from given[:]
    for found in _search(requirements, python, as_of, prefer or {}):
        if all((one.python, one.pins) != (found.python, found.pins) for one in given):
            given.append(found)
            write_whole(stored, json.dumps(list(map(asdict, given))))
            yield found


def as_given(pins: Sequence[str], python: str) -> Resolution:
    """Exact pins, unresolved. Nothing is built from source for want of a wheel."""
    python = ".".join(python.split(".")[:2])
    pinned = pinned_releases(pins, python)
    if not all(release.suits(python) for release in pinned.values()):
        raise BuildError(_no_wheels(pinned, python))
    return Resolution(python, {package_of(pin): pin for pin in pins}, None)


def _search(
    requirements: Sequence[str], python: str | None, as_of: str | None, prefer: Mapping[str, str]
) -> Iterator[Resolution]:
    pythons = [".".join(python.split(".")[:2])] if python else suitable_pythons(requirements)
    pinned = pinned_releases(requirements, pythons[0] if pythons else CURRENT_PYTHON)
    if not pythons or not all(release.suits(pythons[0]) for release in pinned.values()):
        raise BuildError(_no_wheels(pinned, python))

    def day_for(python: str, later: int = 0) -> str | None:
        days = filter(None, (release.released(python) for release in pinned.values()))
        day = date.fromisoformat(as_of) if as_of else max(days, default=None)
        return str(day + timedelta(days=later + (0 if as_of else 1))) if day else None

    if pinned and not day_for(pythons[0]):
        progress.tell(
            f"The index gives no date for {', '.join(pinned)}, so dependencies are today's."
        )
    # Packages of the time come first. Later attempts give up a little; the record has the date.
    attempts = [(one, day_for(one)) for one in pythons[:3]]
    attempts += [] if as_of else [(pythons[0], day_for(pythons[0], later)) for later in LATER_DAYS]
    solved, compile = False, partial(_compile, requirements, prefer)
    for one, day in dict.fromkeys([*attempts, (pythons[0], as_of)]):
        with suppress(Unsolvable):
            found, solved = _from_wheels(compile, one, day), True
            yield found
    if not solved:  # the last hope is to build from source what lacks a wheel for this Python
        with suppress(Unsolvable):
            found, solved = compile(pythons[0], day_for(pythons[0]), False), True
            yield found
    if not solved:
        yield _or_explain(partial(compile, pythons[0], as_of, False), requirements)


def _from_wheels(
    compile: Callable[[str, str | None, bool], Resolution], python: str, day: str | None
) -> Resolution:
    """Only a release that has no wheel at all is taken as source."""
    try:
        return compile(python, day, True)
    except Unsolvable:
        found = compile(python, day, False)
        if all(
            one.suits(python) for one in pinned_releases(list(found.pins.values()), python).values()
        ):
            return found
        raise


def _or_explain(compile: Callable[[], Resolution], requirements: Sequence[str]) -> Resolution:
    try:
        return compile()
    except Unsolvable:
        for text in requirements:
            name, version = Requirement(text).name, exact_version(text)
            if version and not release_of(text) and (known := listings.releases(name)):
                raise BuildError(no_such_release(name, version, list(known))) from None
        raise


def _compile(
    requirements: Sequence[str],
    prefer: Mapping[str, str],
    python: str,
    as_of: str | None,
    wheels_only: bool,
) -> Resolution:
    options = ["--python", sys.executable, "--python-version", f"{python}.99"]
    options += ["--only-binary", ":all:"] if wheels_only else []
    with reaper.scratch() as folder:
        (folder / "in.txt").write_text("\n".join(requirements))
        (folder / "out.txt").write_text("\n".join(prefer.values()))
        files = [str(folder / "in.txt"), "-o", str(folder / "out.txt")]
        uv.run(
            ["pip", "compile", *BARE_PINS, *options, *uv_options(requirements, as_of), *files],
            goal=f"resolve {', '.join(requirements)} for Python {python}",
        )
        lines = (folder / "out.txt").read_text().splitlines()
    return Resolution(python, {package_of(line): line for line in lines if line.strip()}, as_of)


def uv_options(requirements: Sequence[str], as_of: str | None) -> list[str]:
    """The date, which exact pins are exempt from; and leave to look past an index of nightlies."""
    pinned = {package_of(one): version for one in requirements if (version := exact_version(one))}
    options = []
    if as_of:
        options += ["--exclude-newer", f"{as_of}T23:59:59Z"]
        options += [f"--exclude-newer-package={name}=false" for name in pinned]
    several = len(indexes.addresses()) > 1 and "UV_INDEX_STRATEGY" not in os.environ
    if several and any(listings.is_shadowed(*pin) for pin in pinned.items()):
        options.append("--index-strategy=unsafe-first-match")
    return options


def pinned_releases(requirements: Sequence[str], python: str) -> dict[str, listings.Release]:
    """Of the exact pins that apply. Whether one that no listing has exists is for uv to say."""
    applying = (text for text in requirements if applies(text, python))
    return {package_of(text): release for text in applying if (release := release_of(text))}


def release_of(requirement: str) -> listings.Release | None:
    version = exact_version(requirement)
    return listings.find(package_of(requirement), version) if version else None


def no_such_release(name: str, version: Version, known: list[Version]) -> str:
    final = [one for one in known if not one.is_prerelease] or known
    near = [one for one in final if one < version][-3:] + [o for o in final if o > version][:3]
    return f"{name} has no release {version}. Use one that exists: {', '.join(map(str, near))}."


def _no_wheels(pinned: dict[str, listings.Release], python: str | None) -> str:
    offers = [
        f"{name} {release.version} has wheels on this platform for "
        + (", ".join(filter(release.suits, PYTHONS)) or "no Python from 3.6")
        for name, release in pinned.items()
        if not (python and release.suits(python))
    ]
    problem = f"Python {python} does not suit" if python else "No one Python suits"
    return f"{problem} these pins: {'; '.join(offers)}. Choose another Python or release."
