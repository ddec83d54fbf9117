"""Whether two sides compute different values, beyond what differs from run to run."""

import difflib
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from workbook.credentials import hidden_in_text
from workbook.errors import at_least
from workbook.measure import result, warned
from workbook.measure.difference import MAX_TOLD, Difference, difference
from workbook.measure.result import Figures, Listing, Measurement, Settings, Step, Verdict
from workbook.measure.trial import Measure, Pair, Trial
from workbook.measure.variation import Outcome
from workbook.measure.walk import bare
from workbook.measure.yields import Yields
from workbook.subjects.journal import Output
from workbook.subjects.workload import Case
from workbook.text import listed, shortened

RETURNS_NOTHING = "The function returns nothing. Make it return the value to compare."
SHOWS_NOTHING = (
    "The script gives no result to compare on the two sides; versions and paths do not count."
    " Print the value that matters."
)


@dataclass(frozen=True, repr=False)
class Values(Measurement):
    kind = "values"
    repeatable = True
    trial: Trial
    yields: Yields
    pairs: list[Pair]  # those of one seed
    outputs: list[Output]
    outcomes: dict[Output, Outcome]  # of the outputs whose bytes are not always the same

    def _value(self, side: int) -> Any:
        run = self.pairs[0][:2][side]
        values = {
            self.yields.name(one): bare(self.yields.value(one, side, run)) for one in self.outputs
        }
        return values if self.trial.plain else next(iter(values.values()), None)

    @cached_property
    def good_value(self) -> Any:
        """What the function returned; for a plain script, each of its outputs by name."""
        return self._value(0)

    @cached_property
    def bad_value(self) -> Any:
        return self._value(1)

    def _in_state(self, state: str) -> list[Output]:
        found = [one for one, outcome in self.outcomes.items() if outcome.state == state]
        return sorted(found, key=lambda one: self.outcomes[one].difference.rounding)

    @property
    def differing(self) -> list[Output]:
        """In the script's order, but with those that differ only by rounding last."""
        return self._in_state("differs")

    @cached_property
    def difference(self) -> Difference:
        """Of the result; for a plain script, of the first output that differs."""
        if (
            chosen := self.differing
            or self._in_state("unsure")
            or ([] if self.trial.plain else [*self.outcomes])
        ):
            return self.outcomes[chosen[0]].difference
        return Difference([]) if self.trial.plain else difference(self.good_value, self.bad_value)

    @property
    def incidental(self) -> bool:
        return self.difference.rounding

    @property
    def is_empty(self) -> bool:
        if self.trial.plain and (self.trial.blocked or self.trial.settings.focus):
            return False  # the script has results, but these runs did not reach them
        return not (self.outputs or self._left_out)

    @cached_property
    def _left_out(self) -> dict[Output, str]:
        runs = [run for pair in self.pairs for run in pair[:2]]
        return {one: what for run in runs for one, what in (run.opaque | run.unread).items()}

    @property
    def _blind_to(self) -> list[Output]:
        """What was left out, and may well be what the report is about."""
        unread = {one for pair in self.pairs for run in pair[:2] for one in run.unread}
        nothing_else = not set(self.outputs) - set(self._left_out)
        return [
            one
            for one in self._left_out
            if one in unread or one.kind in ("result", "expression") or nothing_else
        ]

    @property
    def verdict(self) -> Verdict:
        if self.differing:
            return "reproduced"
        blind = self._in_state("unsure") or self._blind_to or self.is_empty or self.trial.blocked
        return "inconclusive" if blind else "not_reproduced"

    @property
    def sentence(self) -> str:
        good, bad = self.trial.labels
        if self.is_empty:
            return SHOWS_NOTHING if self.trial.plain else RETURNS_NOTHING
        told = (
            self.differing or self._in_state("unsure") or ([] if self.trial.plain else self.outputs)
        )
        pieces = [self._account(told[0])] if told else []
        if others := [self.yields.name(one) for one in told[1:]]:
            more = [f"{len(others) - MAX_TOLD} more"] if others[MAX_TOLD:] else []
            verb = "Also different" if self.differing else "Also unsettled"
            pieces.append(f"{verb}: {listed([*others[:MAX_TOLD], *more])}.")
        if not told and self.trial.plain:
            within = (
                "agree within the tolerance"
                if self.trial.settings.rtol or self.trial.settings.atol
                else "agree"
            )
            count = f"all {len(self.outputs):,} outputs" if self.outputs[1:] else "its outputs"
            pieces.append(
                f"{count} {within}."
                if self.outputs
                else "the script prints nothing and leaves no data."
            )
        if not self.differing and self.trial.blocked:
            pieces = [
                *pieces[: len(told)],
                f"{self.trial.blocked.headline.rstrip('.')}, so not everything was compared.",
            ]
        if not self.differing and self._blind_to:
            pieces.append(
                f"{self._name_left_out(self._blind_to)} Return or print the part that matters."
            )
        text = " ".join(pieces)
        return f"{bad} against {good}: {text[0].lower()}{text[1:]}"

    def _account(self, output: Output) -> str:
        outcome = self.outcomes.get(output)
        found = outcome.difference if outcome else self.difference
        text = found.sentence
        if self.trial.plain:
            text = f"In {self.yields.name(output)}: {text[0].lower()}{text[1:]}"
        if not outcome or not outcome.strays:
            doubt = (
                " That may be an elapsed time or mere bookkeeping: print what matters by itself."
            )
            return text + (doubt if outcome and outcome.state == "unsure" else "")
        good, bad = (f"{count} of {outcome.runs}" for count in outcome.strays)
        judgement = {
            "differs": "Chance does not explain the difference between the sides.",
            "same": "That is only rounding.",
        }.get(
            outcome.state,
            "The sides cannot be told from that: seed it, give a tolerance, or raise the budget.",
        )
        if output.kind == "file" and outcome.state == "unsure":
            judgement = "If this file does not matter, write it under `tempfile.mkdtemp()`."
        return (
            f"{text} A side also differs from itself: {self.trial.labels[1]} strays from the usual "
            f"value in {bad} runs, and {self.trial.labels[0]} in {good}. {judgement}"
        )

    def _name_left_out(self, outputs: list[Output]) -> str:
        names = [f"{self.yields.name(one)} ({self._left_out[one]})" for one in outputs[:6]]
        return f"Not compared: {listed(names)}."

    def _texts(self, output: Output) -> list[str]:
        return [run.texts.get(output, "") for run in self.pairs[0][:2]]

    @property
    def remarks(self) -> list[str]:
        found = warned.so_far(self.trial).remarks
        if aside := [one for one in self._left_out if self.differing or one not in self._blind_to]:
            found.append(self._name_left_out(aside))
        if fleeting := [
            self.yields.name(one) for one in self._in_state("fleeting") if one.kind != "stderr"
        ]:
            found.append(f"Times, addresses and the like were left out of {listed(fleeting[:4])}.")
        for one in self.outputs:
            good, bad = self._texts(one)
            if (
                one.kind == "shown"
                and one not in self.outcomes
                and good != bad
                and " at 0x" not in good
            ):
                found.append(
                    f"The text of {self.yields.name(one)} differs, but the values are equal."
                )
        if self.trial.seeded and re.search(
            r"rand|shuffle|sample|nn\.", self.trial.cases[1].workload.source
        ):
            found.append(
                "The random generators of Python, numpy and the like were seeded alike on both"
                " sides."
            )
        return found

    def listing(self) -> Listing | None:
        rows = [
            (self.yields.name(one).replace("`", ""), self.outcomes[one].difference.sentence)
            for one in self.differing[:12]
        ]
        return Listing(["Output", "What changed"], rows) if rows[1:] else None

    @property
    def details(self) -> str:
        """How the text changed, for the first output that was printed."""
        for one in (one for one in self.differing if one.kind != "file"):
            good, bad = (text.splitlines()[:2000] for text in self._texts(one))
            if lines := list(
                difflib.unified_diff(
                    good, bad, self.trial.labels[0], self.trial.labels[1], lineterm="", n=2
                )
            ):
                return "\n".join(shortened(hidden_in_text(line), 200) for line in lines[:40])
        return ""

    def for_steps(self, settings: Settings) -> Settings:
        outcome = self.outcomes[self.differing[0]]
        settings = replace(settings, focus=self.differing[0])
        if not outcome.strays:
            return result.screening(settings)
        return replace(
            settings, runs=max(settings.runs, round(6 * outcome.runs / max(1, *outcome.strays)))
        )

    def judge(self, step: Measurement) -> Step:
        """Where the problem is a wrong value, a step that only rounds otherwise is good."""
        assert isinstance(step, Values)
        if step.differing and step.incidental and not self.incidental:
            return Step("good", step)
        if (
            not step._in_state("unsure")
            and not step.differing
            and self.differing[0] in step.outputs
        ):
            return Step("good", step)
        return super().judge(step)

    def record(self) -> Figures:
        outputs = [
            {"name": self.yields.name(one), "line": one.place.line or None}
            | self.outcomes[one].difference.record()
            for one in self.differing[:20]
        ]
        varies = any(outcome.strays for outcome in self.outcomes.values())
        return self.difference.record() | {
            "repeats": len(self.pairs),
            "varies": varies,
            "outputs": outputs,
            "sides": self.trial.sides(),
        }


