"""What the runs of a trial printed, returned and left, as values that can be compared."""

from dataclasses import replace
from typing import Any

from workbook import credentials
from workbook.measure.excerpts import Quoting
from workbook.measure.masks import ELAPSED, Masks
from workbook.measure.trial import Pair, Trial
from workbook.measure.variation import Outcome, Variation
from workbook.measure.walk import Printed
from workbook.subjects.agent import wire
from workbook.subjects.agent.wire import Labelled
from workbook.subjects.journal import EXIT, Output, Run
from workbook.subjects.written import Deleted, Digested

ABSENT = Labelled("nothing", (), {}, {}, None)
NEVER_SHOWN = ("variable", "traced", "layer", "file")


class Yields:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        (good, bad), scratch = (case.subject for case in trial.cases), str(trial.folder.parent)
        self._masks = [Masks(good, bad, scratch), Masks(bad, good, scratch)]
        self._secrets = credentials.replacements(good.env) | credentials.replacements(bad.env)
        self._values: dict[tuple[Output, int, object], Any] = {}
        self._variations: dict[Output, Variation] = {}

    def name(self, output: Output) -> str:
        if output.kind in ("shown", "text"):
            return f"the output of {self._trial.where(output.place)}"
        words = {
            "result": "the result",
            "stderr": "standard error",
            "file": f"the file {output.name}",
        }
        if output.kind in ("variable", "traced", "layer"):
            return f"`{output.name}`" if output.name.isidentifier() else output.name
        return words.get(output.kind) or f"the value of {self._trial.where(output.place)}"

    def comparable(self, pairs: list[Pair]) -> list[Output]:
        """The outputs, in the script's order, of the statements that every run got through."""
        runs = [run for pair in pairs for run in pair[:2]]
        failed = {place for run in runs for place in run.failures} - {EXIT}
        alike = len({frozenset(run.failures.keys() - {EXIT}) for run in runs}) == 1
        found = dict.fromkeys(one for run in runs for one in [*run.texts, *run.values])
        kept = [
            one
            for one in found
            if not any(
                one in run.unread or (run.stopped and one.place == run.place) for run in runs
            )
            and (self._trial.plain or one.kind == "result")
            and not self._trial.outline.describes_set_up(one.place.line)
            and not (failed and one.kind == "stderr")
            and (alike if one.kind in ("variable", "file") else one.place not in failed)
            and (
                not failed
                or one.kind in ("variable", "file")
                or all(one.place in run.steps for run in runs)
            )
        ]
        order = {place: i for i, place in enumerate(runs[0].steps)}
        return sorted(kept, key=lambda one: order.get(one.place, len(order)))

    def seed_matters(self, pairs: list[Pair]) -> bool:
        """Whether a side gives something else under another seed, other than a time."""
        for output in self.comparable(pairs):
            if self._is_fleeting(output) or output.kind == "stderr":
                continue
            watched = [pair for pair in pairs if output.name not in pair.unwatched]
            for runs in ([pair.good for pair in watched], [pair.bad for pair in watched]):
                if len({_identity(output, run) for run in runs}) > 1:
                    return True
        return False

    def judge(self, output: Output, pairs: list[Pair], tests: int) -> Outcome | None:
        """None where both runs of every pair gave the very same bytes."""
        pairs = [pair for pair in pairs if output.name not in pair.unwatched]
        if all(_are_same(output, pair.good, pair.bad) for pair in pairs):
            return None
        good, bad = (
            [self.value(output, side, pair[:2][side]) for pair in pairs] for side in (0, 1)
        )
        variation = self._variations.setdefault(output, Variation(good, bad, self._trial.settings))
        variation.extend(good, bad)
        timed = any(ELAPSED.search(run.texts.get(output, "")) for run in pairs[0][:2])
        fleeting = self._is_fleeting(output) or timed or output.kind == "stderr"
        outcome = variation.judge(fleeting, self._trial.sure, tests)
        is_digest = any(isinstance(run.texts.get(output), Digested) for run in pairs[0][:2])
        quoting = Quoting(output.kind in NEVER_SHOWN and not is_digest, self._secrets)
        return replace(outcome, difference=replace(outcome.difference, quoting=quoting))

    def value(self, output: Output, side: int, run: Run) -> Any:
        if (key := (output, side, _identity(output, run))) not in self._values:
            value = self._load(output, run)
            if self._trial.plain:
                versions = self._trial.outline.shows_versions(output.place.line, output.name)
                value = self._masks[side].apply(value, self._is_fleeting(output), versions)
            self._values[key] = value
        return self._values[key]

    def _is_fleeting(self, output: Output) -> bool:
        name = output.name if output.kind in ("variable", "traced") else ""
        return self._trial.plain and self._trial.outline.varies_by_nature(output.place.line, name)

    def _load(self, output: Output, run: Run) -> Any:
        if output.kind == "stderr":  # logs are no results, so a difference is only a doubt
            return Labelled("log", None, {}, {"text": Printed(run.texts.get(output, ""))}, None)
        if output.kind == "file":
            return self._file(run.texts.get(output))
        if output.kind == "text":
            return Printed(run.texts.get(output, ""))
        if output not in run.values:
            return None if output.kind in ("result", "expression") else ABSENT
        values = []
        for digest in run.values[output]:
            with (self._trial.folder / digest).open("rb") as file:
                values.append(wire.loads(file.read))
        if output.kind == "shown":
            calls = [[Printed(x) if isinstance(x, str) else x for x in call] for call in values]
            values = [call[0] if len(call) == 1 else call for call in calls]
        return values[0] if len(values) == 1 else values

    def _file(self, content: str | None) -> Labelled:
        if content is None:
            return Labelled("not written", (), {}, {}, None)
        if isinstance(content, Deleted):
            return Labelled("deleted", (), {}, {}, None)
        if not isinstance(content, Digested):
            return Labelled("text", Printed(content), {}, {}, None)
        if self._trial.settings.rtol or self._trial.settings.atol:
            # Its numbers may differ by less than the tolerance, which a digest cannot show.
            return Labelled("binary", (), {}, {"bytes": str(content)}, None)
        return Labelled("binary", str(content), {}, {}, None)


def _are_same(output: Output, good: Run, bad: Run) -> bool:
    """To write a file again as it was is the same as to leave it alone."""
    as_before = [output in run.rewritten or output not in run.texts for run in (good, bad)]
    if output.kind == "file" and all(as_before):
        return True
    return _identity(output, good) == _identity(output, bad)


def _identity(output: Output, run: Run) -> object:
    return run.values.get(output) or run.texts.get(output)
