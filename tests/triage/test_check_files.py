"""What is handed over has run as its reader will run it, even if what wrote it is broken."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import uv

import workbook as wb
from tests.support import cli, publish_wheels, write_files, write_notebook
from workbook.report import script as standalone
from workbook.report.publish import write_reports
from workbook.triage.handover import regression_test
from workbook.triage.handover.luggage import Luggage
from workbook.triage.shrink import flat
from workbook.triage.shrink.smallest import Shrinker

pytestmark = pytest.mark.heavy
HEAD = "import os\nk = int(os.environ['K'])\n"


def why(script, measure, name="work/mine.py", **options):
    if script:
        write_files({name: script})
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    return wb.why(wb.read_script(name), *sides, measure=measure, budget=6, **options)


def notes(found):
    return " ".join(found.answer.blocks[0].about_files)


def by_hand(text, *program):
    """Each side's exit status and output, in a folder that holds nothing else."""
    write_files({"reader/it.py": text})
    outcomes = []
    for k in "12":
        variables = {"K": k, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-B", *program, "it.py"]
        ran = subprocess.run(command, cwd="reader", env=variables, capture_output=True, text=True)
        outcomes.append((ran.returncode, ran.stdout + ran.stderr))
    return outcomes


def under_pytest(text):
    return [status for status, _ in by_hand(text, "-m", "pytest")]


def spoil_the_cut(monkeypatch, old, new):
    """After it has been confirmed."""
    run = Shrinker.run

    def spoiled(shrinker):
        cut = run(shrinker)
        assert old in cut.source
        return replace(cut, source=cut.source.replace(old, new))

    monkeypatch.setattr(Shrinker, "run", spoiled)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("import os", "", "fails with NameError"),
        ("2 - k", "2", "does not show the fault"),
        ("1 / (2 - k)", "[0, 1][k]", "does not show the fault"),
    ],
    ids=["a needed statement is dropped", "the fault is cut away", "it fails in another way"],
)
def test_a_script_that_was_spoiled_gives_way_to_the_users_own(old, new, reason, monkeypatch):
    spoil_the_cut(monkeypatch, old, new)
    script = f"{HEAD}padding = 0\nx = 1 / (2 - k)\n"
    found = why(script, "error")
    assert list(found.files) == ["comment.md"] and reason in notes(found)
    assert script in found.comment


def test_a_test_with_the_wrong_value_gives_way_to_one_that_holds(monkeypatch):
    wrong = regression_test.PROBE.replace("    import json\n", "    import json\n    result += 1\n")
    monkeypatch.setattr(regression_test, "PROBE", wrong)
    monkeypatch.setattr(regression_test, "VIEWS", ("result",))
    found = why(f"{HEAD}print(10 * k)", "value")
    assert "11" not in found.test and under_pytest(found.test) == [0, 1]


def test_a_test_that_cannot_fail_is_withdrawn(monkeypatch):
    monkeypatch.setattr(regression_test.Writer, "_bodies", lambda *_: iter([([], "pass")]))
    found = why(f"{HEAD}assert k == 1", "error")
    assert found.smallest and found.test is None
    assert "no regression test, since under pytest it does not show the fault" in found.comment


def test_a_script_gets_only_the_files_that_its_reader_is_told_of(monkeypatch):
    write_files({"work/in/rows": "1", "work/helper.py": "WANTED = 1", "work/other": ""})
    script = f"{HEAD}import helper\nassert int(open('in/rows').read()) * k == helper.WANTED"
    found = why(script, "error")
    assert found.smallest and found.test
    assert notes(found) == "The script also needs `helper.py` and `in/rows`."

    whole = Luggage.of
    monkeypatch.setattr(Luggage, "of", lambda case: whole(case)._replace(files=[Path("work/helper.py").resolve()]))  # fmt: skip
    found = why(script, "error")
    assert list(found.files) == ["comment.md"] and "```" not in found.comment
    assert "The comment shows no script, since in an empty folder it fails" in notes(found)


