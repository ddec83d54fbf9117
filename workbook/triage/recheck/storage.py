"""The last answer of each output folder. It holds the user's data, so it lies in their cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from workbook.errors import InputError
from workbook.files import cache_folder, digest
from workbook.records.model import Parameters
from workbook.subjects import pickles
from workbook.triage.recheck.baseline import Baseline

FORMAT = 1
ASK_AGAIN = "Run `workbook compare` or `workbook why` on the code as it was before your fix."


@dataclass(frozen=True)
class LastAnswer:
    name: str  # of its folder among the outputs
    typed: str  # its command
    working: Path
    allow_write: Sequence[str]
    parameters: Parameters  # of its notebook
    baselines: Sequence[Baseline]


def save(answer: LastAnswer, out: Path) -> None:
    file = _file(out)
    file.unlink(missing_ok=True)  # or a full disk would leave an earlier answer as the last
    pickles.save(file, answer, FORMAT)


def load(out: Path) -> LastAnswer:
    missing = InputError(
        f"There is no answer to recheck in {out.absolute()}. {ASK_AGAIN} If you gave that --out,"
        " give the same here."
    )
    if not _file(out).is_file():
        raise missing
    answer = pickles.load(_file(out), LastAnswer, FORMAT)
    if not answer:
        raise InputError(
            f"The last answer in {out.absolute()} is damaged, or from another release of workbook."
            f" {ASK_AGAIN}"
        )
    if not (out / answer.name).is_dir():
        raise missing
    return answer


def _file(out: Path) -> Path:
    return cache_folder() / "answers" / digest(str(out.resolve()))
