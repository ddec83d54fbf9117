"""Whether the bad side gives a warning that the good side does not."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from workbook.measure import result, statistics
from workbook.measure.result import Figures, Listing, Measurement, Settings, Verdict, verdict_of
from workbook.measure.trial import Measure, Trial
from workbook.subjects.journal import Run, Warned

# Python shows these only where the script itself is their subject.
HIDDEN = ("DeprecationWarning", "PendingDeprecationWarning")


def _gist(warned: Warned) -> tuple[str, str]:
    return warned.category, re.sub(r"\S*[\d/]\S*", "", warned.message)


@dataclass(frozen=True, repr=False)
class Warnings(Measurement):
    kind = "warnings"
    repeatable = True
    trial: Trial
    good: list[Run]
    bad: list[Run]

    def _given(self, runs: list[Run]) -> dict[tuple[str, str], Warned]:
        """Each distinct warning, but for what libraries say to each other as they load."""
        return {
            _gist(one): one
            for run in runs
            for one in run.warnings
            if one.category not in HIDDEN
            or run.steps[one.place].kind != "import"
            or "-packages/" not in one.file
        }

    def _extra(self, ours: list[Run], theirs: list[Run]) -> list[Warned]:
        """The warnings of one side that the other never gives, in these or other words."""
        own, other = self._given(ours), self._given(theirs)
        lost = [(one.place, one.category) for gist, one in other.items() if gist not in own]
        extra = []
        for one in (one for gist, one in own.items() if gist not in other):
            if (one.place, one.category) in lost:
                lost.remove((one.place, one.category))
            elif any(one.place in run.steps for run in theirs):
                extra.append(one)
        return extra

    def _rates(self, warned: Warned) -> tuple[list[bool], list[bool]]:
        good, bad = [
            [_gist(warned) in map(_gist, run.warnings) for run in side]
            for side in (self.good, self.bad)
        ]

        return good, bad

    @cached_property
    def _suspects(self) -> list[Warned]:
        shared = [
            one for gist, one in self._given(self.bad).items() if gist in self._given(self.good)
        ]
        uneven = [one for one in shared if sum(self._rates(one)[1]) > 2 * sum(self._rates(one)[0])]
        focus = self.trial.settings.focus
        return [
            one
            for one in [*self._extra(self.bad, self.good), *uneven]
            if focus in (None, one.category)
        ]

    @cached_property
    def new(self) -> list[Warned]:
        tests, sure = len(self._suspects), self.trial.sure
        return [
            one
            for one in self._suspects
            if statistics.more_often(*self._rates(one), tests=tests, sure=sure)
        ]

    @property
    def is_open(self) -> bool:
        return bool(self._suspects) and not self.new

    @property
    def verdict(self) -> Verdict:
        if not self.new and (self._suspects or self.trial.blocked):
            return "inconclusive"
        return verdict_of(bool(self.new))

    @property
    def sentence(self) -> str:
        good, bad = self.trial.labels
        if not self._suspects:
            short = " as far as the script runs" if self.trial.blocked else ""
            return f"{bad} gives no warning that {good} does not{short}."
        first = (self.new or self._suspects)[0]
        rates = [f"{sum(side)} of {len(side)}" for side in self._rates(first)]
        always = self.new and all(self._rates(first)[1]) and not any(self._rates(first)[0])
        often = (
            f"{good} does not."
            if always
            else f"It does so in {rates[1]} runs, and {good} in {rates[0]}."
        )
        return f"{bad} gives {self._quoted(first)}. {often}"

    def _quoted(self, warned: Warned) -> str:
        where = f" at {self.trial.where(warned.place)}" if self.trial.plain else ""
        return f"a {warned.category}{where}: “{' '.join(warned.message.split())[:300].rstrip('.')}”"

    @property
    def remarks(self) -> list[str]:
        """A warning that has gone often announced the change that has now come."""
        good, gone = self.trial.labels[0], self._extra(self.good, self.bad)
        return [f"Only {good} gives {self._quoted(one)}." for one in gone[:3]]

    def listing(self) -> Listing | None:
        rows = [(self.trial.where(one.place), one.category, one.message[:200]) for one in self.new]
        return Listing(["Where", "Warning", "Message"], rows[:10]) if rows[1:] else None

    def for_steps(self, settings: Settings) -> Settings:
        always = all(self._rates(self.new[0])[1])
        return replace(
            result.screening(settings) if always else settings, focus=self.new[0].category
        )

    def record(self) -> Figures:
        new = [
            {"category": x.category, "message": x.message, "line": x.place.line} for x in self.new
        ]
        return {
            "value": len(new),
            "unit": "new warnings",
            "warnings": new,
            "sides": self.trial.sides(),
        }


def so_far(trial: Trial) -> Warnings:
    pairs = [pair for pair in trial.pairs if pair.fresh]
    return Warnings(trial, [pair.good for pair in pairs], [pair.bad for pair in pairs])


def _compare(trial: Trial) -> Warnings:
    trial.settle(lambda: so_far(trial).is_open)
    return so_far(trial)


SCRIPT = 'import warnings as _warnings\n\n_warnings.simplefilter("default")\n_call(1)\nprint("ran")'
STATEMENT = "{bad} warns where {good} does not"
WARNING = Measure("warning", STATEMENT, "New warnings (count)", _compare, SCRIPT)
