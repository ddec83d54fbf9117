"""How a search judges a step, and what it makes of scripted steps. No process starts."""

import dataclasses

import pytest

import workbook as wb
from tests.measure.built import RAISED, SCRIPT, judged, run, runs, sometimes
from tests.triage.scripted import world as world
from workbook.errors import BuildError, Failure
from workbook.measure.comparison.measures import MEASURES
from workbook.measure.question import Question
from workbook.notebook.plots import plot
from workbook.triage.bisect import Bisector
from workbook.triage.candidates.history import History
from workbook.triage.oracle import Lead, compare_ends, trial_of
from workbook.triage.search import row

CRASH = run(fails=Failure("ended", status=-11))


def screening(measure, bad, good=None):
    return Lead.following(judged(measure, runs(good or run(), bad)), Question(measure)).screening


@pytest.mark.parametrize(
    ("measure", "bad_end", "candidate", "judgement"),
    [
        ("error", run(fails=RAISED), run(fails=RAISED), "bad"),
        ("error", run(fails=RAISED), run(x=1.0), "good"),
        ("error", run(fails=RAISED), CRASH, "skipped"),
        ("value", run(x=2.0), run(x=3.0), "bad"),
        ("value", run(x=2.0), run(x=1 + 2**-52), "good"),
        ("value", run(x=1 + 2**-51), run(x=1 + 2**-52), "bad"),
        ("value", run(x=2.0), CRASH, "skipped"),
        ("time", run(seconds=1), run(seconds=0.2), "bad"),
        ("time", run(seconds=1), run(seconds=0.05), "good"),  # under the midpoint
        ("time", run(seconds=1), run(import_seconds=2), "good"),
        ("memory", run(mib=100), CRASH, "skipped"),
    ],
)
def test_a_step_is_bad_only_for_the_fault_of_the_ends(measure, bad_end, candidate, judgement):
    good = run(x=1.0)
    question = screening(measure, bad_end, good)
    finding = MEASURES[measure].judge(runs(good, candidate), question)
    assert trial_of(finding).judged == judgement


def test_a_steady_fault_is_screened_and_a_rare_one_gets_enough_runs_to_show():
    assert screening("error", run(fails=RAISED)).effort.min_runs == 1
    assert screening("error", sometimes(12, run(fails=RAISED))).effort.min_runs == 15


class Release(wb.Subject):
    @property
    def packages(self):
        return {"tiny": str(int(self.label) + 1)}


@pytest.fixture
def search(world):
    """Bisects releases 1, 2 and so on, of which each gives one built run or does not build."""

    def searched(releases, bad_end, measure="value", find_fix=True):
        class Scripted(History):
            noun = "release"

            def subjects(self, good, bad):
                if releases[bad] is None:
                    raise BuildError("It does not build.")
                return Release(label=str(good)), Release(label=str(bad))

            def day(self, index):
                return None

        world(lambda subject: releases[int(subject.label)])
        labels = [str(number + 1) for number in range(len(releases))]
        workload, question = wb.Workload(source=SCRIPT), Question(measure)
        history = Scripted(workload, "tiny", labels, row(len(labels)), bad_end - 1, None)
        ends = compare_ends(history.cases(0, history.bad_end), question)
        return Bisector(history, ends, Lead.of(ends, question)).run(find_fix)

    return searched


def returning(*values):
    return [None if value is None else run(x=value) for value in values]


def test_the_first_bad_release_its_later_changes_and_its_fix(search):
    found = search(returning(1, 1, 2, 2, 3, 3, None, 3, 1, 1), bad_end=6)
    answers = (found.last_good, found.first_bad, found.later_changes, found.first_fixed)
    assert answers == ("2", "3", ["5"], "9")
    assert found.skipped == {"7": "It does not build."}
    assert found.brief().do == "Upgrade to tiny 9, which is good again."
    assert plot(found).axes[0].get_xlabel() == "Release"
    with pytest.raises(dataclasses.FrozenInstanceError):
        found.onset = None


def test_a_change_of_values_that_was_undone_is_not_blamed(search):
    found = search(returning(1, 2, 1, 5), bad_end=4)
    assert (found.last_good, found.first_bad, found.later_changes) == ("3", "4", [])


def test_a_release_that_cannot_be_tried_leaves_a_range(search):
    found = search(returning(1, None, 2), bad_end=3)
    assert (found.verdict, found.first_bad, found.range) == ("inconclusive", None, ["2", "3"])


def test_a_release_that_fails_in_another_way_is_skipped(search):
    found = search([run(), run(), CRASH, run(), run(fails=RAISED)], bad_end=5, measure="error")
    assert found.first_bad == "5" and "fails in another way" in found.skipped["3"]


def raised(message, function="load"):
    frames = (("/site-packages/tiny.py", 1, function),)
    return run(fails=Failure("raised", exception="ValueError", message=message, frames=frames))


RUNS = {
    ".": run(),
    "x": raised("bad shape"),
    "m": raised("bad shape", "read"),  # as it was before its code moved
    "u": raised("no folder"),  # an unrelated fault of the same function
    "w": run(warns="rows were dropped"),
    "v": run(warns="the cache is cold"),
}


@pytest.mark.parametrize(
    ("history", "first_bad", "suspects"),
    [
        ("..uu.xxx", "6", None),
        ("..vv.www", "6", None),
        ("..mm.xxx", "6", None),
        ("..mmmxxx", "3", None),
        ("..uuuxxx", None, ["3", "4", "5", "6"]),
    ],
)
def test_an_earlier_fault_is_blamed_only_if_it_grew_into_the_reported_one(
    search, history, first_bad, suspects
):
    measure = "warning" if "w" in history else "error"
    found = search([RUNS[letter] for letter in history], len(history), measure)
    assert (found.first_bad, found.range) == (first_bad, suspects)


def test_a_release_in_which_the_failing_code_has_moved_is_no_fix(search):
    assert search([RUNS[letter] for letter in ".xmm.."], 2, "error").first_fixed == "5"


def test_a_fix_after_releases_that_could_not_be_judged_is_in_the_record_as_in_the_words(search):
    found = search(returning(1, 2, None, 1), bad_end=2)
    assert found.record()["first_fixed"] == "4" and "fixed by tiny 4" in found.sentence


def test_later_releases_that_are_bad_too_are_not_denied(search):
    assert search(returning(1, 2, 2), bad_end=3).about_the_fix() == [
        "It is still bad in tiny 3, the newest release."
    ]


def test_ends_that_agree_blame_nothing(search):
    found = search(returning(1, 2, 1), bad_end=3)
    assert (found.verdict, found.first_bad, found.steps) == ("not_reproduced", None, {})


def test_the_search_for_a_fix_speaks_only_of_releases_that_ran(search):
    found = search(returning(1, 2, 2, None, None), bad_end=2)
    assert (
        "still bad in tiny 3" in found.sentence and "up to 5, could not be judged" in found.sentence
    )


@pytest.mark.parametrize(
    ("seconds", "advice"), [(0.01, "Upgrade to tiny 3"), (0.2, "Stay on tiny 1")]
)
def test_a_fix_that_leaves_much_of_a_slowdown_is_not_advised(search, seconds, advice):
    found = search([run(seconds=0.01), run(seconds=10), run(seconds=seconds)], 2, measure="time")
    assert found.first_fixed == "3" and found.brief().do.startswith(advice)
