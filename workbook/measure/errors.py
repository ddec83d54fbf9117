"""Judges whether one side raises, crashes or hangs more often than the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from workbook.errors import Failure
from workbook.measure import wording
from workbook.measure.finding import Finding, MoreRuns
from workbook.measure.question import Question
from workbook.measure.rate import Rate
from workbook.measure.result import Figures, Words
from workbook.measure.runs import Runs, Unseen
from workbook.measure.sides import Sides
from workbook.subjects.run import Place, Run

MAX_EXAMPLES = 3


class Fault(NamedTuple):
    place: Place
    failure: Failure


class FollowedFailure(NamedTuple):
    """The failure that a search looks for."""

    failure: Failure
    shared_places: frozenset[Place]  # where the good end fails too


@dataclass(frozen=True, repr=False, kw_only=True)
class Errors(Finding):
    kind = "errors"
    repeatable = True

    fault: Fault | None  # the first that is shown to come more often on the bad side
    examples: Sides[Sequence[Fault]]  # each side's first few failures
    failed: Rate  # the runs that had any failure at all
    lacks_package: bool  # whether the bad side fails only for want of a package
    last_words: str  # of the first run of the bad side that failed

    @property
    def is_hang(self) -> bool:
        return self.fault is not None and self.fault.failure.kind == "hung"

    def describe(self) -> Words:
        return wording.of_errors(self)

    def record(self) -> Figures:
        counts = (self.failed.good, self.failed.bad)
        sides = []
        for side, examples, count in zip(self.sides, self.examples, counts, strict=True):
            errors = [
                {"summary": failure.summary, "details": failure.details} for _, failure in examples
            ]
            sides.append(side.record() | {"errors": errors, "failed": count.events})
        return {"repeats": self.failed.runs, "sides": sides}


def judge(runs: Runs, question: Question) -> Errors:
    good, bad = runs.independent
    sure_runs = question.effort.sure_runs
    faults = _distinct(_faults_in(bad))
    failed = Rate.of((bool(run.failures) for run in good), (bool(run.failures) for run in bad))
    fault, rate = _more_often(faults, runs.independent, failed, sure_runs)
    lacks_package = bool(faults) and _lacks_package(fault or faults[0], runs)

    followed = question.focus
    is_worse: bool | None
    if not faults:  # whatever stopped the good side hides nothing of the bad one
        hidden = [runs.undone] if followed else [runs.undone, runs.cut_loop]
        is_worse, unseen = False, [one for one in hidden if one]
    elif isinstance(followed, FollowedFailure) and not _has(followed.failure, faults):
        is_worse, unseen = False, _other_failures(faults, followed, runs)
    else:
        is_worse, unseen = (True if fault and not lacks_package else None), runs.unseen

    shared_places = frozenset(place for place, _ in _faults_in(good))
    return Errors(
        sides=runs.sides,
        is_worse=is_worse,
        unseen=unseen,
        more_runs=MoreRuns() if not fault and _is_open(failed, sure_runs) else None,
        focus=FollowedFailure(fault.failure, shared_places) if fault else None,
        rate=rate,
        place=fault.place if fault else None,
        frames=fault.failure.frames if fault else (),
        fault=fault,
        examples=runs.independent.map(lambda side: _faults_in(side)[:MAX_EXAMPLES]),
        failed=failed,
        lacks_package=lacks_package,
        last_words=next((run.last_words for run in bad if run.failures), ""),
    )


def _faults_in(runs: list[Run]) -> list[Fault]:
    return [Fault(place, failure) for run in runs for place, failure in run.failures.items()]


def _distinct(faults: list[Fault]) -> list[Fault]:
    distinct: list[Fault] = []
    for fault in faults:
        if not _has(fault.failure, [known for known in distinct if known.place == fault.place]):
            distinct.append(fault)
    return distinct


def _has(failure: Failure, faults: list[Fault]) -> bool:
    return any(fault.failure.is_like(failure) for fault in faults)


def _more_often(
    faults: list[Fault], runs: Sides[list[Run]], failed: Rate, sure_runs: int
) -> tuple[Fault | None, Rate]:
    """The first fault that comes more often on the bad side, and its rate."""
    tests = len(faults) + 1
    for fault in faults:
        rate = Rate.of(
            (_fares_as_badly(run, fault) for run in runs.good),
            (_fails_with(run, fault) for run in runs.bad),
        )
        if rate.is_worse(tests, sure_runs):
            return fault, rate
    if faults and failed.is_worse(tests, sure_runs):  # a crash may come at another place each time
        return faults[0], failed
    return None, failed


def _fails_with(run: Run, fault: Fault) -> bool:
    return fault.place in run.failures and run.failures[fault.place].is_like(fault.failure)


def _fares_as_badly(run: Run, fault: Fault) -> bool:
    """Whether a run fails there too, or never gets there. A crash is worse than an exception."""
    if fault.place in run.failures:
        return fault.failure.kind == "raised" or run.failures[fault.place].kind != "raised"
    return bool(run.failures) and fault.place not in run.steps


def _is_open(failed: Rate, sure_runs: int) -> bool:
    if not failed.bad.events:
        return False
    if failed.good.is_always and failed.bad.is_always:  # the bad side may yet fail in more places
        return failed.runs < sure_runs
    return failed.may_prove_worse


def _lacks_package(fault: Fault, runs: Runs) -> bool:
    """Only if the script itself imports a whole package. A release may have dropped any other."""
    module = fault.failure.missing_module
    is_direct = module.isidentifier() and len(fault.failure.frames) <= 1
    return is_direct and module in runs.unprovided_modules


def _other_failures(faults: list[Fault], followed: FollowedFailure, runs: Runs) -> list[Unseen]:
    """A new failure of another kind may hide the one that is followed."""
    return [
        Unseen("other_failure", label=runs.sides.bad.label, failure=failure)
        for place, failure in faults
        if place not in followed.shared_places
    ]
