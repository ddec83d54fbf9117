"""A reporter's notebook as a workload."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from uv import find_uv_bin

import workbook as wb
from tests.support import cli_json, write_files
from workbook.errors import InputError
from workbook.subjects import launch
from workbook.subjects.hangs import HangLimit


def notebook(*sources, name="nb.ipynb"):
    cells = [{"cell_type": "code", "source": source, "metadata": {}} for source in sources]
    cells.insert(1, {"cell_type": "markdown", "source": "Prose.", "metadata": {}})
    Path(name).write_text(json.dumps({"cells": cells, "metadata": {}, "nbformat": 4}))
    return wb.read_script(name)


def run(workload, subject=None):
    case = workload.on(subject or wb.Subject())
    return launch.run(case, launch.RunOptions(HangLimit.for_runs(60), to_exit=True))


def printed(result):
    return "".join(text for output, text in result.texts.items() if output.kind != "stderr")


MAGICS = [
    "%matplotlib inline\n%load_ext autoreload\n%autoreload 2\n%pip install -q numpy==1.0",
    "\n\n%env SIZE=3\n%cd -q data\n%run helpers.py\nimport os\nassert os.environ['SIZE'] == '3'",
    "%%writefile made.py\nMADE = 1",
    "import made\nassert (made.MADE, HELPED) == (1, 2)\nnames = !ls *.py\nassert 'made.py' in names",
    "%%capture said\nprint('quiet')\n!echo shell",
    "assert said.stdout.split() == ['quiet', 'shell'], said.stdout",
    "calls = []\n%timeit -n 2 -r 3 calls.append(1)\n%timeit calls.append(1)\nassert len(calls) == 7",
    "%%timeit y = 1\ncalls.append(y)",
    "%%time\nimport asyncio\ntotal = %time sum([1, 2])\n!echo \\\n  total={total}\ntotal",
    "assert _ == 3 and len(calls) == 8\nawait asyncio.sleep(0)",
    'def g():\n    """Doubles.\n\n    >>> print(2)\n    2\n    """\n    raise KeyError(1)',
    "%%bash\npip install numpy==1.0\necho from bash",
    "%%capture\n\nx = 1\ng()",
    "print('never')",
]


def check_the_magics(subject):
    write_files({"data/helpers.py": "HELPED = 2"})
    workload = notebook(*MAGICS)
    result = run(workload, subject)
    ((place, failure),) = result.failures.items()
    assert failure.exception == "KeyError", failure.details
    assert workload.on(subject).where(place) == "cell 13, line 4 (`g()`)"
    frames = [workload.kind.cell_and_line(line) for _, line, _ in failure.frames]
    assert frames == [(13, 4), (11, 7)]
    assert "total=3" in printed(result) and "from bash" in printed(result)
    assert "never" not in printed(result) and not Path("data/made.py").exists()
    assert sum("pip install" in remark for remark in workload.remarks) == 2
    with pytest.raises(wb.WorkbookError, match="cell 2, line 4"):
        workload.kind.require_plain_script(workload.script)


def test_magics_do_what_they_do_in_jupyter():
    check_the_magics(wb.Subject())


@pytest.mark.heavy
def test_another_python_is_lent_its_own_ipython():
    subject = wb.Subject("six==1.16.0", python="3.8")
    check_the_magics(subject)
    assert "ipython" not in subject.packages


def test_a_subject_keeps_its_own_copy_of_what_ipython_needs(index):
    index("pygments", {"0.1": "OWN = True"})
    workload = notebook("import pygments\nassert pygments.OWN", "import numpy")
    failures = run(workload, wb.Subject("pygments==0.1")).failures
    assert [failure.missing_module for failure in failures.values()] == ["numpy"]


def test_each_cell_draws_on_a_new_figure():
    drawing = "plt.plot([1, 2])\nassert len(plt.gca().lines) == 1"
    assert not run(notebook(drawing, drawing)).failures


@pytest.mark.parametrize("name", ["nb.IPYNB", "nb.json"])
def test_a_notebook_is_known_by_its_content(name):
    assert notebook("x = 1", name=name).form == "notebook"


def test_a_cell_that_is_no_python_is_named():
    with pytest.raises(InputError, match="cell 2, line 3"):
        notebook("x = 1", "\n%env A=1\nthis got slow")


def test_common_magics_leave_a_plain_script():
    Path("data").mkdir()
    workload = notebook(
        "%matplotlib inline\n%env A=1\n%cd data\n!touch made\nimport os",
        "%%time\n%timeit os.getcwd()\nprint(os.environ['A'], os.listdir())",
    )
    assert not workload.kind.needs_ipython and not workload.remarks
    assert subprocess.check_output([sys.executable, "-c", workload.source]) == b"1 ['made']\n"


def test_only_the_last_expression_of_a_cell_is_shown():
    workload = notebook("1\n2", "3;")
    shown = [workload.kind.shows_expression(line, workload.script) for line in (2, 3, 5)]
    assert shown == [False, True, False]


def test_a_timed_line_is_a_benchmark_with_the_magics_before_it():
    write_files({"helpers.py": "n = 4"})
    case = notebook("%run helpers.py", "%timeit n + 1\nn = 0").on(wb.Subject())
    assert case.benchmarks == ["notebook", "case_line_4"]
    assert case.benchmark("case_line_4").run() == 5


@pytest.mark.heavy
def test_a_slowdown_that_is_marked_with_timeit_is_found():
    notebook("import os\nn = int(os.environ.get('N', 1000))", "%timeit sum(range(n)) * 0")
    answer = cli_json("compare", "nb.ipynb", "--bad-env", "N=3000", "--budget", "2")
    assert answer["measures"]["time"] == "reproduced"


@pytest.mark.heavy
def test_the_standalone_script_runs_magics_and_holds_no_copy_of_the_notebook(monkeypatch):
    monkeypatch.setenv("UV", find_uv_bin())
    write_files({"helpers.py": "import os\nn = 41 + ('N' in os.environ)"})
    notebook(
        "%run helpers.py\nimport asyncio", "%timeit len('a')\nawait asyncio.sleep(0)\nprint(n + 1)"
    )
    cli_json("compare", "nb.ipynb", "--bad-env", "N=2", "--budget", "1")
    script = Path("outputs/compare-nb-repro.py")
    assert "Prose." not in script.read_text()
    said = subprocess.check_output([sys.executable, script], text=True)
    assert [line for line in said.splitlines() if line.isdigit()] == ["42", "43"]


@pytest.mark.heavy
def test_why_names_the_cell_and_its_line_after_a_timeit(index):
    index("tiny", {"1": "def f(): return 1", "2": "def f(): return 2"})
    notebook("import tiny", "%timeit len('a')", "a = 1\nb = tiny.f()", "a + b")
    sides = ["--good", "tiny==1", "--bad", "tiny==2"]
    answer = cli_json("why", "nb.ipynb", *sides, "--measure", "value", "--budget", "4")
    assert (answer["divergence"]["cell"], answer["divergence"]["line"]) == (3, 2)
    assert "tiny.f()" in next(Path("outputs").glob("*smallest.py")).read_text()


def test_tests_that_it_only_defines_are_run_by_pytest():
    assert run(notebook("x = 1", "def test_it(): assert x == 2")).failures
