"""The smallest script that shows the leading fault. It is a draft until it has been checked."""

from dataclasses import replace

from workbook import progress
from workbook.errors import WorkbookError
from workbook.measure.finding import Finding
from workbook.measure.values.result import Values
from workbook.triage.answer import Answer, Block
from workbook.triage.check import files
from workbook.triage.inquiry import Inquiry
from workbook.triage.shrink.smallest import Shrinker


def find_smallest(inquiry: Inquiry, answer: Answer) -> None:
    block, *others = answer.blocks
    try:
        _require_shrinkable(inquiry, block)
        for other in others:
            other.about_files.append("Only the first fault gets a smallest script and a test.")
        with progress.step("Looking for the smallest script"):
            shrinker = Shrinker(_fault_to_keep(block), block.lead.question, answer.fixed)
            try:
                block.cut = shrinker.run()
            except KeyboardInterrupt:  # which says "small enough"
                if cut := shrinker.unconfirmed():
                    block.cut = cut
                    files.check_files(inquiry, answer)
                raise
    except WorkbookError as error:
        reason = error.headline.rstrip(".")
        block.about_files.append(f"There is no smallest script or test, since {reason}.")


def _fault_to_keep(block: Block) -> Finding:
    """What the script itself prints says more than a message that a library prints on the way."""
    ends, closest = block.lead.finding, block.closest
    if not (isinstance(ends, Values) and isinstance(closest, Values) and closest.fault):
        return closest
    if closest.differing[0].kind == "text":
        good, bad = closest.pairs[0].runs
        for output in ends.differing:
            is_as_grave = ends.weight_of(output) == ends.weight_of(ends.differing[0])
            if (
                output.kind == "shown"
                and is_as_grave
                and good.values.get(output) != bad.values.get(output)
            ):
                return replace(closest, fault=replace(closest.fault, output=output))
    return closest


def _require_shrinkable(inquiry: Inquiry, block: Block) -> None:
    case = block.closest.cases.bad
    if not inquiry.shrink:
        raise WorkbookError("shrinking was turned off")
    if (fault := block.lead.finding.fault) and fault.needs_seeds:
        raise WorkbookError("this shows only in the whole job, over many seeds")
    if case.kind.has_parts:
        raise WorkbookError("the project's own tests show the fault")
    if not case.kind.can_be_shrunk:
        raise WorkbookError("this command runs no single script that could be cut")
    if case.kind.runs_tests and block.lead.measure not in ("error", "warning"):
        raise WorkbookError("a file of tests is cut only for an error or a warning")
    case.kind.require_plain_script(case.workload.script)
