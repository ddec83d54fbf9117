"""The words for where two sides part."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from workbook.measure.result import Words
from workbook.measure.values.outputs import name_of
from workbook.measure.wording import gone_warnings, where
from workbook.subjects.run import Place
from workbook.text import abridged, plural, uncapitalized

if TYPE_CHECKING:
    from workbook.triage.place.locate import Divergence
    from workbook.triage.place.source_diffs import Edit

MAX_EDITS = 3  # that a sentence names


def of_divergence(divergence: Divergence) -> Words:
    sentences = _first_differences(divergence)
    profile = divergence.profile.words if divergence.profile else Words([])
    sentences += profile.sentences
    sentences += announced(divergence)
    if divergence.deepest_frame:
        file, line, function = divergence.deepest_frame
        sentences.append(f"The deepest frame is `{function}`, at {file} line {line}.")
    elif not divergence.profile and divergence.sides:
        sentences.append(_function(divergence))
    edits = _edits_to_show(divergence)
    if edits and not divergence.guilty_edit:
        names = abridged([f"`{one.function}` ({one.file})" for one in divergence.edits], MAX_EDITS)
        sentences.append(f"These run there and have changed, which is only a lead: {names}.")
    details = [edit.diff for edit in edits]
    if divergence.removal:
        details.append(divergence.removal.definition)
    return Words(
        sentences or ["The fault could not be traced to a line."],
        details="\n\n".join(details),
        listing=profile.listing,
        bars=profile.bars,
    )


def _edits_to_show(divergence: Divergence) -> Sequence[Edit]:
    """Those on the way to a failure or a slow function are in order, and the others in none."""
    if divergence.guilty_edit:
        return [divergence.guilty_edit]
    are_in_order = divergence.profile or divergence.deepest_frame
    if are_in_order or len(divergence.edits) <= MAX_EDITS:
        return divergence.edits[:MAX_EDITS]
    return []


def _function(divergence: Divergence) -> str:
    if removal := divergence.removal:
        return f"`{removal.name}` was removed from `{removal.owner}`."
    if edit := divergence.guilty_edit:
        return f"Undoing the change to `{edit.function}` in `{edit.file}` cures it."
    if divergence.profile and divergence.function:
        return f"The time goes to `{divergence.function}`."
    if divergence.deepest_frame:
        file, line, _ = divergence.deepest_frame
        if divergence.function:
            return f"It arises in `{divergence.function}`, in `{file}`."
        return f"The last line that runs in a library is `{file}` line {line}."
    if len(divergence.edits) > MAX_EDITS:
        changed = plural(len(divergence.edits), "changed function")
        return f"The function is not known: it is among {changed}, or in compiled code."
    return "The function is not known: it may be in compiled code, or outside any function."


def announced(divergence: Divergence) -> list[str]:
    if not (divergence.sides and divergence.announcement):
        return []
    return gone_warnings(divergence.sides, [divergence.announcement])


def _first_differences(divergence: Divergence) -> list[str]:
    sides, sentences = divergence.sides, []
    if not sides:
        return []
    if divergence.source_line and not divergence.partings:
        sentences.append(f"It shows at {where(sides, Place(divergence.source_line))}.")
    openings = ("The sides first differ", "They first differ by more than rounding")
    for start, (output, difference) in zip(openings, divergence.partings, strict=False):
        first, *rest = difference.as_one_output()
        place, name = where(sides, output.place), name_of(output, sides)
        sentences += [f"{start} after {place}, in {name}: {uncapitalized(first)}", *rest]
    for how, module in zip(("", " by more than rounding"), divergence.torch_modules, strict=False):
        sentences.append(
            f"The first torch module whose output differs{how} is `{module.name}`"
            f" ({module.class_name})."
        )
    return sentences


def short_place(divergence: Divergence) -> list[str]:
    sentences = []
    if divergence.source_line and divergence.sides:
        start = "The sides first differ" if divergence.partings else "It shows"
        kind = divergence.sides.bad.case.kind
        line = kind.line_words(divergence.source_line)
        sentences.append(f"{start} at {line} of the {kind.noun}.")
    if divergence.module:
        sentences.append(f"The first torch module that differs is `{divergence.module}`.")
    of_torch = divergence.profile.in_torch.sentences() if divergence.profile else []
    return [*sentences, *(of_torch or [_function(divergence)])]
