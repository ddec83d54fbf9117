"""The words for findings of errors, of warnings and of any quantity, and phrases for all."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbook.credentials import hidden_in_text, without_known
from workbook.errors import ADD_PACKAGE, SubjectError
from workbook.host import memory
from workbook.measure.quantity import Quantity
from workbook.measure.rate import Count
from workbook.measure.result import Bars, Listing, Words
from workbook.measure.runs import Unseen
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.subjects.agent.run_tests import COLLECTING
from workbook.subjects.run import Place, Warned
from workbook.text import shortened

if TYPE_CHECKING:
    from workbook.measure.errors import Errors, Fault
    from workbook.measure.finding import Finding
    from workbook.measure.warnings import Warnings

CUT_LOOP = "Only the first rounds of the endless loop ran: give it an end."
MAX_GONE_WARNINGS, MAX_WARNING_ROWS = 3, 10
MESSAGE_ROOM, TABLE_MESSAGE_ROOM = 300, 200  # characters


def labels(sides: Sides[Side]) -> Sides[str]:
    return sides.map(lambda side: side.label)


def where(sides: Sides[Side], place: Place) -> str:
    return sides.bad.case.where(place)


def how_often(count: Count) -> str:
    return f"{count.events} of {count.runs}"


def failure_headline(unseen: Unseen) -> str:
    assert unseen.failure
    return SubjectError(unseen.label, unseen.failure).headline.rstrip(".")


def what_was_cut(finding: Finding) -> list[str]:
    """Why a script that did not fail has still not done all of its work."""
    for unseen in finding.blind_to:
        if unseen.kind == "endless_loop":
            return [CUT_LOOP]
        if unseen.kind == "input":
            return [
                "The script reads standard input, and got none: give a command that supplies it, as"
                " in `-- sh -c 'python job.py < data.txt'`."
            ]
        if unseen.kind == "idle_gpu":
            return [
                f"With {unseen.label}, the script never used the GPU. Have it choose its device by"
                " `torch.cuda.is_available()` or the like, or by the variable WORKBOOK_DEVICE."
            ]
        if unseen.kind == "early_exit":
            said = f", saying {_last_words(unseen.last_words)}" if unseen.last_words else ""
            return [
                f"The script stops before its end on both sides{said}.",
                "If it needs arguments, give the whole command after `--`.",
            ]
    return []


def _last_words(line: str) -> str:
    return f"“{shortened(hidden_in_text(line), TABLE_MESSAGE_ROOM)}”"


def of_quantity(finding: Finding) -> Words:
    """The words for a measure that has none of its own."""
    good, bad = labels(finding.sides)
    quantity, bars = finding.quantity, None
    if quantity:
        sentences = sizes(quantity, quantity.name, finding.sides)
        lengths = {good: quantity.medians.good, bad: quantity.medians.bad}
        bars = Bars(f"The {quantity.name}", f"Median of the runs ({quantity.unit})", lengths)
    elif finding.is_worse:
        sentences = [f"{bad} is worse than {good}."]
    else:
        sentences = [f"{bad} was not shown to be worse than {good}."]
    failed = [unseen for unseen in finding.blind_to if unseen.failure]
    cut = what_was_cut(finding)
    if failed and not finding.is_worse:
        sentences.append(f"{failure_headline(failed[0])}, so not everything was measured.")
    elif cut and not finding.is_worse:
        sentences += cut
    elif finding.verdict == "inconclusive":
        sentences.append("That is not settled: raise the budget.")
    return Words(sentences, bars=bars)


def sizes(quantity: Quantity, name: str, sides: Sides[Side]) -> list[str]:
    good, bad = labels(sides)
    good_size, bad_size = quantity.medians.map(lambda size: f"{size:,.1f}".removesuffix(".0"))
    sentences = [
        f"The {name} is {bad_size} {quantity.unit} with {bad}, against {good_size} with {good}."
    ]
    high = quantity.high
    if high.bad.is_sometimes:
        sentences.append(
            f"It is high (up to {max(quantity.bad):.0f} {quantity.unit}) in"
            f" {how_often(high.bad)} runs, against {how_often(high.good)}."
        )
    return sentences


def of_errors(errors: Errors) -> Words:
    good_fault = next(iter(errors.examples.good), None)
    bad_fault = errors.fault or next(iter(errors.examples.bad), None)
    sentences = [
        _outcome(errors, errors.sides.bad, bad_fault, errors.failed.bad),
        _outcome(errors, errors.sides.good, good_fault, errors.failed.good),
    ]
    if bad_fault:
        sentences += _advice_on_errors(errors, bad_fault)
    elif errors.blind_to:
        sentences += what_was_cut(errors)
    shown = bad_fault or good_fault
    return Words(sentences, details=shown.failure.details if shown else "")


def _outcome(errors: Errors, side: Side, fault: Fault | None, failed: Count) -> str:
    gives_rates = errors.failed.good.is_sometimes or errors.failed.bad.is_sometimes
    if not fault:
        rate = f" (it failed in {how_often(failed)} runs)" if gives_rates else ""
        return f"{side.label} ran without error{rate}."
    text = f"{side.label} {fault.failure.summary.rstrip('.')}"
    if are_scripts(errors.sides) and side.case.kind.has_places and not fault.failure.at_exit:
        link = "while" if fault.place.name == COLLECTING else "at"
        text += f", {link} {where(errors.sides, fault.place)}"
    if gives_rates:
        text += f" (in {how_often(failed)} runs)"
    return f"{text}."


def _advice_on_errors(errors: Errors, fault: Fault) -> list[str]:
    failure = fault.failure
    if errors.lacks_package:
        return ["That is a missing requirement, and says nothing about the release.", ADD_PACKAGE]
    advice = []
    has_only_a_status = failure.exception == "SystemExit" or failure.status > 0
    if has_only_a_status and errors.last_words:  # as after argparse's complaint
        advice.append(f"Its last words are {_last_words(errors.last_words)}.")
    if failure.kind == "memory":
        advice.append(f"If it really needs more, raise the budget or set {memory.VARIABLE}.")
    if errors.fault:
        if failure.kind == "hung" and not failure.at_exit:
            advice.append("It may only be far slower: a larger budget would tell.")
    elif errors.failed.good.is_always:
        advice.append("Both sides fail, so the script or a dependency may be at fault.")
        if failure.kind == "hung":
            advice.append("If it only needs longer, raise the budget.")
    else:
        advice.append("Chance could explain these rates: raise the budget for more runs.")
    return advice


def of_warnings(warnings: Warnings) -> Words:
    good, bad = labels(warnings.sides)
    remarks = gone_warnings(warnings.sides, list(warnings.gone))
    if not (warnings.first and warnings.rate):
        limit = " as far as the script runs" if warnings.unseen else ""
        return Words([f"{bad} gives no warning that {good} does not{limit}."], remarks)
    rate = warnings.rate
    sentences = [f"{bad} gives {_quoted(warnings.sides, warnings.first)}."]
    if warnings.new and rate.is_steady:
        sentences.append(f"{good} does not.")
    else:
        sentences.append(
            f"It does so in {how_often(rate.bad)} runs, and {good} in {how_often(rate.good)}."
        )
    rows = [
        (
            where(warnings.sides, warned.place),
            warned.category,
            without_known(warned.message)[:TABLE_MESSAGE_ROOM],
        )
        for warned in warnings.new[:MAX_WARNING_ROWS]
    ]
    listing = Listing(["Where", "Warning", "Message"], rows) if len(rows) > 1 else None
    return Words(sentences, remarks, listing=listing)


def gone_warnings(sides: Sides[Side], gone: list[Warned]) -> list[str]:
    return [
        f"Only {sides.good.label} gives {_quoted(sides, warned)}."
        for warned in gone[:MAX_GONE_WARNINGS]
    ]


def _quoted(sides: Sides[Side], warned: Warned) -> str:
    place = f" at {where(sides, warned.place)}" if are_scripts(sides) else ""
    message = " ".join(without_known(warned.message).split())[:MESSAGE_ROOM].rstrip(".")
    return f"a {warned.category}{place}: “{message}”"
