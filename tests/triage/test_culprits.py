"""The search for the guilty changes, against scripted runs."""

from collections import Counter

import pytest
from packaging.requirements import Requirement

import workbook as wb
from tests.measure.built import SCRIPT, run, runs
from tests.triage.scripted import world as world
from workbook import progress
from workbook.environments.spec import Limits
from workbook.errors import Failure
from workbook.measure import errors
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.triage.candidates.changes import Installed, Mixes
from workbook.triage.candidates.suspects import Evidence
from workbook.triage.culprits import CulpritSearch
from workbook.triage.oracle import compare_ends

NAMES = "abcdefghijklmnop"


def failing(message, function="f"):
    frames = (("/site-packages/lib.py", 1, function),)
    return run(fails=Failure("raised", exception="ValueError", message=message, frames=frames))


@pytest.fixture
def search(world):
    """Every package goes from 1 to 2. `outcome` is given the names of those that have."""

    def searched(outcome, needs=None, suspects=NAMES):
        def side(version, needs):
            pins = {name: f"{name}=={version}" for name in NAMES}
            needs = {name: [Requirement(need)] for name, need in needs.items()}
            versions = dict.fromkeys(NAMES, version)
            installed = Installed(pins, versions, needs, Limits(), "3.11.0", "3.11", True)
            return wb.Subject(*pins.values(), python="3.11"), installed

        (good, in_good), (bad, in_bad) = side("1", {}), side("2", needs or {})
        asked = world(lambda subject: outcome({pin[0] for pin in subject.spec.pip if "2" in pin}))
        workload, question = wb.Workload(source=SCRIPT), Question("error")
        ends = compare_ends(Sides(good, bad).map(workload.on), question)
        mixes = Mixes(good, bad, in_good, in_bad)
        evidence = Evidence({f"lib_{name}": name for name in NAMES})
        return CulpritSearch(workload, mixes, ends, question, suspects, evidence).run(), asked

    return searched


def groups(found):
    return ["".join(change.name for change in guilty.group) for guilty in found.guilty]


def broken_by(*guilty):
    return lambda moved: failing("no") if any(map(moved.issuperset, guilty)) else run()


@pytest.mark.parametrize("guilty", [["k"], ["ad"], ["b", "c"], ["ap", "h"]])
def test_each_group_brings_the_fault_and_none_can_be_smaller(search, guilty):
    found, _ = search(broken_by(*guilty))
    assert (found.verdict, sorted(groups(found))) == ("reproduced", guilty)


def test_packages_that_the_workload_loads_are_tried_first(search):
    _, among_all = search(broken_by("k"))
    _, suspected = search(broken_by("k"), suspects="k")
    assert len(suspected) <= 5 < len(among_all)


@pytest.mark.parametrize("guilty", "ad")
def test_neither_what_needs_the_culprit_nor_what_it_needs_is_blamed(search, guilty):
    found, _ = search(broken_by(guilty), needs={"a": "d>=2"})
    assert (found.verdict, groups(found)) == ("reproduced", [guilty])


def test_a_fault_that_another_hid_gets_its_own_culprit(search):
    def outcome(moved):
        return failing("first") if "m" in moved else failing("second") if "c" in moved else run()

    found, _ = search(outcome)
    assert groups(found) == ["m", "c"]
    assert [one.lead.finding.first.failure.message for one in found.guilty] == ["first", "second"]


def test_a_package_that_only_moves_the_failing_code_is_not_blamed(search):
    found, _ = search(
        lambda moved: failing("no", "f" if "b" in moved else "g") if "n" in moved else run()
    )
    assert (found.verdict, groups(found)) == ("reproduced", ["n"])


def moved_in(subject):
    return "".join(sorted(pin[0] for pin in subject.spec.pip if "2" in pin))


def test_the_package_that_the_error_names_is_shown_after_one_experiment(search, monkeypatch):
    events = []

    def outcome(moved):
        events.append("".join(sorted(moved)))
        return failing("module 'lib_k' has no attribute 'x'") if "k" in moved else run()

    monkeypatch.setattr(progress, "tell", lambda *sentences: events.append(sentences))
    found, _ = search(outcome)
    assert (found.verdict, groups(found)) == ("reproduced", ["k"])
    assert list(filter(None, events))[:3] == [NAMES, "k", ("Probably k (1 to 2); confirming.",)]


def test_the_package_that_an_exception_is_named_after_is_tried_first():
    failure = Failure("raised", exception="PytestRemovedIn10Warning", message="Use a list.")
    finding = errors.judge(runs(run(), run(fails=failure)), Question("error"))
    assert Evidence({"_pytest": "pytest", "ruff": "ruff"}).of_fault(finding, None) == ["pytest"]


@pytest.mark.parametrize("guilty", [["k"], ["bk"], ["b", "k"]])
def test_an_error_that_names_a_package_only_orders_the_search(search, guilty):
    def outcome(moved):
        is_bad = any(map(moved.issuperset, guilty))
        return failing("lib_b and lib_c refuse that") if is_bad else run()

    found, asked = search(outcome)
    assert (found.verdict, groups(found)) == ("reproduced", guilty)
    assert moved_in(asked[1]) == "b"


@pytest.mark.parametrize("needs", [{}, {"p": "n>=2"}])
def test_a_package_that_merely_cannot_load_beside_the_culprit_is_not_blamed(search, needs):
    def outcome(moved):
        if "n" in moved and "p" not in moved:
            frames = (("/site-packages/lib_p/core.py", 1, "<module>"),)
            return run(fails=Failure("raised", exception="ImportError", frames=frames))
        return failing("removed in lib_n 2") if "n" in moved else run()

    found, asked = search(outcome, needs)
    assert (found.verdict, groups(found)) == ("reproduced", ["n"])
    assert [change.name for change in found.guilty[0].supports] == ["p"]
    assert list(map(moved_in, asked[1:3])) == ["n", "np"]


def test_a_true_pair_is_searched_once(search):
    found, asked = search(broken_by("ad"))
    counts = Counter(map(moved_in, asked))
    assert groups(found) == ["ad"]
    assert {mix for mix in counts if counts[mix] > 1} <= {"ad", "a", "d", NAMES[1:3] + NAMES[4:]}


def test_a_step_that_was_good_by_chance_leaves_no_innocent_in_the_group(search):
    seen = set()

    def outcome(moved):
        is_fluke = not moved >= {"k", "l"} and frozenset(moved) not in seen
        seen.add(frozenset(moved))
        return failing("no") if "k" in moved and not is_fluke else run()

    found, _ = search(outcome)
    assert (found.verdict, groups(found)) == ("reproduced", ["k"])


def test_a_step_that_was_bad_by_chance_blames_no_innocent(search):
    flukes = {frozenset("abcdefgh"), frozenset("abcd"), frozenset("ab"), frozenset("a")}

    def outcome(moved):
        is_fluke = frozenset(moved) in flukes
        flukes.discard(frozenset(moved))
        return failing("no") if is_fluke or "k" in moved else run()

    found, _ = search(outcome)
    assert (found.verdict, groups(found), flukes) == ("reproduced", ["k"], set())
