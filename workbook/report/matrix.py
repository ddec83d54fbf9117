"""An investigation's records seen as one matrix, and the sentence that sums it up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbook.errors import InputError
from workbook.measure.result import RATIO
from workbook.notebook.markup import look
from workbook.records import archive, extraction, ipynb
from workbook.records.model import ClaimEntry, Evidence, PlannedPoint, Record
from workbook.records.privacy import PLACEHOLDER
from workbook.report.gather import Gathered, machine_id
from workbook.text import format_number, format_ratio, listed, plural, shortened, shown, with_unit

MACHINE = "machine"


@dataclass(frozen=True, eq=False)
class Row:
    record: Record
    notebook: Path
    at: dict[str, str]  # each axis's value, or its label
    planned: PlannedPoint

    @property
    def is_control(self) -> bool:
        return self.planned.get("control", False)

    @property
    def is_outdated(self) -> bool:
        """Whether its inputs have changed since it ran."""
        return self.planned.get("outdated", "") == self.record.get("notebook_digest")

    @property
    def tags(self) -> list[str]:
        marks = {
            "nearest the report": self.planned.get("reported"),
            "control": self.is_control,
            "out of date": self.is_outdated,
        }
        return [word for word, holds in marks.items() if holds]

    def named(self, axis: str) -> str:
        """An author's label speaks for itself, and a bare value needs its axis."""
        return (
            self.at[axis] if axis in self.planned.get("labels", {}) else f"{axis} {self.at[axis]}"
        )

    @property
    def status(self) -> str:
        return str(self.record["status"])

    @property
    def reason(self) -> str:
        return (self.record["reason"] or "").rstrip(".")

    @property
    def label(self) -> str:
        return ", ".join(map(self.named, self.at)) or "this run"

    @cached_property
    def claims(self) -> dict[str, ClaimEntry]:
        return {claim["id"]: claim for claim in self.record["claims"]}

    @property
    def changed(self) -> int:
        """How many parameters are not the notebook's defaults, which are the reported case."""
        values = self.record["parameters"].items()
        return sum(self.record["defaults"].get(name) != value for name, value in values)

    def verdict(self, id: str) -> str | None:
        return self.claims[id]["verdict"] if id in self.claims else None

    def ran(self, id: str) -> bool:
        return self.verdict(id) not in (None, "skipped")

    def read_notebook(self) -> ipynb.Notebook | None:
        try:
            return archive.open_executed(self.notebook)
        except InputError:  # missing, or listed as damaged
            return None


@dataclass(frozen=True)
class Picture:
    png: str
    title: str
    narrow: str | None = None  # the same, laid out for a phone
    stale: str = ""


