"""Installing a specification into a folder: uv for wheels, py-rattler for conda-forge."""

import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from workbook.environments import installed, uv
from workbook.environments.resolve import CURRENT_PYTHON, Resolution, as_given, resolve
from workbook.environments.spec import Spec
from workbook.errors import BuildError, describe_exit
from workbook.host import reaper


def choose(spec: Spec, prefix: Path, holding: tuple[int, ...]) -> tuple[str, Resolution]:
    """The Python's version and the pins. Conda's packages are installed, since they decide both."""
    version, as_of, python = spec.python, None, prefix / "bin" / "python"
    if spec.interpreter:
        version = installed.existing(spec.interpreter).python_version
    if spec.conda:
        wanted = [f"python={version}"] if version else ["python"] if spec.pip else []
        as_of = _install_conda([*spec.conda, *wanted], prefix, holding)
        version = installed.inspect(python).python_version if python.exists() else None
    if not spec.pip:
        return version or CURRENT_PYTHON, Resolution("", {}, as_of)
    if spec.exact and version:
        return version, as_given(spec.pip, version)
    resolution = resolve(spec.pip, version, spec.as_of or as_of)
    return version or resolution.python, resolution


def create(prefix: Path, python: Path, version: str, holding: tuple[int, ...]) -> None:
    arguments = ["venv", "--no-project", "--python", str(python), str(prefix)]
    uv.run(arguments, f"create an environment with Python {version}", holding)


def install(spec: Spec, resolution: Resolution, python: Path, holding: tuple[int, ...]) -> None:
    if resolution.pins:
        pins = ["--no-deps", "--", *resolution.pins.values()]
        uv.run(["pip", "install", "--python", str(python), *pins], f"install {spec}", holding)


def _install_conda(specs: list[str], prefix: Path, holding: tuple[int, ...]) -> str | None:
    command = [sys.executable, "-P", str(Path(__file__).with_name("conda_install.py")), str(prefix)]
    result = reaper.run([*command, *specs], os.environ, prefix.parent, holding)
    if result.returncode:
        cause = re.sub(r"\w+://[^\s)]+", "<address>", " ".join(result.stderr.split()))[:700]
        raise BuildError(
            f"Cannot install {', '.join(specs)} from conda-forge: "
            f"{cause.rstrip('.') or describe_exit(result.returncode)}. "
            "Check the names and versions, the network and the free disk space."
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
