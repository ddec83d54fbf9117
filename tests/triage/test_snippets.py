from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json
from workbook.errors import InputError
from workbook.files import read_text
from workbook.triage.intake.reports import reading as report_text
from workbook.triage.intake.scripts.snippets import to_source

AS_PASTED = {
    "plain": "x = [3, 1]\ndef case():\n    return sorted(x)",
    "indented": "    x = [3, 1]\n    def case():\n        return sorted(x)",
    "doctest": (
        "Python 3.9.5\n>>> x = [3, 1]\n>>> x\n[3, 1]\n>>> def case():\n...     return"
        " sorted(x)\n...\n>>> case()\n[1, 3]"
    ),
    "ipython": (
        "In [1]: x = [3,\n   ...:      1]\n\nIn [2]: x\nOut[2]: [3, 1]\n\nIn [3]: %timeit -n 10 -r3"
        " sorted(x)\n91 ns ± 1 ns per loop\nIn [4]: x = None"
    ),
    "timeit": (
        "!pip install x\nx = [3, 1]\n%timeit sorted(x)  # slow\n91 ns ± 1 ns per loop (mean ± std."
        " dev. of 7 runs)"
    ),
    "no continuation prompts": ">>> x = [3,\n   1]\n>>> %timeit sorted(x)",
    "timed twice": "x = [3, 1]\n%timeit sorted(x)\n%timeit sorted(x)",
    "cell timeit": "x = [3, 1]\n%%timeit\ny = list(x)\n\nsorted(y)\n91 ns per loop\nprint('after')",
    "statement": "x = [3, 1]\n%timeit x = sorted(x); x",
    "fence": (
        "It's slow:\n```python\nx = [3, 1]\n```\nthen\n```\n%timeit sorted(x)\n```\n```\narray([1,"
        " 3])\n```\n```sh\nls -l\n```"
    ),
    "docstring": 'x = [3, 1]\ndef case():\n    """\n    >>> 1 / 0\n    """\n    return sorted(x)',
}


@pytest.mark.parametrize("form", AS_PASTED)
def test_scripts_as_reporters_write_them(form):
    Path("repro.py").write_text(AS_PASTED[form], "utf-8-sig", newline="\r\n")
    names = {}
    exec(to_source(read_text(Path("repro.py")), "repro.py"), names)
    assert names["case"]() == [1, 3]


def test_line_numbers_are_kept():
    assert to_source(AS_PASTED["ipython"], "").splitlines()[6] == "def case(): return sorted(x)"


def test_timed_code_keeps_its_own_variables_local():
    source = to_source("x = [3, 1]\n%%timeit\ny = list(x)\nx = y", "")
    assert "global x\n" in source


def test_time_is_not_timeit():
    assert to_source("%time import pandas\nx = %time f()", "") == "import pandas\nx = f()\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no Python code"),
        ("x = 1\nthis got slow", "line 2: this is not Python"),
    ],
)
def test_what_is_unclear_says_what_to_add(text, message):
    with pytest.raises(InputError, match=message):
        to_source(text, "repro.py")


CODE = "```python\nimport numpy as np\nfrom sklearn import tree\n%timeit tree.f(np)\n```\n"


@pytest.mark.parametrize(
    "listing",
    [
        "Python version: 3.9\n[pip3] numpy==1.23.5\n[pip3] scikit-learn==1.1.0+local",
        "python           : 3.9.5.final.0\n  sklearn: 1.1.0\n    numpy: 1.23.5\nCython: None",
        (
            "```\nPackage Version\n------- -----\nnumpy   1.23.5\nscikit_learn 1.1.0\n```\nOn"
            " Python 3.9."
        ),
        (
            "python 3.9.5 h12debd9_4\nnumpy 1.23.5 py39h14f4228_0 conda-forge\nscikit-learn 1.1.0"
            " pypi_0 pypi"
        ),
        "  - python=3.9.5=h12\n  - numpy=1.23.5=py39\n  - scikit-learn=1.1.0",
    ],
)
def test_versions_are_read_from_the_usual_listings(listing):
    found = report_text.read(CODE + listing)
    assert (found.python, found.pins) == ("3.9", {"scikit-learn": ["1.1.0"], "numpy": ["1.23.5"]})
    assert not found.unread and "def case(): return tree.f(np)" in found.code


def test_new_from_plain_text_finds_the_code_and_never_runs_it():
    Path("report.txt").write_text(
        "Steps to reproduce:\n\nimport torch\nopen('ran', 'w')\n\nOutput on my"
        " machine:\n\nslow\n\nPyTorch version: 1.1.0\nPython version: 3.6\nCUDA runtime version:"
        " 10.0.130\n[pip3] numpy==1.17.0\n"
    )
    said = cli("new", "demo", "--from", "report.txt").stdout
    assert "Found: torch 1.1.0, numpy 1.17.0, Python 3.6." in said
    assert "open('ran', 'w')" in Path("notebooks/demo.ipynb").read_text()
    assert not Path("ran").exists()


@pytest.mark.heavy
def test_a_new_investigation_runs_at_once_and_is_never_overwritten():
    assert cli("new", "demo").returncode == 0
    assert [point["status"] for point in cli_json("run", "demo")["points"]] == ["ok"]
    Path("params/demo.yaml").write_text("mine")
    assert cli("new", "demo").returncode == 2
    assert Path("params/demo.yaml").read_text() == "mine"
    assert cli("new", "../out").returncode == 2


def test_a_magic_whose_result_is_assigned_is_dropped():
    assert to_source("gpu = !nvidia-smi\nx = 1", "") == "\nx = 1\n"


def test_a_docstring_makes_no_session_of_a_script_with_a_magic():
    text = '%matplotlib inline\ndef g():\n    """\n    >>> g()\n    ```\n    """\n    return 1\nx = g()'
    workload = wb.read_script("<pasted>", text)
    assert (workload.form, workload.module().x, workload.remarks) == ("program", 1, [])


def test_pasted_code_that_does_not_run_is_named():
    (remark,) = wb.read_script("<pasted>", "%env A=1\nx = 1\n%timeit x + 1\nprint(x)").remarks
    assert "`%env A=1` and `print(x)`" in remark
