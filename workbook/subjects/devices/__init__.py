"""The table of device kinds, and a device by its name."""

from dataclasses import dataclass
from pathlib import Path

from workbook.environments.spec import Spec
from workbook.errors import InputError, Skipped, suggest
from workbook.subjects import preparing
from workbook.subjects.devices import cuda, processors, vulkan
from workbook.subjects.devices.kind import DeviceKind, Hardware

KINDS: dict[str, DeviceKind] = {
    "cpu": processors.Cpu(),
    "cuda": cuda.Cuda(),
    "mps": processors.Mps(),
    "lavapipe": vulkan.Lavapipe(),
    "gpu": vulkan.Gpu(),
}


@dataclass(frozen=True)
class Device:
    name: str | None
    kind: DeviceKind
    number: int = 0

    def probe(self) -> Hardware:
        try:
            return self.kind.probe(self.number)
        except Skipped:
            if preparing.is_on():  # the node that has the network often has no GPU
                return Hardware(str(self.name))
            raise

    def adapt(self, spec: Spec) -> Spec:
        return self.kind.adapt(spec, self.probe())

    def variables(self, prefix: Path) -> dict[str, str]:
        variables = {"WORKBOOK_DEVICE": self.name} if self.name else {}
        return variables | self.kind.variables(self.number, prefix)


def named(name: str | None) -> Device:
    if name is None:
        return Device(None, DeviceKind())
    word, colon, number = str(name).partition(":")
    is_numbered = word in KINDS and KINDS[word].numbered and number.isdigit()
    if word not in KINDS or (colon and not is_numbered):
        raise InputError(f"There is no device '{name}'. {suggest(str(name), KINDS)}")
    return Device(name, KINDS[word], int(number or 0))
