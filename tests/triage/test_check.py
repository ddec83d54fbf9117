"""The product is broken on purpose, in one way at a time, and no wrong answer may get out."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import workbook as wb
from tests.measure.planted import SHOW, sides
from tests.repositories import Repo
from tests.served import served as served
from tests.support import write_files
from workbook.environments import store
from workbook.measure import errors, interference
from workbook.measure.comparison.survey import Survey
from workbook.measure.values import judge, readings
from workbook.measure.values.masks import Masks
from workbook.subjects.workload import Case
from workbook.triage import search
from workbook.triage.bisection import Bisection
from workbook.triage.candidates.releases import Releases
from workbook.triage.intake.scripts import snippets
from workbook.triage.intake.sides import own_files
from workbook.triage.remedy import Remedy
from workbook.triage.steps import advice

PYTEST = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
FAILS = "def f(): 1 / 0"


def gap_of(*cases, **options):
    """What the check alone has against a comparison in which no measure finds anything."""
    found = wb.compare(*cases, budget=0, **options)
    assert set(found.measures.values()) == {"not_reproduced"}, found.sentence
    assert found.verdict == "inconclusive" and found.gaps[0].do in found.brief().do
    return found.gaps[0].what


def on_releases(workload, good="tiny==1", bad="tiny==2"):
    return map(workload.on, wb.matched_subjects(good, bad, workload=workload))


def test_a_statement_that_is_dropped_on_the_way_in(monkeypatch):
    monkeypatch.setattr(
        snippets, "to_source", lambda text, name: text.replace("print(lib.f())", "")
    )
    assert "`1` where bad prints `2`" in gap_of(*sides("def f(): return 1 + BAD", SHOW))


def test_lines_that_cannot_be_run_keep_a_no_from_being_given():
    assert "%env FAST=1" in gap_of(*sides("def f(): return 1", f"%env FAST=1\n{SHOW}"))


def test_a_statement_that_only_the_good_side_runs():
    script = "import lib\nif not lib.BAD:\n    assert lib.f()\nprint('done')"
    assert "never gets to line 3" in gap_of(*sides("def f(): return 1", script))


def test_a_value_that_is_masked(monkeypatch):
    monkeypatch.setattr(Masks, "_text", lambda self, text, _: re.sub(r"\d\d:", "hh:", text))
    library = "def f(): return 'tomorrow at ' + ['09:00', '21:00'][BAD]"
    assert "21:00" in gap_of(*sides(library, SHOW))


def test_an_age_that_is_taken_for_a_reading_of_the_clock(monkeypatch):
    monkeypatch.setattr(readings, "_meaning_of_gap", lambda *_: "reading")
    library = "def f(): return int(time.time() // 86400) - 10_000 + BAD"
    assert "prints" in gap_of(*sides(library, SHOW))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("repro.py", ">>> import lib\n>>> lib.f()"),
        ("repro.ipynb", "# %% cell 1\nimport lib\n# %% cell 2\nlib.f()\n"),
        ("repro.py", "import lib\nopen('result.txt', 'w').write(str(lib.f()))"),
    ],
)
def test_a_judge_of_values_that_sees_nothing(monkeypatch, name, text):
    monkeypatch.setattr(judge, "ever_differs", lambda *_: False)
    cases = sides("def f(): return 1 + BAD", SHOW)
    workload = wb.read_script(name, text)
    assert "by hand" in gap_of(*(workload.on(case.subject) for case in cases))


def test_a_judge_of_errors_that_sees_nothing(monkeypatch):
    monkeypatch.setattr(errors, "_failures_in", lambda runs: [])
    assert "fails" in gap_of(
        *sides("def f(): 1 / (not BAD)", "import lib\nlib.f()"), measure="error"
    )


def test_one_build_on_both_sides(index, monkeypatch):
    index("tiny", {"1": "v = 1", "2": "v = 2"})
    good, bad = on_releases(wb.Workload(source="import tiny\nprint(tiny.v)"))
    built = good.subject.environment
    monkeypatch.setattr(store, "ensure", lambda spec: built)
    assert "same packages" in gap_of(good, replace(bad, subject=bad.subject.replace()))


def test_a_working_copy_that_hides_both_releases(index, monkeypatch):
    index("tiny", {"1": "v = 1", "2": "v = 2"})
    write_files(
        {"src/tiny.py": "v = 1", "job.py": "import sys\nsys.path.insert(0, 'src')\nimport tiny"}
    )
    cases = list(on_releases(wb.read_script("job.py")))
    monkeypatch.setattr(Case, "_hidden", lambda *_: frozenset())
    assert "`tiny` was loaded from your own files" in gap_of(*cases)


@pytest.mark.parametrize(
    ("python", "verdict"), [(sys.executable, "inconclusive"), ("python", "no")]
)
def test_a_command_must_use_the_sides_own_environment(index, python, verdict):
    index("tiny", {"1": "v = 1", "2": "v = 1"})
    Path("job.py").write_text("try: import tiny\nexcept ImportError: pass")
    cases = on_releases(wb.read_command(["sh", "-c", f"{python} job.py"]))
    if verdict == "inconclusive":
        assert "only in tiny" in gap_of(*cases)
    else:
        assert wb.compare(*cases, budget=0).verdict == "not_reproduced"


def test_a_lock_that_is_ignored(index, monkeypatch):
    monkeypatch.setattr(own_files, "with_locks", lambda sides, *_: sides)
    repo = Repo("project")
    good = repo.commit({"job.py": "print(1)", "uv.lock": "version = 1"})
    bad = repo.commit({"uv.lock": "version = 1\n"})
    monkeypatch.chdir(repo.folder)
    cases = on_releases(wb.read_command("python job.py"), f".@{good}", f".@{bad}")
    assert "same packages" in gap_of(*cases)


def test_a_cache_that_the_sides_share(monkeypatch, tmp_path_factory):
    monkeypatch.setattr(interference, "doubts", lambda *_: [])
    cache = tmp_path_factory.mktemp("decoy") / "result"
    wb.allow_write(cache.parent)
    library = f"def f():\n    if not os.path.exists({str(cache)!r}): open({str(cache)!r}, 'w').write(str(BAD))\n    return open({str(cache)!r}).read()"
    assert "which the other side wrote" in gap_of(*sides(library, SHOW))


@pytest.mark.parametrize(
    "test",
    [
        "@pytest.mark.parametrize('x', [lib.BAD])\ndef test_x(x): assert not x",
        "def test_x(): lib.BAD and pytest.skip()",
    ],
)
def test_a_suite_whose_tests_are_not_matched_up(monkeypatch, test):
    monkeypatch.setattr(Survey, "_is_new", lambda *_: False)
    monkeypatch.setattr(Survey, "lost", [])
    cases = sides("", SHOW)
    others = "def test_old(): assert 0\ndef test_fine(): pass"
    Path("test_it.py").write_text(f"import pytest, lib\n{others}\n{test}")
    suite = wb.read_command("python -m pytest")
    found = gap_of(*(suite.on(case.subject.replace(env=PYTEST)) for case in cases))
    assert "2 tests passed" in found and "1 test passed" in found


@pytest.fixture
def releases(index):
    """The third is the first bad one, and the sixth mends it."""
    index("tiny", {str(v): FAILS if 3 <= v < 6 else "def f(): pass" for v in range(1, 7)})
    return wb.Workload(source="import tiny\ntiny.f()")


def test_a_search_that_ends_one_too_late(releases, monkeypatch):
    monkeypatch.setattr(search, "boundary", lambda *_, **__: [3])
    found = wb.bisect(releases, "tiny", "1", "5", measure="error", budget=0)
    assert (found.verdict, found.first_bad) == ("inconclusive", None)


def test_candidates_that_are_built_from_the_wrong_releases(releases, monkeypatch):
    paired = Releases._paired
    monkeypatch.setattr(
        Releases, "_paired", lambda self, good, bad: paired(self, good, min(bad + 1, 4))
    )
    found = wb.bisect(releases, "tiny", "1", "5", measure="error", budget=0)
    assert (found.verdict, found.first_bad) == ("inconclusive", None)


def advised(workload, bad="tiny==4"):
    found = wb.why(workload, "tiny==1", bad, measure="error", budget=0, shrink=False)
    return found.answer.advice.pins if found.answer.advice else None


def test_advice_that_is_swapped_for_a_bad_release(releases, monkeypatch):
    monkeypatch.setattr(Bisection, "upgrade_to", "5")
    assert advised(releases) == ["tiny==2"]


def test_advice_that_names_another_release_than_ran(releases, monkeypatch):
    remedies = advice._remedies

    def misnamed(*arguments):
        return (replace(one, to_install={"tiny": "tiny==5"}) for one in remedies(*arguments))

    monkeypatch.setattr(advice, "_remedies", misnamed)
    assert advised(releases) is None


def test_advice_that_overlooks_a_yank(served, monkeypatch):
    monkeypatch.setattr(Releases, "is_yanked", lambda *_: False)
    served.yanked = ["3"]
    for version, source in {"1": "def f(): pass", "2": FAILS, "3": "def f(): pass"}.items():
        served.publish("tiny", version, f"2024-0{version}-01", source)
    assert advised(wb.Workload(source="import tiny\ntiny.f()"), "tiny==2") == ["tiny==1"]


def test_a_good_side_that_was_yanked_gives_way_to_an_earlier_release(served):
    served.yanked = ["1"]
    for version, source in {"0": "def f(): pass", "1": "def f(): pass", "2": FAILS}.items():
        served.publish("tiny", version, f"2024-01-1{version}", source)
    assert advised(wb.Workload(source="import tiny\ntiny.f()"), "tiny==2") == ["tiny==0"]


def test_advice_that_moves_more_than_it_says(releases, monkeypatch):
    between = Remedy.between
    monkeypatch.setattr(Remedy, "between", lambda *given: replace(between(*given), to_install={}))
    assert advised(releases) is None


@pytest.mark.parametrize(
    "script",
    [
        "import lib\nif lib.BAD:\n    x = 1\nelse:\n    x = 2 - 1\nprint(x)",
        "import lib\ntry:\n    x = 1 / lib.BAD\nexcept ZeroDivisionError:\n    x = 1.0\nprint(x)",
        "import lib, time\nt = time.time()\ntime.sleep(0.2 - 0.1 * lib.BAD)\nprint('elapsed', int(10 * (time.time() - t)))",
    ],
)
def test_a_healthy_script_for_two_releases_passes_the_check(script):
    found = wb.compare(*sides("", script), measure="value", budget=0)
    assert found.verdict == "not_reproduced", found.sentence


def test_many_labels_that_come_by_chance_pass_the_check():
    script = "import random\nprint(*random.choices('ab', k=60_000))"
    found = wb.compare(*sides("", script), measure="value", budget=0)
    assert found.verdict == "not_reproduced", found.sentence


def test_the_check_quotes_no_secret(monkeypatch):
    monkeypatch.setattr(judge, "ever_differs", lambda *_: False)
    cases = sides("def f(): return os.environ['API_TOKEN'], BAD", SHOW)
    secret = {"API_TOKEN": "FAKEtoken123456"}
    gap = gap_of(*(replace(case, subject=case.subject.replace(env=secret)) for case in cases))
    assert "prints" in gap and "FAKE" not in gap


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("library", "verdict"),
    [
        ("def f(): time.sleep(0.001 + 0.04 * BAD)", "reproduced"),
        ("time.sleep(4 * BAD)\nf = int", "inconclusive"),
    ],
)
def test_a_suite_that_is_plainly_slower_as_a_whole_is_no_no(library, verdict):
    cases = sides(library, SHOW)
    Path("test_it.py").write_text(
        "import lib, pytest\n@pytest.mark.parametrize('n', range(50))\ndef test_f(n): lib.f()"
    )
    suite = wb.read_command("python -m pytest")
    assert wb.compare(*(suite.on(case.subject) for case in cases), budget=5).verdict == verdict


@pytest.mark.heavy
def test_advice_says_that_its_import_is_slow(index):
    index(
        "tiny",
        {"1": "def f(): pass", "2": FAILS, "3": "import time\ntime.sleep(1.5)\ndef f(): pass"},
    )
    script = wb.Workload(source="import tiny\nprint(tiny.f())")
    found = wb.why(script, "tiny==1", "tiny==2", budget=0, shrink=False).answer.advice
    assert found.pins == ["tiny==3"] and "`import tiny`" in found.notes[0]
