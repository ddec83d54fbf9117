from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json
from workbook.subjects.subject import differences

CALL = "import tiny\ndef case(): return tiny.f()"


def returning(values):
    return {version: f"def f(): return {value}" for version, value in values.items()}


@pytest.mark.heavy
def test_broken_releases_are_skipped_and_pre_releases_left_out(index):
    values = {
        "1.0": 1.0,
        "1.1": 1.0,
        "1.4": 1.0,
        "1.5rc1": 2.0,
        "1.5": 2.0,
        "1.6": 2.0,
        "1.7": 2.0,
        "1.8": 1 + 2**-52,
    }
    index(
        "tiny",
        returning(values) | {"1.2": "", "1.3": "import absent"},
        requires={"1.2": ["absent"]},
    )
    found = wb.bisect(
        wb.Workload(source=CALL), "tiny", "1.0", "1.6", measure="value", find_fix=True
    )
    assert (found.verdict, found.last_good, found.first_bad, found.first_fixed) == (
        "reproduced",
        "1.4",
        "1.5",
        "1.8",
    )
    assert found.skipped and all(version in found.sentence for version in found.skipped)


@pytest.mark.heavy
@pytest.mark.parametrize("left, said", [(2, "fixed"), (12, "only partly mended")])
def test_how_far_a_slowdown_is_mended_is_judged_on_a_log_scale(index, left, said):
    # Half of 1000× is 32× and a quarter is 5.6×. No size is within a factor of two of either.
    sizes = {"1": 1, "2": 1, "3": 1000, "4": 1000, "5": 400, "6": left}
    index(
        "tiny", returning({version: f"sum(range({500 * size}))" for version, size in sizes.items()})
    )
    Path("repro.py").write_text(CALL)
    answer = cli_json(
        "bisect", "repro.py", "tiny", "--good", "1", "--bad", "4", "--find-fix", "--no-profile"
    )
    assert [answer[key] for key in ("last_good", "first_bad", "first_fixed")] == ["2", "3", "6"]
    assert f"{said} in tiny 6, which takes" in answer["sentence"]


@pytest.mark.heavy
@pytest.mark.parametrize("measure", ["time", "value", "memory", "error"])
def test_a_range_with_no_change_is_never_blamed(index, measure):
    index("tiny", returning(dict.fromkeys("1234", "sum(range(1000))")))
    found = wb.bisect(
        wb.Workload(source=CALL), "tiny", "1", "4", measure=measure, threshold=1.3, budget=3
    )
    assert found.verdict != "reproduced" and found.first_bad is None and not found.steps


def test_other_dependencies_are_held_equal_where_one_version_suits_both(index):
    index("shared", dict.fromkeys("123", ""))
    index("apart", dict.fromkeys("12", ""))
    index(
        "tiny",
        dict.fromkeys("12", ""),
        requires={"1": ["shared<3", "apart<2"], "2": ["shared", "apart>=2"]},
    )
    good, bad = wb.matched_subjects("tiny==1", "tiny==2")
    assert bad.packages["shared"] == "2"
    assert differences(good, bad) == {"tiny": ("1", "2"), "apart": ("1", "2")}


def test_an_unpinned_side_is_the_newest_release(index):
    index("tiny", dict.fromkeys("123", ""))
    assert [side.packages["tiny"] for side in wb.matched_subjects("tiny==1", "tiny")] == ["1", "3"]


@pytest.mark.heavy
def test_a_case_that_returns_nothing_has_no_values_to_agree():
    Path("repro.py").write_text("from statistics import mean as describe\ndef case(): print(1)")
    answer = cli_json("compare", "repro.py", "--measure", "value", status=1)
    assert answer["verdict"] == "inconclusive" and "returns nothing" in answer["reason"]


def test_ends_that_make_no_range_are_bad_input(index):
    index("tiny", dict.fromkeys("12", ""))
    Path("repro.py").write_text(CALL)
    for good, bad, words in (("2", "1", "Swap them"), ("1", "3", "no release 3")):
        result = cli("bisect", "repro.py", "tiny", "--good", good, "--bad", bad)
        assert result.returncode == 2 and words in result.stderr


