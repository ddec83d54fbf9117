"""Sides that are whole environments. What cannot be had here is said, and is never a "no"."""

from collections.abc import Collection
from dataclasses import replace

from packaging.requirements import Requirement

from workbook.environments import installed, store, uv
from workbook.environments.indexes import USUAL
from workbook.environments.resolve import release_of, resolve
from workbook.environments.spec import (
    Limits,
    Origin,
    Spec,
    applies,
    exact_pins,
    exact_version,
    is_direct,
    package_of,
)
from workbook.errors import BuildError, InputError, Unsolvable
from workbook.host import parallel
from workbook.measure.sides import Sides
from workbook.subjects.subject import Subject
from workbook.text import abridged
from workbook.triage.intake.lists import conda, projects
from workbook.triage.intake.lists.freeze import UNNAMED, LeftOut
from workbook.triage.intake.sides import pythons
from workbook.triage.intake.sides.pairing import Shared
from workbook.triage.intake.sides.wanted import Wanted

MAX_LINES_NAMED = 8
OTHER_INDEX = "no index that is set has that build: name its index in UV_INDEX"


def subjects_of(sides: Sides[Wanted], shared: Shared, imported: Collection[str]) -> Sides[Subject]:
    """Each with all of its packages that can be installed here."""
    sides = sides.map(lambda side: _with_limits(side, shared))
    sides = _with_conda_if_it_builds(sides, shared)
    chosen = pythons.choose(sides, shared)
    good, bad = parallel.each(lambda one: _installable(*one), [*zip(sides, chosen, strict=True)])
    good, bad = _without_lost(good, bad), _without_lost(bad, good)
    for line in [*good.left_out, *bad.left_out]:
        if line.reason == OTHER_INDEX and line.package in imported:
            raise InputError(
                f"The script imports {line.line}, but {OTHER_INDEX}. To compare the usual build"
                " instead, remove the label after the +."
            )
    good, bad = _with_gaps(good, bad, imported), _with_gaps(bad, good, imported)
    both = [(good, chosen.good), (bad, chosen.bad)]
    return Sides(*parallel.each(lambda one: _subject_of(*one, shared), both))


def _with_limits(side: Wanted, shared: Shared) -> Wanted:
    """A word that was typed beside a file replaces a line that cannot be followed."""
    lost = {line.package for line in side.left_out}
    own = side.limits.but_for(lost.intersection(map(package_of, side.requirements)))
    return replace(side, limits=(own | shared.limits).but_for_typed(side.requirements))


def _without_lost(side: Wanted, other: Wanted) -> Wanted:
    """What the other side lost cannot come from an index. Both do without, so it is not blamed."""
    lost = {line.package for line in other.left_out}
    reserved = tuple(one for one in other.limits.reserved if one.package in lost)
    names = {one.package for one in reserved}
    dropped = [pin for pin in side.frozen if package_of(pin) in names and not is_direct(pin)]
    if not dropped:
        return side
    reason = f"{other.name} takes it from elsewhere"
    return replace(
        side,
        frozen=[pin for pin in side.frozen if pin not in dropped],
        left_out=[*side.left_out, *(LeftOut(package_of(pin), pin, reason) for pin in dropped)],
        limits=side.limits | Limits(reserved=reserved),
    )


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
    frozen, left_out = [*stand_ins.frozen, *side.frozen], stand_ins.left_out + side.left_out
    return replace(
        side, conda=[], frozen=frozen, left_out=left_out, untested=side.untested + untested
    )


def _installable(side: Wanted, python: str) -> Wanted:
    kept = []
    left_out, minor = list(side.left_out), installed.minor_of(python)
    built = projects.of_sources(side.projects, python)
    limits = side.limits | built.limits
    direct = {
        package_of(pin)
        for pin in [*built.requirements, *side.frozen]
        if is_direct(pin) and applies(pin, minor)
    }
    for pin in side.frozen:
        if not applies(pin, minor) or (package_of(pin) in direct and not is_direct(pin)):
            continue
        requirement = Requirement(pin)
        requirement.marker = None
        if reason := _obstacle(str(requirement), minor, limits):
            left_out.append(LeftOut(package_of(pin), str(requirement), reason))
        else:
            kept.append(str(requirement))
    supplied = direct.union(map(package_of, kept + side.built(python).requirements))
    left_out = [line for line in left_out if line.package not in supplied]
    return replace(side, frozen=list(dict.fromkeys(kept)), left_out=left_out, limits=limits)


