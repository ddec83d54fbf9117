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


@dataclass(frozen=True)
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
    record = None
    with suppress(DamagedFile):
        record = _read_record(record_path)
    saved_digest = record.get("notebook_digest") if record else None
    if os.path.lexists(notebook) and (not saved_digest or file_digest(notebook) != saved_digest):
        owned.set_aside(notebook)
    if os.path.lexists(record_path) and not (record and _checksum_holds(record)):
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
    try:
        record = _read_record(path.with_suffix(".json"))
    except DamagedFile:
        return None
    expected = record.get("notebook_digest")
    if not expected or file_digest(path) != expected:
        return None
    return Stored(record, path) if _is_unaltered(record, path) else None


def _is_unaltered(record: Record, notebook: Path) -> bool:
    """Older records have no checksum, so their claims are checked against the notebook's."""
    if "checksum" in record:
        return _checksum_holds(record)
    with suppress(DamagedFile):
        return read_notebook(notebook).record["claims"] == record["claims"]
    return False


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
        extraction.check_format(plan["format"], folder / PLAN)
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
        return Stored(upgrade(stored.record), stored.notebook), []
    record, damage = None, []
    try:
        if notebook.with_suffix(".json").exists():
            record = upgrade(_read_record(notebook.with_suffix(".json")))
    except DamagedFile as error:
        damage.append(str(error))
    try:
        if notebook.exists():
            from_notebook = read_notebook(notebook)
            if record and record.get("notebook_digest") == file_digest(notebook):
                damage.append(f"The record of {notebook} was altered, so the notebook is used.")
            return from_notebook, damage
    except DamagedFile as error:
        damage.append(str(error))
    if record is None:
        return None, damage
    return Stored(record, notebook), damage


def read_notebook(path: Path) -> Stored:
    with _reading(path):
        notebook = open_executed(path)
        source = notebook["metadata"].get("papermill", {}).get("input_path") or path
        name = notebook["metadata"].get(KEY, {}).get("investigation") or Path(source).stem
        record = _validated(extraction.from_notebook(notebook, name), path)
        return Stored(upgrade(record), path)


def upgrade(record: Record) -> Record:
    """A copy with what older records lack. A checksum is of the original, so verify that first."""
    upgraded = record.copy()
    upgraded["notes"] = [note.copy() for note in record["notes"]]
    for note in upgraded["notes"]:
        note.setdefault("origin", note["markdown"])
    return upgraded


def open_executed(path: Path) -> Notebook:
    """An executed notebook, fit to share. What the runner noted is dropped if it has run since."""
    notebook = ipynb.read(path)
    if facts := notebook["metadata"].get(KEY):
        extraction.check_format(facts.get("format"), path)
        if facts.get("outputs_digest") == ipynb.outputs_digest(notebook):
            return notebook
        notebook["metadata"][KEY] = {key: facts.get(key) for key in ("format", "investigation")}
    staleness.mark(notebook)
    return scrub_notebook(notebook)


def _read_record(path: Path) -> Record:
    with _reading(path):
        record = json.loads(path.read_bytes())
        extraction.check_format(record["format"], path)  # never overwrite a newer record
        return _validated(record, path)


def _validated(record: object, path: Path) -> Record:
    with _reading(path):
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