@pytest.mark.heavy
def test_skipped_releases_leave_a_range_and_no_culprit(index):
    index("tiny", returning({"1": 1, "3": 2}) | {"2": "import absent"})
    found = wb.bisect(wb.Workload(source=CALL), "tiny", "1", "3", measure="value", budget=1)
    assert (found.verdict, found.first_bad, found.range) == ("inconclusive", None, ["2", "3"])


@pytest.mark.heavy
def test_a_release_is_not_blamed_for_the_dependency_that_came_with_it(index):
    index("dep", returning({"1": 1, "2": 2}))
    index(
        "tiny",
        dict.fromkeys("12", "from dep import f"),
        requires={"1": ["dep==1"], "2": ["dep==2"]},
    )
    found = wb.bisect(wb.Workload(source=CALL), "tiny", "1", "2", measure="value", budget=1)
    assert (found.first_bad, found.also_differ) == (None, {"dep": ("1", "2")})


@pytest.mark.heavy
def test_the_neighbours_are_confirmed_on_the_dependencies_that_the_search_gave_them(index):
    index("dep", returning({"1": 1, "2": 2}))
    sources = returning({"1": 2, "2": 2}) | dict.fromkeys("34", "from dep import f")
    index("tiny", sources, requires={"1": ["dep<2"], "2": ["dep"], "3": ["dep"], "4": ["dep"]})
    found = wb.bisect(wb.Workload(source=CALL), "tiny", "1", "4", measure="value", budget=1)
    assert found.first_bad == "3"
    assert [case.subject.packages["dep"] for case in found.onset.cases] == ["1", "1"]


@pytest.mark.heavy
def test_values_that_change_twice(index):
    index("tiny", returning({"1": 1, "2": 2, "3": 2, "4": 3, "5": 3}))
    found = wb.bisect(wb.Workload(source=CALL), "tiny", "1", "5", measure="value", budget=1)
    assert (found.first_bad, found.later_changes) == ("2", ["4"])


@pytest.mark.heavy
def test_a_release_that_breaks_the_import_is_found(index):
    index("tiny", returning({"1": 1, "2": 1}) | dict.fromkeys("34", "raise ImportError"))
    assert (
        wb.bisect(wb.Workload(source=CALL), "tiny", "1", "4", measure="error", budget=2).first_bad
        == "3"
    )


@pytest.mark.heavy
def test_a_release_that_hangs_is_skipped(index):
    index("tiny", returning({"1": 1, "2": "__import__('time').sleep(999)", "3": 1, "4": 2}))
    found = wb.bisect(
        wb.Workload(source="import tiny\nprint(tiny.f())"),
        "tiny",
        "1",
        "4",
        measure="value",
        budget=1,
    )
    assert found.first_bad == "4" and "hung" in found.skipped["2"]


@pytest.mark.heavy
def test_a_release_that_is_only_slow_is_not_blamed_for_a_hang(index):
    waits = {"1": 0, "2": 0, "3": 2.5, "4": 0, "5": 999}
    index("tiny", {v: f"import time\ndef f(): time.sleep({wait})" for v, wait in waits.items()})
    work = wb.Workload(source="import tiny\ntiny.f()")
    assert wb.bisect(work, "tiny", "1", "5", measure="error", budget=4).first_bad == "5"


@pytest.mark.heavy
@pytest.mark.parametrize(("earlier", "first_bad"), [("convert", "2"), ("parse", None)])
def test_an_error_that_a_later_release_wraps_in_another_begins_where_it_came_bare(
    index, earlier, first_bad
):
    helpers = (
        "def convert(): raise TypeError('no number')\ndef parse(): raise TypeError('no text')\n"
    )
    wrapping = "try: convert()\n    except TypeError as e: raise ValueError('mean failed') from e"
    bodies = {"1": "pass", "2": f"{earlier}()", "3": wrapping, "4": wrapping}
    index("tiny", {name: f"{helpers}def f():\n    {body}" for name, body in bodies.items()})
    found = wb.bisect(wb.read_script("repro.py", "import tiny\ntiny.f()"), "tiny", "1", "4")
    assert (found.last_good, found.first_bad) == ("1", first_bad)
