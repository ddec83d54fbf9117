"""Our own data classes, as files in the cache that only their owner can reach."""

import pickle
from dataclasses import is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any, TypeVar

from workbook.files import write_whole

T = TypeVar("T")
OTHER_CLASSES = ("Subject", "Workload", "PosixPath", "date")


class _DataOnly(pickle.Unpickler):
    """A run may write to the cache, so what is read from there can call no function."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in ("workbook", "pathlib", "datetime"):
            found = super().find_class(module, name)
            is_data = isinstance(found, type) and issubclass(found, tuple | str | Enum)
            if is_data or is_dataclass(found) or name in OTHER_CLASSES:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is no data")


def save(file: Path, value: object, format: int) -> None:
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_whole(file, pickle.dumps((format, value)))


def load(file: Path, expected: type[T], format: int) -> T | None:
    """None if it is missing, damaged or of another format."""
    try:
        with file.open("rb") as opened:
            found, value = _DataOnly(opened).load()
    except Exception:  # a damaged pickle can raise any
        return None
    return value if found == format and isinstance(value, expected) else None
