"""What workbook must know about one kind of device."""

import os
from dataclasses import dataclass
from pathlib import Path

from workbook.environments.spec import Spec

# Both sides hold a GPU at once, and these frameworks would each take most of its memory.
SHARE_GPU_MEMORY = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}


@dataclass(frozen=True)
class Hardware:
    name: str
    driver: str = ""
    capability: float = 0
    uuid: str = ""


class DeviceKind:
    """As it stands, the processor of a machine that is left as it is."""

    needs_gpu = False
    numbered = False  # whether NAME:N picks one of several
    # Who knows when the device has finished: a framework that the agent knows, or the workload.
    waits = "framework"

    def probe(self, number: int) -> Hardware:
        """The device, found without any download. Raises Skipped if it is absent."""
        return Hardware("CPU")

    def count(self) -> int | None:
        """How many there are, if a workload can use several."""
        return None

    def adapt(self, spec: Spec, hardware: Hardware) -> Spec:
        """Swap CPU builds for this device's. Raises Skipped where there is none."""
        return spec

    def variables(self, number: int, prefix: Path) -> dict[str, str]:
        """Install the driver if it is ours to install, and give the subject's variables."""
        return {name: os.environ.get(name, value) for name, value in SHARE_GPU_MEMORY.items()}


def library_path(folder: Path) -> dict[str, str]:
    inherited = os.environ.get("LD_LIBRARY_PATH")
    return {"LD_LIBRARY_PATH": f"{folder}:{inherited}" if inherited else str(folder)}
