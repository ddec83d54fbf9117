"""Whether an environment's packages import, and which package is at fault if they do not."""

import os
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass

from workbook.environments import modules
from workbook.environments.installed import Environment
from workbook.errors import describe_exit
from workbook.host import reaper
from workbook.host.sandbox import Sandbox

IMPORT_SECONDS = 300
MAX_CAUSE_LENGTH = 300
# Wheels also install private modules, and folders that were packed by mistake.
NOT_THE_PACKAGE = re.compile(
    r"_|(tests?|docs?|examples?|benchmarks?|scripts?|bin|tools|include|lib)$"
)


@dataclass(frozen=True)
class Breakage:
    package: str
    culprit: str  # the package in whose code it failed
    sentence: str
    lacking: str | None  # the requirement of a known package that it imports, and forgot


def check(environment: Environment, packages: Iterable[str]) -> Breakage | None:
    """What is wrong with the first of these packages that does not import."""
    owners = environment.modules()
    for package in packages:
        module = _main_module(package, owners)
        if module:
            result = _try_import(environment, module)
            # A write that we refused is no breakage. A real run may be allowed it, or will say so.
            if result.returncode and "PermissionError" not in result.stderr:
                return _explain(package, result, owners, environment.packages())
    return None


def _main_module(package: str, owners: dict[str, str]) -> str | None:
    installed = [name for name, owner in owners.items() if owner == package]
    known = [
        name
        for name in installed
        if package in (name.replace("_", "-").lower(), modules.provider(name))
    ]
    plausible = [name for name in installed if not NOT_THE_PACKAGE.match(name)]
    return min(known or plausible, key=len, default=None)


def _try_import(environment: Environment, module: str) -> subprocess.CompletedProcess[str]:
    # A kernel sets MPLBACKEND to a module that only workbook's own environment has.
    ours = ("PYTHON", "MPLBACKEND")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    command = [str(environment.python), "-s", "-X", "faulthandler", "-c", f"import {module}"]
    with reaper.scratch() as folder:
        variables["TMPDIR"] = str(folder)
        sandbox = Sandbox([str(folder), str(environment.prefix)])
        return reaper.run(command, variables, folder, timeout=IMPORT_SECONDS, start=sandbox.popen)


def _explain(
    package: str,
    result: subprocess.CompletedProcess[str],
    owners: dict[str, str],
    versions: dict[str, str],
) -> Breakage:
    errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\b.*", result.stderr)
    cause = errors[-1][:MAX_CAUSE_LENGTH] if errors else f"it {describe_exit(result.returncode)}"
    # The blame goes to a module that lacks a wanted name, or else to the traceback's last one.
    suspects = re.findall(r"(?:from|module) '(\w+)", cause)
    suspects += reversed(re.findall(r'File "[^"]*-packages/(\w+)', result.stderr))
    culprit = next((owners[module] for module in suspects if owners.get(module)), package)
    where = "" if culprit == package else f", in its dependency {culprit} {versions[culprit]}"
    sentence = f"{package} {versions[package]} cannot be imported{where}: {cause}"
    absent = re.findall(r"No module named '(\w+)'", result.stderr)
    not_installed = [module for module in absent if modules.provider(module) not in versions]
    lacking = next(filter(None, map(modules.requirement, not_installed)), None)
    return Breakage(package, culprit, sentence, lacking)
