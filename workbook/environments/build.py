"""Installing a specification into a folder: uv for wheels, py-rattler for conda-forge."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from workbook.credentials import hidden_in_text
from workbook.environments import installed, listings, namesakes, retry, uv
from workbook.environments.resolve import (
    CURRENT_PYTHON,
    Resolution,
    as_given,
    date_options,
    days_of_tools,
    resolutions,
)
from workbook.environments.spec import (
    MAX_NAMED,
    Spec,
    applies,
    exact_version,
    minor_version,
    package_of,
)
from workbook.errors import BuildError, describe_exit
from workbook.host import reaper
from workbook.text import abridged

MAX_CAUSE_LENGTH = 700


def resolutions_to_try(spec: Spec, prefix: Path, locks: tuple[int, ...]) -> Iterator[Resolution]:
    """The Python and the pins, best first. Conda's packages go in now, as they bear on both.

    `locks` are file descriptors, which an installer keeps open for as long as it runs.
    """
    version, conda_day, python = spec.python, None, prefix / "bin" / "python"
    condas_own: set[str] = set()
    if spec.interpreter:
        version = installed.existing(spec.interpreter).python_version
    if spec.conda:
        packages = list(spec.conda)
        if version:
            packages.append(f"python={version}")
        elif spec.pip:
            packages.append("python")
        conda_day = _install_conda(packages, prefix, locks)
        version = None
        if python.exists():
            environment = installed.inspect(python)
            version = environment.python_version
            condas_own = environment.portable().keys() - set(map(package_of, spec.pip))
    if not spec.pip:
        yield Resolution(version or CURRENT_PYTHON, {}, conda_day)
    elif spec.is_resolved and version:
        yield Resolution(version, {package_of(pin): pin for pin in spec.pip}, spec.as_of)
    elif spec.exact and version:  # these very pins, with nothing to resolve
        yield replace(as_given(spec.pip, version, spec.limits), python=version)
    else:
        as_of = spec.as_of
        # A conda package's date is that of its latest rebuild, so a pip pin's is the better.
        if not as_of and not any(map(exact_version, spec.pip)):
            as_of = conda_day
        for resolution in resolutions(spec.pip, version, as_of, limits=spec.limits):
            # A dependency that was installed over conda's would bring another BLAS.
            pins = {name: pin for name, pin in resolution.pins.items() if name not in condas_own}
            yield replace(resolution, python=version or resolution.python, pins=pins)


def create(prefix: Path, python: Path, version: str, locks: tuple[int, ...]) -> None:
    arguments = ["venv", "--no-project", "--clear", "--python", str(python), str(prefix)]
    uv.run(arguments, f"create an environment with Python {version}", locks)


def install(spec: Spec, resolution: Resolution, python: Path, locks: tuple[int, ...]) -> None:
    pins = [*resolution.pins.values(), *spec.tools]
    if not pins:
        return

    def attempt(as_of: str | None) -> None:
        # A user's own settings may ask for hashes that the pins lack.
        options = ["--python", str(python), "--no-require-hashes", "--verify-hashes"]
        options += date_options(pins, as_of)
        namesakes.install(options, pins, spec.limits, f"install {spec}", locks)

    def days() -> Iterator[str | None]:
        yield resolution.as_of
        yield from days_of_tools(pins, minor_version(resolution.python), spec.limits)

    listings.require_no_stall(spec.limits.indexes)
    retry.with_tools_of(days(), attempt)


def require_what_was_asked(spec: Spec, environment: installed.Environment) -> None:
    """An override in someone's uv.toml beats even an exact pin."""
    held, python = environment.packages(), minor_version(environment.python_version)
    for text in spec.pip:
        wanted, version = Requirement(text).specifier, held.get(package_of(text))
        if not wanted or not applies(text, python):
            continue
        if version and wanted.contains(version, prereleases=True):
            continue
        raise BuildError(
            f"{hidden_in_text(text)} was asked for, but uv installed {version or 'none'}. Remove"
            " any override or exclusion of it from your uv.toml."
        )


def _install_conda(specs: list[str], prefix: Path, locks: tuple[int, ...]) -> str | None:
    """Returns the day that the dependencies are from, if they are not today's."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("conda_install.py")), str(prefix)]
    result = reaper.run([*command, *specs], os.environ, prefix.parent, locks)
    if result.returncode:
        cause = uv.without_addresses(" ".join(result.stderr.split()))[:MAX_CAUSE_LENGTH]
        raise BuildError(
            f"Cannot install {abridged(specs, MAX_NAMED)} from conda-forge:"
            f" {cause.rstrip('.') or describe_exit(result.returncode)}. Check the names and"
            " versions, the network (or set WORKBOOK_CONDA_CHANNEL to a mirror) and the free disk"
            " space."
        )
    return result.stdout.strip() or None
