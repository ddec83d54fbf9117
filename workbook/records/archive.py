"""An output folder: each point's record and executed notebook, and the list of points planned.

DIR/NAME/plan.json, POINT.json, POINT.ipynb, last-good/POINT.json, last-good/POINT.ipynb
"""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from pydantic import TypeAdapter, ValidationError

from workbook.errors import DamagedFile, InputError
from workbook.files import digest, file_digest, write_whole
from workbook.records import extraction, ipynb, owned, staleness
from workbook.records.ipynb import Notebook
from workbook.records.model import FORMAT, KEY, PlannedPoint, Record, StoredPlan
from workbook.records.privacy import POINT_ID, scrub_notebook

PLAN, LAST_GOOD = "plan.json", "last-good"
PLAN_OPENING = b'{\n "format": '  # as `save_plan` writes it
# Authors label things with numbers too.
_RECORDS = TypeAdapter(list[Record], config={"coerce_numbers_to_str": True})
_PLAN = TypeAdapter(StoredPlan)


@dataclass(frozen=True, eq=False)
class Stored:
    """A record, and the executed notebook that it came from."""

    record: Record
    notebook: Path
    planned: PlannedPoint | None = None


def save(folder: Path, point: str, notebook: Notebook) -> Stored:
    """The notebook goes first, and the record holds its digest, so a half-done save shows."""
    path = folder / f"{point}.ipynb"
    record = cast(Record, extraction.from_notebook(notebook, folder.name))
    with owned.locked(folder.parent):
        earlier = intact(folder, point)
        if record["status"] != "ok" and earlier and earlier.record["status"] == "ok":
            _copy(folder, folder / LAST_GOOD, point)
        _keep_edits(folder, point)
        write_whole(path, json.dumps(notebook, indent=1).encode())
        record |= {"notebook": path.name, "notebook_digest": file_digest(path)}
        record["checksum"] = _checksum(record)
        write_whole(path.with_suffix(".json"), json.dumps(record, separators=(",", ":")))
        if record["status"] == "ok":
            _keep_edits(folder / LAST_GOOD, point)
            for suffix in (".json", ".ipynb"):
                (folder / LAST_GOOD / f"{point}{suffix}").unlink(missing_ok=True)
    return Stored(record, path)


def restore(folder: Path, point: str) -> None:
    """Put the last good record back in place of a failed one."""
    with owned.locked(folder.parent):
        _copy(folder / LAST_GOOD, folder, point)


def _keep_edits(folder: Path, point: str) -> None:
    """Set aside whichever of a point's files is not as it was saved."""
    if intact(folder, point):
        return
    notebook, record_path = folder / f"{point}.ipynb", folder / f"{point}.json"
    record: Mapping[str, object] = {}
    with suppress(DamagedFile):
        record = _read_record(record_path)
    if os.path.lexists(notebook) and not _belong_together(record, notebook):
        owned.set_aside(notebook)
    if os.path.lexists(record_path) and not _checksum_holds(record):
        owned.set_aside(record_path)


def is_ours(path: str) -> bool:
    """Whether a file is a plan, a record beside one, or something that was set aside."""
    folder, name = os.path.split(path)
    if name == PLAN or (name.endswith(".json") and POINT_ID.fullmatch(name.removesuffix(".json"))):
        return _holds_a_run(folder.removesuffix(f"/{LAST_GOOD}"))
    return bool(owned.SET_ASIDE.search(name))


def _holds_a_run(folder: str) -> bool:
    with suppress(OSError), open(os.path.join(folder, PLAN), "rb") as file:
        return file.read(len(PLAN_OPENING)) == PLAN_OPENING
    return False


def intact(folder: Path, point: str) -> Stored | None:
    """A stored point, if both of its files are whole and belong together."""
    path = folder / f"{point}.ipynb"
    with suppress(DamagedFile):
        record = _read_record(path.with_suffix(".json"))
        if _belong_together(record, path) and _is_unaltered(record, path):
            return Stored(record, path)
    return None


def _belong_together(record: Mapping[str, object], notebook: Path) -> bool:
    expected = record.get("notebook_digest")
    return bool(expected) and file_digest(notebook) == expected


def _is_unaltered(record: Record, notebook: Path) -> bool:
    """Older records have no checksum, so their claims are checked against the notebook's."""
    if "checksum" in record:
        return _checksum_holds(record)
    return read_notebook(notebook).record["claims"] == record["claims"]


