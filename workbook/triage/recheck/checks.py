"""Runs the edited workload on an answer's bad side, and holds it against the baseline."""

from contextlib import chdir
from dataclasses import replace
from pathlib import Path

from workbook import progress
from workbook.errors import Failure, InputError
from workbook.measure import interference, warnings
from workbook.measure.collector import Collector
from workbook.measure.comparison import compare, measures, suite_wording
from workbook.measure.comparison.result import Comparison
from workbook.measure.fault import Fault, Match, Symptom
from workbook.measure.finding import Finding, Weight, rank
from workbook.measure.runs import Pair, Runs, SetUp
from workbook.measure.settling import settle
from workbook.measure.sides import Side, Sides
from workbook.measure.wording import quoted
from workbook.subjects.hangs import RUN_FACTOR
from workbook.subjects.run import Place, Run
from workbook.subjects.workload import Case, Workload
from workbook.triage.intake.scripts.given import Runnable, as_workload
from workbook.triage.recheck import present, removals, scores, storage
from workbook.triage.recheck.baseline import Baseline, baselines_of
from workbook.triage.recheck.edits import Edits
from workbook.triage.recheck.result import Recheck, Seen
from workbook.triage.recheck.results import Results
from workbook.triage.telling.explanation import Explanation

MAX_NAMED = 5
MAX_RUNS_FOR_VALUES = 5


def recheck(
    answer: Comparison | Explanation | str | Path = "outputs", workload: Runnable | None = None
) -> Recheck:
    """Has an edit mended what `compare` or `why` found? `not_reproduced` means that it has.

    `answer` is their result, or the output folder of their command. The workload is read again
    from its file or command, unless it is given.
    """
    workload = None if workload is None else as_workload(workload)
    if isinstance(answer, str | Path):
        return of_last_answer(storage.load(Path(answer)), workload)
    comparison = answer.comparison if isinstance(answer, Explanation) else answer
    if not isinstance(comparison, Comparison):
        raise InputError("recheck() takes a result of compare or why, or an output folder.")
    return _of_baselines(baselines_of(comparison), workload)


def of_last_answer(last: storage.LastAnswer, workload: Workload | None = None) -> Recheck:
    if not last.working.is_dir():
        raise InputError(f"The answer ran in {last.working}, which is gone. {present.COMPARE_ANEW}")
    with chdir(last.working):
        return _of_baselines(list(last.baselines), workload)


def _of_baselines(baselines: list[Baseline], workload: Workload | None) -> Recheck:
    seen, then = Seen(), baselines[0].cases
    with progress.step("Preparing the bad side", off_clock=True):
        workload = workload or present.workload_of(then.bad.workload)
        subject = present.bad_side(baselines[0])
    for baseline in baselines:
        case = replace(baseline.cases.bad, workload=workload, subject=subject, label=subject.label)
        if name := baseline.benchmark:
            if name not in replace(case, function="case").benchmarks:
                seen.doubts.append(f"The benchmark {name} is gone. Put it back.")
                continue
            case = case.benchmark(name)
        if baseline.pairs:
            _Check(baseline, case, seen).run()
        if baseline.scored and not (seen.faults or seen.doubts):
            scores.check(baseline.scored, baseline, case, seen)
        if not (seen.faults or seen.doubts):
            for measure in baseline.costs:
                _check_cost(measure, baseline, case, seen)
    if baselines[0].gaps and not seen.faults:
        seen.doubts += [
            "The answer was left open.",
            *baselines[0].gaps,
            present.COMPARE_ANEW,
        ]
    had_fault = any(baseline.verdict != "not_reproduced" for baseline in baselines)
    labels = Sides(str(then.good.label), subject.label)
    return Recheck(labels=labels, seen=seen, had_fault=had_fault, made_by=workload.stamp)


