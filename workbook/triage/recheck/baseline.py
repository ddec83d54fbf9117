"""What a comparison saw, as plain data that outlasts the command and the user's edits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from workbook.measure.comparison.measures import ERROR, MEASURES, SCORE, VALUE
from workbook.measure.comparison.result import Comparison
from workbook.measure.comparison.survey import Survey
from workbook.measure.fault import Fault, Worsening, variable_of
from workbook.measure.finding import Weight
from workbook.measure.question import Question
from workbook.measure.result import Verdict
from workbook.measure.runs import Pair, Runs, SetUp, runs_in
from workbook.measure.score.result import Score
from workbook.measure.sides import Sides
from workbook.measure.values.outputs import values_of
from workbook.measure.values.result import Values
from workbook.measure.warnings import Warnings
from workbook.subjects.agent.observe import PICTURES
from workbook.subjects.run import Output, Place, Run, Warned
from workbook.subjects.workload import Case, Tests
from workbook.triage.recheck.edits import code_at

MAX_VALUE_BYTES = 200_000_000  # in all
# Other code seldom takes just the same time, so a little may be left of a large slowdown.
LARGE_SLOWDOWN, LEFT_OF_A_LARGE_SLOWDOWN = 2, 1.1


@dataclass(frozen=True)
class Scored:
    """What the good side gave over seeds."""

    good: Mapping[int | None, Run]  # by seed
    values: Mapping[str, bytes]  # of those runs, by digest
    fault: Fault | None = None  # which says what number it was
    least_seeds: int = 0  # among which some diverged


@dataclass(frozen=True)
class Baseline:
    cases: Sides[Case]
    question: Question
    python: str  # the version of the bad side
    packages: Mapping[str, str]  # and its packages
    pairs: Sequence[Pair]  # those of the seed that showed the fault come first
    set_ups: Sides[SetUp]
    code: Mapping[Place, str]  # of each statement or test that ran
    faulty: Sequence[Place]  # which must still run
    verdict: Verdict
    gaps: Sequence[str]  # what kept the answer open, and would keep a recheck open too
    benchmark: str = ""
    flaky: Sequence[Place] = ()
    least_runs: int = 1  # that must be free of the fault
    is_steady: bool = True  # whether each side gave the same in every run
    warnings: Sequence[Warned] = ()  # if those were the fault
    costs: Mapping[str, Weight] = field(default_factory=dict)  # the faults in time and memory
    scored: Scored | None = None
    # Where results were compared:
    values: Mapping[str, bytes] | None = None  # the good side's, by digest
    skewed: Pair | None = None
    wrong: Mapping[Output, Weight] = field(default_factory=dict)  # the outputs that were the fault
    harmless: frozenset[Output] = frozenset()  # the others that both sides gave
    unsettled: frozenset[Output] = frozenset()  # those of the others that varied

    @property
    def asks_for_results(self) -> bool:
        return self.question.is_open or self.question.measure == VALUE.name


def baselines_of(comparison: Comparison) -> list[Baseline]:
    """One for each benchmark. A suite has one as a whole, and may have one for a few tests."""
    if comparison.benchmarks:
        baselines = []
        for name, benchmark in comparison.benchmarks.items():
            (baseline,) = baselines_of(replace(benchmark, gaps=comparison.gaps))
            costs = baseline.costs if benchmark.verdict == comparison.verdict else {}
            baselines.append(replace(baseline, benchmark=name, costs=costs))
        return baselines
    runs = comparison.collected
    assert runs
    if not (survey := comparison.survey):
        return [_with_faults(_of_runs(comparison, runs.pairs, runs), comparison, runs)]
    whole = _of_runs(comparison, [Pair(*survey.runs, seed=0)], runs)
    cases = whole.cases.map(lambda case: replace(case, tests=Tests()))
    rate = comparison.results[comparison.lead].rate
    comes_by_chance = comparison.verdict == "reproduced" and rate and not rate.is_steady
    if comparison.lead == ERROR.name and not comes_by_chance:
        return [replace(whole, cases=cases)]
    few = _with_faults(_of_runs(comparison, runs.pairs, runs), comparison, runs)
    return [replace(whole, cases=cases), few]


def _of_runs(comparison: Comparison, pairs: Sequence[Pair], runs: Runs) -> Baseline:
    cases = comparison.sides.map(
        lambda side: replace(side.case, subject=side.case.subject.replace(), label=side.label)
    )
    flaky = comparison.survey.flaky if comparison.survey else ()
    places = dict.fromkeys(place for run in runs_in(pairs) for place in run.steps)
    failing = [place for pair in pairs for place in pair.bad.failures.keys() - pair.good.failures]
    if cases.bad.kind.runs_tests and pairs:  # with those that the bad side never got to
        differing = Survey(pairs[0].runs).verdicts()
        failing = [place for place in places if place in failing or place.name in differing]
    has_lost_tests = comparison.survey and comparison.survey.lost  # those are sought again
    return Baseline(
        cases=cases,
        question=replace(comparison.question, kept=None, fault=None),
        python=comparison.cases.bad.subject.environment.python_version,
        packages=comparison.cases.bad.subject.packages,
        pairs=pairs,
        set_ups=runs.set_ups,
        code=code_at(places, cases.bad, comparison.survey.files if comparison.survey else {}),
        faulty=[place for place in dict.fromkeys(failing) if place not in flaky],
        verdict=comparison.verdict,
        gaps=[] if has_lost_tests else [f"{gap.what} {gap.do}" for gap in comparison.gaps],
        flaky=flaky,
    )


def _with_faults(baseline: Baseline, comparison: Comparison, runs: Runs) -> Baseline:
    """The finding that leads, and any other that is grave."""
    faults = {
        name: finding
        for name, finding in comparison.results.items()
        if finding.verdict != "not_reproduced"
        and (name == comparison.lead or (finding.is_worse and finding.weight is Weight.FULL))
    }
    costs = {name: finding.weight for name, finding in faults.items() if MEASURES[name].is_noisy}
    rates = [one.rate for name, one in faults.items() if one.rate and name not in costs]
    warned = [new for one in faults.values() if isinstance(one, Warnings) for new in one.new]
    question = baseline.question
    slowdown = max(one.slowdown or 0 for one in comparison.results.values())
    if slowdown > LARGE_SLOWDOWN and not (question.threshold or runs.are_scripts):
        question = replace(question, threshold=LEFT_OF_A_LARGE_SLOWDOWN)
    places = [*baseline.faulty, *(one.place for one in faults.values() if one.place)]
    baseline = replace(
        baseline,
        question=question,
        faulty=list(dict.fromkeys(places)),
        least_runs=max((rate.runs_to_see for rate in rates if not rate.is_steady), default=1),
        is_steady=baseline.verdict == "reproduced" and all(rate.is_steady for rate in rates),
        warnings=warned,
        costs=costs,
        scored=_scored(comparison, runs),
    )
    if SCORE.name in faults and VALUE.name not in comparison.results:
        return baseline
    # Only its output shows that a command which failed still does all of its work.
    is_opaque = ERROR.name in faults and not baseline.cases.bad.kind.has_places
    if not (baseline.asks_for_results or is_opaque):
        return baseline
    values = comparison.results.get(VALUE.name) or comparison.agreement
    kept = _good_values([*runs.pairs, *filter(None, [runs.skewed])], runs)
    baseline = replace(baseline, values=kept, skewed=runs.skewed)
    if not isinstance(values, Values):  # as when a function raised
        return baseline
    wrong = _wrong_outputs(values) if VALUE.name in faults else {}
    pairs = sorted(runs.pairs, key=lambda pair: pair.seed != values.pairs[0].seed)
    # Where the sides are on other streams, whatever moves with the seed differs.
    unsettled = values.outcomes if baseline.scored else values.in_state("unsure")
    return replace(
        baseline,
        pairs=pairs,
        wrong=wrong,
        harmless=frozenset(values.results) - wrong.keys(),
        unsettled=frozenset(unsettled) - wrong.keys(),
    )


def _scored(comparison: Comparison, runs: Runs) -> Scored | None:
    score, is_named = comparison.results.get(SCORE.name), comparison.question.score_name
    if not (isinstance(score, Score) and score.number and score.shift):
        return Scored({}, {}) if is_named else None  # as when the bad side failed

    def without_other_variables(run: Run) -> Run:
        assert score.number
        needed = variable_of(score.number.name)
        outputs = [one for one in run.values if one.kind != "variable" or one.name == needed]
        return replace(run, values={output: run.values[output] for output in outputs})

    pairs = [pair._replace(good=without_other_variables(pair.good)) for pair in score.pairs]
    return Scored(
        good={pair.seed: pair.good for pair in pairs},
        values=_good_values(pairs, runs),
        fault=Fault(worsening=Worsening(score.number, score.shift.sign)),
        least_seeds=len(pairs) if score.shift.diverged.is_suspect else 0,
    )


def _wrong_outputs(values: Values) -> dict[Output, Weight]:
    """The gravest of those that differ."""
    changed = values.differing or values.in_state("unsure")
    weights = {values_of(output): weight_of(output, values) for output in reversed(changed)}
    for gravest in (Weight.FULL, Weight.INCIDENTAL):
        if gravest in weights.values():
            return {output: weight for output, weight in weights.items() if weight is gravest}
    return weights


def weight_of(output: Output, values: Values) -> Weight:
    """Equal values of another dtype are merely written otherwise, and figures are shown."""
    found, weight = values.outcomes[output].difference, values.weight_of(output)
    if found.is_only_dtype:
        return Weight.LAYOUT
    return Weight.FULL if output.name == PICTURES and weight is Weight.INCIDENTAL else weight


def _good_values(pairs: Sequence[Pair], runs: Runs) -> dict[str, bytes]:
    """As many as there is room for, with what the workload shows before its variables."""
    outputs = [entry for pair in pairs for entry in pair.good.values.items()]
    outputs.sort(key=lambda entry: entry[0].kind == "variable")
    kept, room = {}, MAX_VALUE_BYTES
    for digest in dict.fromkeys(digest for _, digests in outputs for digest in digests):
        assert runs.values_folder
        file = runs.values_folder / digest
        if file.stat().st_size <= room:
            kept[digest] = file.read_bytes()
            room -= len(kept[digest])
    return kept
