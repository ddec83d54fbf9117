import json
from pathlib import Path

import pytest

import workbook as wb
from tests.support import FIXTURES, cli, cli_json

QUICK = ("--budget", "2")


def freezes(good, bad):
    for name, pins in (("good.txt", good), ("bad.txt", bad)):
        Path(name).write_text(
            "".join(f"{package}=={version}\n" for package, version in pins.items())
        )
    return "--good", "good.txt", "--bad", "bad.txt"


def blamed(script, index, requires=None):
    """Four packages go from 1 to 2, and `v` is each one's version."""
    for name in "abcd":
        index(name, {"1": "v = 1", "2": "v = 2"}, requires=(requires or {}).get(name))
    freezes(dict.fromkeys("abcd", 1), dict.fromkeys("abcd", 2))
    workload = wb.Workload(source=f"import a, b, c, d\n{script}")
    found = wb.why(
        workload, *wb.matched_subjects("good.txt", "bad.txt"), measure="error", budget=2
    ).changes
    assert found.verdict == "reproduced", found.sentence
    return sorted([change.name for change in group] for group in found.groups), found.remedy


@pytest.mark.heavy
def test_two_changes_that_fail_only_together(index):
    assert blamed("assert a.v + d.v < 4", index)[0] == [["a", "d"]]


@pytest.mark.heavy
def test_two_changes_that_each_fail_alone(index):
    groups, remedy = blamed("assert b.v == c.v == 1", index)
    assert groups == [["b"], ["c"]] and "pip install b==1 c==1" in remedy


@pytest.mark.heavy
def test_a_package_that_merely_needs_the_culprit_is_not_blamed_but_is_pinned(index):
    groups, remedy = blamed("assert d.v == 1", index, {"a": {"2": ["d>=2"]}})
    assert groups == [["d"]] and "pip install a==1 d==1" in remedy


def test_from_two_freeze_files_to_the_release_and_the_changed_lines(index):
    code = "def scale(x):\n    return x * {}\ndef other(): return {}"
    index(
        "tiny", {v: code.format(k, v) for v, k in {"1": 2, "2": 2, "3": 3, "4": 3, "5": 2}.items()}
    )
    for name in "abc":
        index(name, dict.fromkeys("12", ""))
    Path("repro.py").write_text("import tiny\nx = 5\nx = tiny.scale(x)\ny = x + 1\nprint(y)")
    ends = freezes(dict.fromkeys(["a", "b", "c", "tiny"], 1), dict.fromkeys("abc", 2) | {"tiny": 4})
    result = cli("why", "repro.py", *ends, *QUICK, "--json")
    answer = json.loads(result.stdout)
    (culprit,) = answer["culprits"]
    assert [
        culprit[key] for key in ("package", "last_good", "first_bad", "first_fixed", "commit")
    ] == ["tiny", "2", "3", "5", None]
    assert (answer["divergence"]["line"], answer["divergence"]["function"]) == (3, "scale")
    assert result.stderr.index("tiny (1 to 4) brings the fault") < result.stderr.index("[1/1]")
    comment = Path("outputs/why-repro.md").read_text()
    assert "+    return x * 3" in comment and "pip install tiny==1" in comment


@pytest.mark.heavy
def test_the_one_variable_among_ten():
    Path("repro.py").write_text(
        "import os\ndef case():\n    x = 1\n    y = os.environ.get('V6') or x\n    return y"
    )
    variables = [word for i in range(10) for word in ("--bad-env", f"V{i}=1")]
    answer = cli_json("why", "repro.py", *variables, *QUICK, "--measure", "value")
    assert [one["variable"] for one in answer["culprits"]] == ["V6"]
    assert answer["divergence"]["line"] == 4


@pytest.mark.heavy
def test_nothing_is_blamed_where_nothing_differs():
    Path("repro.py").write_text("print(1)")
    answer = cli_json("why", "repro.py", "--bad-env", "A=1", *QUICK)
    assert (answer["verdict"], answer["culprits"]) == ("not_reproduced", [])
    assert answer["divergence"]["line"] is None


@pytest.mark.heavy
def test_a_reports_code_is_shown_and_runs_only_with_consent(index):
    index("tiny", {"1.0": "x = 1", "1.1": "x = 2"})
    code = f"import tiny\nopen({str(Path('ran').absolute())!r}, 'w')\nprint(tiny.x)"
    Path("report.md").write_text(
        f"It was 1 in tiny 1.0, and is 2 in tiny 1.1:\n```python\n{code}\n```\n"
    )
    refused = cli("why", "report.md", input="n\n")
    assert refused.returncode == 2 and code in refused.stderr and not Path("ran").exists()
    assert cli_json("why", "report.md", *QUICK, input="y\n")["culprits"][0]["first_bad"] == "1.1"


MODEL = """\
import os, torch
class Block(torch.nn.Module):
    def __init__(self, number):
        super().__init__()
        self.linear, self.number = torch.nn.Linear(8, 8), number
    def forward(self, x):
        planted = {13: 0.01, 4: 1e-7}.get(self.number, 0) * int(os.environ["PLANT"])
        return x + torch.tanh(self.linear(x * (1 + planted)))
model = torch.nn.Sequential(*map(Block, range(20)))
x = torch.randn(4, 8)
y = model(x)
"""


@pytest.mark.heavy
def test_the_first_torch_module_that_differs():
    sides = (wb.Subject(env={"PLANT": number}) for number in (0, 1))
    found = wb.why(wb.Workload(source=MODEL), *sides, measure="value", budget=4).divergence
    assert (found.line, found.module, found.module_beyond_rounding) == (11, "4", "13")


@pytest.mark.heavy
def test_the_page_shows_the_lines_of_pandas_that_changed():
    script = FIXTURES / "reports/pandas-to-dict-records/repro.py"
    answer = cli_json("why", script, "--good", "pandas==1.2.5", "--bad", "pandas==1.3.0")
    assert answer["culprits"][0]["first_fixed"] == "1.3.1"
    assert "maybe_box_native" in Path("outputs/why-repro.html").read_text()
