"""A side or a candidate is what a user could install, if need be with another day's packages."""

import sys
from datetime import date
from pathlib import Path

import pytest

import workbook as wb
from tests.repositories import Repo
from tests.served import served as served
from tests.support import publish_wheels, write_files
from tests.triage.test_namesakes import package
from workbook.triage.candidates import releases
from workbook.triage.candidates.changes import Change
from workbook.triage.candidates.releases import with_releases
from workbook.triage.intake.sides.pairing import Shared

NEEDS_NEW = "from dep import new"


@pytest.fixture
def dep(served):
    """What `tiny` needs. It has `new` from its second release to its third."""
    served.publish("dep", "1", "2024-01-01")
    served.publish("dep", "2", "2024-03-01", "new = 1")
    served.publish("dep", "3", "2024-09-01", "new = 1")
    served.publish("dep", "4", "2026-01-01")


def dated(*packages, good="2024-02-01", bad="today"):
    return wb.matched_subjects(good, bad, requirements=packages)


def history_in(home, good, bad):
    change = Change("package", "tiny", good, bad)
    return releases.within(wb.Workload(source="import tiny"), change, home, ["tiny"])


def test_a_date_gets_a_release_that_has_only_source(served, dep):
    served.publish_source("tiny", "2", "2024-06-01")
    good, bad = dated("tiny")
    assert (good.packages["tiny"], bad.packages["tiny"], bad.untested) == ("1", "2", [])


def test_a_date_whose_source_release_does_not_build_says_what_was_not_tested(served, dep):
    served.publish_source("tiny", "2", "2024-06-01", check="raise OSError('no compiler')")
    _, bad = dated("tiny")
    assert bad.packages["tiny"] == "1" and bad.untested[0].startswith("tiny==2 had come out")


def test_today_gets_a_release_that_came_out_since_it_was_first_asked_for(served, dep):
    assert dated("tiny")[1].packages["tiny"] == "1"
    served.publish("tiny", "2", str(date.today()))
    assert dated("tiny")[1].packages["tiny"] == "2"


@pytest.mark.parametrize("has_own_index", [False, True])
def test_a_date_binds_only_the_packages_that_have_dates(served, dep, monkeypatch, has_own_index):
    served.publish("tiny", "2", "2024-01-20", needs=["dep", "inhouse"])
    if has_own_index:
        monkeypatch.setenv("UV_INDEX", publish_wheels("private", "inhouse", {"1": ""}))
    else:
        served.publish("inhouse", "1", None)
    good, bad = dated("tiny")
    assert good.packages == {"dep": "1", "inhouse": "1", "tiny": "2"}
    assert bad.packages["dep"] == "4" and "inhouse==1" in good.untested[0]


@pytest.mark.parametrize("version", ["1", "2"])
def test_source_is_built_with_the_tools_of_its_date_or_todays(served, dep, version):
    served.publish("tool", "1", "2024-01-01", "version = '1'")
    served.publish("tool", "2", "2026-01-01", "version = '2'")
    check = f"import tool; assert tool.version == '{version}'"
    needs = ["dep; extra == 'more'"]
    for release in "234":
        served.publish_source("tiny", release, f"2024-0{release}-01", "", ["tool"], check, needs)
    home = wb.Subject("tiny==1")
    end, _ = wb.matched_subjects("tiny[more]==2", "tiny[more]==2")
    candidate = with_releases(home, {"tiny": "3"}, ["tiny"], "candidate")
    mix = home.with_pins(["tiny==4"], home.environment.python_version, "mix")
    assert [one.packages["tiny"] for one in (end, candidate, mix)] == ["2", "3", "4"]
    assert end.packages["dep"] == "1"


def test_a_release_that_needs_another_dependency_than_it_says_gets_just_that(served, dep):
    served.publish("other", "1", "2024-01-01")
    served.publish("other", "2", "2024-02-01")
    served.publish("tiny", "2", "2024-02-01", needs=["dep", "other"])
    served.publish("tiny", "3", "2024-04-01", NEEDS_NEW, ["dep", "other"])
    old, new = (wb.Subject("tiny==2", f"dep=={one}", "other==1") for one in "14")
    _, candidate = history_in(old, "1", "2").subjects(0, 2)
    advice = with_releases(new, {"tiny": "3"}, ["tiny"], "advice")
    assert candidate.packages == advice.packages == {"dep": "2", "other": "1", "tiny": "3"}


@pytest.mark.heavy
def test_a_release_for_a_later_python_is_tried_though_the_good_one_does_not_import_there(index):
    old = "import sys\nassert sys.version_info < (3, 11)"
    index("tiny", {"1": old, "2": "", "3": ""}, tags={"3": "py311-none-any"})
    pair = history_in(wb.Subject("tiny==1", python="3.10"), "1", "2").subjects(0, 2)
    assert [one.environment.python_version[:4] for one in pair] == ["3.10", "3.11"]


@pytest.mark.parametrize(("bad", "six"), [("2", None), ("3", "1")])
def test_a_release_gets_a_package_that_it_forgot_unless_that_is_the_fault(served, dep, bad, six):
    served.publish("six", "1", "2024-01-01")
    served.publish("tiny", "2", "2024-02-01", "import six")
    served.publish("tiny", "3", "2024-02-02")
    alone = releases.between(wb.Workload(source="import tiny"), "tiny", "1", bad, Shared())
    for history in (alone, history_in(wb.Subject("tiny==1"), "1", bad)):
        assert history.subjects(0, 1)[1].packages.get("six") == six


def test_a_release_keeps_the_dependencies_on_which_its_import_is_the_fault(served, dep):
    for version in "23":
        served.publish("tiny", version, f"2024-0{version}-20", NEEDS_NEW, ["dep"])
    _, candidate = history_in(wb.Subject("tiny==1"), "1", "3").subjects(0, 1)
    assert candidate.packages == {"dep": "1", "tiny": "2"}


@pytest.mark.heavy
def test_a_fix_that_needs_a_newer_dependency_than_it_says_is_found_and_advised(served, dep):
    served.publish("tiny", "1.1", "2024-01-15", "def f(): pass", ["dep"])
    served.publish("tiny", "2", "2024-02-01", "def f(): 1 / 0", ["dep"])
    served.publish("tiny", "3", "2024-04-01", f"{NEEDS_NEW}\ndef f(): pass", ["dep"])
    script = wb.Workload(source="import tiny\ntiny.f()")
    found = wb.why(script, "tiny==1.1", "tiny==2", measure="error", budget=1, shrink=False)
    assert found.culprits[0]["first_fixed"] == "3"
    assert found.answer.advice.pins == ["dep==2", "tiny==3"]


def test_a_commit_that_needs_a_dependency_of_a_later_day_gets_it(served, dep, monkeypatch):
    repo = Repo("app")
    for day, source in (("2024-01-05", ""), ("2024-02-20", NEEDS_NEW)):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day}T12:00:00Z")
        package(Path("app"), "app", source, ["dep"])
        repo.commit()
    sides = wb.matched_subjects("app@HEAD~", "app@HEAD")
    assert [(side.packages["dep"], side.environment.broken) for side in sides] == [("2", None)] * 2


def test_a_freeze_from_before_python_312_gets_the_setuptools_that_it_does_not_list(index):
    index("setuptools", {"70": ""})
    index("tiny", {"1": "", "2": "import setuptools"})
    write_files({"good.txt": "tiny==1", "bad.txt": "tiny==2"})
    script = wb.Workload(source="import tiny")
    _, bad = wb.matched_subjects("good.txt", "bad.txt", workload=script)
    assert ("setuptools" in bad.packages) == (sys.version_info < (3, 12))
