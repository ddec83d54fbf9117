"""A month in a project's life, as the first screen of its history tells it after each night."""

import json
import re
import shlex
from datetime import datetime
from pathlib import Path

import pytest

from tests.repositories import Repo
from tests.support import cli, contents_of, interrupted
from workbook.batch import task
from workbook.cli.main import app
from workbook.errors import InputError, WorkbookError
from workbook.report import nightly, standing
from workbook.report.gather import gather
from workbook.report.matrix import Matrix

PYPROJECT = """\
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
[project]
name = "tiny"
version = "1"
"""
BACKEND = """\
import zipfile
def build_wheel(folder, *_, **__):
    name, info = "tiny-1-py3-none-any.whl", "tiny-1.dist-info"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        wheel.write("tiny.py")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: tiny\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""
CHEAPLY = ["--measure", "value", "--budget", "0.01"]


def workbook(*words):
    """In this process, since starting one takes as long as a night. Returns the exit status."""
    try:
        return app(list(words), standalone_mode=False) or 0
    except WorkbookError as error:
        return 2 if isinstance(error, InputError) else 1


class Project:
    """Each function of its library returns what `results` says, and has a benchmark."""

    def __init__(self, monkeypatch, capfd):
        self.repo, self.day, self.baseline, self.capfd = Repo("proj"), 0, "v1", capfd
        self.repo.git("remote", "add", "origin", "https://example.invalid/us/tiny.git")
        self.results = {"mean": "1.0", "median": "499.5"}
        self.cases = {"case_mean": "mean", "case_median": "median"}
        self.top = "import tiny"
        monkeypatch.chdir(self.repo.folder)
        self.repo.commit({"pyproject.toml": PYPROJECT, "backend.py": BACKEND})
        self.repo.commit({".gitignore": "history\noutputs\nbench.py"})
        self.repo.git("tag", "v1", self.change())
        project = self

        class Calendar(datetime):
            @classmethod
            def now(cls, zone):
                return datetime(2025, 3, project.day, 3, tzinfo=zone)

        monkeypatch.setattr(task, "datetime", Calendar)

    def change(self, **results):
        self.results |= results
        lines = [f"def {name}():\n    return {text}\n" for name, text in self.results.items()]
        return self.repo.commit({"tiny.py": "".join(lines)})

    def night(self, status, title, *faults):
        """`faults` are those that stand: each one's heading, and the day on which it came."""
        self.day += 1
        cases = [f"def {case}():\n    return tiny.{name}()\n" for case, name in self.cases.items()]
        Path("bench.py").write_text("".join([f"{self.top}\n", *cases]))
        sides = ["--good", f".@{self.baseline}", "--bad", "."]
        gate = ["--expect", "not_reproduced", "--out", f"history/{self.day}"]
        assert workbook("compare", "bench.py", *sides, *CHEAPLY, *gate) == status, self.day
        if self.day == 1:
            return None
        matrix = Matrix("compare-bench", gather([Path("history")])["compare-bench"])
        self.history = nightly.history_of(matrix)
        brief = self.brief = nightly.brief(self.history, unread=0)
        assert title in brief.title and f"of 2025-03-{self.day:02}" in brief.wrong
        assert self.repo.git("rev-parse", "--short=10", "HEAD") in brief.wrong
        told = [(one.title, int(one.lines["Since"][len("2025-03-") :][:2])) for one in brief.faults]
        assert sorted(told) == sorted(faults), self.day
        return brief

    def commit_found_for(self, heading):
        (block,) = (fault for fault in self.brief.faults if fault.title == heading)
        command = re.search("`workbook (bisect .*)`", block.lines["What to do"])[1]
        self.capfd.readouterr()
        assert workbook(*shlex.split(command), "--json") == 0
        return json.loads(self.capfd.readouterr().out)["first_bad"]