class _Check:
    """Of failures, results and warnings. Each run has the seed of one of the answer's pairs."""

    def __init__(self, baseline: Baseline, case: Case, seen: Seen) -> None:
        self._baseline, self._seen = baseline, seen
        longest = max(pair.good.seconds for pair in baseline.pairs)
        timeout = max(baseline.question.effort.timeout, RUN_FACTOR * longest)
        question = baseline.question.with_effort(timeout=timeout, is_patient=False)
        keeps_values = baseline.values is not None or bool(baseline.pairs[0].good.values)
        self._collector = Collector(
            Sides(case, case), question, to_exit=True, keeps_values=keeps_values
        )
        good = Side(str(baseline.cases.good.label), baseline.cases.good)
        self._sides = Sides(good, Side(str(case.label), self._collector.cases.bad))
        self._pairs: list[Pair] = []
        self._skewed: Pair | None = None
        self._first = self._add(baseline.pairs[0])
        self._edits = Edits(baseline.code, baseline.pairs[0].good, case, self._first)

    def run(self) -> None:
        baseline, seen = self._baseline, self._seen
        faults_before = len(seen.faults)
        while len(self._pairs) < baseline.least_runs and not self._new_failures():
            self._add(baseline.pairs[len(self._pairs) % len(baseline.pairs)])
        self._check_failures()
        is_cut_short = self._new_failures() and not self._sides.bad.case.kind.runs_tests
        if not is_cut_short:
            removals.check(baseline, self._edits, self._sides.bad.case, self._first, seen)
            self._check_warnings()
        if baseline.values is not None and not self._new_failures():
            self._check_results()
        if doubts := interference.doubts(self._sides, len(seen.faults) > faults_before):
            seen.doubts += [*seen.faults[faults_before:], *doubts]
            del seen.faults[faults_before:]

    def _add(self, then: Pair) -> Run:
        is_repeat = any(pair.seed == then.seed for pair in self._pairs)
        self._pairs.append(Pair(then.good, self._run(then.seed), then.seed, is_repeat))
        return self._pairs[-1].bad

    def _run(self, seed: int | None, skews_meters: bool = False) -> Run:
        self._seen.runs += 1
        with progress.step(f"Running {self._sides.bad.label}"):
            return self._collector.run(self._sides.bad, seed, skews_meters=skews_meters)

    @property
    def _runs(self) -> Runs:
        return replace(
            self._collector.runs,
            sides=self._sides,
            pairs=self._pairs,
            set_ups=self._set_ups,
            skewed=self._skewed,
        )

    @property
    def _set_ups(self) -> Sides[SetUp]:
        """The bad side's folder is another, once the project has been built anew."""
        good, bad = self._baseline.set_ups
        folders = self._collector.runs.set_ups.bad.folders
        folders |= {str(self._sides.bad.case.subject.prefix)}
        return Sides(good, replace(bad, folders=bad.folders | folders))

    def _new_failures(self) -> dict[Place, Failure]:
        """Where it fails, and the good side did not."""
        baseline = self._baseline
        excused = [*baseline.flaky, *(one for pair in baseline.pairs for one in pair.good.failures)]
        aside = {self._edits.place(place) for place in excused if place not in baseline.faulty}
        failures = [entry for pair in self._pairs for entry in pair.bad.failures.items()]
        return {place: failure for place, failure in failures if place not in aside}

    def _check_failures(self) -> None:
        """One that the answer had is believed at once, and any other if it comes again."""
        seen, case, last = self._seen, self._sides.bad.case, self._pairs[-1]
        failing = self._new_failures()
        if not failing:
            goes_on = case.kind.runs_tests or case.kind.goes_on_after_failure
            if not last.bad.finished or (last.bad.failed_places and not goes_on):
                seen.doubts.append(
                    "It does not get to its end, and did not on the good side either. Mend that,"
                    " and run `workbook compare`."
                )
            return
        sentences = []
        for place, failure in list(failing.items())[:MAX_NAMED]:
            where = f"At {case.where(place)} it" if case.kind.has_places else "It"
            sentences.append(f"{where} {failure.summary.rstrip('.')}.")
        if len(failing) > MAX_NAMED:
            sentences.append(f"It also fails at {len(failing) - MAX_NAMED:,} more.")
        is_known = failing.keys() & map(self._edits.place, self._baseline.faulty)
        is_sure = is_known or failing.keys() & self._add(last).failures
        if is_sure:
            seen.faults += sentences
        else:
            seen.doubts += [*sentences, "That did not come again: run `workbook compare`."]
        if case.kind.runs_tests:
            seen.tests |= {one.name: "reproduced" if is_sure else "inconclusive" for one in failing}

    def _check_warnings(self) -> None:
        good = [self._edits.applied_to(pair.good) for pair in self._baseline.pairs]
        faults = [Fault(Symptom.of(warned)) for warned in self._baseline.warnings]
        others = []
        for warned in warnings.given_only_by([pair.bad for pair in self._pairs], other=good):
            if any(fault.match(warned) >= Match.AKIN for fault in faults):
                self._seen.faults.append(f"It still gives {quoted(self._sides, warned)}.")
            else:
                others.append(warned)
        self._seen.remarks += suite_wording.new_warnings(others, self._sides.bad)

    def _check_results(self) -> None:
        baseline = self._baseline
        results = Results(baseline, self._edits, self._first)
        values = results.judged(self._runs)
        while not results.is_settled(values) and len(self._pairs) < MAX_RUNS_FOR_VALUES:
            then = baseline.pairs[0]
            # A test runner lays out its report anew around a skewed time.
            can_skew = self._collector.are_scripts and not self._sides.bad.case.kind.program
            if not self._skewed and values.pairs[0].bad.texts and can_skew:
                then = baseline.skewed or then
                self._skewed = then._replace(bad=self._run(then.seed, skews_meters=True))
            else:
                alike = [pair for pair in baseline.pairs if pair.seed == then.seed]
                self._add(alike[len(self._pairs) % len(alike)])
            values = results.judged(self._runs)
        results.tell(values, self._seen)


def _check_cost(name: str, baseline: Baseline, case: Case, seen: Seen) -> None:
    """Times of two days cannot be compared, so the good side runs the code of then again."""
    measure = measures.named(name)
    question = replace(baseline.question, measure=name)
    cases = Sides(baseline.cases.good, case)
    if case.kind.is_script:
        collector = Collector(cases, question, keeps_values=False)
        collector.start()
        first = collector.runs.pairs[0]
        edits = Edits(baseline.code, first.good, case, first.bad)

        def judge(error: float) -> Finding:
            runs = collector.runs
            pairs = [pair._replace(good=edits.applied_to(pair.good)) for pair in runs.pairs]
            return measure.judge(replace(runs, pairs=pairs), replace(question, error_share=error))

        finding = settle(collector, judge)
        seen.runs += len(collector.runs.pairs)
    else:
        finding = compare.finding_of(cases, question)
    is_lighter = rank(finding.verdict, finding.weight) > rank(finding.verdict, baseline.costs[name])
    is_lighter |= finding.weight is Weight.IMPORTS and baseline.costs[name] is not Weight.IMPORTS
    if finding.verdict == "inconclusive":
        seen.doubts.append(finding.sentence)
    elif finding.verdict == "reproduced":
        (seen.remarks if is_lighter else seen.faults).append(finding.sentence)
