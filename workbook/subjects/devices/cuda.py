"""NVIDIA GPUs, and the CUDA build of each framework."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from workbook.environments.spec import Spec, package_of
from workbook.errors import Skipped
from workbook.subjects.devices.kind import DeviceKind, Hardware, library_path


@dataclass(frozen=True)
class Build:
    """What the CUDA build on PyPI needs, from one release until the next entry's."""

    since: str
    name: str = ""  # if it is another package
    extras: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    gpus: tuple[float, float] = (0, 99)  # the compute capabilities that it has kernels for
    driver: int = 0  # the oldest that it runs on
    unavailable: str = ""  # why there is no such build


MAX_CAUSE_LENGTH = 300
CUDA_NAMES = {"tensorflow-cpu": "tensorflow", "paddlepaddle": "paddlepaddle-gpu"}
PADDLE_3 = (
    "Paddle publishes its CUDA builds from 3.0 only on its own index. Pin 2.6.2, or install one "
    "and give that interpreter as the subject's Python"
)
OLD_JAX = (
    "JAX before 0.4.26 has its CUDA builds only on its own index. Install one, and give that"
    " interpreter"
)
OLD_CUPY = (
    "CuPy before 11 has a package for each release of CUDA. Install one, and give that interpreter"
)
PTXAS = ("nvidia-cuda-nvcc-cu11==11.8.89",)  # XLA needs its ptxas and libdevice, which conda lacks
BUILDS = {
    "torch": [
        Build("0", gpus=(0, 7.5)),
        Build("1.13", gpus=(0, 8.9), driver=450),
        Build("2.1", gpus=(5.0, 9.0), driver=525),
        Build("2.8", gpus=(7.0, 99), driver=525),
        Build("2.11", gpus=(7.5, 99), driver=580),
    ],
    # On a newer GPU these would compile their kernels first, for half an hour or more.
    "tensorflow": [
        Build("0", name="tensorflow-gpu", conda=("cudatoolkit=10.0", "cudnn=7"), gpus=(0, 7.5)),
        Build("2.1", conda=("cudatoolkit=10.1", "cudnn=7"), gpus=(0, 7.5)),
        Build("2.4", conda=("cudatoolkit=11.0", "cudnn=8"), tools=PTXAS, gpus=(0, 8.9), driver=450),
        Build("2.5", conda=("cudatoolkit=11.2", "cudnn=8"), tools=PTXAS, gpus=(0, 8.9), driver=450),
        Build(
            "2.12", conda=("cudatoolkit=11.8", "cudnn=8"), tools=PTXAS, gpus=(0, 8.9), driver=450
        ),
        Build("2.14", extras=("and-cuda",), driver=450),
        Build("2.15", extras=("and-cuda",), driver=525),
    ],
    "paddlepaddle-gpu": [
        Build("0", conda=("cudatoolkit=10.2", "cudnn=8", "nccl"), gpus=(0, 7.5)),
        Build("2.5", conda=("cudatoolkit=11.8", "cudnn=8", "nccl"), gpus=(6.1, 8.9), driver=450),
        Build("3", unavailable=PADDLE_3),
    ],
    "jax": [Build("0", unavailable=OLD_JAX), Build("0.4.26", extras=("cuda12",), driver=525)],
    "cupy": [
        Build("0", unavailable=OLD_CUPY),
        Build("11", name="cupy-cuda11x", conda=("cudatoolkit=11.8",), gpus=(0, 9.0), driver=450),
        Build("14", name="cupy-cuda12x", extras=("ctk",), driver=525),
    ],
}


class Cuda(DeviceKind):
    needs_gpu = numbered = True

    def probe(self, number: int) -> Hardware:
        gpus = nvidia_gpus()
        if number >= len(gpus):
            name = f"cuda:{number}" if number else "cuda"
            present = f"only {len(gpus)}" if gpus else "none"
            raise Skipped(f"{name} needs an NVIDIA GPU, and this machine has {present}")
        return gpus[number]

    def count(self) -> int:
        return len(nvidia_gpus())

    def adapt(self, spec: Spec, hardware: Hardware) -> Spec:
        conda = [text for text in spec.conda if not text.startswith("pytorch-cpu")]
        torch = [_as_pip(text) for text in spec.conda if text.startswith("pytorch-cpu")]
        pip, tools = [], list(spec.tools)
        for text in [*spec.pip, *torch]:
            requirement = Requirement(text)
            name = CUDA_NAMES.get(package_of(text), package_of(text))
            build = _choose_build(name, requirement, hardware)
            requirement.name = build.name or name
            requirement.extras |= set(build.extras)
            pip.append(str(requirement))
            conda += build.conda
            tools += build.tools
        if (tuple(pip), tuple(conda)) != (spec.pip, spec.conda):  # other builds have other needs
            spec = replace(spec, is_resolved=False)
        return replace(spec, pip=tuple(pip), conda=tuple(conda), tools=tuple(tools))

    def variables(self, number: int, prefix: Path) -> dict[str, str]:
        variables = super().variables(number, prefix)
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # as nvidia-smi counts
        gpus = nvidia_gpus()
        if 0 < number < len(gpus):
            chosen = gpus.pop(number)
            # The chosen GPU comes first, so that it is the one that plain "cuda" means.
            variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in [chosen, *gpus])
            variables["WORKBOOK_DEVICE"] = "cuda"
        if any(prefix.glob("lib/libcudart.so*")):  # it has conda's toolkit
            variables |= library_path(prefix / "lib")
            for folder in prefix.glob("lib/*/site-packages/nvidia/cuda_nvcc"):
                flags = f"--xla_gpu_cuda_data_dir={folder} {os.environ.get('XLA_FLAGS', '')}"
                variables["XLA_FLAGS"] = flags.strip()
        return variables


