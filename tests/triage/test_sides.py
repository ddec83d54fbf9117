import json
import sys
import tarfile
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json, publish_wheels, write_files
from workbook.environments import modules
from workbook.errors import BuildError, InputError
from workbook.triage.intake.sides import wanted


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("1.2.5", "names no package"),
        ("absent.txt", "There is no"),
        (["a==1", "a==2"], "names a twice"),
        ("prose.txt", "line 1"),
    ],
)
def test_a_side_that_cannot_be_read_says_why(words, message):
    Path("prose.txt").write_text("these are my packages")
    with pytest.raises(InputError, match=message):
        wanted.read(words)


@pytest.mark.heavy
def test_a_checkout_beside_the_script_does_not_hide_the_release(index):
    index("tiny", {"1": "x = 1", "2": "x = 2"})
    Path("tiny.py").write_text("x = 0")
    Path("repro.py").write_text("import tiny\nprint(tiny.x)")
    ends = ["--good", "tiny==1", "--bad", "tiny==2", "--measure", "value", "--budget", "1"]
    assert cli_json("compare", "repro.py", *ends)["verdict"] == "reproduced"


def test_what_cannot_be_installed_is_listed_and_conflicting_pins_are_kept(index):
    index("dep", dict.fromkeys("12", ""))
    index("tiny", {"1": ""}, requires={"1": ["dep<2"]})
    index("windows", {"1": ""}, tags={"1": "py3-none-win32"})
    Path("a.txt").write_text(
        "tiny==1\ndep==2\nwindows==1\nprivate==3\n-e .\nold==1 ; python_version < '3'"
    )
    good, bad = wb.matched_subjects("a.txt", sys.executable)
    assert good.packages == {"dep": "2", "tiny": "1"} and bad.prefix == Path(sys.prefix)
    assert all(
        word in " ".join(good.remarks) for word in ("windows==1", "private==3", "-e .", "conflict")
    )


@pytest.mark.heavy
def test_sides_can_be_repeated_and_imports_are_installed(index):
    index("tiny", {"1": "def f(): import six", "2": "def f(): import six"})
    index("dep", {"1": "x = 1", "2": "x = 2"})
    for name in ("six", "toolz"):
        index(name, {"7": ""})
    Path("repro.py").write_text("import tiny, dep, toolz\ntiny.f()\nprint(dep.x)")
    ends = [
        "--good",
        "tiny==1",
        "--good",
        "dep==1",
        "--bad",
        "tiny==2",
        "--bad",
        "dep==2",
        "--budget",
        "1",
    ]
    answer = cli_json("compare", "repro.py", *ends)
    assert answer["measures"]["value"] == "reproduced"
    assert "since the script needs them: toolz 7 and six 7" in " ".join(answer["remarks"])


@pytest.mark.heavy
def test_names_that_a_snippet_forgets_to_import_come_from_the_library(index):
    index("tiny", {"1": "def f(x): return 1", "2": "def f(x): return 2"})
    Path("repro.py").write_text("f(math.pi), tiny.f(1)\nx.py:3: UserWarning: pasted\n  return y")
    answer = cli_json(
        "compare", "repro.py", "--good", "tiny==1", "--bad", "tiny==2", "--budget", "1"
    )
    assert answer["measures"]["value"] == "reproduced" and "from tiny import f" in " ".join(
        answer["remarks"]
    )


@pytest.mark.heavy
def test_a_name_is_never_guessed_but_the_scripts_own_block_is_followed(index):
    index("tiny", dict.fromkeys("12", ""))
    index("unheard", {"1": ""})
    Path("repro.py").write_text("import tiny, unheard")
    with pytest.raises(InputError, match=r"module unheard.*--with"):
        wb.matched_subjects("tiny==1", "tiny==2", workload=wb.read_script("repro.py"))
    Path("repro.py").write_text(
        '# /// script\n# dependencies = ["unheard", "tiny==2"]\n# ///\nimport tiny, unheard'
    )
    good, _ = wb.matched_subjects("tiny==1", "tiny==2", workload=wb.read_script("repro.py"))
    assert good.packages == {"tiny": "1", "unheard": "1"}
    assert [modules.provider(name) for name in ("sklearn.tree", "yaml", "google.cloud")] == [
        "scikit-learn",
        "pyyaml",
        None,
    ]


