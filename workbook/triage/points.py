"""The points of a params file with `kernel:`, compared as `compare` would compare them."""

from collections.abc import Sequence

from workbook import progress
from workbook.batch import task
from workbook.batch.plan import Plan, Point
from workbook.batch.runner import Outcome
from workbook.errors import WorkbookError
from workbook.measure.comparison.measures import VALUE
from workbook.measure.question import Question
from workbook.measure.sides import Sides
from workbook.records import archive, ipynb
from workbook.records.model import KEY, ComparedCells
from workbook.records.privacy import scrub_notebook
from workbook.subjects.workload import Case
from workbook.subjects.writable import allow_write
from workbook.triage import cells
from workbook.triage.compare import checked_comparison
from workbook.triage.intake.scripts import notebooks
from workbook.triage.intake.scripts.reading import read_script


def compare_with_the_first(plan: Plan, outcomes: Sequence[Outcome]) -> None:
    """Each point whose one run showed something else gets the answer in its record."""
    by_id = {one.task.point.id: one for one in outcomes if one.task.plan is plan}
    ran = [by_id[point.id] for point in plan.points if point.kernel and point.id in by_id]
    ran = [one for one in ran if one.stored.record["status"] == "ok"]
    if not ran or any(one.stored.record["claims"] for one in ran):
        return
    first, *others = ran
    allow_write(*plan.allow_write)
    for other in others:
        record, against = other.stored.record, first.stored.record["outputs_digest"]
        is_known = record.get("compared_with") == against
        if not is_known and record["cells"] != first.stored.record["cells"]:
            with progress.step(f"Comparing {other.task.label} with the first point"):
                points = Sides(first.task.point, other.task.point)
                _store(_scrubbed(_compared(plan, points), plan, points), other, against)


def _compared(plan: Plan, points: Sides[Point]) -> ComparedCells:
    try:
        cases = points.map(lambda point: _case(plan, point))
        if found := cells.compared(checked_comparison(cases, Question(VALUE.name))):
            return found
        reason = "It defines benchmarks or tests."
    except WorkbookError as error:
        reason = error.headline
    sentence = f"The outputs differ, and could not be compared. {reason}"
    return ComparedCells(verdict="inconclusive", sentence=sentence, cells=[])


def _case(plan: Plan, point: Point) -> Case:
    """The point's values go at the end of the parameters' cell, so that no cell is renumbered."""
    assert point.kernel
    defaults, sources = ipynb.parameter_defaults(plan.notebook), []
    for cell in ipynb.code_cells(plan.notebook):
        sources.append("" if "skip-execution" in ipynb.tags(cell) else cell["source"])
        if "parameters" in ipynb.tags(cell):
            given = [name for name in defaults if name in point.parameters]
            sources[-1] += "\n" + "; ".join(f"{one} = {point.parameters[one]!r}" for one in given)
    workload = read_script(f"<{plan.name}>", notebooks.with_headings(sources))
    workload.folder = plan.folder
    label = point.label.replace("=", " ")
    return Case(workload, task.kernel_subject_of(point.kernel), label=label)


def _scrubbed(compared: ComparedCells, plan: Plan, points: Sides[Point]) -> ComparedCells:
    """Beside the notebook's code and the points' values, since those name the secrets."""
    settings = {one.id: {"parameters": one.parameters, "kernel": one.kernel} for one in points}
    whole = plan.notebook | {"metadata": settings, "compared": compared}
    scrubbed: ComparedCells = scrub_notebook(whole, plan.folder)["compared"]
    return scrubbed


def _store(compared: ComparedCells, outcome: Outcome, against: str) -> None:
    path = outcome.stored.notebook
    notebook = archive.open_executed(path)
    notebook["metadata"][KEY] |= {"compared": compared, "compared_with": against}
    archive.save(path.parent, path.stem, notebook)
