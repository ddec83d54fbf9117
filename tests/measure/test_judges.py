"""Each judge's rules, on runs that are built. No process starts, so every verdict is exact."""

import dataclasses
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.measure.built import CALL, IMPORT, RAISED, X, judged, run, runs, sometimes
from workbook.errors import Failure
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.comparison.result import ranked
from workbook.measure.finding import Finding
from workbook.measure.runs import Unseen

FAULTS = {
    "error": run(fails=RAISED),
    "value": run(x=2),
    "memory": run(mib=100),
    "time": run(seconds=0.2),
    "warning": run(warns="soon"),
}
each_measure = pytest.mark.parametrize("measure", FAULTS)


def test_every_measure_has_a_fault_here():
    assert list(FAULTS) == [name for name in MEASURES if name != "score"]  # see test_scores.py


@each_measure
def test_a_steady_fault_is_found_by_its_own_measure_alone(measure):
    collected = runs(run(), FAULTS[measure])
    found = [name for name in MEASURES if judged(name, collected).verdict == "reproduced"]
    assert found == [measure]
    assert judged(measure, collected).more_runs is None


@each_measure
def test_equal_sides_are_no_worse(measure):
    finding = judged(measure, runs(run(), run()))
    assert (finding.verdict, finding.more_runs) == ("not_reproduced", None)


@each_measure
def test_a_fault_in_two_runs_of_five_is_found_and_given_as_two_rates(measure):
    finding = judged(measure, runs(run(), sometimes(12, FAULTS[measure])))
    assert finding.verdict == "reproduced", finding.sentence
    assert (finding.rate.good.events, finding.rate.bad.events) == (0, 12)
    assert "12 of " in finding.sentence and "0 of " in finding.sentence
    assert finding.rate.runs_to_see in (14, 15)  # time and memory leave out the first pair


@each_measure
def test_a_fault_that_chance_could_explain_is_open(measure):
    finding = judged(measure, runs(run(), sometimes(3, FAULTS[measure], of=10), has_time=True))
    assert finding.verdict == "inconclusive" and finding.more_runs


@each_measure
def test_a_fault_that_is_as_frequent_on_both_sides_is_not_blamed(measure):
    good = sometimes(10, FAULTS[measure])
    assert judged(measure, runs(good, good[::-1])).verdict != "reproduced"


@each_measure
def test_where_both_sides_fail_early_nothing_is_called_absent(measure):
    assert judged(measure, runs(FAULTS["error"], FAULTS["error"])).verdict == "inconclusive"


@given(st.sampled_from([True, False, None]), st.lists(st.booleans()))
def test_no_finding_says_no_while_a_possible_result_went_unseen(is_worse, may_be_results):
    unseen = [Unseen("output", may_be_result) for may_be_result in may_be_results]
    finding = Finding(sides=runs(run(), run()).sides, is_worse=is_worse, unseen=unseen)
    says_no = finding.verdict == "not_reproduced"
    assert says_no == (is_worse is False and not any(may_be_results))


@each_measure
def test_a_finding_is_frozen_and_the_same_for_the_same_runs(measure):
    collected = runs(run(), sometimes(12, FAULTS[measure]))
    finding = judged(measure, collected)
    assert finding.whole_record() == judged(measure, collected).whole_record()
    with pytest.raises(dataclasses.FrozenInstanceError):
        finding.is_worse = False


def test_what_hides_a_result_makes_the_verdict_inconclusive():
    unread = run(unread={X: "too large"})
    assert judged("value", runs(unread, unread)).verdict == "inconclusive"
    no_clock = run(clock_waits=False)
    assert judged("time", runs(no_clock, no_clock)).verdict == "inconclusive"


@each_measure
def test_only_memory_can_be_cleared_by_the_first_rounds_of_an_endless_loop(measure):
    verdict = judged(measure, runs(run(was_endless=True), run(was_endless=True))).verdict
    assert verdict == ("not_reproduced" if measure == "memory" else "inconclusive")


