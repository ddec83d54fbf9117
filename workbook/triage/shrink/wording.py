"""The words for the smallest script."""

from __future__ import annotations

from typing import TYPE_CHECKING

from workbook.measure.result import Words
from workbook.text import plural

if TYPE_CHECKING:
    from workbook.triage.shrink.smallest import Smallest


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
