"""Every CUDA path, and the investigations' points that need a GPU. `make gpu` runs it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import workbook as wb
from workbook.environments import listings
from workbook.errors import Skipped
from workbook.files import write_whole
from workbook.notebook.markup import table

PIECE_SECONDS = 570
OUT = Path("outputs/gpu")
WORKBOOK = [sys.executable, "-m", "workbook"]
KERNEL_SOURCE = ["-p", "kernel_source", os.getenv("KERNEL_SOURCE", "")]
CUDA = wb.Subject(device="cuda")
PRODUCT = "\ndef case(n=1):\n    for _ in range(n):\n        y = x @ x\n    return y"
SET_UP = {
    "torch": "import torch\nx = torch.ones(4096, 4096, device='cuda')",
    "jax": "import jax.numpy as jnp\nx = jnp.ones((16384, 16384))",
    "cupy": "import cupy\nx = cupy.ones((4096, 4096), 'float32')",
    "tensorflow": "import tensorflow as tf\nx = tf.ones((8192, 8192))",
}
LEAK = (
    "import torch\nkept = []\ndef case(leak):\n    y = torch.ones(2**20, device='cuda')\n    if"
    " leak:\n        kept.append(y)"
)
MODEL = """import os, torch
torch.backends.cuda.matmul.allow_tf32 = os.environ["TF32"] == "1"
model = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(2048, 2048), torch.nn.Tanh()).cuda()
y = model(torch.randn(256, 2048, device="cuda"))
"""
# Plain scripts, each with a fault that BAD=1 plants.
SCRIPT = """import os, torch
bad = os.environ.get("BAD") == "1"
device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.ones(2048, 2048, device=device)
"""
EXTRA_WAIT = """small = (x[0] + 1).sum().item()
for _ in range(5000):
    y = x[0] + 1
    if bad:
        y[0].item()
"""
SLOWER_KERNEL = """x = x.double() if bad else x.half()
y = x @ x
for _ in range(500):
    y = x @ x
del x, y
"""
LARGER_PEAK = "print(float(torch.ones(2**30 if bad else 2**20, device=device).max()))\n"
TINY_STEPS = """small = torch.eye(2, device=device)
torch.linalg.cholesky(small)
for _ in range(10_000):
    torch.linalg.cholesky(small)
"""
ROUNDING = "print(float(torch.linspace(0, 1, 10**6).sin().to(device).cumsum(0)[-1]))\n"
GRAPH = """graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    y = x + 1
    z = y * (3 if bad else 2)
graph.replay()
print(float(z[0, 0]))
"""
ANOTHER_ALLOCATOR = """import cupy
cupy.cuda.set_allocator(None)
x = cupy.ones((4096, 4096), "float32")
y = x @ x
def case(n=1):
    for _ in range(n):
        cupy.matmul(x, x, out=y)
"""
OWN_CONTEXT = """from ctypes import CDLL, byref, c_size_t, c_void_p
driver, context, memory = CDLL("libcuda.so.1"), c_void_p(), c_void_p()
assert driver.cuInit(0) == driver.cuCtxCreate_v2(byref(context), 0, 0) == 0
assert driver.cuMemAlloc_v2(byref(memory), c_size_t(2**30)) == 0
def case(n=1):
    for _ in range(8 * n):
        driver.cuMemsetD8Async(memory, 1, c_size_t(2**30), None)
