"""Whether one side raises, crashes or hangs more often than the other."""

from dataclasses import dataclass, replace
from functools import cached_property

from workbook.errors import ADD_PACKAGE, Failure, at_least
from workbook.host import memory
from workbook.measure import result, statistics
from workbook.measure.result import Figures, Measurement, Settings, Step, Verdict
from workbook.measure.trial import Measure, Trial
from workbook.subjects.journal import Place, Run
from workbook.subjects.workload import Case

HOPELESS = 40  # pairs after which a bad side that fails no more often is given up on


@dataclass(frozen=True, repr=False)
class Errors(Measurement):
    kind = "errors"
    repeatable = True
    trial: Trial
    good: list[Run]
    bad: list[Run]

    @cached_property
    def _faults(self) -> list[tuple[Place, Failure]]:
        """Each distinct failure of the bad side."""
        found: list[tuple[Place, Failure]] = []
        for place, failure in (item for run in self.bad for item in run.failures.items()):
            if not any(place == at and failure.is_like(known) for at, known in found):
                found.append((place, failure))
        return found

    @cached_property
    def fault(self) -> tuple[Place, Failure] | None:
        """The first failure that comes more often on the bad side, beyond chance."""
        tests, sure = len(self._faults) + 1, self.trial.sure
        for place, failure in self._faults:
            good = [_fares_as_badly(run, place, failure) for run in self.good]
            bad = [
                place in run.failures and run.failures[place].is_like(failure) for run in self.bad
            ]
            if statistics.more_often(good, bad, tests, sure):
                return place, failure
        # A crash may come at another place each time.
        good, bad = ([bool(run.failures) for run in side] for side in (self.good, self.bad))
        return (
            self._faults[0]
            if self._faults and statistics.more_often(good, bad, tests, sure)
            else None
        )

    @property
    def is_open(self) -> bool:
        """Whether more runs could change the verdict."""
        good, bad = (sum(bool(run.failures) for run in side) for side in (self.good, self.bad))
        if self.fault or not bad:
            return False
        if good == bad == len(self.bad):
            return len(self.bad) < self.trial.sure
        return len(self.bad) < HOPELESS or bad > good

    @property
    def verdict(self) -> Verdict:
        if not self._faults:
            return "not_reproduced"
        return "reproduced" if self.fault and not self._lacks_package else "inconclusive"

    @property
    def _lacks_package(self) -> bool:
        """Whether the script imports a package that the bad side was simply not given."""
        _, failure = self.fault or self._faults[0]
        module, (good, bad) = failure.missing_module, (case.subject for case in self.trial.cases)
        if not module.isidentifier() or len(failure.frames) > 1:
            return False
        return good.environment.modules().get(module) not in bad.packages

    @property
    def details(self) -> str:
        """The traceback and last output of a failure, the bad side's first."""
        failures = [one for run in [*self.bad, *self.good] for one in run.failures.values()]
        return self.fault[1].details if self.fault else failures[0].details if failures else ""

    @property
    def sentence(self) -> str:
        good, bad = self.trial.labels
        text = f"{self._outcome(bad, self.bad, self.fault)} {self._outcome(good, self.good, None)}"
        if self._faults and self._lacks_package:
            return (
                f"{text} That is a missing requirement, and says nothing about the release."
                f" {ADD_PACKAGE}"
            )
        if self.fault and self.fault[1].kind == "hung" and not self.fault[1].at_exit:
            return f"{text} It may only be far slower: a larger budget would tell."
        if self._faults and (self.fault or self._faults[0])[1].kind == "memory":
            text += f" If it really needs more, raise the budget or set {memory.VARIABLE}."
        if self.fault or not self._faults:
            return text
        if all(run.failures for run in self.good):
            slow = (
                " If it only needs longer, raise the budget."
                if self._faults[0][1].kind == "hung"
                else ""
            )
            return f"{text} Both sides fail, so the script or a dependency may be at fault.{slow}"
        return f"{text} Chance could explain these rates: raise the budget for more runs."

    def _outcome(self, label: str, runs: list[Run], chosen: tuple[Place, Failure] | None) -> str:
        failed = [run for run in runs if run.failures]
        sometimes = any(
            0 < sum(bool(x.failures) for x in side) < len(side) for side in (self.good, self.bad)
        )
        if not failed:
            return (
                f"{label} ran without"
                f" error{f' (it failed in 0 of {len(runs)} runs)' if sometimes else ''}."
            )
        place, failure = chosen or next(iter(failed[0].failures.items()))
        where = (
            f", at {self.trial.where(place)}" if self.trial.plain and not failure.at_exit else ""
        )
        often = f" (in {len(failed)} of {len(runs)} runs)" if sometimes else ""
        return f"{label} {failure.summary.rstrip('.')}{where}{often}."

    def for_steps(self, settings: Settings) -> Settings:
        if all(run.failures for run in self.bad) and not any(run.failures for run in self.good):
            return result.screening(settings)
        # A step may pass for good only after runs enough to have shown so rare a fault.
        rate = sum(bool(run.failures) for run in self.bad) / len(self.bad)
        return replace(settings, runs=max(settings.runs, round(6 / rate)))

    def judge(self, step: Measurement) -> Step:
        assert isinstance(step, Errors) and self.fault
        same = any(failure.is_like(self.fault[1]) for _, failure in step._faults)
        shared = {place for run in self.good for place in run.failures}
        if not same and (others := [one for place, one in step._faults if place not in shared]):
            return Step("skipped", step, f"it fails in another way: it {others[0].summary}")
        return super().judge(step) if same else Step("good", step)

    def record(self) -> Figures:
        sides = self.trial.sides()
        for side, runs in zip(sides, (self.good, self.bad), strict=True):
            failures = [one for run in runs for one in run.failures.values()]
            side["errors"] = [{"summary": x.summary, "details": x.details} for x in failures[:3]]
            side["failed"] = sum(bool(run.failures) for run in runs)
        return {"repeats": len(self.bad), "sides": sides}


def _fares_as_badly(run: Run, place: Place, failure: Failure) -> bool:
    """Whether a run fails there too, or never gets there. A crash is worse than an exception."""
    if place in run.failures:
        return failure.kind == "raised" or run.failures[place].kind != "raised"
    return bool(run.failures) and place not in run.steps


def _compare(trial: Trial) -> Errors:
    def so_far() -> Errors:
        pairs = [pair for pair in trial.pairs if pair.fresh]
        return Errors(trial, [pair.good for pair in pairs], [pair.bad for pair in pairs])

    trial.to_exit = True
    trial.settle(lambda: so_far().is_open)
    return so_far()


def compare_errors(good: Case, bad: Case, *, timeout: float = 30, repeats: int = 3) -> Errors:
    """Does `bad` fail where `good` does not? No answer in `timeout` seconds counts as a hang.

    Each side runs at least `repeats` times, and on until an exact test tells their rates apart.
    """
    at_least(1, repeats=repeats)
    at_least(0.001, timeout=timeout)
    trial = Trial(good, bad, Settings(timeout=timeout, runs=repeats))
    trial.keep_values = False
    return _compare(trial)


SCRIPT = '_call(1)\nprint("ran without error")'
STATEMENT = "{bad} fails where {good} does not"
ERROR = Measure("error", STATEMENT, "Fails (1) or runs (0)", _compare, SCRIPT)
