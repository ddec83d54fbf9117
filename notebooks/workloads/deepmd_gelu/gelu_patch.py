"""For the notebook's own kernel: each release as a subject, and the patch, built from its sdist."""

from __future__ import annotations

import atexit
import shutil
import subprocess
import tempfile
from pathlib import Path

import workbook as wb

SERIES_2 = ["numpy==1.23.5", "protobuf==3.19.6", "dargs==0.3.5"]
# Each wheel loads only beside the TensorFlow that it was built for.
RELEASES = {
    "2.1.5": ("3.10", ["tensorflow-cpu==2.10.0", *SERIES_2]),
    "2.2.0b0": ("3.10", ["tensorflow-cpu==2.11.0", *SERIES_2]),
    "2.2.0": ("3.10", ["tensorflow-cpu==2.11.0", *SERIES_2]),
    "3.2.0": ("3.11", ["tensorflow-cpu==2.21.0", "numpy==2.4.6", "protobuf==7.37.1"]),
}
GELU = "source/lib/src/gelu.cc"
HEADERS = ["source/lib/include/gelu.h", "source/lib/include/device.h"]
CALLS = [
    "value_block(out + at, xx + at",
    "gradient_block(out + at, xx + at, dy + at",
    "second_block(out + at, xx + at, dy + at, dy_2 + at",
]


def deepmd(release: str, device: str = "cpu", threads: int = 1) -> wb.Subject:
    if release not in RELEASES:
        raise ValueError(f"No pins are known for {release}. Add them to RELEASES in gelu_patch.py.")
    python, pins = RELEASES[release]
    env = {"OMP_NUM_THREADS": threads, "TF_INTRA_OP_PARALLELISM_THREADS": threads}
    env = {**env, "TF_INTER_OP_PARALLELISM_THREADS": 1} if device == "cpu" else {}
    return wb.Subject(f"deepmd-kit=={release}", *pins, python=python, env=env, device=device)


def vectorizing(release: str) -> wb.Patch:
    """Each loop goes over blocks, so that any OpenMP directive above it still holds."""
    patch = wb.Patch(GELU, wb.source_file(f"deepmd-kit=={release}", GELU))
    for done, call in enumerate(CALLS):
        later = rf"(?:(?:(?!for \(int ii).)*for \(int ii){{{len(CALLS) - done - 1}}}"
        loop = rf"^  for \(int ii(?:(?!^  \}}).)*^  \}}(?={later})"
        body = f"    {call}, std::min(BLOCK, size - at));"
        patch = patch.replace(
            loop, f"  for (int_64 at = 0; at < size; at += BLOCK) {{\n{body}\n  }}"
        )
    blocks = Path(__file__).with_name("gelu_blocks.h").read_text()
    return patch.replace(r'(?<=#include "device\.h"\n)', f"\n{blocks}")


def build(patch: wb.Patch, release: str) -> str:
    """Compile the patched file beside its own headers. Returns the library's path."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for header in HEADERS:
        (folder / Path(header).name).write_text(wb.source_file(f"deepmd-kit=={release}", header))
    (folder / "gelu.cc").write_text(patch.text)
    command = ["c++", "-O3", "-shared", "-fPIC", "gelu.cc", "-o", "libgelu.so"]
    subprocess.run(command, cwd=folder, check=True)
    return str(folder / "libgelu.so")