def _judged(trial: Trial, yields: Yields, pairs: list[Pair]) -> Values:
    pairs = [pair for pair in pairs if not (pair.good.failures or pair.bad.failures)] or pairs
    outputs = [one for one in yields.comparable(pairs) if trial.settings.focus in (None, one)]
    tests = sum(yields.judge(one, pairs, 1) is not None for one in outputs)
    outcomes = {one: outcome for one in outputs if (outcome := yields.judge(one, pairs, tests))}
    return Values(trial, yields, pairs, outputs, outcomes)


def _repeated(trial: Trial, yields: Yields, like: Pair, any_seed: bool) -> Values:
    """Repeat a pair until each of its outputs is settled."""
    while True:
        pairs = [pair for pair in trial.pairs if any_seed or pair.seed == like.seed]
        found = _judged(trial, yields, pairs)
        still_open = any(one.is_open for one in found.outcomes.values())
        if not still_open or (len(pairs) >= trial.sure and (found.differing or not trial.has_time)):
            return found
        trial.add(like)


def _differs_steadily(trial: Trial, yields: Yields) -> bool:
    """Beyond rounding and under every seed so far, which leaves more runs nothing to show."""
    if yields.seed_matters(trial.pairs):
        return False
    outcomes = _judged(trial, yields, trial.pairs).outcomes.values()
    return any(
        one.state == "differs" and not one.strays and not one.difference.rounding
        for one in outcomes
    )


