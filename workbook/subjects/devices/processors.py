"""The processor alone, and the GPU inside Apple's."""

import platform
from pathlib import Path

from workbook.errors import Skipped
from workbook.host import machine
from workbook.subjects.devices.kind import DeviceKind, Hardware


class Cpu(DeviceKind):
    def variables(self, number: int, prefix: Path) -> dict[str, str]:
        return {"CUDA_VISIBLE_DEVICES": ""}


class Mps(DeviceKind):
    needs_gpu = True

    def probe(self, number: int) -> Hardware:
        if (platform.system(), platform.machine()) != ("Darwin", "arm64"):
            raise Skipped("mps needs a Mac with Apple silicon")
        return Hardware(machine.describe()["processor"], f"macOS {platform.mac_ver()[0]}")
