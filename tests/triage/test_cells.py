"""An ordinary notebook, compared cell by cell."""

import json
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import workbook as wb
from tests.support import cli_json, investigation, run_points
from tests.triage.test_notebooks import notebook
from workbook.measure.collector import Collector
from workbook.measure.comparison.compare import run_and_judge
from workbook.measure.comparison.measures import VALUE
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.measure.values.difference import between
from workbook.measure.values.excerpts import Quoting
from workbook.triage import cells
from workbook.triage.place.origins import Origins

SHOP = """
class Price(float):
    def __repr__(self): return {form!r} % float(self)
def load(): return {{"price": [10.0, 20.0], "discount": [None, 0.5], "day": [86400, 259200]}}
def fill(column): column[0] = {fill}
def growth(prices): return prices[1] / prices[0] - {base}
def days(seconds): return [one / {day} for one in seconds]
"""
ORDERS = [
    "import shop\norders = shop.load()\nshop.Price(orders['price'][0])",
    "unused = 1\nshop.fill(orders['discount'])\n"
    "orders['net'] = [p * (1 - d) for p, d in zip(orders['price'], orders['discount'])]",
    "%%time\nrevenue = sum(orders['net'])\ndisplay(revenue)",
    "growth = shop.growth(orders['price'])\nprint('growth', growth)",
    "days = shop.days(orders['day'])\ngap = days[1] - days[0]\ngap",
    "print(revenue / 2)",
]
MENDS = {
    "shop.fill(orders['discount'])": "orders['discount'][0] = 0",
    "shop.growth(orders['price'])": "orders['price'][1] / orders['price'][0] - 1",
    "shop.days(orders['day'])": "[one / 86400 for one in orders['day']]",
}


def record_of(answer):
    return json.loads(Path(answer["notebook"]).with_suffix(".json").read_text())


def states(compared):
    return {cell["cell"]: cell["state"] for cell in compared["cells"] if cell["state"] != "same"}


@pytest.mark.heavy
def test_each_changed_result_gets_its_own_line_and_release(index):
    first = {"form": "%s", "fill": 0, "base": 1, "day": 86400}
    second = first | {"form": "Price(%s)", "base": 0}
    third = second | {"fill": 1, "day": 864}
    index("shop", {str(n): SHOP.format(**one) for n, one in enumerate([first, second, third], 1)})
    notebook(*ORDERS)
    answer = cli_json("why", "nb.ipynb", "--good", "shop==1", "--bad", "shop==3", "--budget", "4")

    causes = [
        (one["cell"], one["line"], one["shown_in"], one["culprits"][0]["first_bad"])
        for one in answer["causes"]
    ]
    assert causes == [(2, 2, [3, 6], "3"), (4, 1, [4], "2"), (5, 1, [5], "3")]
    assert answer["divergence"]["cell"] == 2
    assert [culprit["first_bad"] for culprit in answer["culprits"]] == ["3", "2"]
    assert answer["advice"]["pins"] == ["shop==1"]
    compared = record_of(answer)["compared"]
    assert states(compared) == {1: "form"} | dict.fromkeys([3, 4, 5, 6], "differs")
    gaps = [output["data"]["text/plain"] for (output,) in compared["cells"][4]["outputs"].values()]
    assert gaps == ["2.0", "200.0"]

    Path("shop.py").write_text(SHOP.format(**first))
    assert subprocess.check_output(
        [sys.executable, answer["files"]["script"]], env={"PYTHONPATH": "."}
    )
    Path("shop.py").unlink()

    mended = list(ORDERS)
    for verdict, (old, new) in zip(
        ["reproduced"] * 2 + ["not_reproduced"], MENDS.items(), strict=True
    ):
        mended = [source.replace(old, new) for source in mended]
        notebook(*mended)
        assert cli_json("recheck")["verdict"] == verdict


