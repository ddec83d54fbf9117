"""A nightly gate: several benchmarks, the last release against today's source."""

import json
import re
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json, publish_wheels
from workbook.subjects import set_up

LIBRARY = """
import time
def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end: pass
def parse(): spin(0.001)
def sort(): spin({})
def dump(): spin(0.001)
"""
BENCHMARKS = "import tiny\n" + "".join(
    f"def case_{x}(): tiny.{x}()\n" for x in ("parse", "sort", "dump")
)


@pytest.mark.heavy
def test_three_nights_with_a_fault_on_the_second():
    Path("bench.py").write_text(BENCHMARKS)
    publish_wheels("dist", "tiny", {"1": LIBRARY.format(0.001)})
    sides = [
        "--good",
        "dist/tiny/tiny-1-py3-none-any.whl",
        "--bad",
        "dist/tiny/tiny-2-py3-none-any.whl",
    ]
    options = [
        "--threshold",
        "1.5",
        "--budget",
        "3",
        "--no-profile",
        "--expect",
        "not_reproduced",
        "--json",
    ]
    nights = []
    for night in range(1, 4):
        publish_wheels(
            "dist", "tiny", {"2": LIBRARY.format(0.004 if night == 2 else 0.001) + f"# {night}"}
        )
        nights.append(cli("compare", "bench.py", *sides, *options, "--out", f"history/{night}"))
    assert [one.returncode for one in nights] == [0, 1, 0], nights[0].stderr
    each = json.loads(nights[1].stdout)["benchmarks"]
    assert [name for name in each if each[name]["verdict"] == "reproduced"] == ["case_sort"]
    assert each["case_sort"]["interval"][0] > 1.5 and "→ case_sort: tiny" in nights[1].stderr

    assert cli("report", "history").returncode == 0
    page = Path("history/compare-bench.html").read_text()
    assert re.search(r"case_sort: no worse at first, then is slower from .*, then no worse", page)
    assert 'alt="case_sort, run by run"' in page and "case_dump: no worse in all 3 runs" in page
    rows = wb.load("history").query("claim == 'case_sort'").sort_values("run")
    assert (rows.verdict == "reproduced").tolist() == [False, True, False]
    assert rows.finished.notna().all()


@pytest.mark.heavy
def test_a_new_or_broken_benchmark_affects_only_itself(index):
    index("tiny", {"1": "def old(): return 1", "2": "def new(): return 1"})
    calls = {"new": "tiny.new()", "old": "tiny.old()", "typo": "tiny.odl()", "silent": "None"}
    cases = [f"def case_{name}(): return {call}\n" for name, call in calls.items()]
    Path("bench.py").write_text("".join(["import tiny\n", *cases]))
    sides = ["--good", "tiny==1", "--bad", "tiny==2", "--budget", "0.01"]
    each = cli_json("compare", "bench.py", *sides, "--measure", "value")["benchmarks"]
    assert {name: one["verdict"] for name, one in each.items()} == {
        "case_new": "skipped",
        "case_old": "reproduced",
        "case_typo": "inconclusive",
        "case_silent": "inconclusive",
    }
    Path("bench.py").write_text("".join(["import tiny\n", *cases[:2]]))
    each = cli_json("compare", "bench.py", *sides)["benchmarks"]  # which would time them
    assert (each["case_new"]["verdict"], each["case_old"]["verdict"]) == ("skipped", "reproduced")
    refused = cli("bisect", "bench.py", "tiny", "--good=1", "--bad=2", "--benchmark=case_odl")
    assert refused.returncode == 2 and "Did you mean 'case_old'?" in refused.stderr


@pytest.mark.heavy
def test_set_up_that_only_a_new_benchmark_uses_stops_no_other(index):
    releases = {"1": "old = same = 1", "2": "old, same = 2, 1", "3": "old, same, new = 2, 1, 1"}
    index("tiny", releases)
    cases = [f"def case_{name}(): return {name}\n" for name in ("old", "new", "same")]
    Path("bench.py").write_text("".join(["from tiny import old, new, same\n", *cases]))
    sides = ["--good", "tiny==1", "--bad", "tiny==3", "--budget", "0.01", "--measure", "value"]
    each = cli_json("compare", "bench.py", *sides)["benchmarks"]
    assert {name: one["verdict"] for name, one in each.items()} == {
        "case_new": "skipped",
        "case_old": "reproduced",
        "case_same": "not_reproduced",
    }
    assert cli_json("recheck")["verdict"] == "reproduced"
    assert cli_json("bisect", "bench.py", "tiny", *sides)["first_bad"] == "2"


def test_a_benchmark_alone_keeps_its_own_set_up_and_what_may_act_on_it():
    lines = {  # each with what is left of it
        "import lib, plugin": "import lib, plugin",
        "from lib import (a,": "from lib import a",
        "    b)": "",
        "lib.configure()": "lib.configure()",
        "big = b(); small = a()": "small = a()",
        "big.fill()": "",
        "small.fill()": "small.fill()",
        "def helper(small): return big, small": "",
        "@b": "",
        "def case_b(): return helper(lib)": "",
        "def case_a(big=1): return small, big": "def case_a(big=1): return small, big",
    }
    script = wb.Workload(source="\n".join(lines)).script
    assert set_up.only_for("case_a", script).split("\n") == list(lines.values())
    joined = wb.Workload(source="a = (\n1); b = 2\ndef case_a(): a\ndef case_b(): b").script
    assert set_up.only_for("case_a", joined) == joined.source


def test_each_timeit_line_sees_only_what_came_before_it():
    Path("s.py").write_text("x = 1\n%timeit x + 1\nx = 10\n%timeit x * 2\nx = None\n")
    case = wb.read_script("s.py").on(wb.Subject())
    assert case.benchmarks == ["case_line_2", "case_line_4"]
    assert [case.benchmark(name).run() for name in case.benchmarks] == [2, 20]


def test_a_program_that_calls_its_own_cases_stays_a_program():
    case = wb.Workload(source="def case_a(): pass\ncase_a()").on(wb.Subject())
    assert (case.benchmarks, case.kind.name) == ([], "program")


@pytest.mark.heavy
def test_a_search_follows_the_benchmark_that_differs(index):
    index("tiny", {v: f"def f(): return {v > '2'}" for v in "1234"})
    Path("bench.py").write_text(
        "import tiny\ndef case_a(): return 1\ndef case_b(): return tiny.f()\n"
    )
    found = cli_json(
        "bisect", "bench.py", "tiny", "--good", "1", "--bad", "4", "--measure", "value"
    )
    assert found["first_bad"] == "3"
