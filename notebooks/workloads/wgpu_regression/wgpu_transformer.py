"""A small transformer's forward pass, driven through wgpu with the calls that Burn 0.12 makes.

For every operation Burn fetches the pipeline's bind group layout, and uploads the operands' shapes
through a staging buffer that it drops before the submit. Either habit can be switched off here.
"""

import functools
import random
import struct
from array import array
from typing import Any, NamedTuple

import wgpu
import wgpu_kernels
from wgpu_device import describe, device, ids_in_use, library_path, synchronize  # noqa: F401

LAYERS, TOKENS, WIDTH = 4, 4, 16
STAGING = wgpu.BufferUsage.COPY_SRC
STORAGE = wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC | wgpu.BufferUsage.COPY_DST


class Matrix(NamedTuple):
    buffer: Any
    rows: int
    columns: int


class Operation(NamedTuple):
    pipeline: Any
    shape: bytes
    shape_buffer: Any
    entries: list[dict[str, Any]]
    workgroups: int


@functools.cache
def pipeline_for(kernel: str, inputs: int) -> Any:
    module = device.create_shader_module(code=wgpu_kernels.source(kernel, inputs))
    stage = {"module": module, "entry_point": "main"}
    return device.create_compute_pipeline(layout="auto", compute=stage)


def random_matrix(rng: random.Random, rows: int, columns: int) -> Matrix:
    values = array("f", (rng.gauss(0, rows**-0.5) for _ in range(rows * columns)))
    return Matrix(device.create_buffer_with_data(data=values, usage=STORAGE), rows, columns)


class Transformer:
    """The list of operations of one forward pass. Their buffers are reused, as in Burn's pool."""

    def __init__(self) -> None:
        rng = random.Random(0)
        self.operations: list[Operation] = []
        self.input = random_matrix(rng, TOKENS, WIDTH)
        self.weights = [[random_matrix(rng, WIDTH, WIDTH) for _ in range(6)] for _ in range(LAYERS)]
        self.output = functools.reduce(self.layer, self.weights, self.input)

    def layer(self, x: Matrix, weights: list[Matrix]) -> Matrix:
        query, key, value, mix, up, down = weights
        op = self.operation
        h = op("normalize", x)
        attention = op("softmax", op("scores", op("matmul", h, query), op("matmul", h, key)))
        x = op("add", x, op("matmul", op("matmul", attention, op("matmul", h, value)), mix))
        hidden = op("relu", op("matmul", op("normalize", x), up))
        return op("add", x, op("matmul", hidden, down))

    def operation(self, kernel: str, *inputs: Matrix) -> Matrix:
        a, b = inputs[0], inputs[-1]
        columns = b.rows if kernel == "scores" else b.columns
        out = device.create_buffer(size=4 * a.rows * columns, usage=STORAGE)
        shape = struct.pack("3I", a.rows, columns, a.columns)
        shape_buffer = device.create_buffer(size=len(shape), usage=STORAGE)
        buffers = [shape_buffer, out, *(matrix.buffer for matrix in inputs)]
        entries = [
            {"binding": slot, "resource": {"buffer": buffer, "offset": 0, "size": buffer.size}}
            for slot, buffer in enumerate(buffers)
        ]
        workgroups = -(-a.rows * columns // wgpu_kernels.WORKGROUP)
        pipeline = pipeline_for(kernel, len(inputs))
        self.operations.append(Operation(pipeline, shape, shape_buffer, entries, workgroups))
        return Matrix(out, a.rows, columns)


model = Transformer()


@functools.cache
def cached_layout(pipeline: Any) -> Any:
    return pipeline.get_bind_group_layout(0)


def prepare(encoder: Any, operation: Operation, fetch_layouts: bool, stage_uploads: bool) -> Any:
    """Upload an operation's shape and return its layout: the two places where ids can leak."""
    if stage_uploads:
        staging = device.create_buffer_with_data(data=operation.shape, usage=STAGING)
        encoder.copy_buffer_to_buffer(staging, 0, operation.shape_buffer, 0, staging.size)
    else:
        device.queue.write_buffer(operation.shape_buffer, 0, operation.shape)
    if fetch_layouts:
        return operation.pipeline.get_bind_group_layout(0)
    return cached_layout(operation.pipeline)


def step(fetch_layouts: bool = True, stage_uploads: bool = True) -> None:
    """Submit one forward pass."""
    encoder = device.create_command_encoder()
    groups = [
        device.create_bind_group(
            layout=prepare(encoder, operation, fetch_layouts, stage_uploads),
            entries=operation.entries,
        )
        for operation in model.operations
    ]
    compute = encoder.begin_compute_pass()
    for operation, group in zip(model.operations, groups, strict=True):
        compute.set_pipeline(operation.pipeline)
        compute.set_bind_group(0, group, [], 0, 0)
        compute.dispatch_workgroups(operation.workgroups)
    compute.end()
    device.queue.submit([encoder.finish()])


@functools.cache
def fast_forward(steps: int, fetch_layouts: bool, stage_uploads: bool) -> None:
    """Once in a process, make the uploads and layout fetches of many steps, but no dispatch."""
    for _ in range(steps):
        encoder = device.create_command_encoder()
        for operation in model.operations:
            prepare(encoder, operation, fetch_layouts, stage_uploads)
        device.queue.submit([encoder.finish()])
        synchronize()


def late_step(after: int, fetch_layouts: bool = True, stage_uploads: bool = True) -> None:
    """Submit a forward pass in a process that holds the ids of `after` earlier steps."""
    fast_forward(after, fetch_layouts, stage_uploads)
    step(fetch_layouts, stage_uploads)


def ids_leaked(
    steps: int, fetch_layouts: bool = True, stage_uploads: bool = True
) -> dict[str, int]:
    """Count the ids that stay in use after this many steps, beyond those of a first step."""
    step(fetch_layouts, stage_uploads)
    before = ids_in_use()
    for _ in range(steps):
        step(fetch_layouts, stage_uploads)
        synchronize()
    return {kind: count - before[kind] for kind, count in ids_in_use().items()}


def read(matrix: Matrix) -> list[list[float]]:
    return device.queue.read_buffer(matrix.buffer).cast("f", (matrix.rows, matrix.columns)).tolist()


def output(fetch_layouts: bool = True, stage_uploads: bool = True) -> list[list[float]]:
    """Run a forward pass and return its result, one row a token."""
    step(fetch_layouts, stage_uploads)
    return read(model.output)


def operands() -> tuple[Any, Any]:
    """Return the input and each layer's weights, for checking the pass against a reference."""
    return read(model.input), [[read(matrix) for matrix in layer] for layer in model.weights]
