"""Public regressions with known answers, through `why`."""

import json
import re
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
    command = [*module("workbook"), "why", *case["arguments"], "--no-shrink", "--json"]
    seconds, output = timed(*command, cwd=copy, check=False)
    answer = json.loads(output or "{}")
    page = "".join(path.read_text() for path in copy.glob("outputs/why-*.html"))
    advice = re.search(r"To get working again.*?</dd>", page)
    wrong = _wrong_parts(case, answer, advice[0] if advice else "")
    return {"report": folder.name, "wrong": ", ".join(wrong) or "none", "seconds": round(seconds)}


def _wrong_parts(case: dict[str, Any], answer: dict[str, Any], advice: str) -> list[str]:
    culprits = answer.get("culprits", [])
    release = case["first_fixed"] or case["last_good"]
    is_right = {
        "verdict": answer.get("measures", {}).get(case["measure"]) == "reproduced",
        "culprit": [culprit.get("package") for culprit in culprits] == [case["package"]],
        "release": [culprit["first_bad"] for culprit in culprits] == [case["first_bad"]],
        "advice": f"{case['package']}=={release}" in re.findall(r"[\w.=-]+", advice),
    }
    return [part for part, right in is_right.items() if not right]
