"""What `why` advises, among releases that cure the fault and have flaws of their own."""

import pytest

import workbook as wb
from tests.served import served as served

FAILS = "def f(): 1 / 0"


def advised(script, good, bad):
    found = wb.why(wb.Workload(source=script), good, bad, measure="error", budget=1, shrink=False)
    return found.answer.advice, found


@pytest.mark.parametrize(
    ("results", "pin"), [([1, 1, None, 2], "tiny==2"), ([1, 2, None], "tiny==1")]
)
def test_a_release_that_cures_the_error_and_changes_the_result_is_passed_over(index, results, pin):
    index(
        "tiny", {str(v): f"def f(): return {x}" if x else FAILS for v, x in enumerate(results, 1)}
    )
    advice, found = advised("import tiny\nprint(tiny.f())", "tiny==1", "tiny==3")
    assert (advice.pins, len(advice.fixed), len(advice.notes)) == ([pin], 0, 1)
    assert "upgrade" not in found.comment


@pytest.mark.parametrize(("working", "pin"), [("12356", "tiny==6"), ("1235", "tiny==2")])
def test_a_yanked_release_is_found_and_never_advised(served, working, pin):
    served.yanked = ["3", "5"]
    for version in ["4", *working]:
        source = "def f(): pass" if version in working else FAILS
        served.publish("tiny", version, f"2024-0{version}-01", source)
    advice, found = advised("import tiny\ntiny.f()", "tiny==1", "tiny==4")
    assert advice.pins == [pin]
    assert (found.culprits[0]["last_good"], found.culprits[0]["first_fixed"]) == ("3", "5")


def test_of_two_that_fail_only_together_the_one_with_a_fix_is_changed(index):
    index("a", {"1": "v = 0", "2": "v = 1"})
    index("b", {"1": "v = 0", "2": "v = 1", "3": "v = 0"})
    advice, found = advised("import a, b\nassert a.v + b.v < 2", ["a==1", "b==1"], ["a==2", "b==2"])
    assert advice.pins == ["b==3"]
    assert "together" in found.comment and "together" in found.brief().where
    assert [one["together_with"] for one in found.culprits] == [["b"], ["a"]]


def test_the_smallest_script_is_good_on_the_fix_that_is_advised(index):
    code = "def f(*points): return {}"
    results = ["len(points)", "-len(points)", "len(points) if len(points) > 2 else -1"]
    index("tiny", {str(v): code.format(result) for v, result in enumerate(results, 1)})
    script = wb.Workload(source="import tiny\nprint(tiny.f(*[1, 2, 3, 4]))")
    found = wb.why(script, "tiny==1", "tiny==2", measure="value", budget=5)
    assert found.answer.advice.pins == ["tiny==3"] and found.smallest.source.count(",") == 2


def test_a_fix_is_advised_though_it_packs_a_binary_file_otherwise(index):
    code = "def f():\n    open('x.bin', 'wb').write(bytes([0, {}]))\n    return 1 / {}"
    index("tiny", {"1": code.format(1, 1), "2": code.format(1, 0), "3": code.format(2, 1)})
    advice, found = advised("import tiny\nprint(tiny.f())", "tiny==1", "tiny==2")
    assert advice.pins == ["tiny==3"] and "x.bin" in advice.notes[0]
    assert found.answer.blocks[0].shown
