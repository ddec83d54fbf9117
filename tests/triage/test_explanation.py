import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.support import (
    FIXTURES,
    cli,
    cli_json,
    contents_of,
    interrupted,
    publish_wheels,
    write_files,
)
from workbook.environments import uv

QUICK = ("--budget", "2", "--no-shrink")


def freezes(good, bad):
    for name, pins in (("good.txt", good), ("bad.txt", bad)):
        Path(name).write_text(
            "".join(f"{package}=={version}\n" for package, version in pins.items())
        )
    return "--good", "good.txt", "--bad", "bad.txt"


@pytest.mark.heavy
def test_a_package_that_merely_needs_the_culprit_is_not_blamed_but_is_pinned(index):
    for name in "abcd":
        index(name, {"1": "v = 1", "2": "v = 2"}, requires={"2": ["d>=2"] * (name == "a")})
    freezes(dict.fromkeys("abcd", 1), dict.fromkeys("abcd", 2))
    script = "import a, b, c, d\nassert d.v == 1 and b.v + c.v < 4"
    found = explained(script, "good.txt", "bad.txt", measure="error")
    groups = [[one.name for one in block.culprits] for block in found.answer.blocks]
    assert sorted(groups) == [["b", "c"], ["d"]]
    assert found.answer.advice.pins == ["a==1", "b==1", "d==1"]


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
    assert result.stderr.index("tiny (1 to 4) brings") < result.stderr.index("Report: ")
    assert answer["advice"] == {"pins": ["tiny==5"], "command": "pip install tiny==5"}
    page = Path("outputs/why-repro.html").read_text()
    assert "+    return x * 3" in page and "pip install tiny==5" in page
    assert "out of date" not in page and "--attach" not in page
    assert "This is fixed in tiny 5," in Path("outputs/why-repro.md").read_text()


@pytest.mark.parametrize(
    ("words", "progress", "first_bad"),
    [
        ("why repro.py --good tiny==1 --bad tiny==4", "Looking for a fix", "3"),
        ("why repro.py --good tiny==1 --bad tiny==4", "Trying release", None),
        ("bisect repro.py tiny --good 1 --bad 4", "Looking for the line", "3"),
    ],
)
def test_a_stopped_command_leaves_all_that_it_found(index, words, progress, first_bad):
    index("tiny", {str(version): f"ok = {version} < 3" for version in range(1, 5)})
    Path("repro.py").write_text("import tiny\nassert tiny.ok")
    ran = interrupted(progress, *words.split(), "--measure", "error", "--budget", 1)
    answer = json.loads(ran.stdout)
    assert (ran.returncode, answer["verdict"], answer["status"]) == (130, "reproduced", "error")
    assert answer.get("culprits", [answer])[0]["first_bad"] == first_bad
    assert "AssertionError" in Path(answer["report"]).read_text()
    assert wb.load(answer["notebook"])["verdict"][0] == "reproduced"


