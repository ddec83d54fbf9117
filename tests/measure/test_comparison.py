import json

import pytest

import workbook as wb
from tests.measure.planted import CASE, FAULTS, KEEP, SHOW, sides
from tests.support import cli, cli_json


@pytest.mark.heavy
@pytest.mark.parametrize("script", ["import lib\nlib.f()", "import lib\nprint(lib.__version__)"])
def test_a_script_without_results_says_nothing_about_values(script):
    cases = sides("__version__ = '1.%d.0' % BAD\ndef f(): pass", script)
    alone = wb.compare(*cases, measure="value", budget=2)
    assert alone.verdict == "inconclusive" and alone.results["value"].is_empty
    assert "value" not in wb.compare(*cases, budget=2).measures


FINALIZER = """
class Device:
    def __del__(self, fails={}): 1 / (not fails)
device = Device()
def f(): return 1
"""


@pytest.mark.heavy
@pytest.mark.parametrize("script", [CASE, SHOW])
def test_an_error_in_a_finalizer_at_exit_is_an_error_and_leaves_the_values_comparable(script):
    cases = sides(FINALIZER.format("BAD"), script)
    assert wb.compare_values(*cases, repeats=5).verdict == "not_reproduced"
    errors = wb.compare_errors(*cases)
    assert errors.verdict == "reproduced" and "ZeroDivisionError" in errors.sentence


@pytest.mark.heavy
def test_an_intermittent_failure_is_given_as_two_rates():
    errors = wb.compare_errors(*sides(*FAULTS["intermittent failure"][1:]), repeats=30)
    good, bad = errors.record()["sides"]
    assert (
        errors.verdict == "reproduced" and good["failed"] == 0 < bad["failed"] < errors.failed.runs
    )
    assert f"in {bad['failed']} of {errors.failed.runs} runs" in errors.sentence


def test_slower_imports_beside_a_finding_are_a_remark():
    found = wb.compare(
        *sides("spin(0.2 * BAD)\ndef f(): BAD and warnings.warn('new')", KEEP), budget=6
    )
    assert (found.lead, found.measures["time"]) == ("warning", "not_reproduced")
    assert found.results["time"].finding.verdict == "reproduced"


def test_a_warning_that_has_gone_is_a_remark():
    library = "def f(): return BAD or warnings.warn('n_init will change', FutureWarning) or True"
    remarks = " ".join(wb.compare(*sides(library, SHOW), measure="value", budget=1).remarks)
    assert "Only good gives a FutureWarning" in remarks


ENDS = ("--good-env", "SIDE=good", "--bad-env", "SIDE=bad", "--budget", "2")


@pytest.mark.heavy
def test_a_tolerance_and_the_sizes_in_the_json():
    sides("def f(): return [1.0, 2.0 + 4e-15 * BAD]", KEEP)
    answer = cli_json("compare", "repro.py", *ENDS, "--expect", "reproduced")
    assert (answer["differing"], answer["max_ulp"], answer["rounding"]) == (1, 9, True)
    assert next(iter(answer["measures"])) == "value" and len(answer["measures"]) == 5
    result = cli(
        "compare",
        "repro.py",
        *ENDS,
        "--measure",
        "value",
        "--rtol",
        "1e-12",
        "--expect",
        "reproduced",
        "--json",
    )
    assert result.returncode == 1 and json.loads(result.stdout)["verdict"] == "not_reproduced"


@pytest.mark.heavy
def test_a_side_that_is_fast_because_it_is_wrong_does_not_pass():
    sides("def f(): return 0 if BAD else sum(range(20_000))", CASE)
    answer = cli_json("compare", "repro.py", *ENDS)
    assert answer["verdict"] == "reproduced"
    assert answer["measures"] == {"value": "reproduced", "time": "not_reproduced"}
    answer = cli_json("compare", "repro.py", *ENDS, "--measure", "time")
    assert (answer["verdict"], answer["results_agree"]) == ("not_reproduced", "not_reproduced")


@pytest.mark.heavy
@pytest.mark.parametrize("measure", ["time", "value", "memory"])
def test_every_measure_has_a_timeout(measure):
    with pytest.raises(wb.WorkbookError, match="on bad hung"):
        wb.compare(
            *sides("def f(): return time.sleep(999) if BAD else 1", CASE), measure=measure, budget=1
        )


def test_trimming_the_heap_comes_after_measuring():
    memory = wb.compare_memory(
        *sides(*FAULTS["garbage that is not collected"][1:]), calls=30, repeats=1
    )
    assert memory.bad_growth > 25 and "malloc_trim) give" in memory.remarks[0]


def test_with_the_sides_swapped_the_answer_says_which_is_the_better():
    work = wb.Workload(source="import os\nassert os.environ['K'] == '1'")
    cases = (work.on(wb.Subject(env={"K": k})) for k in "21")
    brief = wb.compare(*cases, budget=1).brief()
    assert "K=1, is the better one" in brief.where and "swap them" in brief.do


@pytest.mark.parametrize(("other", "verdict"), [("same", "not_reproduced"), ("more", "reproduced")])
def test_the_results_of_two_functions_are_compared_with_each_other(other, verdict):
    work = wb.Workload(source="def one(): return 4\ndef same(): return 2 * 2\ndef more(): return 5")
    values = wb.compare_values(
        work.on(wb.Subject(), "one"), work.on(wb.Subject(), other), repeats=2
    )
    assert values.verdict == verdict and values.good_value == 4