def test_a_missing_package_is_no_fault_of_the_release_but_a_dropped_module_is():
    lacking = run(fails=Failure("raised", exception="ModuleNotFoundError", missing_module="lib"))
    assert judged("error", runs(run(), lacking)).verdict == "reproduced"
    finding = judged("error", runs(run(), lacking, unprovided_modules={"lib"}))
    assert finding.verdict == "inconclusive" and finding.lacks_package


def test_a_crash_is_worse_than_an_exception_at_the_same_place():
    crash = run(fails=Failure("ended", status=-11))
    assert judged("error", runs(FAULTS["error"], crash)).verdict == "reproduced"
    assert judged("error", runs(crash, FAULTS["error"])).verdict == "inconclusive"


def test_a_reworded_warning_is_not_new_and_one_that_has_gone_is_a_remark():
    assert judged("warning", runs(run(warns="going"), run(warns="leaving"))).is_worse is False
    (remark,) = judged("warning", runs(run(warns="going"), run())).remarks
    assert remark.startswith("Only good gives a FutureWarning at line 2")


def test_noise_is_told_from_a_shift_and_from_an_exact_change_beside_it():
    draw = random.Random(0).random

    def verdict(good, bad):
        sides = ([run(x=value()) for _ in range(14)] for value in (good, bad))
        return judged("value", runs(*sides)).verdict

    assert verdict(draw, draw) == "inconclusive"
    assert verdict(draw, lambda: 5 + draw()) == "reproduced"
    assert verdict(lambda: [draw(), 0.1], lambda: [draw(), 0.9]) == "reproduced"
    assert verdict(lambda: 1.0, draw) == "reproduced"


def test_values_that_part_only_under_one_seed_are_repeated_with_that_seed():
    collected = runs([run(x=seed) for seed in range(5)], [run(x=x) for x in (0, 1, 2, 9, 4)])
    pairs = [pair._replace(seed=seed) for seed, pair in enumerate(collected.pairs)]
    finding = judged("value", dataclasses.replace(collected, pairs=pairs))
    assert finding.verdict == "inconclusive"
    assert (finding.more_runs.seed, finding.more_runs.is_required) == (3, True)
    pairs += [pairs[3]._replace(is_repeat=True)] * 4
    assert judged("value", dataclasses.replace(collected, pairs=pairs)).verdict == "reproduced"


def test_a_short_statement_is_stated_and_does_not_count():
    finding = judged("time", runs(run(seconds=0.001), run(seconds=0.004)))
    assert finding.verdict == "not_reproduced" and "too short to count" in finding.sentence
    assert finding.is_under_the_bar


@pytest.mark.parametrize(
    ("bad", "order"),
    [
        (run(x=2.0, seconds=0.2), ["time", "value"]),  # x is only left in a variable
        (run(x=2.0, warns="soon"), ["value", "warning"]),
        (run(x=1 + 2**-52, seconds=0.2), ["time", "value"]),
        (run(x=1.0, mib=20, warns="soon"), ["warning", "memory"]),
        (run(x=1.0, import_seconds=0.2), ["time"]),
        (run(x=1.0, import_seconds=0.2, warns="soon"), ["warning"]),
    ],
)
def test_the_gravest_finding_leads(bad, order):
    collected = runs(run(x=1.0), bad)
    findings = ranked({name: judged(name, collected) for name in MEASURES})
    assert [name for name in findings if findings[name].verdict == "reproduced"] == order
    assert next(iter(findings)) == order[0]


def test_a_steady_small_slowdown_does_not_hide_a_larger_one_that_is_not_yet_settled():
    good = run(seconds=0.1)
    bad = [run(seconds=seconds, import_seconds=0.1) for seconds in (1, 0.2, 20, 0.3, 9)]
    early = judged("time", runs(good, bad))
    assert (early.verdict, early.place, early.rival.place) == ("reproduced", IMPORT, CALL)
    assert early.more_runs and "x = lib.f()" in early.sentence
    later = judged("time", runs(good, bad * 4))
    assert (later.place, later.rival, later.more_runs) == (CALL, None, None)