def _as_pip(conda: str) -> str:
    """pytorch-cpu as torch, with the same versions."""
    versions = conda.removeprefix("pytorch-cpu").strip()
    if exact := re.match(r"=*(\d[\d.*]*)", versions):
        # To conda, 1.2 means the latest 1.2.
        loose = exact[1].count(".") < 2 and "*" not in exact[1]
        return f"torch=={exact[1]}{'.*' if loose else ''}"
    return f"torch{versions.partition(' ')[0]}"


def _choose_build(name: str, requirement: Requirement, gpu: Hardware) -> Build:
    """Of the newest release that the requirement allows."""
    named = [Version(clause.version.removesuffix(".*")) for clause in requirement.specifier]
    is_particular = any(version.local or version.is_postrelease for version in named)
    if name not in BUILDS or requirement.url or is_particular:
        return Build("0")  # a build that the user chose, such as +cu111, is taken as it is
    starts = [Version(build.since) for build in BUILDS[name]]
    allowed = list(requirement.specifier.filter([*starts, *named], prereleases=True))
    newest = max(allowed) if allowed else min(named or starts)
    begun = [
        build for build in BUILDS[name] if Version(build.since) <= Version(newest.base_version)
    ]
    about = f"the CUDA build of {name}{requirement.specifier}".replace("==", " ")
    _require_support(begun[-1], gpu, about)
    return begun[-1]


def _require_support(build: Build, gpu: Hardware, about: str) -> None:
    if build.unavailable:
        raise Skipped(build.unavailable)
    lowest, highest = build.gpus
    if gpu.capability and not lowest <= gpu.capability <= highest:
        limit = f"up to {highest}" if gpu.capability > highest else f"from {lowest}"
        raise Skipped(
            f"{about} supports compute capability {limit}, and the {gpu.name} has {gpu.capability}"
        )
    driver = re.search(r"\d+", gpu.driver)
    if driver and int(driver[0]) < build.driver:
        raise Skipped(
            f"{about} needs driver {build.driver} or later, and this machine has {gpu.driver}"
        )


def nvidia_gpus() -> list[Hardware]:
    """Those that CUDA would see. Raises Skipped if nvidia-smi is there and cannot say."""
    if not shutil.which("nvidia-smi"):
        return []
    try:
        rows = _query("index,uuid,name,driver_version,compute_cap")
    except Skipped:  # older drivers do not know the last field
        rows = [[*row, "0"] for row in _query("index,uuid,name,driver_version")]
    gpus = {}
    for number, uuid, name, driver, stated in rows:
        capability = float(stated) if stated[0].isdigit() else 0
        gpus[number] = Hardware(name, f"NVIDIA {driver}", capability, uuid)
    return _visible(gpus)


def _visible(gpus: dict[str, Hardware]) -> list[Hardware]:
    """Those that CUDA_VISIBLE_DEVICES names, by number or by the start of a UUID, in its order."""
    setting = os.environ.get("CUDA_VISIBLE_DEVICES")
    if setting is None:
        return list(gpus.values())
    if setting.startswith("MIG-"):  # a process can use only one slice
        return list(gpus.values())[:1]
    visible = []
    for word in map(str.strip, setting.split(",")):
        gpu = gpus.get(word)
        if word.startswith("GPU-"):
            gpu = next((known for known in gpus.values() if known.uuid.startswith(word)), None)
        if not gpu:
            break  # as CUDA does
        visible.append(gpu)
    return visible


def _query(fields: str) -> list[list[str]]:
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    try:
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    except (OSError, subprocess.SubprocessError) as error:
        raise Skipped(f"nvidia-smi failed: {error}") from None
    rows = [line.split(", ") for line in result.stdout.splitlines()]
    if result.returncode or any(len(row) != len(fields.split(",")) for row in rows):
        cause = " ".join((result.stdout + result.stderr).split())[:MAX_CAUSE_LENGTH]
        raise Skipped(f"nvidia-smi failed: {cause}")
    return rows
