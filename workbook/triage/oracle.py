"""The judge of every search: whether a candidate has the fault that the two ends show."""

from collections.abc import Callable, Hashable
from dataclasses import replace

from workbook.errors import BuildError, SubjectError
from workbook.measure import comparison, kinds
from workbook.measure.comparison import Comparison
from workbook.measure.result import Measurement, Settings, Step
from workbook.measure.timing import TIME
from workbook.measure.trial import Trial
from workbook.subjects.workload import Sides

ATTEMPTS = 3
# The midpoint that judges every step comes from the ends, so they are measured more closely.
END_PAIRS = 10


class Oracle:
    """It follows one fault: the gravest that is no bystander, at the place where it shows."""

    def __init__(self, ends: Comparison, settings: Settings) -> None:
        found = [name for name, verdict in ends.measures.items() if verdict == "reproduced"]
        name = min(found, key=lambda name: ends.results[name].slight, default=ends.lead)
        if ends.agreement and TIME.name in found:  # time was asked about, and values only checked
            name = TIME.name
        self.comparison, self.measure, self.ends = ends, kinds.named(name), ends.results[name]
        self.settings = replace(settings, tries=ATTEMPTS if self.measure.noisy else 1)
        self.for_steps = self.ends.for_steps(self.settings) if found else self.settings
        self._steps: dict[Hashable, Step] = {}

    @classmethod
    def of(cls, ends: Sides, measure: str | None, settings: Settings) -> "Oracle":
        for _ in range(ATTEMPTS):
            found = comparison.run(
                *ends, measure, replace(settings, min_pairs=END_PAIRS, tries=ATTEMPTS)
            )
            if found.verdict != "inconclusive" or not kinds.named(found.lead).noisy:
                break
        return cls(found, settings)

    def aim(self, sides: Sides) -> Sides:
        """Of several benchmarks, a search follows the worst."""
        if not sides[1].benchmarks:
            return sides
        function = self.comparison.trial.cases[1].function
        return sides[0].benchmark(function), sides[1].benchmark(function)

    def judge(self, key: Hashable, sides: Callable[[], Sides]) -> Step:
        """One candidate against the good end, screened as cheaply as the fault allows."""
        if key not in self._steps:
            self._steps[key] = self._step(sides, self.for_steps)
        return self._steps[key]

    def confirm(self, sides: Callable[[], Sides], is_bad: bool = True) -> Step:
        """A fresh and full comparison. What should be good need only be under the midpoint."""
        steps = self.for_steps
        threshold = self.settings.threshold if is_bad else steps.threshold
        runs = max(steps.runs, self.settings.runs)
        return self._step(sides, replace(steps, threshold=threshold, runs=runs, screening=False))

    def _step(self, sides: Callable[[], Sides], settings: Settings) -> Step:
        """What cannot be built or run is skipped."""
        try:
            trial, result = self._settle(self.aim(sides()), settings)
        except (BuildError, SubjectError) as error:
            return Step("skipped", reason=error.headline)
        step = self.ends.judge(result)
        if step.judged == "unclear" and trial.blocked:
            return Step("skipped", result, trial.blocked.headline)
        return step

    def _settle(self, sides: Sides, settings: Settings) -> tuple[Trial, Measurement]:
        for _ in range(settings.tries):
            trial = Trial(*sides, settings, seeded=True)
            if (result := self.measure.compare(trial)).verdict != "inconclusive" or trial.blocked:
                break
        return trial, result
