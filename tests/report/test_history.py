"""A nightly gate: several benchmarks, the last release against today's source."""

import json
import re
import shlex
from pathlib import Path

import pytest

import workbook as wb
from tests.repositories import Repo, python_project
from tests.support import cli, cli_json, publish_wheels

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
    assert each["case_sort"]["interval"][0] > 1.5 and "What is wrong: case_sort" in nights[1].stderr

    assert cli("report", "history").returncode == 0
    page = Path("history/compare-bench.html").read_text()
    assert "case_sort: not reproduced at first, then reproduced from run 2" in page
    assert (
        'alt="case_sort, run by run"' in page and "case_dump: not reproduced in all 3 runs" in page
    )
    rows = wb.load("history").query("claim == 'case_sort'").sort_values("run")
    assert (rows.verdict == "reproduced").tolist() == [False, True, False]
    assert rows.finished.notna().all()


@pytest.mark.heavy
def test_a_history_says_what_is_wrong_now_since_when_and_at_which_commit():
    repo = Repo("repo")
    repo.git("remote", "add", "origin", "https://example.invalid/us/tiny.git")
    library = "def f(): return {}\ndef g(): return {}"
    bench = "import tiny\ndef case_f(): return tiny.f()\ndef case_g(): return tiny.g()\n"

    def night(number, f, g, good):
        commit = repo.commit(python_project(library.format(f, g)))
        options = ("--measure", "value", "--budget", 1, "--out", f"history/{number}")
        cli("compare", "bench.py", "--good", f"repo@{good}", "--bad", "./repo", *options)
        return commit

    Path("bench.py").write_text(bench)
    release = repo.commit(python_project(library.format(1, 1)))
    night(1, 1, 1, release)
    night(2, 2, 1, release)  # a wrong result, which is mended
    Path("bench.py").write_text(f"{bench}def case_new(): return 1\n")
    release = night(3, 1, 1, release)
    said = cli("report", "history").stdout
    assert "What is wrong: Nothing was found" in said and "case_f" not in said.split("What")[0]

    Path("repo/setup.py").write_text("raise SystemExit('cannot be built')")
    night(4, 1, 1, release)
    Path("repo/setup.py").unlink()
    repo.commit()
    guilty = repo.commit(python_project(library.format(1, 5)))
    last = night(5, 1, 5, release)
    said = cli("report", "history").stdout
    assert "What is wrong: case_g" in said
    assert re.search(rf"case_g: .* reproduced from run 5 \(.*, commit {last[:10]}\)", said)
    page = Path("history/compare-bench.html").read_text()
    assert "case_f: not reproduced at first, then reproduced from run 2" in page
    assert "It failed" in page and 'href="2/compare-bench.html"' in page
    assert f"https://example.invalid/us/tiny/commit/{last}" in page
    command = shlex.split(re.search("To find the commit, run `workbook (.*)`", said)[1])
    assert cli_json(*command)["first_bad"] == guilty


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
