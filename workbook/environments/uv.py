"""Running uv, and turning its failures into a cause and a fix."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from workbook.errors import CHECK_NETWORK, BuildError, IndexDown, Unsolvable, describe_exit
from workbook.host import reaper

LOG_IN = "Give uv the index's credentials."
FIXES = {
    r"No space left|os error 28": "Free some disk space (`workbook envs --prune`) and run again.",
    r"os error (13|30)\b": "Set WORKBOOK_CACHE and UV_CACHE_DIR to folders that you can write.",
    r"unexpected argument": "Upgrade uv to 0.9.25 or later.",
    r"Hash mismatch": "That is not the file that was locked. Check the index, or lock again.",
    r"\b40[13]\b": LOG_IN,
    r"Failed to (fetch|download)(?! and build)|error sending|\b[Nn]etwork\b|offline": (
        CHECK_NETWORK
    ),
    r"not found in the (package registry|provided)": "Check the package's name.",
    r"Failed to (download and )?build": (
        "Choose a release or a Python that has wheels, or add the build tools."
    ),
    r"no (usable )?wheels|Python version|requires Python": (
        "Choose a Python that it has wheels for."
    ),
}
CONFLICT = "Loosen or remove the pins that conflict."
OUTAGE = re.compile(r"error sending request|operation timed out|HTTP status server error")
MAX_CAUSE_LENGTH = 900
# These would point uv at our own environment, or put other packages in a subject than were asked.
NOT_PASSED_ON = re.compile(
    r"VIRTUAL_ENV|CONDA_PREFIX|PYTHON(PATH|HOME)"
    r"|UV_(PYTHON|OVERRIDE|CONSTRAINT|EXCLUDE|EXCLUDE_NEWER|RESOLUTION|TORCH_BACKEND|PROJECT)"
)


class Unbuildable(Unsolvable):
    """A release came as source, and did not build."""

    pin: str


def call(
    arguments: Sequence[str],
    locks: tuple[int, ...] = (),
    timeout: float | None = None,
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    environment = {
        name: value for name, value in os.environ.items() if not NOT_PASSED_ON.fullmatch(name)
    }
    environment |= variables or {}
    has_index = "UV_INDEX_URL" in environment or "UV_DEFAULT_INDEX" in environment
    if not has_index and environment.get("PIP_INDEX_URL"):  # uv does not read pip's variable
        environment["UV_DEFAULT_INDEX"] = environment["PIP_INDEX_URL"]
    command = [find_uv_bin(), "--color=never", "--no-python-downloads", *arguments]
    # An empty working folder keeps the settings of the user's own project out.
    with reaper.scratch() as folder:
        return reaper.run(command, environment, folder, locks, timeout)


def stored_login(url: str) -> dict[str, str]:
    """The headers for an address that `uv auth login` has credentials for."""
    command = [find_uv_bin(), "auth", "helper", "--protocol=bazel", "get"]
    with reaper.scratch() as folder:
        asked = json.dumps({"uri": url})
        result = subprocess.run(command, input=asked, capture_output=True, text=True, cwd=folder)
    headers = {} if result.returncode else json.loads(result.stdout)["headers"]
    return {name: values[0] for name, values in headers.items()}


def run(arguments: Sequence[str], goal: str, locks: tuple[int, ...] = ()) -> None:
    require_success(call(["--quiet", *arguments], locks), goal)


def require_success(result: subprocess.CompletedProcess[str], goal: str) -> None:
    if result.returncode:
        cause = " ".join(re.sub(r"[×╰─▶├│]|error:", " ", result.stderr).split())
        cause = cause or f"uv {describe_exit(result.returncode)}"
        fix = next((fix for sign, fix in FIXES.items() if re.search(sign, cause)), CONFLICT)
        cause = without_addresses(cause)
        if len(cause) > MAX_CAUSE_LENGTH:
            half = MAX_CAUSE_LENGTH // 2
            cause = f"{cause[:half]} … {cause[-half:]}"
        message = f"Cannot {goal}. {cause.rstrip('.')}. {fix}"
        if re.search("No solution found|Failed to build|build backend", result.stderr):
            if source := re.search(r"build `([\w.-]+==[^`]+)`", result.stderr):
                error = Unbuildable(message)
                error.pin = source[1]
                raise error
            raise Unsolvable(message)
        if OUTAGE.search(cause):
            raise IndexDown(message)
        raise BuildError(message)


def without_addresses(text: str) -> str:
    """One may name a private host or hold a token, and errors go into the record."""
    return re.sub(r"\w+://[^\s`)]+", "<address>", text)


def local_python(version: str) -> Path | None:
    """An interpreter of that version on this machine."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    folders = [Path(sys.base_prefix) / "bin", *sorted(pyenv.glob("versions/*/bin"), reverse=True)]
    # What one of pyenv's shims runs depends on the working folder, so they are passed over.
    folders += [Path(entry) for entry in os.get_exec_path() if not entry.endswith("shims")]
    options = ["--system", "--no-project", "--no-config", "--python-preference=system"]
    path = os.pathsep.join(map(str, folders))
    found = call(["python", "find", *options, f"cpython@{version}"], variables={"PATH": path})
    return None if found.returncode else Path(found.stdout.strip()).resolve()
