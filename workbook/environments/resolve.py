"""From a few requirements to a Python and exact pins, as they were when the newest pin came out."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import date, timedelta

from packaging.requirements import Requirement
from packaging.version import Version

from workbook.environments import index, uv
from workbook.environments.spec import exact_version, local_digests, package_of
from workbook.errors import BuildError
from workbook.files import cache_folder, digest, write_whole
from workbook.host import reaper

PYTHONS = {"3.6": date(2016, 12, 23), "3.7": date(2018, 6, 27)} | {
    f"3.{minor}": date(2011 + minor, 10, 15) for minor in range(8, 16)
}
CURRENT_PYTHON = "{}.{}".format(*sys.version_info)
# How long after a Python's release most packages have wheels for it.
WHEELS_LAG = timedelta(days=180)


@dataclass(frozen=True)
class Resolution:
    python: str
    pins: dict[str, str]  # package name to its exact requirement
    as_of: str | None  # the date that the dependencies are from; None for today's


def suitable_pythons(requirements: Sequence[str]) -> list[str]:
    """The Pythons that have wheels for every exact pin, the likeliest to work first."""
    pinned = pinned_releases(requirements).values()
    day = max(filter(None, (release.released() for release in pinned)), default=date.today())
    return pythons_of(
        day, [one for one in PYTHONS if all(release.suits(one) for release in pinned)]
    )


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
    question = [sorted(requirements), local_digests(requirements), python, as_of, prefer]
    stored = cache_folder() / "resolutions" / f"{digest(question)}.json"
    with suppress(OSError, ValueError, TypeError):
        return Resolution(**json.loads(stored.read_text()))
    resolution = _search(requirements, python, as_of, prefer or {})
    write_whole(stored, json.dumps(asdict(resolution)))
    return resolution


def as_given(pins: Sequence[str], python: str) -> Resolution:
    """Exact pins, unresolved. Nothing is built from source for want of a wheel."""
    pinned, python = pinned_releases(pins), ".".join(python.split(".")[:2])
    if not all(release.suits(python) for release in pinned.values()):
        raise BuildError(_no_wheels(pinned, python))
    return Resolution(python, {package_of(pin): pin for pin in pins}, None)


def _search(
    requirements: Sequence[str], python: str | None, as_of: str | None, prefer: Mapping[str, str]
) -> Resolution:
    pinned = pinned_releases(requirements)
    pythons = [".".join(python.split(".")[:2])] if python else suitable_pythons(requirements)
    if not pythons or not all(release.suits(pythons[0]) for release in pinned.values()):
        raise BuildError(_no_wheels(pinned, python))

    def day_for(python: str, later: int = 0) -> str | None:
        days = filter(None, (release.released(python) for release in pinned.values()))
        day = date.fromisoformat(as_of) if as_of else max(days, default=None)
        return str(day + timedelta(days=later + (0 if as_of else 1))) if day else None

    # Wheels of the time come first. Each later attempt gives up a little; the record has its date.
    first = pythons[0]
    attempts = [(one, day_for(one), True) for one in pythons[:3]]
    attempts += [] if as_of else [(first, day_for(first, later=365), True)]
    attempts += [(first, day_for(first), False), (first, as_of, False)]
    *hopes, last = dict.fromkeys(attempts)
    for attempt in hopes:
        with suppress(BuildError):
            return _compile(requirements, list(pinned), prefer, *attempt)
    return _compile(requirements, list(pinned), prefer, *last)


def _compile(
    requirements: Sequence[str],
    pinned: list[str],
    prefer: Mapping[str, str],
    python: str,
    as_of: str | None,
    wheels_only: bool,
) -> Resolution:
    options = ["--python", sys.executable, "--python-version", f"{python}.99"]
    options += ["--only-binary", ":all:"] if wheels_only else []
    if as_of:
        options += ["--exclude-newer", f"{as_of}T23:59:59Z"]
        options += [f"--exclude-newer-package={name}=false" for name in pinned]
    with reaper.scratch() as folder:
        (folder / "in.txt").write_text("\n".join(requirements))
        (folder / "out.txt").write_text("\n".join(prefer.values()))
        files = [str(folder / "in.txt"), "-o", str(folder / "out.txt")]
        uv.run(
            ["pip", "compile", "--no-header", "--no-annotate", *options, *files],
            goal=f"resolve {', '.join(requirements)} for Python {python}",
        )
        lines = (folder / "out.txt").read_text().splitlines()
    pins = {package_of(line): line for line in lines if line.strip()}
    return Resolution(python, pins, as_of)


def pinned_releases(requirements: Sequence[str]) -> dict[str, index.Release]:
    found = {}
    for text in requirements:
        name, version = Requirement(text).name, exact_version(text)
        # A project that our listing lacks may be on another of uv's indexes.
        if version and not version.local and (known := index.releases(name, version)):
            if version not in known:
                raise BuildError(no_such_release(name, version, list(known)))
            found[name] = known[version]
    return found


def no_such_release(name: str, version: Version, known: list[Version]) -> str:
    final = [one for one in known if not one.is_prerelease] or known
    near = [one for one in final if one < version][-3:] + [o for o in final if o > version][:3]
    return f"{name} has no release {version}. Use one that exists: {', '.join(map(str, near))}."


def _no_wheels(pinned: dict[str, index.Release], python: str | None) -> str:
    offers = [
        f"{name} {release.version} has wheels on this platform for "
        + (", ".join(filter(release.suits, PYTHONS)) or "no Python from 3.6")
        for name, release in pinned.items()
        if not (python and release.suits(python))
    ]
    problem = f"Python {python} does not suit" if python else "No one Python suits"
    return f"{problem} these pins: {'; '.join(offers)}. Choose another Python or release."
