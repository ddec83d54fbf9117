"""Choosing builds for a GPU is tested against a stand-in for nvidia-smi. No kernel runs here."""

import os
from pathlib import Path

import pytest

import workbook as wb
from workbook.errors import InputError, Skipped
from workbook.subjects import devices


@pytest.fixture
def gpus(monkeypatch):
    def pretend(*capabilities):
        rows = "".join(
            f"echo '{i}, GPU-{i}, Card {i}, 550.1, {c}'\n" for i, c in enumerate(capabilities)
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
        "Card 1", "NVIDIA 550.1", 9.0, "GPU-1"
    )
    assert wb.Subject(device="cuda:1").variables()["CUDA_VISIBLE_DEVICES"] == "GPU-1,GPU-0"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1")
    assert devices.named("cuda").probe().name == "Card 1"
    assert "only 1" in wb.Subject(device="cuda:1").unavailable


@pytest.mark.parametrize(
    ("subject", "pip", "conda"),
    [
        (wb.Subject(conda=["pytorch-cpu=2.13.0"]), ("torch==2.13.0",), ()),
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


def test_a_build_too_old_for_the_gpu_is_skipped(gpus):
    gpus(9.0)
    assert (
        "up to 7.5, and the Card 0 has 9.0" in wb.Subject("torch==1.1.0", device="cuda").unavailable
    )


def test_an_unknown_device_is_an_error():
    with pytest.raises(InputError, match="Did you mean 'cuda'"):
        wb.Subject(device="cudaa")
