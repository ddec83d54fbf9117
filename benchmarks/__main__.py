"""Run parts of the benchmark, and print and keep their tables."""

import argparse
import compileall
import os
from pathlib import Path

from benchmarks import (
    bisecting,
    causes,
    commands,
    commits,
    docstrings,
    folders,
    live,
    referee,
    reports,
    runner,
    runs,
    scaling,
    scripts,
    searching,
    shrinking,
    verdicts,
    waiting,
    years,
)
from workbook.files import write_whole
from workbook.host import machine, reaper
from workbook.notebook.markup import table

ROOT = Path(__file__).parents[1]
PARTS = {
    "verdicts": verdicts.ours,
    "calibration": verdicts.calibration,
    "waiting": waiting.run,
    "twofold": waiting.twofold,
    "long_job": waiting.long_job,
    "bare_loop": searching.bisection,
    "searching": searching.run,
    "again": searching.again,
    "runs": runs.run,
    "scaling": scaling.run,
    "commands": commands.run,
    "other_commands": commands.others,
    "first_report": waiting.first_report,
    "folders": folders.run,
    "live": live.run,
    "peers": verdicts.peers,
    "bisect": bisecting.run,
    "flaky": bisecting.flaky,
    "scripts": scripts.run,
    "referee": referee.run,
    "docstrings": docstrings.identical,
    "docstrings_across_releases": docstrings.neighbours,
    "commits": commits.run,
    "years": years.run,
    "runner": runner.run,
    "reports": reports.run,
    "causes": causes.run,
    "shrinking": shrinking.run,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of trials")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    # Every tool gets to use bytecode, as it would once installed.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["WORKBOOK_FORCE"] = "1"  # or a command that is repeated would make no run
    compileall.compile_dir(ROOT / "workbook", quiet=1)
    print(machine.describe())
    for name in options.parts or PARTS:
        rows = []
        with reaper.scratch() as folder:
            os.chdir(folder)
            for row in PARTS[name](options.scale):
                rows.append(row)
                print(
                    name, *(f"{key}: {value}" for key, value in row.items()), sep=" | ", flush=True
                )
                text = table(list(rows[0]), [list(one.values()) for one in rows])
                write_whole(ROOT / "outputs" / "bench" / f"{name}.md", text + "\n")
            os.chdir(ROOT)


main()
