"""Plain scripts with identical sides, under noise."""

import time
from collections import Counter

import workbook as wb
from benchmarks.common import Rows, noise, trials

# How many of the 200 comparisons each gets, and its text.
SCRIPTS = {
    "prints of times, versions and addresses": (
        50,
        """
import datetime, os, sys, time
start = time.perf_counter()
total = sum(i * i for i in range(300_000))
print(sys.version, datetime.datetime.now(), os.getpid(), object())
print(f"{total} in {time.perf_counter() - start:.3f} s")
""",
    ),
    "unseeded numbers in a session": (
        50,
        """
>>> import random
>>> rows = [random.random() for _ in range(50_000)]
>>> sorted(rows)[:3]
>>> {str(x)[:3] for x in rows}
""",
    ),
    "threads, a loop and a warning": (
        50,
        """
import concurrent.futures, warnings
def main():
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        sizes = list(pool.map(lambda n: len(str(3**n)), range(1500)))
    kept = []
    for i in range(200):
        kept.append(bytes(20_000))
    warnings.warn("this is old", FutureWarning)
if __name__ == "__main__":
    main()
""",
    ),
    "numpy, with threaded BLAS": (
        50,
        """
import numpy as np
x = np.random.rand(300, 300)
y = np.sort(x @ x, axis=None)
print(np.__version__, y[:3])
""",
    ),
}
BUDGET = 8


def run(scale: float) -> Rows:
    for name, (count, text) in SCRIPTS.items():
        workload, verdicts = wb.read_script("repro.py", text), Counter[str]()
        began, sides = time.monotonic(), [workload.on(wb.Subject(label=x)) for x in ("good", "bad")]
        with noise():
            for _ in range(trials(count, scale)):
                verdicts[wb.compare(*sides, budget=BUDGET).verdict] += 1
        counts = {word: verdicts[word] for word in ("reproduced", "inconclusive", "not_reproduced")}
        yield {
            "script": name,
            **counts,
            "mean seconds": round((time.monotonic() - began) / verdicts.total(), 1),
        }
