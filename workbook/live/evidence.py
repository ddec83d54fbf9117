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
from workbook.notebook import claims, display, pieces
from workbook.subjects.live import Outcome
from workbook.subjects.script_source import quoted
from workbook.subjects.workload import Workload


class Cell(NamedTuple):
    """One that has just run."""

    code: str
    earlier: Sequence[Statement]
    outcomes: Mapping[str, Outcome]
    name: str  # for its claim, or empty

    def id(self, mode: str) -> str:
        """The same at every point of a matrix."""
        return self.name or f"{mode}.{digest(self.code)[:6]}"

    @property
    def quote(self) -> str:
        last = quoted(self.code.rpartition("\n")[2].strip())
        return f"the cell that ends in {last}" if "\n" in self.code else last


def time(session: Session, cell: Cell, options: Mapping[str, Any]) -> list[Measurement | None]:
    """Each later side against the first."""
    workload = _workload(session, [*_state(cell, list(session.subjects)), f"%%timeit\n{cell.code}"])
    first, *later = session.subjects
    timings = []
    for number, label in enumerate(later, 2):
        cases = [workload.on(session.subjects[one]).named(one) for one in (first, label)]
        good, bad = (case.benchmark(case.benchmarks[-1]) for case in cases)
        failed = [one for one in (first, label) if cell.outcomes[one].failure]
        made = claims.claim(
            cell.id("time") + (f".{number}" if len(later) > 1 else ""),
            f"{label} is slower than {first} at {cell.quote}",
            None if failed else workbook.compare_time(good, bad, **options),
            skipped=f"the cell fails on {failed[0]}" if failed else None,
        )
        timings.append(made.evidence)
    return timings


def why(session: Session, cell: Cell, options: Mapping[str, Any]) -> Measurement:
    """The last side against the first."""
    first, *_, last = session.subjects
    cells = [*history.as_cells(history.needed(cell.earlier, cell.code)), cell.code]
    whole = [*_state(cell, [first, last]), cell.code]
    if cells != whole and not _show_the_same(session, cells, cell, [first, last]):
        cells = whole
    workload = _workload(session, cells)
    found = workbook.why(workload, session.subjects[first], session.subjects[last], **options)
    display.show_result(found)
    statement = f"{last} behaves worse than {first} at {cell.quote}"
    claims.claim(cell.id("why"), statement, found.comparison)
    return found


def _state(cell: Cell, sides: Sequence[str]) -> list[str]:
    """The earlier cells, without what failed on a side and is not needed now."""
    sound = [one for one in cell.earlier if one.sides.issuperset(sides)]
    return history.as_cells({*sound, *history.needed(cell.earlier, cell.code)})


def _show_the_same(session: Session, cells: list[str], cell: Cell, sides: list[str]) -> bool:
    """Whether these cells alone, in fresh processes, end with what the live sides showed."""
    live = [pieces.of(cell.outcomes[label].outputs) for label in sides]
    if not any(live):
        return False
    trial = Session([session.subjects[label] for label in sides], session.folder)
    try:
        with progress.step("Finding the cells that this one needs"):
            for code in cells:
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


def _workload(session: Session, cells: Sequence[str]) -> Workload:
    text = "".join(f"# %% cell {number}\n{code}\n" for number, code in enumerate(cells, 1))
    workload = workbook.read_script(f"<{NAME}>", text)
    workload.folder = session.folder
    return workload
