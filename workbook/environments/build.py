"""Installing a specification into a folder: uv for wheels, py-rattler for conda-forge."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from workbook.environments import installed, uv
from workbook.environments.resolve import (
    CURRENT_PYTHON,
    Resolution,
    as_given,
    resolutions,
    uv_options,
)
from workbook.environments.spec import Spec, exact_version
from workbook.errors import BuildError, Unsolvable, describe_exit
from workbook.host import reaper


def choices(spec: Spec, prefix: Path, holding: tuple[int, ...]) -> Iterator[Resolution]:
    """The Python and the pins, best first. Conda's packages go in now, as they bear on both."""
    version, as_of, python = spec.python, None, prefix / "bin" / "python"
    if spec.interpreter:
        version = installed.existing(spec.interpreter).python_version
    if spec.conda:
        wanted = [f"python={version}"] if version else ["python"] if spec.pip else []
        as_of = _install_conda([*spec.conda, *wanted], prefix, holding)
        version = installed.inspect(python).python_version if python.exists() else None
    if not spec.pip:
        yield Resolution(version or CURRENT_PYTHON, {}, as_of)
    elif spec.exact and version:
        yield replace(as_given(spec.pip, version), python=version)
    else:
        # A conda package's date is that of its latest rebuild, so a pip pin's is the better.
        dated = spec.as_of or (None if any(map(exact_version, spec.pip)) else as_of)
        for found in resolutions(spec.pip, version, dated):
            yield replace(found, python=version or found.python)


def create(prefix: Path, python: Path, version: str, holding: tuple[int, ...]) -> None:
    arguments = ["venv", "--no-project", "--clear", "--python", str(python), str(prefix)]
    uv.run(arguments, f"create an environment with Python {version}", holding)


def install(spec: Spec, resolution: Resolution, python: Path, holding: tuple[int, ...]) -> None:
    if not (pins := [*resolution.pins.values(), *spec.tools]):
        return

    def attempt(as_of: str | None) -> None:
        options = [
            "--python",
            str(python),
            "--no-deps",
            "--no-require-hashes",
            *uv_options(pins, as_of),
        ]
        uv.run(["pip", "install", *options, "--", *pins], f"install {spec}", holding)

    try:
        attempt(resolution.as_of)  # what comes as source is built with the tools of its time
    except Unsolvable:
        if not resolution.as_of:
            raise
        attempt(None)


def _install_conda(specs: list[str], prefix: Path, holding: tuple[int, ...]) -> str | None:
    command = [sys.executable, "-P", str(Path(__file__).with_name("conda_install.py")), str(prefix)]
    result = reaper.run([*command, *specs], os.environ, prefix.parent, holding)
    if result.returncode:
        cause = re.sub(r"\w+://[^\s)]+", "<address>", " ".join(result.stderr.split()))[:700]
        raise BuildError(
            f"Cannot install {', '.join(specs)} from conda-forge:"
            f" {cause.rstrip('.') or describe_exit(result.returncode)}. Check the names and"
            " versions, the network (or set WORKBOOK_CONDA_CHANNEL to a mirror) and the free disk"
            " space."
        )
    return result.stdout.strip() or None


def local_python(version: str) -> Path | None:
    """An interpreter of that version on this machine. pyenv's shims are passed over."""
    name = "python" + ".".join(version.split(".")[:2])
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [Path(sys.base_prefix) / "bin", *sorted(pyenv.glob("versions/*/bin"), reverse=True)]
    folders += [Path(entry) for entry in os.get_exec_path() if not entry.endswith("shims")]
    for candidate in (folder / name for folder in folders):
        with suppress(BuildError, OSError):
            if candidate.is_file():
                found = installed.existing(candidate.resolve())
                if f"{found.python_version}.".startswith(f"{version}."):
                    return found.python
    return None
