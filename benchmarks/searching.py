"""How long a search takes, beside a person's own loop or the work that it cannot avoid."""

import json
import shutil
import time
from pathlib import Path

from uv import find_uv_bin

from benchmarks.common import Rows, module, timed
from benchmarks.waiting import Watched, watched
from tests.support import FIXTURES, publish_wheels
from workbook.triage.candidates.releases import releases_from

REPORTS = FIXTURES / "reports"
EXPONENT = REPORTS / "numexpr-exponent-literal" / "repro.py"
# Packages that the script does not use, with what they require, make up the other differences.
BYSTANDERS = "black click flask httpx jinja2 jsonschema pydantic pytest requests rich sphinx tqdm"
GOOD, FIRST_BAD, BAD = "1.1.0", "1.3.0", "1.3.3"
GROUPED_SUM = """import pandas as pd
readings = pd.DataFrame({"site": [7, 7, 7, 9, 9], "load": [2.5, float("inf"), 4.0, 1.0, 3.0]})
print(readings.groupby("site")["load"].sum())
"""
LONG_SECONDS = 10


def run(scale: float) -> Rows:
    for part in (many_differences, hang, long_script):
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


def bisection(scale: float) -> Rows:
    """Over 15 releases of pandas, beside the bare loop. `scale` shortens the long script."""
    began = time.perf_counter()
    sum(range(10**8))
    count = int(10**8 * LONG_SECONDS * min(scale, 1) / (time.perf_counter() - began))
    Path("work").mkdir()  # apart from the two caches, or every run would get a copy of those
    Path("work/quick.py").write_text(GROUPED_SUM)
    Path("work/long.py").write_text(f"{GROUPED_SUM}sum(range({count}))\n")
    _search("work/quick.py")  # for its downloads, and to learn its Python
    built = next(Path("cache").glob("subjects/*/pyvenv.cfg")).parent
    python = (built / "bin" / "python").resolve()
    _bare_loop("work/quick.py", python)
    for script in ("work/quick.py", "work/long.py"):
        loop, found = _bare_loop(script, python), _search(script)
        for work, seconds in (("the release shown", found.first_finding), ("all", found.seconds)):
            row = _row(f"bisect with {script}: {work}", seconds, "the bare loop", loop)
            yield row | {"ratio": round(seconds / loop, 2)}


def _search(script: str) -> Watched:
    """With nothing in workbook's cache but any Python that it had to download."""
    for kept in Path("cache").glob("*"):
        if kept.name != "subjects":
            shutil.rmtree(kept)
    command = _afresh("bisect", script, "pandas", f"--good={GOOD}", f"--bad={BAD}")
    found = watched(["env", _own_downloads(), *command], sign=f"Probably pandas {FIRST_BAD}")
    assert f"The first bad release is pandas {FIRST_BAD}" in Path("printed").read_text()
    return found


def _bare_loop(script: str, python: Path) -> float:
    """`uv run` for each end and each step. uv keeps environments, with their bytecode."""
    versions = list(map(str, releases_from("pandas", GOOD, BAD)))
    for environments in Path("downloads").glob("environments-*"):
        shutil.rmtree(environments)
    uv_run = ["env", _own_downloads(), find_uv_bin(), "run", "--isolated", "--python", python]
    began = time.perf_counter()

    def printed(index: int) -> str:
        return timed(*uv_run, "--with", f"pandas=={versions[index]}", "python", script)[1]

    good, bad = 0, versions.index(BAD)
    expected = printed(good)
    assert printed(bad) != expected
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if printed(middle) == expected else (good, middle)
    assert versions[bad] == FIRST_BAD
    return time.perf_counter() - began


def _own_downloads() -> str:
    return f"UV_CACHE_DIR={Path('downloads').absolute()}"


def write_lists() -> int:
    """good.txt and bad.txt, between which EXPONENT broke. Returns how many pins differ."""
    Path("wanted.in").write_text("\n".join(["numexpr", *BYSTANDERS.split()]))
    for side, day in (("good", "2023-01-15"), ("bad", "2023-09-20")):
        options = ["--exclude-newer", day, "--no-annotate", "--no-header", "-o", f"{side}.txt"]
        timed(find_uv_bin(), "pip", "compile", "--python-version", "3.11", "wanted.in", *options)
    good, bad = (set(Path(f"{side}.txt").read_text().split()) for side in ("good", "bad"))
    return len(bad - good)


def many_differences() -> Rows:
    differences = write_lists()
    command = ["why", EXPONENT, "--good=good.txt", "--bad=bad.txt"]
    _, answer = _workbook(*command)
    assert [one["first_bad"] for one in answer["culprits"]] == ["2.8.6"]
    found = watched(_afresh(*command), sign="Probably numexpr (2.8.4 to 2.8.6)")
    yield _row(f"why, with {differences} differences", found.seconds)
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


def again(scale: float) -> Rows:
    """The same `why` a second time, which goes on from its stored runs."""
    for report, good, bad in (
        ("numexpr-exponent-literal", "numexpr==2.8.4", "numexpr==2.8.6"),
        ("pandas-groupby-sum-inf", "pandas==1.2.5", "pandas==1.3.3"),
    ):
        words = ["why", REPORTS / report / "repro.py", f"--good={good}", f"--bad={bad}", "--json"]
        command = ["env", "WORKBOOK_FORCE=0", *module("workbook"), *words]
        first, found = timed(*command, "--force")
        second, found_again = timed(*command)
        assert json.loads(found_again)["sentence"] == json.loads(found)["sentence"]
        yield _row(f"the same why again, on {bad}", second, "the first time", first)
