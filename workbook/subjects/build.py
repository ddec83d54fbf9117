"""Installing a specification into a folder: uv for wheels, py-rattler for conda-forge."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbook.errors import BuildError
from workbook.subjects import installed, reaper, uv
from workbook.subjects.resolve import CURRENT_PYTHON, resolve
from workbook.subjects.spec import Spec


def install(
    spec: Spec, prefix: Path, holding: tuple[int, ...], ensure: Callable[[Spec], Path]
) -> dict[str, Any]:
    """Fill `prefix`, and return what to remember about it. `ensure` provides a missing Python."""
    python = prefix / "bin" / "python"
    version, as_of, base = spec.python, None, None
    if spec.interpreter:
        version = installed.existing(spec.interpreter).python_version
    if spec.conda:
        wanted = [f"python={version}"] if version else ["python"] if spec.pip else []
        as_of = _install_conda([*spec.conda, *wanted], prefix, holding)
        version = installed.existing(python).python_version if python.exists() else None
    resolution = resolve(spec.pip, version, spec.as_of or as_of) if spec.pip else None
    if not spec.conda:
        version = version or (resolution.python if resolution else CURRENT_PYTHON)
        interpreter = spec.interpreter or _local_python(version)
        if not interpreter:
            base = Spec(conda=(f"python={version}",))
            interpreter = ensure(base) / "bin" / "python"
        arguments = ["venv", "--no-project", "--python", str(interpreter), str(prefix)]
        uv.run(arguments, f"create an environment with Python {version}", holding)
    if resolution:
        as_of = resolution.as_of
        pins = ["--no-deps", "--", *resolution.pins.values()]
        uv.run(["pip", "install", "--python", str(python), *pins], f"install {spec}", holding)
    found = installed.existing.__wrapped__(python) if python.exists() else None
    return {
        "python": found.python_version if found else "",
        "import_path": found.import_path if found else [],
        "as_of": as_of,
        "base": base and base.key,
    }


def _install_conda(specs: list[str], prefix: Path, holding: tuple[int, ...]) -> str | None:
    command = [sys.executable, "-P", str(Path(__file__).with_name("conda_install.py")), str(prefix)]
    result = reaper.run([*command, *specs], os.environ, prefix.parent, holding)
    if result.returncode:
        cause = re.sub(r"\w+://[^\s)]+", "<address>", " ".join(result.stderr.split()))[:700]
        raise BuildError(
            f"Cannot install {', '.join(specs)} from conda-forge: "
            f"{cause.rstrip('.') or reaper.describe_exit(result.returncode)}. "
            "Check the names and versions, the network and the free disk space."
        )
    return result.stdout.strip() or None


def _local_python(version: str) -> Path | None:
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
