"""The last answer of each output folder. It holds the user's data, so it lies in their cache."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any

from workbook.errors import InputError
from workbook.files import cache_folder, digest, write_whole
from workbook.records.model import Parameters
from workbook.triage.recheck.baseline import Baseline

FORMAT = 1
OTHER_CLASSES = ("Subject", "Workload", "PosixPath", "date")
ASK_AGAIN = "Run `workbook compare` or `workbook why` on the code as it was before your fix."


@dataclass(frozen=True)
class LastAnswer:
    name: str  # of its folder among the outputs
    typed: str  # its command
    working: Path
    allow_write: Sequence[str]
    parameters: Parameters  # of its notebook
    baselines: Sequence[Baseline]


class _DataOnly(pickle.Unpickler):
    """A run may write to the cache, so what is read from there can call no function."""

    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in ("workbook", "pathlib", "datetime"):
            found = super().find_class(module, name)
            is_data = isinstance(found, type) and issubclass(found, tuple | str | Enum)
            if is_data or is_dataclass(found) or name in OTHER_CLASSES:
                return found
        raise pickle.UnpicklingError(f"{module}.{name} is no data")


def save(answer: LastAnswer, out: Path) -> None:
    file = _file(out)
    file.unlink(missing_ok=True)  # or a full disk would leave an earlier answer as the last
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_whole(file, pickle.dumps((FORMAT, answer)))


def load(out: Path) -> LastAnswer:
    missing = InputError(
        f"There is no answer to recheck in {out.absolute()}. {ASK_AGAIN} If you gave that --out,"
        " give the same here."
    )
    if not _file(out).is_file():
        raise missing
    try:
        with _file(out).open("rb") as file:
            version, answer = _DataOnly(file).load()
    except Exception:  # a damaged pickle can raise any
        version = answer = None
    if version != FORMAT or not isinstance(answer, LastAnswer):
        raise InputError(
            f"The last answer in {out.absolute()} is damaged, or from another release of workbook."
            f" {ASK_AGAIN}"
        )
    if not (out / answer.name).is_dir():
        raise missing
    return answer


def _file(out: Path) -> Path:
    return cache_folder() / "answers" / digest(str(out.resolve()))
