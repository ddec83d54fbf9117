"""Whether one side raises, crashes or hangs where the other does not."""

import re
from dataclasses import dataclass
from typing import Any

from workbook import progress
from workbook.errors import SubjectError
from workbook.measure.result import Measurement, Verdict, at_least, side_records
from workbook.subjects import lock
from workbook.subjects.workload import Case, prepare

SET_UP_SECONDS = 60  # a first import compiles its bytecode, which is no hang


@dataclass(frozen=True, repr=False)
class Errors(Measurement):
    cases: list[Case]
    labels: list[str]
    good: list[SubjectError]
    bad: list[SubjectError]
    repeats: int

    @property
    def verdict(self) -> Verdict:
        if not self.bad:
            return "not_reproduced"
        return "inconclusive" if self.good or self._lacks_package else "reproduced"

    @property
    def _lacks_package(self) -> bool:
        """Whether the workload itself imports something that the bad side was not given."""
        return any(
            re.search(r"No module named '\w+'", error.summary)
            and error.details.count('File "') == 1
            for error in self.bad
        )

    @property
    def details(self) -> str:
        """The traceback and last output of a failure, the bad side's first."""
        return next((error.details for error in [*self.bad, *self.good]), "")

    @property
    def sentence(self) -> str:
        def outcome(label: str, errors: list[SubjectError]) -> str:
            if not errors:
                return f"{label} ran without error."
            sometimes = len(errors) < self.repeats and not errors[-1].hung
            often = f" (in {len(errors)} of {self.repeats} runs)" if sometimes else ""
            return f"{label} {errors[0].summary.rstrip('.')}{often}."

        text = f"{outcome(self.labels[1], self.bad)} {outcome(self.labels[0], self.good)}"
        if self._lacks_package:
            return f"{text} That is a missing requirement, and says nothing about the release."
        both = " Both sides fail, so the script or a dependency may be at fault."
        return text + (both if self.good and self.bad else "")

    def record(self) -> dict[str, Any]:
        sides: list[Any] = side_records(self.cases, self.labels)
        for side, errors in zip(sides, (self.good, self.bad), strict=True):
            side["errors"] = [{"summary": one.summary, "details": one.details} for one in errors]
        return {"repeats": self.repeats, "sides": sides}


def compare_errors(good: Case, bad: Case, *, timeout: float = 30, repeats: int = 3) -> Errors:
    """Does `bad` fail where `good` does not? No answer in `timeout` seconds counts as a hang."""
    at_least(1, repeats=repeats)
    at_least(0.001, timeout=timeout)
    labels = prepare([good, bad])
    with lock.shared(), progress.step(f"Running {labels[1]} and {labels[0]}"):
        errors = [_failures(case, timeout, repeats) for case in (good, bad)]
    return Errors([good, bad], labels, errors[0], errors[1], repeats)


def _failures(case: Case, timeout: float, repeats: int) -> list[SubjectError]:
    errors: list[SubjectError] = []
    for _ in range(repeats):
        try:
            with case.workload.launch(case.subject) as process:
                process.timeout = max(timeout, SET_UP_SECONDS)
                process.ready().timeout = timeout
                process.request("time_calls", case.function, case.arguments, 1)
        except SubjectError as error:
            errors.append(error)
            if error.hung:
                break  # waiting it out again would show nothing new
    return errors