class Matrix:
    def __init__(self, name: str, found: Gathered) -> None:
        self.name, self.not_run, self.damage = name, found.not_run, found.damage
        self.found = found
        stored = [point.record for point in found.points]
        machines = {one["machine"]["id"]: one["machine"] for one in stored if one["machine"]}
        self.machines = {
            chr(ord("A") + i % 26) * (1 + i // 26): m for i, m in enumerate(machines.values())
        }
        letters = {machine["id"]: letter for letter, machine in self.machines.items()}
        self.axes = _axes(stored) + ([MACHINE] if len(machines) > 1 else [])
        self.rows = []
        names = _Names()
        for point in found.points:
            record, planned = point.record, point.planned or PlannedPoint(id="", parameters={})
            values = record["defaults"] | record["parameters"]
            if len(machines) > 1:
                values[MACHINE] = letters.get(machine_id(record) or "", "?")
            digests = dict(
                zip(record.get("axes", []), record.get("axis_digests", []), strict=False)
            )
            at = {
                axis: planned.get("labels", {}).get(axis)
                or names.of(axis, values, digests.get(axis))
                for axis in self.axes
            }
            self.rows.append(Row(record, point.notebook, at, planned))
        self.claims: dict[str, ClaimEntry] = {}
        for row in sorted(self.rows, key=lambda row: (row.status != "ok", -len(row.claims))):
            for id, claim in row.claims.items():
                self.claims.setdefault(id, claim)
        self._pictures: dict[Row, dict[str, list[Picture]]] = {}

    @property
    def title(self) -> str:
        if self.rows and (summary := self.lead.record.get("summary")) and summary["title"]:
            return summary["title"]
        return next((row.record["title"] for row in self.rows if row.record["title"]), self.name)

    @cached_property
    def headline(self) -> str | None:
        """The first symptom that was tested, or else the first claim that was."""
        tested = [id for id in self.claims if any(row.ran(id) for row in self.rows)]
        return min(tested, key=lambda id: self.claims[id]["role"] != "symptom", default=None)

    @cached_property
    def by_merit(self) -> list[Row]:
        """The rows, with the reported one first or, failing that, the one that shows the most."""

        def merit(row: Row) -> tuple[int, ...]:
            ran = sum(map(row.ran, row.claims))
            reported = row.planned.get("reported", False) and ran > 0
            shows = row.verdict(self.headline or "") == "reproduced"
            aside = row.is_outdated or row.is_control
            return not reported, row.status != "ok", aside, not shows, -ran, row.changed

        return sorted(self.rows, key=merit)

    @property
    def lead(self) -> Row:
        """The row that every figure of the first screen comes from."""
        return self.by_merit[0]

    def example(self, id: str) -> Row:
        """The row whose figures stand for a claim."""
        having = [row for row in self.by_merit if id in row.claims]
        # Where only some points hold it against a reported figure, they are the ones in question.
        having = [row for row in having if row.ran(id) and row.claims[id]["reported"]] or having
        if self.lead in having and self.lead.ran(id) and self.lead.planned.get("reported"):
            return self.lead
        return min(having, key=lambda row: (not row.ran(id), row.verdict(id) != "reproduced"))

    def tested(self, id: str) -> list[Row]:
        """The rows that tested a claim, less those that only repeat another's experiment."""
        axes = self.claims[id].get("depends_on", self.axes)
        distinct: dict[object, Row] = {}
        for row in (row for row in self.by_merit if row.ran(id)):
            place = tuple(value for axis, value in row.at.items() if axis in (*axes, MACHINE))
            repeats = "depends_on" in self.claims[id]
            distinct.setdefault((place, row.verdict(id)) if repeats else row, row)
        kept = set(distinct.values())
        return [row for row in self.rows if row in kept]

    def pictures(self, row: Row, owner: str) -> list[Picture]:
        if row not in self._pictures:
            found = self._pictures[row] = {}
            for output, entry in extraction.entries(row.read_notebook() or {"cells": []}):
                if entry["kind"] == "claim":  # a claim made again replaces its plot too
                    found.pop(f"claim:{entry['id']}", None)
                elif entry["kind"] == "summary":
                    found.pop("summary", None)
                elif entry["kind"] == "figure" and (png := output["data"].get("image/png")):
                    found.setdefault(entry["of"], []).append(
                        Picture(png, entry["title"], entry.get("narrow"), entry.get("stale", ""))
                    )
        return self._pictures[row].get(owner, [])

    @cached_property
    def differing_cells(self) -> dict[tuple[int, str], list[tuple[str, list[Row]]]]:
        """For each code cell whose output depends on the point: each output, and where it came."""
        outputs: dict[tuple[int, str], dict[str, tuple[str, list[Row]]]] = {}
        for row in self.rows:
            for cell in row.record["cells"]:
                seen = outputs.setdefault((cell["cell"], cell["source"]), {})
                seen.setdefault(cell["digest"], (cell["text"], []))[1].append(row)
        return {cell: list(seen.values()) for cell, seen in outputs.items() if len(seen) > 1}

    def describe(self, rows: Sequence[Row], among: Sequence[Row]) -> str:
        """Where some rows lie, in few words."""
        if len(rows) == len(among) > 1:
            return "at both points" if len(rows) == 2 else f"at all {len(rows):,} points"
        varying = [axis for axis in self.axes if len({row.at[axis] for row in among}) > 1]
        chosen = set(rows)
        for axis in varying:
            values = list(dict.fromkeys(row.at[axis] for row in rows))
            if len(values) <= 6 and all(
                (row.at[axis] in values) == (row in chosen) for row in among
            ):
                labelled = all(axis in row.planned.get("labels", {}) for row in rows)
                return f"on {listed(values)}" if labelled else f"on {axis} {listed(values)}"
        if len(rows) > 2:
            return f"at {len(rows):,} of {len(among):,} points"
        labels = (", ".join(map(row.named, varying or self.axes)) for row in rows)
        return f"on {' and on '.join(labels)}" if self.axes else ""

    def outcome(self, id: str) -> str:
        """Where a claim reproduces and where it does not."""
        every, claim = self.tested(id), self.claims[id]
        tested = [row for row in every if not (row.is_control or row.is_outdated)]
        parts = []
        for verdict in ("reproduced", "not_reproduced", "inconclusive"):
            word = look(verdict, claim["role"]).word
            if rows := [row for row in tested if row.verdict(id) == verdict]:
                once = "depends_on" in claim and len(tested) == 1
                parts.append(word if once else f"{word} {self.describe(rows, tested)}".strip())
            if controls := [row for row in every if row.is_control and row.verdict(id) == verdict]:
                parts.append(f"{word} in {'the control' if len(controls) == 1 else 'the controls'}")
        if outdated := [row for row in every if row.is_outdated]:
            parts.append(f"out of date {self.describe(outdated, every)}".strip())
        return "; ".join(parts) or "not tested here"

    @cached_property
    def sentence(self) -> str:
        unfinished = self.lead.record.get("unfinished") if self.rows else None
        if unfinished and unfinished["main"] and self.lead.status != "skipped":
            how = "Interrupted" if unfinished["interrupted"] else "Stopped"
            return f"{how} before its main claim: {unfinished['main'].rstrip('.')}."
        if self.headline:
            first = next(
                (id for id, one in self.claims.items() if one["role"] == "symptom"), self.headline
            )
            return " ".join(map(self._summary, dict.fromkeys([first, self.headline])))
        if not any(row.status == "ok" for row in self.rows):
            reason = next((f": {row.reason}" for row in self.rows), "")
            return f"No point ran to its end{reason}."
        if cells := [str(number) for number, _ in self.differing_cells]:
            return (
                f"The output of code cell{'s' if cells[1:] else ''} {listed(cells[:12])} differs"
                " between points."
            )
        if self.claims:
            return "Every claim was skipped."
        return (
            "Every cell gave the same output at every point."
            if self.rows[1:]
            else "The notebook ran."
        )

    def _summary(self, id: str) -> str:
        claim = self.example(id).claims[id]
        bases = {"model": " (in a model)", "stand_in": " (with a stand-in)"}
        basis = bases.get(claim["basis"], "") if claim["evidence"] else ""
        stale = f" Stale: {claim['stale']}." if "stale" in claim else ""
        return f"{claim['statement'].rstrip('.')}{basis}: {self.outcome(id)}.{stale}"

    @property
    def tally(self) -> str:
        counts = Counter(row.status for row in self.rows) | Counter(missing=len(self.not_run))
        words = {"ok": "ran", "skipped": "skipped", "error": "failed", "missing": "not yet run"}
        total = sum(counts.values())
        parts = [f"{counts[status]:,} {word}" for status, word in words.items() if counts[status]]
        return f"{plural(total, 'point')}: {', '.join(parts)}"


class _Names:
    """Short names for the axes' values, which differ wherever the values do."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, str], list[object]] = {}

    def of(self, axis: str, values: dict[str, object], digest: str | None) -> str:
        text = shown(values[axis]) if axis in values else ""
        short = shortened(text, 60)
        value = repr(values.get(axis)), digest if PLACEHOLDER.search(text) else None
        alike = self._seen.setdefault((axis, short), [])
        if value not in alike:
            alike.append(value)
        return f"{short} ({alike.index(value) + 1})" if alike.index(value) else short


class Quantity(NamedTuple):
    value: float
    unit: str
    interval: list[float]  # empty where there is none


def quantity(claim: ClaimEntry) -> Quantity | None:
    """A claim's figure, if it has one that is a number."""
    evidence = claim["evidence"] or Evidence()
    if not isinstance(value := evidence.get("value"), int | float):
        return None
    ends = [end for end in evidence.get("interval") or [] if isinstance(end, int | float)]
    return Quantity(value, evidence.get("unit") or "", ends if len(ends) == 2 else [])


def measured(claim: ClaimEntry, with_interval: bool = True) -> str:
    if not (found := quantity(claim)):
        return ""
    value, unit, interval = found
    figure, ends = with_unit(value, unit).strip(), " to ".join(map(format_number, interval))
    if unit == RATIO and interval:
        figure, ends = format_ratio(value, interval)
    return f"{figure} ({ends})" if with_interval and interval else figure


def _axes(stored: list[Record]) -> list[str]:
    """The declared axes, and any other parameter that tells the points apart."""
    axes = [axis for record in stored for axis in record.get("axes", [])]
    values = [record["defaults"] | record["parameters"] for record in stored]
    for record, own in zip(stored, values, strict=True):
        axes += [name for name in own if own[name] != values[0].get(name)]
        if "axes" not in record:  # run by hand: show what was changed
            axes += [name for name in own if own[name] != record["defaults"].get(name)]
    return list(dict.fromkeys(axes))
