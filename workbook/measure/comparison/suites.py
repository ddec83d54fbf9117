"""Comparing a project's tests: all of them once, and then a few of those that differ."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from workbook import progress
from workbook.measure import company, errors
from workbook.measure.collector import Collector, code_of
from workbook.measure.comparison.measures import ALL, ERROR
from workbook.measure.comparison.result import Comparison
from workbook.measure.comparison.survey import Survey, files_of_tests
from workbook.measure.finding import MoreRuns, Weight
from workbook.measure.question import Question
from workbook.measure.rate import Rate
from workbook.measure.runs import Runs, runs_in
from workbook.measure.sides import Side, Sides
from workbook.subjects.run import Place, Run
from workbook.subjects.workload import Case, Tests

FEW = 3  # tests that stand for all that fail alike

Compare = Callable[[Sides[Case], Question], Comparison]


def comparison(cases: Sides[Case], question: Question, compare: Compare) -> Comparison:
    """`compare` is the usual way, which serves for a part of the suite."""
    once = question.with_effort(min_runs=1, reuses_runs=True)
    collector = Collector(cases, once, keeps_values=False)
    with progress.step("The whole suite"):
        collector.add_pair(MoreRuns(), together=True)
    runs = collector.runs.pairs[0].runs
    inquiry = _Inquiry(cases, question, Survey(runs, files=files_of_tests(runs, cases.bad)))
    found = inquiry.most_telling(collector.runs, compare)
    modules = inquiry.survey.runs.map(lambda run: run.modules)
    return replace(found, survey=inquiry.survey, modules=modules)


def of_known_faults(cases: Sides[Case], question: Question, known: Survey) -> Comparison | None:
    """If a test that stands for one of a survey's faults fails on this bad side too.

    Only those few tests run.
    """
    inquiry = _Inquiry(cases, question.with_effort(steady_runs=1, reuses_runs=True), known)
    found = inquiry.of_known_faults()
    return found and replace(found, survey=inquiry.survey, is_probable=False)


class _Inquiry:
    def __init__(self, cases: Sides[Case], question: Question, survey: Survey) -> None:
        self._cases, self._question, self.survey = cases, question, survey
        self._repeats = min(question.effort.steady_runs, question.effort.sure_runs)

    def most_telling(self, whole: Runs, compare: Compare) -> Comparison:
        asked = self._question.measure or ALL
        if asked not in (ALL, ERROR.name) and self.survey.passing_on_both:
            return compare(self._narrowed(self.survey.passing_on_both), self._question)
        found = self._of_new_failures(compare)
        if not found and asked == ALL:
            found = self._of_costlier_tests(compare)
        return found or self._of_no_fault(whole)

    def of_known_faults(self) -> Comparison | None:
        few = list(self.survey.steady)
        runs = self._run_again(few, with_others=False)
        self.survey = self.survey.after(runs.pairs[0].bad)
        return self._of_steady(few, runs, with_others=False)

    def _of_new_failures(self, compare: Compare) -> Comparison | None:
        """A test that does not fail steadily by itself may do so after the others, or by chance."""
        rates: dict[Place, Rate] = {}
        while sample := self._sample(without=rates):
            runs = self._run_again(sample, with_others=False)
            rates |= {place: _rate(place, runs) for place in sample}
            if found := self._of_steady(sample, runs, with_others=False):
                return found
        needing_others = [place for place in rates if place not in self.survey.flaky]
        if needing_others:
            runs = self._run_again(needing_others, with_others=True)
            if found := self._of_steady(needing_others, runs, with_others=True):
                return found
        self.survey = replace(self.survey, flaky=list(rates))
        uneven = [place for place, rate in rates.items() if rate.is_suspect]
        return self._of_intermittent(uneven[:FEW], compare) if uneven else None

    def _sample(self, without: Collection[Place]) -> list[Place]:
        sample = []
        for fault in self.survey.faults:
            untried = [place for place in fault.places if place not in without]
            sample += self.survey.quickest(untried)[:FEW]
        return sample

    def _run_again(self, places: Sequence[Place], with_others: bool) -> Runs:
        collector = Collector(
            self._narrowed(places, with_others), self._question, keeps_values=False
        )
        with progress.step("The tests that newly fail"):
            for _ in range(self._repeats):
                collector.add_pair(MoreRuns(), together=True)
                if with_others and not any(_rate(one, collector.runs).is_steady for one in places):
                    break  # each of these runs is the whole suite
        return collector.runs

    def _of_steady(self, places: list[Place], runs: Runs, with_others: bool) -> Comparison | None:
        rates = {place: _rate(place, runs) for place in places}
        steady = [place for place, rate in rates.items() if rate.is_steady]
        flaky = [
            place
            for place, rate in rates.items()
            if rate.good.is_sometimes or rate.bad.is_sometimes
        ]
        self.survey = replace(self.survey, steady=steady, flaky=[*self.survey.flaky, *flaky])
        if not self.survey.confirmed:
            return None
        leading = [place for place in self.survey.confirmed[0].places if place in steady][:FEW]
        tests = Tests(tuple(place.name for place in leading), with_others)
        good, bad = (Side(side.label, replace(side.case, tests=tests)) for side in runs.sides)
        return self._judged(replace(runs, sides=Sides(good, bad)), counting=leading)

    def _of_intermittent(self, places: list[Place], compare: Compare) -> Comparison | None:
        found = compare(self._narrowed(places), replace(self._question, measure=ERROR.name))
        place = found.results[ERROR.name].place
        if found.verdict != "reproduced" or not place:
            return None
        flaky = [other for other in self.survey.flaky if other != place]
        self.survey = replace(self.survey, steady=[place], flaky=flaky)
        return found

    def _of_costlier_tests(self, compare: Compare) -> Comparison | None:
        for measure, tests in self.survey.seemingly_costlier().items():
            if not tests:
                continue
            question = replace(self._question, measure=measure)
            found = compare(self._narrowed(tests[:FEW]), question)
            finding = found.results[measure]
            if finding.verdict == "reproduced" and finding.weight is not Weight.IMPORTS:
                self.survey = replace(self.survey, costlier=[finding.place or tests[0]])
                return found
        return None

    def _of_no_fault(self, whole: Runs) -> Comparison:
        """What was set aside does not count, as long as the suite still did its work."""
        if self.survey.passing_on_both and all(run.finished for run in self.survey.runs):
            return self._judged(whole, counting=())
        found = self._judged(whole, counting=self.survey.always_failing)
        blind = replace(found.results[ERROR.name], is_worse=None)
        return replace(found, results={ERROR.name: blind})

    def _judged(self, runs: Runs, counting: Collection[Place]) -> Comparison:
        def narrowed(run: Run) -> Run:
            failures = {place: one for place, one in run.failures.items() if place in counting}
            return replace(run, failures=failures)

        pairs = [
            pair._replace(good=narrowed(pair.good), bad=narrowed(pair.bad)) for pair in runs.pairs
        ]
        made_by = code_of(runs.sides)
        question = self._question.with_effort(sure_runs=self._repeats)
        finding = replace(
            errors.judge(replace(runs, pairs=pairs), question),
            made_by=made_by,
            room=company.room([side.case for side in runs.sides], runs_in(pairs)),
        )
        return Comparison(
            sides=runs.sides,
            question=self._question,
            results={ERROR.name: finding},
            runs=len(pairs),
            is_probable=self._repeats == 1 and finding.verdict == "reproduced",
            modules=None,
            collected=runs,
            made_by=made_by,
        )

    def _narrowed(self, places: Sequence[Place], with_others: bool = False) -> Sides[Case]:
        tests = Tests(tuple(place.name for place in places), with_others)
        return self._cases.map(lambda case: replace(case, tests=tests))


def _rate(place: Place, runs: Runs) -> Rate:
    good, bad = runs.independent
    return Rate.of((place in run.failures for run in good), (place in run.failures for run in bad))