@pytest.mark.heavy
def test_a_release_that_drops_a_module_is_not_excused():
    Path("repro.py").write_text("import pkg_resources")
    ends = ["--good", "setuptools==80.9.0", "--bad", "setuptools==82.0.0", "--measure", "error"]
    assert cli_json("compare", "repro.py", *ends)["verdict"] == "reproduced"


@pytest.mark.heavy
def test_a_notebook_is_a_script_and_starts_an_investigation():
    cells = [
        "%matplotlib inline\n!pip install x\nimport os",
        "%%bash\nls",
        "%%time\nx = np.ones(int(os.environ.get('N', 1)))",
        "x",
    ]
    code = [{"cell_type": "code", "source": cell, "metadata": {}} for cell in cells]
    Path("repro.ipynb").write_text(json.dumps({"nbformat": 4, "metadata": {}, "cells": code}))
    answer = cli_json("compare", "repro.ipynb", "--bad-env", "N=2", "--budget", "1")
    assert (
        answer["measures"]["value"] == "reproduced" and "import numpy as np" in answer["remarks"][0]
    )
    assert cli("new", "demo", "--from", "repro.ipynb").returncode == 0
    (point,) = cli_json("run", "demo")["points"]
    assert point["status"] == "ok" and point["claims"][0]["verdict"] != "reproduced"


OPTIONAL = "try:\n    import tiny\n    print(tiny.x)\nexcept ImportError:\n    print(0)"


def compared(good, bad, script="import tiny\nprint(tiny.x)", files=None):
    write_files({"good.txt": good, "bad.txt": bad, "repro.py": script, **(files or {})})
    workload = wb.read_script("repro.py")
    subjects = wb.matched_subjects("good.txt", "bad.txt", workload=workload)
    return wb.compare(*map(workload.on, subjects), measure="value", budget=0.1)


@pytest.fixture
def tiny(index):
    index("tiny", {"1": "x = 1", "2": "x = 2"})
    index("six", {"1": ""})


def test_lines_that_were_left_out_and_differ_are_not_a_no(tiny):
    found = compared("tiny==1\nblas @ file:///build/1/work", "tiny==1\nblas @ file:///build/2/work")
    assert found.verdict == "inconclusive" and "/build/2/work" in found.sentence
    assert found.questions()[0][2].verdict == "inconclusive"
    assert "/build/1/work" in found.brief().wrong


@pytest.mark.heavy
def test_a_line_that_both_sides_lose_matters_only_if_the_script_imports_it(tiny):
    lines = "tiny==1\nsix @ file:///build/work"
    assert compared(lines, lines).verdict == "not_reproduced"
    with pytest.raises(InputError, match=r"good\.txt takes six from elsewhere"):
        compared(lines, lines, "import six\nprint(1)")


@pytest.mark.heavy
def test_a_line_that_was_left_out_is_never_blamed(tiny):
    found = compared("six==1\ntiny==2", "six==1\ntiny @ file:///build/work", OPTIONAL)
    assert found.verdict == "inconclusive" and "tiny @ file:///build/work" in found.sentence


@pytest.mark.heavy
def test_constraints_apply_to_dependencies_and_install_nothing(tiny, index):
    index("top", {"1": "from tiny import x"}, requires={"1": ["tiny"]})
    files = {"old.txt": "tiny==1\nsix==1", "new.txt": "tiny==2"}
    found = compared("top==1\n-c old.txt", "top==1\n-c new.txt", "import top\nprint(top.x)", files)
    assert found.verdict == "reproduced"
    assert found.cases.good.subject.packages == {"tiny": "1", "top": "1"}


@pytest.mark.heavy
def test_sides_that_come_out_alike_are_not_a_no(tiny):
    found = compared("tiny>=1", "tiny>=2")
    assert found.verdict == "inconclusive" and "the same packages" in found.sentence


def test_a_labelled_build_is_never_swapped_for_another(tiny, index):
    with pytest.raises(InputError, match=r"tiny==2\+cpu.*UV_INDEX"):
        compared("tiny==2+cpu", "tiny==2+cu128")
    index("tiny", {"2+cpu": "", "2+cu128": ""})
    built = wb.matched_subjects("good.txt", "bad.txt")
    assert [side.packages["tiny"] for side in built] == ["2+cpu", "2+cu128"]


