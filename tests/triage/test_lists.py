"""Files that list packages, as their own tools read them."""

import json
from pathlib import Path

import pytest

from tests.support import FIXTURES, write_files
from workbook.environments.spec import applies, pythons_within
from workbook.errors import InputError
from workbook.triage.intake.lists import conda
from workbook.triage.intake.sides import wanted

PINS = ["numpy==1.26.4", "six==1.16.0"]
ROWS = [{"name": "numpy", "version": "1.26.4"}, {"name": "six", "version": "1.16.0"}]
PLAIN = {
    "hashes": "numpy==1.26.4 \\\n    --hash=sha256:00\nsix==1.16.0  # via x\n",
    "pasted with its command": "(env) $ pip list\nPackage Version\n--- ---\nnumpy 1.26.4\nsix 1.16.0",
    "outdated": "Package Version Latest Type\n- - - -\nnumpy 1.26.4 2.0.0 wheel\nsix 1.16.0 1.17.0 wheel",
    "verbose": "Package Version Location Installer\nnumpy 1.26.4 /x/lib pip\nsix 1.16.0 /x/lib pip",
    "poetry show": "numpy 1.26.4 Arrays, for Python\nsix (!) 1.16.0 Python 2 and 3",
    "on one line": "Package Version ------- ------- numpy 1.26.4 six 1.16.0",
    "bullets": "- numpy==1.26.4\n* six: 1.16.0",
    "typed": "numpy = 1.26.4\nsix===1.16.0",
    "json": json.dumps(ROWS),
    "Pipfile.lock": json.dumps(
        {
            "_meta": {},
            "default": {row["name"]: {"version": f"=={row['version']}"} for row in ROWS},
            "develop": {"black": {"version": "==24.1"}},
        }
    ),
}
LOCKED = "".join(f'[[%s]]\nname = "{row["name"]}"\nversion = "{row["version"]}"\n' for row in ROWS)
WITH_MY_PROJECT = {
    "editable": "-e git+file:///gone#egg=mine\nnumpy==1.26.4\nsix==1.16.0",
    "table": "Package Version Editable project location\nmine 0.1 /projects/mine\nnumpy 1.26.4\nsix 1.16.0",
    "from conda": "mine @ file:///build/mine_1\nnumpy==1.26.4\nsix==1.16.0",
    "odd version": "mine===1.1build1\nnumpy==1.26.4\nsix==1.16.0",
    "poetry": LOCKED.replace("%s", "package")
    + '[[package]]\nname = "mine"\nversion = "0.1"\n[package.source]\ntype = "directory"\n',
    "pylock": LOCKED.replace("%s", "packages")
    + '[[packages]]\nname = "mine"\ndirectory = { path = "." }\n',
}
CONDA = {
    "list": "# packages in environment at /x:\n#\n# Name Version Build Channel\n_mutex 0.1 main\nnumpy 1.26.4 py311h64_0 conda-forge\nsix 1.16.0 pypi_0 pypi",
    "micromamba": 'List of packages in environment: "/x"\n\n  Name Version Build Channel\n───────\n  _mutex 0.1 main conda-forge\n  numpy 1.26.4 py311h64_0 conda-forge\n  six 1.16.0 pypi_0 pypi',
    "export": "_mutex=0.1=main\nnumpy=1.26.4=py311h64_0\nsix=1.16.0=pypi_0",
    "file": "dependencies:\n  - _mutex=0.1=main\n  - conda-forge::numpy=1.26.4=py311h64_0\n  - pip:\n    - six==1.16.0",
}


def read(text, encoding="utf-8", word="list.txt"):
    Path("list.txt").write_text(text, encoding, newline="\r\n")
    return wanted.read(word)


