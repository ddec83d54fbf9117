"""Two cases under every measure that applies, with one verdict."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from workbook import progress
from workbook.errors import InputError, SubjectError
from workbook.measure import kinds, profiles
from workbook.measure.cold import ColdTimes
from workbook.measure.failures import ERROR
from workbook.measure.profiles import Profile
from workbook.measure.result import Figures, Listing, Measurement, Settings, Verdict
from workbook.measure.timing import TIME
from workbook.measure.trial import Trial
from workbook.measure.values import RETURNS_NOTHING, VALUE, Values
from workbook.subjects.subject import differences
from workbook.subjects.workload import TIMED_LINE, Case, prepare
from workbook.text import shortened

STATEMENT = "{bad} behaves worse than {good}"
GRAVITY: list[Verdict] = ["reproduced", "inconclusive", "not_reproduced"]


@dataclass(frozen=True, repr=False)
class Bystander(Measurement):
    """Slower or larger imports, beside a finding in the script's body."""

    kind = "bystander"
    found: Measurement

    @property
    def verdict(self) -> Verdict:
        return "not_reproduced"

    @property
    def sentence(self) -> str:
        return f"Only the imports differ. {self.found.sentence}"


@dataclass(frozen=True, repr=False)
class Comparison(Measurement):
    """`results` holds each measure's own, the one that the report leads with first."""

    kind = "comparison"
    trial: Trial
    results: dict[str, Measurement]
    agreement: Values | None = None  # of the results, where only time was asked about
    unchecked: str | None = None  # why they could not be compared
    # With several benchmarks, each one's own. The other fields are then those of the worst.
    benchmarks: dict[str, "Comparison"] = field(default_factory=dict)
    profiles: list[Profile] = field(default_factory=list)  # those that have been asked for

    @property
    def measures(self) -> dict[str, Verdict]:
        return {name: result.verdict for name, result in self.results.items()}

    @property
    def lead(self) -> str:
        return next(iter(self.results))

    @property
    def verdict(self) -> Verdict:
        return self.results[self.lead].verdict

    @property
    def cases(self) -> tuple[Case, Case]:
        return self.trial.cases

    def statement(self, measure: str | None = None) -> str:
        """What one measure asks, or what they ask together."""
        good, bad = self.trial.labels
        return (kinds.named(measure).statement if measure else STATEMENT).format(good=good, bad=bad)

    def questions(self) -> list[tuple[str, str, Measurement]]:
        """The id, statement and evidence of each claim that it supports, the main one first."""
        overall = ("worse", self.statement(), self)
        if self.benchmarks:
            each = self.benchmarks.items()
            return [
                overall,
                *((x, f"{self._title(x)}: {one.statement(one.lead)}", one) for x, one in each),
            ]
        each_measure = [(name, self.statement(name), one) for name, one in self.results.items()]
        undecided = self.verdict != "reproduced" and len(self.results) > 1
        return [overall, *each_measure] if undecided else each_measure

    def _title(self, benchmark: str) -> str:
        if not benchmark.startswith(TIMED_LINE):
            return benchmark
        last = self.benchmarks[benchmark].trial.cases[1].workload.source.strip().split("\n")[-1]
        code = re.sub(r"^\s*(def \w+\(\): )?(return )?", "", last)
        return f"Line {benchmark.removeprefix(TIMED_LINE)} (`{shortened(code, 60)}`)"

    @property
    def sentence(self) -> str:
        if self.benchmarks:
            alike = [name for name, one in self.benchmarks.items() if one.verdict == self.verdict]
            if self.verdict == "not_reproduced":
                return f"None of the {len(alike)} benchmarks is worse."
            return " ".join(f"{self._title(x)}: {self.benchmarks[x].sentence}" for x in alike)
        leading = [one for one in self.results.values() if one.verdict == self.verdict]
        return " ".join(one.sentence for one in leading)

    @property
    def details(self) -> str:
        return self.results[self.lead].details

    @property
    def remarks(self) -> list[str]:
        results = [*self.results.values(), *([self.agreement] if self.agreement else [])]
        found = [
            *self.trial.cases[1].workload.remarks,
            *(x for one in results for x in one.remarks),
        ]
        if (runs := len(self.trial.pairs)) and self.verdict == "not_reproduced":
            rarest = 1 - 0.05 ** (1 / runs)
            found.append(
                f"Each side ran {runs} times, so a fault that comes in under {rarest:.0%} of runs"
                " may have been missed."
            )
        return list(dict.fromkeys(found))

    def other_differences(self, named: Sequence[str] = ()) -> list[str]:
        """A remark on the packages that differ between the sides, beyond those named."""
        good, bad = (case.subject for case in self.trial.cases)
        # A side's words and its label each start with a package's name, if they have one.
        parts = [*named, *good.label.split(", "), *bad.label.split(", ")]
        asked_about = {canonicalize_name(re.split(r"[^\w.-]", str(part))[0]) for part in parts}
        others = [
            f"{name} ({a} and {b})"
            for name, (a, b) in differences(good, bad).items()
            if canonicalize_name(name) not in asked_about
        ]
        more = f", and {len(others) - 12} more" if others[12:] else ""
        return (
            [f"These differ too, and may play a part: {', '.join(others[:12])}{more}."]
            if others
            else []
        )

    def profile(self) -> Profile:
        """Where the added time goes."""
        if isinstance(times := self.results.get(TIME.name), ColdTimes) and times.lead:
            self.profiles.append(profiles.of_statement(self.trial, times.lead))
        else:
            self.profiles.append(profiles.compare_profiles(*self.trial.cases))
        return self.profiles[-1]

    def listing(self) -> Listing | None:
        if self.benchmarks:
            rows = [(x, one.verdict.replace("_", " ")) for x, one in self.benchmarks.items()]
            return Listing(["Benchmark", "Verdict"], rows)
        return Listing(
            ["Measure", "Verdict"],
            [(name, x.replace("_", " ")) for name, x in self.measures.items()],
        )

    def record(self) -> Figures:
        each = {name: one.verdict for name, one in self.benchmarks.items()}
        return self.results[self.lead].record() | {"measures": self.measures, "benchmarks": each}


