"""Upload data through staging buffers that are mapped at creation and dropped before the submit."""

import wgpu
from wgpu_device import describe, device, synchronize  # noqa: F401

DATA = bytes(16)
target = device.create_buffer(size=len(DATA), usage=wgpu.BufferUsage.COPY_DST)


def case(copies: int = 64) -> None:
    """Submit one batch of copies, each from a staging buffer of its own, and wait for it."""
    encoder = device.create_command_encoder()
    for _ in range(copies):
        staging = device.create_buffer_with_data(data=DATA, usage=wgpu.BufferUsage.COPY_SRC)
        encoder.copy_buffer_to_buffer(staging, 0, target, 0, len(DATA))
        del staging
    device.queue.submit([encoder.finish()])
    synchronize()
