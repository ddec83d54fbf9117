"""Planted faults in real scripts: judged from one run of each side, and in whole comparisons."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import workbook as wb
from tests.measure.planted import BLIND, CASE, FAULTS, TWINS, sides
from workbook.measure.collector import Collector
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.finding import MoreRuns
from workbook.measure.question import Question
from workbook.measure.sides import Sides


def shows_in_one_run(name):
    measure, library, script = FAULTS[name]
    needs_calls = "def case" in script and MEASURES[measure].of_calls
    return not needs_calls and not re.search(r"often|random", library) and "steps" not in script


def judged_from_one_pair(measure, library, script):
    question = Question().with_effort(timeout=1)
    collector = Collector(Sides(*sides(library, script)), question, to_exit=True)
    collector.add_pair(MoreRuns())
    runs = collector.runs
    return MEASURES[measure].judge(replace(runs, pairs=runs.pairs * 6), question)


@pytest.mark.parametrize("name", list(filter(shows_in_one_run, FAULTS)))
def test_a_run_holds_the_planted_fault(name):
    finding = judged_from_one_pair(*FAULTS[name])
    assert finding.verdict == "reproduced", finding.sentence


@pytest.mark.parametrize("name", [name for name in BLIND if "noise" not in name])
def test_a_run_says_what_it_could_not_see(name):
    assert judged_from_one_pair("value", *BLIND[name]).verdict == "inconclusive"


def test_the_run_of_a_function_holds_its_files_too():
    collector = Collector(Sides(*sides("def f(): open('made', 'w').write('a')", CASE)), Question())
    texts = collector.run(collector.sides.bad).texts
    assert {output.name: text for output, text in texts.items()} == {"made": "a"}


@pytest.mark.heavy
@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_found(name):
    measure, library, script = FAULTS[name]
    if shows_in_one_run(name) and measure == "time":
        budget = 6
    elif shows_in_one_run(name):
        budget = 2
    else:  # a rate needs many runs for an exact test, and they end as soon as it is shown
        budget = 60
    is_hidden = name in ("hidden warning", "a file left open")  # by Python, so it must be asked for
    only = measure if "def case" in script or budget == 60 or is_hidden else None
    found = wb.compare(*sides(library, script), measure=only, budget=budget)
    assert found.measures[measure] == found.verdict == "reproduced", found.sentence


@pytest.mark.heavy
@pytest.mark.parametrize("name", BLIND)
def test_a_blind_measure_is_inconclusive(name):
    assert wb.compare_values(*sides(*BLIND[name])).verdict == "inconclusive"


@pytest.mark.heavy
@pytest.mark.parametrize("name", TWINS)
def test_sides_that_behave_alike_are_never_blamed(name):
    clean, library, script = TWINS[name]
    found = wb.compare(*sides(library, script), budget=4)
    assert found.verdict != "reproduced", found.sentence
    if clean:
        unsettled = {x for x, verdict in found.measures.items() if verdict != "not_reproduced"}
        assert unsettled <= {"time"}, found.sentence  # a busy machine can leave that open
        assert not Path("made").exists()
