"""The judge of every search: whether a candidate has the fault that the two ends show."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace

from workbook.errors import BuildError, SubjectError
from workbook.measure.ratios import Timing
from workbook.measure.result import Measure, Measurement, Settings, Step
from workbook.subjects.workload import Sides

ATTEMPTS = 3
# The midpoint that judges every step comes from the ends, so they are measured more closely.
END_PAIRS = 10


class Oracle:
    def __init__(self, measure: Measure, settings: Settings, ends: Sides) -> None:
        self.measure, self.settings = measure, settings
        self.ends = self._settle(ends, replace(settings, min_pairs=END_PAIRS))
        self.midpoint = settings.threshold
        if isinstance(self.ends, Timing):
            self.midpoint = max(1, math.sqrt(self.ends.ratio))
        self._steps: dict[Hashable, Step] = {}

    def judge(self, key: Hashable, sides: Callable[[], Sides]) -> Step:
        """One candidate against the good end. What cannot be built or run is skipped."""
        if key not in self._steps:
            try:
                result = self._settle(sides(), replace(self.settings, threshold=self.midpoint))
                self._steps[key] = self._judged(result)
            except (BuildError, SubjectError) as error:
                self._steps[key] = Step("skipped", reason=error.headline)
        return self._steps[key]

    def confirm(self, sides: Sides) -> Measurement:
        return self._settle(sides, self.settings)

    def _settle(self, sides: Sides, settings: Settings) -> Measurement:
        for _ in range(ATTEMPTS if self.measure.noisy else 1):
            result = self.measure.compare(*sides, settings)
            if result.verdict != "inconclusive":
                break
        return result

    def _judged(self, result: Measurement) -> Step:
        if result.verdict == "reproduced":
            return self.measure.judge(result, self.ends)
        return Step("good" if result.verdict == "not_reproduced" else "unclear", result)