def _checksum_holds(content: Mapping[str, object]) -> bool:
    return content.get("checksum") == _checksum(content)


def _checksum(record: Mapping[str, object]) -> str:
    return digest({key: value for key, value in record.items() if key != "checksum"})


def save_plan(folder: Path, plan: StoredPlan) -> None:
    path, content = folder / PLAN, {"format": FORMAT, **plan}
    with owned.locked(folder.parent):
        if os.path.lexists(path) and not _is_plan(path):
            owned.set_aside(path)
        write_whole(path, json.dumps(content | {"checksum": _checksum(content)}, indent=1))


def _is_plan(path: Path) -> bool:
    """Whether it is as we wrote it. Older plans have no checksum."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        plan = json.loads(path.read_bytes())
        if "checksum" in plan:
            return _checksum_holds(plan)
        return plan.get("format") == FORMAT and "points" in plan
    return False


def read_plan(folder: Path) -> StoredPlan:
    with _reading(folder / PLAN, "Run the investigation again"):
        plan = json.loads((folder / PLAN).read_bytes())
        _check_format(plan["format"], folder / PLAN)
        return _PLAN.validate_python(plan)


def investigations(folder: Path) -> list[Path]:
    """The investigations' folders: this one, or those one or two levels under it."""
    if (folder / PLAN).is_file():
        return [folder]
    plans = list(folder.glob(f"*/{PLAN}")) or folder.glob(f"*/*/{PLAN}")
    return sorted(plan.parent for plan in plans)


def read_point(folder: Path, point: str) -> tuple[Stored | None, list[str]]:
    """As `intact`, but either file alone will do. Also returns what is damaged."""
    notebook = folder / f"{Path(point).name}.ipynb"
    if stored := intact(folder, notebook.stem):
        return stored, []
    damage = []
    try:
        if notebook.with_suffix(".json").exists():
            stored = Stored(_read_record(notebook.with_suffix(".json")), notebook)
    except DamagedFile as error:
        damage.append(str(error))
    if stored and _belong_together(stored.record, notebook):
        damage.append(f"The record of {notebook} was altered, so the notebook is used.")
    try:
        if notebook.exists():
            stored = read_notebook(notebook)
    except DamagedFile as error:
        damage.append(str(error))
    return stored, damage


def read_notebook(path: Path) -> Stored:
    with _reading(path):
        notebook = open_executed(path)
        source = notebook["metadata"].get("papermill", {}).get("input_path") or path
        name = notebook["metadata"].get(KEY, {}).get("investigation") or Path(source).stem
        return Stored(_validated(extraction.from_notebook(notebook, name)), path)


def open_executed(path: Path) -> Notebook:
    """An executed notebook, fit to share. What the runner noted is dropped if it has run since."""
    notebook = ipynb.read(path)
    for entry in ipynb.entries(*notebook["cells"]):
        _check_format(entry.get("format"), path)
    if facts := notebook["metadata"].get(KEY):
        _check_format(facts.get("format"), path)
        if facts.get("outputs_digest") == ipynb.outputs_digest(notebook):
            return notebook
        notebook["metadata"][KEY] = {key: facts.get(key) for key in ("format", "investigation")}
    staleness.mark(notebook, path.parent)
    return scrub_notebook(notebook)


def _read_record(path: Path) -> Record:
    with _reading(path):
        record = json.loads(path.read_bytes())
        _check_format(record["format"], path)  # never overwrite a newer record
        return _validated(record)


def _check_format(found: object, path: Path) -> None:
    if found != FORMAT:
        raise InputError(
            f"{path} has format {found}, and this workbook reads format {FORMAT}. "
            "Upgrade workbook to open it."
        )


def _validated(record: object) -> Record:
    _RECORDS.validate_python([record])
    return cast(Record, record)  # as it came, with the keys that no report reads


@contextmanager
def _reading(path: Path, fix: str = "Run that point again") -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        at = ""
        if isinstance(error, ValidationError):
            keys = error.errors()[0]["loc"][1:]  # without the index in `_validated`'s list of one
            if keys:
                at = f" at {'.'.join(map(str, keys))}"
        raise DamagedFile(f"{path} is damaged{at}. {fix}.") from None


def _copy(source: Path, target: Path, point: str) -> None:
    _keep_edits(target, point)
    for suffix in (".ipynb", ".json"):
        write_whole(target / f"{point}{suffix}", (source / f"{point}{suffix}").read_bytes())