"""
PLANTED = ["--device", "cuda", "--good-env", "BAD=0", "--bad-env", "BAD=1"]
ACROSS = ["--good-device", "cpu", "--bad-device", "cuda"]
# A check gives whether it passed, and what it saw.
Checks = Iterator[tuple[str, Callable[[], tuple[bool, str]]]]


def _waits(name: str, subject: wb.Subject = CUDA) -> tuple[bool, str]:
    """Launches alone would take microseconds, and queued work would blur the ratio."""
    if subject is CUDA and not find_spec(name):
        raise Skipped(f"{name} is not installed")
    work = wb.Workload(source=SET_UP[name] + PRODUCT)
    timing = wb.compare_time(
        work.on(subject).named("one product"),
        work.on(subject, n=4).named("four"),
        budget=10,
        min_pairs=3,
    )
    right = work.on(subject).run()[0, 0] in (4096, 8192, 16384)
    return bool(right and 3 < timing.ratio < 5), timing.sentence


def frameworks() -> Checks:
    for name in SET_UP:
        yield f"{name} is waited for, and its result comes back", partial(_waits, name)

    def untold(source: str, module: str) -> tuple[bool, str]:
        if not find_spec(module):
            raise Skipped(f"{module} is not installed")
        cases = (wb.Workload(source=source).on(wb.Subject(), n=n) for n in (1, 4))
        timing = wb.compare_time(*cases, budget=10, min_pairs=3)
        # Launches alone would grow fourfold too, but would take microseconds.
        with wb.Workload(source=source).start(wb.Subject()) as process:
            is_waited_for = min(process.time(n=4)[0] for _ in range(3)) > 0.002
        return is_waited_for and 3 < timing.ratio < 5, timing.sentence

    title = "work that no framework tells of is waited for, with no device named"
    yield title, partial(untold, ANOTHER_ALLOCATOR, "cupy")
    yield "work in a context of its own is waited for", partial(untold, OWN_CONTEXT, "ctypes")


def devices() -> Checks:
    def seen(device: str, expected: bool) -> tuple[bool, str]:
        found = (
            wb.Workload(source="import torch\ndef case(): return torch.cuda.is_available()")
            .on(wb.Subject(device=device))
            .run()
        )
        return found == expected, f"torch.cuda.is_available() is {found}"

    def leak() -> tuple[bool, str]:
        work = wb.Workload(source=LEAK)
        memory = wb.compare_memory(
            work.on(CUDA, leak=False), work.on(CUDA, leak=True), calls=100, repeats=2
        )
        return memory.verdict == "reproduced", memory.sentence

    def profile() -> tuple[bool, str]:
        work = wb.Workload(source=SET_UP["torch"] + PRODUCT)
        found = wb.compare_profiles(work.on(CUDA), work.on(CUDA, n=2), seconds=1)
        return found.rows[0].added > 0, found.sentence

    def layer() -> tuple[bool, str]:
        sides = (CUDA.replace(env={"TF32": flag}) for flag in (0, 1))
        found = wb.why(wb.Workload(source=MODEL), *sides, measure="value", budget=4).divergence
        return bool(found and found.module == "1"), found.sentence if found else "Nothing differs."

    for device, expected in (("cpu", False), ("cuda:0", True), ("cuda:1", True)):
        yield f"device={device}", partial(seen, device, expected)
    yield "a leak on the GPU", leak
    yield "a profile", profile
    yield "why finds the layer that TF32 changes", layer


def _answer(source: str, words: list[str], *expected: str) -> tuple[bool, str]:
    """Whether the command's first screen says all that is expected."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "repro.py").write_text(source)
        command = [*WORKBOOK, words[0], "repro.py", *words[1:], "--budget=8"]
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    said = " ".join(re.findall(r"(?m)^(?:What is wrong|Where|What to do): (.*)", ran.stdout))
    return all(one in said for one in expected), said or ran.stderr[-500:]


def planted() -> Checks:
    def check(source: str, measure: str, *expected: str) -> tuple[bool, str]:
        return _answer(SCRIPT + source, ["compare", *PLANTED, "--measure", measure], *expected)

    yield "an extra wait", partial(check, EXTRA_WAIT, "time", "waits for the GPU in `aten::item`")
    yield "a slower kernel", partial(check, SLOWER_KERNEL, "time", "`aten::matmul`", "the kernel")
    yield "a larger peak", partial(check, LARGER_PEAK, "memory", "peak memory on the GPU is 4,1")
    yield "a CUDA graph is left whole", partial(check, GRAPH, "value", "from 4.0 to 6.0")


def across() -> Checks:
    slower = partial(_answer, SCRIPT + TINY_STEPS, ["compare", *ACROSS, "--measure", "time"])
    yield "slower on the GPU", partial(slower, "line 7", "aten::linalg_cholesky", "10,000 calls")
    other_numbers = partial(_answer, SCRIPT + ROUNDING, ["why", *ACROSS, "--measure", "value"])
    yield "other numbers on the GPU", partial(other_numbers, "the device (cpu to cuda)", "on cpu")
    idle = partial(_answer, "print(1)", ["compare", *ACROSS])
    yield "a script that leaves the GPU idle", partial(idle, "never used the GPU")


