from pathlib import Path

import pytest

import workbook as wb
from tests.repositories import Repo, c_project, python_project
from tests.support import cli, cli_json

SHOW = "import tiny\nprint(tiny.f())"


@pytest.fixture(autouse=True)
def script(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOOK_CACHE", str(tmp_path / "cache"))
    Path("repro.py").write_text(SHOW)


@pytest.mark.heavy
def test_a_commit_on_a_merged_branch_is_found_and_the_checkout_is_untouched():
    repo = Repo("repo")
    repo.commit(python_project("def f(): return 1"))
    repo.git("tag", "v1.0")
    repo.git("switch", "--create", "side")
    before = repo.commit({"notes": "1"})
    guilty = repo.commit({"tiny.py": "def f(): return 2"}, "Round up")
    repo.git("switch", "main")
    repo.commit()
    bad = repo.merge("side")
    fixed = repo.commit({"tiny.py": "def f(): return 1"})
    (repo.folder / "tiny.py").write_text("unsaved work")
    state = repo.state()
    ends = ["--good", "v1.0", "--bad", bad, "--find-fix", "--budget", "4"]
    answer = cli_json("bisect", "repro.py", "repo", *ends)
    assert [answer[key] for key in ("last_good", "first_bad", "first_fixed")] == [
        before,
        guilty,
        fixed,
    ]
    assert "Round up" in answer["sentence"] and repo.state() == state
    assert "+def f(): return 2" in Path("outputs/bisect-repro.md").read_text()
    wheels = {path: path.stat().st_mtime_ns for path in Path("cache/wheels").glob("*/*.whl")}
    assert any(path.name.startswith("tiny-1.0-") for path in wheels)  # the version is the tag's
    assert (
        wb.bisect(
            wb.read_script("repro.py"), repo.folder, "v1.0", bad, measure="value", budget=1
        ).first_bad
        == guilty
    )
    assert all(path.stat().st_mtime_ns == age for path, age in wheels.items())


@pytest.mark.heavy
def test_a_compiled_project_with_a_submodule_and_a_commit_that_does_not_build():
    vendored = Repo("vendored")
    versions = [vendored.commit({"units.h": f"#define UNITS {n}"}) for n in (1, 2)]
    repo = Repo("repo")
    repo.git("submodule", "add", vendored.folder, "vendored")
    repo.git("-C", "vendored", "checkout", versions[0])
    good = repo.commit(c_project("vendored/units.h"))
    broken = repo.commit({"core.c": "this is not C"})
    repo.git("-C", "vendored", "checkout", versions[1])
    bad = repo.commit(c_project("vendored/units.h"))
    vendored.folder.rename("gone")
    answer = cli_json("bisect", "repro.py", "./repo", "--good", good, "--bad", bad, "--budget", "2")
    assert (answer["verdict"], answer["first_bad"]) == ("inconclusive", None)
    assert (answer["last_good"], answer["range"]) == (good, [broken, bad])
    assert "does not build" in answer["skipped"][broken]
    assert any(
        "this is not C" in log.read_text() for log in Path("cache/wheels").glob("*/build.log")
    )


@pytest.mark.heavy
def test_a_revision_and_a_folder_with_unsaved_work_are_sides():
    repo = Repo("repo")
    repo.commit(python_project("def f(): return 1"))
    work = wb.Workload(source="import tiny\ndef case(): return tiny.f()")
    for number in (2, 3):
        (repo.folder / "tiny.py").write_text(f"def f(): return {number}")
        state = repo.state()
        assert [work.on(side).run() for side in wb.matched_subjects("repo@HEAD", "repo")] == [
            1,
            number,
        ]
        assert repo.state() == state


@pytest.mark.heavy
def test_why_goes_on_to_the_commit_between_two_revisions():
    repo = Repo("repo")
    good = repo.commit(python_project("def f():\n    return 1"))
    guilty = repo.commit({"tiny.py": "def f():\n    raise KeyError"})
    repo.commit()
    answer = cli_json(
        "why", "repro.py", "--good", f"repo@{good}", "--bad", "repo@main", "--budget", "2"
    )
    assert [(one["package"], one["commit"]) for one in answer["culprits"]] == [("tiny", guilty)]
    assert (answer["divergence"]["line"], answer["divergence"]["function"]) == (2, "f")


def test_revisions_that_make_no_range_are_bad_input():
    repo = Repo("repo")
    first, second = repo.commit(python_project("")), repo.commit()
    for good, bad, words in ((second, first, "Swap them"), (first, "v9", "no revision 'v9'")):
        result = cli("bisect", "repro.py", "repo/", "--good", good, "--bad", bad)
        assert result.returncode == 2 and words in result.stderr
