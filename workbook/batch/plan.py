"""An investigation ready to run: its points, and what is expected of them."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbook.evidence.notebooks import Notebook
from workbook.evidence.records import Record
from workbook.files import digest

DEFAULT_TIMEOUT = 3600.0


@dataclass(frozen=True)
class Point:
    parameters: dict[str, Any]
    axes: tuple[str, ...] = ()
    kernel: dict[str, Any] | None = None  # the arguments of the subject that the kernel runs in
    expected: dict[str, str] = field(default_factory=dict)  # claim to verdict

    @property
    def id(self) -> str:
        """A file name that no parameter can steer out of its folder."""
        words = "-".join(str(self.parameters[axis]) for axis in self.axes)
        slug = re.sub(r"[^A-Za-z0-9.]+|\.{2,}", "-", words)[:60].strip("-.")
        return f"{slug or 'point'}-{digest(self.parameters)[:10]}"

    @property
    def label(self) -> str:
        return ", ".join(f"{axis}={shown(self.parameters[axis])[:40]}" for axis in self.axes)

    @property
    def needs_gpu(self) -> bool:
        devices = (str(value) for key, value in self.parameters.items() if "device" in key)
        return any(re.fullmatch(r"cuda(:\d+)?|gpu|mps", device) for device in devices)

    def mismatches(self, record: Record) -> list[str]:
        verdicts = {claim["id"]: claim["verdict"] for claim in record["claims"]}
        absent = "skipped" if record["status"] == "skipped" else "no such claim"
        return [
            f"{claim}: expected {expected}, got {verdicts.get(claim, absent)}"
            for claim, expected in self.expected.items()
            if verdicts.get(claim, absent) != expected
        ]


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
    passed_over: frozenset[str] = frozenset()  # the ids of the points that --only leaves out


def shown(value: Any) -> str:
    """As text that a reader can see, even if it is empty."""
    return as_text(value) or '""'


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
