import os
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.repositories import Repo, c_project, python_project
from tests.support import cli, cli_json, contents_of
from workbook.environments.repository import Repository
from workbook.environments.wheels import Source
from workbook.errors import BuildError, InputError
from workbook.measure.sides import Sides
from workbook.triage.candidates.commits import tags_of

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


@pytest.fixture
def history():
    """Five commits, tagged v1 to v5."""
    repo = Repo("full")
    repo.git("config", "uploadpack.allowFilter", "true")
    for number in range(1, 6):
        repo.commit(python_project(f"x = {number}"), f"Set {number}")
        repo.git("tag", f"v{number}")
    return repo


def test_a_shallow_clone_is_searched_only_where_it_is_whole(history):
    history.git("clone", "--depth=3", history.folder.as_uri(), "../shallow")
    history.git("-C", "../shallow", "fetch", "--depth=1", "origin", "tag", "v1")
    with pytest.raises(InputError, match="git fetch --unshallow"):
        Repository(Path("shallow")).history("v1", "HEAD")
    assert len(Repository(Path("shallow")).history("v3", "HEAD")) == 2


def test_a_partial_clone_gives_whole_commits_or_says_why_not(history):
    history.git("clone", "--filter=blob:none", history.folder.as_uri(), "../partial")
    partial, before = Repository(Path("partial").absolute()), contents_of("partial")
    source = Source(partial.folder, partial.commit("v2"))
    source.pythons()
    assert (source.copy_to(Path("copy").absolute()) / "tiny.py").read_text() == "x = 2"
    assert contents_of("partial") == before
    history.folder.rename("gone")
    with pytest.raises(BuildError):
        source.copy_to(Path("copy").absolute())


@pytest.mark.heavy
def test_an_old_commit_gets_the_large_files_that_the_clone_never_fetched(monkeypatch):
    tools = wb.Subject(conda=["git-lfs"]).prefix / "bin"
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tools}")
    origin = Repo("origin")
    origin.git("lfs", "install", "--local")
    origin.git("lfs", "track", "*.bin")
    old = origin.commit({"data.bin": "old"})
    origin.commit({"data.bin": "new"})
    origin.git("clone", "--no-checkout", origin.folder.as_uri(), "../clone")
    origin.git("-C", "../clone", "lfs", "install", "--local")
    origin.git("-C", "../clone", "checkout", "main")
    clone, before = Path("clone").absolute(), contents_of("clone")
    assert (Source(clone, old).copy_to(Path("then").absolute()) / "data.bin").read_text() == "old"
    origin.folder.rename("gone")  # what the clone has needs no origin
    now = Source(clone, Repository(clone).commit("HEAD")).copy_to(Path("now").absolute())
    assert (now / "data.bin").read_text() == "new" and contents_of("clone") == before
    assert {path.name for path in now.iterdir()} == {".git", ".gitattributes", "data.bin"}


def test_the_users_git_settings_change_nothing(history, monkeypatch):
    settings = "[core]\nautocrlf = true\n[color]\nui = always\n[clone]\ndefaultRemoteName = up\n"
    Path("settings").write_text(f"{settings}[log]\nshowSignature = true")
    text = history.git("cat-file", "commit", "HEAD")
    signature = "gpgsig -----BEGIN SSH SIGNATURE-----\n AAAA\n -----END SSH SIGNATURE-----"
    Path("signed").write_text(text.replace("\n\n", f"\n{signature}\n\n", 1))
    signed = history.git("hash-object", "-w", "-t", "commit", "../signed")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(Path("settings").absolute()))
    repository = Repository(history.folder)
    assert repository.title(signed) == "Set 5" and repository.day(signed).year > 2000
    copy = repository.check_out(signed, Path("copy").absolute())
    assert b"\r" not in (copy / "pyproject.toml").read_bytes()
    with pytest.raises(InputError, match="is no revision"):
        repository.commit("--all")


OUTSIDE = """\
from pathlib import Path
from setuptools import setup
setup(name="tiny", version=Path("../version.txt").read_text(), py_modules=[])
"""


@pytest.fixture
def bindings():
    """A project in a subfolder, which is built from a file outside it."""
    repo = Repo("repo")
    (repo.folder / "python").mkdir()
    repo.commit({"python/setup.py": OUTSIDE, "version.txt": "1"})
    return repo


@pytest.mark.heavy
def test_a_project_in_a_subfolder_follows_changes_outside_it(bindings):
    source = Source(bindings.folder / "python")
    assert source.wheel(sys.executable).name.startswith("tiny-1-")
    bindings.commit({"version.txt": "2"})
    assert source.wheel(sys.executable).name.startswith("tiny-2-")
    (bindings.folder / "version.txt").write_text("3")
    assert source.wheel(sys.executable).name.startswith("tiny-3-")


@pytest.mark.heavy
def test_of_several_series_of_tags_the_one_that_builds_the_release_counts(bindings):
    for version, tags in {"1": ["python-v1"], "2": ["python-v2", "rs-v1"], "3": ["rs-v2"]}.items():
        bindings.commit({"version.txt": version})
        for tag in tags:
            bindings.git("tag", tag)
    tags = tags_of(bindings.folder / "python", "tiny", Sides("1", "2"), sys.executable)
    assert tags == ("python-v1", "python-v2")


def test_a_tag_may_have_leading_zeros():
    repo = Repo("calendar")
    for tag in ("v2024.01.0", "v2024.02.0", "v2024.10.0"):
        repo.commit({"version.txt": tag})
        repo.git("tag", tag)
    tags = tags_of(repo.folder, "tiny", Sides("2024.1.0", "2024.2.0"), sys.executable)
    assert tags == ("v2024.01.0", "v2024.02.0")


def test_a_computed_python_requirement_is_taken_as_not_stated():
    Path("setup.py").write_text("setup(python_requires='>={}'.format(oldest))")
    assert Source(Path.cwd()).pythons() == ""
