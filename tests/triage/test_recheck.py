"""Whether an edit has mended what an answer found."""

import os
import pickle
import re
import shlex
import shutil
from pathlib import Path

import pytest

import workbook as wb
from tests.repositories import Repo
from tests.support import cli, cli_json, contents_of, write_files, write_notebook
from workbook.errors import InputError
from workbook.triage.recheck import storage

HEAD = "import os, time, warnings\nBAD = os.environ['SIDE'] == 'bad'\n"
MENDED, NOT_MENDED, OPEN = "not_reproduced", "reproduced", "inconclusive"


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")  # ours would only slow each run


def compared(workload, **options):
    sides = (workload.on(wb.Subject(env={"SIDE": side})) for side in ("good", "bad"))
    found = wb.compare(*sides, **{"budget": 0, **options})
    assert found.verdict == "reproduced"
    return found


def after_each(edits, source, file="job.py", command=None, **options):
    """The recheck after each edit, which is a text and what replaces it."""
    write_files({file: HEAD + source})
    found = compared(wb.read_command(command) if command else wb.read_script(file), **options)
    rechecks = []
    for old, new, verdict in edits:
        assert old in source
        write_files({file: HEAD + source.replace(old, new)})
        rechecks.append(wb.recheck(found))
        assert rechecks[-1].verdict == verdict, (new, rechecks[-1].sentence)
    return rechecks


def test_a_wrong_result_is_mended_only_by_the_right_one():
    source = "n = 3\ntotal = 10 + BAD\nprint('total', total)\nprint('n', n)\n"
    wrong = "total = 10 + BAD\nprint('total', total)"
    edits = [
        ("n = 3", "n = 3", NOT_MENDED),
        ("10 + BAD", "10", MENDED),
        (wrong, "print('start')\n\ntotal = 10\nprint('debug', n)\nprint('total', total)", MENDED),
        (wrong, "print('total', 5 + 5)", MENDED),
        ("10 + BAD\nprint('total', total)\nprint('n', n)", "10\nprint('total', total)", MENDED),
        ("10 + BAD", "12", NOT_MENDED),
        ("n = 3\ntotal = 10 + BAD", "n = 4\ntotal = 10", NOT_MENDED),
        ("10 + BAD", "10\n1 / 0", NOT_MENDED),
        ("print('total', total)", "", OPEN),
        ("print('total', total)", "print('all is well')", OPEN),
        ("n = 3", "raise SystemExit", OPEN),
    ]
    unchanged, mended, *_ = after_each(edits, source)
    assert unchanged.seen.runs == mended.seen.runs == 1
    assert "from 10 to 11" in unchanged.sentence


def test_a_failure_is_mended_if_the_results_are_right_and_times_do_not_count():
    source = (
        "began = time.perf_counter()\nsize = {False: 4}[BAD]\nassert size\n"
        "print(size)\nprint(f'took {time.perf_counter() - began:.7f} s')\n"
    )
    edits = [
        ("{False: 4}[BAD]", "{False: 4}[BAD]", NOT_MENDED),
        ("size = {False: 4}[BAD]", "\n\nsize = 4", MENDED),
        ("{False: 4}[BAD]", "5", NOT_MENDED),
        ("size = {False: 4}[BAD]\nassert size\nprint(size)", "", OPEN),
    ]
    after_each(edits, source)


def test_a_statement_may_be_replaced_by_any_that_gives_its_result():
    loop = "for number in (1, 2):\n    total += {False: number}[BAD]\n"
    edits = [(loop, "total = sum(range(3))\n", MENDED), (loop, "", OPEN)]
    after_each(edits, f"total = 0\n{loop}", measure="error")


def test_a_function_that_raised_must_return_the_right_value():
    edits = [("[BAD]", "[False]", MENDED), ("{False: 4}[BAD]", "5", NOT_MENDED)]
    after_each(edits, "def case():\n    return {False: 4}[BAD]\n", measure="all")


def test_a_fault_that_comes_only_sometimes_is_given_more_runs():
    source = "import random\nassert not BAD or random.random() > 0.5\n"
    edits = [("0.5", "0.5", NOT_MENDED), ("0.5", "-1", MENDED)]
    _, mended = after_each(edits, source, measure="error", budget=60)
    assert mended.seen.runs > 6


def test_an_assertion_must_stay():
    source = "def check(n):\n    assert n == 0\ncheck(BAD)\n"
    edits = [("check(BAD)", "check(0)", MENDED), ("assert n == 0", "pass", OPEN)]
    after_each([*edits, ("check(BAD)", "", OPEN)], source)


