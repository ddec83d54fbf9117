"""A project's tests as the workload, and dates as sides."""

import json
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest

import workbook as wb
from tests.served import served as served
from tests.support import cli, contents_of, write_files
from workbook.environments.wheels import Source
from workbook.errors import InputError
from workbook.subjects import launch, workload
from workbook.triage.intake.lists import projects

HEAD = "import os, random, time, warnings, pytest\nBAD = os.environ['SIDE'] == 'bad'\n"
PLAIN = "def test_plain(): pass\n"


def compared(files, arguments="", **options):
    write_files({f"tests/{name}": HEAD + source for name, source in files.items()})
    suite = wb.read_command(f"pytest tests {arguments}")
    sides = (suite.on(wb.Subject(env={"SIDE": side})) for side in ("good", "bad"))
    return wb.compare(*sides, **{"budget": 3, **options})


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # ours would only slow each run


def test_tests_that_fail_alike_are_one_fault_and_others_are_set_aside(tmp_path_factory):
    count = tmp_path_factory.mktemp("outside") / "count"
    wb.allow_write(count.parent)
    tests = f"""{PLAIN}
@pytest.mark.parametrize("n", range(5))
def test_many(n):
    if BAD: raise KeyError("gone")
def test_one(): assert not BAD
def test_always(): assert False
def test_flaky():
    with open({str(count)!r}, "a") as file:
        file.write("x")
        assert file.tell() % 3 != 2
def test_skipped():
    if BAD: pytest.skip()
"""
    found = compared({"test_a.py": tests}, "-x")
    assert (
        "9 tests that pass with SIDE=good, 6 fail with SIDE=bad, in 2 different" in found.sentence
    )
    assert "KeyError" in found.sentence and len(found.cases.bad.tests.names) == 3
    verdicts = {name.partition("::")[2]: verdict for name, verdict in found.tests.items()}
    assert verdicts == {
        **{f"test_many[{n}]": "reproduced" for n in range(5)},
        **{"test_one": "reproduced", "test_flaky": "inconclusive", "test_skipped": "inconclusive"},
    }
    remarks = " ".join(found.remarks)
    assert re.search("flaky: `tests/test_a.py::test_flaky`.*both sides: .*test_always", remarks)


@pytest.mark.parametrize(
    ("test", "verdict"),
    [
        ("@pytest.mark.parametrize('n', [BAD])\ndef test_b(n): assert not n", "reproduced"),
        ("@pytest.mark.parametrize('n', [BAD])\ndef test_b(n): pass", "not_reproduced"),
        ("@pytest.mark.parametrize('n', [BAD])\ndef test_b(n): assert False", "not_reproduced"),
        ("@pytest.mark.parametrize('n', [2, BAD])\ndef test_b(n): assert not n", "reproduced"),
        ("if BAD: pytest.importorskip('gone')\ndef test_b(): pass", "inconclusive"),
    ],
)
def test_tests_whose_ids_change_count_and_tests_that_no_longer_run_leave_it_open(test, verdict):
    found = compared({"test_a.py": f"{PLAIN}def test_no(): assert False", "test_b.py": test})
    assert found.verdict == found.questions()[0][2].verdict == verdict


SUBTESTS = """
def test_b(subtests, tmp_path):
    for n in {numbers}:
        with subtests.test({described}):
            assert n != 0 and not (BAD and n == {new})
"""
UNITS = """import unittest
class Test(unittest.TestCase):
    def test_b(self):
        for n in range(3):
            with self.subTest(n=n):
                assert n != 0 and not (BAD and n == 2)
"""


@pytest.mark.skipif(pytest.version_tuple < (9,), reason="subtests came with pytest 9")
@pytest.mark.parametrize(
    ("source", "new"),
    [
        (SUBTESTS.format(numbers="range(3)", described="n=n", new=2), ["3: (n=2)]"]),
        (SUBTESTS.format(numbers="range(3)", described="str(tmp_path)", new=2), ["3: [/"]),
        (SUBTESTS.format(numbers="range(-BAD, 3)", described="n=n", new=None), []),
        (UNITS, ["3: (n=2)]"]),
    ],
    ids=["plain", "unsteady description", "shifted", "unittest"],
)
def test_a_subtest_that_always_fails_hides_no_other(source, new):
    found = compared({"test_a.py": source})
    names = [name.partition("test_b[subtest ")[2] for name in found.cases.bad.tests.names]
    assert found.verdict == ("reproduced" if new else "not_reproduced")
    assert len(names) == len(new) and all(map(str.startswith, names, new))


def test_a_test_stands_for_its_subtest_where_pytest_tells_of_none():
    write_files({"test_a.py": f"{HEAD}def test_b(): assert not BAD"})
    suite, chosen = (
        wb.read_command("pytest"),
        workload.Tests(("test_a.py::test_b[subtest 1: (n=0)]",)),
    )
    cases = (
        replace(suite.on(wb.Subject(env={"SIDE": side})), tests=chosen) for side in ("good", "bad")
    )
    found = wb.compare(*cases, measure="error", budget=0).results["error"]
    assert (found.examples.good, found.first.failure.exception) == ([], "AssertionError")


