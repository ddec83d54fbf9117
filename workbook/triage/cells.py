"""Which cells of a notebook the judges found to differ, and what each side shows there."""

import re
from dataclasses import replace
from typing import TypeVar

from workbook import named_secrets, progress
from workbook.measure.collector import Collector
from workbook.measure.comparison.measures import VALUE
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Weight
from workbook.measure.runs import runs_in
from workbook.measure.sides import Sides
from workbook.measure.values.outputs import is_shown
from workbook.measure.values.result import Values
from workbook.measure.wording import labels
from workbook.notebook.pieces import NEEDS_MORE_THAN_TAGS, WITHHELD
from workbook.records.ipynb import Json
from workbook.records.model import CellState, ComparedCell, ComparedCells
from workbook.records.privacy import scrub
from workbook.subjects.agent.displays import WORDS
from workbook.subjects.kinds import Notebook
from workbook.subjects.workload import Case

T = TypeVar("T")
MAX_DRAWN = 20  # cells
FORMS = ("text/plain", "text/html", "text/markdown", "image/png", "image/jpeg", "image/svg+xml")


def with_outputs(found: Comparison) -> Comparison:
    """If any cell differs, each side runs once more, and shows what Jupyter would."""
    pairs = found.collected.pairs if found.collected else ()
    if not _states(found) or any(run.was_stopped for run in runs_in(pairs)):  # it would hang again
        return found
    values = found.results.get(VALUE.name)
    seed = values.pairs[0].seed if isinstance(values, Values) else 0
    with progress.step("Drawing the cells that differ"):
        runs = Collector(found.cases, found.question, keeps_values=False).shown_pair(seed)
    return replace(found, cell_outputs=runs.map(lambda run: run.cells))


def compared(found: Comparison) -> ComparedCells | None:
    """For a record. Only the cells that differ have their outputs in it."""
    kind = found.cases.bad.kind
    if not isinstance(kind, Notebook):
        return None
    states, cells = _states(found), []
    drawn = sorted(states, key=lambda number: (states[number] == "form", number))[:MAX_DRAWN]
    for place, cell in enumerate(kind.cells):
        number, outputs = cell.number, {}
        for label, shown in zip(labels(found.sides), found.cell_outputs or (), strict=False):
            if number in drawn and place < len(shown):
                seen = [_fit_to_share(one, found.cases) for one in shown[place]]
                outputs[label] = _scrubbed(seen, found.cases)  # before drawing cuts or encodes it
        state, source = states.get(number, "same"), cell.typed.strip("\n")
        cells.append(ComparedCell(cell=number, source=source, state=state, outputs=outputs))
    return ComparedCells(verdict=found.verdict, sentence=found.brief().wrong, cells=cells)


def _states(found: Comparison) -> dict[int, CellState]:
    """By the number of each cell that is not the same on both sides."""
    kind = found.cases.bad.kind
    if not kind.runs_cells or found.verdict == "not_reproduced":
        return {}
    lines: list[tuple[int, CellState]] = []  # of two in one cell, the later counts
    values = found.results.get(VALUE.name)
    if isinstance(values, Values):
        shown = [one for one in values.outcomes if is_shown(one, found.sides.bad)]
        differing = [one for one in shown if one in values.differing]
        of_form = [one for one in differing if values.weight_of(one) is Weight.LAYOUT]
        unsure = [one for one in shown if values.outcomes[one].state == "unsure"]
        lines += [(one.place.line, "form") for one in of_form]
        lines += [(one.place.line, "unsettled") for one in unsure]
        lines += [(one.place.line, "differs") for one in differing if one not in of_form]
    lead = found.results[found.lead]
    if lead.verdict == "reproduced" and lead.place and lead.fault and lead.fault.symptom:
        lines.append((lead.place.line, "differs"))
    return {kind.cell_and_line(line)[0] or 0: state for line, state in lines if line}


def _fit_to_share(output: Json, cases: Sides[Case]) -> Json:
    """Only what is seen. A chart's script holds all its data, and no picture can be scrubbed."""
    if output["output_type"] == "stream":
        return output | {"text": _with_cell_numbers(output["text"], cases.bad)}
    if output["output_type"] == "error":
        return output | {
            "traceback": [_with_cell_numbers(one, cases.bad) for one in output["traceback"]]
        }
    data = {form: output["data"][form] for form in FORMS if form in output["data"]}
    if NEEDS_MORE_THAN_TAGS.search(data.get("text/html", "")):
        del data["text/html"]
    words = output["metadata"].get("image/png", {}).get(WORDS)
    if words and _scrubbed(words, cases) != words:
        data = {"text/plain": WITHHELD}
    return output | {"data": data, "metadata": {}}


def _with_cell_numbers(text: str, case: Case) -> str:
    """Warnings and tracebacks give the lines of a script that the user has never seen."""
    file = rf"\S*/{re.escape(case.workload.script_name)}"
    place = re.compile(rf'File "{file}", line (\d+)|(?m:^){file}:(\d+)(?=: )')
    return place.sub(lambda found: case.kind.line_words(int(found[1] or found[2])), text)


def _scrubbed(value: T, cases: Sides[Case]) -> T:
    for case in cases:
        source, folder = case.workload.source, case.workload.folder
        named = named_secrets.in_code(source) | named_secrets.around(folder)
        value = scrub(value, folder, source, settings=dict(case.subject.env), named=named)
    return value
