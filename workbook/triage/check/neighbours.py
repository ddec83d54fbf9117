"""What "this is the first bad one" needs: it has the very fault, and the one before does not."""

from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook.measure.errors import Errors
from workbook.measure.sides import Sides
from workbook.subjects.subject import differences
from workbook.subjects.workload import Case
from workbook.triage.bisection import Boundary
from workbook.triage.candidates.history import History
from workbook.triage.oracle import Oracle, Trial

NO_DIFFERENCE = "the two do not clearly differ when measured against each other"


def checked(
    boundary: Boundary, step: Trial, history: History, oracle: Oracle[int], is_onset: bool
) -> Boundary:
    """`step` is a comparison of the two with each other. For a fix, the good one is the later."""
    do_both_fail = isinstance(step.result, Errors) and all(step.result.examples)
    if not step.result or (step.judged == "skipped" and not do_both_fail):
        return replace(boundary, doubt=f"comparing the two failed ({step.reason})")
    cases, package = step.result.cases, canonicalize_name(history.package.partition("[")[0])
    others = differences(cases.good.subject, cases.bad.subject)
    others.pop(package, None)
    unclear = [
        one.short
        for one in boundary.between
        if oracle.steps[history.labels.index(one.label)].judged == "unclear"
    ]
    doubt = ""
    if unclear:
        doubt = f"{', '.join(unclear)} could not be judged"
    elif not step.has_fault:
        doubt = NO_DIFFERENCE
    elif history.noun == "release" and not _are_those_named(boundary, cases, package):
        doubt = "the releases that ran were not those two"
    elif "Python" in others:
        doubt = "no one Python runs both, so Python itself may be the cause"
    elif others and is_onset and _dependencies_suffice(cases, package, oracle):
        names = ", ".join(others)
        doubt = f"the change of {names} that comes with it is enough to bring the fault"
    return replace(boundary, doubt=doubt, confirmation=step.result, other_differences=others)


def _are_those_named(boundary: Boundary, cases: Sides[Case], package: str) -> bool:
    """By what is installed. A build may add a label, such as +cpu."""
    installed = {Version(case.subject.packages.get(package, "0")).public for case in cases}
    named = {Version(one.label).public for one in (boundary.before, boundary.after)}
    return set(map(Version, installed)) == set(map(Version, named))


def _dependencies_suffice(cases: Sides[Case], package: str, oracle: Oracle[int]) -> bool:
    """Whether the good one goes bad when it is merely forced onto the other's dependencies."""
    good, bad = cases.good.subject, cases.bad.subject
    if package not in good.pins or bad.has_own_lock:  # the commit itself changed them
        return False
    pins = good.pins | bad.pins | {package: good.pins[package]}
    label = f"{good.label} with newer dependencies"
    crossed = good.with_pins(pins.values(), str(good.spec.python), label)
    step = oracle.confirm(lambda: Sides(cases.good, replace(cases.good, subject=crossed)))
    return step.is_alike
