"""Collecting records from output folders and notebooks, and merging runs of one investigation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbook.errors import InputError
from workbook.files import digest
from workbook.records import archive
from workbook.records.archive import Stored
from workbook.records.model import Evidence, Parameters, Record
from workbook.records.privacy import PLACEHOLDER
from workbook.text import as_text


@dataclass
class Gathered:
    points: list[Stored] = field(default_factory=list)
    not_run: list[Parameters] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    history: list[list[Stored]] = field(
        default_factory=list
    )  # each point's runs, if it has several
    replaced: list[str] = field(default_factory=list)  # remarks on records that were left out
    issue: str | None = None
    reported: str | None = None

    @property
    def every_run(self) -> list[Stored]:
        current = {id(point) for point in self.points}
        return [*(x for runs in self.history for x in runs if id(x) not in current), *self.points]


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
            plan = archive.read_plan(folder)
            found[name].issue = plan.get("issue") or found[name].issue
            found[name].reported = plan.get("reported") or found[name].reported
            for planned in plan["points"]:
                point, damage = archive.read_point(folder, planned["id"])
                found[name].damage += damage
                if point:
                    keep(name, replace(point, planned=planned))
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
    """The latest record of each point and machine. One that ran somewhere is no longer skipped."""
    merged = replace(found, points=[])
    for runs in _by_point(found.points):
        ordered = sorted(runs, key=lambda one: when(one.record))
        distinct = list({_occasion(one.record): one for one in ordered}.values())
        tried = [one for one in distinct if one.record["status"] != "skipped"] or distinct[-1:]
        latest = {_place(one.record): one for one in tried}
        merged.points += sorted(
            latest.values(), key=lambda one: [id(x) for x in runs].index(id(one))
        )
        if len({one.record.get("run") for one in tried}) > 1:
            merged.history.append(tried)
        else:
            merged.replaced += [
                _replacement(one.record, kept.record)
                for one in tried
                if (kept := latest[_place(one.record)]) is not one
            ]
    present = {digest(point.record["parameters"]) for point in merged.points}
    missing = {digest(parameters): parameters for parameters in found.not_run}
    merged.not_run = [one for id, one in missing.items() if id not in present]
    return merged


def _by_point(points: list[Stored]) -> list[list[Stored]]:
    """Scrubbing can make two points' parameters look alike, so their own digests decide."""
    alike: dict[tuple[str, frozenset[str]], list[Stored]] = {}
    for point in points:
        record = point.record
        values = record["defaults"] | record["parameters"]
        digests = zip(record.get("axes", []), record.get("axis_digests", []), strict=False)
        hidden = frozenset(x + own for x, own in digests if PLACEHOLDER.search(str(values[x])))
        alike.setdefault((digest(values), hidden), []).append(point)
    return list(alike.values())


def _occasion(record: Record) -> object:
    """The same for copies of one record."""
    return when(record), machine_id(record), record.get("notebook_digest")


def _place(record: Record) -> object:
    """Each night's run may get a new machine of the same kind, and that is still one series."""
    if (machine := record["machine"]) and "run" in record:
        return machine["processor"], machine["cores"], machine["memory_gib"]
    return machine_id(record)


def _replacement(old: Record, new: Record) -> str:
    point = ", ".join(f"{x} {as_text(new['parameters'][x])}" for x in new.get("axes", []))
    now = {claim["id"]: claim["verdict"] for claim in new["claims"]}
    lost = [
        f"{claim['id']} was {claim['verdict'].replace('_', ' ')}"
        for claim in old["claims"]
        if claim["verdict"] != now.get(claim["id"])
    ]
    return (
        f"The run of {when(new)[0] or 'unknown date'} replaces that of"
        f" {when(old)[0] or 'unknown date'}{point and f' at {point}'}"
        + (f", in which {', '.join(lost)}." if lost else ".")
    )


def when(record: Record) -> tuple[str, str]:
    return record.get("finished", ""), record.get("run", "")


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
