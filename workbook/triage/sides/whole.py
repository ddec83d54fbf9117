"""Sides that are whole environments. What cannot be had here is said, and is never a "no"."""

from collections.abc import Collection
from dataclasses import replace

from packaging.requirements import Requirement

from workbook.environments import installed, store
from workbook.environments.resolve import release_of, resolve
from workbook.environments.spec import (
    Spec,
    applies,
    checked_requirement,
    exact_version,
    is_direct,
    package_of,
)
from workbook.errors import BuildError, InputError, Unsolvable
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.text import abridged
from workbook.triage.lists import conda
from workbook.triage.lists.freeze import LeftOut
from workbook.triage.sides import pythons
from workbook.triage.sides.pairing import Shared
from workbook.triage.sides.wanted import Wanted

MAX_LINES_NAMED = 8
OTHER_INDEX = "no index that is set has that build: name its index in UV_INDEX"


def on_this_machine(
    sides: Sides[Wanted], shared: Shared, imported: Collection[str]
) -> tuple[Sides[Wanted], Sides[str]]:
    """The sides with only what can be installed here, and the Python of each."""
    sides = _with_conda_if_it_builds(sides, shared)
    chosen = pythons.choose(sides, shared)
    good, bad = map(_installable, sides, chosen)
    for line in [*good.left_out, *bad.left_out]:
        if line.reason == OTHER_INDEX and line.package in imported:
            raise InputError(
                f"The script imports {line.line}, but {OTHER_INDEX}. To compare the usual build"
                " instead, remove the label after the +."
            )
    return Sides(_with_gaps(good, bad, imported), _with_gaps(bad, good, imported)), chosen


def _with_conda_if_it_builds(sides: Sides[Wanted], shared: Shared) -> Sides[Wanted]:
    """If one side does not, both come from the index, or their BLAS would differ by our doing."""
    for side in sides:
        try:
            if side.conda:
                _ = _from_conda(side, [], shared).environment
        except BuildError as error:
            cause = error.headline.partition("from conda-forge: ")[2].partition(". Check")[0]
            reason = f"conda-forge could not build {side.name}: {cause or error.headline}"
            return sides.map(lambda one: _from_the_index(one, reason))  # noqa: B023
    return sides


def _from_conda(side: Wanted, pins: list[str], shared: Shared) -> Subject:
    return Subject(*pins, conda=[*side.conda, "python"], python=shared.python, env=shared.env)


def _from_the_index(side: Wanted, reason: str) -> Wanted:
    if not side.conda:
        return side
    stand_ins = conda.on_the_index(side.conda)
    untested = [
        f"Conda's builds of {side.name}, with their BLAS, were not tested: its packages came from"
        f" the package index, since {reason.rstrip('.')}."
    ]
    frozen, left_out = [*stand_ins.requirements, *side.frozen], stand_ins.left_out + side.left_out
    return replace(side, conda=[], frozen=frozen, left_out=left_out, untested=untested)


def _installable(side: Wanted, python: str) -> Wanted:
    kept: dict[str, str] = {}
    left_out, minor = list(side.left_out), installed.minor_of(python)
    for pin in side.frozen:
        if not applies(pin, minor):
            continue
        requirement = Requirement(pin)
        requirement.marker = None
        if reason := _obstacle(str(requirement), minor):
            left_out.append(LeftOut(package_of(pin), str(requirement), reason))
        else:
            kept[package_of(pin)] = _joined(kept.get(package_of(pin)), requirement)
    own = side.built_requirements(python)
    supplied = {*kept, *(package_of(checked_requirement(one)) for one in own)}
    left_out = [line for line in left_out if line.package not in supplied]
    return replace(side, frozen=list(kept.values()), left_out=left_out)


