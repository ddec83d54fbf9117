"""The wgpu workloads, on the real library and the real lavapipe driver."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pytest

import workbook as wb
from workbook.errors import Skipped
from workbook.subjects.process import Process

WORKLOADS = Path(__file__).parents[2] / "notebooks/workloads/wgpu_regression"
TRANSFORMER = wb.Workload(WORKLOADS / "wgpu_transformer.py")
DISPATCHES = 56
HABITS = [
    {"fetch_layouts": fetch, "stage_uploads": stage}
    for fetch in (True, False)
    for stage in (True, False)
]

BUSY_DEVICE = f'''
import sys
import time

sys.path.append({str(WORKLOADS)!r})
from wgpu_device import device, synchronize

shader = device.create_shader_module(code="""
    @group(0) @binding(0) var<storage, read_write> values: array<f32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
        var x = f32(id.x);
        for (var k = 0; k < 10000; k++) {{ x = sin(x) + 1.0; }}
        values[id.x] = x;
    }}
""")
stage = {{"module": shader, "entry_point": "main"}}
pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
values = device.create_buffer(size=4 * 64 * 256, usage="STORAGE")
entry = {{"binding": 0, "resource": {{"buffer": values, "offset": 0, "size": values.size}}}}
group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=[entry])
submit_seconds = []


def submit():
    start = time.perf_counter()
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(0, group, [], 0, 0)
    compute.dispatch_workgroups(256)
    compute.end()
    device.queue.submit([encoder.finish()])
    submit_seconds.append(time.perf_counter() - start)


def fastest_submit():
    return min(submit_seconds)


def seconds_until_idle(after_submit):
    if after_submit:
        submit()
    start = time.perf_counter()
    synchronize()
    return time.perf_counter() - start
'''


def on_lavapipe(version: str) -> wb.Subject:
    subject = wb.Subject(f"wgpu=={version}", python="3.11", device="lavapipe")
    if subject.unavailable:
        pytest.skip(subject.unavailable)
    return subject


@pytest.fixture(scope="module")
def leaky() -> Iterator[Process]:
    """The transformer on the wgpu that Burn 0.12.0 used."""
    with TRANSFORMER.start(on_lavapipe("0.14.1")) as process:
        yield process


def forward(x: np.ndarray, layers: np.ndarray) -> np.ndarray:
    def normalize(x: np.ndarray) -> np.ndarray:
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)

    for query, key, value, mix, up, down in layers:
        h = normalize(x)
        weights = np.exp(h @ query @ (h @ key).T / np.sqrt(x.shape[1]))
        x = x + weights / weights.sum(1, keepdims=True) @ h @ value @ mix
        x = x + np.maximum(normalize(x) @ up, 0) @ down
    return x


@pytest.mark.heavy
def test_the_clock_waits_for_an_asynchronous_device() -> None:
    with wb.Workload(source=BUSY_DEVICE).start(on_lavapipe("0.14.1")) as process:
        process.call("seconds_until_idle", after_submit=True)  # compiles the shader
        busy = min(process.call("seconds_until_idle", after_submit=True) for _ in range(2))
        timed, left = [], []
        for _ in range(3):
            timed.append(process.time("submit", calls=1)[0])
            left.append(process.call("seconds_until_idle", after_submit=False))
        submit = process.call("fastest_submit")

    assert busy > 20 * submit, "the queue is not asynchronous, so this test shows nothing"
    assert min(timed) > 20 * submit
    assert min(left) < busy / 20


@pytest.mark.heavy
@pytest.mark.parametrize("habits", HABITS)
def test_the_forward_pass_matches_numpy(habits: dict[str, bool]) -> None:
    # A fresh process, so that no earlier pass can have left the answer in the buffers.
    with TRANSFORMER.start(on_lavapipe("0.14.1")) as process:
        x, layers = process.call("operands")
        output = process.call("output", **habits)
    np.testing.assert_allclose(output, forward(np.array(x), np.array(layers)), atol=1e-3)


def test_describe_names_the_native_library_and_the_backend(leaky: Process) -> None:
    facts = leaky.call("describe")
    assert (facts["binding"], facts["native library"]) == ("0.14.1", "0.19.1")
    assert facts["backend"] == "Vulkan"


@pytest.mark.parametrize("habits", HABITS)
def test_each_habit_leaks_its_own_kind_of_id(leaky: Process, habits: dict[str, bool]) -> None:
    leaked = leaky.call("ids_leaked", steps=5, **habits)
    assert leaked["layouts"] == 5 * DISPATCHES * habits["fetch_layouts"]
    assert leaked["buffers"] == pytest.approx(5 * DISPATCHES * habits["stage_uploads"], rel=0.05)


def test_the_baseline_leaks_nothing() -> None:
    leaked = TRANSFORMER.on(on_lavapipe("0.13.2"), "ids_leaked", steps=5, **HABITS[0]).run()
    assert leaked == {"layouts": 0, "buffers": 0}


def test_a_late_step_fast_forwards_once_and_leaks_as_real_steps_do(leaky: Process) -> None:
    real = leaky.call("ids_leaked", steps=22, **HABITS[0])
    before = leaky.call("ids_in_use")
    for _ in range(2):
        leaky.call("late_step", after=20)
    after = leaky.call("ids_in_use")
    assert {kind: after[kind] - before[kind] for kind in after} == pytest.approx(real, rel=0.02)


def test_lavapipe_is_refused_in_place_of_a_gpu() -> None:
    source = (
        "import os, sys\n"
        f"sys.path.append({str(WORKLOADS)!r})\n"
        "os.environ['WORKBOOK_DEVICE'] = 'gpu'\n"
        "import wgpu_device"
    )
    with pytest.raises(Skipped, match="no Vulkan adapter for gpu: its best is llvmpipe"):
        wb.Workload(source=source).start(on_lavapipe("0.14.1"))


@pytest.mark.heavy
def test_both_releases_give_the_same_output():
    cases = (TRANSFORMER.on(on_lavapipe(version), "output") for version in ("0.13.2", "0.14.1"))
    assert wb.compare_values(*cases, repeats=2).verdict == "not_reproduced"
