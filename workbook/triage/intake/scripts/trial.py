"""The trial run, which shows the packages that a workload needs and does not name."""

import re
import sys
from collections.abc import Callable, Hashable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from workbook import progress
from workbook.environments import modules
from workbook.errors import Failure
from workbook.host import lock
from workbook.subjects import child, launch
from workbook.subjects.agent.run_tests import COLLECTING
from workbook.subjects.hangs import HangLimit
from workbook.subjects.subject import Subject
from workbook.subjects.tree import ENVIRONMENT_SIGNS
from workbook.subjects.workload import Tests, Workload

T = TypeVar("T")
TRY_SECONDS = 10


class _MayLack(Exception):
    """It ends a comparison whose run has failed as one does that lacks something."""


Lacks = dict[Hashable, Failure]  # what real runs have shown, by their subject
_lacks: ContextVar[Lacks | None] = ContextVar("lacks", default=None)


def only_if_needed(workload: Workload, attempt: Callable[[], T]) -> T:
    """`attempt` makes two subjects and compares them. Its first runs stand in for the trial.

    If one of them shows a lack, it is made once more, with the trial.
    """
    token = _lacks.set({})
    try:
        with suppress(_MayLack):
            return attempt()
        child.on_failure.pop(workload.filename)
        return attempt()
    finally:
        child.on_failure.pop(workload.filename, None)
        _lacks.reset(token)


def is_left_to_real_runs(workload: Workload, good: Subject) -> bool:
    """If so, they are heard from now on. A suite's trial is far shorter than its run."""
    lacks = _lacks.get()
    if lacks is None or lacks or workload.kind.has_parts:
        return False
    child.on_failure[workload.filename] = partial(_stop_at_a_lack, lacks, workload, good)
    return True


def _stop_at_a_lack(
    lacks: Lacks, workload: Workload, good: Subject, subject: Subject, failure: Failure
) -> None:
    module, is_good = failure.missing_module, subject.prefix == good.prefix
    if package := modules.provider(module):
        may_lack = package not in subject.packages
    else:
        may_lack = is_good and is_third_party(module)
    if may_lack or (is_good and other_environment(workload, failure)):
        lacks[subject.prefix, subject.settings] = failure
        raise _MayLack


def is_third_party(module: str) -> bool:
    return module.isidentifier() and module not in sys.stdlib_module_names


def other_environment(workload: Workload, failure: Failure) -> tuple[str, str] | None:
    """One of the user's own, and its program that was to start. A run's copy leaves those out."""
    for environment, program in re.findall(r"([\w.-]+)/bin/([\w.-]+)", failure.message):
        folders = (workload.folder / environment, Path(environment))
        if any((folder / sign).exists() for folder in folders for sign in ENVIRONMENT_SIGNS):
            return environment, program
    return None


def failures(workload: Workload, subject: Subject) -> list[Failure]:
    lacks = _lacks.get() or {}
    if known := lacks.get((subject.prefix, subject.settings)):
        return [known]
    options = launch.RunOptions(HangLimit(TRY_SECONDS, first_timeout=TRY_SECONDS, factor=1))
    case = replace(workload.on(subject), tests=Tests((COLLECTING,)))  # a suite runs no test
    with lock.shared(), progress.step("Trying the script"):
        return list(launch.run(case, options).failures.values())
