"""A run that would harm the machine is stopped, and named for what it is."""

import resource
import shutil
from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json, investigation, run_points, write_files
from workbook.host import memory
from workbook.subjects import limits

GROW = "while os.environ['K'] == '2': kept.append(b'x' * 10_000_000)"
FLOOD = "for _ in range(10**12 * (os.environ['K'] == '2')): print('x' * 10000)"
K = ("--good-env", "K=1", "--bad-env", "K=2")


def sides(line, marked=False):
    body = f"def case():\n    {line}" if marked else line
    work = wb.Workload(source=f"import os, time\nkept = []\n{body}")
    return [work.on(wb.Subject(env={"K": k})) for k in (1, 2)]


@pytest.fixture
def small_machine(monkeypatch):
    monkeypatch.setattr(memory, "total", lambda: 400_000_000)


@pytest.mark.heavy
def test_eating_memory_is_stopped_by_default(small_machine):
    found = wb.compare(*sides(GROW), budget=20)
    assert found.measures["error"] == found.measures["memory"] == "reproduced"
    assert "K=2 kept taking memory" in found.sentence and "hung" not in found.sentence


@pytest.mark.parametrize(
    "line", [GROW, "if os.environ['K'] == '2': kept.append(b'x' * 1_000_000); time.sleep(0.002)"]
)
def test_a_timed_function_is_stopped_too(line, small_machine):
    with pytest.raises(wb.WorkbookError, match="kept taking memory"):
        wb.compare_time(*sides(line, marked=True), calls=1, rounds=1000)


@pytest.mark.heavy
def test_a_run_that_is_still_growing_when_its_time_ends_has_not_hung(monkeypatch):
    monkeypatch.setattr(limits, "MUCH_MEMORY", 30_000_000)
    slowly = "while os.environ['K'] == '2': kept.append(b'x' * 2_000_000); time.sleep(0.02)"
    assert "kept taking memory" in wb.compare_errors(*sides(slowly), timeout=1).sentence


def test_shared_memory_counts(small_machine):
    line = "import mmap; held = mmap.mmap(-1, 300_000_000); held[::4096] = bytes(73243); time.sleep(60)"
    with pytest.raises(wb.WorkbookError, match="kept taking memory"):
        sides(line, marked=True)[1].run()


@pytest.mark.heavy
def test_pages_that_children_share_count_once(small_machine):
    forks = """held = b'x' * 80_000_000
for _ in range(4):
    if not os.fork(): time.sleep(0.3); os._exit(0)
for _ in range(4): os.wait()"""
    assert wb.compare_errors(*sides(forks), repeats=1).verdict == "not_reproduced"


@pytest.mark.heavy
def test_a_notebooks_own_cell_has_the_limit_too():
    investigation("import time\nheld = b'x' * 600_000_000\ntime.sleep(60)")
    (point,) = run_points(status=1, env={memory.VARIABLE: "0.4"})
    assert "over the memory limit of 400 MB" in point["reason"]
    result = cli("run", "demo", env={memory.VARIABLE: "much"})
    assert result.returncode == 2 and "number of gigabytes" in result.stderr


@pytest.mark.heavy
def test_a_flood_is_named_with_the_scripts_own_line():
    found = wb.compare(*sides(FLOOD), measure="error")
    assert "K=2 flooded its output" in found.sentence and "budget" not in found.sentence
    frames = found.results["error"].frames
    assert [Path(file).name for file, _, _ in frames] == ["workload.py"]
    with pytest.raises(wb.WorkbookError, match="flooded its output"):
        sides(FLOOD, marked=True)[1].run()


def test_filling_the_disk_is_stopped(monkeypatch, tmp_path):
    def usage(_, real=shutil.disk_usage(".")):  # noqa: B008
        return real._replace(free=10**6 if (tmp_path / "full").exists() else 10**9)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    wb.allow_write(tmp_path)
    case, _ = sides(f"open({str(tmp_path / 'full')!r}, 'w'); time.sleep(60)", marked=True)
    with pytest.raises(wb.WorkbookError, match="filling the disk"):
        case.run()


@pytest.mark.heavy
def test_under_a_limit_on_address_space_the_script_fails_as_it_does_by_hand():
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (900_000 * 1024,) * 2)

    write_files({"grow.py": f"import os\nkept = []\n{GROW}"})
    threads = {"OPENBLAS_NUM_THREADS": "1"}  # each reserves its own, so cores must not count
    found = cli_json("compare", "grow.py", *K, "--budget", 20, preexec_fn=limit, env=threads)
    assert "raised MemoryError" in found["sentence"] and found["measures"]["memory"] == "reproduced"
    assert Path(found["report"]).exists()
