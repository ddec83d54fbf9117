"""Fetch a pipeline's bind group layout and drop it at once. Needs only wgpu and a Vulkan driver."""

import wgpu

SHADER = """
@group(0) @binding(0) var<storage, read_write> x: f32;
@compute @workgroup_size(1) fn main() { x = 1.0; }
"""

suffix = "_sync" if hasattr(wgpu.gpu, "request_adapter_sync") else ""
adapter = getattr(wgpu.gpu, "request_adapter" + suffix)(power_preference="high-performance")
info = adapter.info if hasattr(adapter, "info") else adapter.request_adapter_info()
assert info["backend_type"] == "Vulkan", f"expected a Vulkan adapter, and got {info}"

device = getattr(adapter, "request_device" + suffix)()
stage = {"module": device.create_shader_module(code=SHADER), "entry_point": "main"}
pipeline = device.create_compute_pipeline(layout="auto", compute=stage)


def case() -> None:
    pipeline.get_bind_group_layout(0)


def synchronize() -> None:
    """Nothing is submitted, so there is nothing to wait for."""
