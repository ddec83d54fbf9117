"""Two subjects that differ in one package, and in as little else as can be."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib.metadata import distributions
from pathlib import Path

from workbook import progress
from workbook.environments import installed
from workbook.environments.resolve import Resolution, resolve, suitable_pythons
from workbook.environments.spec import checked_requirement, checked_spec, exact_version, package_of
from workbook.errors import BuildError, Failure, SubjectError
from workbook.host import lock
from workbook.subjects.subject import Subject
from workbook.subjects.workload import Workload


def matched_subjects(
    good: str | None,
    bad: str | None,
    *,
    python: str | Path | None = None,
    requirements: Sequence[str] = (),
    env: Mapping[str, object] | None = None,
) -> tuple[Subject, Subject]:
    """A subject for each requirement, on one Python and the same dependencies wherever that works.

    The older release gets dependencies of its time, and the newer one keeps those that suit it.
    A side with no requirement has only `requirements`; with none, it is the current environment.
    """
    if not good or not bad:
        good_side, bad_side = (
            Subject(*filter(None, [own]), *requirements, python=python, env=env)
            for own in (good, bad)
        )
        return good_side, bad_side
    spec = checked_spec(requirements, (), python, None)
    sides = [checked_requirement(good), checked_requirement(bad)]
    first, second = map(exact_version, sides)
    flipped = second is not None and (first is None or second < first)  # no pin means the newest
    older, newer = ([side, *spec.pip] for side in (sides[::-1] if flipped else sides))
    version = (
        installed.existing(spec.interpreter).python_version if spec.interpreter else spec.python
    )

    def subject(wanted: list[str], found: Resolution) -> Subject:
        pins = sorted(found.pins.values(), key=lambda pin: package_of(pin) != package_of(wanted[0]))
        return Subject(*pins, python=spec.python or found.python, env=env, as_of=found.as_of)

    with (
        lock.shared(),
        progress.step(f"Matching the dependencies of {good} and {bad}", off_clock=True),
    ):
        old, new = _on_one_python(older, newer, version)
        own = {package_of(side) for side in sides}
        if old.python == new.python and (apart := _apart(old, new) - own):
            # The newer release needed newer dependencies: the older one may accept them too.
            with suppress(BuildError):
                moved = resolve(older, old.python, new.as_of, prefer=_dependencies(new, older))
                closer = len(_apart(moved, new) - own) < len(apart)
                if closer and not import_failure(subject(older, moved), package_of(older[0])):
                    old = moved
    pair = subject(older, old), subject(newer, new)
    return (pair[1], pair[0]) if flipped else pair


def differences(good: Subject, bad: Subject) -> dict[str, tuple[str, str]]:
    """Python and each package whose version is not the same on both sides."""
    one, other = ({"Python": s.environment.python_version, **s.packages} for s in (good, bad))
    pairs = {name: (one.get(name, "absent"), other.get(name, "absent")) for name in one | other}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def import_failure(subject: Subject, package: str) -> Failure | None:
    """What happens on importing a package's modules, if they cannot be imported."""
    found = distributions(name=package, path=list(subject.environment.import_path))
    files = [file for distribution in found for file in distribution.files or []]
    tops = {file.parts[0].split(".")[0] for file in files if file.suffix in (".py", ".so")}
    modules = {name for name in tops if name.isidentifier() and not name.startswith(("_", "test"))}
    modules = modules & {package.replace("-", "_")} or modules
    imports = Workload(
        source="".join(f"import {name}\n" for name in sorted(modules)), name="imports"
    )
    try:
        with imports.launch(subject) as process:
            process.timeout = 300
            process.ready()
    except SubjectError as error:
        return error.failure
    return None


def _on_one_python(
    older: list[str], newer: list[str], python: str | None
) -> tuple[Resolution, Resolution]:
    if not python:
        fits_newer = suitable_pythons(newer)
        for common in [one for one in suitable_pythons(older) if one in fits_newer][:3]:
            with suppress(BuildError):
                return _on_one_python(older, newer, common)
    old = resolve(older, python)
    return old, resolve(newer, python, prefer=_dependencies(old, newer))


def _dependencies(found: Resolution, of: list[str]) -> dict[str, str]:
    return {name: pin for name, pin in found.pins.items() if name != package_of(of[0])}


def _apart(one: Resolution, other: Resolution) -> set[str]:
    return {
        name for name in one.pins.keys() & other.pins.keys() if one.pins[name] != other.pins[name]
    }
