"""What a person would see who ran both sides by hand is what workbook says."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import workbook as wb
from tests.measure.built import judged, run, runs
from tests.measure.planted import CALL, CASE, NUMPY, SHOW, sides
from tests.measure.test_planted import judged_from_one_pair
from workbook.measure.collector import Collector
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Weight
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.measure.values import difference, readings


def value_of(library, script=SHOW):
    return judged_from_one_pair("value", library, script)


def test_a_new_layout_is_shown_and_is_minor():
    found = value_of("def f(): return 'a:\\n' + ' ' * (2 + 2 * BAD) + 'b'")
    assert (found.verdict, found.weight) == ("reproduced", Weight.LAYOUT)
    assert "`··b` becomes `····b`" in found.sentence and "agree" not in found.sentence


def test_changed_text_is_told_by_the_line_whose_words_changed():
    found = value_of("def f(): return '----\\n136137.00' if BAD else '--\\n136,137'")
    assert "`136,137` becomes `136137.00`" in found.sentence and "rounding" not in found.sentence


def test_what_is_printed_comes_before_what_is_left():
    found = value_of(
        "def f(): return BAD + 0.5", "import lib\nx = [lib.f()]\nprint('acc', lib.f())"
    )
    assert [output.kind for output in found.differing] == ["shown", "variable"]


def test_a_json_file_is_compared_by_field_beside_its_time():
    write = "json.dump({'seconds': time.perf_counter(), 'accuracy': 0.7 + BAD / 10}, open('r/m.json', 'w'))"
    found = value_of(f"import json\ndef f():\n    os.mkdir('r')\n    {write}", CALL)
    assert found.verdict == "reproduced"
    assert [place for place, *_ in found.difference.where()] == ["['accuracy']"]


@pytest.mark.parametrize("cells", [("00501", "501.0"), (str(2**60), str(2**60 + 1))])
def test_a_code_in_a_csv_file_is_not_read_as_a_number(cells):
    found = value_of(f"def f(): open('x.csv', 'w').write('id\\n' + {cells}[BAD])", CALL)
    assert (found.verdict, found.weight) == ("reproduced", Weight.FULL)


def test_a_tolerance_reaches_into_a_numpy_file():
    cases = sides(NUMPY + "def f(): np.save('x.npy', np.ones(3) + BAD * 1e-9)", CALL)
    found = wb.compare(*cases, measure="value", budget=0, rtol=1e-6)
    assert found.verdict == "not_reproduced", found.sentence


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        (pd.Categorical(["a"], ["a", "b"]), pd.Categorical(["a"], ["b", "a"])),
        (sparse.dok_array((2, 2)), sparse.dok_array((3, 2))),
    ],
)
def test_values_that_python_calls_equal_can_differ(good, bad):
    if isinstance(good, pd.Categorical):
        good, bad = pd.Series(good), pd.Series(bad)
    assert wb.difference(good, bad).verdict == "reproduced"


def test_one_step_of_a_nullable_float32_is_rounding():
    steps = [np.float32(1.1), np.nextafter(np.float32(1.1), np.float32(2))]
    found = wb.difference(*(pd.Series([step, None], dtype="Float32") for step in steps))
    assert (found.differing, found.max_ulp, found.rounding) == (1, 1, True)


def one_run(case):
    collector = Collector(Sides(case, case), Question())
    return collector.run(collector.sides.bad)


def test_forked_children_draw_numbers_of_their_own():
    script = (
        "import multiprocessing as mp, numpy as np\nnp.random.default_rng()\nqueue = mp.Queue()\n"
        "def draw(): queue.put(np.random.default_rng().random())\n"
        "for _ in range(3): mp.get_context('fork').Process(target=draw).start()\n"
        "print(len({queue.get() for _ in range(3)}))"
    )
    assert one_run(sides("", script)[0]).last_words == "3"


def test_a_function_can_use_a_pool_whose_workers_import_it():
    script = (
        "import multiprocessing as mp\ndef square(x): return x * x\ndef case():\n"
        "    with mp.get_context('spawn').Pool(1) as pool: return pool.map(square, [2, 3])"
    )
    assert sides("", script)[0].run() == [4, 9]


def test_a_subclass_of_a_hidden_warning_is_hidden():
    library = "class Old(DeprecationWarning): pass\nwarnings.warn('old', Old)"
    (warned,) = one_run(sides(library, "import lib")[0]).warnings
    assert (warned.category, warned.is_hidden) == ("Old", True)


def failure_of_tests(settings, conftest, test):
    Path("tests").mkdir()
    Path("pytest.ini").write_text(f"[pytest]\n{settings}")
    Path("tests/conftest.py").write_text(conftest)
    Path("tests/test_it.py").write_text(f"import warnings\ndef test_it():\n    {test}")
    subject = wb.Subject(env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    (failure,) = one_run(wb.read_script("tests/test_it.py").on(subject)).failures.values()
    return failure


def test_tests_run_with_the_settings_of_the_folder_above():
    failure = failure_of_tests("addopts = -q\nfilterwarnings = error", "", "warnings.warn('old')")
    assert (failure.exception, failure.message) == ("UserWarning", "old")


def test_a_conftest_that_fails_gives_its_own_error():
    failure = failure_of_tests("", "from os import url_quote", "pass")
    assert failure.exception == "ImportError" and "url_quote" in failure.message
    assert failure.frames[-1][0].endswith("conftest.py")


def test_a_failed_assert_keeps_its_values():
    assert "assert 3 == 4" in failure_of_tests("", "", "got = 3; assert got == 4").message


def test_a_test_that_stops_pytest_is_a_failure():
    assert "stop" in failure_of_tests("", "", "import pytest; pytest.exit('stop')").message


def test_a_script_that_wants_an_argument_is_quoted():
    script = (
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('data')\np.parse_args()"
    )
    assert "arguments are required: data" in judged_from_one_pair("error", "", script).sentence


def test_an_exit_that_skips_only_another_exit_has_done_its_work():
    script = "import sys\nif 1:\n    sys.exit(0)\nprint('wrong')\nsys.exit(1)"
    assert judged_from_one_pair("error", "", script).verdict == "not_reproduced"


def test_a_name_that_is_imported_only_after_its_use_is_supplied():
    session = ">>> a = np.arange(2)\n>>> import numpy as np\n>>> print(np.sum(a))"
    assert one_run(wb.read_script("repro.py", session).on(wb.Subject())).last_words == "1"


def test_a_function_may_use_a_later_import():
    script = "def f(): return np.ones(1)\nimport numpy as np\nf()"
    assert wb.read_script("repro.py", script).source.startswith("def f")


@pytest.mark.heavy
def test_a_statements_own_time_is_not_charged_to_what_it_calls():
    script = "import lib\nx = b'x' * lib.f() < b''"
    found = wb.compare(*sides("def f(): return 1 + BAD * 300_000_000", script), measure="time")
    assert found.profile().rows[0].function == "The statement itself"


def test_a_notebook_keeps_the_parameters_that_it_ran_with():
    cells = [
        {"cell_type": "code", "source": source, "metadata": {"tags": [tag]}, "outputs": []}
        for source, tag in [("n = 1", "parameters"), ("n = 1000", "injected-parameters")]
    ]
    notebook = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    Path("ran.ipynb").write_text(json.dumps(notebook))
    assert "n = 1000" in wb.read_script("ran.ipynb").source


@pytest.mark.parametrize(("seconds", "verdict"), [(1.3, "reproduced"), (1.05, "not_reproduced")])
def test_a_slowdown_counts_by_what_it_adds_to_the_work(seconds, verdict):
    found = judged("time", runs(run(seconds=1), run(seconds=seconds)))
    assert found.verdict == verdict and f"{seconds:g} s against 1 s" in found.sentence


def test_a_certain_difference_under_the_bar_is_never_called_no_worse():
    collected = runs(run(seconds=1), run(seconds=1.05))
    results = {name: judged(name, collected) for name in ("error", "time")}
    found = Comparison(
        sides=collected.sides, question=Question(), results=results, runs=6, modules=None
    )
    assert "--threshold 1.0" in found.brief().wrong
    assert "no worse" not in " ".join(map(str, found.brief()))


def test_one_disturbed_run_does_not_make_a_time_a_result():
    usual = [0.0040, 0.00401, 0.00402, 0.00401, 0.009, 0.00403]
    learned = readings.learn(Sides(usual, usual), Sides(0.02, 0.02), difference.between)
    assert learned.removed_from(difference.between(0.004, 0.002)).identical


def test_steady_growth_under_the_floor_is_not_a_no():
    library = "def f(): BAD and kept.append(bytes([1]) * 1000)"
    found = wb.compare_memory(*sides(library, CASE), calls=3000)
    assert found.verdict == "inconclusive" and found.may_leak
