"""What runs printed, returned and left, as values that can be compared."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbook.measure.question import Question
from workbook.measure.runs import Pair, Runs, by_side, runs_in
from workbook.measure.sides import Side, Sides
from workbook.measure.values import difference, readings, variation
from workbook.measure.values.difference import Difference
from workbook.measure.values.excerpts import Quoting
from workbook.measure.values.masks import Masks, ShortVersions
from workbook.measure.values.printed import Printed
from workbook.measure.values.readings import Readings
from workbook.measure.values.variation import Outcome
from workbook.measure.wording import where
from workbook.subjects.agent.wire import Labelled
from workbook.subjects.journal import without_warnings
from workbook.subjects.run import Deleted, Digested, Output, OutputKind, Run

ABSENT = Labelled("nothing", (), {}, {}, None)
# A report quotes as little of these as it can.
NEVER_SHOWN = ("variable", "traced", "layer", "file", "text_of_file", "figure")
# Values can be equal while their text is not, so each is an output of its own.
TEXT_KINDS: dict[OutputKind, OutputKind] = {
    "shown": "text_of_shown",
    "file": "text_of_file",
    "expression": "text_of_expression",
}
VALUE_KINDS = {text: kind for kind, text in TEXT_KINDS.items()}
PAIRS_TO_LEARN_FROM = 30


class Outputs:
    """It reads and compares each distinct value once, however often the runs are judged."""

    def __init__(self, runs: Runs, question: Question) -> None:
        self._runs, self._question, self._script = runs, question, runs.sides.bad.script
        self._masks = Masks(runs.set_ups, runs.pairs[0])
        self._values: dict[tuple[Output, object], Any] = {}
        self._differences: dict[tuple[int, int], Difference] = {}
        self._readings: dict[tuple[Output, int], Readings] = {}

    @classmethod
    def of(cls, runs: Runs, question: Question) -> "Outputs":
        key = ("outputs", question.rtol, question.atol)
        if key not in runs.memo:
            runs.memo[key] = cls(runs, question)
        outputs: Outputs = runs.memo[key]
        # Without the memo, or a cycle would keep large values alive once all is judged.
        outputs._runs = replace(runs, memo={})
        return outputs

    @property
    def skewed(self) -> Pair | None:
        return self._runs.skewed

    def comparable(self, pairs: Sequence[Pair]) -> list[Output]:
        """In the script's order."""
        runs = runs_in(pairs)
        outputs = dict.fromkeys(output for run in runs for output in [*run.texts, *run.values])
        kept = [one for one in outputs if self._is_a_result(one) and _is_whole(one, runs)]
        kept += [_text_of(one) for one in kept if _has_values_and_text(one, runs[0])]
        order = {place: index for index, place in enumerate(runs[0].steps)}
        return sorted(kept, key=lambda output: order.get(output.place, len(order)))

    def _is_a_result(self, output: Output) -> bool:
        if not self._runs.are_scripts:
            return output.kind == "result"
        return not self._script.describes_set_up(output.place.line)

    def depend_on_the_seed(self, pairs: Sequence[Pair]) -> bool:
        """Whether a side gives something else under another seed, other than a time."""
        for output in self.comparable(pairs):
            if output.kind == "stderr":
                continue
            for side in by_side(_reading(output, pairs)):
                if any(self._results_differ(output, side[0], run) for run in side):
                    return True
        return False

    def _results_differ(self, output: Output, one: Run, other: Run) -> bool:
        if content_of(output, one) == content_of(output, other):
            return False
        return not self.distance(output, one, other).identical

    def distance(self, output: Output, one: Run, other: Run) -> Difference:
        """Between any two runs, times and the like aside."""
        found = self._between(self._value(output, one), self._value(output, other))
        return self.readings(output).removed_from(found)

    def readings(self, output: Output) -> Readings:
        """Nothing is known of an output that the skewed runs did not reach."""
        skewed = self._runs.skewed
        if not skewed or output.kind == "stderr" or not _reading(output, [skewed]):
            return Readings()
        pairs = [
            one for one in _reading(output, self._runs.pairs) if _is_whole(output, [*one.runs])
        ]
        pairs.sort(key=lambda pair: pair.seed != skewed.seed)
        pairs = pairs[:PAIRS_TO_LEARN_FROM]
        if not pairs or not _is_whole(output, [*pairs[0].runs, *skewed.runs]):
            return Readings()
        key = (output, len(pairs))
        if key not in self._readings:
            usual = self._by_side(output, pairs)
            learned = readings.learn(usual, self.values(output, skewed), self._between)
            if self._question.fault:  # a search reuses old runs, whose clocks differ steadily
                learned = replace(learned, sure_masks=learned.masks)
            self._readings[key] = learned
        return self._readings[key]

    def judge(self, output: Output, pairs: Sequence[Pair], tests: int, sure_runs: int) -> Outcome:
        """`tests` is the number of outputs that share the error."""
        pairs = _reading(output, pairs)
        values = self._by_side(output, pairs)
        if self.is_repeated_when_skewed(output, pairs[0]):
            sure_runs -= 1
        outcome = variation.judge(
            values,
            self._between,
            self.readings(output),
            sure_runs,
            tests,
            self._runs.has_other_streams,
        )
        is_digest = any(isinstance(run.texts.get(output), Digested) for run in pairs[0].runs)
        secrets = {**self._runs.set_ups.good.secrets, **self._runs.set_ups.bad.secrets}
        quoting = Quoting(output.kind in NEVER_SHOWN and not is_digest, secrets)
        return replace(outcome, difference=replace(outcome.difference, quoting=quoting))

    def is_repeated_when_skewed(self, output: Output, first: Pair) -> bool:
        """In which case the skewed pair is as good as one more."""
        skewed = self._runs.skewed
        if not skewed or skewed.seed != first.seed or not _reading(output, [skewed]):
            return False
        both = zip(first.runs, skewed.runs, strict=True)
        return _is_whole(output, [*skewed.runs]) and not any(
            self._results_differ(output, usual, again) for usual, again in both
        )

    def values(self, output: Output, pair: Pair) -> Sides[Any]:
        return pair.runs.map(lambda run: self._value(output, run))

    def texts(self, output: Output, pairs: Sequence[Pair]) -> Sides[list[str]]:
        """What each run printed or wrote there, masked."""
        source = values_of(output)

        def text(run: Run) -> str:
            return str(self._masks.apply(run.texts.get(source, ""), self._short_versions(output)))

        return by_side(pairs).map(lambda side: list(map(text, side)))

    def _by_side(self, output: Output, pairs: Sequence[Pair]) -> Sides[list[Any]]:
        return by_side(pairs).map(lambda side: [self._value(output, run) for run in side])

    def _value(self, output: Output, run: Run) -> Any:
        key = (output, content_of(output, run))
        if key not in self._values:
            value = self._load(output, run)
            if self._runs.are_scripts:
                value = self._masks.apply(value, self._short_versions(output))
            self._values[key] = value
        return self._values[key]

    def _short_versions(self, output: Output) -> ShortVersions:
        if output.kind in VALUE_KINDS:  # a result that this hides is still seen among the values
            return "anywhere"
        code = output.name or "".join(self._script.lines[output.place.line - 1 : output.place.line])
        return "once" if "version" in code.lower() else "after_its_name"

    def _between(self, one: Any, other: Any) -> Difference:
        key = (id(one), id(other))  # which stay theirs, since `_values` keeps both alive
        if key not in self._differences:
            question = self._question
            self._differences[key] = difference.between(one, other, question.rtol, question.atol)
        return self._differences[key]

    def _load(self, output: Output, run: Run) -> Any:
        text = Printed(run.texts.get(values_of(output), ""))
        if output.kind == "text" or output.kind in VALUE_KINDS:
            return text
        if output.kind == "stderr":  # logs are no results, so they go in as private state
            return Labelled("log", None, {}, {"text": Printed(without_warnings(text))}, None)
        if output.kind == "file" and output not in run.values:
            return self._file(run.texts.get(output))
        if output not in run.values:
            return None if output.kind in ("result", "expression") else ABSENT
        values = list(map(self._runs.load, run.values[output]))
        if output.kind == "shown":
            values = list(map(_as_printed, values))
        if output.kind == "figure":
            values = list(map(self._figure, values))
        if output.kind == "file":
            return Labelled("data", values[0], {}, {}, None)
        return _unwrapped(values)

    def _figure(self, figure: Labelled) -> Labelled:
        """Its look is a result too, unless a release of matplotlib or a tolerance can excuse it."""
        is_tolerant = self._question.rtol or self._question.atol
        if is_tolerant or "matplotlib" in self._runs.set_ups.good.versions.values():
            return figure
        return Labelled(figure.kind, figure.data, figure.private_state, {}, None)

    def look_alike(self, output: Output, pair: Pair) -> bool:
        """Whether a reader sees the same of a cell's output on both sides."""
        if not all(output in run.values for run in pair.runs):
            return False
        if output.kind == "figure":
            good, bad = pair.runs.map(lambda run: map(self._runs.load, run.values[output]))
            return [one.private_state for one in good] == [one.private_state for one in bad]
        good_text, bad_text = self.texts(output, [pair])
        return output in pair.good.texts and good_text == bad_text

    def _file(self, content: str | None) -> Labelled:
        if content is None:
            return Labelled("not written", (), {}, {}, None)
        if isinstance(content, Deleted):
            return Labelled("deleted", (), {}, {}, None)
        if not isinstance(content, Digested):
            return Labelled("text", Printed(content), {}, {}, None)
        if self._question.rtol or self._question.atol:
            # Its numbers may differ by less than the tolerance, which a digest cannot show.
            return Labelled("binary", (), {}, {"bytes": str(content)}, None)
        return Labelled("binary", str(content), {}, {}, None)


