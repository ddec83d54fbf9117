"""How many runs of the workload an answer takes. Unlike seconds, these hold on any machine."""

import shutil
from contextlib import chdir
from typing import NamedTuple
from unittest.mock import patch

from uv import find_uv_bin

import workbook as wb
from benchmarks import searching
from benchmarks.common import Rows, timed
from tests.support import FIXTURES
from workbook import progress
from workbook.subjects import launch
from workbook.subjects.workload import Workload


class Counted(NamedTuple):
    culprits: dict[str, str]  # each one's first bad release
    until_shown: int
    in_all: int


def run(scale: float) -> Rows:
    differences = searching.write_lists()
    script = wb.read_script(searching.EXPONENT)
    counted = _why(script, "good.txt", "bad.txt", sign="Probably numexpr (")
    assert counted.culprits == {"numexpr": "2.8.6"}, counted
    yield _row(f"why, with {differences} differences", "its culprit", counted)

    with chdir(shutil.copytree(FIXTURES / "churn", "churn")):
        timed(find_uv_bin(), "lock", "--exclude-newer", "2025-07-01")
        timed(find_uv_bin(), "lock")
        counted = _why(wb.read_command("pytest"), "uv.lock", "today", sign="No test newly fails")
    assert counted.culprits == {"pandas": "3.0.0", "numpy": "2.4.0"}, counted
    yield _row("why, on seven tests and an old lock", "working pins", counted)

    with chdir("churn"):
        counted = _upgrade(wb.read_command("pytest"))
    assert counted.culprits == {"pandas": "3.0.0", "numpy": "2.4.0"}, counted
    yield _row("upgrade, on the same", "a lock that passes", counted)


def _row(work: str, shown: str, counted: Counted) -> dict[str, object]:
    return {
        "work": work,
        "shown": shown,
        "runs until then": counted.until_shown,
        "in all": counted.in_all,
    }


def _upgrade(workload: Workload) -> Counted:
    with patch.object(launch, "run", wraps=launch.run) as counter:
        found = wb.upgrade(workload)
    assert found.lock, found
    culprits = {one["package"]: one["first_bad"] for one in found.held}
    return Counted(culprits, counter.call_count, counter.call_count)


def _why(workload: Workload, good: str, bad: str, sign: str) -> Counted:
    """`sign` is how the awaited finding begins."""
    shown_after = []
    with patch.object(launch, "run", wraps=launch.run) as counter:

        def listen(update: progress.Update) -> None:
            if update.lasting and update.text.startswith(sign):
                shown_after.append(counter.call_count)

        progress.listen(listen)
        try:
            found = wb.why(workload, good, bad, shrink=False)
        finally:
            progress.listen(None)
    culprits = {one["package"]: one["first_bad"] for one in found.culprits}
    return Counted(culprits, shown_after[0], counter.call_count)
