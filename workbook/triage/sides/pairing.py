"""Two subjects that differ in the packages named, and in as little else as can be."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain
from pathlib import Path

from packaging.specifiers import SpecifierSet

from workbook import progress
from workbook.environments import ahead, installed, store
from workbook.environments.resolve import Resolution, resolutions, resolve, suitable_pythons
from workbook.environments.spec import checked_requirement, checked_spec, exact_version, package_of
from workbook.errors import BuildError
from workbook.host import lock
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload


@dataclass(frozen=True)
class Shared:
    """What both sides get."""

    python: str | Path | None = None
    requirements: Sequence[str] = ()
    env: Mapping[str, object] | None = None
    as_of: str | None = None

    def beside(self, own: Sequence[str]) -> list[str]:
        """A side's own requirements, and those shared ones that they do not override."""
        own = list(map(checked_requirement, own))
        shared = map(checked_requirement, self.requirements)
        return [*own, *(one for one in shared if package_of(one) not in map(package_of, own))]


def pair(good: Sequence[str], bad: Sequence[str], shared: Shared) -> tuple[Subject, Subject]:
    """On one Python and the same dependencies wherever that works.

    The older side gets dependencies of its time, and the newer one keeps those that suit it.
    """
    sides, env = [shared.beside(good), shared.beside(bad)], shared.env
    if not good or not bad:
        one, other = (
            Subject(*side, python=shared.python, env=env, as_of=shared.as_of) for side in sides
        )
        return one, other
    spec, counts = checked_spec((), (), shared.python, None), [len(good), len(bad)]
    first, second = (exact_version(side[0]) for side in sides)
    flipped = second is not None and (first is None or second < first)  # no pin means the newest
    (older, newer), counts = (sides[::-1], counts[::-1]) if flipped else (sides, counts)
    own = {package_of(one) for one in older[: counts[0]] + newer[: counts[1]]}
    version = (
        installed.existing(spec.interpreter).python_version if spec.interpreter else spec.python
    )

    def subject(wanted: list[str], count: int, found: Resolution) -> Subject:
        names = list(map(package_of, wanted[:count]))
        pins = sorted(found.pins.values(), key=lambda pin: package_of(pin) not in names[:1])
        label = ", ".join(Subject(found.pins.get(name, name)).label for name in names[:3])
        made = Subject(
            *pins, python=spec.python or found.python, env=env, label=label, as_of=found.as_of
        )
        made.spec = replace(made.spec, checked=tuple(names))
        return made

    def sound(wanted: list[str], count: int, found: Resolution) -> Resolution:
        """These dependencies, or those of a later date if the packages do not import with them."""
        others = (
            one for one in resolutions(wanted, found.python, shared.as_of) if one.pins != found.pins
        )
        working = (
            one
            for one in chain([found], others)
            if not subject(wanted, count, one).environment.broken
        )
        return next(working, found)

    with lock.shared(), progress.step("Matching the dependencies of the two sides", off_clock=True):
        old, new = _on_one_python(older, newer, version, shared.as_of, own)
        specs = subject(older, counts[0], old).spec, subject(newer, counts[1], new).spec
        unbuilt = not any(store.lookup(one.key) for one in specs)
        with ahead.building(specs[1]) if unbuilt else nullcontext():
            if (mended := sound(older, counts[0], old)) is not old:
                old, new = mended, resolve(newer, new.python, shared.as_of, _without(mended, own))
            new = sound(newer, counts[1], new)
        if old.python == new.python and (apart := _apart(old, new) - own):
            # The newer release needed newer dependencies: the older one may accept them too.
            with suppress(BuildError):
                moved = resolve(older, old.python, new.as_of, prefer=_without(new, own))
                closer = len(_apart(moved, new) - own) < len(apart)
                if closer and not subject(older, counts[0], moved).environment.broken:
                    old = moved
    both = subject(older, counts[0], old), subject(newer, counts[1], new)
    for one in both:
        one.remarks += [f"{one.environment.broken}."] if one.environment.broken else []
    return (both[1], both[0]) if flipped else both


def of_their_time(
    good: Sequence[str], bad: Sequence[str], shared: Shared, days: Sequence[date]
) -> tuple[Subject, Subject]:
    """For wheels built from source, which have no release date: the first day that suits both."""
    for day in sorted(set(days)):
        with suppress(BuildError):
            both = pair(good, bad, replace(shared, as_of=str(day)))
            if not any(one.environment.broken for one in both) or day == max(days):
                return both
    return pair(good, bad, shared)


def as_stated(shared: Shared, workload: Workload, sides: Sequence[Sequence[str]]) -> Shared:
    """With the packages and the Python that a script's own metadata asks for."""
    python = shared.python
    if workload.pythons and not python:
        fitting = [suitable_pythons(list(map(checked_requirement, side))) for side in sides]
        needs = SpecifierSet(workload.pythons)
        python = next(
            (x for x in fitting[0] if x in fitting[-1] and (f"{x}.99" in needs or x in needs)), None
        )
    return replace(
        shared,
        python=python,
        requirements=Shared(requirements=workload.needs).beside(shared.requirements),
    )


def _on_one_python(
    older: list[str], newer: list[str], python: str | None, as_of: str | None, own: set[str]
) -> tuple[Resolution, Resolution]:
    if not python:
        fits_newer = suitable_pythons(newer)
        for common in [one for one in suitable_pythons(older) if one in fits_newer][:3]:
            with suppress(BuildError):
                return _on_one_python(older, newer, common, as_of, own)
    old = resolve(older, python, as_of)
    return old, resolve(newer, python, as_of, prefer=_without(old, own))


def _without(found: Resolution, own: set[str]) -> dict[str, str]:
    return {name: pin for name, pin in found.pins.items() if name not in own}


def _apart(one: Resolution, other: Resolution) -> set[str]:
    return {
        name for name in one.pins.keys() & other.pins.keys() if one.pins[name] != other.pins[name]
    }
