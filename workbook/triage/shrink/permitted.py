"""What a cut may do to files: what the user's script did, short of spoiling a file that counts."""

import os
from dataclasses import replace

from workbook.host import lock
from workbook.measure.sides import Sides
from workbook.subjects import launch
from workbook.subjects.hangs import HangLimit
from workbook.subjects.traces import LEAVE_CHANGED, Effect, Traces
from workbook.subjects.workload import Case, effects_of

OF_AN_OUTPUT = {"overwrite", "append to", LEAVE_CHANGED}


def effects(cases: Sides[Case], timeout: float) -> frozenset[Effect]:
    """Of the files that are there already, a cut may change only the script's plain outputs.

    Where the script removes a file, or reads it and then changes it, a cut could keep that and
    drop the filter, the backup or the writing back that made it safe.
    """
    done = effects_of(cases)
    changed = {one.path for one in done if one.verb == LEAVE_CHANGED and os.path.lexists(one.path)}
    outputs = changed - {one.path for one in done if one.verb not in OF_AN_OUTPUT}
    if outputs:
        outputs -= _read_by(cases.good, timeout)
    return done - {Effect(LEAVE_CHANGED, path, is_in_copy=True) for path in changed - outputs}


def _read_by(case: Case, timeout: float) -> set[str]:
    inputs: set[str] = set()
    options = launch.RunOptions(HangLimit.for_runs(timeout), to_exit=True)
    with lock.shared():
        launch.run(replace(case, traces=Traces(inputs=inputs)), options)
    return inputs
