"""`compare` and `bisect` as plans for their bundled notebooks."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from workbook.batch.plan import Plan, Point
from workbook.environments.spec import checked_requirement, checked_spec
from workbook.errors import InputError, at_least
from workbook.files import read_text
from workbook.intake import snippets
from workbook.measure import kinds
from workbook.records import ipynb
from workbook.records.model import Parameters
from workbook.search.releases import releases_from
from workbook.subjects.subject import checked_variables

NOTEBOOKS = Path(__file__).with_name("notebooks")
BUDGETS_A_TIMEOUT = 20


@dataclass(frozen=True)
class Request:
    """The options that the commands share."""

    script: Path
    measure: str
    python: str | None
    requirements: list[str]
    env: dict[str, str]
    threshold: float
    budget: float
    profile: bool
    command: str  # as it was typed, for the report


def comparison(
    request: Request,
    good: str | None,
    bad: str | None,
    good_env: dict[str, str],
    bad_env: dict[str, str],
) -> Plan:
    for side, requirement in (("good", good), ("bad", bad)):
        if requirement and re.fullmatch(r"[\d.]+", requirement):
            raise InputError(
                f"--{side} {requirement} names no package. Write it as pandas=={requirement}."
            )
    sides = {"good": good and checked_requirement(good), "bad": bad and checked_requirement(bad)}
    return _plan(
        "compare",
        request,
        {**sides, "good_env": checked_variables(good_env), "bad_env": checked_variables(bad_env)},
        1,
    )


def bisection(request: Request, package: str, good: str, bad: str, find_fix: bool) -> Plan:
    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?(\[[\w,-]+\])?", package):
        raise InputError(
            f"'{package}' is not a package's name. Give the name alone, such as pandas."
        )
    good, bad = (version.removeprefix(f"{package}==") for version in (good, bad))
    own = {"package": package, "good": good, "bad": bad, "find_fix": find_fix}
    plan = _plan("bisect", request, own, 30)
    releases_from(package, good, bad)
    return plan


def _plan(command: str, request: Request, own: Parameters, steps: int) -> Plan:
    kinds.named(request.measure)
    at_least(1, threshold=request.threshold)
    at_least(0.001, budget=request.budget)
    spec = checked_spec(request.requirements, (), request.python, None)
    source = snippets.to_workload(read_text(request.script), str(request.script), request.measure)
    script = os.path.abspath(request.script)  # so that scrubbing recognises it
    parameters = own | {
        "script": script,
        "source": source,
        "measure": request.measure,
        "python": spec.python,
        "requirements": list(spec.pip),
        "env": checked_variables(request.env),
        "threshold": request.threshold,
        "budget": request.budget,
        "profile": request.profile,
    }
    return Plan(
        name=f"{command}-{re.sub(r'[^A-Za-z0-9_.-]+', '-', request.script.stem)[:80]}",
        notebook=ipynb.read(NOTEBOOKS / f"{command}.ipynb"),
        folder=Path.cwd(),
        points=[Point(parameters)],
        rerun=request.command,
        timeout=steps * max(1800, BUDGETS_A_TIMEOUT * request.budget),
    )
