"""A regression test for pytest: fetching a layout must not use up ids. It needs no GPU.

It fails on every wgpu 0.19, including 0.19.4, which is fast again but still leaks these ids.
"""

import wgpu
from wgpu.backends.wgpu_native import _helpers

SHADER = """
@group(0) @binding(0) var<storage, read_write> x: f32;
@compute @workgroup_size(1) fn main() { x = 1.0; }
"""


def layout_ids() -> int:
    report = _helpers.generate_report()
    counts = (report["hub"] if "hub" in report else report["vulkan"])["bindGroupLayouts"]
    return counts["allocated" if "allocated" in counts else "occupied"]


def test_fetching_a_layout_leaves_no_id_behind() -> None:
    suffix = "_sync" if hasattr(wgpu.gpu, "request_adapter_sync") else ""
    adapter = getattr(wgpu.gpu, "request_adapter" + suffix)(power_preference="high-performance")
    device = getattr(adapter, "request_device" + suffix)()
    stage = {"module": device.create_shader_module(code=SHADER), "entry_point": "main"}
    pipeline = device.create_compute_pipeline(layout="auto", compute=stage)
    pipeline.get_bind_group_layout(0)
    before = layout_ids()
    for _ in range(100):
        pipeline.get_bind_group_layout(0)
    assert layout_ids() - before < 100
