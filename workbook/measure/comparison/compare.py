"""The way of one comparison: collect runs, let each measure judge them, and rank the findings."""

from dataclasses import replace
from pathlib import Path

from workbook import progress
from workbook.errors import InputError, SubjectError, at_least, suggest
from workbook.measure import noticing, steady
from workbook.measure.collector import Collector, code_of
from workbook.measure.comparison import measures, suites
from workbook.measure.comparison.measures import ALL, ERROR, MEASURES, MEMORY, SCORE, TIME, VALUE
from workbook.measure.comparison.result import Comparison, Gap, ranked
from workbook.measure.comparison.wording import title
from workbook.measure.errors import Errors
from workbook.measure.finding import GRAVE, Finding, MoreRuns, Weight, rank
from workbook.measure.measure import Measure
from workbook.measure.noticing import Remark
from workbook.measure.question import Effort, Question
from workbook.measure.score import seeds
from workbook.measure.settling import settle
from workbook.measure.sides import Sides
from workbook.measure.time.scripts import COUNTED
from workbook.measure.values.result import RETURNS_NOTHING, Values
from workbook.subjects.workload import Case, Workload, prepare

CHECK_RUNS = 2  # for the values of a function that is being timed
NO_BASELINE = "Give a newer good side, or use what is new only in the benchmarks that need it."
ALONE = "The set-up failed, so {} was run without the part that only other benchmarks use."


def compare_errors(good: Case, bad: Case, *, timeout: float = 30, repeats: int = 3) -> Errors:
    """Does `bad` fail where `good` does not? No answer in `timeout` seconds counts as a hang.

    Each side runs at least `repeats` times, and on until an exact test tells their rates apart.
    """
    at_least(1, repeats=repeats)
    at_least(0.001, timeout=timeout)
    question = Question(ERROR.name, effort=Effort(min_runs=repeats, timeout=timeout))
    collector = Collector(
        Sides(good, bad), question, seeds_functions=False, to_exit=True, keeps_values=False
    )
    errors = run_and_judge(ERROR, collector)
    assert isinstance(errors, Errors)
    return errors


def compare_values(
    good: Case, bad: Case, *, repeats: int = 3, rtol: float = 0, atol: float = 0
) -> Values:
    """Do the sides' results differ, by more than either differs from itself?

    Each side runs in `repeats` fresh processes, and in more if the results differ or vary.
    """
    at_least(2, repeats=repeats)
    question = Question(VALUE.name, rtol=rtol, atol=atol, effort=Effort(min_runs=repeats))
    values = run_and_judge(VALUE, Collector(Sides(good, bad), question, seeds_functions=False))
    assert isinstance(values, Values)
    return values


def comparison_of(cases: Sides[Case], question: Question) -> Comparison:
    """`compare`, for a question that is already made."""
    prepare(cases)
    cases = cases.map(Case.frozen)
    if question.score_name is not None and question.measure in (None, ALL, SCORE.name):
        return _of_named_score(cases, question)
    # A script's own run shows all but the cost of the lines that it marks.
    is_of_costs = question.measure in (None, ALL, TIME.name, MEMORY.name)
    if cases.bad.benchmarks and (is_of_costs or not cases.bad.kind.is_script):
        return _of_benchmarks(cases, question)
    if cases.bad.is_whole_suite:
        return suites.comparison(cases, question, comparison_of)
    found = _as_asked(_collector(cases, question))
    if found.results[found.lead].is_empty and not cases.bad.kind.is_script:
        raise InputError(RETURNS_NOTHING)
    return found


def check_benchmark(name: str, case: Case) -> None:
    if name not in case.benchmarks:
        raise InputError(
            f"{case.workload.name} has no benchmark '{name}'. {suggest(name, case.benchmarks)}"
        )


def _as_asked(collector: Collector) -> Comparison:
    question = collector.question
    if not collector.are_scripts and question.measure in (None, TIME.name):
        return _of_timed_function(collector)
    if question.measure is None or question.measure == ALL:
        return _comparison(collector, _by_every_measure(collector))
    finding = run_and_judge(measures.named(question.measure), collector)
    return _comparison(collector, {question.measure: finding})


def finding_of(cases: Sides[Case], question: Question) -> Finding:
    """Of the one measure that the question names, with no check beside it."""
    # Reading a script's values can take longer than running it, and a search runs it often.
    fault = question.fault
    needs_values = not fault or bool(fault.output or fault.worsening) or fault.place == COUNTED
    collector = _collector(cases, question, keeps_values=needs_values)
    return run_and_judge(measures.named(str(question.measure)), collector)


def _collector(cases: Sides[Case], question: Question, keeps_values: bool = True) -> Collector:
    return Collector(
        cases,
        question,
        # Only errors show in a function's exit, and some libraries take seconds over theirs.
        to_exit=question.measure in (None, ALL, ERROR.name),
        keeps_values=keeps_values,
        skews_meters=_may_read_meters(question),
    )