def compare(
    good: Case,
    bad: Case,
    *,
    measure: str | None = None,
    threshold: float | None = None,
    budget: float = 30,
    rtol: float = 0,
    atol: float = 0,
) -> Comparison:
    """Does `bad` behave worse than `good`? `measure` is one measure's name, or "all".

    Without it, a plain script gets every measure, and a function is timed and its results checked.
    """
    return run(good, bad, measure, settings_for(threshold, budget, rtol, atol))


def settings_for(threshold: float | None, budget: float, rtol: float, atol: float) -> Settings:
    """As the commands have them: the budget also says what a hang is."""
    return Settings(
        threshold, budget, rtol=rtol, atol=atol, timeout=budget or 30, patience=budget / 4
    )


def run(good: Case, bad: Case, measure: str | None, settings: Settings) -> Comparison:
    prepare([good, bad])
    if bad.benchmarks:
        return _of_benchmarks(good, bad, measure, settings)
    trial = Trial(good, bad, settings, seeded=True)
    if not trial.plain and measure in (None, TIME.name):
        return _timed(trial, insisted=measure is not None)
    if measure not in (None, kinds.ALL):
        result = kinds.named(measure or "").compare(trial)
        if isinstance(result, Values) and result.is_empty and not trial.plain:
            raise InputError(RETURNS_NOTHING)
        return Comparison(trial, {measure or "": result})
    results: dict[str, Measurement] = {}
    for one in kinds.TABLE:
        try:
            result = one.compare(trial)
        except SubjectError:
            if ERROR.name not in results or (
                results[ERROR.name].verdict == "not_reproduced" and not trial.blocked
            ):
                raise
            continue  # the error measure has told of it
        if not (isinstance(result, Values) and result.is_empty):
            results[one.name] = result
    return Comparison(trial, _in_order(results))


def _of_benchmarks(good: Case, bad: Case, measure: str | None, settings: Settings) -> Comparison:
    """They share one error rate, so that more benchmarks bring no more false alarms."""
    shared = replace(settings, tries=settings.tries * len(bad.benchmarks))
    each = {}
    for name in bad.benchmarks:
        with progress.step(name):
            each[name] = run(good.benchmark(name), bad.benchmark(name), measure, shared)
    worst = min(each.values(), key=lambda one: GRAVITY.index(one.verdict))
    return replace(worst, benchmarks=each)


def _timed(trial: Trial, insisted: bool) -> Comparison:
    """A side that is fast because it is wrong must not pass for healthy."""
    try:
        results = {TIME.name: TIME.compare(trial)}
    except SubjectError:
        if insisted or (errors := ERROR.compare(trial)).verdict != "reproduced":
            raise
        return Comparison(trial, {ERROR.name: errors})
    trial.settings = replace(trial.settings, runs=2, patience=0)
    try:
        values = VALUE.compare(trial)
    except SubjectError as error:
        return Comparison(trial, results, unchecked=error.headline)
    assert isinstance(values, Values)
    if values.is_empty:
        return Comparison(trial, results, unchecked="case() returns nothing")
    if values.differing and not values.incidental and not insisted:
        results[VALUE.name] = values
    return Comparison(trial, _in_order(results), values)


def _in_order(results: dict[str, Measurement]) -> dict[str, Measurement]:
    if any(one.verdict == "reproduced" and not one.incidental for one in results.values()):
        for name, one in results.items():
            if one.verdict == "reproduced" and one.incidental and not isinstance(one, Values):
                results[name] = Bystander(one)
    names = [name for name in kinds.MEASURES if name in results]
    return {
        name: results[name]
        for name in sorted(names, key=lambda x: GRAVITY.index(results[x].verdict))
    }
