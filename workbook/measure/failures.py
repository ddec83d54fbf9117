"""Whether one side raises, crashes or hangs where the other does not."""

from dataclasses import dataclass

from workbook import progress
from workbook.errors import Failure, SubjectError, at_least
from workbook.host import lock
from workbook.measure.result import (
    Figures,
    Measure,
    Measurement,
    Step,
    Verdict,
    side_records,
)
from workbook.subjects.workload import Case, prepare

SET_UP_SECONDS = 60  # a first import compiles its bytecode, which is no hang


@dataclass(frozen=True, repr=False)
class Errors(Measurement):
    kind, repeatable = "errors", True
    cases: list[Case]
    labels: list[str]
    good: list[Failure]
    bad: list[Failure]
    repeats: int

    @property
    def verdict(self) -> Verdict:
        if not self.bad:
            return "not_reproduced"
        return "inconclusive" if self.good or self._lacks_package else "reproduced"

    @property
    def _lacks_package(self) -> bool:
        """Whether the workload itself imports something that the bad side was not given."""
        return any(one.missing_module.isidentifier() for one in self.bad)

    @property
    def details(self) -> str:
        """The traceback and last output of a failure, the bad side's first."""
        return next((error.details for error in [*self.bad, *self.good]), "")

    @property
    def sentence(self) -> str:
        def outcome(label: str, errors: list[Failure]) -> str:
            if not errors:
                return f"{label} ran without error."
            sometimes = len(errors) < self.repeats and errors[-1].kind != "hung"
            often = f" (in {len(errors)} of {self.repeats} runs)" if sometimes else ""
            return f"{label} {errors[0].summary.rstrip('.')}{often}."

        text = f"{outcome(self.labels[1], self.bad)} {outcome(self.labels[0], self.good)}"
        if self._lacks_package:
            return (
                f"{text} That is a missing requirement, and says nothing about the release. "
                "Add the package that provides it (on the command line, with --with)."
            )
        both = " Both sides fail, so the script or a dependency may be at fault."
        return text + (both if self.good and self.bad else "")

    def record(self) -> Figures:
        sides = side_records(self.cases, self.labels)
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


def _failures(case: Case, timeout: float, repeats: int) -> list[Failure]:
    errors: list[Failure] = []
    for _ in range(repeats):
        try:
            with case.workload.launch(case.subject) as process:
                process.timeout = max(timeout, SET_UP_SECONDS)
                process.ready().timeout = timeout
                case.time_on(process, 1)
        except SubjectError as error:
            errors.append(error.failure)
            if error.failure.kind == "hung":
                break  # waiting it out again would show nothing new
    return errors


def _judge(step: Measurement, ends: Measurement) -> Step:
    assert isinstance(step, Errors) and isinstance(ends, Errors)
    if step.bad[0].is_like(ends.bad[0]):
        return Step("bad", step)
    return Step("skipped", step, f"it fails in another way: it {step.bad[0].summary}")


ERROR = Measure(
    "error",
    "{bad} fails where {good} does not",
    "Fails (1) or runs (0)",
    lambda good, bad, settings: compare_errors(good, bad, timeout=settings.budget),
    '_call(1)\nprint("ran without error")',
    judge=_judge,
)