def test_uvs_other_settings_never_change_what_was_asked_for(tiny, monkeypatch):
    write_files({"override.txt": "tiny==2", "uv.toml": 'override-dependencies = ["tiny==2"]'})
    monkeypatch.setenv("UV_OVERRIDE", str(Path("override.txt").absolute()))
    assert wb.Subject("tiny==1").packages == {"tiny": "1"}
    monkeypatch.setenv("UV_CONFIG_FILE", str(Path("uv.toml").absolute()))
    with pytest.raises(BuildError, match="tiny==1 was asked for, but uv installed 2"):
        _ = wb.Subject("tiny==1").packages


def test_a_pin_that_uv_finds_by_its_own_settings_is_kept(tiny, monkeypatch):
    publish_wheels("links", "mine", {"3": ""})
    write_files({"uv.toml": 'find-links = ["links/mine"]', "a.txt": "mine==3"})
    monkeypatch.setenv("UV_CONFIG_FILE", str(Path("uv.toml").absolute()))
    assert wb.matched_subjects("a.txt", "a.txt")[0].packages == {"mine": "3"}


def test_a_release_with_wheels_only_for_windows_is_built_from_its_source(index):
    index("tiny", {"1": ""}, tags={"1": "py3-none-win32"})
    publish_wheels("built", "tiny", {"1": ""})
    backend = (
        "import shutil\ndef build_wheel(folder, *_, **__):\n"
        "    return shutil.copy('tiny-1-py3-none-any.whl', folder).split('/')[-1]"
    )
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]'
    write_files({"built/tiny/backend.py": backend, "built/tiny/pyproject.toml": system})
    with tarfile.open("index/tiny/tiny-1.tar.gz", "w:gz") as archive:
        archive.add("built/tiny", "tiny-1")
    with Path("index/tiny/index.html").open("a") as page:
        page.write('<a href="tiny-1.tar.gz">tiny-1.tar.gz</a>')
    Path("a.txt").write_text("tiny==1")
    built = wb.matched_subjects("a.txt", "tiny==1")
    assert [side.packages for side in built] == [{"tiny": "1"}] * 2


def test_a_conda_file_that_conda_forge_cannot_build_is_not_a_no(tiny, monkeypatch):
    for folder in ("noarch", "linux-64", "linux-aarch64"):
        write_files({f"mirror/{folder}/repodata.json": '{"packages": {}}'})
    monkeypatch.setenv("WORKBOOK_CONDA_CHANNEL", Path("mirror").absolute().as_uri())
    listing = "six 1 pyhd3eb1b0_0\nmkl 2023.1.0 h213fc3f_46344"
    found = compared(listing, listing, "import six\nprint(1)")
    assert found.cases.bad.subject.packages == {"six": "1"}
    assert found.verdict == "inconclusive" and "with their BLAS, were not tested" in found.sentence


@pytest.mark.heavy
def test_a_conda_file_gets_condas_own_blas():
    file = "dependencies: [python=3.11, numpy=1.26.4, libblas=*=*netlib, pip: [bottleneck==1.3.8]]"
    Path("environment.yml").write_text(file.replace("pip: [", "{pip: [").replace("]]", "]}]"))
    subject, _ = wb.matched_subjects("environment.yml", "environment.yml")
    assert not subject.untested and subject.packages["bottleneck"] == "1.3.8"
    assert list(subject.prefix.glob("conda-meta/libblas-*netlib.json"))
    assert not list(subject.prefix.glob("lib/*/site-packages/numpy.libs"))  # as the index's has


@pytest.mark.heavy
def test_a_module_that_its_package_has_dropped_comes_from_an_earlier_release():
    workload = wb.Workload(source="import pkg_resources, six")
    good, _ = wb.matched_subjects("six", "six", python="3.11", workload=workload)
    assert "pkg_resources" in good.environment.modules()


def test_a_package_that_only_one_side_brings_is_added_if_the_script_needs_it(index):
    index("six", {"1": ""})
    index("tiny", dict.fromkeys("12", ""), requires={"1": ["six"]})
    workload = wb.Workload(source="import tiny\n__import__('six')")  # as compiled code asks for it
    sides = wb.matched_subjects("tiny==1", "tiny==2", workload=workload)
    assert [side.packages.get("six") for side in sides] == ["1", "1"]
