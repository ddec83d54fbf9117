"""The smallest script, its regression test, and the comment."""

import json
import re
import resource
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import workbook as wb
from benchmarks.shrinking import padded
from tests.repositories import Repo, python_project
from tests.served import served as served
from tests.support import cli_json, interrupted, write_files
from workbook.environments.commit import described
from workbook.subjects import launch
from workbook.subjects.hangs import FIRST_RUN_SECONDS
from workbook.triage.handover import showing
from workbook.triage.shrink import flat, passes
from workbook.triage.shrink.reducer import smaller_scripts


def reduced(source, needle):
    """The last line must stay, and the script must still run and print the needle."""

    def holds(candidate):
        printed = []
        try:
            exec(candidate, {"print": lambda *values: printed.append(repr(values))})
        except Exception:
            return False
        return bool(printed) and needle in printed[-1]

    line = source.count("\n") + 1
    ways = [passes.keep_what_feeds_the_line, *passes.PASSES]
    return flat.tidied(
        [source, *smaller_scripts(source, line, partial(map, holds), ways)][-1], ""
    ).strip()


@pytest.mark.parametrize(
    ("source", "needle", "smallest"),
    [
        ("import os, math\nx = 1\ny = [math.pi]\nprint(y)", "3.14", "import math\n\ny = [math.pi]\nprint(y)"),
        ("rows = []\nrows.append('é')\nrows.append('q')\nprint(rows)", "q", "rows = []\nrows.append('q')\nprint(rows)"),
        ("print('é', {'a': [1, 2, 'q'], 'b': 0})", "q", "print({'a': ['q']})"),
        ("print(sorted('q', key=str, reverse=True))", "q", "print(sorted('q'))"),
        ("print('q' * 5000)", "qq", "print('q' * 2)"),
        ("def f():\n    unused = 1\n    return 'q'\nprint(f())", "q", "def f():\n    return 'q'\n\nprint(f())"),
        ("try:\n    x = 'q'\nfinally:\n    y = 1\nprint(x)", "q", "x = 'q'\nprint(x)"),
        ("import random\nrandom.seed(99)\nprint(random.choice('q'))", "q", "import random\n\nrandom.seed(99)\nprint(random.choice('q'))"),
    ],
)  # fmt: skip
def test_each_kind_of_cut(source, needle, smallest):
    assert reduced(source, needle) == smallest


def test_one_try_removes_all_that_does_not_feed_the_line():
    source = padded("a = [1]\na[0] = 2\nb = a + a").strip() + "\nprint(b)"
    first = next(passes.keep_what_feeds_the_line(source, source.count("\n") + 1))
    assert first.split() == ["a", "=", "[1]", "a[0]", "=", "2", "b", "=", "a", "+", "a", "print(b)"]


def test_a_chain_of_statements_costs_no_try_and_few_looks_at_the_whole_script():
    source = "x0 = 0\n" + "".join(f"x{n + 1} = x{n} + 1\n" for n in range(2000)) + "print(x2000)"
    looks, ways = [], [passes.keep_what_feeds_the_line, *passes.PASSES]
    cuts = smaller_scripts(source, 2002, partial(map, pytest.fail), ways, lambda: looks.append(1))
    assert not list(cuts) and len(looks) == 2


@pytest.mark.heavy
def test_a_cut_that_hangs_is_stopped_and_a_steady_fault_is_confirmed_by_one_pair(monkeypatch):
    runs, run = [], launch.run
    monkeypatch.setattr(launch, "run", lambda *given: runs.append(run(*given)) or runs[-1])
    script = "import os, time\nwaits = [1]\nwaits.clear()\nassert not any(map(time.sleep, (600 for _ in waits))) and os.environ['K'] == '1'"
    sides = (wb.Subject(env={"K": k}) for k in (1, 2))
    found = wb.why(wb.Workload(source=script), *sides, measure="error", budget=8)
    stopped = [one.seconds for one in runs if one.was_stopped]
    assert stopped and max(stopped) < FIRST_RUN_SECONDS
    assert found.smallest.confirmation.rate.runs == 1


