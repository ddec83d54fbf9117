"""Collecting records from output folders and notebooks, and merging runs of one investigation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workbook.errors import InputError
from workbook.files import digest
from workbook.records import archive
from workbook.records.archive import Stored
from workbook.records.model import Evidence, Parameters, Record


@dataclass
class Gathered:
    points: list[Stored] = field(default_factory=list)
    not_run: list[Parameters] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)


def gather(sources: Sequence[Path], samples: bool = False) -> dict[str, Gathered]:
    """Each investigation's points. Raw samples are dropped unless asked for, to bound memory."""
    found: dict[str, Gathered] = defaultdict(Gathered)

    def keep(name: str, stored: Stored) -> None:
        found[name].points.append(stored)
        for _, measurement in () if samples else measurements(stored.record):
            for side in measurement.get("sides", []):
                side.pop("pairs", None)

    for source in sources:
        folders, notebooks = _contents(source)
        for stored in map(archive.read_notebook, notebooks):
            keep(Path(stored.record["investigation"]).name, stored)
        for folder in folders:
            name = folder.resolve().name
            for planned in archive.read_plan(folder):
                point, damage = archive.read_point(folder, planned["id"])
                found[name].damage += damage
                if point:
                    keep(name, point)
                else:
                    found[name].not_run.append(planned["parameters"])
    return {name: _merged(one) for name, one in found.items()}


def _contents(source: Path) -> tuple[list[Path], list[Path]]:
    """Its investigations' folders or, failing those, its notebooks."""
    if not source.exists():
        raise InputError(f"There is no {source}. Give an output folder or an executed notebook.")
    if folders := archive.investigations(source):
        return folders, []
    if notebooks := sorted(source.glob("*.ipynb")) if source.is_dir() else [source]:
        return [], notebooks
    raise InputError(
        f"{source} holds no run. Give a folder that `workbook run` wrote, or an executed notebook."
    )


def _merged(found: Gathered) -> Gathered:
    """One record for each point and machine. A point that ran somewhere is no longer skipped."""

    def key(point: Stored) -> str:
        return digest(point.record["defaults"] | point.record["parameters"])

    def merit(point: Stored) -> tuple[bool, str]:
        return point.record["status"] != "skipped", point.record.get("finished", "")

    by_point: dict[str, dict[str | None, Stored]] = {}
    for point in found.points:
        machines = by_point.setdefault(key(point), {})
        machine = machine_id(point.record)
        machines[machine] = max(point, machines.get(machine, point), key=merit)
    points = []
    for machines in by_point.values():
        tried = [one for one in machines.values() if one.record["status"] != "skipped"]
        points += tried or list(machines.values())[:1]
    present = {digest(point.record["parameters"]) for point in points}
    missing = {digest(parameters): parameters for parameters in found.not_run}
    return Gathered(points, [one for id, one in missing.items() if id not in present], found.damage)


def machine_id(record: Record) -> str | None:
    return record["machine"]["id"] if record["machine"] else None


def measurements(record: Record) -> Iterator[tuple[str | None, Evidence]]:
    """Every measurement in a record, each after the id of the claim that it backs, if any."""
    found: list[tuple[str | None, Evidence]] = []
    found += [(claim["id"], claim["evidence"]) for claim in record["claims"] if claim["evidence"]]
    found += [(None, one) for one in record["measurements"]]
    found += [(None, one) for note in record["notes"] for one in note["results"]]
    for claim, measurement in found:
        for part in measurement.get("sweep", [measurement]):
            yield claim, part
