"""The WGSL kernels of a transformer. Each invocation writes one element of the output."""

TEMPLATE = """
struct Shape {{ rows: u32, columns: u32, inner: u32 }}
@group(0) @binding(0) var<storage, read> shape: Shape;
@group(0) @binding(1) var<storage, read_write> out: array<f32>;
{inputs}

@compute @workgroup_size({workgroup})
fn main(@builtin(global_invocation_id) id: vec3<u32>) {{
    let i = id.x;
    if (i >= shape.rows * shape.columns) {{ return; }}
    let row = i / shape.columns;
    let column = i % shape.columns;
    {body}
}}
"""
WORKGROUP = 64

BODIES = {
    "add": "out[i] = a[i] + b[i];",
    "matmul": """
        var total = 0.0;
        for (var k = 0u; k < shape.inner; k++) {
            total += a[row * shape.inner + k] * b[k * shape.columns + column];
        }
        out[i] = total;""",
    "scores": """
        var total = 0.0;
        for (var k = 0u; k < shape.inner; k++) {
            total += a[row * shape.inner + k] * b[column * shape.inner + k];
        }
        out[i] = total / sqrt(f32(shape.inner));""",
    "softmax": """
        let start = row * shape.columns;
        var peak = a[start];
        for (var k = 1u; k < shape.columns; k++) { peak = max(peak, a[start + k]); }
        var total = 0.0;
        for (var k = 0u; k < shape.columns; k++) { total += exp(a[start + k] - peak); }
        out[i] = exp(a[i] - peak) / total;""",
    "normalize": """
        let start = row * shape.columns;
        var mean = 0.0;
        for (var k = 0u; k < shape.columns; k++) { mean += a[start + k]; }
        mean /= f32(shape.columns);
        var squares = 0.0;
        for (var k = 0u; k < shape.columns; k++) {
            squares += (a[start + k] - mean) * (a[start + k] - mean);
        }
        out[i] = (a[i] - mean) / sqrt(squares / f32(shape.columns) + 1e-5);""",
    "relu": "out[i] = max(a[i], 0.0);",
}


def source(kernel: str, inputs: int) -> str:
    """Return the shader of a kernel that reads one input, `a`, or two, `a` and `b`."""
    declarations = "\n".join(
        f"@group(0) @binding({slot}) var<storage, read> {name}: array<f32>;"
        for slot, name in enumerate("ab"[:inputs], start=2)
    )
    return TEMPLATE.format(inputs=declarations, workgroup=WORKGROUP, body=BODIES[kernel])