def test_a_command_may_print_more_but_no_other_results():
    source = "for name in 'ab':\n    print(name, 1 + BAD)\nopen('n.txt', 'w').write(str(BAD))\n"
    mended = source.replace("BAD", "False")
    edits = [
        (source, mended + "print('All done, at last.')", MENDED),
        (source, mended.replace("'ab'", "'abc'"), OPEN),
        ("1 + BAD", "1", NOT_MENDED),
        (source, mended.partition("open")[0], OPEN),
    ]
    after_each(edits, source, command="sh -c 'python job.py'", measure="value")


@pytest.mark.heavy
@pytest.mark.parametrize("measure", ["error", None])
def test_a_command_that_runs_tests_must_keep_them(measure):
    test = "def test_f():\n    assert not BAD\n"
    edits = [("not BAD", "not 0", MENDED), (test, "", OPEN)]
    source = f"{test}def test_plain(): pass\n"
    after_each(edits, source, "test_a.py", "sh -c 'python -m pytest'", measure=measure)


def test_an_answer_that_was_left_open_is_not_closed_by_a_recheck():
    write_files({"job.py": "print(1)"})
    script = wb.read_script("job.py")
    good, bad = (wb.Subject(env={"SIDE": side}) for side in ("good", "bad"))
    bad.untested = ["A package was left out."]
    found = wb.compare(script.on(good), script.on(bad), measure="error", budget=0)
    assert found.verdict == wb.recheck(found).verdict == OPEN


def test_a_warning_is_mended_once_it_is_gone():
    source = "print(1)\nif BAD: warnings.warn('use g', FutureWarning)\n"
    edits = [("print(1)", "\nprint(1)", NOT_MENDED), ("if BAD", "if BAD and False", MENDED)]
    after_each(edits, source, measure="warning")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("measure", "source"),
    [
        ("time", "time.sleep(0.01 + 0.3 * BAD)\n"),
        ("time", "def case_a():\n    time.sleep(0.01 + 0.05 * BAD)\ndef case_b(): pass\n"),
        ("memory", "held = b'x' * (1 + 100_000_000 * BAD)\n"),
    ],
)
def test_costs_are_measured_anew_against_the_code_as_it_was(measure, source):
    moved = "for _ in range(2): pass\n" + source
    edits = [(source, moved.replace("BAD", "0"), MENDED), ("BAD", "1", NOT_MENDED)]
    after_each(edits, source, measure=measure, budget=5)


@pytest.mark.heavy
@pytest.mark.parametrize("command", ["pytest", None])
def test_a_test_may_be_renamed_but_not_deleted_skipped_or_emptied(command):
    helper, test = "def f(): return BAD\n", "def test_f():\n    assert not f()\n"
    plain = "def test_plain(): pass\n"
    source = f"import pytest\n{helper}{test}{plain}def test_never(): assert 0\n"
    mended = "\n\ndef f(): return 0\n"
    edits = [
        (helper, helper, NOT_MENDED),
        (helper, mended, MENDED),
        (helper + test + plain, mended + test.replace("test_f", "test_g"), MENDED),
        (helper + test + plain, mended + test + "def test_plain(): 1 / 0\n", NOT_MENDED),
        (test, "def test_other():\n    assert not 0\n", OPEN),
        (test, "@pytest.mark.xfail\n" + test, OPEN),
        ("assert not f()", "f()", OPEN),
    ]
    rechecks = after_each(edits, source, "test_a.py", command, measure="error")
    file = "test_a.py::" if command else ""
    assert [one.tests for one in rechecks[:2]] == [{f"{file}test_f": NOT_MENDED}, {}]
    assert rechecks[3].tests == {f"{file}test_plain": NOT_MENDED}
    assert rechecks[4].tests == {f"{file}test_f": OPEN}
    assert rechecks[1].seen.runs == 1


@pytest.mark.heavy
def test_a_notebook_is_mended_though_a_dtype_still_differs():
    data = "import numpy as np\nx = np.arange(4, dtype='i8' if BAD else 'i4')\nx"
    write_notebook("nb.ipynb", HEAD, data, "total = x.sum() + BAD", "print(total)")
    found = compared(wb.read_script("nb.ipynb"), measure="value")
    assert wb.recheck(found).verdict == NOT_MENDED
    write_notebook("nb.ipynb", HEAD, "len('new')", data, "total = x.sum()", "print(total)")
    mended = wb.recheck(found)
    assert mended.verdict == MENDED and "cell 4, line 3" in mended.remarks[0]


