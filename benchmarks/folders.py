"""What the private copy adds to `compare`, beside much data and beside many files."""

import os
import shutil
from pathlib import Path
from statistics import median

from benchmarks.common import Rows, module, timed, trials

SCRIPTS = {
    "plain": "import os\nprint(len(os.listdir()) > 0, sum(range(10**5)))",
    "marked": "def case(): return sum(range(10**5))",
}


def run(scale: float) -> Rows:
    beside = {"nothing": _nothing, "5 GB in 10 files": _data, "50,000 small files": _small_files}
    for name, fill in beside.items():
        (folder := Path("project")).mkdir()
        fill(folder)
        os.sync()
        row: dict[str, object] = {"beside": name}
        for kind, source in SCRIPTS.items():
            (folder / "repro.py").write_text(source)
            command = [*module("workbook"), "compare", "repro.py", "--expect", "not_reproduced"]
            seconds = [timed(*command, cwd=folder)[0] for _ in range(trials(3, scale))]
            row[f"{kind} script (s)"] = round(median(seconds), 1)
        yield row
        shutil.rmtree(folder)


def _nothing(folder: Path) -> None:
    pass


def _data(folder: Path) -> None:
    block = os.urandom(10**6)
    for number in range(10):
        with (folder / f"shard{number}.bin").open("wb") as file:
            file.writelines([block] * 500)


def _small_files(folder: Path) -> None:
    for number in range(50_000):
        path = folder / f"class{number // 100}" / f"{number}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(os.urandom(1000))
