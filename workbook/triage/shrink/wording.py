"""The words for the smallest script."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbook.measure.result import Words
from workbook.subjects.traces import LEAVE_CHANGED, Effect
from workbook.text import plural

if TYPE_CHECKING:
    from workbook.triage.shrink.smallest import Smallest


def not_confined(reason: str) -> str:
    return f"Nothing was shrunk, since a cut script could harm your files: {reason}."


def out_of_bounds(effect: Effect) -> str:
    if effect.verb == LEAVE_CHANGED:
        return (
            f"Nothing was shrunk, since a cut script could spoil `{effect.path}`. To get a smallest"
            " script and a test, have yours make such a file itself, under `tempfile.mkdtemp()`."
        )
    return (
        f"Nothing was shrunk. Cut code may do only what your script did inside its own folder, and"
        f" it tried to {effect.verb} `{effect.path}`. To get a smallest script and a test, have"
        " yours write under `tempfile.mkdtemp()`."
    )


def of_smallest(smallest: Smallest) -> Words:
    lines = plural(smallest.lines, "line")
    sentences = [f"A script of {lines} shows the same fault."]
    if smallest.lines < smallest.lines_before:
        sentences = [f"The script shrinks from {smallest.lines_before:,} to {lines}."]
    if not smallest.confirmation:
        sentences.append("Shrinking was interrupted, so that rests on one run of each side.")
    elif smallest.is_out_of_time:
        sentences.append("A larger budget might shrink it further.")
    return Words(sentences, details=smallest.source)
