"""`compare` and `bisect` as plans for their bundled notebooks, and their records as answers."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbook.batch.plan import Plan, Point
from workbook.errors import InputError
from workbook.evidence import notebooks
from workbook.evidence.outputs import FORMAT
from workbook.evidence.records import Record
from workbook.files import read_text
from workbook.measure.result import at_least
from workbook.subjects.spec import checked_requirement, checked_spec
from workbook.subjects.subject import checked_variables
from workbook.triage import snippets

NOTEBOOKS = Path(__file__).with_name("notebooks")
BUDGETS_A_TIMEOUT = 20


@dataclass(frozen=True)
class Common:
    script: Path
    measure: str
    python: str | None
    requirements: list[str]
    env: dict[str, str]
    threshold: float
    budget: float
    profile: bool


def comparison(
    common: Common,
    good: str | None,
    bad: str | None,
    good_env: dict[str, str],
    bad_env: dict[str, str],
) -> Plan:
    words = []
    for side, requirement, variables in (("good", good, good_env), ("bad", bad, bad_env)):
        if requirement and re.fullmatch(r"[\d.]+", requirement):
            raise InputError(
                f"--{side} {requirement} names no package. Write it as pandas=={requirement}."
            )
        words += [f"--{side}", requirement] if requirement else []
        words += _repeated(f"--{side}-env", checked_variables(variables))
    sides = {"good": good and checked_requirement(good), "bad": bad and checked_requirement(bad)}
    return _plan("compare", common, sides | {"good_env": good_env, "bad_env": bad_env}, words, 1)


def bisection(common: Common, package: str, good: str, bad: str, find_fix: bool) -> Plan:
    from workbook.triage.bisection import releases_from

    if not re.fullmatch(r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?(\[[\w,-]+\])?", package):
        raise InputError(
            f"'{package}' is not a package's name. Give the name alone, such as pandas."
        )
    good, bad = (version.removeprefix(f"{package}==") for version in (good, bad))
    own = {"package": package, "good": good, "bad": bad, "find_fix": find_fix}
    words = [package, "--good", good, "--bad", bad, *["--find-fix"] * find_fix]
    plan = _plan("bisect", common, own, words, 30)
    releases_from(package, good, bad)
    return plan


def _plan(command: str, common: Common, own: dict[str, Any], words: list[str], steps: int) -> Plan:
    at_least(1, threshold=common.threshold)
    at_least(0.001, budget=common.budget)
    spec = checked_spec(common.requirements, (), common.python, None)
    source = snippets.to_workload(read_text(common.script), str(common.script), common.measure)
    script = os.path.abspath(common.script)  # so that scrubbing recognises it
    parameters = own | {
        "script": script,
        "source": source,
        "measure": common.measure,
        "python": spec.python,
        "requirements": list(spec.pip),
        "env": checked_variables(common.env),
        "threshold": common.threshold,
        "budget": common.budget,
        "profile": common.profile,
    }
    notebook = notebooks.read(NOTEBOOKS / f"{command}.ipynb")
    defaults = notebooks.parameter_defaults(notebook)
    for name in ("measure", "python", "threshold", "budget"):
        words = words + [f"--{name}", str(parameters[name])] * (parameters[name] != defaults[name])
    words += [word for one in common.requirements for word in ("--with", one)]
    words += _repeated("--env", common.env) + ["--no-profile"] * (not common.profile)
    return Plan(
        name=f"{command}-{re.sub(r'[^A-Za-z0-9_.-]+', '-', common.script.stem)[:80]}",
        notebook=notebook,
        folder=Path.cwd(),
        points=[Point(parameters)],
        rerun=shlex.join(["workbook", command, common.script.name, *words]),
        timeout=steps * max(1800, BUDGETS_A_TIMEOUT * common.budget),
    )


def _repeated(option: str, variables: dict[str, str]) -> list[str]:
    return [word for name, value in variables.items() for word in (option, f"{name}={value}")]


def summary(record: Record, keys: tuple[str, ...]) -> dict[str, Any]:
    """The command's JSON. A point that failed before its claim is inconclusive, with the reason."""
    claim = record["claims"][0] if record["claims"] else {}
    evidence = dict(claim.get("evidence") or {})
    evidence["ratio"] = evidence["value"] if evidence.get("unit") == "×" else None
    return {
        "format": FORMAT,
        "verdict": claim.get("verdict", "inconclusive"),
        **{key: evidence.get(key) for key in keys},
        "sentence": claim.get("sentence"),
        "status": record["status"],
        "reason": record["reason"],
    }


def explanation(record: Record) -> Iterator[str]:
    for claim in record["claims"]:
        yield f"\n{claim['statement']}: {claim['verdict'].replace('_', ' ')}.\n{claim['sentence']}"
    for note in record["notes"]:
        yield "\n" + re.sub(r"\\(\W|_)", r"\1", note["markdown"].split("\n\n")[0])
    output = (record["failure"] or {}).get("output", "")
    if "\n\n" in output:
        yield output.split("\n\n", 1)[1]
    texts = [record["reason"] or "", *(claim["sentence"] for claim in record["claims"])]
    if missing := re.search(r"No module named '(\w+)'", " ".join(texts)):
        yield f"If the script needs {missing[1]}, add the package that provides it with --with."
