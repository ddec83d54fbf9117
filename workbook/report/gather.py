"""Collecting records from output folders and notebooks, and merging runs of one investigation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from workbook.errors import DamagedFile, InputError
from workbook.files import digest, file_digest
from workbook.records import archive, ipynb, owned, staleness
from workbook.records.archive import Stored
from workbook.records.model import Evidence, Parameters, Record
from workbook.records.privacy import PLACEHOLDER


@dataclass
class Gathered:
    points: list[Stored] = field(default_factory=list)
    not_run: list[Parameters] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)
    history: list[list[Stored]] = field(default_factory=list)  # the runs of points with several
    issue: str | None = None
    reported: str | None = None

    @property
    def every_run(self) -> list[Stored]:
        current = set(self.points)
        earlier = [run for runs in self.history for run in runs if run not in current]
        return [*earlier, *self.points]


def gather(sources: Sequence[Path], samples: bool = False) -> dict[str, Gathered]:
    """Each investigation's points. Raw samples are dropped unless asked for, to bound memory."""
    by_name: dict[str, Gathered] = defaultdict(Gathered)

    def keep(name: str, stored: Stored) -> None:
        by_name[name].points.append(stored)
        if not samples:
            _drop_samples(stored.record)

    for source in sources:
        folders, notebooks = _contents(source)
        for stored in map(archive.read_notebook, notebooks):
            keep(Path(stored.record["investigation"]).name, stored)
        for folder in folders:
            name = folder.resolve().name
            plan, gathered = archive.read_plan(folder), by_name[name]
            gathered.issue = plan.get("issue") or gathered.issue
            gathered.reported = plan.get("reported") or gathered.reported
            for planned in plan["points"]:
                point, damage = archive.read_point(folder, planned["id"])
                gathered.damage += damage
                if point:
                    keep(name, replace(_carried_on(point) or point, planned=planned))
                else:
                    gathered.not_run.append(planned["parameters"])
    return {name: _merged(gathered) for name, gathered in by_name.items()}


def _carried_on(point: Stored) -> Stored | None:
    """The notebook that a command left to carry on in, if that has measured since."""
    folder = point.notebook.resolve().parent
    left = folder.parent / f"{folder.name}.ipynb"
    if not is_comparison(point.record) or not left.is_file():
        return None
    if owned.listed_in(left.parent).get(left) == file_digest(left):
        return None
    try:
        later, first = (ipynb.read(path)["cells"] for path in (left, point.notebook))
    except DamagedFile:
        return None
    if staleness.last_evidence(*later) > staleness.last_evidence(*first):
        return archive.read_notebook(left)
    return None


def _drop_samples(record: Record) -> None:
    for _, measurement in measurements(record):
        for side in measurement.get("sides", []):
            side.pop("pairs", None)


def _contents(source: Path) -> tuple[list[Path], list[Path]]:
    """Its investigations' folders or, failing those, its notebooks."""
    if not source.exists():
        raise InputError(f"There is no {source}. Give an output folder or an executed notebook.")
    if folders := archive.investigations(source):
        return folders, []
    if not source.is_dir():
        return [], [source]
    if notebooks := sorted(source.glob("*.ipynb")):
        return [], notebooks
    raise InputError(
        f"{source} holds no run. Give a folder that `workbook run` wrote, or an executed notebook."
    )


def _merged(gathered: Gathered) -> Gathered:
    """The latest record of each point and machine. One that ran somewhere is no longer skipped."""
    merged = replace(gathered, points=[])
    for runs in _by_point(gathered.points):
        tried = _tried(runs)
        first, last = tried[0].record, tried[-1].record
        if when(first) != when(last):
            merged.history.append(tried)
        if is_comparison(last):  # its script or its baseline may have changed
            tried = [run for run in tried if run.record["parameters"] == last["parameters"]]
        latest = {_machine_key(run.record): run for run in tried}
        merged.points += [run for run in runs if run in latest.values()]
    merged.points = _without_skips_filled_in(merged.points)
    present = {digest(point.record["parameters"]) for point in merged.points}
    missing = {digest(parameters): parameters for parameters in gathered.not_run}
    merged.not_run = [parameters for key, parameters in missing.items() if key not in present]
    if len({machine_id(point.record) for point in merged.points}) > 1:
        axes = merged.points[0].record.get("axes", [])
        places = {_place(point.record["parameters"], axes) for point in merged.points}
        merged.not_run = [one for one in merged.not_run if _place(one, axes) not in places]
    return merged


