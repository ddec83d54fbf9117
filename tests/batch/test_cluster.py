"""A real scheduler and real workers on loopback."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from distributed import Client

from tests.support import CLAIM, WORKBOOK, investigation, record_of, run_points, wait_for
from workbook.batch.cluster import Cluster
from workbook.errors import InputError

pytestmark = pytest.mark.heavy


@pytest.fixture
def cluster(tmp_path):
    started = []

    def dask(*arguments):
        elsewhere = tmp_path / "elsewhere"  # so that no worker finds a file by its relative path
        elsewhere.mkdir(exist_ok=True)
        command = [
            sys.executable,
            "-m",
            "dask",
            *arguments,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        started.append(
            psutil.Popen([*command, "--dashboard-address", "127.0.0.1:0"], cwd=elsewhere, **quiet)
        )
        return started[-1]

    def start(*workers):
        details = tmp_path / "scheduler.json"
        dask("scheduler", "--port", "0", "--scheduler-file", str(details))
        address = json.loads(wait_for(lambda: details.exists() and details.read_text()))["address"]
        processes = [dask("worker", address, "--nthreads", "1", *options) for options in workers]
        with Client(address) as client:
            client.wait_for_workers(len(workers), timeout=90)
        return address, processes

    yield start
    for process in started:
        if process.poll() is None:
            for one in [*process.children(), process]:
                one.kill()
        process.wait()


def test_a_killed_worker_loses_no_point_and_results_equal_a_local_runs(cluster, tmp_path_factory):
    marker = (
        tmp_path_factory.mktemp("signs") / "running"
    )  # beside the notebook, it would be new data
    address, workers = cluster([], [])
    Path("workloads").mkdir()
    Path("workloads/w.py").write_text(
        "import os\ndef case(n): return n / 7, [os.environ.get(name) for name in "
        "('OMP_NUM_THREADS', 'MKL_NUM_THREADS', 'MALLOC_TRIM_THRESHOLD_', 'PYTHONHASHSEED')]"
    )
    cell = f"""
        import os, pathlib, time
        wb.fingerprint("result", wb.Workload("workloads/w.py").on(wb.Subject(), n=n).run())
        marker = pathlib.Path({str(marker.parent)!r}, "running")
        if n == 3 and not marker.exists():
            marker.write_text(str(os.getpid()))
            time.sleep(999)
    """
    investigation(CLAIM, cell, params="matrix: {n: [1, 2, 3, 4, 5]}")
    runner = subprocess.Popen(
        [*WORKBOOK, "run", "demo", "--scheduler", address, "--json"], stdout=subprocess.PIPE
    )
    kernel = psutil.Process(int(wait_for(lambda: marker.exists() and marker.read_text())))
    (victim,) = [worker for worker in workers if worker.pid in [p.pid for p in kernel.parents()]]
    worker = kernel.parent()
    victim.kill()
    worker.kill()
    remote = json.loads(runner.communicate(timeout=300)[0])["points"]

    assert len(list(Path("outputs/demo").glob("*.ipynb"))) == 5
    local = run_points("--out", "local")
    for key in ("status", "fingerprints", "claims"):
        assert [record_of(point)[key] for point in remote] == [
            record_of(point)[key] for point in local
        ]
    wait_for(lambda: not kernel.is_running() or kernel.status() == psutil.STATUS_ZOMBIE, 15)
    assert all(point["cached"] for point in run_points("--scheduler", address))


@pytest.mark.parametrize("gpu_worker", [False, True])
def test_gpu_points_go_to_a_gpu_resource_or_are_skipped(cluster, gpu_worker):
    address, workers = cluster([], *[["--resources", "GPU=1"]] * gpu_worker)
    cell = "import psutil\nprint([parent.pid for parent in psutil.Process().parents()])"
    investigation(cell, params="matrix: {device: [cpu, cuda]}", parameters="device = 'cpu'")
    on_cpu, on_gpu = run_points("--scheduler", address)
    assert on_cpu["status"] == "ok"
    if gpu_worker:
        assert workers[1].pid in json.loads(record_of(on_gpu)["cells"][-1]["text"])
    else:
        assert on_gpu["status"] == "skipped" and "GPU resource" in on_gpu["reason"]


def test_killing_the_runner_stops_its_points_on_the_workers(cluster, tmp_path):
    address, _ = cluster([])
    investigation(f"import os, time\nos.mkdir(f'{tmp_path}/{{os.getpid()}}.pid')\ntime.sleep(999)")
    with subprocess.Popen([*WORKBOOK, "run", "demo", "--scheduler", address]) as runner:
        pid = int(wait_for(lambda: list(Path().glob("*.pid")))[0].stem)
        runner.kill()
    wait_for(lambda: not psutil.pid_exists(pid), 30)


def test_no_scheduler_is_a_clear_error(monkeypatch):
    monkeypatch.setattr("workbook.batch.cluster.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler"):
            Cluster(f"127.0.0.1:{closed.getsockname()[1]}")


def test_a_point_that_one_gpu_worker_skips_goes_to_another(cluster, tmp_path):
    address, _ = cluster(["--resources", "GPU=1"], ["--resources", "GPU=1"])
    cell = f"""
        import os, pathlib, workbook as wb
        first = pathlib.Path({str(tmp_path)!r}, "first")
        first.exists() or first.write_text(str(os.getppid()))
        if first.read_text() == str(os.getppid()):
            wb.skip("this worker's GPU is of another kind")
    """
    investigation(cell, params="parameters: {device: cuda}", parameters="device = ''")
    assert [point["status"] for point in run_points("--scheduler", address)] == ["ok"]