def _may_read_meters(question: Question) -> bool:
    """Whether a time that the workload shows could be taken for a result."""
    if question.score_name is not None or (question.fault and question.fault.worsening):
        return False
    return question.measure in (None, ALL, SCORE.name, VALUE.name, TIME.name)


def run_and_judge(measure: Measure, collector: Collector) -> Finding:
    """One measure's finding. The runs that it needs stay in the collector, for the next measure."""
    if measure.of_calls and not collector.are_scripts:
        return measure.of_calls(collector.cases, collector.question)
    if measure is SCORE:
        if collector.question.score_name is None and not collector.question.fault:
            seeds.are_needed(collector)  # which learns what moves
        return collector.signed(seeds.Seeds(collector).settled())
    if measure is VALUE and (fault := collector.question.fault) and fault.is_over_seeds:
        return collector.signed(seeds.Seeds(collector).values())
    is_the_only_one = not (measure.is_noisy or collector.question.is_open)
    if (
        is_the_only_one
        and not collector.runs.pairs
        and (found := steady.fault([measure], collector))
    ):
        return found
    question = collector.question

    def judge(error: float = question.error_share) -> Finding:
        found = measure.judge(collector.runs, replace(question, error_share=error))
        if found.is_faint and question.is_open:
            return Remark.of(found, measure.name)
        return replace(found, more_runs=None) if collector.is_hurried else found

    collector.start(is_settled=lambda: _is_beyond_doubt(judge()))
    blocked = collector.runs.blocked
    if measure is VALUE and not collector.are_scripts and blocked and blocked.failure:
        raise SubjectError(blocked.label, blocked.failure)  # it has returned nothing to judge
    return collector.signed(settle(collector, judge))


def _is_beyond_doubt(finding: Finding) -> bool:
    """A grave fault in every run, which leaves more runs nothing to show."""
    if finding.verdict != "reproduced" or finding.more_runs or not finding.rate:
        return False
    return finding.rate.is_steady and finding.weight in GRAVE


def _by_every_measure(collector: Collector) -> dict[str, Finding]:
    question = collector.question
    is_steady = not seeds.are_needed(collector) and steady.fault([ERROR, VALUE], collector)
    # A search follows a steady fault whatever else there is, and a long job is spared the rest.
    if is_steady and (question.kept or _is_long(collector)):
        collector.hurry()
    findings: dict[str, Finding] = {}
    good, bad = collector.cases.map(lambda case: case.subject.device)
    for measure in MEASURES.values():
        if measure is MEMORY and good != bad:  # a GPU's driver takes much
            continue
        if measure is SCORE:
            if not is_steady and seeds.are_needed(collector):
                findings |= _over_seeds(collector)
            continue
        if measure is VALUE and findings.keys() & {SCORE.name, VALUE.name}:
            continue
        if measure.is_noisy and not _is_worth_measuring(collector, question):
            continue
        try:
            finding = run_and_judge(measure, collector)
        except SubjectError:
            errors = findings.get(ERROR.name)
            if not errors or (errors.verdict == "not_reproduced" and not collector.runs.blocked):
                raise  # since no finding tells of this failure
            continue
        if not finding.is_empty:
            findings[measure.name] = finding
    return findings


def _over_seeds(collector: Collector) -> dict[str, Finding]:
    """The numbers that move with the seed and, unless those differ, whatever does not move."""
    series = seeds.Seeds(collector)
    score = collector.signed(series.settled())
    findings = {} if score.is_empty else {SCORE.name: score}
    if score.verdict == "reproduced":
        collector.hurry()
        return findings
    return findings | {VALUE.name: collector.signed(series.values())}


def _of_named_score(cases: Sides[Case], question: Question) -> Comparison:
    """A side that always fails has no score, and its failure is then the finding."""
    if cases.bad.kind.runs_tests:
        raise InputError("Tests have no score. Give the script or command that trains the model.")
    collector = _collector(cases, question)
    collector.add_pair(MoreRuns(), together=True)
    if collector.runs.blocked and (failure := steady.fault([ERROR], collector)):
        return _comparison(collector, {ERROR.name: failure})
    return _comparison(collector, {SCORE.name: run_and_judge(SCORE, collector)})


def _is_long(collector: Collector) -> bool:
    return max(run.seconds for run in collector.runs.pairs[-1].runs) > steady.SHORT_SECONDS


def _is_worth_measuring(collector: Collector, question: Question) -> bool:
    """Time or memory, each of which takes many runs."""
    if collector.is_hurried:
        return collector.are_scripts  # whose runs so far are judged, at no cost
    if question.effort.min_runs > 1:
        return True
    if not noticing.seems_costlier(collector.runs.pairs[-1]):
        return False
    collector.question = collector.question.with_effort(reuses_runs=False)  # those are not timed
    if len(collector.runs.pairs) == 1:  # in which one side may have compiled its bytecode
        collector.add_pair(MoreRuns())
    return noticing.seems_costlier(collector.runs.pairs[-1])


