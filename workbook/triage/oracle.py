"""What every search asks: whether a candidate has the fault that the two ends show."""

import copy
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from typing import Literal

from workbook.errors import BuildError, SubjectError
from workbook.measure import interference
from workbook.measure.comparison import compare, measures
from workbook.measure.comparison.result import Comparison
from workbook.measure.errors import Errors
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.measure.values.result import Values
from workbook.subjects.workload import Case
from workbook.triage import wording

TRIES = 3  # of a noisy measure, before a step is left unclear
# The midpoint that judges every step comes from the ends, so they are measured more closely.
END_PAIRS = 10

# Building the sides is part of a step, since a candidate that does not build is skipped.
MakeSides = Callable[[], Sides[Case]]


@dataclass(frozen=True)
class Step:
    """One candidate of a search, measured against the good end."""

    judged: Literal["good", "bad", "unclear", "skipped"]
    result: Finding | None = None
    reason: str = ""  # for skipping it

    @property
    def is_bad(self) -> bool | None:
        return {"good": False, "bad": True}.get(self.judged)


class Oracle:
    """It follows the fault that leads the comparison of the ends, at the place where it shows."""

    def __init__(self, ends: Comparison, question: Question) -> None:
        name = ends.lead
        # A function that was only timed has its results checked too, but time is what was asked.
        if ends.agreement and ends.measures[measures.TIME.name] == "reproduced":
            name = measures.TIME.name
        self.ends, self.measure, self.fault = ends, measures.named(name), ends.results[name]
        tries = TRIES if self.measure.is_noisy else 1
        self.question = replace(question, measure=name).with_effort(tries=tries)
        self.step_question = _for_steps(self.question, self.fault)
        self._steps: dict[Hashable, Step] = {}

    def slow_down(self) -> bool:
        """After a search has gone astray: screen with full comparisons. False if it already did."""
        effort, full = self.step_question.effort, self.question.effort
        if effort.sure_runs == full.sure_runs:
            return False
        self.step_question, self._steps = self._in_full(), {}
        return True

    def for_any_failure(self) -> "Oracle":
        """In a suite, a candidate is then bad if it fails the same tests, in whatever way."""
        if not (self.ends.survey and self.measure is measures.ERROR):
            return self
        wider = copy.copy(self)
        wider.step_question, wider._steps = replace(self.step_question, fault=None), {}
        return wider

    def _in_full(self) -> Question:
        full, quick = self.question.effort, self.step_question.effort
        return self.step_question.with_effort(
            min_runs=max(quick.min_runs, full.min_runs),
            sure_runs=full.sure_runs,
            skews_meters=full.skews_meters,
            timeout=full.timeout,
        )

    @classmethod
    def of(cls, cases: Sides[Case], question: Question) -> "Oracle":
        for _ in range(TRIES):
            ends = compare.comparison_of(
                cases, question.with_effort(min_pairs=END_PAIRS, tries=TRIES)
            )
            if ends.verdict != "inconclusive" or not measures.named(ends.lead).is_noisy:
                break
        return cls(ends, question)

    @classmethod
    def following(cls, fault: Finding, question: Question) -> "Oracle":
        """For a finding that stands alone. `question` names its measure."""
        results = {str(question.measure): fault}
        ends = Comparison(
            sides=fault.sides, question=question, results=results, runs=0, modules=None
        )
        return cls(ends, question)

    def aimed(self, cases: Sides[Case]) -> Sides[Case]:
        """Of several benchmarks a search follows the worst, and of a suite a few tests."""
        followed = self.ends.cases.bad
        if cases.bad.benchmarks:
            return cases.map(lambda case: case.benchmark(followed.function))
        return cases.map(lambda case: replace(case, tests=followed.tests))

    def screen(self, key: Hashable, make_sides: MakeSides) -> Step:
        """One candidate against the good end, as cheaply as the fault allows."""
        if key not in self._steps:
            self._steps[key] = self._step(make_sides, self.step_question)
        return self._steps[key]

    def confirm(self, make_sides: MakeSides, expects_fault: bool = True) -> Step:
        """A fresh and full comparison. What should be good need only be under the midpoint."""
        question = self._in_full()
        if expects_fault:  # fresh on both sides, or whatever broke meanwhile would be blamed
            question = replace(question, threshold=self.question.threshold)
            question = question.with_effort(reuses_good_runs=False)
        return self._step(make_sides, question)

    def _step(self, make_sides: MakeSides, question: Question) -> Step:
        try:
            cases = self.aimed(make_sides())
            for _ in range(question.effort.tries):
                step = step_of(compare.finding_of(cases, question))
                if step.judged != "unclear":
                    break
        except (BuildError, SubjectError) as error:
            return Step("skipped", reason=error.headline)
        return step


def step_of(finding: Finding) -> Step:
    if finding.verdict == "reproduced":
        return Step("bad", finding)
    if shared := interference.sharing(finding.sides):
        return Step("skipped", finding, shared[0])
    # The ends showed the fault despite any refused write, so that hides nothing.
    if finding.is_worse is False and not finding.blind_to:
        return Step("good", finding)
    if finding.is_worse and finding.doubts:
        return Step("skipped", finding, finding.doubts[0])
    for unseen in finding.unseen:
        if unseen.failure:
            return Step("skipped", finding, wording.reason_for_skipping(unseen))
    return Step("unclear", finding)


def _for_steps(question: Question, fault: Finding) -> Question:
    """The question that looks for this same fault, and for no other."""
    if fault.verdict != "reproduced":
        return question
    question = replace(question, fault=fault.fault)
    if fault.slowdown:
        midpoint = math.sqrt(fault.slowdown)
        return replace(question, threshold=midpoint).with_effort(extra_seconds=0)
    if not fault.rate:
        return question
    if fault.rate.is_steady:
        return _with_the_seed_of(fault, _for_steady(question, fault))
    return question.with_effort(min_runs=max(question.effort.min_runs, fault.rate.runs_to_see))


def _for_steady(question: Question, fault: Finding) -> Question:
    """Where every run of the ends gave just the same, one run of a candidate decides its step."""
    screening = question.for_screening()
    if measures.named(str(question.measure)).is_noisy:
        return screening
    screening = screening.with_effort(reuses_good_runs=True)
    if isinstance(fault, Errors) and fault.is_hang:
        # A few times the good side's time will do, since the last two get the whole wait.
        screening = screening.for_a_known_hang()
    if isinstance(fault, Values) and not fault.repeats_exactly:
        return screening
    return screening.with_effort(min_runs=1, sure_runs=1, skews_meters=False)


def _with_the_seed_of(fault: Finding, question: Question) -> Question:
    """Values may part only on the data of a later seed. Each new pair gets the next one."""
    seed = fault.pairs[0].seed if isinstance(fault, Values) else None
    return question.with_effort(min_runs=max(question.effort.min_runs, (seed or 0) + 1))