@pytest.mark.heavy
def test_thirty_nights(monkeypatch, capfd):
    project = Project(monkeypatch, capfd)
    night, change, repo = project.night, project.change, project.repo
    fine = "Nothing is worse than proj@v1"
    night(0, fine)
    night(0, fine)

    broken = repo.commit({"pyproject.toml": "[project"})
    failure = night(2, "failed", ("The run failed", 3)).faults[0].lines
    assert "pyproject.toml" in failure["What is wrong"]
    log = shlex.split(re.search("`git (.*)`", failure["What to do"])[1])
    assert broken.startswith(repo.git(*log).split()[0])
    repo.commit({"pyproject.toml": PYPROJECT})
    night(0, fine)

    guilty_of_median = change(median="500.0")
    repo.commit()
    median = ("case_median returns another result", 5)
    brief = night(1, "case_median returns another result since 2025-03-05", median)
    assert "from 499.5 to 500.0" in brief.faults[0].lines["What is wrong"]

    change(total="3")
    project.cases["case_total"], project.top = (
        "total() * total",
        "import tiny\nfrom tiny import total",
    )
    assert "no baseline for case_total" in night(1, "case_median", median).wrong

    guilty_of_total, guilty_of_mean = change(total="1 / 0"), change(mean="2.0")
    mean, total = ("case_mean returns another result", 7), ("case_total fails", 7)
    night(1, "3 faults", median, mean, total)
    assert project.commit_found_for(total[0]) == guilty_of_total
    assert project.commit_found_for(mean[0]) == guilty_of_mean

    project.top = "import tiny"  # which does not keep a renamed benchmark from being known
    project.cases = {"case_mean": "mean", "case_middle": "median", "case_total": "total"}
    median = ("case_middle returns another result", 5)
    night(1, "3 faults", median, mean, total)
    assert project.commit_found_for(median[0]) == guilty_of_median

    repo.commit({"backend.py": "raise SystemExit('no compiler')"})
    night(1, "failed", ("The run failed", 9), median, mean, total)
    night(1, "failed", ("The last 2 runs failed", 9), median, mean, total)
    repo.commit({"backend.py": BACKEND})
    change(total="3", mean="None + 1")  # which hides whether its result is still another
    night(1, "3 faults", median, mean, ("case_mean fails", 11))
    change(mean="1.0")
    night(1, "case_middle", median)

    project.top = "import tiny ("
    night(2, "failed", ("The run failed", 13), median)
    project.top = "import tiny\ntiny.total()"  # so the baseline runs no benchmark
    brief = night(1, "case_middle", median)
    assert "No run after 2025-03-12" in brief.faults[0].lines["Since"]
    assert "Not settled: case_mean, case_middle and case_total" in brief.wrong
    project.top = "import tiny"
    night(1, "case_middle", median)

    project.baseline = "v2"
    night(2, "failed", ("The run failed", 16), median)  # before the tag is there
    repo.git("tag", "v2")
    fine = "Nothing is worse than proj@v2"
    assert "case_middle" in night(0, fine).sure and "never seen to be mended" in project.brief.sure
    del project.cases["case_middle"]
    night(0, fine)

    project.cases["case_typo"] = "meen"
    brief = night(1, "case_typo fails", ("case_typo fails", 19))
    assert not standing.faults(project.history)[0].bisection and "case_mean" in brief.wrong
    del project.cases["case_typo"]
    night(0, fine)

    guilty_of_median = change(median="7.0")  # which nothing guards, until a benchmark is added
    del project.cases["case_total"]
    night(0, fine)
    project.cases = {"case_mean": "mean", "case_half": "median() + tiny.mean"}
    half = ("case_half returns another result", 22)
    night(1, "case_half", half)
    assert project.commit_found_for(half[0]) == guilty_of_median
    del project.cases["case_half"]
    assert "case_half" in night(0, fine).sure

    change(mean="3.0")
    night(1, "case_mean", (mean[0], 24))
    change(mean="1.0")
    night(0, fine)
    night(0, fine)
    guilty_of_mean = change(mean="4.0")  # a fault that comes back has a new date
    for _ in range(4):
        night(1, "case_mean returns another result since 2025-03-27", (mean[0], 27))
    assert project.commit_found_for(mean[0]) == guilty_of_mean

    assert project.day == 30 and workbook("report", "history") == 0
    page = Path("history/compare-bench.html").read_text()
    assert f"<h1>{project.brief.title}</h1>" in page and 'href="3/compare-bench.html"' in page
    assert f'href="https://example.invalid/us/tiny/commit/{guilty_of_mean}"' in page
    page = Path("outputs/bisect-bench.html").read_text()
    assert "2 of 2 values" not in page  # of one float
    assert "<h1>case_mean: " in page and f'commit/{guilty_of_mean}"' in page


@pytest.mark.heavy
def test_a_night_that_is_refused_or_cancelled_is_on_record_without_its_secrets():
    Path("bench.py").write_text("def case_a():\n    return 1\n")
    secret = "s3cr3t-0f-the-n1ght"
    command = ["compare", "bench.py", "--good-env", f"API_TOKEN={secret}"]
    assert cli(*command, "--bad", "./gone").returncode == 2 and not Path("outputs").exists()
    assert cli(*command, "--bad", "./gone", "--out", "history/1").returncode == 2
    assert interrupted("case_a", *command, "--out", "history/2").returncode == 130

    history = nightly.history_of(Matrix("", gather([Path("history")])["compare-bench"]))
    assert [run.has_failed for run in history.runs] == [True, True]
    stored = [content for content, _ in contents_of("history").values() if content]
    assert not any(secret.encode() in content for content in stored)
