"""An investigation's records seen as one matrix, and the sentence that sums it up."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from workbook.measure.finding import GRAVEST_FIRST
from workbook.measure.values.numerics import class_letters
from workbook.notebook.markup import look
from workbook.records.model import (
    COMMENT,
    SMALLEST,
    TEST,
    CellState,
    ClaimEntry,
    Parameters,
    PlannedPoint,
    Record,
)
from workbook.records.privacy import PLACEHOLDER
from workbook.report.gather import Gathered, axis_digests, is_comparison, machine_id, place_of, when
from workbook.report.rows import Row
from workbook.text import listed, plural, shortened, shown

MACHINE = "machine"  # an axis, where the records come from several
MAX_LISTED_VALUES, MAX_LISTED_CELLS = 6, 12
MAX_VALUE_LENGTH = 60


class CellOutput(NamedTuple):
    text: str
    rows: list[Row]  # those that gave it


class Matrix:
    def __init__(self, name: str, found: Gathered) -> None:
        self.name, self.not_run, self.damage = name, found.not_run, found.damage
        self.found = found
        records = [point.record for point in found.points]
        by_id = {one["machine"]["id"]: one["machine"] for one in records if one["machine"]}
        self.machines = dict(zip(class_letters(by_id), by_id.values(), strict=True))  # by letter
        self.axes = _axes(records)
        self._settings = _settings_of_machines(records, self.axes)
        self.axes = [axis for axis in self.axes if axis not in self._settings]
        self.naming_axes = list(self.axes)
        if len(self.machines) > 1:
            self.axes.append(MACHINE)
            if _share_a_place(records, self.naming_axes):  # otherwise its letter is only noise
                self.naming_axes.append(MACHINE)
        self.rows = self._make_rows()
        # Each claim as the most complete run has it, and in that run's order.
        self.claims: dict[str, ClaimEntry] = {}
        for row in sorted(self.rows, key=lambda row: (row.status != "ok", -len(row.claims))):
            for id, claim in row.claims.items():
                self.claims.setdefault(id, claim)

    def _make_rows(self) -> list[Row]:
        letters = {machine["id"]: letter for letter, machine in self.machines.items()}
        seen: dict[tuple[str, str], list[object]] = defaultdict(list)  # by axis and short name

        def name(axis: str, values: Parameters, digest: str | None) -> str:
            """A short name for an axis's value, with a number where two values would share it."""
            text = shown(values[axis]) if axis in values else ""
            short = shortened(text, MAX_VALUE_LENGTH)
            # Scrubbing can make two values look alike, and then only their digests differ.
            value = (repr(values.get(axis)), digest if PLACEHOLDER.search(text) else None)
            if value not in seen[axis, short]:
                seen[axis, short].append(value)
            number = seen[axis, short].index(value) + 1
            return f"{short} ({number})" if number > 1 else short

        rows = []
        for point in self.found.points:
            record, planned = point.record, point.planned or PlannedPoint(id="", parameters={})
            values = record["defaults"] | record["parameters"]
            if len(self.machines) > 1:
                values[MACHINE] = letters.get(machine_id(record) or "", "?")
            labels, digests = planned.get("labels", {}), axis_digests(record)
            at = {one: labels.get(one) or name(one, values, digests.get(one)) for one in self.axes}
            rows.append(Row(record, point.notebook, at, planned, self.naming_axes))
        return rows

    @property
    def settings_by_machine(self) -> list[str]:
        """A sentence for each machine, if they ran with other parameters than each other."""
        ran = [row for row in self.rows if row.status != "skipped"]
        sentences = []
        for letter in self.machines if self._settings else []:
            if rows := [row for row in ran if row.at[MACHINE] == letter]:
                values = rows[0].record["defaults"] | rows[0].record["parameters"]
                settings = [
                    f"{name} {shortened(shown(values.get(name)), MAX_VALUE_LENGTH)}"
                    for name in self._settings
                ]
                sentences.append(
                    f"The settings {self.describe(rows, ran)} were {listed(settings)}."
                )
        return sentences

    @property
    def title(self) -> str:
        summary = self.lead.record.get("summary") if self.rows else None
        if summary and summary["title"]:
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

        latest = max((when(row.record) for row in self.rows), default=None)

        def merit(row: Row) -> tuple[int, ...]:
            claims_run = sum(map(row.ran, row.claims))
            is_reported = row.planned.get("reported", False) and claims_run > 0
            reproduces = row.verdict(self.headline or "") == "reproduced"
            return (  # False sorts first
                not is_reported,
                is_comparison(row.record) and when(row.record) != latest,
                row.status != "ok",
                row.is_outdated or row.is_control,
                not reproduces,
                -claims_run,
                row.changed,
            )

        return sorted(self.rows, key=merit)

    @property
    def attachments(self) -> dict[str, str]:
        """The leading row's, by name, and any other file that a point of a notebook offers.

        The revision of the notebook that ran last comes first, since it may have mended one.
        """
        if not self.rows:
            return {}
        latest = max((row.record for row in self.rows), key=when)["source"]
        texts: dict[str, str] = {}
        for row in sorted(self.by_merit, key=lambda row: row.record["source"] != latest):
            for file in row.record.get("attachments", []):
                is_of_an_answer = file["path"] in (COMMENT, SMALLEST, TEST)
                if row is self.lead or not (is_of_an_answer or is_comparison(row.record)):
                    texts.setdefault(file["path"], file.get("text", ""))
        return texts

    def is_altered(self, attachment: str) -> bool:
        """Whether private text was taken out of one of those."""
        files = self.lead.record["attachments"]
        return any(file["path"] == attachment and file.get("is_altered") for file in files)

    @property
    def lead(self) -> Row:
        """The row that every figure of the first screen comes from."""
        return self.by_merit[0]

    def example(self, id: str) -> Row:
        """The row whose figures stand for a claim."""
        candidates = [row for row in self.by_merit if id in row.claims]
        # Where only some points hold it against a reported figure, they are the ones in question.
        if compared := [row for row in candidates if row.ran(id) and row.claims[id]["reported"]]:
            candidates = compared
        if self.lead in candidates and self.lead.ran(id) and self.lead.planned.get("reported"):
            return self.lead
        return min(candidates, key=lambda row: (not row.ran(id), row.verdict(id) != "reproduced"))

    def tested(self, id: str) -> list[Row]:
        """The rows that tested a claim, less those that only repeat another's experiment."""
        ran = [row for row in self.rows if row.ran(id)]
        if "depends_on" not in self.claims[id]:
            return ran
        axes = (*self.claims[id]["depends_on"], MACHINE)
        best: dict[object, Row] = {}  # for each experiment and its verdict
        for row in self.by_merit:
            if row.ran(id):
                experiment = tuple(value for axis, value in row.at.items() if axis in axes)
                best.setdefault((experiment, row.verdict(id)), row)
        kept = set(best.values())
        return [row for row in ran if row in kept]

    @cached_property
    def compared(self) -> list[Row]:
        """Those that hold a notebook's comparison. A point's needs the other point as it was."""
        digests = {row.record.get("outputs_digest") for row in self.rows}
        rows = [row for row in self.by_merit if "compared" in row.record]
        of_points = [row for row in rows if row.record.get("compared_with", "") in digests]
        return of_points or [row for row in rows if row is self.lead and row.claims]

    def cells_in(self, *states: CellState) -> list[int]:
        cells = (cell for row in self.compared for cell in row.record["compared"]["cells"])
        return sorted({cell["cell"] for cell in cells if cell["state"] in states})

    @cached_property
    def differing_cells(self) -> dict[tuple[int, str], list[CellOutput]]:
        """Where no points were compared: each cell's outputs, by its number and source."""
        outputs: dict[tuple[int, str], dict[str, CellOutput]] = {}
        for row in self.rows:
            for cell in row.record["cells"]:
                by_digest = outputs.setdefault((cell["cell"], cell["source"]), {})
                output = by_digest.setdefault(cell["digest"], CellOutput(cell["text"], []))
                output.rows.append(row)
        return {cell: list(seen.values()) for cell, seen in outputs.items() if len(seen) > 1}

    def varying_axes(self, rows: Sequence[Row]) -> list[str]:
        return [axis for axis in self.axes if len({row.at[axis] for row in rows}) > 1]

    def describe(self, rows: Sequence[Row], among: Sequence[Row]) -> str:
        """Where some rows lie, in few words."""
        if len(rows) == len(among) > 1:
            return "at both points" if len(rows) == 2 else f"at all {len(rows):,} points"
        varying = self.varying_axes(among)
        chosen = set(rows)
        for axis in varying:
            values = list(dict.fromkeys(row.at[axis] for row in rows))
            if len(values) > MAX_LISTED_VALUES:
                continue
            # These values must pick out the rows, and no others.
            if all((row.at[axis] in values) == (row in chosen) for row in among):
                labelled = all(axis in row.planned.get("labels", {}) for row in rows)
                return f"on {listed(values)}" if labelled else f"on {axis} {listed(values)}"
        if len(rows) > 2:
            return f"at {len(rows):,} of {len(among):,} points"
        naming = [axis for axis in varying if axis in self.naming_axes] or self.naming_axes
        labels = (", ".join(map(row.named, naming)) for row in rows)
        return f"on {' and on '.join(labels)}" if naming else ""

    def outcome(self, id: str) -> str:
        """Where a claim reproduces and where it does not."""
        tested, claim = self.tested(id), self.claims[id]
        counted = [row for row in tested if not (row.is_control or row.is_outdated)]
        is_one_experiment = "depends_on" in claim and len(counted) == 1
        parts = []
        for verdict in ("reproduced", "not_reproduced", "inconclusive"):
            word = look(verdict, claim["role"]).word
            if rows := [row for row in counted if row.verdict(id) == verdict]:
                where = "" if is_one_experiment else self.describe(rows, counted)
                parts.append(f"{word} {where}".strip())
            if controls := [row for row in tested if row.is_control and row.verdict(id) == verdict]:
                parts.append(f"{word} in {'the control' if len(controls) == 1 else 'the controls'}")
        if outdated := [row for row in tested if row.is_outdated]:
            parts.append(f"out of date {self.describe(outdated, tested)}".strip())
        return "; ".join(parts) or "not tested here"

    @cached_property
    def sentence(self) -> str:
        unfinished = self.lead.record.get("unfinished") if self.rows else None
        if unfinished and unfinished["main"] and self.lead.status != "skipped":
            how = "Interrupted" if unfinished["interrupted"] else "Stopped"
            return f"{how} before its main claim: {unfinished['main'].rstrip('.')}."
        if self.headline:
            # The first symptom is not the headline if it was skipped, but it still comes first.
            symptoms = (id for id, claim in self.claims.items() if claim["role"] == "symptom")
            first = next(symptoms, self.headline)
            return " ".join(map(self._summary, dict.fromkeys([first, self.headline])))
        if not any(row.status == "ok" for row in self.rows):
            reason = f": {self.rows[0].reason}" if self.rows else ""
            return f"No point ran to its end{reason}."
        if self.compared:
            return self._of_compared_points()
        if cells := [number for number, _ in self.differing_cells]:
            return f"The output of {_code_cells(cells)} differs between points."
        if self.claims:
            return "Every claim was skipped."
        if live := [cell for cell in self.lead.record["cells"] if "differs_on" in cell]:
            sides = live[0]["differs_on"]
            where = _code_cells([cell["cell"] for cell in live if cell["differs_on"] == sides])
            return f"In one run, the output of {where} differs between {listed(sides)}."
        if len(self.rows) > 1:
            return "Every cell gave the same output at every point."
        return "The notebook ran."

    def _of_compared_points(self) -> str:
        sentences = []
        if cells := self.cells_in("differs"):
            sentences.append(f"The output of {_code_cells(cells)} differs between points.")
        answers = [row.record["compared"] for row in self.compared]
        gravest = min(answers, key=lambda one: GRAVEST_FIRST.index(one["verdict"]))
        sentences.append(gravest["sentence"])
        if of_form := [one for one in self.cells_in("form") if one not in cells]:
            sentences.append(f"Only the dtype or the form differs in {_code_cells(of_form)}.")
        return " ".join(sentences)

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


