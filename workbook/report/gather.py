"""Collecting records from output folders and notebooks, and merging runs of one investigation."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from workbook.errors import InputError
from workbook.evidence import archive
from workbook.evidence.archive import Stored
from workbook.evidence.records import Record
from workbook.files import digest


@dataclass
class Gathered:
    points: list[Stored] = field(default_factory=list)
    not_run: list[dict[str, Any]] = field(default_factory=list)  # their parameters


def gather(sources: Sequence[Path], samples: bool = False) -> dict[str, Gathered]:
    """Each investigation's points. Raw samples are dropped unless asked for, to bound memory."""
    found: dict[str, Gathered] = {}
    shared: dict[str, Any] = {}
    for source in sources:
        items = 0
        for name, item in _read(source):
            items += 1
            into = found.setdefault(name, Gathered())
            if isinstance(item, Stored):
                into.points.append(item if samples else _lighten(item, shared))
            else:
                into.not_run.append(item)
        if not items:
            raise InputError(
                f"{source} holds no run. Give a folder that `workbook run` wrote, or an executed "
                "notebook."
            )
    return {name: _merged(one) for name, one in found.items()}


def _read(source: Path) -> Iterator[tuple[str, Stored | dict[str, Any]]]:
    if not source.exists():
        raise InputError(f"There is no {source}. Give an output folder or an executed notebook.")
    folders = archive.investigations(source) if source.is_dir() else []
    for folder in folders:
        for planned in archive.read_plan(folder):
            stored = archive.read_point(folder, planned["id"])
            yield folder.resolve().name, stored or planned["parameters"]
    if not folders:
        for path in sorted(source.glob("*.ipynb")) if source.is_dir() else [source]:
            stored = archive.read_notebook(path)
            yield Path(stored.record["investigation"]).name, stored


def _merged(found: Gathered) -> Gathered:
    """One record for each point and machine. A point that ran somewhere is no longer skipped."""

    def key(point: Stored) -> str:
        return digest(point.record.get("defaults", {}) | point.record["parameters"])

    def merit(point: Stored) -> tuple[bool, str]:
        return point.record["status"] != "skipped", point.record.get("finished", "")

    by_point: dict[str, dict[str, Stored]] = {}
    for point in found.points:
        machines = by_point.setdefault(key(point), {})
        machine = (point.record["machine"] or {}).get("id", "")
        machines[machine] = max(point, machines.get(machine, point), key=merit)
    points = []
    for machines in by_point.values():
        tried = [one for one in machines.values() if one.record["status"] != "skipped"]
        points += tried or list(machines.values())[:1]
    present = {digest(point.record["parameters"]) for point in points}
    missing = {digest(parameters): parameters for parameters in found.not_run}
    return Gathered(points, [one for id, one in missing.items() if id not in present])


def _lighten(stored: Stored, shared: dict[str, Any]) -> Stored:
    """Points mostly repeat one another's subjects and text, so equal parts are kept once."""
    record = stored.record
    for measurement in measurements(record):
        for side in measurement.get("sides", []):
            side.pop("pairs", None)
    record.pop("depends", None)
    places = [(record["subjects"], identity) for identity in record["subjects"]]
    places += [(record, name) for name in ("introduction", "reproduction", "machine", "defaults")]
    for holder, name in places:
        holder[name] = shared.setdefault(digest(holder[name]), holder[name])
    return stored


def measurements(record: Record) -> Iterator[dict[str, Any]]:
    """Every measurement in a record, each with the id of the claim that it backs, if any."""
    found = [(claim["id"], claim["evidence"]) for claim in record["claims"] if claim["evidence"]]
    found += [(None, one) for one in record["measurements"]]
    found += [(None, one) for note in record["notes"] for one in note["results"]]
    for claim, measurement in found:
        for part in measurement.get("sweep", [measurement]):
            yield part | {"claim": claim}