def test_a_command_starts_no_kernel():
    Path("repro.py").write_text("print(1)")
    ran = cli("compare", "repro.py", "--budget", 0.1, env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert ran.returncode == 0 and "workbook.report.page" in loaded
    assert not loaded & {"ipykernel", "jupyter_client", "papermill"}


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
    command = ("why", "report.md", "--allow-write", ".")
    refused = cli(*command, input="n\n")
    assert refused.returncode == 2 and code in refused.stderr and not Path("ran").exists()
    assert cli_json(*command, *QUICK, input="y\n")["culprits"][0]["first_bad"] == "1.1"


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
    found = wb.why(
        wb.Workload(source=MODEL), *sides, measure="value", budget=4, shrink=False
    ).divergence
    assert (found.line, found.module, found.module_beyond_rounding) == (11, "4", "13")


@pytest.mark.heavy
def test_the_page_shows_the_lines_of_pandas_that_changed():
    script = FIXTURES / "reports/pandas-to-dict-records/repro.py"
    answer = cli_json(
        "why", script, "--good", "pandas==1.2.5", "--bad", "pandas==1.3.0", "--no-shrink"
    )
    assert answer["culprits"][0]["first_fixed"] == "1.3.1"
    assert "maybe_box_native" in Path("outputs/why-repro.html").read_text()


def explained(script, good, bad, **options):
    Path("repro.py").write_text(script)
    workload = wb.read_script("repro.py")
    sides = wb.matched_subjects(good, bad, workload=workload)
    return wb.why(workload, *sides, budget=1, shrink=False, **options)


def pins(found):
    return found.answer.advice.pins


def names(found):
    return [culprit["package"] for culprit in found.culprits]


@pytest.mark.heavy
def test_what_a_culprit_requires_is_not_blamed_and_the_advice_is_its_last_good_release(index):
    index("new", {"1": ""})
    index("dep", dict.fromkeys("12", ""))
    sources = {"1": "x = 1", "2": "x = 1", "3": "import new, dep\nx = 2"}
    index("tiny", sources, requires={"1": ["dep"], "2": ["dep"], "3": ["new", "dep>=2"]})
    freezes({"tiny": 1, "dep": 1}, {"tiny": 3, "dep": 2, "new": 1})
    found = explained("import tiny\nprint(tiny.x)", "good.txt", "bad.txt", measure="value")
    assert names(found) == ["tiny"]
    assert pins(found) == ["tiny==2"]


def test_a_package_that_only_the_bad_side_asks_for_by_name_is_added(index):
    index("numpy", {"1": ""})
    index("tiny", {"1": "def f(): raise RuntimeError('needs numpy')", "2": "def f(): import numpy"})
    script = wb.Workload(source="import tiny\ntiny.f()")
    sides = wb.matched_subjects("tiny==1", "tiny==2", workload=script)
    assert all("numpy" in side.packages for side in sides)


@pytest.mark.heavy
def test_an_optional_package_is_blamed_without_all_that_it_brings(index):
    index("dep", {"1": ""})
    index("fast", {"1": "import dep"}, requires={"1": ["dep"]})
    index("tiny", {"1": "try:\n    import fast\n    x = 2\nexcept ImportError:\n    x = 1"})
    freezes({"tiny": 1}, {"tiny": 1, "fast": 1, "dep": 1})
    found = explained("import tiny\nprint(tiny.x)", "good.txt", "bad.txt", measure="value")
    assert names(found) == ["fast"]
    assert (pins(found), found.answer.advice.to_uninstall) == ([], ["fast"])


@pytest.mark.heavy
def test_a_dependency_that_is_pinned_in_step_is_blamed_if_it_is_guilty(index):
    index("dep", {"1": "x = 1", "2": "x = 2"})
    index(
        "tiny", dict.fromkeys("12", "from dep import x"), requires={v: [f"dep=={v}"] for v in "12"}
    )
    found = explained("import tiny\nprint(tiny.x)", "tiny==1", "tiny==2", measure="value")
    assert names(found) == ["dep"]
    assert pins(found) == ["dep==1", "tiny==1"]


@pytest.mark.heavy
def test_curing_one_fault_uncovers_another(index):
    index("a", {"1": "def f(): pass", "2": ""})
    index("b", {"1": "def g(): pass", "2": "def g(): pass", "3": ""})
    index("c", dict.fromkeys("12", ""))
    freezes({"a": 1, "b": 1, "c": 1}, {"a": 2, "b": 3, "c": 2})
    found = explained("import a, b, c\na.f(), b.g()", "good.txt", "bad.txt", measure="error")
    assert [(one["package"], one["first_bad"]) for one in found.culprits] == [
        ("a", "2"),
        ("b", "3"),
    ]
    assert pins(found) == ["a==1", "b==2"]
    assert [block.divergence.removal.name for block in found.answer.blocks] == ["f", "g"]
    told = [(title, lines["What is wrong"]) for title, lines in found.brief().faults]
    assert [title for title, _ in told] == ["a 2 makes this fail", "b 3 makes this fail"]
    assert "no attribute 'f'" in told[0][1] and "no attribute 'g'" in told[1][1]
    _, of_a, of_b, advice = found.comment.split("### ")
    assert "--with a==2 --with b==1" in of_a and "--with a==1 --with b==3" in of_b
    assert "pip install a==1 b==2" in advice


def environment(name, *requirements):
    uv.run(["venv", "--python", sys.executable, str(Path(name).absolute())], "make it")
    python = Path(name, "bin", "python").absolute()
    uv.run(["pip", "install", "--python", str(python), *requirements], "fill it")
    return python


@pytest.mark.heavy
def test_the_users_own_project_is_in_every_mix(index):
    index("tiny", {"1": "x = 1", "2": ""})
    index("other", dict.fromkeys("12", ""))
    publish_wheels("own", "mine", {"1": "from tiny import x"})
    mine = str(next(Path("own/mine").absolute().glob("*.whl")))
    sides = [environment(f"env{v}", mine, f"tiny=={v}", f"other=={v}") for v in "12"]
    Path(mine).unlink()
    found = explained("import mine, other", *sides, measure="error")
    assert names(found) == ["tiny"] and pins(found) == ["tiny==1"]


@pytest.mark.heavy
def test_an_editable_project_and_its_tests_on_the_real_packages():
    shutil.copytree(FIXTURES / "editable", "project")
    project = ["--editable", str(Path("project").absolute()), "pytest==8.3.4"]
    good = environment("good", *project, "markupsafe==2.0.1", "iniconfig==2.0.0")
    bad = environment("bad", *project, "markupsafe==2.1.5", "iniconfig==2.1.0")
    workload = wb.read_script("project/tests/test_text.py")
    found = wb.why(
        workload, *wb.matched_subjects(good, bad), measure="error", budget=10, shrink=False
    )
    assert [(one["package"], one["first_bad"]) for one in found.culprits] == [
        ("markupsafe", "2.1.0")
    ]
    assert pins(found) == ["markupsafe==2.0.1"]
    assert found.divergence.removal[:2] == ("markupsafe", "soft_unicode")


@pytest.mark.heavy
def test_nothing_is_blamed_if_the_good_side_cannot_be_built_again(index):
    index("tiny", {"1": "x = 1", "2": ""})
    index("other", dict.fromkeys("12", ""))
    sides = [environment(f"env{v}", f"tiny=={v}", f"other=={v}") for v in "12"]
    for python in sides:  # a file that no package owns
        where = [python, "-c", "import site; print(site.getsitepackages()[0], end='')"]
        folder = subprocess.run(where, capture_output=True, text=True, check=True).stdout
        write_files({f"{folder}/mine.py": "from tiny import x"})
    found = explained("import mine, other", *sides, measure="error")
    assert not found.culprits and not found.remedy
    assert found.changes.tried[()].judged == "skipped"


LIBRARY = """\
import functools, warnings
def checked(function):
    @functools.wraps(function)
    def wrapper(x):
        {0}
        return function(x)
    return wrapper
def first(x{1}):
    return +x {2}
@checked
def scale(x):
    {3}
    return first(x) * {4}
"""


@pytest.mark.heavy
def test_the_function_is_the_one_whose_old_version_cures_it_and_its_warning_leads(index):
    warn = "warnings.warn('scale will triple', FutureWarning)"
    old = LIBRARY.format("pass", "", "", warn, 2)
    index("tiny", {"1": old, "2": LIBRARY.format("x = x", ": int", "+ 0", "pass", 3)})
    found = explained("import tiny\nprint(tiny.scale(1))", "tiny==1", "tiny==2", measure="value")
    assert found.divergence.function == "scale" and "def first" not in found.divergence.details
    assert "scale will triple" in found.brief().where


@pytest.mark.heavy
def test_the_function_is_found_in_a_library_that_is_slow_to_exit(index):
    library = "import atexit, time\natexit.register(time.sleep, 0.2)\ndef scale(x): return x * {}"
    index("tiny", {"1": library.format(2), "2": library.format(3)})
    script = "import tiny\ndef case():\n    return tiny.scale(1)"
    assert explained(script, "tiny==1", "tiny==2", measure="value").divergence.function == "scale"


@pytest.mark.heavy
def test_the_only_changed_function_is_not_named_if_it_is_innocent(index):
    code = "class T:\n    k = {}\ndef f():\n    return T.k {}"
    index("tiny", {"1": code.format(1, ""), "2": code.format(2, "+ 0")})
    found = explained("import tiny\nprint(tiny.f())", "tiny==1", "tiny==2", measure="value")
    assert found.divergence.function is None and "not known" in found.brief().where


@pytest.mark.heavy
def test_a_fix_that_needs_another_python_is_found_and_advised(index):
    own = sys.version_info.minor
    other = own + 1 if own < 13 else own - 1
    index("tiny", {"1": "x = 1", "2": "x = 2", "3": "x = 1"}, tags={"3": f"cp3{other}-none-any"})
    found = explained("import tiny\nprint(tiny.x)", "tiny==1", "tiny==2", measure="value")
    assert (found.answer.advice.python, pins(found)) == (f"3.{other}", ["tiny==3"])


@pytest.mark.heavy
@pytest.mark.parametrize("fault", ["os.abort()", "raise_if(dep.x)"])
def test_a_function_that_only_calls_what_fails_is_not_named(index, fault):
    index("dep", {"1": "x = 0", "2": "x = 1"})
    code = f"import os, dep\ndef raise_if(x): 1 / (1 - x)\ndef f(): dep.x and {fault}"
    index("tiny", {"1": code})
    sides = (["tiny==1", f"dep=={version}"] for version in "12")
    found = explained("import tiny\ntiny.f()", *sides, measure="error")
    assert names(found) == ["dep"] and found.divergence.function is None
    assert "`tiny.py` line" in found.brief().where


@pytest.mark.heavy
@pytest.mark.parametrize(("mended", "named"), [("3", ("user", "3")), ("9", None)])
def test_a_release_that_has_adapted_to_the_culprit_is_named(index, mended, named):
    index("base", {"1": "def old(): pass\ndef new(): pass", "2": "def new(): pass"})
    calls = {v: f"import base\ndef f(): base.{'new' if v >= mended else 'old'}()" for v in "12345"}
    index("user", calls, requires={v: ["base"] for v in calls})
    freezes({"user": 1, "base": 1}, {"user": 2, "base": 2})
    workload = wb.Workload(source="import user\nuser.f()")
    found = wb.why(workload, "good.txt", "bad.txt", budget=2, shrink=False)
    assert found.answer.culprits[0].adapted == named and pins(found) == ["base==1"]
    opening = "base 2 makes this fail with user 1\n\n**This is fixed in user 3, so please"
    assert (opening in found.comment) == bool(named)
    assert ("user 1 works with base 1, but not" in found.comment) == bool(named)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("result", "said"),
    [(1.0, "are the same"), (1.001, "results change too")],
)
def test_the_comment_on_a_warning_says_whether_results_change(index, result, said):
    warns = f"import warnings\ndef f():\n    warnings.warn('odd')\n    return {result}"
    index("tiny", {"1": "def f(): return 1.0", "2": warns})
    workload = wb.Workload(source="import tiny\nprint(tiny.f())")
    found = wb.why(workload, "tiny==1", "tiny==2", measure="warning", budget=2, shrink=False)
    assert said in found.comment


