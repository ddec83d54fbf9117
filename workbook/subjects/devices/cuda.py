"""NVIDIA GPUs, and the CUDA build of each framework."""

import os
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from workbook.environments.spec import Spec, exact_version, package_of
from workbook.errors import Skipped
from workbook.subjects.devices.kind import DeviceKind, Hardware, library_path


@dataclass(frozen=True)
class Build:
    releases: str
    extras: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    newest_gpu: float = 99  # the highest compute capability that it has kernels for
    lack: str = ""  # why there is no such build


NAMES = {"tensorflow-cpu": "tensorflow", "paddlepaddle": "paddlepaddle-gpu"}
PADDLE_3 = (
    "Paddle publishes its CUDA builds from 3.0 only on its own index. Pin 2.6.2, or install one "
    "and give that interpreter as the subject's Python"
)
# The first build whose releases hold the pin applies; with no pin, the last.
BUILDS = {
    "torch": [
        Build("<1.13", newest_gpu=7.5),
        Build("<2.1", newest_gpu=8.9),
        Build("<2.8", newest_gpu=9.0),
        Build(""),
    ],
    "tensorflow": [
        Build("<2.12", conda=("cudatoolkit=11.2", "cudnn=8")),
        Build("<2.14", conda=("cudatoolkit=11.8", "cudnn=8")),
        Build("", extras=("and-cuda",)),
    ],
    "paddlepaddle-gpu": [
        Build("<2.5", conda=("cudatoolkit=10.2", "cudnn=8", "nccl"), newest_gpu=7.5),
        Build("<3", conda=("cudatoolkit=11.8", "cudnn=8", "nccl"), newest_gpu=9.0),
        Build("", lack=PADDLE_3),
    ],
}


class Cuda(DeviceKind):
    needs_gpu = numbered = True

    def probe(self, number: int) -> Hardware:
        if number >= len(gpus := nvidia_gpus()):
            name, found = f"cuda:{number}" if number else "cuda", f"only {len(gpus)}"
            raise Skipped(
                f"{name} needs an NVIDIA GPU, and this machine has {found if gpus else 'none'}"
            )
        return gpus[number]

    def count(self) -> int:
        return len(nvidia_gpus())

    def adapt(self, spec: Spec, hardware: Hardware) -> Spec:
        torch = [
            found for text in spec.conda if (found := re.match(r"pytorch-cpu=*([\d.]*)", text))
        ]
        conda = [text for text in spec.conda if not text.startswith("pytorch-cpu")]
        pip = []
        for text in [*spec.pip, *(f"torch=={m[1]}" if m[1] else "torch" for m in torch)]:
            requirement = Requirement(text)
            requirement.name = NAMES.get(package_of(text), package_of(text))
            build = _build(requirement.name, exact_version(text), hardware)
            requirement.extras |= set(build.extras)
            pip.append(str(requirement))
            conda += build.conda
        return replace(spec, pip=tuple(pip), conda=tuple(conda))

    def variables(self, number: int, prefix: Path) -> dict[str, str]:
        own = library_path(prefix / "lib") if any(prefix.glob("lib/libcudart.so*")) else {}
        # The chosen GPU comes first, so that it is the one that plain "cuda" means.
        gpus = nvidia_gpus()
        visible = ",".join(gpu.uuid for gpu in [gpus.pop(number), *gpus])
        chosen = {"CUDA_VISIBLE_DEVICES": visible, "WORKBOOK_DEVICE": "cuda"} if number else {}
        order = {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}  # as nvidia-smi counts
        return super().variables(number, prefix) | order | chosen | own


def _build(name: str, version: Version | None, gpu: Hardware) -> Build:
    builds = BUILDS.get(name, [Build("")])
    fitting = (one for one in builds if version and version in SpecifierSet(one.releases, True))
    build = next(fitting, builds[-1])
    if build.lack:
        raise Skipped(build.lack)
    if gpu.capability > build.newest_gpu:
        raise Skipped(
            f"the CUDA build of {name} {version} supports compute capability up to "
            f"{build.newest_gpu}, and the {gpu.name} has {gpu.capability}"
        )
    return build


def nvidia_gpus() -> list[Hardware]:
    query = "--query-gpu=index,uuid,name,driver_version,compute_cap"
    try:
        command = ["nvidia-smi", query, "--format=csv,noheader"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
        rows = [line.split(", ") for line in listing.stdout.splitlines()]
        gpus = [
            (row[:2], Hardware(row[2], f"NVIDIA {row[3]}", float(row[4]), row[1])) for row in rows
        ]
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return []
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is None or visible.startswith("MIG-"):
        return [gpu for _, gpu in gpus]
    return [
        gpu
        for wanted in filter(None, visible.split(","))
        for (number, uuid), gpu in gpus
        if wanted == number or (wanted.startswith("GPU-") and uuid.startswith(wanted))
    ]
