"""The words for findings of values, and for differences between two values."""

from __future__ import annotations

import difflib
import re
from typing import TYPE_CHECKING

from workbook.credentials import hidden_in_text
from workbook.measure.finding import Weight
from workbook.measure.result import Listing, Words
from workbook.measure.runs import Unseen
from workbook.measure.sides import Side, Sides, are_scripts
from workbook.measure.values import patterns, sizes
from workbook.measure.values.arrays import Elements
from workbook.measure.values.excerpts import Quoting
from workbook.measure.values.printed import Layout, Rewritten
from workbook.measure.values.walk import Change, Members, Part
from workbook.measure.wording import (
    failure_headline,
    gone_warnings,
    how_often,
    labels,
    what_was_cut,
    where,
)
from workbook.subjects.run import Output
from workbook.text import capitalized, listed, plural, shortened, uncapitalized

if TYPE_CHECKING:
    from workbook.measure.values.difference import Difference, Worst
    from workbook.measure.values.judge import Values
    from workbook.measure.values.numerics import Accuracy

RETURNS_NOTHING = "The function returns nothing. Make it return the value to compare."
NOTHING_TO_CHECK = "case() returns nothing"
SHOWS_NOTHING = (
    "The script gives no result to compare on the two sides; versions and paths do not count."
    " Print the value that matters."
)
USES_RANDOM_NUMBERS = re.compile(r"rand|shuffle|sample|nn\.")
ONLY_LAYOUT = "Only the way in which it is written differs."
WORDS = re.compile(r"\w+")
FEW_ULPS = 10_000  # more would say nothing that the relative size does not
# How many of each a sentence or a table names.
MAX_OUTPUTS, MAX_CHANGES, MAX_LEFT_OUT, MAX_FLIPPED, MAX_ROWS = 4, 3, 6, 8, 12
VALUE_ROOM, LINE_ROOM = 100, 200  # characters
MAX_LINES_COMPARED, MAX_DIFF_LINES = 2000, 40


def name_of(output: Output, sides: Sides[Side]) -> str:
    match output.kind:
        case "result":
            return "the result"
        case "stderr":
            return "standard error"
        case "file" | "text_of_file":
            return f"the file {output.name}"
        case "shown" | "text" | "text_of_shown":
            return f"the output of {where(sides, output.place)}"
        case "expression":
            return f"the value of {where(sides, output.place)}"
    return f"`{output.name}`" if output.name.isidentifier() else output.name


def of_values(values: Values) -> Words:
    if values.is_empty:
        sentence = SHOWS_NOTHING if are_scripts(values.sides) else RETURNS_NOTHING
        return Words([sentence], _remarks(values))
    good, bad = labels(values.sides)
    first, *rest = [*_what_was_seen(values), *_what_was_not_seen(values)]
    rows = [
        (name_of(output, values.sides).replace("`", ""), " ".join(_change_in(values, output)))
        for output in values.differing[:MAX_ROWS]
    ]
    return Words(
        [f"{bad} against {good}: {uncapitalized(first)}", *rest],
        _remarks(values),
        _changed_text(values),
        Listing(["Output", "What changed"], rows) if len(rows) > 1 else None,
    )


def _what_was_seen(values: Values) -> list[str]:
    changed = values.differing or values.in_state("unsure")
    if changed:
        return [*_one_output(values, changed[0]), *_other_outputs(values, changed[1:])]
    if not are_scripts(values.sides):
        return _one_output(values, values.compared[0]) if values.compared else []
    if any(unseen.failure for unseen in values.blind_to) or what_was_cut(values):
        return []
    if not values.compared:
        return ["The script prints nothing and leaves no data."]
    count = len(values.results)
    outputs = f"All {count:,} outputs" if count > 1 else "Its outputs"
    return [f"{outputs} agree{' within the tolerance' if values.is_tolerant else ''}."]


def _one_output(values: Values, output: Output) -> list[str]:
    outcome = values.outcomes.get(output)
    first, *rest = _change_in(values, output) if outcome else of_difference(values.difference)
    if are_scripts(values.sides):
        first = f"In {name_of(output, values.sides)}: {uncapitalized(first)}"
    if outcome and outcome.outliers:
        good, bad = labels(values.sides)
        rest.append(
            f"A side also differs from itself: {bad} departs from the usual value in"
            f" {how_often(outcome.outliers.bad)} runs, and {good} in"
            f" {how_often(outcome.outliers.good)}."
        )
        rest.append(_meaning_of_variation(output, outcome.state))
    elif outcome and outcome.state == "unsure":
        rest.append(
            "That may be an elapsed time or mere bookkeeping: print what matters by itself."
        )
    return [first, *rest]


def _change_in(values: Values, output: Output) -> list[str]:
    """Changed text is told by a line of it, and changed numbers by their sizes."""
    found = values.outcomes[output].difference
    is_layout = values.weight_of(output) is Weight.LAYOUT
    if found.identical or not (is_layout or found.changes_text):
        return of_difference(found)
    change = _changed_line(values.reader.texts(output, values.pairs), found.quoting)
    if not change:
        return of_difference(found)
    return [f"{capitalized(change)}.", *([ONLY_LAYOUT] if is_layout else [])]


