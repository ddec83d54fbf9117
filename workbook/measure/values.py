"""Whether two sides compute different values, beyond what differs from run to run."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product
from typing import Any

from workbook import progress
from workbook.errors import InputError, at_least
from workbook.host import lock
from workbook.measure.numerics import Difference, difference
from workbook.measure.result import (
    Figures,
    Measure,
    Measurement,
    Settings,
    Step,
    Verdict,
    side_records,
    verdict_of,
)
from workbook.subjects.workload import Case, prepare

# With six runs a side, chance alone separates the sides in under 1 of 400 comparisons.
REPEATS_WHEN_VARYING = 6


@dataclass(frozen=True, repr=False)
class Values(Measurement):
    kind, repeatable = "values", True
    cases: list[Case]
    labels: list[str]
    good: list[Any]
    bad: list[Any]

    @property
    def good_value(self) -> Any:
        return self.good[0]

    @property
    def bad_value(self) -> Any:
        return self.bad[0]

    @cached_property
    def difference(self) -> Difference:
        return difference(self.good_value, self.bad_value)

    @cached_property
    def variation(self) -> dict[str, float]:
        """For each place in the value that varies: the most that a side differs from itself."""
        widest: dict[str, float] = {}
        for side in (self.good, self.bad):
            for one, other in combinations(side, 2):
                for path, size in _distances(difference(one, other)).items():
                    widest[path] = max(size, widest.get(path, 0))
        return widest

    @cached_property
    def _separated(self) -> bool:
        if not self.variation:
            return not self.difference.identical
        across = [_distances(difference(*pair)) for pair in product(self.good, self.bad)]
        return any(
            min(one.get(path, 0) for one in across) > self.variation.get(path, 0)
            for path in across[0]
        )

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self._separated)

    @property
    def sentence(self) -> str:
        text = f"{self.labels[1]} against {self.labels[0]}: "
        text += self.difference.sentence[0].lower() + self.difference.sentence[1:]
        runs = f"in {len(self.good)} fresh processes"
        if not self.variation:
            return f"{text} Each side repeats itself exactly {runs}."
        widest = max(self.variation.values())
        size = f", by up to {widest:.2g}" if 1e-300 < widest < math.inf else ""
        judgement = "is larger" if self._separated else "cannot be told from that"
        return (
            f"{text} A side also differs from itself {runs}{size}; the difference between the "
            f"sides {judgement}."
        )

    def record(self) -> Figures:
        return self.difference.record() | {
            "repeats": len(self.good),
            "varies": bool(self.variation),
            "sides": side_records(self.cases, self.labels),
        }


def compare_values(good: Case, bad: Case, *, repeats: int = 3) -> Values:
    """Do the sides' results differ, by more than either differs from itself?

    Each side runs in `repeats` fresh processes, and in more if its result varies.
    """
    at_least(2, repeats=repeats)
    labels = prepare([good, bad])
    results: list[list[Any]] = [[], []]
    with lock.shared(), progress.step(f"Comparing the values of {labels[1]}") as detail:
        for wanted in (repeats, max(repeats, REPEATS_WHEN_VARYING)):
            while len(results[0]) < wanted:
                detail(f"run {len(results[0]) + 1} of {wanted}")
                results[0].append(good.run())
                results[1].append(bad.run())
            values = Values([good, bad], labels, *results)
            if not values.variation:
                break
    return values


def _distances(found: Difference) -> dict[str, float]:
    distances = {}
    for path, part in found.parts:
        if isinstance(part, str):
            distances[f"{path} (form)"] = math.inf
        elif part.differs.any():
            distances[path] = math.inf if part.sizeless else max(part.max_abs, math.ulp(0))
    return distances


def _compare(good: Case, bad: Case, settings: Settings) -> Values:
    # Five agreeing runs a side make it unlikely that a coin toss passes for a version's effect.
    values = compare_values(good, bad, repeats=5)
    if values.good_value is None and values.bad_value is None:
        raise InputError("case() returns nothing. Make it return the value to compare.")
    return values


def _judge(step: Measurement, ends: Measurement) -> Step:
    """Where the problem is a wrong value, a release that only rounds otherwise is good."""
    assert isinstance(step, Values) and isinstance(ends, Values)
    innocent = step.difference.rounding and not ends.difference.rounding
    return Step("good" if innocent else "bad", step)


SCRIPT = """
import hashlib as _hashlib

_result = _call(1)
print(repr(_result))
if hasattr(_result, "tobytes") and not _result.dtype.hasobject:
    print("digest of its bits:", _hashlib.sha256(_result.tobytes()).hexdigest()[:12])
"""
STATEMENT = "{bad} gives different results from {good}"
VALUE = Measure("value", STATEMENT, "Values that differ (count)", _compare, SCRIPT, judge=_judge)
