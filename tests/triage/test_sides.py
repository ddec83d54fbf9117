import json
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json
from workbook.environments import modules
from workbook.errors import InputError
from workbook.triage.sides import freezes, matching

LISTINGS = {
    "freeze.txt": "# made by pip\n-e git+https://example.invalid/x#egg=mine\nnumpy==1.26.4 \\\n    --hash=sha256:00\nsix==1.16.0  # via x\n",
    "list.txt": "Package Version Editable project location\n------- ------- ---\nmine    0.1     /home/x\nnumpy   1.26.4\nsix     1.16.0\n",
    "from-conda.txt": "mine @ file:///croot/mine_1/work\nnumpy==1.26.4\nsix==1.16.0",
    "conda-list.txt": "# Name Version Build Channel\nmine 3.0 h5eee18b_0\nnumpy 1.26.4 py311h08b1b3b_0\nsix 1.16.0 pypi_0 pypi\n",
    "environment.yml": "name: x\ndependencies:\n  - mine=3.0=h5eee\n  - conda-forge::numpy=1.26.4\n  - pip\n  - pip:\n      - six==1.16.0\n",
    "uv.lock": '[[package]]\nname = "mine"\nversion = "0.1"\nsource = { editable = "." }\n[[package]]\nname = "numpy"\nversion = "1.26.4"\nsource = { registry = "x" }\n[[package]]\nname = "six"\nversion = "1.16.0"\n',
    "poetry.lock": '[[package]]\nname = "mine"\nversion = "0.1"\n[package.source]\ntype = "directory"\nurl = "."\n[[package]]\nname = "numpy"\nversion = "1.26.4"\n[[package]]\nname = "six"\nversion = "1.16.0"\n[metadata]\npython-versions = "^3.9"\n',
    "pylock.toml": 'lock-version = "1.0"\n[[packages]]\nname = "mine"\ndirectory = { path = "." }\n[[packages]]\nname = "numpy"\nversion = "1.26.4"\n[[packages]]\nname = "six"\nversion = "1.16.0"\n',
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", LISTINGS)
def test_every_listing_gives_the_same_pins(name, encoding):
    Path(name).write_text(LISTINGS[name], encoding, newline="\r\n")
    found = freezes.read(Path(name))
    assert found.requirements == ["numpy==1.26.4", "six==1.16.0"]
    assert len(found.left_out) == 1 and "mine" in found.left_out[0]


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
        matching.read(words)


def test_a_package_named_like_an_address_is_kept():
    Path("a.txt").write_text("httpx==0.25.0")
    assert freezes.read(Path("a.txt")).requirements == ["httpx==0.25.0"]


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
