"""The machine and the variables that bear on results, with nothing that names a person or host."""

import os
import platform
import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from typing_extensions import TypedDict

from workbook.credentials import SECRET
from workbook.files import digest

# Only variables known to affect numerics or speed: others may hold secrets.
RELEVANT = re.compile(
    r"(OMP|GOMP|KMP|MKL|OPENBLAS|BLIS|VECLIB|NUMEXPR|NUMBA|NPY|DNNL|ONEDNN|MALLOC|CUBLAS|CUDNN|XLA"
    r"|LP|VK|WGPU|FLAGS|ATEN|PYTORCH|JAX|POLARS|RAYON)_\w+|TF_(ENABLE|NUM|DETERMINISTIC|XLA)\w*|GLIBC_TUNABLES"
    r"|TORCH_(ALLOW|BLAS|LINALG|CUDNN|MKLDNN|COMPILE|DISABLE)_\w+|TORCH(DYNAMO|INDUCTOR)_(?!\w*DIR)\w+"
    r"|CUDA_(VISIBLE_DEVICES|LAUNCH_BLOCKING)|NVIDIA_TF32_OVERRIDE|LD_(PRELOAD|LIBRARY_PATH)"
    r"|PYTHON(HASHSEED|MALLOC|OPTIMIZE|_GIL|_JIT)"
)


class Machine(TypedDict):
    id: str  # tells two like machines apart without naming either
    processor: str
    cores: int
    memory_gib: int
    system: str
    libc: str


def relevant_variables(environment: Mapping[str, str]) -> dict[str, str]:
    names = filter(RELEVANT.fullmatch, sorted(environment))
    return {name: environment[name] for name in names if not SECRET.search(name)}


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # macOS lacks it
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@cache
def describe() -> Machine:
    facts: Machine = {
        "id": "",
        "processor": _processor(),
        "cores": cores(),
        "memory_gib": round(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30),
        "system": f"{platform.system()} {platform.release().split('-')[0]} {platform.machine()}",
        "libc": " ".join(platform.libc_ver()).strip(),
    }
    without_id = {key: value for key, value in facts.items() if key != "id"}
    return facts | {"id": digest([platform.node(), without_id])[:6]}


def _processor() -> str:
    with suppress(OSError, subprocess.SubprocessError):
        if platform.system() == "Darwin":
            command = ["sysctl", "-n", "machdep.cpu.brand_string"]
            return subprocess.check_output(command, text=True).strip()
        text = Path("/proc/cpuinfo").read_text()
        info = dict(re.findall(r"^(model name|cpu family|model)\s*: (.*)$", text, re.M))
        if info.keys() == {"model name", "cpu family", "model"}:
            return f"{info['model name']} (family {info['cpu family']}, model {info['model']})"
    return platform.machine()
