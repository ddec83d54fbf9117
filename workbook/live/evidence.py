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
from workbook.triage.intake.scripts.notebooks import with_headings


class Typed(NamedTuple):
    """A cell of the user's notebook."""

    number: int  # in Jupyter's margin
    text: str
    lines_before: int = 0  # its code, such as the magic's own


class Cell(NamedTuple):
    """One that has just run."""

    code: str
    earlier: Sequence[Statement]
    outcomes: Mapping[str, Outcome]
    name: str  # for its claim, or empty
    typed: Sequence[Typed]  # the cell that started the sides, and then each that has run on them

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
    workload = _workload(session, _as_notebook(state, cell, is_timed=True))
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
    text = _as_notebook(used, cell)
    _show_cells(text, len(history.as_cells(used)) + 1)
    workload = _workload(session, text)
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


def _show_cells(text: str, count: int) -> None:
    summary = f"<summary>Taken from {plural(count, 'cell')}, by their execution counts</summary>"
    listing = markup.to_html(markup.fenced(text, "python"))
    outputs.emit({"kind": "cells"}, f"<details>{summary}{listing}</details>")


def _state(cell: Cell, sides: Sequence[str]) -> list[Statement]:
    """All that ran earlier, but for what failed on a side and is not needed now."""
    needed = history.needed(cell.earlier, cell.code)
    return [one for one in cell.earlier if one.sides.issuperset(sides) or one in needed]


def _rest_on(used: Sequence[Statement], cell: Cell) -> None:
    """So that an edit of their cells marks the claim as stale."""
    counts = [0, *(one.cell for one in used if not one.was_shown)]
    lineage.rest_on(*(cell.typed[count].text for count in counts))


def _are_enough(used: Sequence[Statement], session: Session, cell: Cell, sides: list[str]) -> bool:
    """Whether after these alone, in fresh processes, the cell shows what the live sides showed."""
    live = [pieces.of(cell.outcomes[label].outputs) for label in sides]
    if not any(live):
        return False
    trial = Session([session.subjects[label] for label in sides], session.folder)
    try:
        with progress.step("Finding the cells that this one needs"):
            for code in [*history.as_cells(used).values(), cell.code]:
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


def _as_notebook(used: Sequence[Statement], cell: Cell, is_timed: bool = False) -> str:
    """Each cell and line has the number that the user sees, so that an answer's places are true."""
    cells = [(cell.typed[count], code) for count, code in history.as_cells(used).items()]
    cells.append((cell.typed[-1], cell.code))
    texts = ["\n" * typed.lines_before + code for typed, code in cells]
    if is_timed:  # in the place of the magic's line
        texts[-1] = "%%timeit\n" + texts[-1].removeprefix("\n")
    return with_headings(texts, [typed.number for typed, _ in cells])


def _workload(session: Session, text: str) -> Workload:
    workload = workbook.read_script(f"<{NAME}>", text)
    workload.folder = session.folder
    return workload
