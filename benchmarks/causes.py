"""Public regressions with known answers, through `why`."""

import json
import shutil
from pathlib import Path
from typing import Any

from benchmarks.common import Rows, module, timed
from tests.support import FIXTURES


def run(scale: float) -> Rows:
    for folder in sorted((FIXTURES / "causes").iterdir()):
        yield scored(folder)


def scored(folder: Path) -> dict[str, object]:
    """It works on a copy of the case, in the working folder."""
    case = json.loads((folder / "case.json").read_text())
    copy = shutil.copytree(folder, Path(folder.name))
    command = [*module("workbook"), "why", "--no-shrink", "--json", *case["arguments"]]
    seconds, output = timed(*command, cwd=copy, check=False)
    wrong = wrong_parts(case, json.loads(output or "{}"))
    return {"report": folder.name, "wrong": ", ".join(wrong) or "none", "seconds": round(seconds)}


def wrong_parts(case: dict[str, Any], answer: dict[str, Any]) -> list[str]:
    judge = _of_a_fault if case.get("reproduces", True) else _of_a_control
    return [part for part, is_right in judge(case, answer).items() if not is_right]


def _of_a_control(case: dict[str, Any], answer: dict[str, Any]) -> dict[str, bool]:
    return {
        "verdict": answer.get("verdict") == "not_reproduced",
        "culprit": not answer.get("culprits"),
        "advice": not answer.get("advice"),
    }


def _of_a_fault(case: dict[str, Any], answer: dict[str, Any]) -> dict[str, bool]:
    """`together_with` has the first bad release of each other package that the fault needs."""
    group = {case["package"]: case["first_bad"], **case.get("together_with", {})}
    culprits = answer.get("culprits", [])
    named = [{one.get("package"), *one.get("together_with", [])} for one in culprits]
    advice = answer.get("advice") or {"pins": [], "command": None}
    pin = f"{case['package']}=={case['first_fixed'] or case['last_good']}"
    moved = [one for one in advice["pins"] if one.partition("==")[0] in group]
    return {
        "verdict": answer.get("measures", {}).get(case["measure"]) == "reproduced",
        "culprit": named == [set(group)] * len(group),
        "release": {one.get("package"): one["first_bad"] for one in culprits} == group,
        "advice": moved == [pin] and pin in (advice["command"] or "").split(),
    }
