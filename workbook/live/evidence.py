"""`--time` and `--why`: a live cell, measured in fresh processes, as a claim for the report."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import workbook
from workbook import progress
from workbook.files import digest
from workbook.live import history
from workbook.live.history import Statement
from workbook.live.session import NAME, Session
from workbook.measure.result import Measurement
from workbook.notebook import claims, display, lineage, markup, outputs, pieces
from workbook.subjects.live import Outcome
from workbook.subjects.script_source import quoted
from workbook.subjects.workload import Workload
from workbook.text import plural


class Cell(NamedTuple):
    """One that has just run."""

    code: str
    earlier: Sequence[Statement]
    outcomes: Mapping[str, Outcome]
    name: str  # for its claim, or empty
    typed: Sequence[str]  # the cell that started the sides, and then each that has run on them

    def id(self, mode: str) -> str:
        """The same at every point of a matrix."""
        return self.name or f"{mode}.{digest(self.code)[:6]}"

    @property
    def quote(self) -> str:
        last = quoted(self.code.rpartition("\n")[2].strip())
        return f"The cell that ends in {last}" if "\n" in self.code else last


def time(session: Session, cell: Cell, options: Mapping[str, Any]) -> list[Measurement | None]:
    """Each later side against the first."""
    state = _state(cell, list(session.subjects))
    _rest_on(state, cell)
    workload = _workload(session, [*history.as_cells(state), f"%%timeit\n{cell.code}"])
    first, *later = session.subjects
    timings = []
    for number, label in enumerate(later, 2):
        cases = [workload.on(session.subjects[one]).named(one) for one in (first, label)]
        good, bad = (case.benchmark(case.benchmarks[-1]) for case in cases)
        failed = [one for one in (first, label) if cell.outcomes[one].failure]
        # With two sides, a matrix that varies the later one has one statement at every point.
        suffix, where = (f".{number}", f" on {label}") if len(later) > 1 else ("", "")
        made = claims.claim(
            cell.id("time") + suffix,
            f"{cell.quote} is slower{where} than on {first}",
            None if failed else workbook.compare_time(good, bad, **options),
            skipped=f"the cell fails on {failed[0]}" if failed else None,
        )
        timings.append(made.evidence)
    return timings


def why(session: Session, cell: Cell, options: Mapping[str, Any]) -> Measurement:
    """The last side against the first."""
    first, *_, last = session.subjects
    used = _fewest(session, cell, [first, last])
    _rest_on(used, cell)
    cells = [*history.as_cells(used), cell.code]
    _show_cells(cells)
    workload = _workload(session, cells)
    found = workbook.why(workload, session.subjects[first], session.subjects[last], **options)
    display.show_result(found)
    statement = f"{cell.quote} behaves worse than on {first}"
    claims.claim(cell.id("why"), statement, found.comparison)
    return found


def _fewest(session: Session, cell: Cell, sides: list[str]) -> list[Statement]:
    """Any other statement could bring a fault of its own, which would pass for this cell's."""
    state, needed = _state(cell, sides), history.needed(cell.earlier, cell.code)
    silent = [one for one in state if one in needed or not history.shows_something(one)]
    for guess in (needed, silent):
        if len(guess) < len(state) and _are_enough(guess, session, cell, sides):
            return guess
    return state


def _show_cells(cells: Sequence[str]) -> None:
    """The answer counts these, and not the notebook's."""
    summary = f"<summary>Taken as a notebook of {plural(len(cells), 'cell')}</summary>"
    listing = markup.to_html(markup.fenced(_numbered(cells), "python"))
    outputs.emit({"kind": "cells"}, f"<details>{summary}{listing}</details>")


def _state(cell: Cell, sides: Sequence[str]) -> list[Statement]:
    """All that ran earlier, but for what failed on a side and is not needed now."""
    needed = history.needed(cell.earlier, cell.code)
    return [one for one in cell.earlier if one.sides.issuperset(sides) or one in needed]


def _rest_on(used: Sequence[Statement], cell: Cell) -> None:
    """So that an edit of their cells marks the claim as stale."""
    lineage.rest_on(cell.typed[0], *(cell.typed[one.cell] for one in used if not one.was_shown))


def _are_enough(used: Sequence[Statement], session: Session, cell: Cell, sides: list[str]) -> bool:
    """Whether after these alone, in fresh processes, the cell shows what the live sides showed."""
    live = [pieces.of(cell.outcomes[label].outputs) for label in sides]
    if not any(live):
        return False
    trial = Session([session.subjects[label] for label in sides], session.folder)
    try:
        with progress.step("Finding the cells that this one needs"):
            for code in [*history.as_cells(used), cell.code]:
                trial.start()
                outcomes = trial.run(code)
                if trial.was_interrupted:
                    raise KeyboardInterrupt
    finally:
        trial.close()
    fresh = [pieces.of(outcome.outputs) for outcome in outcomes.values()]
    return list(map(_without_warnings, fresh)) == list(map(_without_warnings, live))


def _without_warnings(shown: list[pieces.Piece]) -> list[pieces.Piece]:
    """A process gives most of them only once."""
    return [piece for piece in shown if piece.kind != "warning"]


def _numbered(cells: Sequence[str]) -> str:
    """As a notebook's text is read."""
    return "".join(f"# %% cell {number}\n{code}\n" for number, code in enumerate(cells, 1))


def _workload(session: Session, cells: Sequence[str]) -> Workload:
    workload = workbook.read_script(f"<{NAME}>", _numbered(cells))
    workload.folder = session.folder
    return workload
