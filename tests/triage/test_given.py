"""The notebook API takes what the commands take."""

import json as serial
import os
import subprocess
import sys
from pathlib import Path

import pytest

import workbook as wb
from tests.repositories import Repo
from tests.support import write_files, write_notebook
from workbook import errors
from workbook.errors import InputError, SubjectError
from workbook.host import parallel
from workbook.triage.intake.scripts.given import as_workload

SCRIPT = "import os\nassert os.environ['K'] == '1'"
SIDES = {"good_env": {"K": "1"}, "bad_env": {"K": "2"}, "measure": "error", "budget": 0}
SIZES, HELD = [1, 2], object()


def doubled(numbers):
    return [2 * number for number in numbers]


def uses_the_notebook():
    return serial.dumps(doubled(SIZES))


numbers, max = [3], 2  # one is named like a parameter above, and one like a builtin


def scaled(factor=max):
    return doubled(numbers) * factor


def uses_names_twice():
    return [max, *scaled(), *doubled(numbers)]


def uses_an_object():
    return HELD


def fails_on_two():
    if os.environ["K"] == "2":
        raise ValueError("two")


@pytest.mark.parametrize(
    ("given", "file", "command"),
    [
        ("my script.py", "my script.py", ()),
        (Path("my script.py"), "my script.py", ()),
        ("python 'my script.py' -x", "my script.py", ("python", "my script.py", "-x")),
        ("pytest", None, ("pytest",)),
        (["./run.sh"], None, ("./run.sh",)),
    ],
)
def test_text_is_a_file_or_else_a_command(given, file, command):
    write_files({"my script.py": SCRIPT, "run.sh": ""})
    workload = as_workload(given)
    assert (workload.path and workload.path.name, workload.kind.command) == (file, command)


def test_a_function_takes_along_what_it_uses():
    assert as_workload(uses_the_notebook).on(wb.Subject()).run() == "[2, 4]"
    assert as_workload(uses_names_twice).on(wb.Subject()).run() == [2, 6, 6, 6]


def test_a_function_of_a_cell_may_use_ipythons_open():
    cell = "def read(): return open('n.txt').read()"
    code = f"""
from IPython import InteractiveShell
from workbook.triage.intake.scripts.given import as_workload
shell = InteractiveShell()
shell.run_cell({cell!r})
print(as_workload(shell.user_ns["read"]).source.strip())
"""
    env = os.environ | {"IPYTHONDIR": os.path.abspath("ipython")}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == cell.replace("def read", "def case")


@pytest.mark.heavy
def test_a_path_or_a_function_is_compared_explained_and_rechecked():
    write_files({"repro.py": SCRIPT, "fixed.py": f"import os\nos.environ['K'] = '1'\n{SCRIPT}"})
    before = parallel.jobs()
    found = wb.compare("repro.py", jobs=1, **SIDES)
    assert found.measures == {"error": "reproduced"} and parallel.jobs() == before
    assert wb.recheck(found).verdict == "reproduced"
    write_files({"repro.py": "pass"})
    assert wb.compare("repro.py", **SIDES).verdict == "not_reproduced"  # it was read again
    assert wb.recheck(found, "fixed.py").verdict == "not_reproduced"
    cause = wb.why(fails_on_two, shrink=False, **SIDES)
    assert [culprit["variable"] for culprit in cause.culprits] == ["K"]


@pytest.mark.heavy
def test_a_path_is_bisected_from_a_release_whose_tag_is_looked_up():
    repo = Repo("proj")
    repo.git("tag", "My_Lib-v1.0", repo.commit({"lib.py": "X = True"}))
    guilty = repo.commit({"lib.py": "X = False"})
    repo.git("tag", "another-product-1.0")
    repo.commit()
    write_files({"repro.py": "import lib\nlib.X"})
    found = wb.bisect("repro.py", repo.folder, "my-lib==1.0", "HEAD", measure="value", budget=0)
    assert found.first_bad == guilty
    assert "from True to False." in found.closest.sentence
    with pytest.raises(InputError, match="no tag of my-lib==2"):
        wb.bisect("repro.py", repo.folder, "my-lib==2", "HEAD")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: wb.why("gone.py", "a==1", "a==2"), "Cannot read gone.py"),
        (lambda: wb.bisect(3, "a", "1", "2"), "int cannot be run"),
        (lambda: wb.why(lambda: 1, "a==1", "a==2"), "written with `def`"),
        (lambda: wb.why(doubled, "a==1", "a==2"), "no arguments"),
        (lambda: wb.why(uses_an_object, "a==1", "a==2"), "uses `HELD`"),
        (lambda: wb.why(fails_on_two), "Say what differs"),
        (lambda: wb.why(fails_on_two, "a==1", "a==2", budgte=1), "Did you mean 'budget'"),
        (lambda: wb.why(fails_on_two, wb.Subject(), wb.Subject(), python="3.9"), "text sides"),
        (lambda: wb.why(fails_on_two, "a==1", "a==2", jobs=0), "jobs is 0"),
        (lambda: wb.compare(wb.Subject(), wb.Subject()), r"workload.on\(subject\)"),
        (lambda: wb.compare("own.ipynb", "a==1", "a==2"), "without workbook"),
    ],
)
def test_what_cannot_be_run_is_refused_with_its_fix(call, message):
    write_notebook("own.ipynb", "import workbook as wb")
    with pytest.raises(InputError, match=message):
        call()


def test_nobody_is_told_to_install_a_package_named_workbook():
    lacking = wb.Workload(source="raise ModuleNotFoundError('no', name='workbook')\ndef case(): 1")
    with pytest.raises(SubjectError, match="without workbook") as raised:
        lacking.on(wb.Subject()).run()
    assert "Add the package" not in str(raised.value)


@pytest.mark.parametrize(
    ("option", "flag", "argument"),
    [
        (("--budget",), "--budget", "budget="),
        (("--with",), "--with", "requirements="),
        (("--measure", "time"), "--measure time", "measure='time'"),
        (("--find-fix", True), "--find-fix", "find_fix=True"),
    ],
)
def test_advice_is_a_flag_for_a_command_and_an_argument_in_a_cell(
    monkeypatch, option, flag, argument
):
    assert errors.option(*option) == flag
    monkeypatch.setattr(errors, "_advises_arguments", True)
    assert errors.option(*option) == argument