def name_of(output: Output, sides: Sides[Side]) -> str:
    match values_of(output).kind:
        case "result":
            return "the result"
        case "stderr":
            return "standard error"
        case "file":
            return f"the file {output.name}"
        case "shown" | "text":
            return f"the output of {where(sides, output.place)}"
        case "figure":
            return f"the figure of {where(sides, output.place)}"
        case "expression":
            return f"the value of {where(sides, output.place)}"
    return f"`{output.name}`" if output.name.isidentifier() else output.name


def is_shown(output: Output, side: Side) -> bool:
    """Whether the user of the script gets to see it."""
    if values_of(output).kind == "expression":
        return side.case.kind.shows_expression(output.place.line, side.script)
    return output.kind != "variable"


def shows_results(runs: Runs) -> bool:
    """Whether the script prints, displays, writes or asserts anything."""
    side, run = runs.sides.good, runs.pairs[0].good
    for output in [*run.texts, *run.values]:
        is_result = output.kind != "stderr" and not side.script.describes_set_up(output.place.line)
        if is_result and is_shown(output, side):
            return True
    return any(isinstance(node, ast.Assert) for node in ast.walk(side.script.tree))


def values_of(output: Output) -> Output:
    """For the text of a print or a file, the output that holds its values. Any other is its own."""
    return output._replace(kind=VALUE_KINDS.get(output.kind, output.kind))


