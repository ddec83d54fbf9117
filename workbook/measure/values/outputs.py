"""What runs printed, returned and left, as values that can be compared."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbook.measure.question import Question
from workbook.measure.runs import Pair, Runs, by_side, runs_in
from workbook.measure.sides import Sides
from workbook.measure.values import difference, variation
from workbook.measure.values.difference import Difference
from workbook.measure.values.excerpts import Quoting
from workbook.measure.values.masks import ELAPSED, Masks
from workbook.measure.values.variation import Outcome
from workbook.measure.values.walk import Printed
from workbook.subjects.agent.wire import Labelled
from workbook.subjects.run import Deleted, Digested, Output, Run

ABSENT = Labelled("nothing", (), {}, {}, None)
NEVER_SHOWN = ("variable", "traced", "layer", "file")  # so a report quotes as little as it can


class Outputs:
    """It reads and compares each distinct value once, however often the runs are judged."""

    def __init__(self, runs: Runs, question: Question) -> None:
        self._runs, self._question, self._script = runs, question, runs.sides.bad.script
        self._masks = runs.set_ups.map(lambda set_up: Masks(set_up, runs.day))
        self._values: dict[tuple[str, Output, object], Any] = {}
        self._differences: dict[tuple[int, int], Difference] = {}

    @classmethod
    def of(cls, runs: Runs, question: Question) -> "Outputs":
        key = ("outputs", question.rtol, question.atol, question.effort)
        if key not in runs.memo:
            # Without the memo, or a cycle would keep large values alive once all is judged.
            runs.memo[key] = cls(replace(runs, memo={}), question)
        outputs: Outputs = runs.memo[key]
        return outputs

    def comparable(self, pairs: Sequence[Pair]) -> list[Output]:
        """In the script's order."""
        runs = runs_in(pairs)
        outputs = dict.fromkeys(output for run in runs for output in [*run.texts, *run.values])
        kept = [one for one in outputs if self._is_a_result(one) and _is_whole(one, runs)]
        order = {place: index for index, place in enumerate(runs[0].steps)}
        return sorted(kept, key=lambda output: order.get(output.place, len(order)))

    def _is_a_result(self, output: Output) -> bool:
        if not self._runs.are_scripts:
            return output.kind == "result"
        return not self._script.describes_set_up(output.place.line)

    def depend_on_the_seed(self, pairs: Sequence[Pair]) -> bool:
        """Whether a side gives something else under another seed, other than a time."""
        for output in self.comparable(pairs):
            if self._varies_by_nature(output) or output.kind == "stderr":
                continue
            for side in by_side(_reading(output, pairs)):
                if len({_content(output, run) for run in side}) > 1:
                    return True
        return False

    def judge(self, output: Output, pairs: Sequence[Pair], tests: int) -> Outcome:
        """`tests` is the number of outputs that share the error."""
        pairs = _reading(output, pairs)
        each_pair = [self.values(output, pair) for pair in pairs]
        values = Sides([pair.good for pair in each_pair], [pair.bad for pair in each_pair])
        texts = [run.texts.get(output, "") for run in pairs[0].runs]
        varies_by_nature = (
            self._varies_by_nature(output)
            or output.kind == "stderr"
            or any(map(ELAPSED.search, texts))
        )
        sure_runs = self._question.effort.sure_runs
        outcome = variation.judge(values, self._between, varies_by_nature, sure_runs, tests)
        is_digest = any(isinstance(text, Digested) for text in texts)
        secrets = {**self._runs.set_ups.good.secrets, **self._runs.set_ups.bad.secrets}
        quoting = Quoting(output.kind in NEVER_SHOWN and not is_digest, secrets)
        return replace(outcome, difference=replace(outcome.difference, quoting=quoting))

    def values(self, output: Output, pair: Pair) -> Sides[Any]:
        good = self._value("good", self._masks.good, output, pair.good)
        return Sides(good, self._value("bad", self._masks.bad, output, pair.bad))

    def _value(self, side: str, masks: Masks, output: Output, run: Run) -> Any:
        key = (side, output, _content(output, run))
        if key not in self._values:
            value = self._load(output, run)
            if self._runs.are_scripts:
                shows_versions = self._script.shows_versions(output.place.line, output.name)
                value = masks.apply(value, self._varies_by_nature(output), shows_versions)
            self._values[key] = value
        return self._values[key]

    def _between(self, one: Any, other: Any) -> Difference:
        key = (id(one), id(other))  # which stay theirs, since `_values` keeps both alive
        if key not in self._differences:
            question = self._question
            self._differences[key] = difference.between(one, other, question.rtol, question.atol)
        return self._differences[key]

    def _varies_by_nature(self, output: Output) -> bool:
        variable = output.name if output.kind in ("variable", "traced") else ""
        return self._runs.are_scripts and self._script.varies_by_nature(output.place.line, variable)

    def _load(self, output: Output, run: Run) -> Any:
        text = Printed(run.texts.get(output, ""))
        if output.kind == "text":
            return text
        if output.kind == "stderr":  # logs are no results, so they go in as private state
            return Labelled("log", None, {}, {"text": text}, None)
        if output.kind == "file":
            return self._file(run.texts.get(output))
        if output not in run.values:
            return None if output.kind in ("result", "expression") else ABSENT
        values = list(map(self._runs.load, run.values[output]))
        if output.kind == "shown":
            values = list(map(_as_printed, values))
        return _unwrapped(values)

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


def ever_differs(output: Output, pairs: Sequence[Pair]) -> bool:
    """Whether the two runs of any pair gave different bytes."""
    for pair in _reading(output, pairs):
        # To write a file again as it was is the same as to leave it alone.
        as_before = [output in run.rewritten or output not in run.texts for run in pair.runs]
        if output.kind == "file" and all(as_before):
            continue
        if _content(output, pair.good) != _content(output, pair.bad):
            return True
    return False


def _is_whole(output: Output, runs: list[Run]) -> bool:
    """Whether every run gave all of it."""
    if any(output in run.unread for run in runs):
        return False
    if any(run.was_endless and run.last_place == output.place for run in runs):
        return False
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


def _content(output: Output, run: Run) -> object:
    """Equal for two runs that gave the same bytes."""
    return run.values.get(output) or run.texts.get(output)


def _as_printed(arguments: list[Any]) -> Any:
    return _unwrapped([Printed(one) if isinstance(one, str) else one for one in arguments])


def _unwrapped(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values
