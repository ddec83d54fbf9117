"""What a comparison of values found, output by output."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from workbook.credentials import hidden_in_text
from workbook.errors import option
from workbook.measure.fault import Fault
from workbook.measure.finding import Finding, Weight, rank
from workbook.measure.rate import Count, Rate
from workbook.measure.result import Figures, Listing, Words
from workbook.measure.runs import Pair, Unseen, by_side
from workbook.measure.sides import Sides, are_scripts
from workbook.measure.values.difference import ONLY_LAYOUT, Difference, between
from workbook.measure.values.outputs import Outputs, content_of, is_shown, name_of, values_of
from workbook.measure.values.variation import Outcome, State
from workbook.measure.values.walk import bare
from workbook.measure.wording import (
    failure_headline,
    gone_warnings,
    how_often,
    labels,
    what_was_cut,
)
from workbook.subjects.agent.figures import PIXELS
from workbook.subjects.run import Digested, Output, Warned
from workbook.text import abridged, shortened, uncapitalized

RETURNS_NOTHING = "The function returns nothing. Make it return the value to compare."
SHOWS_NOTHING = (
    "The script gives no result to compare on the two sides; versions and paths do not count."
    " Print the value that matters."
)
MAY_BE_NO_RESULT = "That may be an elapsed time or mere bookkeeping: print what matters by itself."
SEEDED_ALIKE = (
    "The random generators of Python, numpy and the like were seeded alike on both sides."
)
LOOKS_DIFFERENT = "It looks different, though its lines, bars and points are in the same places."
LISTS_DTYPES = re.compile(r"(print\(|display\()?[^,()]*\.dtypes?\)?")
USES_RANDOM_NUMBERS = re.compile(r"rand|shuffle|sample|nn\.")
MAX_NAMED, MAX_LEFT_OUT, MAX_ROWS, MAX_RECORDED = 4, 6, 12, 20  # outputs
MAX_LINES_COMPARED, MAX_DIFF_LINES = 2000, 40
LINE_ROOM = 200  # characters


@dataclass(frozen=True, repr=False, kw_only=True)
class Values(Finding):
    kind = "values"
    repeatable = True

    pairs: Sequence[Pair]  # those of one seed
    compared: Sequence[Output]
    outcomes: dict[Output, Outcome]  # of the outputs whose bytes are not always the same
    reader: Outputs
    is_tolerant: bool
    gone_warnings: Sequence[Warned]
    has_other_streams: bool = False

    def in_state(self, state: State) -> list[Output]:
        """In the script's order, but with what it shows first and minor differences last."""
        chosen = [output for output, outcome in self.outcomes.items() if outcome.state == state]
        return sorted(chosen, key=lambda output: rank("reproduced", self.weight_of(output)))

    def weight_of(self, output: Output) -> Weight:
        found = self.outcomes[output].difference
        if found.is_only_layout or output != values_of(output):
            return Weight.LAYOUT
        if self.sides.bad.case.kind.runs_cells:  # it shows much in passing
            code = self.sides.bad.script.quote(output.place.line) if not output.name else ""
            if found.is_only_dtype or LISTS_DTYPES.fullmatch(code):
                return Weight.LAYOUT
            if code.endswith(".info()"):  # dtypes too, among counts that may matter
                return Weight.INCIDENTAL
        if found.rounding:
            return Weight.ROUNDING
        return Weight.FULL if is_shown(output, self.sides.bad) else Weight.INCIDENTAL

    def is_opaque(self, output: Output) -> bool:
        """Whether it is a file of which only the bytes could be compared."""
        runs = self.pairs[0].runs
        is_digest = all(isinstance(run.texts.get(output), Digested) for run in runs)
        return is_digest and not any(output in run.values for run in runs)

    @property
    def results(self) -> list[Output]:
        """Those that were compared, without counting a value's text apart from it."""
        return [output for output in self.compared if output == values_of(output)]

    @cached_property
    def differing(self) -> list[Output]:
        return self.in_state("differs")

    @property
    def changed_results(self) -> list[Output]:
        """Those that it shows or writes, and that differ by more than rounding or form."""
        grave = [output for output in self.differing if self.weight_of(output) is Weight.FULL]
        return [output for output in grave if output.kind not in ("traced", "layer")]

    def with_its_fault(self, followed: Fault | None = None) -> "Values":
        """Which is the first output that differs."""
        output = self.differing[0]
        outcome, count = self.outcomes[output], len(self.pairs)
        is_rounding = outcome.difference.rounding
        return replace(
            self,
            is_worse=not (is_rounding and followed and followed.is_beyond_rounding),
            weight=self.weight_of(output),
            fault=Fault(output=output, is_beyond_rounding=not is_rounding),
            rate=outcome.outliers or Rate(good=Count(0, count), bad=Count(count, count)),
        )

    def only(self, output: Output) -> "Values":
        """As if that were the one output that differs."""
        return replace(self, outcomes={output: self.outcomes[output]}).with_its_fault()

    @property
    def repeats_exactly(self) -> bool:
        """Whether each side gave the same bytes in every run, for the first output that differs."""
        first = self.differing[0]
        if any(mask.any() for mask in self.reader.readings(first).masks.values()):
            return False
        sides = by_side(self.pairs)
        return all(len({content_of(first, run) for run in side}) == 1 for side in sides)

    @property
    def is_exact(self) -> bool:
        """Whether a run with skewed meters gave the very same on each side, in every output."""
        skewed = self.reader.skewed
        if not skewed:
            return False
        both = zip(self.pairs[0].runs, skewed.runs, strict=True)
        return all((one.values, one.texts) == (other.values, other.texts) for one, other in both)

    @cached_property
    def _first_values(self) -> Sides[Any]:
        good, bad = {}, {}
        for output in self.results:
            name = self.name(output)
            good[name], bad[name] = self.reader.values(output, self.pairs[0]).map(bare)
        if are_scripts(self.sides):
            return Sides(good, bad)
        return Sides(good, bad).map(lambda only: next(iter(only.values()), None))

    @property
    def good_value(self) -> Any:
        """What the function returned; for a plain script, each of its outputs by name."""
        return self._first_values.good

    @property
    def bad_value(self) -> Any:
        return self._first_values.bad

    @cached_property
    def difference(self) -> Difference:
        """Of the result; for a plain script, of the first output that differs."""
        if changed := self.differing or self.in_state("unsure"):
            found = self.outcomes[changed[0]].difference
        elif are_scripts(self.sides):
            found = Difference([])
        elif self.outcomes:
            (found,) = (outcome.difference for outcome in self.outcomes.values())
        else:
            found = between(self.good_value, self.bad_value)
        return replace(found, made_by=self.made_by)

    def record(self) -> Figures:
        outputs = [
            {"name": self.name(output), "line": None}
            | (self.sides.bad.locate(output.place) if output.place.line else {})
            | self.outcomes[output].difference.record()
            for output in self.differing[:MAX_RECORDED]
        ]
        varies = any(outcome.outliers for outcome in self.outcomes.values())
        own = {"repeats": len(self.pairs), "varies": varies, "outputs": outputs}
        return self.difference.record() | own | super().record()

    def describe(self) -> Words:
        if self.is_empty:
            sentence = SHOWS_NOTHING if are_scripts(self.sides) else RETURNS_NOTHING
            return Words([sentence], self._remarks())
        good, bad = labels(self.sides)
        first, *rest = [*self._what_was_seen(), *self._what_was_not_seen()]
        rows = [
            (self.name(output).replace("`", ""), " ".join(self.change_in(output)))
            for output in self.differing[:MAX_ROWS]
        ]
        return Words(
            [f"{bad} against {good}: {uncapitalized(first)}", *rest],
            self._remarks(),
            self._diff(),
            Listing(["Output", "What changed"], rows) if len(rows) > 1 else None,
        )

    def name(self, output: Output) -> str:
        return name_of(output, self.sides)

    def _names(self, outputs: list[Output]) -> str:
        return abridged(list(map(self.name, outputs)), MAX_NAMED)

    def _what_was_seen(self) -> list[str]:
        if changed := self.differing or self.in_state("unsure"):
            sentences = self._one_output(changed[0])
            of_form = [one for one in changed[1:] if self.weight_of(one) is Weight.LAYOUT]
            if others := [one for one in changed[1:] if one not in of_form]:
                state = "different" if self.differing else "unsettled"
                sentences.append(f"Also {state}: {self._names(others)}.")
            if of_form:
                sentences.append(f"Only the dtype or the form differs in {self._names(of_form)}.")
            return sentences
        if not are_scripts(self.sides):
            return self._one_output(self.compared[0]) if self.compared else []
        if any(unseen.failure for unseen in self.blind_to) or what_was_cut(self.blind_to):
            return []
        if not self.compared:
            return ["The script prints nothing and leaves no data."]
        if self.has_other_streams:
            return ["No result differs by more than it does between seeds."]
        count = len(self.results)
        outputs = f"All {count:,} outputs" if count > 1 else "Its outputs"
        return [f"{outputs} agree{' within the tolerance' if self.is_tolerant else ''}."]

    def _one_output(self, output: Output) -> list[str]:
        if output not in self.outcomes:
            return list(self.difference.words.sentences)
        outcome = self.outcomes[output]
        first, *rest = self.change_in(output)
        if are_scripts(self.sides):
            first = f"In {self.name(output)}: {uncapitalized(first)}"
        if outliers := outcome.outliers:
            good, bad = labels(self.sides)
            rest.append(
                f"A side also differs from itself: {bad} departs from the usual value in"
                f" {how_often(outliers.bad)} runs, and {good} in {how_often(outliers.good)}."
            )
            rest.append(_meaning_of_variation(output, outcome.state))
        elif outcome.state == "unsure":
            rest.append(MAY_BE_NO_RESULT)
        return [first, *rest]

    def change_in(self, output: Output) -> Sequence[str]:
        """Changed text is told by a line of it, and changed numbers by their sizes."""
        found = self.outcomes[output].difference
        if output.kind == "figure":
            plotted = [part for part in found.parts if not part.path.endswith(f".{PIXELS}")]
            found = replace(found, parts=plotted)
            return [LOOKS_DIFFERENT] if found.identical else found.as_one_output()
        is_layout = self.weight_of(output) is Weight.LAYOUT
        is_text = not found.identical and (is_layout or found.changes_text)
        if is_text and (line := found.quoting.changed_line(self.reader.texts(output, self.pairs))):
            return [line, ONLY_LAYOUT] if is_layout else [line]
        return found.words.sentences

    def _what_was_not_seen(self) -> list[str]:
        if self.differing:
            return []
        sentences = [
            f"{failure_headline(unseen)}, so not everything was compared."
            for unseen in self.blind_to
            if unseen.failure
        ]
        sentences += what_was_cut(self.blind_to)
        if not_compared := self._not_compared(self.blind_to):
            sentences += [*not_compared, "Return or print the part that matters."]
        return sentences

    def _not_compared(self, unseen: Sequence[Unseen]) -> list[str]:
        names = [f"{self.name(one.output)} ({one.reason})" for one in unseen if one.output]
        return [f"Not compared: {abridged(names, MAX_LEFT_OUT)}."] if names else []

    def _remarks(self) -> list[str]:
        remarks = gone_warnings(self.sides, list(self.gone_warnings))
        # Unless something differs, the sentence has named those that may be results.
        unnamed = [one for one in self.unseen if self.differing or not one.may_be_result]
        remarks += self._not_compared(unnamed)
        if varying := [one for one in self.in_state("only_readings") if one in self.results]:
            names = self._names(varying)
            remarks.append(f"Times, addresses and the like were left out of {names}.")
        if unnoticed := self.in_state("unnoticed"):
            remarks.append(
                f"Nothing that is shown changes in {self._names(unnoticed)}, but a type, a repr or"
                f" inner state does. To follow that, give `{option('--measure', 'value')}`."
            )
        is_seeded = self.pairs[0].seed is not None
        if self.has_other_streams:
            remarks.append(
                "One seed seems to give the sides different random numbers, so whatever moves with"
                " it was compared only by its spread. To compare the results of one seed exactly,"
                f" give `{option('--measure', 'value')}`."
            )
        elif is_seeded and any(map(USES_RANDOM_NUMBERS.search, self.sides.bad.script.lines)):
            remarks.append(SEEDED_ALIKE)
        return remarks

    def _diff(self) -> str:
        """Of the first output that was printed."""
        for output in self.differing:
            if self.outcomes[output].difference.quoting.is_private or output.kind == "file":
                continue
            texts = self.reader.texts(output, self.pairs[:1])
            good, bad = texts.map(lambda side: side[0].splitlines()[:MAX_LINES_COMPARED])
            diff = difflib.unified_diff(good, bad, *labels(self.sides), lineterm="", n=2)
            if lines := list(diff)[:MAX_DIFF_LINES]:
                return "\n".join(shortened(hidden_in_text(line), LINE_ROOM) for line in lines)
        return ""


def _meaning_of_variation(output: Output, state: State) -> str:
    if state == "differs":
        return "Chance does not explain the difference between the sides."
    if state == "same":
        return "That is only rounding."
    if output.kind == "file":
        return "If this file does not matter, write it under `tempfile.mkdtemp()`."
    return "The sides cannot be told from that: seed it, give a tolerance, or raise the budget."