def _text_of(output: Output) -> Output:
    return output._replace(kind=TEXT_KINDS[output.kind])


def _has_values_and_text(output: Output, run: Run) -> bool:
    is_text = output in run.texts and not isinstance(run.texts[output], Digested)
    return output.kind in TEXT_KINDS and output in run.values and is_text


def ever_differs(output: Output, pairs: Sequence[Pair]) -> bool:
    """Whether the two runs of any pair gave different bytes."""
    source = values_of(output)
    for pair in _reading(output, pairs):
        # To write a file again as it was is the same as to leave it alone.
        as_before = [source in run.rewritten or source not in run.texts for run in pair.runs]
        if source.kind == "file" and all(as_before):
            continue
        # What a thread prints falls to whichever statement is running just then.
        if output.kind == "text" and _all_text(pair.good) == _all_text(pair.bad):
            continue
        if content_of(output, pair.good) != content_of(output, pair.bad):
            return True
    return False


def _all_text(run: Run) -> str:
    return "".join(text for output, text in run.texts.items() if output.kind == "text")


def _is_whole(output: Output, runs: list[Run]) -> bool:
    """Whether every run gave all of it."""
    output = values_of(output)
    if any(output in run.unread for run in runs):
        return False
    if any(run.was_endless and run.last_place == output.place for run in runs):
        return False
    if output.kind == "expression" and not all(output.place in run.steps for run in runs):
        return False  # it is in a branch that some runs did not take
    if not any(run.failed_places for run in runs):
        return True
    if output.kind == "stderr":  # it holds the traceback
        return False
    if output.kind in ("variable", "file"):  # they are read at the end, wherever that came
        return len({run.failed_places for run in runs}) == 1
    return all(output.place in run.steps and output.place not in run.failed_places for run in runs)


def _reading(output: Output, pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs that read this output."""
    return [pair for pair in pairs if output.name not in pair.skipped_variables]


def content_of(output: Output, run: Run) -> object:
    """Equal for two runs that gave the same bytes."""
    return run.values.get(output) or run.texts.get(values_of(output))


def _as_printed(arguments: list[Any]) -> Any:
    return _unwrapped([Printed(one) if isinstance(one, str) else one for one in arguments])


def _unwrapped(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values