@pytest.mark.heavy
def test_a_leak_that_an_error_hid_gets_its_culprit(index):
    index("a", {"1": "def f(): pass", "2": ""})
    index("b", {"1": "def g(): pass", "2": "kept = []\ndef g(): kept.append(b'x' * 2**22)"})
    freezes({"a": 1, "b": 1}, {"a": 2, "b": 2})
    script = "import a, b, time\ndef case(): a.f(), b.g(), time.sleep(0.02)"
    workload = wb.Workload(source=script)
    found = wb.why(workload, "good.txt", "bad.txt", budget=4, shrink=False, profile=False)
    assert names(found) == ["a", "b"], found.sentence


def test_a_mistyped_release_leaves_the_last_answer_and_no_secret_is_printed(index):
    index("tiny", {"1": "def f(key): pass", "2": "def f(key): raise ValueError(f'no {key}')"})
    Path("repro.py").write_text("import os, tiny\ntiny.f(os.environ['API_TOKEN'])")
    words = ("why", "repro.py", "--env", "API_TOKEN=hunterXyzzy", *QUICK, "--good", "tiny==1")
    ran, before = cli(*words, "--bad", "tiny==2"), contents_of("outputs")
    assert "ValueError" in ran.stderr and "API_TOKEN" in ran.stdout
    assert "hunterXyzzy" not in ran.stdout + ran.stderr + str(before)
    assert cli_json(*words, "--bad", "tiny==40", status=1)["verdict"] == "inconclusive"
    assert contents_of("outputs") == before