def _joined(earlier: str | None, requirement: Requirement) -> str:
    """A package that is named twice has to meet both lines. Of two pins, the last counts."""
    if earlier and not (requirement.url or exact_version(str(requirement))):
        if is_direct(earlier):
            return earlier
        requirement.specifier &= Requirement(earlier).specifier
        requirement.extras |= Requirement(earlier).extras
    return str(requirement)


def _obstacle(pin: str, python: str) -> str | None:
    """Why a pin cannot be installed here. Unless it has a wheel, uv gets to try."""
    version, release = exact_version(pin), release_of(pin)
    if not version or (release and release.has_wheel(python)):
        return None
    try:
        store.ensure(Spec((pin,), python=python, exact=True))
    except Unsolvable:
        if release:
            return f"no wheel for this platform and Python {python}, and no source that builds"
        return OTHER_INDEX if version.local else "not on the index"
    return None


def _with_gaps(side: Wanted, other: Wanted, imported: Collection[str]) -> Wanted:
    """A package that was left out gets the other side's version, so that it is never blamed."""
    unknown = {line.package for line in side.left_out}
    theirs = other.pins
    if unknown and other.interpreter:
        theirs = [*Subject(python=other.interpreter).pins.values(), *theirs]
    borrowed = {package_of(pin): pin for pin in theirs if package_of(pin) in unknown}
    may_matter = [
        str(line)
        for line in side.left_out
        if line not in other.left_out or line.package in imported
    ]
    untested = list(side.untested)
    if may_matter:
        untested.append(
            f"These lines of {side.name} were not tested: {abridged(may_matter, MAX_LINES_NAMED)}."
        )
    return replace(side, frozen=[*side.frozen, *borrowed.values()], untested=untested)


def subject_of(side: Wanted, python: str, shared: Shared) -> Subject:
    """What a file or an interpreter describes, with any other words laid over it."""
    own = side.built_requirements(python)
    if side.interpreter and not (own or side.frozen):
        return Subject(python=side.interpreter, env=shared.env)
    if not (own or side.is_whole or shared.requirements or shared.python):
        return Subject(env=shared.env)
    frozen = side.frozen
    if not frozen and side.interpreter:
        frozen = list(Subject(python=side.interpreter).pins.values())
    projects = [str(project.wheel(python)) for project in side.projects]
    # Each of these overrides the next.
    pins = own
    for lower in (frozen, projects, shared.requirements):
        pins = Shared(requirements=lower).beside(pins)
    subject = _built_from(side, _constrained(pins, side.constraints, python), python, shared)
    subject.untested = side.untested
    subject.remarks += [
        f"{project} was built for {side.name}, which names it." for project in side.projects
    ]
    if side.left_out:
        lines = "; ".join(map(str, side.left_out))
        subject.remarks.append(
            f"Left out of {side.name}, as they cannot be installed here: {lines}."
        )
    return subject


def _built_from(side: Wanted, pins: list[str], python: str, shared: Shared) -> Subject:
    if side.conda:
        subject = _from_conda(side, pins, shared)
    else:
        subject = Subject(*pins, python=python, env=shared.env)
    subject.spec = replace(subject.spec, checked=())  # it is to be as it was, even if broken
    try:
        if pins:
            resolve(pins, installed.minor_of(python))
    except BuildError:
        if not side.is_whole or not all(exact_version(pin) or is_direct(pin) for pin in pins):
            raise
        subject.spec = replace(subject.spec, exact=True)
        subject.remarks.append(
            f"The pins of {side.name} conflict or lack wheels, so they were installed as they are."
        )
    return subject


def _constrained(pins: list[str], constraints: list[str], python: str) -> list[str]:
    """With each constraint whose package gets installed. One may bring in another's package."""
    python, added = installed.minor_of(python), list[str]()
    while constraints:
        resolved = resolve([*pins, *added], python).pins
        applying = [one for one in constraints if package_of(one) in resolved]
        if set(applying) <= set(added):
            break
        added = list(dict.fromkeys([*added, *applying]))
    return [*pins, *added]
