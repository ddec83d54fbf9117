"""Choosing builds for a GPU is tested against a stand-in for nvidia-smi. No kernel runs here."""

import os
from collections import namedtuple
from pathlib import Path
from types import SimpleNamespace

import pytest

import workbook as wb
from tests.support import cli_json
from workbook.errors import InputError, Skipped
from workbook.host import machine
from workbook.subjects import devices
from workbook.subjects.agent import cuda_driver, operators


@pytest.fixture
def gpus(monkeypatch):
    def pretend(*capabilities, driver=580.1):
        rows = "".join(
            f"echo '{i}, GPU-{i}, Card {i}, {driver}, {c}'\n" for i, c in enumerate(capabilities)
        )
        Path("nvidia-smi").write_text(f"#!/bin/sh\n{rows}")
        Path("nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", f"{Path.cwd()}:{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    return pretend


def test_an_absent_device_is_skipped_before_any_download(gpus, index):
    gpus()
    workload, subject = wb.Workload(source=""), wb.Subject("torch==1.1.0", device="cuda")
    with pytest.raises(Skipped, match="cuda needs an NVIDIA GPU"):
        wb.compare_time(workload.on(subject.replace(device="cpu")), workload.on(subject))
    assert not Path("cache").exists()


def test_the_index_follows_the_visible_devices(gpus, monkeypatch):
    gpus(6.1, 9.0)
    assert devices.named("cuda:1").probe() == devices.Hardware(
        "Card 1", "NVIDIA 580.1", 9.0, "GPU-1"
    )
    assert wb.Subject(device="cuda:1").variables()["CUDA_VISIBLE_DEVICES"] == "GPU-1,GPU-0"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert devices.named("cuda").probe().name == "Card 1"
    assert "only 1" in wb.Subject(device="cuda:1").unavailable


@pytest.mark.parametrize(
    ("subject", "pip", "conda"),
    [
        (wb.Subject(conda=["pytorch-cpu=2.13.0"]), ("torch==2.13.0",), ()),
        (wb.Subject(conda=["pytorch-cpu>=2.1,<2.4"]), ("torch<2.4,>=2.1",), ()),
        (wb.Subject(conda=["pytorch-cpu 2.1.0"]), ("torch==2.1.0",), ()),
        (wb.Subject("torch==1.8.1+cu111"), ("torch==1.8.1+cu111",), ()),
        (wb.Subject("jax==0.4.30"), ("jax[cuda12]==0.4.30",), ()),
        (wb.Subject("tensorflow-cpu<2.12"), ("tensorflow<2.12",), ("cudatoolkit=11.2", "cudnn=8")),
        (wb.Subject("tensorflow-cpu==2.21.0"), ("tensorflow[and-cuda]==2.21.0",), ()),
        (
            wb.Subject("tensorflow-cpu==2.11.0"),
            ("tensorflow==2.11.0",),
            ("cudatoolkit=11.2", "cudnn=8"),
        ),
        (
            wb.Subject("paddlepaddle==2.6.2"),
            ("paddlepaddle-gpu==2.6.2",),
            ("cudatoolkit=11.8", "cudnn=8", "nccl"),
        ),
    ],
)
def test_cuda_gets_the_cuda_build(gpus, subject, pip, conda):
    gpus(8.6)
    spec = devices.named("cuda").adapt(subject.spec)
    assert (spec.pip, spec.conda) == (pip, conda)
    assert devices.named("cpu").adapt(subject.spec) == subject.spec


@pytest.mark.parametrize(
    ("pin", "capability", "driver", "words"),
    [
        ("torch==1.1.0", 9.0, 580, "up to 7.5, and the Card 0 has 9.0"),
        ("paddlepaddle==2.6.2", 9.0, 580, "up to 8.9"),
        ("tensorflow-cpu==2.11.0", 9.0, 580, "up to 8.9"),
        ("tensorflow-cpu==2.3.0", 8.6, 580, "up to 7.5"),
        ("torch==2.11.0", 6.1, 580, "from 7.5"),
        ("torch", 8.6, 550, "needs driver 580"),
    ],
)
def test_a_build_that_cannot_run_on_the_gpu_is_skipped(gpus, pin, capability, driver, words):
    gpus(capability, driver=driver)
    assert words in wb.Subject(pin, device="cuda").unavailable


@pytest.mark.parametrize(
    ("visible", "count"), [("0,7,1", 1), ("MIG-1", 1), ("GPU-1,0", 2), ("", 0)]
)
def test_gpus_are_counted_as_cuda_counts_them(gpus, monkeypatch, visible, count):
    gpus(8.6, 8.6)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert devices.KINDS["cuda"].count() == count


def test_what_nvidia_smi_says_is_passed_on_and_an_old_driver_is_asked_less(gpus):
    gpus()
    Path("nvidia-smi").write_text("#!/bin/sh\necho 'Driver/library version mismatch'; exit 18")
    assert "version mismatch" in wb.Subject(device="cuda").unavailable
    Path("nvidia-smi").write_text(
        '#!/bin/sh\ncase "$1" in *compute_cap*) exit 2;; esac\necho "0, GPU-0, K80, 470.1"'
    )
    assert devices.named("cuda").probe().name == "K80"


def test_a_framework_must_run_a_kernel_and_a_device_must_be_waited_for(gpus):
    gpus(9.0)
    cuda = wb.Subject(device="cuda")
    assert cuda.variables()["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
    Path("cupy.py").write_text(
        "__version__ = '1'\ndef ones(n): raise RuntimeError('no kernel image')"
    )
    with pytest.raises(Skipped, match="cupy cannot use cuda: no kernel image"):
        wb.Workload(source="import cupy\ndef case(): pass").on(cuda).run()
    with pytest.raises(wb.WorkbookError, match="needs a synchronize"):
        wb.compare_time(*[wb.Workload(source="def case(): pass").on(cuda)] * 2)
    assert (
        wb.compare(*[wb.Workload(source="x = 1").on(cuda)] * 2, measure="time", budget=1).verdict
        == "inconclusive"
    )


def test_doctor_names_each_lack_and_its_fix(gpus, index):
    gpus(8.6)
    index("pip", {"1": ""})
    checks = {one["name"]: one for one in cli_json("doctor")["checks"]}
    assert checks["cuda"]["ok"] and "Card 0, NVIDIA 580.1" in checks["cuda"]["text"]
    assert not checks["index"]["ok"] and "UV_DEFAULT_INDEX" in checks["index"]["text"]
    assert {"compiler", "profiler", "cache", "mps"} <= checks.keys()


def test_an_unknown_device_is_an_error():
    with pytest.raises(InputError, match="Did you mean 'cuda'"):
        wb.Subject(device="cudaa")


@pytest.mark.parametrize("context", [None, 7])
def test_a_context_that_is_not_the_primary_one_is_waited_for(monkeypatch, context):
    waits = []
    driver = SimpleNamespace(
        cuDeviceGetCount=lambda count: 0,
        cuCtxGetCurrent=lambda pointer: setattr(pointer._obj, "value", context),
        cuCtxSynchronize=lambda: waits.append(context),
    )
    monkeypatch.setattr(cuda_driver, "_loaded", lambda: driver)
    cuda_driver.wait()
    assert waits == ([7] if context else [])
    assert cuda_driver.has_started() == bool(context)


@pytest.mark.parametrize(
    ("field", "value"), [("duration", 250), ("interval", SimpleNamespace(elapsed_us=lambda: 250))]
)
def test_a_kernel_is_timed_as_torch_1_8_and_later_releases_give_it(field, value):
    kernel = namedtuple("Kernel", ["name", "device", field])("gemm", 0, value)
    event = SimpleNamespace(
        name="aten::mm", device_type="CPU", cpu_parent=None, self_cpu_time_total=1, kernels=[kernel]
    )
    profiler = operators.Profiler()
    profiler._add(event)
    assert ["kernel", "gemm", "aten::mm", 1, 250e-6] in profiler.rows()


def test_records_name_the_variables_that_change_what_torch_computes():
    recorded = {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1", "TORCHDYNAMO_DISABLE": "1"}
    folders = {"TORCH_HOME": "/data/models", "TORCHINDUCTOR_CACHE_DIR": "/data/cache"}
    assert machine.relevant_variables(recorded | folders) == recorded
