"""How long a search takes, beside a person's own loop or the work that it cannot avoid."""

import json
import shutil
import time
from pathlib import Path

from uv import find_uv_bin

from benchmarks.common import Rows, module, timed
from benchmarks.waiting import watched
from tests.support import FIXTURES, publish_wheels
from workbook.triage.candidates.releases import releases_from

REPORTS = FIXTURES / "reports"
# Packages that the script does not use, with what they require, make up the other differences.
BYSTANDERS = "black click flask httpx jinja2 jsonschema pydantic pytest requests rich sphinx tqdm"


def run(scale: float) -> Rows:
    for part in (bisection, many_differences, hang, long_script):
        yield from part()


def _row(work: str, ours: float, other: str = "", theirs: float = 0) -> dict[str, object]:
    its = round(theirs, 1) if other else ""
    return {"work": work, "workbook (s)": round(ours, 1), "against": other, "its (s)": its}


def _afresh(*words: object, index: str = "") -> list[str]:
    """The command. Downloads and Pythons are kept from before, and subjects are not."""
    cache = Path("cache").absolute()
    for built in cache.glob("subjects/*/pyvenv.cfg"):
        shutil.rmtree(built.parent)
    env = ["env", f"WORKBOOK_CACHE={cache}", *([f"UV_DEFAULT_INDEX={index}"] if index else [])]
    return [*env, *module("workbook"), *map(str, words)]


def _workbook(*words: object, index: str = "") -> tuple[float, dict]:
    seconds, output = timed(*_afresh(*words, index=index), "--json")
    return seconds, json.loads(output)


def bisection() -> Rows:
    script = REPORTS / "pandas-groupby-sum-inf" / "repro.py"
    command = ["bisect", script, "pandas", "--good=1.1.0", "--bad=1.3.3", "--measure=value"]
    _, answer = _workbook(*command)
    found = watched(_afresh(*command), sign="The first bad release is pandas 1.3.0")
    (python, *_) = Path("cache").absolute().glob("subjects/*/lib/*/site-packages/pandas")
    _by_hand(script, python.parents[3] / "bin" / "python")
    floor, first_bad = _by_hand(script, python.parents[3] / "bin" / "python")
    assert answer["first_bad"] == first_bad == "1.3.0"
    yield _row("bisect over 16 releases of pandas", found.seconds, "a loop by hand", floor)
    yield _row("its release on the terminal", found.first_finding or found.seconds)


def _by_hand(script: Path, python: Path) -> tuple[float, str]:
    """One environment and one run for each step, the two ends included."""
    versions = list(map(str, releases_from("pandas", "1.1.0", "1.3.3")))
    uv, began = find_uv_bin(), time.perf_counter()

    def printed(index: int) -> str:
        timed(uv, "venv", "--clear", "--python", python, "by-hand")
        pins = [f"pandas=={versions[index]}", "numpy==1.19.5"]
        timed(uv, "pip", "install", "--python", "by-hand/bin/python", *pins)
        return timed("by-hand/bin/python", "-c", f"{script.read_text()}\nprint(case())")[1]

    good, bad = 0, versions.index("1.3.3")
    expected = printed(good)
    assert printed(bad) != expected
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if printed(middle) == expected else (good, middle)
    return time.perf_counter() - began, versions[bad]


def many_differences() -> Rows:
    Path("wanted.in").write_text("\n".join(["numexpr", *BYSTANDERS.split()]))
    for side, day in (("good", "2023-01-15"), ("bad", "2023-09-20")):
        options = ["--exclude-newer", day, "--no-annotate", "--no-header", "-o", f"{side}.txt"]
        timed(find_uv_bin(), "pip", "compile", "--python-version", "3.11", "wanted.in", *options)
    good, bad = (set(Path(f"{side}.txt").read_text().split()) for side in ("good", "bad"))
    script = REPORTS / "numexpr-exponent-literal" / "repro.py"
    command = ["why", script, "--good=good.txt", "--bad=bad.txt"]
    _, answer = _workbook(*command)
    assert [one["first_bad"] for one in answer["culprits"]] == ["2.8.6"]
    found = watched(_afresh(*command), sign="numexpr (2.8.4 to 2.8.6) brings")
    yield _row(f"why, with {len(bad - good)} differences", found.seconds)
    yield _row("its culprit on the terminal", found.first_finding or found.seconds)


def hang() -> Rows:
    code = "import time\ndef f(): time.sleep({})"
    sources = {str(n): code.format(0.1 if n < 4 else 9999) for n in range(1, 33)}
    index = publish_wheels(Path("index").absolute(), "tiny", sources)
    Path("hang.py").write_text("import tiny\ntiny.f()\n")
    seconds, answer = _workbook("bisect", "hang.py", "tiny", "--good=1", "--bad=32", index=index)
    assert answer["first_bad"] == "4"
    yield _row("bisect of a hang over 32 releases", seconds, "two waits of 30 s", 60)


def long_script() -> Rows:
    seconds = {}
    for count in (200, 2000):
        lines = [f"v{n % 50} = total * {n}" if n % 2 else f"total += {n}" for n in range(count)]
        lines[:2] = ["import os", "total = 0"]
        lines[count * 3 // 4] = "total += int(os.environ['K'])"
        Path("long.py").write_text("\n".join([*lines, "print(total)"]))
        seconds[count], answer = _workbook("why", "long.py", "--good-env=K=1", "--bad-env=K=2")
        assert answer["divergence"]["line"] == count * 3 // 4 + 1, answer
    yield _row("why on 2,000 statements", seconds[2000], "on 200", seconds[200])