def _code_cells(numbers: list[int]) -> str:
    noun = "code cells" if len(numbers) > 1 else "code cell"
    return f"{noun} {listed(list(map(str, numbers[:MAX_LISTED_CELLS])))}"


def _axes(records: list[Record]) -> list[str]:
    """The declared axes, and any other parameter that tells the points apart."""
    axes = [axis for record in records for axis in record.get("axes", [])]
    for record in records:
        first = records[0]["defaults"] | records[0]["parameters"]
        values = record["defaults"] | record["parameters"]
        axes += [name for name in values if values[name] != first.get(name)]
        if "axes" not in record:  # run by hand: show what was changed
            axes += [name for name in values if values[name] != record["defaults"].get(name)]
    return list(dict.fromkeys(axes))


def _share_a_place(records: list[Record], axes: list[str]) -> bool:
    values = [record["defaults"] | record["parameters"] for record in records]
    return len({repr([one.get(axis) for axis in axes]) for one in values}) < len(records)


def _settings_of_machines(records: list[Record], axes: list[str]) -> list[str]:
    """The parameters that differ only between machines, where the matrix names every point."""
    if len(set(map(place_of, records))) < len(records):
        return []
    if not all(record.get("axes") and record["machine"] for record in records):
        return []
    declared = {axis for record in records for axis in record["axes"]}
    machines, settings = set(map(machine_id, records)), []
    for name in axes:
        values = {
            (machine_id(record), repr((record["defaults"] | record["parameters"]).get(name)))
            for record in records
        }
        if name not in declared and len(values) == len(machines):
            settings.append(name)
    return settings