def installed(side):
    return [pin.split(";")[0].strip() for pin in side.frozen if applies(pin, "3.11")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("form", PLAIN)
def test_every_form_gives_the_same_pins(form, encoding):
    side = read(PLAIN[form], encoding)
    assert (side.frozen, side.left_out, side.conda) == (PINS, [], [])


@pytest.mark.parametrize("form", WITH_MY_PROJECT)
def test_what_cannot_be_installed_is_known_by_its_name(form):
    side = read(WITH_MY_PROJECT[form])
    assert (side.frozen, [line.package for line in side.left_out]) == (PINS, ["mine"])


@pytest.mark.parametrize("form", CONDA)
def test_condas_packages_keep_their_builds(form):
    side = read(CONDA[form])
    assert side.conda == ["_mutex ==0.1 main", "numpy ==1.26.4 py311h64_0"]
    assert side.frozen == ["six==1.16.0"]


def test_an_explicit_list_and_other_channels():
    explicit = "@EXPLICIT\nfile:///channel/linux-64/ca-certificates-2024.2-hbc_0.conda#0a"
    assert read(explicit).conda == ["ca-certificates ==2024.2 hbc_0"]
    side = read("channels: [pytorch, conda-forge]\ndependencies: [python=3, pytorch=*=cpu*]")
    assert side.conda == ["python 3.*", "pytorch * cpu*"] and "3.11" in pythons_within(side.pythons)
    assert "pytorch" in side.untested[0]


def test_a_conda_name_is_never_guessed_to_be_the_indexs():
    specs = [
        "msgpack-python ==1.0.8 py_0",
        "pytorch-gpu 2.1.*",
        "graphviz ==9.0",
        "unheard ==1 py_0",
    ]
    found = conda.on_the_index(specs)
    assert found.frozen == ["msgpack==1.0.8", "torch==2.1.*"] and len(found.left_out) == 2


@pytest.mark.parametrize(
    ("extras", "more"),
    [
        ("", []),
        ("[fast]", ["bottleneck==1.4.2", "numpy==2.4.6"]),
        ("[old, docs]", ["alabaster==0.7.16", "idna==3.6"]),
    ],
)
def test_a_uv_lock_gives_what_uv_would_install(extras, more):
    side = read((FIXTURES / "extras.uv.lock").read_text(), word=f"list.txt{extras}")
    assert sorted(installed(side)) == sorted(["iniconfig==2.0.0", "six==1.16.0", *more])


def test_the_markers_of_other_lock_files_hold_whole():
    entry = '[[packages]]\nname = "{}"\nversion = "1"\nmarker = "{}"\n'
    text = 'extras = ["fast"]\ndefault-groups = ["main"]\n'
    text += entry.format("a", "'main' in dependency_groups")
    text += entry.format("b", "sys_platform == 'win32' and 'main' in dependency_groups")
    text += entry.format("c", "'fast' in extras")
    assert installed(read(text)) == ["a==1"]
    assert installed(read(text, word="list.txt[fast]")) == ["a==1", "c==1"]
    with pytest.raises(InputError, match="Did you mean 'fast'"):
        read(text, word="list.txt[fats]")


@pytest.mark.parametrize(
    "stated", ["==3.11.*", "==3.11.7", "3.11.7", ">=3.11,<3.12", "~2.7 || ~3.11"]
)
def test_a_locks_python(stated):
    text = LOCKED.replace("%s", "package") + f'[metadata]\npython-versions = "{stated}"'
    assert pythons_within(read(text).pythons) == ["3.11"]


def test_the_options_of_a_requirements_file():
    write_files({"limits.txt": "six<2", "more.txt": "httpx==0.25.0", "mine/setup.py": ""})
    side = read("-r more.txt\n-c limits.txt\n--extra-index-url file:///index\n-e ./mine")
    assert (side.frozen, side.limits.constraints) == (["httpx==0.25.0"], ("six<2",))
    assert [str(project) for project in side.projects] == ["mine"]
    assert [index.url for index in side.limits.indexes.extra] == ["file:///index"]


def test_an_old_poetry_lock_gives_only_the_extra_that_was_asked_for():
    entry = '[[package]]\nname = "{}"\nversion = "1"\noptional = true\n'
    text = entry.format("a") + entry.format("b")
    extras = '[extras]\nfast = ["a (>=1)"]\nbars = ["b"]'
    side = read(text + extras, word="list.txt[fast]")
    assert (installed(side), side.limits.constraints) == (["a==1"], ("b==1",))
    with pytest.raises(InputError, match="several releases of a"):
        read(text + entry.format("a"))


def test_the_variables_of_a_conda_file_are_named_as_untested():
    side = read("dependencies: [numpy]\nvariables: {OMP_NUM_THREADS: 1}")
    assert "OMP_NUM_THREADS" in side.untested[0]


def test_a_format_that_is_not_read_says_what_to_give():
    with pytest.raises(InputError, match=r"does not read.*pip freeze"):
        read('[packages]\nsix = "*"')
