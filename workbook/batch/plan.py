"""An investigation ready to run: its points, and what is expected of them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from workbook.files import digest
from workbook.records.ipynb import Notebook
from workbook.records.model import KernelEntry, Parameters, Record
from workbook.records.privacy import is_private
from workbook.subjects import devices
from workbook.subjects.subject import Subject
from workbook.text import shortened, shown

DEFAULT_TIMEOUT = 3600.0
HIDDEN_VALUE = "…"


@dataclass(frozen=True)
class Point:
    parameters: Parameters
    axes: tuple[str, ...] = ()
    kernel: KernelEntry | None = None  # the subject that the kernel runs in
    expected: dict[str, str] = field(default_factory=dict)  # claim to verdict
    labels: dict[str, str] = field(default_factory=dict)  # axis to the author's name for its value
    reported: bool = False
    control: bool = False

    @cached_property
    def id(self) -> str:
        """A file name that no parameter can steer out of its folder."""
        words = "-".join(
            str(value) for value in self._public_values.values() if value != HIDDEN_VALUE
        )
        slug = re.sub(r"[^A-Za-z0-9.]+|\.{2,}", "-", words)[:60].strip("-.")
        return f"{slug or 'point'}-{digest(self.parameters)[:10]}"

    @property
    def label(self) -> str:
        return ", ".join(
            f"{axis}={shortened(shown(value), 40)}" for axis, value in self._public_values.items()
        )

    @property
    def _public_values(self) -> Parameters:
        values = {axis: self.parameters[axis] for axis in self.axes}
        return {
            axis: HIDDEN_VALUE if is_private(axis, value) else value
            for axis, value in values.items()
        }

    @property
    def needs_gpu(self) -> bool:
        names = (str(value) for key, value in self.parameters.items() if "device" in key)
        gpus = [word for word, kind in devices.KINDS.items() if kind.needs_gpu]
        return any(name.partition(":")[0] in gpus for name in names)

    def mismatches(self, record: Record) -> Iterator[str]:
        verdicts = {claim["id"]: claim["verdict"] for claim in record["claims"]}
        for id, expected in self.expected.items():
            if id in verdicts or record["status"] != "ok":
                got = verdicts.get(id, record["status"])
                if got != expected:
                    yield f"{id}: expected {expected}, got {got}"
            else:
                yield (
                    f"{id}: there is no such claim. Remove it from `expect:`, or name one that the"
                    f" notebook made: {', '.join(verdicts) or 'it made none'}."
                )


@dataclass(frozen=True)
class Plan:
    name: str
    notebook: Notebook
    folder: Path  # the kernel's working folder
    points: list[Point]
    rerun: str  # the command
    timeout: float = DEFAULT_TIMEOUT
    memory: int | None = None
    files: tuple[Path, ...] = ()
    allow_write: tuple[str, ...] = ()
    params_file: Path | None = None
    idle_rules: tuple[str, ...] = ()  # entries of expect that match no point, even under --full
    passed_over: frozenset[str] = frozenset()  # the ids of the points that --only leaves out
    issue: str | None = None
    reported: str | None = None  # the reporter's set-up, in words


def kernel_subject(entry: KernelEntry, *more: str) -> Subject:
    pip = [*entry["pip"], *more]
    return Subject(*pip, python=entry["python"], conda=entry["conda"], env=entry["env"])
