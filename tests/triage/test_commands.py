"""Commands as workloads, the commits of a folder of scripts, `--find-good` and `shell`."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

import workbook as wb
from tests.repositories import Repo
from tests.support import cli, cli_json, contents_of, publish_wheels, write_files
from workbook.environments import uv
from workbook.errors import InputError
from workbook.measure.question import Question
from workbook.subjects.hangs import HangLimit

QUICK = ("--budget", 2)
JOB = """\
import argparse, json, os
parser = argparse.ArgumentParser()
parser.add_argument("--data", required=True)
arguments = parser.parse_args()
score = int(open(arguments.data).read()) * int(os.environ["N"])
json.dump({"score": score}, open("metrics.json", "w"))
"""


def compared(command, good=1, bad=2, **options):
    workload = wb.read_command(command)
    return wb.compare(*(workload.on(wb.Subject(env={"N": n})) for n in (good, bad)), **options)


@pytest.mark.parametrize("start", ["python jobs/train.py", "python3 -u -m jobs.train"])
def test_a_script_gets_its_arguments_and_works_in_the_working_folder(start):
    write_files({"jobs/train.py": JOB, "jobs/__init__.py": "", "data.txt": "3"})
    before = contents_of("jobs")
    found = compared(f"{start} --data data.txt", budget=0)
    assert "metrics.json: element ['score'] goes from 3 to 6" in found.sentence
    assert contents_of("jobs") == before and not Path("metrics.json").exists()


def test_a_tool_with_an_environment_of_its_own_is_dropped_or_refused():
    write_files({"job.py": "x = 1"})
    assert wb.read_command("uv run pytest -x").kind.command == ("pytest", "-x")
    assert wb.read_command("poetry run job.py").kind.command == ("python", "job.py")
    for command in ("uv run --group test pytest", "tox -e py", "python -m nox"):
        with pytest.raises(InputError, match="environment of its own"):
            wb.read_command(command)


def test_unittest_with_a_test_that_always_fails_is_no_no_and_points_to_pytest():
    tests = "import os, unittest\nclass T(unittest.TestCase):\n    def test_old(self): 1 / 0\n"
    write_files({"test_u.py": tests + "    def test_new(self): assert os.environ['N'] == '1'"})
    found = compared("python -m unittest", measure="error", budget=0)
    assert found.verdict == "inconclusive" and "`-- pytest`" in found.remarks[0]
    assert compared("pytest", budget=0).tests == {"test_u.py::T::test_new": "reproduced"}


def test_a_script_that_starts_a_program_of_the_users_environment_is_told_what_to_start(index):
    index("tiny", dict.fromkeys("12", ""))
    job = "import subprocess\nsubprocess.run(['.venv/bin/tool'])"
    write_files({"job.py": job, ".venv/pyvenv.cfg": "", ".venv/bin/tool": ""})
    with pytest.raises(InputError, match="Start it as plain `tool`"):
        wb.matched_subjects("tiny==1", "tiny==2", workload=wb.read_script("job.py"))


@pytest.mark.parametrize("read", [wb.read_script, lambda name: wb.read_command(["python", name])])
def test_a_script_is_read_in_the_encoding_that_it_declares(read):
    script = "#!/bin/python\n# -*- coding: latin-1 -*-\nimport os\nprint(ord('é') * int(os.environ['N']))"
    write_files({"job.py": script.encode("latin-1")})
    cases = (read("job.py").on(wb.Subject(env={"N": n})) for n in (1, 2))
    assert "from 233 to 466" in wb.compare(*cases, measure="value", budget=0).sentence


def test_a_checkout_under_src_hides_no_side(index):
    index("tiny", {"1": "v = 1", "2": "v = 2"})
    job = "import sys\nsys.path.insert(0, 'src')\nimport tiny\nassert tiny.v == 1"
    write_files({"src/tiny.py": "v = 1", "job.py": job})
    sides = map(wb.read_command("python job.py").on, wb.matched_subjects("tiny==1", "tiny==2"))
    assert wb.compare(*sides, measure="error", budget=0).verdict == "reproduced"


def test_a_parser_of_arguments_leaves_nothing_unsettled():
    write_files({"train.py": JOB, "data.txt": "3"})
    found = compared("python train.py --data data.txt", bad=1, measure="value", budget=0)
    assert found.verdict == "not_reproduced"


def test_a_module_keeps_its_relative_imports():
    main = "from . import limit\nimport os\nassert int(os.environ['N']) < limit"
    write_files({"tool/__init__.py": "limit = 2", "tool/__main__.py": main})
    assert "AssertionError, at line 3" in compared("python -m tool", budget=0).sentence


@pytest.mark.parametrize(
    ("shell", "measure", "words"),
    [
        ("echo no luck >&2; exit $((N - 1))", "error", "status 1. N=1 ran without error. Its last"),
        ("python -c \"import os; 1 / (2 - int(os.environ['N']))\"", "error", "ZeroDivisionError"),
        ("echo $N", "value", "from 1.0 to 2.0"),
        ("echo $N > out.txt", "value", "out.txt"),
        ("sleep 0.$((N * N * N))", "time", "the command"),
        ("python -c \"x = b'x' * ($N * $N * 50_000_000)\"", "memory", "child processes"),
    ],
)
def test_any_program_is_judged(shell, measure, words):
    found = compared(["sh", "-c", shell], measure=measure, budget=10)
    assert found.verdict == "reproduced" and words in found.sentence


def test_a_job_of_minutes_is_no_hang_unless_the_budget_says_so():
    def first_limit(budget):
        effort = Question.from_options(None, None, budget, 0, 0).effort
        return HangLimit.for_runs(effort.timeout, effort.is_patient).seconds("run")

    assert (first_limit(30), first_limit(10)) == (3600, 40)
    limit = HangLimit.for_runs(30, is_patient=True)
    limit.note("run", 200)
    assert limit.seconds("run") == 1000


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("why a.py --good x --bad y -- --fast", "Both a script .* `-- python a.py --fast`"),
        ("why --good x --bad y", "Give a script, or a command"),
        ("why --good x --bad y -- python absent.py", "absent.py, which is not in"),
        ("why . --good x --bad y", "give `-- pytest .`"),
        ("why a.py --good 2023-02-30 --bad today", "'2023-02-30' is no date"),
        ("why a.py --good 03/04/2023 --bad today", "is no date. Write it as 2024-03-01"),
        ("why a.py --good today --bad 2023-02-03", "Swap them"),
        ("why a.py --good 2999-01-01 --bad today", "yet to come"),
        ("why a.py --good x --bad y --find-good", "in place of --good"),
        ("bisect a.py tiny --bad 2", "either --good, or --find-good"),
    ],
)
def test_bad_input_is_named_before_anything_runs(words, message):
    write_files({"a.py": "x = 1"})
    ran = cli(*words.split())
    assert ran.returncode == 2 and re.search(message, ran.stderr), ran.stderr


def test_a_program_must_exist_and_not_be_another_pythons():
    write_files({"tool": "#!/elsewhere/bin/python\n"})
    Path("tool").chmod(0o755)
    for program, message in (("no-such-tool", "no command"), ("./tool", "another Python")):
        with pytest.raises(InputError, match=message):
            wb.matched_subjects([], [], workload=wb.read_command(program))


@pytest.mark.heavy
@pytest.mark.parametrize(
    "command", ["bisect . --good {} --bad HEAD", "why --good .@{} --bad .@HEAD"]
)
def test_the_commits_of_a_folder_of_scripts_are_searched(command, monkeypatch):
    repo = Repo("project")
    train = "import json\nprint(json.load(open('settings.json')) * int(open('data.txt').read()))"
    first = repo.commit({"train.py": train, "settings.json": "1", ".gitignore": "data.txt"})
    repo.commit({"train.py": f"# moved down\n{train}"})
    guilty = repo.commit({"settings.json": "2"})
    repo.commit({"notes.txt": "later"})
    (repo.folder / "data.txt").write_text("7")
    monkeypatch.chdir(repo.folder)
    before = repo.state()
    words = [*command.format(first).split(), *QUICK, "--out", "../out", "--json"]
    ran = cli(*words, "--", "python", "train.py")
    assert f'"{guilty}"' in ran.stdout and "from 7.0 to 14.0" in ran.stdout, ran.stderr
    opening = re.search(r"good side: workbook (.*)", ran.stderr)[1]
    assert cli(*shlex.split(opening), "--", "python", "train.py").stdout == "7\n"
    assert repo.state() == before


@pytest.mark.heavy
def test_a_good_release_is_found_or_it_is_no_regression(index):
    index("tiny", {str(version): f"v = {version}" for version in range(1, 9)})
    write_files({"new.py": "import tiny\nassert tiny.v < 5", "old.py": "import tiny\nassert False"})
    answer = cli_json("why", "new.py", "--bad", "tiny==8", "--find-good", *QUICK)
    assert answer["culprits"][0]["first_bad"] == "5"
    answer = cli_json("bisect", "new.py", "tiny", "--bad", "7", "--find-good", *QUICK)
    assert answer["first_bad"] == "5"
    answer = cli_json("why", "old.py", "--bad", "tiny==8", "--find-good", *QUICK)
    assert answer["verdict"] == "not_reproduced" and not answer["culprits"]
    assert "back to 1, none works" in answer["sentence"] and "no regression" in answer["sentence"]
    assert wb.find_good(wb.read_script("new.py"), "tiny<7").good == ["tiny==4"]
    lacks_data = wb.Workload(source="import tiny\nopen('data.csv')")
    assert wb.find_good(lacks_data, "tiny==3").verdict == "inconclusive"
    with pytest.raises(InputError, match="with an `assert`"):
        wb.find_good(wb.read_script("new.py"), "tiny==4")


@pytest.mark.heavy
def test_an_answer_opens_its_sides_and_what_is_done_there_changes_no_subject(index, monkeypatch):
    index("tiny", {"1": "v = 1", "2": "v = 2"})
    write_files({"work/show.py": "import sys, tiny\nprint(tiny.v, sys.argv[1])"})
    monkeypatch.chdir("work")
    ran = cli(
        "compare", "--good", "tiny==1", "--bad", "tiny==2", *QUICK, "--", "python", "show.py", "x"
    )
    bad = shlex.split(re.search(r"bad side: workbook (.*)", ran.stdout)[1])
    spoil = "import tiny; open(tiny.__file__, 'w').write('v = 9'); exit(3)"
    assert cli(*bad, "--", "python", "-c", spoil).returncode == 3
    assert cli(*bad, input="python show.py y", env={"SHELL": "sh"}).stdout == "2 y\n"
    assert cli("shell", "tiny==1", "--", "python", "show.py", "z").stdout == "1 z\n"
    script = ["python3", "outputs/compare-show-repro.py"]
    monkeypatch.setenv("UV", uv.find_uv_bin())
    printed = subprocess.run(script, capture_output=True, text=True, check=True).stdout
    assert "tiny 1: 1 x" in printed and "tiny 2: 2 x" in printed


@pytest.mark.heavy
def test_the_standalone_script_runs_each_of_two_builds_of_one_version(monkeypatch):
    for value in "12":
        publish_wheels(value, "tiny", {"1": f"v = {value}"})
    block = "# /// script\n# dependencies = []\n# ///\n"
    write_files({"show.py": f"{block}import tiny\nprint('v is', tiny.v)", "empty/x": ""})
    good, bad = (f"{value}/tiny/tiny-1-py3-none-any.whl" for value in "12")
    cli("compare", "show.py", "--good", good, "--bad", bad, "--measure", "value", *QUICK)
    monkeypatch.setenv("UV", uv.find_uv_bin())
    script = [uv.find_uv_bin(), "run", "--no-project", "../outputs/compare-show-repro.py"]
    ran = subprocess.run(script, capture_output=True, text=True, cwd="empty")
    assert re.findall(r"v is (\d)", ran.stdout) == ["1", "2"], ran.stderr


@pytest.mark.heavy
def test_a_merge_base_that_is_bad_is_named(monkeypatch):
    repo = Repo("project")
    guilty = repo.commit({"job.py": "1 / 0"})
    repo.git("checkout", "-qb", "maintenance")
    mended = repo.commit({"job.py": "pass"})
    repo.git("checkout", "-q", "-")
    repo.commit({"notes.txt": "innocent"})
    monkeypatch.chdir(repo.folder)
    found = wb.bisect(wb.read_command("python job.py"), ".", mended, "HEAD", budget=1)
    assert found.first_bad is None and found.onset.doubt.startswith(guilty[:10])
