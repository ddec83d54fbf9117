"""Holds the edited job's score against what the good side gave at the same seeds."""

from dataclasses import replace

from workbook.measure.collector import Collector
from workbook.measure.comparison.measures import SCORE
from workbook.measure.score import numbers
from workbook.measure.score.judge import judge
from workbook.measure.score.seeds import Seeds
from workbook.measure.score.statistics import FIRST_SEEDS
from workbook.measure.sides import Sides
from workbook.subjects.workload import Case
from workbook.triage.recheck.baseline import Baseline, Scored
from workbook.triage.recheck.present import COMPARE_ANEW
from workbook.triage.recheck.result import Seen

NO_MORE_SEEDS = "The good side no longer gives what it gave, so it cannot run more seeds."


def check(scored: Scored, baseline: Baseline, case: Case, seen: Seen) -> None:
    """For any further seed, the good side runs the code of then, if the edit has left it alone."""
    question = replace(baseline.question, measure=SCORE.name, fault=scored.fault)
    question = question.with_effort(min_pairs=max(FIRST_SEEDS, scored.least_seeds))
    collector = Collector(Sides(baseline.cases.good, case), question, skews_meters=False)
    seeds = Seeds(collector, scored.good)
    runs = collector.runs
    assert runs.values_folder
    for digest, content in scored.values.items():
        (runs.values_folder / digest).write_bytes(content)

    number = judge(seeds.runs, question).number
    then, now = (
        repr(number and numbers.value_of(number, pair.good, runs))
        for pair in (seeds.runs.pairs[0], runs.pairs[0])
    )
    if then != now:
        if len(scored.good) < FIRST_SEEDS:
            seen.doubts += [NO_MORE_SEEDS, COMPARE_ANEW]
            return
        seeds.most = len(scored.good)
    found = seeds.settled()
    seen.runs += len(found.pairs)
    if found.verdict == "reproduced":
        seen.faults.append(found.sentence)
    elif found.verdict == "not_reproduced":
        seen.remarks.append(found.sentence)
    elif then != now:
        seen.doubts += [found.words.sentences[0], NO_MORE_SEEDS, COMPARE_ANEW]
    else:
        seen.doubts.append(found.sentence)
