"""The manual's example of a new measure works as it is written."""

import re
import shutil
from pathlib import Path

import pytest

import workbook as wb
from tests.support import ROOT, cli_json, write_files
from workbook.measure.comparison.measures import MEASURES
from workbook.notebook.plots import plot

SECTION = (ROOT / "docs/architecture.md").read_text().partition("## Adding a measure")[2]
EXAMPLE = re.search(r"(?s)```python\n(.*?)```", SECTION)[1]
SCRIPT = "import os\nfor _ in range(int(os.environ['N'])):\n    print('tick')"


def test_a_new_measure_is_judged_worded_and_plotted(monkeypatch):
    module = {}
    exec(EXAMPLE, module)
    monkeypatch.setitem(MEASURES, "printing", module["PRINTING"])
    cases = [wb.Workload(source=SCRIPT).on(wb.Subject(env={"N": n})) for n in (1, 500)]
    found = wb.compare(*cases, budget=0)
    assert found.measures["printing"] == "reproduced"
    assert "The output is 500 lines with N=500, against 1 with N=1." in found.sentence
    # So many prints also take longer, which counts on a busy machine.
    assert re.search(r"It is also worse in [^.]*printing", found.brief().sure)
    assert len(plot(found.results["printing"]).axes[0].patches) == 2
    assert wb.compare(*cases[::-1], measure="printing", budget=0).verdict == "not_reproduced"


@pytest.mark.heavy
def test_the_commands_know_a_new_measure_from_its_file_and_its_line():
    shutil.copytree(ROOT / "workbook", "copy/workbook")
    Path("copy/workbook/measure/printing.py").write_text(EXAMPLE)
    table = Path("copy/workbook/measure/comparison/measures.py")
    text = table.read_text().replace("import errors, warnings", "import errors, printing, warnings")
    table.write_text(text.replace("    WARNING,\n", "    WARNING,\n    printing.PRINTING,\n"))
    write_files({"work/repro.py": SCRIPT})
    sides = ("--good-env", "N=1", "--bad-env", "N=500", "--bad-env", "OTHER=1", "--budget", 1)
    env = {"PYTHONPATH": str(Path("copy").absolute())}
    answer = cli_json("why", "work/repro.py", *sides, "--measure", "printing", env=env)
    assert answer["measures"] == {"printing": "reproduced"}
    assert [culprit["variable"] for culprit in answer["culprits"]] == ["N"]
    assert "prints more than" in Path(answer["report"]).read_text()
