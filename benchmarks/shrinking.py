"""Public reports, padded with unrelated code: how far `why` shrinks them, and shrinkray too."""

import ast
import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import workbook as wb
from benchmarks.common import Rows, module, timed
from tests.support import FIXTURES
from workbook.triage.telling.explanation import Explanation

REPORTS = [
    "numexpr-exponent-literal",
    "shapely-polygon-from-points",
    "pandas-csv-exponent-crash",
    "numpy-masked-invalid-scalar-mask",
    "scipy-factorial2-unsigned",
    "pandas-groupby-sum-inf",
    "statsmodels-power-warning",
    "numpy-flat-assign-leak",
    "pandas-to-dict-records",
    "shapely-polygon-creation",
]
SHRINKRAY_SECONDS = 60
PADDING = """\
import collections
def tally_{n}(words):
    counts = collections.Counter(word[0] for word in words)
    return sorted(counts.items(), key=lambda pair: -pair[1])
words_{n} = "the quick brown fox jumps over the lazy dog".split() * {n}
lengths_{n} = {{}}
for word_{n} in words_{n}:
    if len(word_{n}) > 3:
        lengths_{n}[word_{n}] = len(word_{n})
print("section {n}", tally_{n}(words_{n})[:2], sum(lengths_{n}.values()))
"""


def run(scale: float) -> Rows:
    for name in REPORTS:
        yield shrunk(name)


def padded(source: str) -> str:
    """With ten working sections of ten lines each, spread among its statements."""
    statements = [ast.get_source_segment(source, one) for one in ast.parse(source).body]
    parts = [[f"{statement}\n"] for statement in statements] + [[]]
    for number in range(10):
        parts[number % len(parts)].insert(0, PADDING.format(n=number + 1))
    return "".join(text for part in parts for text in part)


def shrunk(name: str) -> dict[str, object]:
    """It leaves the comment and the test in a folder of the report's name."""
    folder, case = Path(name), json.loads((FIXTURES / "reports" / name / "case.json").read_text())
    original = (FIXTURES / "reports" / name / "repro.py").read_text()
    folder.mkdir()
    (folder / "repro.py").write_text(padded(original))
    good, bad = (f"{case['package']}=={case[side]}" for side in ("good", "bad"))
    found = wb.why(wb.read_script(folder / "repro.py"), good, bad, measure=case["measure"])
    for file, text in found.files.items():
        (folder / file).write_text(text)
    smallest = found.smallest
    return {
        "report": name,
        "measure": case["measure"],
        "original lines": _count(original),
        "lines left": smallest and smallest.lines,
        "runs": smallest and smallest.runs,
        "seconds": smallest and round(smallest.seconds),
        "its test, by hand": _test_by_hand(found, folder) if found.test else "none",
        "shrinkray: lines, runs, seconds": _shrinkray(found, folder),
    }


def _count(source: str) -> int:
    return len(list(filter(str.strip, source.split("\n"))))


def _test_by_hand(found: Explanation, folder: Path) -> str:
    """Under pytest, in environments that uv makes from the two sides' pins."""
    outcomes = []
    for side in found.answer.blocks[0].closest.sides:
        subject = side.case.subject
        pins = [f"--with={pin}" for pin in ("pytest", *subject.pins.values())]
        python = subject.environment.python.resolve()
        uv = [*module("uv"), "run", "--no-project", "--isolated", f"--python={python}", *pins]
        command = [*uv, "python", "-m", "pytest", "regression-test.py"]
        status = subprocess.run(command, cwd=folder, capture_output=True).returncode
        outcomes.append({0: "passes", 1: "fails"}.get(status, f"status {status}"))
    return ", then ".join(outcomes)


def _shrinkray(found: Explanation, folder: Path) -> str:
    """It needs a test that someone writes, which is short only for an error."""
    if found.answer.blocks[0].lead.measure != "error":
        return ""
    good, bad = (
        side.case.subject.environment.python for side in found.answer.blocks[0].closest.sides
    )
    failure = found.answer.blocks[0].closest.first.failure
    sign = shlex.quote(failure.exception or "Fatal Python error")
    script, runs, test = (folder.absolute() / name for name in ("rayed.py", "runs", "test.sh"))
    is_called = not found.answer.blocks[0].closest.sides.bad.case.kind.is_script
    script.write_text((folder / "repro.py").read_text() + "case()\n" * is_called)
    test.write_text(
        f"#!/bin/sh\necho >> {runs}\n{bad} -X faulthandler rayed.py 2>&1 |"
        f" grep -q {sign} || exit 1\necho >> {runs}\n{good} rayed.py\n"
    )
    test.chmod(0o755)
    shrinkray = wb.Subject("shrinkray", python="3.12").prefix / "bin" / "shrinkray"
    limit = ["timeout", "--signal=INT", "--kill-after=10", SHRINKRAY_SECONDS]
    options = ["--ui=basic", "--parallelism=1", "--input-type=basename"]
    seconds, _ = timed(*limit, shrinkray, *options, test, script, cwd=folder, check=False)
    count = len(re.findall("\n", runs.read_text())) if runs.exists() else 0
    return f"{_count(script.read_text(errors='replace'))}, {count}, {seconds:.0f}"


if __name__ == "__main__":
    for report in sys.argv[1:]:
        print(shrunk(report), flush=True)