def _changed_line(texts: Sides[list[str]], quoting: Quoting) -> str:
    """A line that one side always has and the other never, so that a time is not taken for it."""

    def own_lines(side: list[str], other: list[str]) -> list[str]:
        always = set.intersection(*(set(text.split("\n")) for text in side))
        own = always.difference(*(text.split("\n") for text in other))
        return [line for line in side[0].split("\n") if line in own]

    good, bad = own_lines(texts.good, texts.bad), own_lines(texts.bad, texts.good)
    if not good and not bad:
        return ""
    if len(good) != len(bad):
        good, bad = _telling(good)[:1] or [""], _telling(bad)[:1] or [""]
    # Where a column has widened, every line differs. One whose words differ says why.
    pairs = zip(good, bad, strict=True)
    lines = max(pairs, key=lambda pair: WORDS.findall(pair[0]) != WORDS.findall(pair[1]))
    before, after = quoting.of(*lines, VALUE_ROOM)
    if not lines[0]:
        return f"the line {_as_code(after)} is new"
    if not lines[1]:
        return f"the line {_as_code(before)} is gone"
    return f"{_as_code(before)} becomes {_as_code(after)}"


def _telling(lines: list[str]) -> list[str]:
    return [line for line in lines if WORDS.search(line)] or lines


def _as_code(text: str) -> str:
    """With spacing that can be seen, since a page would collapse it."""
    visible = repr(text.replace("`", "'"))[1:-1].replace("\\'", "'")
    return (
        f"`{visible}`" if visible == " ".join(visible.split()) else f"`{visible.replace(' ', '·')}`"
    )


def _meaning_of_variation(output: Output, state: str) -> str:
    if state == "differs":
        return "Chance does not explain the difference between the sides."
    if state == "same":
        return "That is only rounding."
    if output.kind == "file":
        return "If this file does not matter, write it under `tempfile.mkdtemp()`."
    return "The sides cannot be told from that: seed it, give a tolerance, or raise the budget."


def _other_outputs(values: Values, outputs: list[Output]) -> list[str]:
    if not outputs:
        return []
    names = [name_of(output, values.sides) for output in outputs[:MAX_OUTPUTS]]
    if len(outputs) > MAX_OUTPUTS:
        names.append(f"{len(outputs) - MAX_OUTPUTS} more")
    return [f"Also {'different' if values.differing else 'unsettled'}: {listed(names)}."]


def _what_was_not_seen(values: Values) -> list[str]:
    if values.differing:
        return []
    sentences = [
        f"{failure_headline(unseen)}, so not everything was compared."
        for unseen in values.blind_to
        if unseen.failure
    ]
    sentences += what_was_cut(values)
    if left_out := [unseen for unseen in values.blind_to if unseen.output]:
        sentences += [_not_compared(values, left_out), "Return or print the part that matters."]
    return sentences


def _not_compared(values: Values, left_out: list[Unseen]) -> str:
    names = [
        f"{name_of(unseen.output, values.sides)} ({unseen.reason})"
        for unseen in left_out[:MAX_LEFT_OUT]
        if unseen.output
    ]
    return f"Not compared: {listed(names)}."


def _remarks(values: Values) -> list[str]:
    remarks = gone_warnings(values.sides, list(values.gone_warnings))
    left_out = [unseen for unseen in values.unseen if unseen.output]
    if not values.differing:  # the sentence has named the others
        left_out = [unseen for unseen in left_out if not unseen.may_be_result]
    if left_out:
        remarks.append(_not_compared(values, left_out))
    varying = [output for output in values.in_state("only_readings") if output in values.results]
    if varying:
        names = listed([name_of(output, values.sides) for output in varying[:MAX_OUTPUTS]])
        remarks.append(f"Times, addresses and the like were left out of {names}.")
    is_seeded = values.pairs[0].seed is not None
    if is_seeded and any(map(USES_RANDOM_NUMBERS.search, values.sides.bad.script.lines)):
        remarks.append(
            "The random generators of Python, numpy and the like were seeded alike on both sides."
        )
    return remarks


def _changed_text(values: Values) -> str:
    """A diff of the first output that was printed."""
    good_label, bad_label = labels(values.sides)
    for output in values.differing:
        if values.outcomes[output].difference.quoting.is_private or output.kind == "file":
            continue
        texts = values.reader.texts(output, values.pairs[:1])
        good, bad = texts.map(lambda side: side[0].splitlines()[:MAX_LINES_COMPARED])
        lines = list(difflib.unified_diff(good, bad, good_label, bad_label, lineterm="", n=2))
        if lines:
            shown = [shortened(hidden_in_text(line), LINE_ROOM) for line in lines[:MAX_DIFF_LINES]]
            return "\n".join(shown)
    return ""


