"""workbook replaces or deletes only what it wrote and nobody has changed since."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import (
    CLAIM,
    FIXTURES,
    WORKBOOK,
    cli,
    contents_of,
    investigation,
    run_points,
    wait_for,
    write_files,
    write_notebook,
)

NOTE = "my own note"


def add_cell(path):
    notebook = json.loads(Path(path).read_text())
    notebook["cells"].append({"cell_type": "markdown", "id": "n", "metadata": {}, "source": NOTE})
    Path(path).write_text(json.dumps(notebook))


def holding_the_note(folder="outputs"):
    return sorted(
        x for x in Path(folder).rglob("*") if x.is_file() and NOTE.encode() in x.read_bytes()
    )


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name", ["sales.csv", "sales.md", "sales.png", "sales-repro.py", "index.html"]
)
def test_a_report_takes_no_name_that_is_someone_elses(name):
    write_notebook("mine/sales.ipynb", "x = 1")
    write_files({f"mine/{name}": NOTE})
    before = contents_of("mine")
    result = cli("report", "mine")
    assert result.returncode == 2 and name in result.stderr and "--out" in result.stderr
    assert contents_of("mine") == before


def test_a_run_learns_that_before_it_starts():
    investigation("open('ran', 'w')")
    write_files({"outputs/demo.md": NOTE})
    assert cli("run", "demo").returncode == 2 and not Path("ran").exists()


@pytest.mark.heavy
def test_a_rerun_keeps_what_was_edited_and_says_where():
    write_files({"repro.py": "print(1)"})
    command = ("compare", "repro.py", "--measure", "value", "--budget", 1)
    cli(*command)
    cli(*command)
    assert not list(Path("outputs").rglob("*.kept-*"))
    for times in (1, 2):
        add_cell(next(Path("outputs/compare-repro").glob("point-??????????.ipynb")))
        for name in (
            "compare-repro.md",
            "compare-repro.html",
            "compare-repro-repro.py",
            "index.html",
        ):
            with Path("outputs", name).open("a") as file:
                file.write(NOTE)
        said = cli(*command).stderr
        kept = holding_the_note()
        assert len(kept) == 5 * times
        assert sum(str(path) in said for path in kept) == 5
    assert Path("outputs/index.html").read_text().count("<h2>") == 1


@pytest.mark.heavy
def test_a_file_that_a_report_no_longer_needs_is_deleted_only_if_untouched():
    plot = "import workbook as wb\nwb.summary(wrong='x', plot=wb.figure('t', 'x', 'y')[0])"
    for edited in (False, True):
        investigation(plot)
        run_points()
        if edited:
            Path("outputs/demo.png").write_text(NOTE)
        investigation("1")
        run_points()
        assert Path("outputs/demo.png").exists() == edited


@pytest.mark.heavy
def test_edits_survive_a_failure_and_the_return_of_the_last_good_record():
    investigation(CLAIM)
    notebook = Path(run_points()[0]["notebook"])
    write_notebook("demo.ipynb", "1 / 0")
    run_points(status=1)
    add_cell(notebook)
    investigation(CLAIM)
    assert run_points()[0]["cached"] and len(holding_the_note()) == 1
    add_cell(notebook.parent / "last-good" / notebook.name)
    run_points("--force")
    assert len(holding_the_note()) == 2


@pytest.mark.heavy
def test_a_folder_from_an_earlier_release_still_takes_reports_and_loses_nothing():
    shutil.copytree(FIXTURES / "format-1", "old")
    cli("report", "old")
    Path("old/.workbook-files.json").unlink()
    write_files({"old/sample.md": NOTE})
    assert cli("report", "old").returncode == 0
    assert [path.name for path in holding_the_note("old")] == ["sample.kept-1.md"]


@pytest.mark.heavy
def test_an_interrupted_run_does_not_cost_the_earlier_finding():
    investigation("import time\nif n == 9: open('started', 'w').close(); time.sleep(99)", CLAIM)
    run_points("-p", "n", 2)
    with subprocess.Popen([*WORKBOOK, "run", "demo", "-p", "n", "9"]) as second:
        wait_for(Path("started").exists)
        second.send_signal(signal.SIGINT)
    assert "n is 2." in cli("report", "outputs").stdout


@pytest.mark.heavy
def test_runs_at_once_keep_an_edit_and_take_nothing_of_each_others_for_one():
    investigation(CLAIM)
    add_cell(run_points()[0]["notebook"])
    runs = [subprocess.Popen([*WORKBOOK, "run", "demo", "--force"]) for _ in range(3)]
    assert [one.wait() for one in runs] == [0, 0, 0]
    assert holding_the_note() == list(Path("outputs").rglob("*.kept-*")) != []


def test_refresh_changes_only_the_outputs():
    notebook = json.loads(write_notebook("real.ipynb", "print(7)").read_text())
    notebook["metadata"]["authors"] = [{"name": NOTE}]
    notebook["cells"][1]["metadata"]["data"] = str(Path.cwd())
    Path("real.ipynb").write_text(json.dumps(notebook))
    Path("real.ipynb").chmod(0o600)
    Path("link.ipynb").symlink_to("real.ipynb")
    assert cli("refresh", "link.ipynb").returncode == 0
    stored = json.loads(Path("real.ipynb").read_text())
    assert stored["cells"][1]["outputs"] and stored["metadata"]["authors"] == [{"name": NOTE}]
    assert stored["cells"][1]["metadata"] == notebook["cells"][1]["metadata"]
    assert Path("link.ipynb").is_symlink() and Path("real.ipynb").stat().st_mode & 0o777 == 0o600


def test_refresh_stores_no_temporary_folder():
    code = "with tempfile.TemporaryDirectory(dir='/tmp') as folder: print(folder + '/built.so')"
    write_notebook("n.ipynb", f"import tempfile\n{code}")
    assert cli("refresh", "n.ipynb").returncode == 0
    (output,) = json.loads(Path("n.ipynb").read_text())["cells"][1]["outputs"]
    assert output["text"] == ["<folder>/built.so\n"]


def test_refresh_leaves_a_notebook_that_was_saved_while_it_ran():
    write_notebook("n.ipynb", "open('n.ipynb', 'a').write('\\n\\n\\n')")
    result = cli("refresh", "n.ipynb")
    assert result.returncode == 1 and "edited while it ran" in result.stderr
    assert Path("n.ipynb").read_text().endswith("\n\n\n")


@pytest.mark.parametrize("command", ["new", "copy"])
def test_starting_an_investigation_replaces_no_file_and_no_link(command):
    Path("notebooks").mkdir()
    Path("notebooks/tutorial.ipynb").symlink_to("on-another-disk")
    assert cli(command, "tutorial").returncode == 2
    Path("notebooks/on-another-disk").write_text(NOTE)
    before = contents_of(".")
    assert cli(command, "tutorial").returncode == 2 and contents_of(".") == before


def test_pruning_leaves_the_users_files_in_a_shared_cache_folder():
    write_files(
        {f"shared/{name}": NOTE for name in ("wheels/a.whl", "subjects/s01/eeg", "index/a.json")}
    )
    assert cli("envs", "--prune", env={"WORKBOOK_CACHE": "shared"}).returncode == 0
    assert len(holding_the_note("shared")) == 3