def _of_timed_function(collector: Collector) -> Comparison:
    """Its results are checked too: a side that is fast because it is wrong must not pass."""
    only_time_was_asked = collector.question.measure == TIME.name
    try:
        findings = {TIME.name: run_and_judge(TIME, collector)}
    except SubjectError:
        if only_time_was_asked:
            raise
        errors = run_and_judge(ERROR, collector)
        if errors.verdict != "reproduced":
            raise
        return _comparison(collector, {ERROR.name: errors})

    if findings[TIME.name].verdict == "reproduced" and not collector.question.kept:
        (first, *rest), case = findings[TIME.name].words.sentences, collector.cases.bad
        if case.function.startswith("case_"):
            first = f"{title(case.function, case)}: {first}"
        progress.tell(first, *rest)  # checking the results takes a while
    check = replace(collector.question, measure=VALUE.name)
    checker = Collector(collector.cases, check.with_effort(min_runs=CHECK_RUNS, extra_seconds=0))
    agreement, unchecked = None, None
    try:
        agreement = run_and_judge(VALUE, checker)
    except SubjectError as error:
        unchecked = error.headline
    if agreement and agreement.is_empty:
        agreement, unchecked = None, "case() returns nothing"
    is_wrong = agreement and agreement.verdict == "reproduced" and agreement.weight is Weight.FULL
    if agreement and is_wrong and not only_time_was_asked:
        findings[VALUE.name] = agreement
    comparison = _comparison(checker, findings)
    return replace(comparison, question=collector.asked, agreement=agreement, unchecked=unchecked)


def _of_benchmarks(cases: Sides[Case], question: Question) -> Comparison:
    """They share one error rate, so that more benchmarks bring no more false alarms."""
    names = [question.benchmark] if question.benchmark else cases.bad.benchmarks
    shared = question.with_effort(tries=question.effort.tries * len(names))
    each = {}
    for name in names:
        with progress.step(name):
            each[name] = _of_one_benchmark(name, cases, shared)
    new = {
        name: one.results[ERROR.name].sentence
        for name, one in each.items()
        if one.only_good_fails and not one.cases.bad.kind.is_script
    }
    judged = {name: one for name, one in each.items() if name not in new}
    if not judged:
        gap = Gap(f"No benchmark runs on the good side. {new[names[0]]}", NO_BASELINE)
        return replace(each[names[0]], without_baseline=new, gaps=[gap])

    def gravity(one: Comparison) -> tuple[object, bool]:
        """A line that is timed warm says more of a slowdown than the cold run around it."""
        is_cold = one.lead == TIME.name and one.cases.bad.kind.is_script
        weight = one.results[one.lead].weight
        return rank(one.verdict, weight), is_cold and one.verdict == "reproduced"

    worst = min(judged.values(), key=gravity)
    return replace(worst, benchmarks=judged, without_baseline=new)


def _of_one_benchmark(name: str, cases: Sides[Case], question: Question) -> Comparison:
    found = _even_if_it_fails(_collector(cases.map(lambda case: case.benchmark(name)), question))
    if name not in cases.bad.workload.script.benchmarks:  # a line that is marked with %timeit
        return found
    alone = cases.map(lambda case: replace(case, is_alone=True).benchmark(name))
    if not _fails_at_a_line_left_out(found, alone.bad.workload):
        return found
    alone.bad.workload.remarks.append(ALONE.format(name))
    return _even_if_it_fails(_collector(alone, question))


def _fails_at_a_line_left_out(found: Comparison, rest: Workload) -> bool:
    errors = found.results.get(ERROR.name)
    if not isinstance(errors, Errors):
        return False
    pairs = zip(found.cases.bad.workload.script.lines, rest.script.lines, strict=True)
    left_out = {number for number, (was, now) in enumerate(pairs, 1) if was != now}
    return any(
        Path(file).name == Path(rest.filename).name and line in left_out
        for failures in errors.examples
        for failed in failures
        for file, line, _ in failed.failure.frames
    )


def _even_if_it_fails(collector: Collector) -> Comparison:
    """Whatever was asked, one that fails is judged by its errors, so that the others go on."""
    try:
        return _as_asked(collector)
    except SubjectError as error:
        found = _comparison(collector, {ERROR.name: run_and_judge(ERROR, collector)})
        if found.verdict == "not_reproduced":  # it fails now and then, or only on the good side
            failed = f"{collector.cases.bad.function} was not measured. {error.headline}."
            return replace(found, gaps=[Gap(failed, "Mend that benchmark.")])
        return found


def _comparison(collector: Collector, findings: dict[str, Finding]) -> Comparison:
    pairs = collector.runs.pairs
    return Comparison(
        sides=collector.sides,
        question=collector.asked,
        results=ranked(findings),
        runs=len(pairs),
        is_probable=collector.question.effort.sure_runs == 1,
        has_few_runs=1 < collector.question.effort.sure_runs < collector.asked.effort.steady_runs,
        modules=pairs[0].runs.map(lambda run: run.modules) if pairs else None,
        collected=collector.runs,
        made_by=code_of(collector.sides),
    )