def _compare(trial: Trial) -> Values:
    yields = Yields(trial)
    trial.explore(lambda: _differs_steadily(trial, yields))
    if trial.blocked and not trial.plain:
        raise trial.blocked
    first, *others = trial.pairs
    any_seed = not yields.seed_matters(trial.pairs)
    found = _repeated(trial, yields, first, any_seed)
    if any_seed or found.differing:
        return found
    # The sides may part only on the data of another seed.
    varying = {one for one, how in found.outcomes.items() if how.state != "same" or how.strays}
    for pair in (pair for pair in others if pair.seed != first.seed):
        seen = _judged(trial, Yields(trial), [pair]).outcomes
        if any(seen[one].is_open for one in seen.keys() - varying):
            again = _repeated(trial, yields, pair, any_seed=False)
            if again.verdict != "not_reproduced":
                return again
            varying |= again.outcomes.keys()
    return found


def compare_values(
    good: Case, bad: Case, *, repeats: int = 3, rtol: float = 0, atol: float = 0
) -> Values:
    """Do the sides' results differ, by more than either differs from itself?

    Each side runs in `repeats` fresh processes, and in more if the results differ or vary.
    """
    at_least(2, repeats=repeats)
    return _compare(Trial(good, bad, Settings(runs=repeats, rtol=rtol, atol=atol)))


SCRIPT = """
import hashlib as _hashlib

_result = _call(1)
print(repr(_result))
if hasattr(_result, "tobytes") and not _result.dtype.hasobject:
    print("digest of its bits:", _hashlib.sha256(_result.tobytes()).hexdigest()[:12])
"""
STATEMENT = "{bad} gives different results from {good}"
VALUE = Measure("value", STATEMENT, "Values that differ (count)", _compare, SCRIPT)
