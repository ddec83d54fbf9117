"""Every command and the notebook's calls, on a small workload and on several large ones."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

import workbook as wb
from benchmarks.common import Rows, module, timed
from tests.support import publish_wheels, write_notebook

# Each prints something that turns on `tiny.f()`, which gives 1 up to release 4, and then 2.
CELLS = {
    "two lines": ["print(1 + tiny.f())"],
    "50,000 printed lines": [
        "for i in range(50_000):\n    print(i, i / 2 + tiny.f() * (i == 777), 'loss')"
    ],
    "50,000 dicts": [
        "rows = [{'id': i, 'name': f'n{i}', 'tags': [i, i + 1]} for i in range(50_000)]",
        "rows[777]['id'] += tiny.f()",
        "print(sum(row['id'] for row in rows))",
    ],
    "2,000 written files": [
        "for i in range(2000):\n    open(f'{i}.txt', 'w').write(str(i + tiny.f() * (i == 777)))"
    ],
}
SIDES = ("tiny==1", "tiny==8")


def run(scale: float) -> Rows:
    sources = {str(n): f"def f(): return {1 + (n > 4)}" for n in range(1, 9)}
    os.environ["UV_DEFAULT_INDEX"] = publish_wheels(Path("index").absolute(), "tiny", sources)
    os.environ["WORKBOOK_CACHE"] = str(Path("cache").absolute())
    try:
        for number, (name, cells) in enumerate(CELLS.items()):
            os.mkdir(str(number))
            with chdir(str(number)):
                Path("job.py").write_text("\n".join(["import tiny", *cells]))
                yield _searches(name, "job.py")
        cells = ["import tiny", *(f"{n} + tiny.f() * {n == 77}" for n in range(200))]
        os.mkdir("notebook")
        with chdir("notebook"):
            yield _searches("a notebook of 200 cells", str(write_notebook("job.ipynb", *cells)))
    finally:
        del os.environ["UV_DEFAULT_INDEX"], os.environ["WORKBOOK_CACHE"]


def _searches(name: str, file: str) -> dict[str, object]:
    good, bad = SIDES
    ends = [f"--good={good}", f"--bad={bad}"]
    workload = wb.read_script(file)
    seconds = {
        "compare": _command("compare", file, *ends, "--expect=reproduced"),
        "bisect": _command("bisect", file, "tiny", *ends),
        "why": _command("why", file, *ends),
        "recheck": _command("recheck"),
        "report": _command("report", "outputs"),
        "wb.compare": _call(lambda: wb.compare(*(workload.on(wb.Subject(x)) for x in SIDES))),
        "wb.bisect": _call(lambda: wb.bisect(workload, "tiny", "1", "8")),
        "wb.why": _call(lambda: wb.why(workload, good, bad)),
    }
    return {"workload": name} | {key: round(value, 1) for key, value in seconds.items()}


def others(scale: float) -> Rows:
    """Those that take no workload."""
    for words in (
        ["list"],
        ["envs"],
        ["doctor"],
        ["new", "demo"],
        ["copy", "tutorial"],
        ["run", "demo"],
        ["refresh", "notebooks/demo.ipynb"],
        ["shell", sys.executable, "--", "true"],
    ):
        yield {"command": words[0], "seconds": round(_command(*words), 1)}


def _command(*words: str) -> float:
    return timed(*module("workbook"), *words)[0]


def _call(function: Callable[[], object]) -> float:
    began = time.perf_counter()
    function()
    return time.perf_counter() - began
