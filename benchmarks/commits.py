"""Bisecting a 10% step among 64 commits of a C extension, under noise."""

import os
import random
import time
from collections import Counter
from pathlib import Path
from unittest.mock import patch

import workbook as wb
from benchmarks.common import Rows, noise, trials
from tests.repositories import Repo, c_project

COMMITS, BRANCH, BROKEN = 64, range(24, 36), (15, 32, 47)
# The step is a commit's own number, so that one set of builds serves every trial.
WORK = (
    "import os, tiny\nUNITS = 11 if int(os.environ['STEP']) in tiny.included else 10\n\ndef"
    " case():\n    for _ in range(UNITS):\n        tiny.f()"
)


def repository() -> tuple[Repo, dict[int, str]]:
    """Each commit adds its number to `tiny.included`. Twelve are on a branch that is merged."""
    repo, commits, included = Repo("repo"), {}, {"main": [], "side": []}
    for number in range(COMMITS):
        branch = "side" if number in BRANCH else "main"
        if number in (BRANCH.start, BRANCH.stop):
            repo.git("switch", *(["--create", "side"] if branch == "side" else ["main"]))
        if number == BRANCH.stop + 4:
            commits[number] = repo.merge("side")
            continue
        included[branch].append(number)
        files = {
            f"{branch}.h": (
                f'#define {branch.upper()} "{included[branch]}"\n'
                + ("not C" if number in BROKEN else "")
            )
        }
        if not number:
            project = c_project("units.h")
            project["core.c"] = project["core.c"].replace(
                "PyLong_FromLong(UNITS)", 'PyUnicode_FromString(MAIN "+" SIDE)'
            )
            project["tiny.py"] += "\nincluded = eval(f())"
            files |= project | {
                "side.h": '#define SIDE "[]"\n',
                "units.h": '#define UNITS 10\n#include "main.h"\n#include "side.h"\n',
            }
        commits[number] = repo.commit(files)
    return repo, commits


def run(scale: float) -> Rows:
    repo, commits = repository()
    # Next to a commit that does not build, the right answer is a range.
    hidden = {BRANCH.stop + 4, *BROKEN, *(number + 1 for number in BROKEN)}
    steps = [number for number in range(1, COMMITS) if number not in hidden]
    for planted, count in ((True, 20), (False, 3)):
        outcomes, start = Counter[str](), time.monotonic()
        for trial in range(trials(count, scale)):
            step = random.Random(trial).choice(steps) if planted else -1
            with patch.dict(os.environ, WORKBOOK_CACHE=str(Path("cache").absolute())), noise():
                ends = commits[0], commits[COMMITS - 1]
                blamed = wb.bisect(
                    wb.Workload(source=WORK), repo.folder, *ends, env={"STEP": step}, budget=10
                ).first_bad
            outcomes[
                "right" if blamed == commits.get(step) else "wrong" if blamed else "unsure"
            ] += 1
        counts = {name: outcomes[name] for name in ("right", "unsure", "wrong")}
        yield {
            "step": "10%" if planted else "none",
            **counts,
            "mean seconds": round((time.monotonic() - start) / outcomes.total(), 1),
        }
