"""What `compare`, `bisect`, `why` or `find_good` found, as the claims and notes of a report."""

from collections.abc import Sequence
from pathlib import Path

from workbook.errors import InputError
from workbook.measure.comparison.result import Comparison
from workbook.measure.finding import Finding
from workbook.measure.result import Measurement
from workbook.notebook import columns, markup, notes, outputs
from workbook.notebook.claims import claim
from workbook.notebook.summary import summary
from workbook.records.model import COMMENT
from workbook.triage import cells
from workbook.triage.bisection import Bisection
from workbook.triage.going_back import Lookback
from workbook.triage.telling import faults, sentences
from workbook.triage.telling.explanation import Explanation
from workbook.triage.telling.upgrades import Upgrade

Files = Sequence[str | Path]


def conclude(found: Measurement, attach: Files = ()) -> None:
    """Put all of a result in the report: its claims, causes, files, limits and first screen.

    `attach` lists the data files to send with the standalone script.
    """
    if isinstance(found, Explanation):
        _of_explanation(found, attach)
    elif isinstance(found, Bisection):
        _of_bisection(found, attach)
    elif isinstance(found, Comparison):
        _of_comparison(found, attach)
    elif isinstance(found, Upgrade):
        claim("upgrade", "The newest lock brings a fault", found)
        notes.attach(COMMENT, found.comment)
    elif isinstance(found, Lookback):
        claim("worked_before", f"It works on an earlier {found.noun}", found)
    else:
        raise InputError(
            "conclude() takes a result of compare, bisect, why, upgrade or find_good. Give any"
            " other measurement to claim()."
        )
    notes.note("limits", remarks_on(found))
    summary(found)


def remarks_on(found: Measurement) -> list[str]:
    """Its own remarks, after those on what was added to its sides or left out of them."""
    comparison = found.comparison if isinstance(found, Explanation) else found
    if not isinstance(comparison, Comparison):
        return found.remarks
    remarks = [remark for case in comparison.cases for remark in case.subject.remarks]
    remarks += found.remarks
    if found is comparison:  # `why` has tried them
        remarks += comparison.other_differences()
    return list(dict.fromkeys(remarks))


def _of_comparison(found: Comparison, attach: Files) -> None:
    notes.require(*(case.subject for case in found.cases))
    for question in found.questions():
        claim(*question)
    for name, cause in found.without_baseline.items():
        claim(name, f"{name} is worse", skipped=f"It has no baseline. {cause}")
    _reproduction(found.results[found.lead], found.lead, attach)
    # A slowdown may be the price of a correction, and a speed-up the sign of a mistake.
    if found.results_agree:
        statement, reason = "Both sides return the same result", found.unchecked
        if found.benchmarks:
            statement += f" in {found.cases.bad.function}"
        claim(
            "results_agree", statement, found.agreement, role="check", negate=True, skipped=reason
        )
    notes.note("cause", *found.profiles[-1:])
    if found.cell_outputs and (compared := cells.compared(found)):
        drawn = {cell["cell"]: cell["outputs"] for cell in compared["cells"] if cell["outputs"]}
        page = "".join(f"<h4>Code cell {one}</h4>{columns.draw(drawn[one]).html}" for one in drawn)
        outputs.emit({"kind": "compared", **compared}, page, code=found.made_by)


def _of_bisection(found: Bisection, attach: Files) -> None:
    claim(found.measure, found.statement, found)
    if found.first_bad:
        _reproduction(found.closest, found.measure, attach)
    notes.note("cause", *found.divergences[-1:])


def _of_explanation(found: Explanation, attach: Files) -> None:
    _of_comparison(found.comparison, attach)
    if found.changes:
        statement = "These changes bring the fault, and no others do"
        claim("change", statement, found.changes, role="cause")
    for search in [*found.releases.values(), *found.commits.values()]:
        statement = f"One {search.noun} of {search.package} brought it"
        claim(f"{search.noun}.{search.package}", statement, search, role="cause")
    if tests := sentences.tests_by_cause(found.answer):
        notes.note("cause", markup.table(*tests))
    for block in found.answer.blocks:
        if block.divergence:
            is_one_of_several = len(found.answer.faults) > 1
            heading = [f"### {markup.sentence(faults.heading(block))}"] if is_one_of_several else []
            notes.note("cause", *heading, block.divergence)
    for name, text in found.files.items():
        notes.attach(name, text)
    notes.note("answer", found)
    notes.note("workaround", [found.remedy] if found.remedy else [])


def _reproduction(finding: Finding, measure: str, attach: Files) -> None:
    calls = getattr(finding, "calls", None)  # of a function that was timed or watched
    notes.reproduction(*finding.cases, measure=measure, calls=calls, attach=attach)
