"""Whether an environment's packages import, and which package is at fault if they do not."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from workbook.environments import modules
from workbook.environments.installed import Environment
from workbook.errors import describe_exit
from workbook.host import reaper

IMPORT_SECONDS = 300
NOT_THE_PACKAGE = re.compile(
    r"_|(tests?|docs?|examples?|benchmarks?|scripts?|bin|tools|include|lib)$"
)


@dataclass(frozen=True)
class Breakage:
    package: str
    culprit: str  # the package in whose code it failed
    sentence: str
    lacking: str | None  # a known package that it imports, and forgot to require


def check(environment: Environment, packages: Iterable[str]) -> Breakage | None:
    owners, versions = environment.modules(), environment.packages()
    for package in packages:
        own = [name for name, owner in owners.items() if owner == package]
        known = [
            name
            for name in own
            if package in (name.replace("_", "-").lower(), modules.provider(name))
        ]
        if not (chosen := known or [name for name in own if not NOT_THE_PACKAGE.match(name)]):
            continue
        variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        command = [
            str(environment.python),
            "-s",
            "-X",
            "faulthandler",
            "-c",
            f"import {min(chosen, key=len)}",
        ]
        with reaper.scratch() as folder:
            result = reaper.run(command, variables, folder, timeout=IMPORT_SECONDS)
        if result.returncode:
            tops = re.findall(r'File "[^"]*-packages/(\w+)', result.stderr)
            errors = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\b.*", result.stderr)
            cause = errors[-1][:300] if errors else f"it {describe_exit(result.returncode)}"
            asked = re.findall(r"(?:from|module) '(\w+)", cause)  # it lacks a name that is wanted
            culprit = next((owners[x] for x in [*asked, *tops[::-1]] if owners.get(x)), package)
            where = (
                "" if culprit == package else f", in its dependency {culprit} {versions[culprit]}"
            )
            absent = re.findall(r"No module named '(\w+)'", result.stderr)
            lacking = next(filter(None, map(modules.provider, absent)), None)
            sentence = f"{package} {versions[package]} cannot be imported{where}: {cause}"
            return Breakage(package, culprit, sentence, None if lacking in versions else lacking)
    return None
