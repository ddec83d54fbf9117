"""One point of a report, and the figure that each of its claims measured."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from workbook.errors import InputError
from workbook.measure.result import RATIO
from workbook.records import archive, extraction, ipynb
from workbook.records.model import (
    ClaimEntry,
    Evidence,
    PlannedPoint,
    Record,
)
from workbook.records.privacy import without_temporary_folders
from workbook.text import format_number, format_ratio, with_unit


@dataclass(frozen=True)
class Picture:
    png: str
    title: str
    narrow: str | None = None  # the same for a phone, which some releases stored
    stale: str = ""


@dataclass(frozen=True, eq=False)
class Row:
    record: Record
    notebook: Path
    at: dict[str, str]  # each axis's value, or its label
    planned: PlannedPoint
    naming_axes: list[str]  # those that its label gives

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
        if axis in self.planned.get("labels", {}):
            return self.at[axis]
        return f"{axis} {self.at[axis]}"

    @property
    def status(self) -> str:
        return str(self.record["status"])

    @property
    def reason(self) -> str:
        return (self.record["reason"] or "").rstrip(".")

    @property
    def label(self) -> str:
        return ", ".join(map(self.named, self.naming_axes)) or "this run"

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

    @cached_property
    def pictures(self) -> defaultdict[str, list[Picture]]:
        """By their owner, which is "summary", "claim:ID", "note:ID" or "shown:ID"."""
        pictures: defaultdict[str, list[Picture]] = defaultdict(list)
        for output, entry in extraction.entries(self.read_notebook() or {"cells": []}):
            if entry["kind"] == "claim":  # a claim made again replaces its plot too
                pictures.pop(f"claim:{entry['id']}", None)
            elif entry["kind"] == "summary":
                pictures.pop("summary", None)
            elif entry["kind"] == "figure" and (png := output["data"].get("image/png")):
                picture = Picture(png, entry["title"], entry.get("narrow"), entry.get("stale", ""))
                pictures[entry["of"]].append(picture)
        return pictures

    def read_notebook(self) -> ipynb.Notebook | None:
        try:
            notebook = archive.open_executed(self.notebook)
        except InputError:  # missing, or listed as damaged
            return None
        shown: ipynb.Notebook = json.loads(without_temporary_folders(json.dumps(notebook)))
        return shown


class Measured(NamedTuple):
    value: float
    unit: str
    interval: list[float]  # empty where there is none


def quantity(claim: ClaimEntry) -> Measured | None:
    """A claim's figure, if it has one that is a number."""
    evidence = claim["evidence"] or Evidence()
    value = evidence.get("value")
    if not isinstance(value, int | float):
        return None
    ends = [end for end in evidence.get("interval") or [] if isinstance(end, int | float)]
    return Measured(value, evidence.get("unit") or "", ends if len(ends) == 2 else [])


def measured(claim: ClaimEntry, with_interval: bool = True) -> str:
    if not (found := quantity(claim)):
        return ""
    value, unit, interval = found
    figure, ends = with_unit(value, unit).strip(), " to ".join(map(format_number, interval))
    if unit == RATIO and interval:
        figure, ends = format_ratio(value, interval)
    return f"{figure} ({ends})" if with_interval and interval else figure