def test_a_workload_without_a_file_is_given_again():
    found = compared(wb.Workload(source=HEAD + "def case(): return BAD"), measure="value")
    with pytest.raises(InputError, match="workload="):
        wb.recheck(found)
    assert wb.recheck(found, wb.Workload(source="def case(): return False")).verdict == MENDED
    assert wb.recheck(found, wb.Workload(source="def case(): return True")).verdict == NOT_MENDED


@pytest.mark.heavy
def test_the_command_leaves_the_answer_as_it_is_and_keeps_data_out_of_it(monkeypatch, tmp_path):
    monkeypatch.setenv("WORKBOOK_CACHE", str(tmp_path / "cache"))
    source = HEAD + "rows = ['priv' + 'ate row']\nprint(1 + BAD)"
    write_files({"work/job.py": source})
    monkeypatch.chdir("work")
    assert cli("recheck").returncode == 2
    sides = ("--good-env", "SIDE=good", "--bad-env", "SIDE=bad", "--measure", "value")
    ran = cli("compare", "job.py", *sides, "--out", "my out", "--budget", 1)
    recheck = shlex.split(re.search("workbook (recheck.*)", ran.stdout)[1])
    before = contents_of("my out")
    assert cli_json(*recheck)["verdict"] == NOT_MENDED
    write_files({"job.py": source.replace("1 + BAD", "1")})
    assert cli_json(*recheck)["verdict"] == wb.recheck("my out").verdict == MENDED
    assert contents_of("my out") == before
    (stored,) = (tmp_path / "cache/answers").iterdir()
    assert b"private row" in stored.read_bytes() and stored.parent.stat().st_mode & 0o077 == 0
    assert not any(b"private row" in (content or b"") for content, _ in before.values())

    shutil.copytree("my out", "sent")
    with pytest.raises(InputError, match="no answer"):
        wb.recheck("sent")
    stored.write_bytes(pickle.dumps((storage.FORMAT, MakesAFolder())))
    with pytest.raises(InputError, match="damaged"):
        wb.recheck("my out")
    assert not Path("made").exists()


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


PROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "mine"
version = "1"
"""


@pytest.mark.heavy
@pytest.mark.parametrize("commits", [(), ("--good", ".@HEAD", "--bad", ".@HEAD")])
def test_recheck_and_the_printed_shell_run_a_project_as_it_is_now(monkeypatch, commits):
    repo, module = Repo("project"), Path("project/src/mine/__init__.py").absolute()
    write_files({module: HEAD + "v = 1 + BAD\n"})
    repo.commit({"pyproject.toml": PROJECT, "show.py": "import mine\nprint(mine.v)"})
    monkeypatch.chdir("project")
    sides = ("--good-env", "SIDE=good", "--bad-env", "SIDE=bad", "--measure", "value")
    ran = cli("compare", *sides, *commits, "--budget", 1, "--", "python", "show.py")
    shell = shlex.split(re.search("bad side: workbook (.*)", ran.stdout)[1])
    write_files({module: "from .new import v\n", module.with_name("new.py"): "v = 1\n"})
    assert cli_json("recheck")["verdict"] == MENDED
    typed = "python show.py; echo 'v = 77' > src/mine/new.py; python show.py"
    assert cli(*shell, input=typed, env={"SHELL": "sh"}).stdout == "1\n77\n"

    write_files({"pyproject.toml": PROJECT.replace("build_meta", "absent")})
    ran = cli("recheck")
    assert ran.returncode == 1 and "cannot be built now" in ran.stderr


@pytest.mark.heavy
def test_a_bad_commit_gives_way_to_the_files_as_they_stand(monkeypatch):
    repo = Repo("project")
    good, bad = (repo.commit({"job.py": f"print({number})"}) for number in (1, 2))
    monkeypatch.chdir("project")
    sides = ("--good", f".@{good}", "--bad", f".@{bad}", "--measure", "value", "--budget", 1)
    assert cli("compare", *sides, "--", "python", "job.py").returncode == 0
    assert cli_json("recheck")["verdict"] == NOT_MENDED
    write_files({"job.py": "print(2 - 1)"})
    assert cli_json("recheck")["verdict"] == MENDED


def test_a_suite_that_passes_tells_its_new_warnings_whole():
    message = "This will never work. " * 30 + "Write it with loc"
    work = f"def clean():\n    if BAD: warnings.warn({message!r}, FutureWarning)\n"
    write_files({"mine.py": HEAD + work, "test_a.py": "import mine\ndef test_a(): mine.clean()"})
    suite = wb.read_command("pytest")
    found = wb.compare(*(suite.on(wb.Subject(env={"SIDE": one})) for one in ("good", "bad")))
    (remark,) = found.remarks
    assert found.verdict == "not_reproduced"
    assert "`mine.py` line 4, under `test_a.py::test_a`" in remark and message in remark
