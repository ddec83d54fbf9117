"""What one run of a whole suite on each side shows, test by test."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from workbook.errors import Failure, InputError
from workbook.files import read_text
from workbook.measure import warnings
from workbook.measure.fault import Fault, Match, Symptom
from workbook.measure.result import Verdict
from workbook.measure.sides import Sides
from workbook.subjects.agent.run_tests import COLLECTING, id_of
from workbook.subjects.run import Output, Place, Run, Warned
from workbook.subjects.workload import Case

# One run is believed only this far: a test that passes both bars is then measured in earnest.
COSTLIER_FACTOR, ADDED_SECONDS, ADDED_MIB = 2, 0.5, 64


class Failing(NamedTuple):
    """Tests that fail alike. A file that cannot be collected counts as one."""

    fault: Fault
    failure: Failure  # of the first
    places: list[Place]


@dataclass(frozen=True)
class Survey:
    runs: Sides[Run]
    steady: Sequence[Place] = ()  # that were run again, and failed each time on the bad side alone
    flaky: Sequence[Place] = ()
    costlier: Sequence[Place] = ()  # that were shown to take more time or memory
    files: Mapping[str, str] = field(default_factory=dict)  # of the tests, as they ran
    is_whole: bool = True  # if not, the bad side ran only a few tests

    @cached_property
    def passed(self) -> Sides[list[Place]]:
        return self.runs.map(_passed)

    @property
    def always_failing(self) -> list[Place]:
        return [place for place in self.runs.bad.failures if place in self.runs.good.failures]

    @cached_property
    def faults(self) -> list[Failing]:
        """Of what fails on the bad side alone. The one that costs most tests comes first."""
        faults: list[Failing] = []
        for place, failure in self.runs.bad.failures.items():
            if not self._is_new(place) or place in self.flaky:
                continue
            alike = next((one for one in faults if one.fault.match(failure) >= Match.AKIN), None)
            if alike:
                alike.places.append(place)
            else:
                faults.append(Failing(Fault(Symptom.of(failure)), failure, [place]))
        return sorted(faults, key=lambda fault: -len(self.tests_of(fault)))

    def _is_new(self, place: Place) -> bool:
        """A test's id holds its parameters, so it can be another on the good side."""
        good = self.runs.good
        if place in good.steps or not good.failures:
            return place not in good.failures
        function, on_one_side = _function(place), self._failing_on_one_side
        has_passed = function in self._passing_functions
        return has_passed and on_one_side.bad[function] > on_one_side.good[function]

    @cached_property
    def _failing_on_one_side(self) -> Sides[Counter[str]]:
        """How many of each function's tests fail under an id that the other side lacks."""
        good, bad = self.runs
        return Sides(
            Counter(_function(test) for test in good.failures if test not in bad.steps),
            Counter(_function(test) for test in bad.failures if test not in good.steps),
        )

    @cached_property
    def _passing_functions(self) -> set[str]:
        return set(map(_function, self.passed.good))

    @property
    def confirmed(self) -> list[Failing]:
        return [fault for fault in self.faults if set(fault.places) & set(self.steady)]

    def quickest(self, places: Sequence[Place]) -> list[Place]:
        """In order of the whole seconds that each took on the good side, with all its subtests."""

        def seconds(place: Place) -> int:
            cost = self.runs.good.steps.get(place._replace(name=id_of(place.name)))
            return int(cost.wall) if cost else 0

        return sorted(places, key=seconds)

    def warned_of(self, places: Collection[Place | None]) -> list[Warned]:
        """What the good side warned of in these tests."""
        tests = {id_of(place.name) for place in places if place}
        return [one for one in self.runs.good.warnings if one.place.name in tests]

    def after(self, few: Run) -> "Survey":
        """With a run of the steady tests on another bad side, in which each stands for its like."""
        failures = dict(few.failures)
        for fault in self.confirmed:
            again = [few.failures[place] for place in fault.places if place in few.failures]
            if any(fault.fault.match(failure) >= Match.AKIN for failure in again):
                alike = [place for place in fault.places if place not in self.steady]
                failures |= {place: self.runs.bad.failures[place] for place in alike}
        runs = Sides(self.runs.good, replace(few, failures=failures))
        return Survey(runs, files=self.files, is_whole=False)

    def mended_of(self, earlier: "Survey") -> set[Place]:
        """The tests that pass now. One that did not run goes with those that stand for it."""
        passed = set(self.passed.bad)
        for fault in earlier.confirmed:
            if passed.issuperset(place for place in fault.places if place in earlier.steady):
                passed.update(place for place in fault.places if place not in self.runs.bad.steps)
        return passed

    def tests_of(self, fault: Failing) -> list[Place]:
        """With those that never ran, since their file could not be collected."""
        tests = []
        for place in fault.places:
            start = "" if place.name == COLLECTING else (f"{place.name}::", f"{place.name}/")
            tests += [test for test in self._not_run if test.name.startswith(start)] or [place]
        return tests

    @cached_property
    def _not_run(self) -> list[Place]:
        return [test for test in self.passed.good if test not in self.runs.bad.steps]

    @property
    def lost(self) -> list[Place]:
        """Those that pass on the good side, and that the bad one skips or never gets to."""
        if not self.is_whole:
            return []
        failing = {test for fault in self.faults for test in self.tests_of(fault)}
        told = {*failing, *self.runs.bad.failures, *self.passed.bad}
        on_good = self.runs.good.steps
        renamed = Counter(_function(test) for test in told if test not in on_good)
        missing = [test for test in self.passed.good if test not in told]
        per_function = Counter(map(_function, missing))
        return [
            test for test in missing if per_function[_function(test)] > renamed[_function(test)]
        ]

    @property
    def passing_on_both(self) -> list[Place]:
        on_bad = set(self.passed.bad)
        return [test for test in self.passed.good if test in on_bad]

    def seemingly_costlier(self) -> Mapping[str, list[Place]]:
        """By the name of the measure, and the worst first."""
        good, bad = self.runs.map(lambda run: run.steps)
        seconds, mib = {}, {}
        for test in self.passing_on_both:
            seconds[test] = (good[test].wall, bad[test].wall)
            mib[test] = tuple(side[test].mib_peak - side[test].mib_before for side in (good, bad))
        # Many small losses add up, and then the worst of them stand for all.
        on_good, on_bad = (sum(both[side] for both in seconds.values()) for side in (0, 1))
        adds_up = on_bad > COSTLIER_FACTOR * on_good and on_bad - on_good > ADDED_SECONDS
        slower = _costlier(seconds, 0 if adds_up else ADDED_SECONDS)
        return {"time": slower, "memory": _costlier(mib, ADDED_MIB)}

    @property
    def new_warnings(self) -> list[Warned]:
        return warnings.given_only_by([self.runs.bad], other=[self.runs.good])

    def verdicts(self) -> dict[str, Verdict]:
        """Of the tests that differ."""
        verdicts: dict[Place, Verdict] = dict.fromkeys([*self.flaky, *self.lost], "inconclusive")
        for fault in self.faults:
            verdict: Verdict = "reproduced" if fault in self.confirmed else "inconclusive"
            verdicts |= dict.fromkeys(self.tests_of(fault), verdict)
        verdicts |= dict.fromkeys(self.costlier, "reproduced")
        return {place.name: verdict for place, verdict in verdicts.items()}


def files_of_tests(runs: Sequence[Run], case: Case) -> dict[str, str]:
    """The text of each that is found from the working folder."""
    files = {}
    for name in {place.name.partition("::")[0] for run in runs for place in run.steps}:
        if name.endswith(".py"):
            with suppress(InputError):
                files[name] = read_text(case.workload.folder / name)
    return files


def _function(test: Place) -> str:
    return test.name.partition("[")[0]


def _passed(run: Run) -> list[Place]:
    tests = [place for place, cost in run.steps.items() if cost.kind == "other"]
    unskipped = [test for test in tests if Output("shown", test) not in run.unread]
    return [test for test in unskipped if test not in run.failures]


def _costlier(costs: Mapping[Place, Sequence[float]], least_added: float) -> list[Place]:
    added = {
        test: bad - good
        for test, (good, bad) in costs.items()
        if bad > COSTLIER_FACTOR * good and bad - good > least_added
    }
    return sorted(added, key=lambda test: -added[test])
