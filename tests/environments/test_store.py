import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, write_files
from workbook.environments import resolve, store, uv
from workbook.errors import BuildError, InputError

BUILD = "import workbook as wb; print(wb.Subject('tiny==1.0').packages['tiny'])"


@pytest.fixture
def tiny(index):
    index("tiny", {"1.0": "x = 1", "1.2": "x = 2"})


def value(subject):
    return wb.Workload(source="import tiny\ndef case(): return tiny.x").on(subject).run()


def test_a_cached_subject_needs_no_index(tiny):
    assert value(wb.Subject("tiny==1.0")) == 1
    shutil.rmtree("index")
    assert value(wb.Subject("tiny==1.0")) == 1


def test_a_half_built_subject_is_never_used(tiny):
    prefix = wb.Subject("tiny==1.0").prefix
    (prefix / store.MANIFEST).unlink()
    next(prefix.rglob("tiny.py")).unlink()
    assert value(wb.Subject("tiny==1.0")) == 1


def test_two_processes_can_build_the_same_subject(tiny):
    builders = [
        subprocess.Popen([sys.executable, "-c", BUILD], stdout=subprocess.PIPE) for _ in range(3)
    ]
    assert [builder.communicate()[0] for builder in builders] == [b"1.0\n"] * 3
    assert len(list(store.entries())) == 1


def test_pruning_keeps_a_subject_in_use(tiny):
    subprocess.run([sys.executable, "-c", BUILD], check=True)
    in_use = wb.Subject("tiny==1.2")
    assert value(in_use) == 2
    listing = cli("envs", "--prune").stdout
    assert "tiny==1.0: removed" in listing and "tiny==1.2: in use, kept" in listing
    assert value(in_use) == 2


def test_over_its_limit_the_cache_drops_what_was_used_longest_ago_and_is_not_in_use(
    index, monkeypatch
):
    index("tiny", dict.fromkeys("12345", "#" * 10**6))
    named, *_ = wb.matched_subjects(use_elsewhere(1), [])
    for version in (2, 3, 4, 2):
        use_elsewhere(version)
    monkeypatch.setenv("WORKBOOK_CACHE_GB", "0.0045")
    use_elsewhere(5)
    assert sorted(entry.description[-1] for entry in store.entries()) == list("1245")
    monkeypatch.setenv("WORKBOOK_CACHE_GB", "0.000001")
    assert wb.Subject("tiny==3").packages == {"tiny": "3"} and named.packages == {"tiny": "1"}
    assert sorted(entry.description[-1] for entry in store.entries()) == list("13")
    monkeypatch.setenv("WORKBOOK_CACHE_GB", "much")
    with pytest.raises(InputError, match="number of gigabytes"):
        _ = wb.Subject("tiny==4").prefix


def use_elsewhere(version):
    """Returns its folder."""
    code = f"import workbook as wb; print(wb.Subject('tiny=={version}').prefix)"
    return subprocess.check_output([sys.executable, "-c", code], text=True).strip()


def test_a_cache_that_cannot_be_written_is_named_before_anything_runs(tiny):
    write_files({"repro.py": "import tiny", "file": ""})
    sides = ("--good", "tiny==1.0", "--bad", "tiny==1.2")
    ran = cli("compare", "repro.py", *sides, env={"WORKBOOK_CACHE": "file/cache"})
    assert ran.returncode == 2 and "Set WORKBOOK_CACHE" in ran.stderr


def test_a_rebuilt_wheel_is_a_new_subject(index):
    for number in (1, 2):
        index("tiny", {"1.0": f"x = {number}"})
        assert value(wb.Subject(str(next(Path("index/tiny").glob("*.whl"))))) == number


def test_a_failed_install_names_the_package_the_cause_and_the_fix(tiny, index):
    index(
        "needy",
        {"1.0": "", "2.0": ""},
        requires={"1.0": ["tiny>5"]},
        tags={"2.0": "py3-none-win32"},
    )
    cases = {
        "tiny==1.1": "tiny has no release 1.1. Use one that exists: 1.0, 1.2",
        "absent==1.0": "absent.*not found.*Check the package's name",
        "needy==1.0": "needy.*tiny.*Loosen",
        "needy==2.0": "needy 2.0 has wheels on this platform for no Python",
    }
    for requirement, message in cases.items():
        with pytest.raises(BuildError, match=message):
            _ = wb.Subject(requirement).prefix
    assert not list(store.entries())


@pytest.mark.parametrize(
    "text", ["--index-url=x", "-r x.txt", "a\n--pre", "a @ file:///x -e y", "a b"]
)
def test_a_requirement_cannot_become_an_option(text):
    with pytest.raises(InputError, match="not a requirement"):
        wb.Subject(text)


def test_an_old_release_gets_a_python_and_dependencies_of_its_time():
    found = resolve.resolve(["pandas==1.2.5"])
    assert found.python == "3.9"
    assert found.pins["numpy"] == "numpy==1.21.0"


def test_an_exact_pin_newer_than_the_date_wins():
    assert resolve.resolve(["six==1.17.0"], as_of="2019-01-01").pins == {"six": "six==1.17.0"}


@pytest.mark.heavy
def test_a_python_that_the_machine_lacks_comes_from_conda_forge(tiny, monkeypatch):
    monkeypatch.setattr(uv, "local_python", lambda version: None)
    subject = wb.Subject("tiny==1.0", python="3.10")
    assert value(subject) == 1
    assert subject.environment.python.resolve().is_relative_to(Path("cache").resolve())