def _obstacle(pin: str, python: str, limits: Limits) -> str | None:
    """Why a pin cannot be installed here. Unless it has a wheel, uv gets to try."""
    version, release = exact_version(pin), release_of(pin, limits)
    if not version or (release and release.has_wheel(python)):
        return None
    try:
        store.ensure(Spec((pin,), python=python, exact=True, limits=limits.but_for([UNNAMED])))
    except Unsolvable as error:
        if uv.LOG_IN in str(error) and limits.indexes_for(pin) != USUAL:
            raise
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
    origins = tuple(Origin(name, other.limits.indexes_for(pin)) for name, pin in borrowed.items())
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
    frozen, limits = [*side.frozen, *borrowed.values()], Limits(origins=origins) | side.limits
    return replace(side, frozen=frozen, limits=limits, untested=untested)


def _subject_of(side: Wanted, python: str, shared: Shared) -> Subject:
    """What a file or an interpreter describes, with any other words laid over it."""
    own, limits = side.built(python)
    if side.interpreter and not (own or side.frozen):
        subject = Subject(python=side.interpreter, env=shared.env)
        subject.spec = replace(subject.spec, limits=limits.of_places())  # for what is made from it
        return subject
    if not (own or side.is_whole or shared.requirements or shared.python):
        return Subject(env=shared.env)
    frozen = side.frozen
    if not frozen and side.interpreter:
        original = Subject(python=side.interpreter)
        frozen = list(original.pins.values())
        limits |= limits_within(original).but_for(list(map(package_of, own)))
    built = projects.of_sources(side.projects, python)
    # Each of these overrides the next.
    pins = own
    for lower in (frozen, built.requirements, shared.requirements):
        pins = Shared(requirements=lower).beside(pins)
    limits = limits.but_for_typed(side.requirements)
    subject = _built_from(side, pins, python, replace(shared, limits=limits))
    subject.untested = side.untested
    if side.locked:
        subject.has_own_lock = True
        subject.remarks.append(f"{side.name} follows its own lock file.")
        ours = tuple(map(package_of, built.requirements[: len(side.projects)]))
        subject.spec = replace(subject.spec, checked=ours)
    else:
        for project in side.projects:
            subject.remarks.append(f"{project} was built for {side.name}, which names it.")
    if side.left_out:
        lines = "; ".join(map(str, side.left_out))
        subject.remarks.append(
            f"Left out of {side.name}, as they cannot be installed here: {lines}."
        )
    return subject


def limits_within(home: Subject) -> Limits:
    """For an environment that is made from another: no index adds what that did not take from one.

    What it requires but lacks may have been in a folder that nothing tells the name of.
    """
    needs = [need for needs in home.environment.needs().values() for need in needs]
    lacking = {package_of(need.name) for need in needs} - home.packages.keys()
    direct = {name for name, pin in home.pins.items() if is_direct(pin)}
    own = replace(home.spec.limits, constraints=()).but_for(home.pins)
    pins = exact_pins(list(home.pins.values()))
    if home.environment.key:  # in a mix with another side, each package keeps its own indexes
        origins = tuple(Origin(pin, own.indexes_for(pin)) for pin in pins)
        own = Limits(origins=origins) | own
    else:
        own |= Limits(on_first_index=pins)
    return own | Limits(excluded=tuple(sorted(lacking | direct)))


def _built_from(side: Wanted, pins: list[str], python: str, shared: Shared) -> Subject:
    unnamed = [one for one in shared.limits.reserved if one.package == UNNAMED]
    if unnamed and not all(exact_version(pin) or is_direct(pin) for pin in pins):
        raise InputError(unnamed[0].refusal)
    shared = replace(shared, limits=shared.limits.but_for([UNNAMED]))
    if side.conda:
        subject = _from_conda(side, pins, shared)
    else:
        subject = Subject(*pins, python=python, env=shared.env)
    # It is to be as it was, even if broken.
    subject.spec = replace(subject.spec, checked=(), limits=shared.limits, exact=bool(unnamed))
    if unnamed:
        subject.remarks.append(
            f"The pins of {side.name} were installed as they are, even if they conflict, and"
            " nothing else: any other dependency may be the package of a line that names none."
        )
        return subject
    try:
        if pins:
            found = resolve(pins, installed.minor_of(python), limits=shared.limits)
            if not side.conda and set(found.pins.values()) == set(subject.spec.pip):
                subject.spec = replace(subject.spec, is_resolved=True, as_of=found.as_of)
    except BuildError:
        if not side.is_whole or not all(exact_version(pin) or is_direct(pin) for pin in pins):
            raise
        subject.spec = replace(subject.spec, exact=True)
        subject.remarks.append(
            f"The pins of {side.name} conflict or lack wheels, so they were installed as they are."
        )
    return subject