def test_a_suite_runs_whole_only_at_the_ends_of_a_search_and_each_test_gets_its_cause(monkeypatch):
    tests = """
@pytest.mark.parametrize("name, n", [(name, n) for name, count in zip("ABC", (6, 5, 4)) for n in range(count)])
def test_it(name, n):
    if os.environ["B" if name == "C" else name] == "new": raise KeyError(f"no '{name}'")
"""
    write_files({"test_a.py": f"import os, pytest\n{PLAIN}{tests}"})
    whole, run = [], launch.run
    monkeypatch.setattr(
        launch, "run", lambda case, options: whole.append(case.is_whole_suite) or run(case, options)
    )
    sides = (wb.Subject(env=dict.fromkeys("ABZ", state)) for state in ("old", "new"))
    found = wb.why(wb.read_command("pytest"), *sides, measure="error")
    broken = {one["variable"]: Counter(test[-4] for test in one["tests"]) for one in found.culprits}
    assert broken == {"A": {"A": 6}, "B": {"B": 5, "C": 4}}
    assert found.answer.advice.variables == {"A": "old", "B": "old"} and sum(whole) == 3
    assert not any(block.ends.remarks for block in found.answer.blocks)


def test_a_suite_that_is_no_worse_passes_though_some_tests_always_fail():
    found = compared({"test_a.py": f"{PLAIN}def test_no(): assert False", "test_b.py": "import no"})
    assert (found.verdict, found.tests) == ("not_reproduced", {})


@pytest.mark.parametrize(
    ("files", "arguments"),
    [
        ({"test_a.py": "def test_it(): pytest.skip()"}, ""),
        ({"test_a.py": ""}, ""),
        ({"test_a.py": PLAIN}, "--no-such-option"),
        ({"test_a.py": f"{PLAIN}def test_crash(): os.abort()\ndef test_z(): assert not BAD"}, ""),
    ],
)
def test_a_suite_that_did_not_do_its_work_has_shown_nothing(files, arguments):
    assert compared(files, arguments).verdict == "inconclusive"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("name", "source", "failing"),
    [
        ("conftest.py", "if BAD: import gone", "test_a.py::test_plain"),
        ("test_b.py", "if BAD: import gone\ndef test_b(): pass", "test_b.py::test_b"),
        ("test_b.py", "def test_b():\n    if BAD: os.abort()", "test_b.py::test_b"),
        ("test_b.py", "def test_b():\n    if BAD: warnings.warn('new')", "test_b.py::test_b"),
        ("test_b.py", "def test_b(): time.sleep(BAD)", "test_b.py::test_b"),
        (
            "test_b.py",
            "seen = []\ndef test_b(): seen.append(BAD)\ndef test_c(): assert not any(seen)",
            "test_b.py::test_c",
        ),
    ],
)
def test_every_way_for_a_test_to_get_worse(name, source, failing):
    write_files({"pytest.ini": "[pytest]\nfilterwarnings = error"})
    found = compared({"test_a.py": PLAIN, name: source})
    assert (found.verdict, found.tests) == ("reproduced", {f"tests/{failing}": "reproduced"})


@pytest.mark.parametrize(
    ("files", "needs"),
    [
        ({"requirements.txt": "a>1", "requirements-dev.txt": "-r requirements.txt\nb"}, "a>1 b"),
        ({"requirements/tests.in": "b", "requirements/tests.txt": "b==1"}, "b"),
        ({"tox.ini": "[testenv]\ndeps =\n  b  # why\n  old: c\n  -rci.txt", "ci.txt": "d"}, "b d"),
        (
            {
                "pyproject.toml": '[project]\nname = "p"\ndependencies = ["a"]\n'
                '[project.optional-dependencies]\nfast = ["f"]\ntest = ["p[fast]", "b"]\ndev = ["d"]\n'
                '[dependency-groups]\ntests = [{include-group = "g"}]\ng = ["c"]'
            },
            "a f b c",
        ),
        (
            {
                "pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.9"\na = "^0.2.1"\n'
                '[tool.poetry.group.dev.dependencies]\nb = {version = "~1.2"}\nc = "*"'
            },
            "a<0.3,>=0.2.1 b<1.3,>=1.2 c",
        ),
        (
            {
                "pyproject.toml": "[tool.poetry.dependencies]\n"
                'a = [{version = "<2", python = "^3.9"}, {version = "<1", python = "<3.9"}]\n'
                'b = {version = "^1.5 || ^2.0", extras = ["x"]}\n'
                'c = {version = "*", optional = true}\nd = {version = "*", platform = "win32"}\n'
                '[tool.poetry.dev-dependencies]\ne = "3"'
            },
            "a<2 b[x]<3,>=1.5 e==3",
        ),
        (
            {
                "pyproject.toml": '[project]\nname = "p"\ndependencies = ["a==1", "b"]\n[tool.uv]\n'
                'override-dependencies = ["a==2"]\nexclude-dependencies = ["b"]\n'
                'dev-dependencies = ["c"]'
            },
            "a==2 c",
        ),
    ],
)
def test_what_a_project_and_its_tests_need(files, needs):
    write_files(files)
    found = projects.needs_of(Source(Path.cwd()), "3.11", for_tests=True)
    assert [text.partition(";")[0] for text in found.requirements] == needs.split()


