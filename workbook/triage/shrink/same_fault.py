"""Whether a smaller script still has the fault, from one run on each side."""

import math
from dataclasses import replace

from workbook.measure.collector import Collector
from workbook.measure.comparison.measures import TIME
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding, MoreRuns, Weight
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.subjects.run import Place
from workbook.subjects.subject import Subject
from workbook.subjects.traces import Effect
from workbook.subjects.workload import Case
from workbook.triage.oracle import Lead, Oracle, Trial
from workbook.triage.shrink import permitted
from workbook.triage.shrink.flat import Flat

LEAST_HANG_SECONDS, HANG_SECONDS = 2, 10  # for a cut, and for what is handed over
BUDGET_SHARE = 0.1  # for one cut, if the fault comes only sometimes
# A slowdown or a leak stays while this much of it is left, or an amount that is plain to see.
KEPT_SHARE, PLAIN_SECONDS, PLAIN_MIB = 0.7, 0.1, 40


class SameFault:
    """The good side must stay good, and so must a `fixed` one, or a cut has found another fault.

    A cut must also do nothing to files or the network that the user's own script did not.
    """

    def __init__(self, finding: Finding, question: Question, fixed: Subject | None) -> None:
        self._finding, self._fixed = finding, fixed
        lead = Lead.following(finding, replace(question, kept=None))
        quick = replace(lead.screening, budget=question.budget * BUDGET_SHARE).with_effort(
            extra_seconds=0, timeout=LEAST_HANG_SECONDS, is_patient=False
        )
        timeout = max(lead.screening.effort.timeout, HANG_SECONDS)
        self._patient = replace(lead, screening=lead.screening.with_effort(timeout=timeout))
        self._lead = replace(lead, screening=quick)
        self._first_cost: Sides[float] | None = None
        self._effects = permitted.effects(finding.cases, question.budget)
        self.excess: Effect | None = None  # what the last cut that went too far did

    def holds(self, script: Flat, seconds: float) -> bool:
        """No run of it gets more than so many seconds."""
        cases = self.cases(script, seconds)
        lead = _moved(self._lead, script)
        if not lead.screening.fault:
            return self._keeps_its_cost(cases, script)
        if not self._accepted(_screened(lead, cases), script):
            return False
        if not self._fixed:
            return True
        on_the_fix = replace(cases.bad, subject=self._fixed, label=None)
        return _screened(lead, Sides(cases.good, on_the_fix)).is_bad is False

    def confirmed(self, script: Flat) -> Finding | None:
        """A steady fault by one more run of each side, and any other by a full comparison."""
        lead, cases, rate = _moved(self._patient, script), self.cases(script), self._finding.rate
        if lead.screening.fault and rate and rate.is_steady:
            return self._accepted(_screened(lead, cases), script)
        return self._accepted(Oracle[str](lead, lambda _: cases).confirm(lambda: cases), script)

    def cases(self, script: Flat, seconds: float = math.inf) -> Sides[Case]:
        original = self._finding.cases.bad
        workload = original.workload.derived(
            script.source, original.kind.as_program(), self._effects
        )
        workload.time_limit = seconds
        return self._finding.cases.map(lambda case: Case(workload, case.subject, label=case.label))

    def _accepted(self, step: Trial, script: Flat) -> Finding | None:
        found = step.result
        if not (found and self._is_harmless(found.cases) and step.has_fault):
            return None
        if found.weight in (Weight.LAYOUT, Weight.IMPORTS) and found.weight != self._finding.weight:
            return None
        if not isinstance(found, Errors):
            return None if any(unseen.failure for unseen in found.unseen) else found
        # An assertion is known only by its place, since its message changes with the data.
        is_assertion = found.fault and found.fault.symptom and found.fault.symptom.line
        has_moved = is_assertion and found.place and not self._is_its_place(found.place, script)
        return None if has_moved or found.examples.good else found

    def _is_its_place(self, place: Place, script: Flat) -> bool:
        """A test is known by its name, without the parameters."""
        original = self._finding.place
        if original and original.line and original.name:
            return place.name.partition("[")[0] == original.name.partition("[")[0]
        return script.line in (0, place.line)

    def _is_harmless(self, cases: Sides[Case]) -> bool:
        for case in cases:
            assert case.traces
            if excess := case.traces.beyond(self._effects):
                self.excess = excess
                return False
        return True

    def _keeps_its_cost(self, cases: Sides[Case], script: Flat) -> bool:
        """Against the first script that was tried, which is the whole one.

        No judge could decide on one pair of runs, so this only proposes a cut for confirmation.
        """
        collector = Collector(cases, self._lead.screening, keeps_values=False)
        collector.add_pair(MoreRuns())
        runs, place = collector.runs.pairs[0].runs, Place(script.line)
        if not self._is_harmless(collector.cases):
            return False
        if any(run.failures or place not in run.steps for run in runs):
            return False
        steps, is_time = runs.map(lambda run: run.steps[place]), self._lead.measure == TIME.name
        if is_time:
            cost, plain = steps.map(lambda step: step.wall), PLAIN_SECONDS
        else:
            cost, plain = steps.map(lambda step: step.mib_peak - step.mib_before), PLAIN_MIB
        first = self._first_cost = self._first_cost or cost
        if cost.bad - cost.good < min(plain, KEPT_SHARE * (first.bad - first.good)):
            return False
        if not is_time:
            return cost.bad > cost.good
        slowdown = self._finding.slowdown or first.bad / first.good
        return bool(cost.bad / cost.good > max(slowdown, 1) ** KEPT_SHARE)


def _moved(lead: Lead, script: Flat) -> Lead:
    fault = lead.screening.fault
    return lead.with_fault(fault and fault.moved_to(script.line))


def _screened(lead: Lead, cases: Sides[Case]) -> Trial:
    return next(Oracle[str](lead, lambda _: cases).check(["a cut"]))
