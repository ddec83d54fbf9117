"""What every search asks: whether a side has the fault that the two ends show."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Generic, Literal, TypeVar

from workbook import progress
from workbook.errors import BuildError, SubjectError
from workbook.host import parallel
from workbook.measure import interference
from workbook.measure.comparison import compare, measures
from workbook.measure.comparison.result import Comparison
from workbook.measure.errors import Errors
from workbook.measure.fault import Fault, Match
from workbook.measure.finding import Finding
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.measure.values.result import Values
from workbook.measure.wording import failure_headline
from workbook.subjects import stored
from workbook.subjects.workload import Case
from workbook.text import listed

T = TypeVar("T", bound=Hashable)
TRIES = 3  # of a noisy measure, before a step is left unclear
# The midpoint that judges every step comes from the ends, so they are measured more closely.
END_PAIRS = 10
FIRST_NEW_SEED = 1000  # which no screening gets to


def compare_ends(cases: Sides[Case], question: Question) -> Comparison:
    """The comparison that a search starts from."""
    closely = question.with_effort(min_pairs=END_PAIRS, tries=TRIES)
    for _ in range(TRIES):
        ends = compare.comparison_of(cases, closely)
        if ends.verdict != "inconclusive" or not measures.named(ends.lead).is_noisy:
            break
    return ends


@dataclass(frozen=True)
class Lead:
    """A finding to follow, and the two ways to ask whether another side has its fault."""

    finding: Finding
    question: Question  # as it was asked of the ends, but of this one measure
    screening: Question  # the cheapest that can tell

    @classmethod
    def of(cls, ends: Comparison, question: Question) -> "Lead":
        """The fault that leads a comparison."""
        name = ends.lead
        # A function that was only timed has its results checked too, but time is what was asked.
        if ends.agreement and ends.measures[measures.TIME.name] == "reproduced":
            name = measures.TIME.name
        tries = TRIES if measures.named(name).is_noisy else 1
        question = replace(question, measure=name).with_effort(tries=tries)
        lead = cls.following(ends.results[name], question)
        if lead.screening.effort.sure_runs > 1:  # one run cannot stand for another
            stored.forget()
        return lead

    @classmethod
    def following(cls, finding: Finding, question: Question) -> "Lead":
        return cls(finding, question, _screening(replace(question, fault=finding.fault), finding))

    @property
    def measure(self) -> str:
        return str(self.question.measure)

    @property
    def is_steady(self) -> bool:
        """Whether a run or two of a side tell if it has the fault."""
        is_quick = self.screening.effort.sure_runs < self.question.effort.sure_runs
        return is_quick and not measures.named(self.measure).is_noisy

    @property
    def in_full(self) -> Question:
        full, quick = self.question.effort, self.screening.effort
        return replace(self.screening, budget=self.question.budget).with_effort(
            min_runs=max(quick.min_runs, full.min_runs),
            sure_runs=full.sure_runs,
            skews_meters=full.skews_meters,
            timeout=full.timeout,
            is_patient=full.is_patient,
        )

    def with_fault(self, fault: Fault | None) -> "Lead":
        return replace(self, screening=replace(self.screening, fault=fault))


@dataclass(frozen=True)
class Trial:
    """One side of a search, measured against a good one."""

    judged: Literal["good", "bad", "unclear", "skipped"]
    result: Finding | None = None
    reason: str = ""  # for skipping it
    akin: Fault | None = None  # if it is bad with this, and not with the very fault

    @property
    def is_bad(self) -> bool | None:
        return {"good": False, "bad": True}.get(self.judged)

    @property
    def has_fault(self) -> bool | None:
        return False if self.akin else self.is_bad

    @property
    def is_alike(self) -> bool:
        """Whether it has the fault, in this form or another. A test can be bad for any reason."""
        return bool(self.is_bad and self.result and self.result.match >= Match.AKIN)


class Oracle(Generic[T]):
    """For one search. `cases` builds a candidate, and gives it with the good side that judges it.

    It judges a candidate once. The runs behind that are remembered by their content, in the
    question's `kept`, so other searches get them too.
    """

    def __init__(
        self, lead: Lead, cases: Callable[[T], Sides[Case]], name: Callable[[T], str] = str
    ) -> None:
        self._first_fault = lead.screening.fault
        self.lead, self._cases, self._name = lead, cases, name
        self.steps: dict[T, Trial] = {}  # the last word on each candidate
        self._judged: set[tuple[T, Question]] = set()

    @property
    def width(self) -> int:
        """How many candidates it judges at once. Times and rates are measured alone."""
        return self.lead.finding.room if self.lead.is_steady else 1

    def check(self, candidates: Iterable[T]) -> Iterator[Trial]:
        """Screen each as its step is asked for, with as many of the next as there is room for."""
        rest, question = iter(candidates), self.lead.screening
        while batch := list(islice(rest, self.width)):
            new = [one for one in dict.fromkeys(batch) if (one, question) not in self._judged]

            def step_of(candidate: T) -> Trial:
                return self._step(partial(self._cases, candidate), question)

            with (
                progress.step(f"Trying {listed(list(map(self._name, new)))}")
                if new
                else nullcontext()
            ):
                self.steps |= zip(new, parallel.each(step_of, new), strict=True)
            self._judged |= {(one, question) for one in new}
            yield from (self.steps[one] for one in batch)

    def have_fault(self, candidates: Iterable[T]) -> Iterator[bool | None]:
        return (step.has_fault for step in self.check(candidates))

    def are_good(self, candidates: Iterable[T]) -> Iterator[bool | None]:
        return (None if step.is_bad is None else not step.is_bad for step in self.check(candidates))

    def confirm(self, cases: Callable[[], Sides[Case]], runs: int = 1) -> Trial:
        """By fresh runs: or whatever broke meanwhile would be blamed.

        A steady fault gets so many `runs` a side. Any other gets a full comparison.
        """
        question = replace(self._surely(runs), threshold=self.lead.question.threshold)
        question = question.with_effort(reuses_runs=False)
        if runs > 1 and self.lead.is_steady and self.lead.measure == measures.VALUE.name:
            # The first fresh pair is then the skewed one, which is held against the search's own.
            question = question.with_effort(
                steady_runs=runs + 1, skews_meters=True, reuses_runs=True
            )
        elif runs > 1 and self.lead.is_steady:  # a failure may have come from the search's one seed
            question = question.with_effort(first_seed=1)
        elif self.lead.measure == measures.SCORE.name:  # the search's seeds would repeat its luck
            question = question.with_effort(first_seed=FIRST_NEW_SEED)
        return self._step(cases, question)

    def confirm_good(self, candidate: T) -> Trial:
        """Of one that should be good. For time, that is under the midpoint."""
        return self._step(partial(self._cases, candidate), self._surely(1))

    def _surely(self, runs: int) -> Question:
        question = self.lead.in_full
        if not self.lead.is_steady:
            return question
        quick = self.lead.screening.effort
        is_exact = quick.sure_runs == 1  # so no part of it was seen to be a reading of a clock
        return question.with_effort(
            steady_runs=runs if is_exact else max(runs, quick.sure_runs),
            min_runs=quick.min_runs,
            skews_meters=not is_exact,
        )

    def follow(self, akin: Fault | None) -> None:
        """Seek this other form of the fault from now on. With None, seek the first form again."""
        self.lead = self.lead.with_fault(akin or self._first_fault)

    def slow_down(self) -> bool:
        """After a search has gone astray: screen with full comparisons. False if it already did."""
        if self.lead.screening.effort.sure_runs == self.lead.question.effort.sure_runs:
            return False
        self.lead = replace(self.lead, screening=self.lead.in_full)
        stored.forget()
        return True

    def aimed(self, cases: Sides[Case]) -> Sides[Case]:
        """Of several benchmarks a search follows the worst, and of a suite a few tests."""
        followed = self.lead.finding.sides.bad.case
        if cases.bad.benchmarks:
            cases = cases.map(lambda case: replace(case, is_alone=followed.is_alone))
            return cases.map(lambda case: case.benchmark(followed.function))
        return cases.map(lambda case: replace(case, tests=followed.tests))

    def _step(self, cases: Callable[[], Sides[Case]], question: Question) -> Trial:
        try:
            built = self.aimed(cases())
            for _ in range(question.effort.tries):
                step = trial_of(compare.finding_of(built, question))
                if step.judged != "unclear":
                    break
        except (BuildError, SubjectError) as error:
            return Trial("skipped", reason=error.headline)
        return step


def trial_of(finding: Finding) -> Trial:
    if finding.verdict == "reproduced":
        return Trial("bad", finding)
    if shared := interference.sharing(finding.sides):
        return Trial("skipped", finding, shared[0])
    if finding.fault and finding.match is not Match.SAME:
        # Tests that passed stand for the fault, in whatever way they now fail.
        if finding.match is Match.AKIN or finding.sides.bad.case.tests.names:
            return Trial("bad", finding, akin=finding.fault)
        if not finding.blind_to:
            return Trial("skipped", finding, "that function warns of something else")
    # The ends showed the fault despite any refused write, so that hides nothing.
    if finding.is_worse is False and not finding.blind_to:
        return Trial("good", finding)
    if finding.is_worse and finding.doubts:
        return Trial("skipped", finding, finding.doubts[0])
    for unseen in finding.unseen:
        if unseen.failure and unseen.kind == "other_failure":
            reason = f"it fails in another way: it {unseen.failure.summary}"
            return Trial("skipped", finding, reason)
        if unseen.failure:
            return Trial("skipped", finding, failure_headline(unseen))
    return Trial("unclear", finding)


def _screening(question: Question, finding: Finding) -> Question:
    if finding.slowdown:
        midpoint = math.sqrt(finding.slowdown)
        return replace(question, threshold=midpoint).with_effort(extra_seconds=0)
    if finding.fault and finding.fault.needs_seeds:  # every side gets the same ones
        return question.with_effort(reuses_runs=True)
    if not finding.rate:
        return question
    least_runs = finding.rate.runs_to_see
    if finding.rate.is_steady:
        question = _for_steady(question, finding)
        # Values may part only on the data of a later seed. Each new pair gets the next one.
        seed = finding.pairs[0].seed if isinstance(finding, Values) else None
        least_runs = (seed or 0) + 1
    return question.with_effort(min_runs=max(question.effort.min_runs, least_runs))


def _for_steady(question: Question, finding: Finding) -> Question:
    """Where every run of the ends gave just the same, one run of a candidate decides its step."""
    screening = question.for_screening()
    if measures.named(str(question.measure)).is_noisy:
        return screening
    screening = screening.with_effort(reuses_runs=True)
    if isinstance(finding, Errors) and finding.is_hang:
        # A few times the good side's time will do, since the last two get the whole wait.
        screening = screening.for_a_known_hang()
    if isinstance(finding, Values) and not finding.repeats_exactly:
        return screening
    return screening.with_effort(min_runs=1, sure_runs=1, skews_meters=False)