def build(name: str, pin: str) -> Checks:
    def check() -> tuple[bool, str]:
        _require_index()
        return _waits(name, wb.Subject(pin, device="cuda"))

    yield f"{pin} is swapped for its CUDA build", check


def investigation(name: str, *options: str, downloads: bool = True) -> Checks:
    def check() -> tuple[bool, str]:
        if downloads and "UV_FIND_LINKS" not in os.environ:
            _require_index()
        command = [*WORKBOOK, "run", name, "--full", *options, "--out", str(OUT), "--json"]
        points = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)["points"]
        if all(point["status"] == "skipped" for point in points):
            raise Skipped(points[0]["reason"])
        claims = [f"{one['id']}: {one['verdict']}" for point in points for one in point["claims"]]
        errors = [point["reason"] for point in points if point["status"] == "error"]
        return not errors, ", ".join(errors or claims)

    yield name, check


def _require_index() -> None:
    try:
        listings.fresh("pip")
    except wb.WorkbookError:
        raise Skipped("it needs downloads, and no package index answers") from None


MVN = partial(investigation, "mvn_construction", "--only=device=cuda")
PADDLE = partial(investigation, "class_center_sample", "--only=device=cuda", *KERNEL_SOURCE)
# These take as long as they need, since each point has a timeout of its own.
INVESTIGATIONS: dict[str, Callable[[], Checks]] = {
    "mvn": partial(MVN, "--only=version=current", downloads=False),
    "class_center": partial(PADDLE, "--only=version=none", downloads=False),
    "wgpu": partial(investigation, "wgpu_regression", "--only=device=gpu", "--jobs=1"),
    "deepmd": partial(investigation, "deepmd_gelu", "--only=device=cuda"),
    "mvn_reported": partial(MVN, "--only=version=1.1.0"),
    "paddle": partial(PADDLE, "--only=version=2.6.2"),
}
PIECES: dict[str, Callable[[], Checks]] = {
    "frameworks": frameworks,
    "devices": devices,
    "planted": planted,
    "across": across,
    "torch": partial(build, "torch", "torch==2.5.1"),
    "tensorflow": partial(build, "tensorflow", "tensorflow-cpu==2.17.0"),
    "jax": partial(build, "jax", "jax==0.4.35"),
    **INVESTIGATIONS,
}


def run_piece(name: str) -> None:
    for title, check in PIECES[name]():
        began = time.monotonic()
        try:
            if reason := CUDA.unavailable:
                raise Skipped(reason)
            passed, seen = check()
            outcome = "passed" if passed else "FAILED"
        except wb.WorkbookError as error:
            outcome, seen = "skipped" if isinstance(error, Skipped) else "FAILED", error.headline
        print(json.dumps([name, title, outcome, round(time.monotonic() - began), seen]), flush=True)


def main(names: list[str]) -> int:
    if unknown := set(names) - set(PIECES):
        sys.exit(f"There is no piece {unknown.pop()}. Choose from: {', '.join(PIECES)}.")
    rows = []
    for name in names or PIECES:
        print(f"Running {name}", file=sys.stderr)
        code = f"from benchmarks.gpu import run_piece; run_piece({name!r})"
        limit = None if name in INVESTIGATIONS else PIECE_SECONDS
        try:
            ran = subprocess.run(
                [sys.executable, "-c", code], stdout=subprocess.PIPE, timeout=limit
            )
            printed, ending = ran.stdout, ran.returncode and ["FAILED", "", "It crashed."]
        except subprocess.TimeoutExpired as stop:
            printed, ending = (
                stop.stdout or b"",
                ["unfinished", PIECE_SECONDS, "Run it again: builds are kept."],
            )
        rows += [json.loads(line) for line in printed.splitlines() if line.startswith(b"[")]
        rows += [[name, "", *ending]] if ending else []
    text = table(["Piece", "Check", "Outcome", "Seconds", "What was seen"], rows)
    write_whole(OUT / "table.md", text + "\n")
    if any(row[0] in INVESTIGATIONS and row[2] != "skipped" for row in rows):
        subprocess.run([*WORKBOOK, "report", str(OUT), "--zip"], stdout=sys.stderr)
    print(text)
    return any(row[2] == "FAILED" for row in rows)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