def of_difference(difference: Difference) -> list[str]:
    if difference.identical:
        return [_agreement(difference)]
    entries = difference.entries
    if len(entries) == 1:
        return as_one_output(difference)
    changed = [name for name, entry in entries.items() if not entry.identical]
    changed.sort(key=lambda name: entries[name].rounding)
    sentences = []
    for name in changed[:MAX_OUTPUTS]:
        sentences += as_one_output(entries[name], name)
    if len(changed) > MAX_OUTPUTS:
        sentences.append(f"{len(changed) - MAX_OUTPUTS:,} more entries differ.")
    same = [name for name, entry in entries.items() if name and entry.identical]
    if len(same) > MAX_OUTPUTS or (same and difference.quoting.is_private):
        sentences.append(f"Unchanged: {len(same):,} {'entries' if len(same) > 1 else 'entry'}.")
    elif same:
        sentences.append(f"Unchanged: {listed(same)}.")
    return sentences


def _agreement(difference: Difference) -> str:
    text = f"All {difference.total:,} values" if difference.total > 1 else "The results"
    text += (
        " agree within the tolerance" if difference.is_tolerant else " are identical, bit for bit"
    )
    if difference.doubts:
        text += f", but inner state differs at {listed(difference.doubts[:MAX_CHANGES])}"
    return f"{text}."


def as_one_output(difference: Difference, entry: str = "") -> list[str]:
    sentences = [f"{capitalized(text)}." for text in difference.changes[:MAX_CHANGES]]
    if difference.is_only_layout:
        return [f"{capitalized(change(difference.layouts[0], difference.quoting))}.", ONLY_LAYOUT]
    worst = difference.worst
    if not worst:
        return sentences
    example, size = _example(worst, difference.quoting), _size(difference)
    if difference.differing == 1:
        sentences.append(
            f"{capitalized(example)} ({size})." if size else f"{capitalized(example)}."
        )
    else:
        among = (
            f"{difference.total:,} values in {entry}" if entry else f"{difference.total:,} values"
        )
        by = f", by at most {size}" if size else ""
        sentences.append(f"{difference.differing:,} of {among} differ{by}.")
    if difference.rounding and size:
        return [*sentences, "That is the size of rounding."]
    if difference.rounding:
        return [*sentences, "Only the signs of zeros or the bits inside NaNs differ."]
    if difference.differing > 1 and not sizes.is_number(worst.elements.good.dtype):
        sentences.append(f"For one, {example}.")
    elif difference.differing > 1:
        sentences.append(f"That is more than rounding: at worst, {example}.")
    elif size and sizes.is_float(worst.elements.good.dtype):
        sentences.append("That is more than rounding.")
    if pattern := patterns.find(worst.elements):
        sentences.append(_pattern(pattern))
    return sentences


def _example(worst: Worst, quoting: Quoting) -> str:
    path, elements = worst
    index = elements.index(elements.summary.worst)
    place = element(path, elements, index) or "it"
    if place.startswith("["):
        place = f"element {place}"
    good, bad = quoting.of(elements.good[index], elements.bad[index], VALUE_ROOM)
    return f"{place} goes from {good} to {bad}"


def _size(difference: Difference) -> str:
    """Nothing where the differences have no size, as between texts."""
    if not difference.max_abs:
        return ""
    ulps = f"{difference.max_ulp:,} ULP, " if 0 < difference.max_ulp <= FEW_ULPS else ""
    return f"{ulps}{difference.max_abs:.2g} absolute, {difference.max_rel:.2g} relative"


def element(path: str, elements: Elements, index: tuple[int, ...]) -> str:
    return f"{path}{list(index)}" if elements.differs.size > 1 else path


def _pattern(pattern: patterns.Pattern) -> str:
    if pattern.kind == "order":
        return "They are the same values in another order."
    if pattern.kind == "groups":
        return "They are the same groups under other numbers."
    if not pattern.axis:
        return "Only the sign is flipped."
    indices = listed([str(index) for index in pattern.flipped[:MAX_FLIPPED]])
    return f"Only the sign is flipped, in {pattern.axis} {indices}."


def change(part: Part, quoting: Quoting) -> str:
    match part.found:
        case Members(fate, kind, items) if quoting.is_private:
            text = f"{fate} {plural(len(items), kind)}"
        case Members(fate, kind, items):
            text = f"{fate} the {kind}s {shortened(str(items), VALUE_ROOM)}"
        case Change("categories"):
            text = "changed its categories"
        case Change("order"):
            text = "changed the order of its keys"
        case Rewritten(good_text, bad_text) | Layout(good_text, bad_text):
            before, after = map(_as_code, quoting.of(good_text, bad_text, VALUE_ROOM))
            text = f"goes from {before} to {after}"
        case Change(aspect, good, bad):
            text = f"changed {aspect} from {good} to {bad}"
    return f"{part.path or 'the value'} {text}"


def of_accuracy(accuracy: Accuracy) -> Words:
    beyond, count = int((accuracy.shares > 1).sum()), accuracy.shares.size
    if beyond:
        verdict = f"{beyond:,} of {count:,} values exceed the error bound."
    else:
        verdict = f"All {count:,} values are within the error bound."
    largest = (
        f"The largest error is {accuracy.max_error:.2g}, and the worst is"
        f" {100 * accuracy.worst:.3g}% of its bound."
    )
    return Words([verdict, largest])