@pytest.mark.heavy
def test_figures_are_results_and_the_page_shows_only_what_may_be_shared():
    notebook(
        "import os\nimport matplotlib.pyplot as plt, numpy as np, pandas as pd\n"
        "new = 'NEW' in os.environ\napi_key = 'k3yk3yk3y0123456'\niter([1])",
        "frame = pd.DataFrame({'n': np.array([1], 'int32' if new else 'int64')})\n"
        "display(frame)\nframe",
        "plt.plot([1, 2, 3] if new else [3, 3]);",
        "plt.plot([1, 2])\nplt.show()\nprint('un' + 'changed')",
        "plt.plot([1, 2], color='red' if new else 'blue')\nplt.title(api_key);",
        "from IPython.display import HTML\nHTML(f'<script>data = {12345 * (2 + new)}</script>')",
        "import warnings\nwarnings.warn('mind')\nframe.dtypes",
    )
    answer = cli_json("compare", "nb.ipynb", "--bad-env", "NEW=1", "--budget", "1")
    assert (answer["outputs"][0]["cell"], answer["outputs"][0]["line"]) == (3, 1)
    compared = record_of(answer)["compared"]
    assert states(compared) == dict.fromkeys([3, 5, 6], "differs") | {7: "form"}
    each = [
        [one for side in cell["outputs"].values() for one in side] for cell in compared["cells"]
    ]
    assert len({output["data"]["image/png"] for output in each[2]}) == 2
    assert [output["data"] for output in each[4]] == [{"text/plain": cells.WITHHELD}] * 2
    assert not each[3] and all("text/html" not in output["data"] for output in each[5])
    assert each[6][0]["text"].startswith("cell 7, line 2: UserWarning")
    page = Path(answer["report"]).read_text()
    assert all(output["data"]["image/png"] in page for output in each[2])
    assert "k3yk3yk3y" not in page + json.dumps(compared)


@pytest.mark.heavy
def test_a_params_file_gives_the_answer_of_compare():
    sources = [
        "import os, random\nimport numpy as np\nnew = os.environ['NEW'] == '1'\nrandom.random()",
        "np.float64(2) if new else 2.0",
        "print(3 + new)",
    ]
    params = f"matrix: {{v: [0, 1]}}\nkernel: {{python: {sys.executable}, env: {{NEW: '{{v}}'}}}}"
    investigation(*sources, params=params)
    compared = record_of(run_points()[1])["compared"]
    assert states(compared) == {3: "form", 4: "differs"}
    assert (
        "The output of code cell 4 differs between points." in Path("outputs/demo.md").read_text()
    )

    workload = wb.read_script("demo.ipynb")
    sides = [workload.on(wb.Subject(env={"NEW": value})) for value in "01"]
    assert states(cells.compared(wb.compare(*sides, measure="value"))) == states(compared)


def test_a_private_text_that_grew_is_not_said_to_have_been_missing():
    found = between(["A", "B"], ["A.1", "B"])
    private = type(found)(found.parts, quoting=Quoting(is_private=True))
    assert private.sentence == "Element [0] gains the text “.1”."


@pytest.mark.heavy
def test_a_result_is_not_traced_to_a_column_that_it_does_not_use():
    workload = notebook(
        "import os\nimport pandas as pd\nnew = lambda: int('NEW' in os.environ)\n"
        "frame = pd.DataFrame({'k': [1, 1], 'a': [1, 2], 'b': [3, 4]})",
        "frame['a'] = frame.a + new()",
        "by_key = frame.groupby('k')['b'].sum() + new()\nby_key",
        "most = frame.b.max() + new()\nmost",
        "frame.T.sum()",
    )
    cases = Sides(*(workload.on(wb.Subject(env=env)) for env in ({}, {"NEW": "1"})))
    question = Question("value").for_one_pair().with_effort(sure_runs=1, skews_meters=False)
    collector = Collector(cases, question, traced=workload.script.names_by_line())
    values = run_and_judge(VALUE, collector)
    firsts = [Origins(values).of(result)[0].place.line for result in values.changed_results]
    assert list(map(workload.kind.cell_and_line, firsts)) == [(3, 1), (4, 1), (2, 1)]


@pytest.mark.heavy
def test_a_change_through_another_name_is_one_cause_in_its_own_cell():
    cells = ["import os\nbase = [1]\nalias = base", "alias.append(int(os.environ['N']))"]
    cells += ["sum(base)", "base[1] * 10"]
    Path("aliased.ipynb").write_text(
        nbformat.writes(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells))))
    )
    answer = cli_json("why", "aliased.ipynb", "--good-env", "N=1", "--bad-env", "N=2")
    assert answer["divergence"]["cell"] == 2
    assert len(answer["causes"]) == 1