def test_a_cut_that_the_fix_does_not_mend_is_withdrawn(index, monkeypatch):
    results = ["n", "-n", "n if n > 2 else -1"]
    index("tiny", {str(v): f"def f(n): return {one}" for v, one in enumerate(results, 1)})
    spoil_the_cut(monkeypatch, "f(4)", "f(2)")
    script = wb.Workload(source="import tiny\nprint(tiny.f(4))")
    found = wb.why(script, "tiny==1", "tiny==2", measure="value", budget=5)
    assert list(found.files) == ["comment.md"] and "tiny.f(4)" in found.comment
    assert notes(found).count("which has the fix") == 2


def test_a_random_result_gets_a_seed_or_is_not_handed_over(monkeypatch):
    script = f"{HEAD}import random, numpy as np\nprint(k * random.random() * np.random.rand())"
    assert under_pytest(why(script, "value").test) == [0, 1]
    monkeypatch.setattr(flat, "SEEDS", {})
    found = why(f"{HEAD}import random\nprint(k * random.random())", "value")
    assert list(found.files) == ["comment.md"] and "give it a seed" in notes(found)


@pytest.mark.parametrize("shrink", [True, False])
def test_what_comes_from_a_notebook_runs_without_ipython(shrink):
    write_notebook("work/nb.ipynb", HEAD, "display(3 * k)")
    found = why(None, "value", "work/nb.ipynb", shrink=shrink)
    shown = found.answer.blocks[0].shown.source
    assert shown in found.comment and by_hand(shown) == [(0, "3\n"), (0, "6\n")]
    if shrink:
        assert found.smallest.source == shown and under_pytest(found.test) == [0, 1]
    else:
        assert (
            notes(found) == "There is no smallest script or test, since shrinking was turned off."
        )


def test_a_notebook_that_needs_ipython_is_shown_whole():
    write_notebook("work/nb.ipynb", HEAD, "files = !true\n1 / (2 - k)")
    found = why(None, "error", "work/nb.ipynb")
    assert found.smallest is None and "it needs IPython at cell 3" in notes(found)
    assert found.answer.blocks[0].shown.command[0] == "ipython"


def test_the_comment_calls_a_function_that_the_workload_only_defines():
    found = why(f"{HEAD}def case():\n    return 10 * k", "value", shrink=False)
    assert by_hand(found.answer.blocks[0].shown.source) == [(0, "10\n"), (0, "20\n")]


def test_a_script_shows_what_python_would_hide_or_round():
    write_files(
        {"work/old.py": "import warnings\ndef f(): warnings.warn('going', DeprecationWarning)"}
    )
    found = why(f"{HEAD}import old\nif k == 2: old.f()", "warning")
    write_files({"reader/old.py": Path("work/old.py").read_text()})
    assert ["going" in said for _, said in by_hand(found.smallest.source)] == [False, True]

    found = why(f"{HEAD}import numpy as np\nprint(np.ones(1) / 3 + k * 1e-11)", "value")
    good, bad = by_hand(found.smallest.source)
    assert good[0] == bad[0] == 0 and good != bad


def test_a_pytest_file_keeps_only_the_failing_test_and_its_fixtures():
    tests = """import os
import pytest

def test_first(unused):
    assert unused

def test_fails_everywhere():
    assert False

class TestSums:
    def test_other(self):
        pass

    @pytest.mark.parametrize("n", [0, 3])
    def test_sum(self, k, unused, n):
        padding = 1
        assert n * k == n * int(os.environ["ONE"])

@pytest.fixture
def k():
    return int(os.environ["K"])

@pytest.fixture
def unused():
    return 1

@pytest.fixture(autouse=True)
def one(monkeypatch):
    monkeypatch.setenv("ONE", "1")
"""
    write_files({"work/test_mine.py": tests})
    sides = (wb.Subject(env={"K": k, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}) for k in (1, 2))
    found = wb.why(wb.read_script("work/test_mine.py"), *sides, measure="error", budget=60)
    source = found.smallest.source
    assert source.count("def test_") == 1 and "unused" not in source and "padding" not in source
    assert found.test == source and under_pytest(source) == [0, 1]
    assert "pytest repro.py" in found.comment


