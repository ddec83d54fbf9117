"""What a `%%sides` cell costs beyond its own work, from a front end's request to the reply."""

import os
import time
from pathlib import Path
from statistics import median

from jupyter_client.manager import run_kernel

from benchmarks.common import Rows, trials

CELLS = {"a number": "1 + 1", "a table that differs": "pd.get_dummies(frame)"}
SET_UP = [
    "%load_ext workbook",
    "%sides pandas==1.5.3 pandas==2.2.3",
    "%%sides\nframe = pd.DataFrame({'n': range(20), 'kind': list('abcd') * 5})",
]


def run(scale: float) -> Rows:
    for files in (0, 5000):
        for number in range(files):
            Path(f"{number}.txt").touch()
        with run_kernel(cwd=os.getcwd()) as client:
            for cell in SET_UP:
                _milliseconds(client, cell)
            for name, code in CELLS.items():
                costs = [
                    _milliseconds(client, f"%%sides\n{code}") for _ in range(trials(30, scale))
                ]
                yield {
                    "cell": name,
                    "files in the folder": files,
                    "median (ms)": round(median(costs)),
                    "slowest (ms)": round(max(costs)),
                }


def _milliseconds(client, cell: str) -> float:
    start = time.perf_counter()
    reply = client.execute_interactive(cell, output_hook=lambda message: None)["content"]
    if reply["status"] != "ok":
        raise RuntimeError(f"{cell} failed: {reply}")
    return 1000 * (time.perf_counter() - start)
