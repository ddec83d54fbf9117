"""Public reports with known answers, through `compare` and `bisect`."""

import json

from benchmarks.common import Rows, module, timed
from tests.support import FIXTURES
from workbook.subjects.script_source import ScriptSource

# The two ends, and the first bad release between them.
BISECTIONS = {
    "numexpr-exponent-literal": ("2.8.4", "2.8.6", "2.8.6"),
    "numpy-flat-assign-leak": ("2.3.0", "2.4.0", "2.4.0"),
    "pandas-groupby-sum-inf": ("1.2.0", "1.5.3", "1.3.0"),
    "pandas-read-csv-leak": ("2.1.4", "2.2.0", "2.2.0"),
    "pandas-to-dict-records": ("1.2.0", "1.3.0", "1.3.0"),
    "scipy-nnls-small": ("1.10.1", "1.14.1", "1.12.0"),
}


def run(scale: float) -> Rows:
    for folder in sorted((FIXTURES / "reports").iterdir()):
        case = json.loads((folder / "case.json").read_text())
        script, package = folder / "repro.py", case["package"]
        plain = not ScriptSource(script.read_text(), folder).defines_case
        common, options = ["--no-profile", "--json"], []
        common += [] if plain else [f"--measure={case['measure']}"]
        for side in ("good", "bad"):
            options.append(f"--{side}={package}=={case[side]}")
            options += [f"--{side}-env={k}={v}" for k, v in case.get(f"{side}_env", {}).items()]
        seconds, output = timed(*module("workbook"), "compare", script, *options, *common)
        answer = json.loads(output)
        known = "reproduced" if case["reproduces"] else "not_reproduced"
        found = answer["measures"].get(case["measure"]) if case["reproduces"] else answer["verdict"]
        yield _row(folder.name, "compare", found, known, answer, seconds)
        if folder.name in BISECTIONS:
            good, bad, first_bad = BISECTIONS[folder.name]
            ends = [f"--good={good}", f"--bad={bad}", "--find-fix"]
            seconds, output = timed(*module("workbook"), "bisect", script, package, *ends, *common)
            answer = json.loads(output)
            found, known = (
                f"{answer['first_bad']}, {answer['first_fixed']}",
                f"{first_bad}, {case['fixed']}",
            )
            yield _row(folder.name, "bisect", found, known, answer, seconds)


def _row(
    name: str, command: str, found: str, known: str, answer: dict[str, object], seconds: float
) -> dict[str, object]:
    result = {"found": found, "right": found == known, "seconds": round(seconds)}
    return {"report": name, "command": command, **result, "sentence": answer["sentence"]}