def test_a_date_needs_dependencies_that_the_index_had(served):
    served.publish("tiny", "1", "2024-01-10")
    with pytest.raises(InputError, match="states none"):
        wb.matched_subjects("2024-02-01", "today", workload=wb.read_command("pytest"))
    write_files({"requirements.txt": "tiny"})
    with pytest.raises(InputError, match="not have tiny yet: its first release is of 2024-01-10"):
        wb.matched_subjects("2023-12-01", "today")
    served.publish("tiny", "2", "2024-03-01")
    sides = wb.matched_subjects("2024-02-29", "2024-03-01")
    assert [side.packages for side in sides] == [{"tiny": "1"}, {"tiny": "2"}]


PROJECT = """\
[build-system]
requires = ["flit_core"]
build-backend = "flit_core.buildapi"
[project]
name = "shop"
version = "1"
description = ""
dependencies = ["tinyone", "tinyidle"]
[project.optional-dependencies]
test = ["pytest==8.0.0", "tinytwo"]
"""
TESTS = """\
import shop, tinytwo
def test_first(): assert shop.tinyone.v != 3
def test_second(): assert shop.tinyone.v != 2
def test_third(): assert tinytwo.old
def test_never(): assert False
"""


@pytest.mark.heavy
def test_each_fault_of_a_project_gets_its_culprit_and_the_pins_pass_the_whole_suite(
    served, monkeypatch, tmp_path_factory
):
    monkeypatch.setenv("UV_INDEX", served.address)
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    for version, day in enumerate(["2024-01-01", "2024-05-01", "2024-06-01"], 1):
        served.publish("tinyone", str(version), day, f"v = {version}")
        served.publish("tinytwo", str(version), day, "old = 1" if version < 3 else "")
        served.publish("tinyidle", str(version), day)
    folder = tmp_path_factory.mktemp("shop")
    files = {"pyproject.toml": PROJECT, "src/shop.py": "import tinyone", "tests/test_a.py": TESTS}
    write_files({folder / name: text for name, text in files.items()})
    before = contents_of(folder)
    dates = ("--good", "2024-03-01", "--bad", "2024-07-01", "--out", Path("out").absolute())
    ran = cli("why", *dates, "--json", "--", "pytest", "tests", cwd=folder)
    answer = json.loads(ran.stdout)
    blamed = {(one["package"], one["first_bad"], one["released"]) for one in answer["culprits"]}
    assert blamed == {
        ("tinyone", "3", "2024-06-01"),
        ("tinytwo", "3", "2024-06-01"),
        ("tinyone", "2", "2024-05-01"),
    }, ran.stderr
    tests = {(one["package"], one["first_bad"]): one["tests"] for one in answer["culprits"]}
    assert tests == {
        ("tinyone", "3"): ["tests/test_a.py::test_first"],
        ("tinytwo", "3"): ["tests/test_a.py::test_third"],
        ("tinyone", "2"): ["tests/test_a.py::test_second"],
    }
    assert "tinyone 2 makes a test fail" in ran.stderr
    assert set(answer["tests"]) == {"tests/test_a.py::test_first", "tests/test_a.py::test_third"}
    assert answer["advice"]["pins"] == ["tinyone==1", "tinytwo==2"]
    assert "Going back only as far as tinyone 2 does not mend" in ran.stderr
    assert contents_of(folder) == before
    meanwhile = re.findall(
        "No test newly fails if you run `(.*)`|The first bad release", ran.stderr
    )
    assert meanwhile[:2] == ["pip install tinyone==1 tinytwo==1", ""]


@pytest.mark.heavy
def test_a_release_that_passes_the_suite_is_advised_even_if_a_test_costs_more(served, monkeypatch):
    monkeypatch.setenv("UV_INDEX", served.address)
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    sources = ["def f(): pass", "import time\ndef f(): time.sleep(0.7)", "def f(): 1 / 0"]
    for version, source in enumerate(sources, 1):
        served.publish("tinyone", str(version), f"2024-0{version}-01", source)
    write_files({"tests/test_a.py": f"import tinyone\n{PLAIN}def test_f(): tinyone.f()"})
    sides = ("--good", "tinyone==1", "--bad", "tinyone==3")
    ran = cli("why", *sides, "--", "pytest", "tests")
    assert "pip install tinyone==2`" in ran.stdout, ran.stderr
    assert "not in pytest" not in Path("outputs/why-pytest.md").read_text()
