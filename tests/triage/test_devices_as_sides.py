"""A device for each side, and the torch operator that adds the time."""

from pathlib import Path

import pytest

import workbook as wb
from tests.support import cli, cli_json

SLOW_OPERATOR = """import os, torch
torch.set_num_threads(1)
x = torch.rand(300_000)
for _ in range(20):
    y = (x + 1).sum()
    if os.environ["BAD"] == "1":
        y = x.sort()
"""


@pytest.mark.parametrize("command", ["compare", "why"])
def test_a_missing_device_is_named_and_nothing_runs_in_its_place(command):
    Path("repro.py").write_text("print(1)")
    devices = ("--good-device", "cpu", "--bad-device", "cuda")
    ran = cli(command, "repro.py", *devices, env={"CUDA_VISIBLE_DEVICES": ""})
    assert ran.returncode == 2 and "cuda needs an NVIDIA GPU" in ran.stderr
    assert not Path("outputs").exists()


@pytest.mark.heavy
def test_a_slow_operator_is_named_on_the_cpu():
    if "torch" not in wb.Subject().packages:
        pytest.skip("torch is not installed")
    Path("repro.py").write_text(SLOW_OPERATOR)
    sides = ("--good-env", "BAD=0", "--bad-env", "BAD=1", "--device", "cpu")
    answer = cli_json("compare", "repro.py", *sides, "--measure", "time", "--budget", 10)
    assert answer["verdict"] == "reproduced"
    assert (
        "The operator that adds most is `aten::sort`"
        in Path("outputs/compare-repro.md").read_text()
    )
