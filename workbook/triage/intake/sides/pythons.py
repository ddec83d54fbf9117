"""Choosing the Python for sides that are whole environments."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date

from workbook import progress
from workbook.environments import installed
from workbook.environments.listings import Release
from workbook.environments.resolve import pythons_of, release_of
from workbook.environments.spec import PYTHONS, applies, minor_version, pythons_within
from workbook.errors import InputError, option
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted

LOOKUP_THREADS = 8


def choose(sides: Sides[Wanted], shared: Shared) -> Sides[str]:
    """The same for both, unless they state different ones. It is the one that loses fewest pins."""
    pins = [*sides.good.pins, *sides.bad.pins]
    limits = [side.limits for side in sides for _ in side.pins]
    with (
        progress.step("Looking up the pins on the package index", off_clock=True),
        ThreadPoolExecutor(LOOKUP_THREADS) as pool,
    ):
        looked_up = zip(pins, pool.map(release_of, pins, limits), strict=True)
        releases = {pin: release for pin, release in looked_up if release}
    if shared.python:
        return sides.map(lambda side: str(side.interpreter or shared.python))
    days = filter(None, (release.released() for release in releases.values()))
    order = pythons_of(max(days, default=date.today()), list(PYTHONS))
    for_good, for_bad = sides.map(lambda side: _best(side, releases, order))
    common = [python for python in for_good if python in for_bad]
    if common:
        for_good = for_bad = common
    return Sides(
        str(sides.good.interpreter or for_good[0]), str(sides.bad.interpreter or for_bad[0])
    )


def _best(side: Wanted, releases: dict[str, Release], order: list[str]) -> list[str]:
    """Of those that a side allows, the ones for which fewest of its pins lack a wheel."""
    if side.interpreter:
        allowed = [installed.minor_of(str(side.interpreter))]
    elif side.conda:  # its solver has chosen
        environment = Subject(conda=[*side.conda, "python"]).environment
        allowed = [minor_version(environment.python_version)]
    else:
        allowed = pythons_within(side.pythons)
    if not PYTHONS.keys() & allowed:
        raise InputError(
            f"{side.name} asks for Python {side.pythons}. Give one from 3.6 on with"
            f" {option('--python')}."
        )
    lost = {}
    for python in allowed:
        applying = [pin for pin in side.pins if applies(pin, python) and pin in releases]
        lost[python] = sum(not releases[pin].suits(python) for pin in applying)
    fewest = min(lost.values())
    return [python for python in order if lost.get(python) == fewest]