FAULTS = {
    "error": "if 13 in rows: raise KeyError('unlucky row')",
    "crash": "if 13 in rows: os.abort()",
    "value": "if 13 in rows: return sum(rows) / 3",
    "warning": "if 13 in rows: warnings.warn('unlucky row')",
    "time": "if 13 in rows: time.sleep(0.2)",
    "memory": "if 13 in rows: kept.append(b'x' * 90_000_000)",
}
LIBRARY = "import os, time, warnings\nkept = []\ndef total(rows, label=''):\n    {}\n    return sum(rows) / 7"
PREPARING = """\
import tiny
def numbers(count):
    return [3 * n + 1 for n in range(count)]
def report(rows):
    lines = [f"{len(rows)} rows"]
    lines.append(str(tiny.total(rows[:2])))
    lines.append(str(tiny.total(rows, label="all")))
    return " ".join(lines)
print(report(numbers(8)))
"""


@pytest.mark.heavy
@pytest.mark.parametrize("fault", FAULTS)
def test_a_padded_script_shrinks_and_its_test_tells_the_sides_apart(fault, index):
    index("tiny", {"1": LIBRARY.format("pass"), "2": LIBRARY.format(FAULTS[fault])})
    is_a_cost, measure = fault in ("time", "memory"), fault.replace("crash", "error")
    script = PREPARING
    if is_a_cost or fault == "value":
        script = "import tiny\nrows = [1, 13, 2, 5]\nprint(tiny.total(rows))"
    write_files({"work/repro.py": padded(script)})
    found = wb.why(wb.read_script("work/repro.py"), "tiny==1", "tiny==2", measure=measure)
    source = found.smallest.source
    if script != PREPARING:
        assert found.smallest.lines <= 3 and "[13]" in source, source
    else:  # the script computes its rows, and no value is written out that it did not hold
        assert found.smallest.lines <= 8 and "13" not in source and "label" not in source, source
    write_files({"test_it.py": found.test})
    for side, passes_there in zip(
        found.answer.blocks[0].closest.sides, (True, is_a_cost), strict=True
    ):
        packages = next(side.case.subject.prefix.glob("lib/*/site-packages"))
        variables = {"PYTHONPATH": str(packages), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        ran = subprocess.run([sys.executable, "-m", "pytest", "-q", "test_it.py"], env=variables)
        assert ran.returncode == (0 if passes_there else 1), found.test
    assert fault != "value" or "rel_tol=1e-07" in found.test
    assert (
        len(found.comment.splitlines()) <= 35 and "--with tiny==2 python repro.py" in found.comment
    )
    assert not re.search(r"workbook|subject|/tmp|\bsides?\b", found.comment)


@pytest.mark.heavy
def test_data_that_was_not_attached_is_not_written_into_the_script(index):
    index("tiny", {"1": LIBRARY.format("pass"), "2": LIBRARY.format(FAULTS["error"])})
    script = PREPARING.replace("numbers(8)", "list(map(int, open('pay.txt')))")
    write_files({"work/repro.py": script, "work/pay.txt": "98765\n13\n"})
    found = wb.why(wb.read_script("work/repro.py"), "tiny==1", "tiny==2", budget=5)
    assert "pay.txt" in found.smallest.source and "98765" not in "".join(found.files.values())


@pytest.mark.heavy
def test_an_interrupt_hands_over_the_best_script_so_far():
    slow = "import os, time\nrows = [1, 2, 3, 4, 5, 6]\ntime.sleep(0.3)\n"
    slow += "assert os.environ['N'] == '1' or (time.sleep(0.3) or sum(rows)) < 21"
    write_files({"work/repro.py": padded(slow)})
    words = ["why", "work/repro.py", "--good-env", "N=1", "--bad-env", "N=2", "--measure", "error"]
    ran = interrupted(r"down to [1-9] lines", *words)
    assert ran.returncode == 130 and json.loads(ran.stdout)["files"]["test"] is None
    assert "tally" not in Path("outputs/why-repro-smallest.py").read_text()


@pytest.mark.parametrize(
    ("remote", "home"),
    [
        ("git@example.org:team/tiny.git", "https://example.org/team/tiny"),
        ("https://me:secret@example.org/team/tiny/", "https://example.org/team/tiny"),
        ("../elsewhere", None),
    ],
)
def test_a_commit_has_the_pull_request_that_brought_it_and_no_other(remote, home):
    repo = Repo("tiny")
    repo.git("remote", "add", "origin", remote)
    direct = repo.commit({"a": "1"}, "Start")
    repo.git("checkout", "-b", "topic")
    merged = repo.commit({"b": "1"}, "Mend the sum (#7)")
    repo.git("checkout", "main")
    squashed = repo.commit({"c": "1"}, "Add c (#20)")
    repo.git("merge", "--no-ff", "-m", "Merge pull request #21 from someone/topic", "topic")
    commits = [described(repo.folder, commit) for commit in (direct, merged, squashed)]
    assert [commit.pull_request for commit in commits] == [None, "#21", "#20"]
    assert commits[1].files == ["b"] and commits[1].pull_request_address == (
        home and f"{home}/pull/21"
    )


@pytest.mark.heavy
def test_the_guilty_and_the_fixing_commit_are_found_in_a_clone_without_tags(served, monkeypatch):
    monkeypatch.setenv("UV_INDEX", served.address)
    monkeypatch.delenv("UV_DEFAULT_INDEX")
    repo, commits = Repo("checkout"), []
    repo.git("remote", "add", "origin", "https://example.org/team/tinyrepo")
    for month, factor in enumerate([2, 2, 3, 3, 2, 2], 1):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"2024-0{month}-05T12:00:00Z")
        files = python_project(f"def f(): return {factor}  # {month}")
        files["pyproject.toml"] = files["pyproject.toml"].replace(
            'name = "tiny"', 'name = "tinyrepo"'
        )
        files["pyproject.toml"] = files["pyproject.toml"].replace('["tiny"]', '["tinyrepo"]')
        files["tinyrepo.py"] = files.pop("tiny.py")
        commits.append(repo.commit(files, f"Change {month} (#{month})"))
    for version, (month, factor) in enumerate([(1, 2), (4, 3), (6, 2)], 1):
        served.publish("tinyrepo", str(version), f"2024-0{month}-10", f"def f(): return {factor}")
    write_files({"work/repro.py": "import tinyrepo\nprint(tinyrepo.f())"})
    sides = ("--good", "tinyrepo==1", "--bad", "tinyrepo==2", "--repo", "checkout")
    answer = cli_json("why", "work/repro.py", *sides, "--budget", 2, "--no-shrink")
    (culprit,) = answer["culprits"]
    assert (culprit["commit"], culprit["pull_request"][-6:]) == (commits[2], "pull/3")
    assert (answer["files"]["script"], answer["files"]["test"]) == (None, None)
    comment = Path(answer["files"]["comment"]).read_text()
    assert f"The fix is commit [{commits[4][:10]}]" in comment and "#2" not in comment


@pytest.mark.parametrize(("platform", "units_per_mib"), [("linux", 2**10), ("darwin", 2**20)])
def test_the_gauge_of_memory_knows_each_systems_unit(platform, units_per_mib, monkeypatch, capsys):
    peaks = (SimpleNamespace(ru_maxrss=mib * units_per_mib) for mib in (10, 50))
    (script,) = showing.drafts(flat.Flat("for _ in 'a':\n    x = 1\n", 2), None, "memory")
    with monkeypatch.context() as patch:
        patch.setattr(resource, "getrusage", lambda _: next(peaks))
        patch.setattr(sys, "platform", platform)
        exec(script, {})
    assert capsys.readouterr().out == "peak memory rose by 40 MiB\n"
