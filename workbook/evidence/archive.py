"""An output folder: each point's record and executed notebook, and the list of points planned.

DIR/NAME/plan.json, POINT.json, POINT.ipynb, last-good/POINT.json, last-good/POINT.ipynb
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workbook.errors import InputError
from workbook.evidence import notebooks, records
from workbook.evidence.notebooks import Notebook
from workbook.evidence.outputs import FORMAT, KEY
from workbook.evidence.privacy import scrub_notebook
from workbook.evidence.records import Record
from workbook.files import file_digest, write_whole

PLAN, LAST_GOOD = "plan.json", "last-good"


@dataclass(frozen=True)
class Stored:
    """A record, and the executed notebook that it came from."""

    record: Record
    notebook: Path


def save(folder: Path, point: str, notebook: Notebook) -> Stored:
    """The notebook goes first, and the record holds its digest, so a half-done save shows."""
    record = records.from_notebook(notebook, folder.name)
    earlier = intact(folder, point)
    if record["status"] != "ok" and earlier and earlier.record["status"] == "ok":
        _copy(folder, folder / LAST_GOOD, point)
    content = json.dumps(notebook, indent=1).encode()
    path = folder / f"{point}.ipynb"
    write_whole(path, content)
    record |= {"notebook": path.name, "notebook_digest": file_digest(path)}
    write_whole(path.with_suffix(".json"), json.dumps(record, separators=(",", ":")))
    if record["status"] == "ok":
        for suffix in (".json", ".ipynb"):
            (folder / LAST_GOOD / f"{point}{suffix}").unlink(missing_ok=True)
    return Stored(record, path)


def restore(folder: Path, point: str) -> None:
    """Put the last good record back in place of a failed one."""
    _copy(folder / LAST_GOOD, folder, point)


def intact(folder: Path, point: str) -> Stored | None:
    """A stored point, if both of its files are whole and belong together."""
    path = folder / f"{point}.ipynb"
    try:
        record = json.loads(path.with_suffix(".json").read_bytes())
        found, expected = record["format"], record.get("notebook_digest")
    except (OSError, ValueError, KeyError, TypeError):
        return None
    records.check_format(found, path.with_suffix(".json"))  # never overwrite a newer record
    return Stored(record, path) if expected and file_digest(path) == expected else None


def save_plan(folder: Path, points: dict[str, dict[str, Any]]) -> None:
    planned = [{"id": id, "parameters": parameters} for id, parameters in points.items()]
    write_whole(folder / PLAN, json.dumps({"format": FORMAT, "points": planned}, indent=1))


def read_plan(folder: Path) -> list[dict[str, Any]]:
    try:
        plan = json.loads((folder / PLAN).read_bytes())
        records.check_format(plan["format"], folder / PLAN)
        return [
            {"id": Path(one["id"]).name, "parameters": one["parameters"]} for one in plan["points"]
        ]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder / PLAN} is damaged. Run the investigation again.") from None


def investigations(folder: Path) -> list[Path]:
    """The investigations' folders in an output folder, or the folder itself if it is one."""
    if (folder / PLAN).is_file():
        return [folder]
    return sorted(plan.parent for plan in folder.glob(f"*/{PLAN}"))


def read_point(folder: Path, point: str) -> Stored | None:
    """As `intact`, but either file alone will do: a notebook is a complete record."""
    if stored := intact(folder, point):
        return stored
    path = folder / f"{point}.ipynb"
    if path.exists():
        return read_notebook(path)
    if path.with_suffix(".json").exists():
        try:
            return Stored(json.loads(path.with_suffix(".json").read_bytes()), path)
        except ValueError:
            raise InputError(
                f"{path.with_suffix('.json')} is damaged. Run that point again."
            ) from None
    return None


def read_notebook(path: Path) -> Stored:
    notebook = open_executed(path)
    source = notebook["metadata"].get("papermill", {}).get("input_path") or path
    name = notebook["metadata"].get(KEY, {}).get("investigation") or Path(source).stem
    return Stored(records.from_notebook(notebook, name), path)


def open_executed(path: Path) -> Notebook:
    """An executed notebook, fit to share. What the runner noted is dropped if it has run since."""
    notebook = notebooks.read(path)
    if facts := notebook["metadata"].get(KEY):
        records.check_format(facts.get("format"), path)
        if facts.get("outputs_digest") == notebooks.outputs_digest(notebook):
            return notebook
        notebook["metadata"][KEY] = {key: facts.get(key) for key in ("format", "investigation")}
    scrubbed: Notebook = scrub_notebook(notebook)
    return scrubbed


def _copy(source: Path, target: Path, point: str) -> None:
    for suffix in (".ipynb", ".json"):
        write_whole(target / f"{point}{suffix}", (source / f"{point}{suffix}").read_bytes())
