"""The first real runs show what a workload lacks, and a trial is made only then."""

import json

import pytest

import workbook as wb
from tests.support import cli, write_files
from workbook.subjects import launch
from workbook.triage.intake.scripts import trial

OPTIONAL = {str(n): f"def f():\n    import six\n    return {n // 3}" for n in (1, 2, 3)}


@pytest.fixture
def ran_on(monkeypatch):
    """The packages of each run, and whether it was a trial."""
    made, run = [], launch.run

    def counted(case, options):
        made.append((set(case.subject.packages), case.tests.names == (trial.COLLECTING,)))
        return run(case, options)

    monkeypatch.setattr(launch, "run", counted)
    return made


def test_a_script_that_lacks_nothing_gets_no_trial(index, ran_on):
    index("tiny", {"1": "def f(): pass", "2": "def f(): import gone"})
    found = wb.bisect(wb.Workload(source="import tiny\ntiny.f()"), "tiny", "1", "2")
    assert found.first_bad == "2" and not any(is_trial for _, is_trial in ran_on)


def test_an_optional_package_is_added_after_one_pair_however_late_it_is_needed(
    index, ran_on, monkeypatch
):
    monkeypatch.setattr(trial, "TRY_SECONDS", 0.001)
    index("tiny", OPTIONAL)
    index("six", {"1": ""})
    found = wb.bisect(wb.Workload(source="import tiny\nprint(tiny.f())"), "tiny", "1", "3")
    assert (found.first_bad, found.added_packages) == ("3", ["six"])
    assert sum("six" not in packages for packages, _ in ran_on) <= 2


def test_a_command_adds_a_known_package_and_refuses_to_guess_another(index):
    index("tiny", OPTIONAL | {"4": "def f(): import unheard_of"})
    index("six", {"1": ""})
    write_files({"repro.py": "import tiny\ndef case(): return tiny.f()"})
    ran = cli("compare", "repro.py", "--good=tiny==1", "--bad=tiny==3", "--measure=value", "--json")
    assert json.loads(ran.stdout)["verdict"] == "reproduced"
    ran = cli("why", "repro.py", "--good=tiny==4", "--bad=tiny==3")
    assert ran.returncode == 2 and "needs the module unheard_of" in ran.stderr
