"""Whether a device is here, the build of each framework that it needs, and its variables."""

import ctypes.util
import os
import platform
import re
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook.errors import InputError, Skipped, suggest
from workbook.subjects import machine, store
from workbook.subjects.spec import Spec, exact_version

KINDS = ("cpu", "cuda", "mps", "lavapipe", "gpu")
LAVAPIPE = Spec(conda=("mesa-lavapipe", "libvulkan-loader"))
VULKAN_LOADER = Spec(conda=("libvulkan-loader",))
# Wheels before this release have no kernels for a compute capability above this one.
NEWEST_GPU = {
    "torch": [("1.13", 7.5), ("2.1", 8.9), ("2.8", 9.0)],
    "paddlepaddle-gpu": [("2.5", 7.5), ("3", 9.0)],
}


@dataclass(frozen=True)
class Device:
    name: str
    driver: str = ""
    capability: float = 0


def checked(device: str | None) -> str | None:
    if device is None or device in KINDS or re.fullmatch(r"cuda:\d+", str(device)):
        return device
    raise InputError(f"There is no device '{device}'. {suggest(str(device), KINDS)}")


def probe(device: str | None) -> Device:
    """The device, found without any download. Raises Skipped if it is absent."""
    kind, _, number = (device or "cpu").partition(":")
    system = platform.system()
    if kind == "cuda":
        gpus = nvidia_gpus()
        if int(number or 0) >= len(gpus):
            found = f"only {len(gpus)}" if gpus else "none"
            raise Skipped(f"{device} needs an NVIDIA GPU, and this machine has {found}")
        return gpus[int(number or 0)]
    if kind == "mps":
        if (system, platform.machine()) != ("Darwin", "arm64"):
            raise Skipped("mps needs a Mac with Apple silicon")
        return Device(machine.describe()["processor"], f"macOS {platform.mac_ver()[0]}")
    if kind in ("gpu", "lavapipe") and system != "Linux":
        raise Skipped(f"{device} is a Vulkan device, which needs Linux")
    if kind == "gpu":
        if not (gpus := nvidia_gpus() or _render_nodes()):
            raise Skipped("gpu needs a GPU with a Vulkan driver, and this machine has none")
        return gpus[0]
    if kind == "lavapipe":
        driver = store.lookup(LAVAPIPE.key)
        version = driver.packages()["mesa-lavapipe"] if driver else "not yet installed"
        return Device("lavapipe (Vulkan on the CPU)", f"Mesa {version}")
    return Device("CPU")


def nvidia_gpus() -> list[Device]:
    query = "--query-gpu=index,uuid,name,driver_version,compute_cap"
    try:
        command = ["nvidia-smi", query, "--format=csv,noheader"]
        listing = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
        rows = [line.split(", ") for line in listing.stdout.splitlines()]
        gpus = [(row[:2], Device(row[2], f"NVIDIA {row[3]}", float(row[4]))) for row in rows]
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


def _render_nodes() -> list[Device]:
    drivers = Path("/sys/class/drm").glob("renderD*/device/driver")
    usable = [link for link in drivers if os.access(f"/dev/dri/{link.parts[-3]}", os.W_OK)]
    return [Device(f"GPU at {link.parts[-3]}", link.resolve().name) for link in usable]


def build_for(spec: Spec, device: str | None) -> Spec:
    """Swap CPU builds for the device's. Raises Skipped where there is none for this GPU."""
    found = probe(device)
    if not (device or "").startswith("cuda"):
        return spec
    torch = [match for text in spec.conda if (match := re.match(r"pytorch-cpu=*([\d.]*)", text))]
    conda = [text for text in spec.conda if not text.startswith("pytorch-cpu")]
    pip = []
    for text in [*spec.pip, *(f"torch=={m[1]}" if m[1] else "torch" for m in torch)]:
        requirement, version = Requirement(text), exact_version(text)
        name: str = canonicalize_name(requirement.name)
        if name in ("tensorflow", "tensorflow-cpu"):
            name = "tensorflow"
            if version and version < Version("2.14"):
                toolkit = "11.2" if version < Version("2.12") else "11.8"
                conda += [f"cudatoolkit={toolkit}", "cudnn=8"]
            else:
                requirement.extras.add("and-cuda")
        elif name == "paddlepaddle":
            if not version or version >= Version("3"):
                raise Skipped(
                    "Paddle publishes its CUDA builds from 3.0 only on its own index. Pin 2.6.2, "
                    "or install one and give that interpreter as the subject's Python"
                )
            name = "paddlepaddle-gpu"
            conda += [f"cudatoolkit={'11.8' if version >= Version('2.5') else '10.2'}"]
            conda += ["cudnn=8", "nccl"]
        for before, newest in NEWEST_GPU.get(name, []):
            if version and version < Version(before) and found.capability > newest:
                raise Skipped(
                    f"the CUDA build of {name} {version} supports compute capability up to "
                    f"{newest}, and the {found.name} has {found.capability}"
                )
        requirement.name = name
        pip.append(str(requirement))
    return replace(spec, pip=tuple(pip), conda=tuple(conda))


def prepare(device: str | None, prefix: Path) -> tuple[Device, dict[str, str]]:
    """Install the device's driver if it is ours to install, and give its variables."""
    variables = {"WORKBOOK_DEVICE": device} if device else {}
    libraries = None
    if device == "cpu":
        variables["CUDA_VISIBLE_DEVICES"] = ""
    elif device == "lavapipe":
        driver = store.ensure(LAVAPIPE)
        icd = str(next(driver.prefix.glob("share/vulkan/icd.d/lvp_icd*.json")))
        variables |= {"VK_ICD_FILENAMES": icd, "VK_DRIVER_FILES": icd}
        libraries = driver.prefix / "lib"
    elif device == "gpu" and not ctypes.util.find_library("vulkan"):
        libraries = store.ensure(VULKAN_LOADER).prefix / "lib"
    elif device and device.startswith("cuda"):
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # the order in which nvidia-smi counts
        libraries = prefix / "lib" if any(prefix.glob("lib/libcudart.so*")) else None
    if libraries:
        inherited = os.environ.get("LD_LIBRARY_PATH")
        variables["LD_LIBRARY_PATH"] = f"{libraries}:{inherited}" if inherited else str(libraries)
    return probe(device), variables
