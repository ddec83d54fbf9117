"""Which runs may go side by side: those that cannot tell that another one is running."""

from collections.abc import Sequence

import psutil

from workbook.host import memory, parallel, sandbox
from workbook.subjects import devices, folder, writable
from workbook.subjects.run import Run
from workbook.subjects.workload import Case


def may_try(cases: Sequence[Case]) -> bool:
    """Before any has run. The first runs are heard, which tells whether they could."""
    if parallel.jobs() == 1 or sandbox.why_unwatched() or writable.allowed():
        return False
    if any(devices.named(case.subject.device).kind.needs_gpu for case in cases):
        return False
    return not folder.is_large(cases[0].view())


def room(cases: Sequence[Case], runs: Sequence[Run]) -> int:
    """How many such runs can go at once, going by what these did."""
    effects = [effect for case in cases if case.traces for effect in case.traces.effects]
    if not (may_try(cases) and all(effect.is_private for effect in effects)):
        return 1  # they might meet at a port, a server or a shared file
    if any(run.cuda_start or _ran_out(run) for run in runs):
        return 1
    most_mib = max(map(_most_mib, runs), default=1)
    fitting = int(min(psutil.virtual_memory().available, memory.total()) / 2**20 / most_mib)
    return max(1, min(parallel.jobs(), fitting))


def _ran_out(run: Run) -> bool:
    failures = run.failures.values()
    return any(one.kind in ("memory", "disk") or one.exception == "MemoryError" for one in failures)


def _most_mib(run: Run) -> float:
    return max([1, *(cost.mib_peak for cost in run.steps.values())]) + run.children_mib
