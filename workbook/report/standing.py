"""The faults that stand after a history's latest run, and the command that finds each commit."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from workbook.report.history import FAULTS, NO_BASELINE, SHORT_HASH, History, Run, Series, State

OPTIONS = ("rtol", "atol", "score", "loss", "margin", "python", "budget")
RELEASE = re.compile(r"[\w.\[\],-]+==[\w.!+]+")


@dataclass(frozen=True)
class Spell:
    """The runs in which one benchmark had one fault, with none between that was free of it."""

    series: Series
    measure: str
    runs: list[Run]
    before: Run | None  # the last that was free of it
    after: Run | None  # and the first that was free again

    @property
    def state(self) -> State:
        return self.series.states[self.runs[-1]]

    def _is_as_now(self, run: Run) -> bool:
        """Whether that run had the code and the baseline with which the fault was last seen."""
        has_same_code = self.series.states[run].code == self.state.code
        return has_same_code and run.baseline == self.runs[-1].baseline

    @property
    def good(self) -> Run | None:
        """The run at whose commit a search can start. With none, it starts at the baseline."""
        if not (self.before and self._is_as_now(self.before) and self.before.checkout):
            return None
        return None if self.before.checkout["has_edits"] else self.before

    @property
    def bad(self) -> Run:
        return next(filter(self._is_as_now, self.runs))

    @property
    def is_the_scripts_own(self) -> bool:
        """Whether it fails on the baseline too, and is not known to have run on a later commit."""
        if self.state.claim["verdict"] == "reproduced":
            return False
        return not (self.good and self.series.states[self.good].look == NO_BASELINE)

    @property
    def good_revision(self) -> str | None:
        if self.good:
            return self.good.commit
        baseline, checkout = self.bad.baseline, self.bad.checkout
        if not (baseline and checkout):
            return None
        if baseline.checkout and baseline.checkout["folder"] == checkout["folder"]:
            return baseline.checkout["commit"][:SHORT_HASH]
        return next(filter(RELEASE.fullmatch, baseline.words[:1]), None)  # bisect finds its tag

    @property
    def bisection(self) -> str | None:
        """It names no threshold, since the last step over that may have been a small one."""
        run, good = self.bad, self.good_revision
        if not (good and run.checkout) or good == run.commit or self.is_the_scripts_own:
            return None
        words = ["workbook", "bisect", *filter(None, [run.script]), run.checkout["folder"]]
        if self.series.name != run.workload:
            words += ["--benchmark", self.series.name]
        if self.measure in FAULTS:  # any other has an option of its own
            words += ["--measure", self.measure]
        words += ["--good", good, "--bad", run.commit]
        return shlex.join([*words, *_options(run)])


def spells(history: History) -> Iterator[Spell]:
    """The last of each benchmark and measure."""
    for series in history.series:
        measures = (measure for state in series.states.values() for measure in state.faults)
        for measure in dict.fromkeys(measures):
            yield _last_spell(series, measure)


def _last_spell(series: Series, measure: str) -> Spell:
    faulty = [run for run, state in series.states.items() if measure in state.faults]
    free = [run for run, state in series.states.items() if measure in state.clear]
    before = next((run for run in reversed(free) if run.number < faulty[-1].number), None)
    after = next((run for run in free if run.number > faulty[-1].number), None)
    runs = [run for run in faulty if not before or run.number > before.number]
    return Spell(series, measure, runs, before, after)


def faults(history: History) -> list[Spell]:
    """The newest first. One stands until a run is free of it, or its benchmark is removed."""
    found = [
        one for one in spells(history) if not one.after and one.series.latest is history.ran[-1]
    ]
    return sorted(found, key=lambda spell: -spell.runs[0].number)


def _options(run: Run) -> list[str]:
    settings, words = run.settings, []
    for name in OPTIONS:
        if settings.get(name) != run.record["defaults"].get(name):
            words += [f"--{name}", str(settings[name])]
    if device := settings.get("bad_device"):
        words.append(f"--device={device}")
    words += [f"--with={requirement}" for requirement in run.words("requirements")]
    words += [f"--allow-write={path}" for path in run.words("allow_write")]
    for variables in (settings.get("env"), settings.get("bad_env")):
        if isinstance(variables, dict):
            words += [f"--env={name}={value}" for name, value in variables.items()]
    if command := run.words("command"):
        words += ["--", *command]
    return words
