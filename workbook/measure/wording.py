"""Phrases that the findings of several measures share."""

from collections.abc import Sequence

from workbook.credentials import hidden_in_text, without_known
from workbook.errors import SubjectError
from workbook.measure.quantity import Quantity
from workbook.measure.rate import Count
from workbook.measure.runs import Unseen
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.subjects.run import Place, Warned
from workbook.text import shortened

CUT_LOOP = "Only the first rounds of the endless loop ran: give it an end."
MAX_GONE_WARNINGS = 3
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


def what_was_cut(blind_to: Sequence[Unseen]) -> list[str]:
    """Why a script that did not fail has still not done all of its work."""
    for unseen in blind_to:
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
            said = f", saying {last_words(unseen.last_words)}" if unseen.last_words else ""
            return [
                f"The script stops before its end on both sides{said}.",
                "If it needs arguments, give the whole command after `--`.",
            ]
    return []


def last_words(line: str) -> str:
    return f"“{shortened(hidden_in_text(line), TABLE_MESSAGE_ROOM)}”"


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


def gone_warnings(sides: Sides[Side], gone: list[Warned]) -> list[str]:
    """Each is whole, since its end often says what to write instead."""
    return [
        f"Only {sides.good.label} gives {quoted(sides, warned, room=None)}."
        for warned in gone[:MAX_GONE_WARNINGS]
    ]


def quoted(sides: Sides[Side], warned: Warned, room: int | None = MESSAGE_ROOM) -> str:
    place = f" at {where(sides, warned.place)}" if are_scripts(sides) else ""
    message = " ".join(without_known(warned.message).split())[:room].rstrip(".")
    return f"a {warned.category}{place}: “{message}”"