def test_what_the_script_prints_is_followed_and_not_a_librarys_message(index):
    """As in pydot-named-graph, where a parser complains and returns None."""
    bodies = ["return [object()]", "return [object()]", "print('Expected a brace')"]
    index("dots", {str(v): f"def parse(): {body}" for v, body in enumerate(bodies, 1)})
    script = "import dots\ngraphs = dots.parse()\nprint([1 for _ in graphs or []])"
    found = wb.why(wb.Workload(source=script), "dots==1", "dots==3", measure="value", budget=5)
    assert "assert result == [1]" in found.test


def test_what_is_printed_in_a_loop_gets_a_test():
    found = why(f"{HEAD}for n in 'ab':\n    print(n * k)", "value")
    assert under_pytest(found.test) == [0, 1]


def test_a_command_says_why_it_gets_no_script():
    write_files({"run.sh": "test $K = 1"})
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    found = wb.why(wb.read_command("sh run.sh"), *sides, measure="error", budget=2)
    assert "runs no single script" in notes(found) and notes(found) in found.comment


def test_a_script_in_a_folder_of_a_project_is_saved_beside_its_modules():
    write_files(
        {"jobs/helper.py": "ONE = 1", "jobs/job.py": f"{HEAD}import helper\nassert k == helper.ONE"}
    )
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    found = wb.why(wb.read_command("python jobs/job.py"), *sides, measure="error", budget=4)
    assert found.test and "python jobs/repro.py" in found.comment


def test_a_leak_in_a_loop_without_end_gets_a_script_that_ends():
    loop = "import time\nkept = []\nwhile True:\n    time.sleep(0.01)\n    kept.append(b'x' * 500_000 * (k - 1))"
    found = why(HEAD + loop, "memory", shrink=False)
    outcomes = by_hand(found.answer.blocks[0].shown.source)
    assert [status for status, _ in outcomes] == [0, 0]


def test_the_standalone_script_is_withheld_if_it_would_not_start_or_has_one_build(monkeypatch):
    for value in "12":
        publish_wheels(value, "tiny", {"1": f"v = {value}"})
    block = "# /// script\n# dependencies = []\n# ///\n"
    write_files({"show.py": f"{block}import helper, tiny\ndisplay(tiny.v)", "helper.py": block})
    good, bad = (f"{value}/tiny/tiny-1-py3-none-any.whl" for value in "12")
    cli("compare", "show.py", "--good", good, "--bad", bad, "--measure", "value", "--budget", 1)
    handed, page = (
        Path("outputs/compare-show-repro.py").absolute(),
        Path("outputs/compare-show.html"),
    )
    Path("empty").mkdir()
    command = [uv.find_uv_bin(), "run", "--no-project", handed]
    printed = subprocess.check_output(command, cwd="empty", text=True)
    assert re.findall(r": (\d)\n", printed) == ["1", "2"]

    for name, broken, reason in [
        ("METADATA", "# something else", "would refuse it"),
        ("_pins", lambda *_: ["side-0/tiny-1-py3-none-any.whl"], "the same on both"),
        ("_carried", lambda *_, **__: {f"side-{n}/tiny-1-py3-none-any.whl": b"" for n in "01"}, "the same on both"),
    ]:  # fmt: skip
        with monkeypatch.context() as patch:
            patch.setattr(standalone, name, broken)
            write_reports([Path("outputs")], Path("outputs"))
        assert not handed.exists() and reason in page.read_text()


@pytest.mark.parametrize(
    "ending",
    [
        "import threading\nthreading.Thread(target=lambda: 1 / (2 - k)).start()",
        "import sys\nsys.exit(k - 1)",
    ],
    ids=["in a thread", "a status"],
)
def test_a_failure_without_a_plain_traceback_gets_both_files(ending):
    found = why(HEAD + ending, "error")
    assert found.smallest and under_pytest(found.test) == [0, 1], notes(found)


def test_a_hang_is_not_cut_down_to_a_short_wait():
    script = wb.Workload(source=f"{HEAD}import time\ntime.sleep(500 * (k - 1))")
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    found = wb.why(script, *sides, measure="error", budget=2)
    assert "500" in found.smallest.source and "timeout=10" in found.test
