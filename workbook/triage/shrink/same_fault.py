"""Whether a smaller script still has the fault, from one run on each side."""

from dataclasses import replace

from workbook.errors import SubjectError
from workbook.measure.collector import Collector
from workbook.measure.comparison import compare
from workbook.measure.comparison.measures import MEMORY, TIME
from workbook.measure.errors import Errors
from workbook.measure.fault import NUMBER_OR_PATH
from workbook.measure.finding import Finding, MoreRuns, Weight
from workbook.measure.question import Question
from workbook.measure.sides import Side, Sides
from workbook.measure.values.result import Values
from workbook.measure.warnings import Warnings
from workbook.subjects.run import Place, Run
from workbook.subjects.traces import Effect
from workbook.subjects.workload import Case
from workbook.triage.shrink import permitted
from workbook.triage.shrink.flat import Flat

LEAST_HANG_SECONDS = 2
# A slowdown or a leak stays while this much of it is left, or an amount that is plain to see.
KEPT_SHARE, PLAIN_SECONDS, PLAIN_MIB = 0.7, 0.1, 40


class SameFault:
    """The good side must stay good, so an error that cutting has caused is never the fault.

    A cut must also do nothing to files or the network that the user's own script did not.
    """

    def __init__(self, fault: Finding, question: Question) -> None:
        self._fault, self._cases = fault, fault.sides.map(lambda side: side.case)
        self._question = replace(question, fault=None, kept=None)
        self._first_cost: Sides[float] | None = None
        self._effects = permitted.effects(self._cases, question.budget)
        self.excess: Effect | None = None  # what the last cut that went too far did
        self.runs = 0

    def cases(self, source: str) -> Sides[Case]:
        original = self._cases.bad.workload
        workload = original.derived(source, original.kind.as_program(), self._effects)
        return self._cases.map(lambda case: Case(workload, case.subject, label=case.label))

    def holds(self, script: Flat) -> bool:
        self.runs += 2
        quick = self._question.with_effort(
            min_runs=1, sure_runs=1, extra_seconds=0, timeout=LEAST_HANG_SECONDS, is_patient=False
        )
        if isinstance(self._fault, Values):
            if self._fault.repeats_exactly:
                return bool(self._values(script, quick.with_effort(skews_meters=False)))
            return bool(self._values(script, quick.for_screening()))
        collector = Collector(self.cases(script.source), quick, keeps_values=False)
        collector.add_pair(MoreRuns())
        good, bad = runs = collector.runs.pairs[0].runs
        if not self._is_harmless(collector.sides) or good.failures:
            return False
        if isinstance(self._fault, Errors):
            return self._fails_alike(bad, script.line)
        if isinstance(self._fault, Warnings):
            return self._warns_alike(bad) and not self._warns_alike(good) and not bad.failures
        return not bad.failures and self._costs_alike(runs, Place(script.line))

    def confirmed(self, script: Flat) -> Finding | None:
        """By a full comparison."""
        question = self._question.with_effort(extra_seconds=0)
        if isinstance(self._fault, Values):
            return self._values(script, question)
        found = compare.finding_of(self.cases(script.source), question)
        is_of_the_body = found.weight is not Weight.IMPORTS or self._fault.weight is Weight.IMPORTS
        holds = self._is_harmless(found.sides) and found.verdict == "reproduced"
        return found if holds and is_of_the_body else None

    def _is_harmless(self, sides: Sides[Side]) -> bool:
        for side in sides:
            assert side.case.traces
            if excess := side.case.traces.beyond(self._effects):
                self.excess = excess
                return False
        return True

    def _values(self, script: Flat, question: Question) -> Values | None:
        fault = self._fault
        assert fault.fault
        question = replace(question, fault=fault.fault.moved_to(script.line))
        try:
            found = compare.finding_of(self.cases(script.source), question)
        except SubjectError:
            return None
        assert isinstance(found, Values)
        if not self._is_harmless(found.sides):
            return None
        if found.verdict != "reproduced" or any(pair.has_failures for pair in found.pairs):
            return None
        is_only_layout = found.weight is Weight.LAYOUT and fault.weight is not Weight.LAYOUT
        return None if is_only_layout else found

    def _fails_alike(self, run: Run, line: int) -> bool:
        assert isinstance(self._fault, Errors) and self._fault.first
        first = self._fault.first.failure
        for place, failure in run.failures.items():
            if (
                first.exception == "AssertionError"
            ):  # which is known by its line, and that has moved
                return failure.exception == first.exception and line in (0, place.line)
            if failure.exception == first.exception and failure.at_exit == first.at_exit:
                return _gist(failure.message) == _gist(first.message)
        return False

    def _warns_alike(self, run: Run) -> bool:
        assert isinstance(self._fault, Warnings) and self._fault.first
        first = self._fault.first
        return any(
            (warned.category, _gist(warned.message)) == (first.category, _gist(first.message))
            for warned in run.warnings
        )

    def _costs_alike(self, runs: Sides[Run], place: Place) -> bool:
        """Against the first script that was tried, which is the whole one."""
        if not all(place in run.steps for run in runs):
            return False
        if self._question.measure == TIME.name:
            cost, plain = runs.map(lambda run: run.steps[place].wall), PLAIN_SECONDS
        else:
            assert self._question.measure == MEMORY.name
            steps = runs.map(lambda run: run.steps[place])
            cost, plain = steps.map(lambda step: step.mib_peak - step.mib_before), PLAIN_MIB
        first = self._first_cost = self._first_cost or cost
        if cost.bad - cost.good < min(plain, KEPT_SHARE * (first.bad - first.good)):
            return False
        if self._question.measure == MEMORY.name:
            return cost.bad > cost.good
        slowdown = self._fault.slowdown or first.bad / first.good
        return bool(cost.bad / cost.good > max(slowdown, 1) ** KEPT_SHARE)


def _gist(message: str) -> list[str]:
    """Its first words without figures. Later ones often quote the very data that is being cut."""
    return NUMBER_OR_PATH.sub("", message).split()[:3]