def _without_skips_filled_in(points: list[Stored]) -> list[Stored]:
    """Another machine's run fills a place in the matrix, even with other settings or paths."""
    ran_on = defaultdict(set)
    for point in points:
        if point.record["status"] == "ok":
            ran_on[place_of(point.record)].add(machine_id(point.record))
    return [
        point
        for point in points
        if point.record["status"] != "skipped"
        or not ran_on[place_of(point.record)] - {machine_id(point.record)}
    ]


def place_of(record: Record) -> str:
    return digest([_place(record["parameters"], record.get("axes", [])), axis_digests(record)])


def _place(parameters: Parameters, axes: list[str]) -> str:
    """A digest of the axes' values. With no axes, every parameter counts."""
    return digest({axis: parameters.get(axis) for axis in axes or parameters})


def _tried(runs: list[Stored]) -> list[Stored]:
    """A point's runs, oldest first, without copies or skips. If all were skipped, the last."""
    ordered = sorted(runs, key=lambda run: when(run.record))
    distinct = list({_run_key(run.record): run for run in ordered}.values())
    return [run for run in distinct if run.record["status"] != "skipped"] or distinct[-1:]


def _by_point(points: list[Stored]) -> list[list[Stored]]:
    """Scrubbing can make two points' parameters look alike, so their own digests decide."""
    alike: dict[tuple[str, frozenset[str]], list[Stored]] = {}
    for point in points:
        record = point.record
        values = {} if is_comparison(record) else record["defaults"] | record["parameters"]
        hidden = frozenset(
            axis + axis_digest
            for axis, axis_digest in axis_digests(record).items()
            if PLACEHOLDER.search(str(values[axis]))
        )
        alike.setdefault((digest(values), hidden), []).append(point)
    return list(alike.values())


def is_comparison(record: Record) -> bool:
    """Whether a command such as `compare` made it. All such runs of one script are one history."""
    return {"good", "bad", "source"} <= record["parameters"].keys() and not record.get("axes")


def _run_key(record: Record) -> object:
    """The same for copies of one record."""
    return when(record), machine_id(record), record.get("notebook_digest")


def _machine_key(record: Record) -> object:
    """Each night's run may get a new machine of the same kind, and that is still one series."""
    machine = record["machine"]
    if machine and "run" in record:
        return machine["processor"], machine["cores"], machine["memory_gib"]
    return machine_id(record)


def axis_digests(record: Record) -> dict[str, str]:
    """The digest of each axis's value, taken before it was scrubbed."""
    return dict(zip(record.get("axes", []), record.get("axis_digests", []), strict=False))


def when(record: Record) -> tuple[str, str]:
    return record.get("finished", ""), record.get("run", "")


def machine_id(record: Record) -> str | None:
    return record["machine"]["id"] if record["machine"] else None


def measurements(record: Record) -> Iterator[tuple[str | None, Evidence]]:
    """Every measurement in a record, each after the id of the claim that it backs, if any."""
    found: list[tuple[str | None, Evidence]] = []
    found += [(claim["id"], claim["evidence"]) for claim in record["claims"] if claim["evidence"]]
    found += [(None, measurement) for measurement in record["measurements"]]
    found += [(None, result) for note in record["notes"] for result in note["results"]]
    for claim, measurement in found:
        for part in measurement.get("sweep", [measurement]):
            yield claim, part
